//! A model's caption as text, with the words that the model doubts underlined.

use boustro_core::decode::is_doubted;
use boustro_engine::queries::ModelText;
use egui::{
    FontId, Painter, Rect, Response, Sense, Stroke, TextFormat, Ui,
    accesskit::Role,
    text::{CCursor, LayoutJob},
};

use super::{WORD_MARGIN, bidi, describe, paint_clipped, percent};
use crate::{
    scene::{
        diff::{self, ChangeTag},
        svg_text::is_right_to_left,
    },
    theme::Palette,
};

pub const DOUBT_HELP: &str = "An underlined word is one that the model doubts: its probability is low, judged from \
    both sides if the model has two flows. Such words are more often wrong.";

const CUT_MARK: &str = "… (cut short)";

#[derive(Clone, Copy)]
pub struct CaptionText<'a> {
    pub text: &'a str,
    /// For each word. It is empty where that is not known.
    pub confidence: &'a [f32],
    /// For each word, whether the user asked for it. It may be empty too.
    pub is_typed: &'a [bool],
    /// Whether the length limit ended it. It is then drawn with a mark.
    pub is_cut: bool,
}

/// Shows the words that a slow model has written so far.
pub fn show_words_so_far(ui: &mut Ui, words: &str, font: FontId) {
    let text = if words.is_empty() { "Writing…".to_owned() } else { format!("{words} …") };
    ui.label(egui::RichText::new(text).font(font).color(Palette::of(ui).soft));
}

/// The line under a doubted word.
pub fn doubt_stroke(palette: &Palette) -> Stroke {
    Stroke::new(2.0, palette.caution)
}

/// The confidence of each word of `edited`. Words that were kept from `original` keep theirs, and the
/// user's own are not doubted.
pub fn confidence_after_editing(original: CaptionText<'_>, edited: &str) -> Vec<f32> {
    let mut confidence = vec![1.0; edited.split_whitespace().count()];
    let kept = |before, after| {
        let words = diff::words(before, after).into_iter();
        let kept = words.filter(|(change, _)| *change == ChangeTag::Equal);
        Vec::from_iter(kept.filter_map(|(_, word)| index_in(after, word)))
    };
    for (old, new) in kept(edited, original.text).into_iter().zip(kept(original.text, edited)) {
        let is_same =
            original.text.split_whitespace().nth(old) == edited.split_whitespace().nth(new);
        confidence[new] = original.confidence.get(old).filter(|_| is_same).map_or(1.0, |it| *it);
    }
    confidence
}

/// Which word of `text` the slice `word` is.
pub(super) fn index_in(text: &str, word: &str) -> Option<usize> {
    text.split_whitespace().position(|own| std::ptr::eq(own, word))
}

impl<'a> From<&'a ModelText> for CaptionText<'a> {
    fn from(caption: &'a ModelText) -> Self {
        Self { is_cut: caption.is_cut, ..Self::new(&caption.text, &caption.confidence) }
    }
}

impl<'a> From<&'a str> for CaptionText<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text, &[])
    }
}

impl<'a> CaptionText<'a> {
    pub fn new(text: &'a str, confidence: &'a [f32]) -> Self {
        Self { text, confidence, is_typed: &[], is_cut: false }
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

    /// Underlines a [`word`](super::word) that stands for word `index`, if that is doubted. Returns what
    /// to add to its description.
    pub fn mark_plate(self, ui: &Ui, index: usize, plate: &Response) -> &'static str {
        let word = self.text.split_whitespace().nth(index);
        if !word.is_some_and(|word| self.is_doubted(index, word)) {
            return "";
        }
        let rect = plate.rect.shrink(WORD_MARGIN);
        ui.painter().hline(rect.x_range(), rect.bottom() + 1.0, doubt_stroke(Palette::of(ui)));
        ", doubted"
    }

    /// Appends it with its spaces as they are, which a text field needs.
    pub fn append_to(self, job: &mut LayoutJob, palette: &Palette, plain: &TextFormat) {
        let mut rest = self.text;
        for (index, word) in self.text.split_whitespace().enumerate() {
            let mut format = plain.clone();
            if self.is_typed.get(index) == Some(&true) {
                format.color = palette.accent;
            }
            if self.is_doubted(index, word) {
                format.underline = doubt_stroke(palette);
            }
            let (space, after) = rest.split_once(word).unwrap_or_default();
            if !space.is_empty() {
                job.append(space, 0.0, plain.clone());
            }
            job.append(word, 0.0, format);
            rest = after;
        }
        job.append(rest, 0.0, plain.clone());
        if self.is_cut {
            job.append(CUT_MARK, 0.0, TextFormat { color: palette.caution, ..plain.clone() });
        }
    }

    /// `opening`, and then the caption.
    pub fn after(self, opening: &str, palette: &Palette, plain: TextFormat) -> LayoutJob {
        let mut job = LayoutJob::single_section(opening.to_owned(), plain.clone());
        self.append_to(&mut job, palette, &plain);
        job
    }

    fn job(self, palette: &Palette, font: &FontId, width: f32) -> LayoutJob {
        let text = Vec::from_iter(self.text.split_whitespace()).join(" ");
        let mut job = LayoutJob::default();
        job.wrap.max_width = width;
        let plain = TextFormat::simple(font.clone(), palette.text);
        CaptionText { text: &text, ..self }.append_to(&mut job, palette, &plain);
        job
    }

    /// Paints it, with an ellipsis after `rows` lines. Returns its height.
    pub fn paint(
        self,
        painter: &Painter,
        palette: &Palette,
        area: Rect,
        font: FontId,
        rows: usize,
    ) -> f32 {
        if self.confidence.is_empty() || self.is_reordered() {
            return paint_clipped(painter, area, self.text, font, palette.text, rows);
        }
        let mut job = self.job(palette, &font, area.width());
        job.wrap.max_rows = rows;
        let galley = painter.layout_job(job);
        painter.galley(area.min, galley.clone(), palette.text);
        galley.size().y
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_caption_keeps_its_spaces_and_the_doubt_of_the_words_that_stay() {
        let original = CaptionText::new("a cow on a hill", &[0.9, 0.01, 0.9, 0.9, 0.02]);
        let edited = " a brown  horse on a hill ";
        let confidence = confidence_after_editing(original, edited);
        let caption = CaptionText::new(edited, &confidence);
        let job = caption.after("", crate::theme::PRINT, TextFormat::default());
        let underlined = job.sections.iter().filter(|it| !it.format.underline.is_empty());
        assert_eq!((&*job.text, underlined.count()), (edited, 1));
        assert_eq!(caption.doubted(), ["hill"]);
    }
}
