//! Full-width messages above the view.

use boustro_core::formats::captions::asks_for_column;
use boustro_engine::ColumnChoice;
use egui::{Align, Frame, Layout, RichText, ScrollArea, Stroke, Ui};

use super::{error_text, picker, sentence, soft};
use crate::{
    state::{Action, Notices, Reconnection},
    theme::{Palette, strong},
};

/// Says so while there is no connection to the server.
pub fn show_connection_loss(ui: &mut Ui, reconnection: &Reconnection) {
    let palette = Palette::of(ui);
    match &reconnection.loss {
        Some((error, true)) => _ = banner(ui, palette.danger, &[], |ui| error_text(ui, error)),
        Some((error, false)) => {
            banner(ui, palette.caution, &[], |ui| {
                ui.label(RichText::new("Reconnecting to the server…").font(strong(13.5)));
                let cause = sentence(error.cause());
                ui.label(soft(
                    ui,
                    format!("{cause} Jobs do not need this connection, and your place is kept."),
                ));
            });
        }
        None => {}
    }
}

/// The errors, the saved file and the warnings, each until it is dismissed.
pub fn show_notices(ui: &mut Ui, notices: &mut Notices) {
    let palette = Palette::of(ui);
    notices.errors.retain(|error| {
        // `show_column_choice` asks in place of that error.
        asks_for_column(error).is_some()
            || banner(ui, palette.danger, &["Dismiss"], |ui| error_text(ui, error)).is_none()
    });
    notices.saved.take_if(|what| {
        banner(ui, palette.added, &["Dismiss"], |ui| _ = ui.label(format!("Saved {what}")))
            .is_some()
    });
    let list = |ui: &mut Ui| {
        ScrollArea::vertical().max_height(64.0).min_scrolled_height(64.0).show(ui, |ui| {
            for warning in &notices.warnings {
                ui.label(sentence(warning));
            }
        });
    };
    if !notices.warnings.is_empty() && banner(ui, palette.caution, &["Dismiss"], list).is_some() {
        notices.warnings.clear();
    }
}

/// Asks which column of a file holds the captions, and opens the file with that one.
pub fn show_column_choice(ui: &mut Ui, choices: &mut Vec<ColumnChoice>, actions: &mut Vec<Action>) {
    let Some(choice) = choices.first() else { return };
    let mut chosen = None;
    let question = |ui: &mut Ui| {
        let file = choice.file.file_name().unwrap_or_default().display();
        let wanted = if choice.data.is_some() { "reference captions" } else { "results" };
        ui.horizontal_wrapped(|ui| {
            ui.label(format!("Which column of {file} holds the {wanted}?"));
            let columns = choice.columns.iter().map(|name| (Some(name.clone()), name.clone()));
            let entries = [(None, "Choose…".to_owned())].into_iter().chain(columns);
            picker(ui, "Column", 180.0, &mut chosen, entries);
        });
    };
    if banner(ui, Palette::of(ui).caution, &["Dismiss"], question).is_some() || chosen.is_some() {
        let choice = choices.remove(0);
        actions.extend(chosen.map(|column| Action::open(choice.request(column))));
    }
}

/// A full-width message with buttons, listed from the right. Returns which was clicked.
pub fn banner(
    ui: &mut Ui,
    colour: egui::Color32,
    buttons: &[&str],
    contents: impl FnOnce(&mut Ui),
) -> Option<usize> {
    let palette = Palette::of(ui);
    let stroke = Stroke::new(1.0, palette.tint(colour, 0.55));
    let frame = Frame::new()
        .fill(palette.tint(colour, 0.1))
        .stroke(stroke)
        .corner_radius(8)
        .inner_margin(10);
    let row = |ui: &mut Ui| {
        let mut clicked = None;
        // A button's usual fill is too like the banner's.
        ui.visuals_mut().widgets.inactive.weak_bg_fill = palette.tint(colour, 0.25);
        ui.visuals_mut().widgets.hovered.weak_bg_fill = palette.tint(colour, 0.35);
        for (index, label) in buttons.iter().enumerate() {
            if ui.button(*label).clicked() {
                clicked = Some(index);
            }
        }
        ui.with_layout(Layout::top_down(Align::Min), contents);
        clicked
    };
    frame
        .show(ui, |ui| {
            ui.horizontal_top(|ui| ui.with_layout(Layout::right_to_left(Align::Min), row).inner)
                .inner
        })
        .inner
}
