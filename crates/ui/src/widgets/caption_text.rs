//! A model's caption as text, with the words that the model doubts underlined.

use boustro_core::decode::is_doubted;
use egui::{
    FontId, Painter, Rect, Response, Sense, Stroke, TextFormat, Ui,
    accesskit::Role,
    text::{CCursor, LayoutJob},
};

use super::{bidi, describe, paint_clipped, percent};
use crate::{scene::svg_text::is_right_to_left, theme::Palette};

pub const DOUBT_HELP: &str = "An underlined word is one that the model doubts: judged from its left and from \
    its right, it has a low probability. Such words are more often wrong.";

#[derive(Clone, Copy)]
pub struct CaptionText<'a> {
    pub text: &'a str,
    /// For each word. It is empty where that is not known.
    pub confidence: &'a [f32],
    /// For each word, whether the user asked for it. It may be empty too.
    pub is_typed: &'a [bool],
}

/// The line under a doubted word.
pub fn doubt_stroke(palette: &Palette) -> Stroke {
    Stroke::new(2.0, palette.caution)
}

impl<'a> CaptionText<'a> {
    pub fn new(text: &'a str, confidence: &'a [f32]) -> Self {
        Self { text, confidence, is_typed: &[] }
    }

    /// Right-to-left text is drawn in another order than that of its words.
    fn is_reordered(self) -> bool {
        self.text.contains(is_right_to_left)
    }

    pub fn is_doubted(self, index: usize, word: &str) -> bool {
        self.confidence.get(index).is_some_and(|&confidence| is_doubted(word, confidence))
    }

    /// The words that are underlined.
    pub fn doubted(self) -> Vec<&'a str> {
        let words = self.text.split_whitespace().enumerate();
        words.filter(|&(index, word)| self.is_doubted(index, word)).map(|(_, word)| word).collect()
    }

    fn job(self, palette: &Palette, font: &FontId, width: f32) -> LayoutJob {
        let (mut job, plain) =
            (LayoutJob::default(), TextFormat::simple(font.clone(), palette.text));
        job.wrap.max_width = width;
        for (index, word) in self.text.split_whitespace().enumerate() {
            let mut format = plain.clone();
            if self.is_typed.get(index) == Some(&true) {
                format.color = palette.accent;
            }
            if self.is_doubted(index, word) {
                format.underline = doubt_stroke(palette);
            }
            if index > 0 {
                job.append(" ", 0.0, plain.clone());
            }
            job.append(word, 0.0, format);
        }
        job
    }

    /// Paints it, cut short with an ellipsis after `rows` lines.
    pub fn paint(
        self,
        painter: &Painter,
        palette: &Palette,
        area: Rect,
        font: FontId,
        rows: usize,
    ) {
        if self.confidence.is_empty() || self.is_reordered() {
            paint_clipped(painter, area, self.text, font, palette.text, rows);
            return;
        }
        let mut job = self.job(palette, &font, area.width());
        job.wrap.max_rows = rows;
        painter.galley(area.min, painter.layout_job(job), palette.text);
    }

    /// Shows it as a label.
    pub fn label(self, ui: &mut Ui, font: FontId) -> Response {
        if self.is_reordered() {
            return ui.label(
                egui::RichText::new(bidi::for_label(ui, self.text, font.clone())).font(font),
            );
        }
        ui.label(self.job(Palette::of(ui), &font, ui.available_width()))
    }

    /// Shows it as a label whose words are buttons called `name` and their number. Returns those.
    pub fn buttons(self, ui: &mut Ui, name: &str, font: FontId) -> Vec<Response> {
        if self.is_reordered() {
            self.label(ui, font);
            return Vec::new();
        }
        let palette = Palette::of(ui);
        let galley = ui.painter().layout_job(self.job(palette, &font, ui.available_width()));
        let origin = ui.add(egui::Label::new(galley.clone()).selectable(false)).rect.min.to_vec2();
        let mut start = 0;
        let buttons = self.text.split_whitespace().enumerate().map(|(index, word)| {
            let end = start + word.chars().count();
            let first =
                galley.pos_from_cursor(CCursor { prefer_next_row: true, ..CCursor::new(start) });
            let last =
                galley.pos_from_cursor(CCursor { prefer_next_row: false, ..CCursor::new(end) });
            start = end + 1;
            let rect = first.union(last).translate(origin).expand2(egui::vec2(2.0, 0.0));
            let response = ui.interact(rect, ui.scope_id().with((name, index)), Sense::click());
            let doubt = if self.is_doubted(index, word) { ", doubted" } else { "" };
            describe(&response, Role::Button, || format!("{name} {}: {word}{doubt}", index + 1));
            if response.hovered() || response.has_focus() {
                ui.painter().rect_filled(rect, 4.0, palette.text.gamma_multiply(0.12));
            }
            let response = response.on_hover_cursor(egui::CursorIcon::PointingHand);
            match self.confidence.get(index) {
                Some(&confidence) => response.on_hover_text(format!(
                    "Confidence {}. Click for other words that fit here.\n{DOUBT_HELP}",
                    percent(confidence)
                )),
                None => response,
            }
        });
        buttons.collect()
    }
}
