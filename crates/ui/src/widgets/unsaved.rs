//! The banner that lists the corrections that are not saved, and why.

use boustro_core::data::{Better, Change, Edit, Rating};
use egui::{RichText, ScrollArea, Ui};

use super::{banners::banner, grouped, soft};
use crate::{
    state::{
        Browsing,
        saving::{DataKey, Record, Saving, State},
    },
    theme::{Palette, strong},
};

fn describe(record: &Record) -> String {
    let (id, edit) = match &record.changes[..] {
        [Change::Image(id, edit)] => (id, edit),
        _ => return "which photos are held out".to_owned(),
    };
    let what = match edit {
        Edit::Reference { old, new, .. } if new.trim().is_empty() => format!("delete “{old}”"),
        Edit::Reference { new, .. } => format!("“{new}”"),
        Edit::Tag { tag, is_set: true } => format!("the tag {tag}"),
        Edit::Tag { tag, is_set: false } => format!("remove the tag {tag}"),
        Edit::Rating { new, .. } => format!("the rating {}", new.map_or("none", Rating::name)),
        Edit::Preference { captions: [first, second], new, .. } => match new {
            Some(Better::First) => format!("“{first}” is better than “{second}”"),
            Some(Better::Second) => format!("“{second}” is better than “{first}”"),
            Some(Better::Neither) => format!("“{first}” is as good as “{second}”"),
            None => format!("no choice between “{first}” and “{second}”"),
        },
        Edit::HoldOut(true) => "hold out".to_owned(),
        Edit::HoldOut(false) => "no longer hold out".to_owned(),
    };
    format!("{id}: {what}")
}

/// The records to tell the user about, each as its number, what it changes, and why it waits. One
/// that is merely on its way to the engine is left out.
pub fn list(browsing: &Browsing, saving: &Saving) -> Vec<(u64, String, String)> {
    let open = browsing.opened.data().map(DataKey::of);
    let entry = |record: &Record| {
        let reason = match &record.state {
            State::Failed(error) => error.to_string(),
            _ if !browsing.is_connected => "Waits for the server.".to_owned(),
            _ if Some(&record.data) == open.as_ref() || browsing.loading.is_opening() => {
                return None;
            }
            _ => format!("Waits until {} is open.", record.data.name),
        };
        Some((record.number, describe(record), reason))
    };
    saving.unsaved().filter_map(entry).collect()
}

pub fn show(ui: &mut Ui, browsing: &Browsing, saving: &mut Saving) {
    let entries = list(browsing, saving);
    if entries.is_empty() {
        return;
    }
    let open = browsing.opened.data().map(DataKey::of).filter(|_| browsing.is_connected);
    let contents = |ui: &mut Ui| {
        ui.label(
            RichText::new(format!("Not saved: {}", grouped(entries.len()))).font(strong(13.5)),
        );
        let area =
            ScrollArea::vertical().id_salt("unsaved").max_height(84.0).min_scrolled_height(84.0);
        area.show(ui, |ui| {
            for (number, what, reason) in &entries {
                ui.horizontal_wrapped(|ui| {
                    if let Some(data) =
                        open.as_ref().filter(|_| ui.small_button("Save again").clicked())
                    {
                        saving.retry(*number, data.clone());
                        ui.ctx().request_repaint();
                    }
                    if ui.small_button("Discard").clicked() {
                        saving.discard(*number);
                    }
                    ui.label(what);
                    ui.label(soft(ui, reason));
                });
            }
        });
    };
    if banner(ui, Palette::of(ui).danger, &["Copy"], contents).is_some() {
        ui.ctx().copy_text(entries.iter().map(|(_, what, _)| format!("{what}\n")).collect());
    }
}
