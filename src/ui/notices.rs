//! Errors and warnings, shown above the view until they are dismissed.

use std::path::PathBuf;

use egui::{Align, Frame, Layout, ScrollArea, Stroke, Ui};

use super::{
    theme::Palette,
    widgets::{error_text, sentence},
};
use crate::Error;

#[derive(Default)]
pub struct Notices {
    /// Newest first.
    errors: Vec<Error>,
    warnings: Vec<String>,
    saved: Option<PathBuf>,
}

const ERRORS_KEPT: usize = 2;

impl Notices {
    pub fn error(&mut self, error: Error) {
        self.errors.retain(|other| *other != error);
        self.errors.insert(0, error);
        self.errors.truncate(ERRORS_KEPT);
    }

    pub fn warning(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    pub fn saved(&mut self, path: PathBuf) {
        self.saved = Some(std::path::absolute(&path).unwrap_or(path));
    }

    pub fn first_error(&self) -> Option<&Error> {
        self.errors.first()
    }

    #[cfg(target_arch = "wasm32")]
    pub fn texts(&self) -> impl Iterator<Item = String> {
        self.errors
            .iter()
            .map(Error::to_string)
            .chain(self.warnings.iter().map(|warning| sentence(warning)))
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn show(&mut self, ui: &mut Ui) {
        let palette = Palette::of(ui);
        self.errors.retain(|error| {
            banner(ui, palette.danger, &["Dismiss"], |ui| error_text(ui, error)).is_none()
        });
        self.saved.take_if(|path| {
            banner(ui, palette.added, &["Dismiss"], |ui| {
                _ = ui.label(format!("Saved {}", path.display()))
            })
            .is_some()
        });
        let list = |ui: &mut Ui| {
            ScrollArea::vertical().max_height(64.0).min_scrolled_height(64.0).show(ui, |ui| {
                for warning in &self.warnings {
                    ui.label(sentence(warning));
                }
            });
        };
        if !self.warnings.is_empty() && banner(ui, palette.caution, &["Dismiss"], list).is_some() {
            self.warnings.clear();
        }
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
        let clicked =
            buttons.iter().enumerate().filter(|(_, label)| ui.button(**label).clicked()).last();
        ui.with_layout(Layout::top_down(Align::Min), contents);
        clicked.map(|(index, _)| index)
    };
    frame
        .show(ui, |ui| {
            ui.horizontal_top(|ui| ui.with_layout(Layout::right_to_left(Align::Min), row).inner)
                .inner
        })
        .inner
}
