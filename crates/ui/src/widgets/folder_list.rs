//! A list of a server's files and folders, which follows a typed path and completes it.

use boustro_engine::{NoAnswer, queries::ListFolder};
use egui::{Button, RichText, ScrollArea, Ui};

use super::{error_text, grouped, soft};
use crate::{state::Connection, theme::strong};

const HEIGHT: f32 = 170.0;

/// A click replaces `typed` by the path of that entry. Returns whether there was one.
pub fn show(ui: &mut Ui, engine: &mut Connection, typed: &mut String, revision: u64) -> bool {
    let query = ListFolder { typed: typed.trim().to_owned(), revision };
    let reply = engine.ask_or_earlier(query, |a, b| a.revision == b.revision);
    let mut chosen = None;
    let area = ScrollArea::vertical().id_salt("folders").auto_shrink(false);
    area.max_height(HEIGHT).min_scrolled_height(HEIGHT).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        let listing = match &reply {
            Ok(listing) => listing,
            Err(NoAnswer::Failed(error)) => return error_text(ui, error),
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => return,
        };
        let mut row = |ui: &mut Ui, name: RichText, path: &String| {
            if ui.add(Button::selectable(false, name).truncate()).clicked() {
                chosen = Some(path.clone());
            }
        };
        if let Some(above) = &listing.above {
            row(ui, soft(ui, "Up one level"), above);
        }
        for entry in &listing.entries {
            let name = match entry.is_folder {
                true => RichText::new(format!("{}/", entry.name)).font(strong(13.5)),
                false => RichText::new(&entry.name),
            };
            row(ui, name, &entry.path);
        }
        if listing.entries.is_empty() {
            ui.label(soft(ui, "Nothing that the server shares is here."));
        }
        if listing.left_out > 0 {
            let count = grouped(listing.left_out);
            ui.label(soft(ui, format!("And {count} more. Type the start of a name to find it.")));
        }
    });
    chosen.map(|path| *typed = path).is_some()
}
