//! Downloads: the question before a large one, their progress, and trying a failed one again.

use boustro_core::extract::Progress;
use boustro_engine::{Command, Transfer};
use egui::{Key, Label, ProgressBar, RichText, Ui};

use super::{banners::banner, error_text, grouped, is_pressed, soft};
use crate::{
    state::{Action, Connection, Extraction, Loading},
    theme::{Palette, strong},
};

/// The banners above the view.
pub fn show(
    ui: &mut Ui,
    engine: &Connection,
    loading: &mut Loading,
    extraction: &mut Extraction,
    actions: &mut Vec<Action>,
) {
    if let Some(failure) = loading.failure() {
        let is_entered = !ui.ctx().egui_wants_keyboard_input() && is_pressed(ui, Key::Enter);
        let clicked =
            banner(ui, Palette::of(ui).danger, &["Try again"], |ui| error_text(ui, failure));
        if clicked.is_some() || is_entered {
            actions.push(Action::RetryDownloads);
        }
    }
    if let Some(index) = loading.offered_collection {
        let (name, notice) = engine.capabilities.collections[index].clone();
        if let Some(agrees) = ask(ui, format!("Download {name}?"), &notice) {
            loading.offered_collection = None;
            if agrees {
                engine.command(Command::Download(name));
            }
        }
    }
    for (transfer, progress) in loading.transfers.clone() {
        if banner(ui, Palette::of(ui).accent, &["Stop"], |ui| bar(ui, &progress)).is_some() {
            match transfer {
                Transfer::Extractor => extraction.stop(engine),
                Transfer::Collection => engine.command(Command::Cancel(transfer)),
            }
        }
    }
}

/// Asks whether to download something. Returns the answer once there is one.
pub fn ask(ui: &mut Ui, question: String, details: &str) -> Option<bool> {
    let clicked = banner(ui, Palette::of(ui).accent, &["Not now", "Download"], |ui| {
        ui.label(RichText::new(question).font(strong(13.5)));
        ui.label(soft(ui, details));
    });
    clicked.map(|button| button == 1)
}

fn bar(ui: &mut Ui, Progress { task, done, total }: &Progress) {
    let megabytes = |bytes: u64| grouped((bytes / 1_000_000) as usize);
    let of_total = total.map_or(String::new(), |total| format!(" of {}", megabytes(total)));
    ui.label(format!("{task}: {}{of_total} MB", megabytes(*done)));
    let share = total.map_or(0.0, |total| *done as f32 / total.max(1) as f32);
    ui.add(ProgressBar::new(share).desired_height(6.0).fill(Palette::of(ui).accent));
}

/// What a web page is loading from its site.
pub fn fetch_status(ui: &mut Ui, loading: &Loading) {
    let Some(Progress { task, done, total }) = &loading.fetching else { return };
    let mut amounts = "…".to_owned();
    if let Some(total) = total {
        let bar = ProgressBar::new(*done as f32 / *total as f32).desired_width(90.0);
        ui.add(bar.desired_height(6.0).fill(Palette::of(ui).accent));
        amounts = format!(": {:.1} of {:.1} MB", *done as f32 / 1e6, *total as f32 / 1e6);
    }
    ui.add(Label::new(soft(ui, format!("{task}{amounts}"))).truncate());
}

/// A button for each public data set.
pub fn collection_buttons(ui: &mut Ui, engine: &Connection, actions: &mut Vec<Action>) {
    let collections = &engine.capabilities.collections;
    if collections.is_empty() {
        let place = if engine.is_remote() { "the server" } else { "the desktop" };
        ui.label(soft(ui, format!("COCO can be downloaded on {place}, with `boustro get`.")));
    }
    for (index, (name, _)) in collections.iter().enumerate() {
        if ui.button(format!("Get {name}…")).clicked() {
            actions.push(Action::OfferCollection(index));
        }
    }
}
