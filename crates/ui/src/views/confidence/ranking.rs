//! The Confidence view for a pretrained model, which has no teacher. Its future context is the rest
//! of the sentence: the words that could fill a gap are ranked by how likely they make that.

use boustro_core::{Direction, decode::WordCandidate, text::is_content_word};
use boustro_engine::NoAnswer;
use egui::{Key, Rect, RichText, TextEdit, Ui, accesskit::Role, vec2};

use crate::{
    state::{Browsing, Decoding, MOST_PATTERN_CHARACTERS, SearchState},
    theme::{Palette, regular, strong},
    widgets::{
        bar,
        caption_text::{CaptionText, show_words_so_far},
        card, describe, error_text, is_pressed, named, page, percent, soft, word,
    },
};

/// Each ranking's name, and what it is.
const RANKINGS: [(&str, &str); 3] = [
    (
        "From the left",
        "Each word's probability after the words before it. The model writes by this.",
    ),
    ("By the rest", "How likely each word makes the words after it and the end, as a share."),
    ("Both together", "The probability of the whole sentence with each word, as a share."),
];

#[derive(Default)]
pub struct Ranking {
    /// The user's own sentence, which takes the place of the caption.
    typed: Option<String>,
    /// A sentence, and the word of it that the user has masked.
    masked: Option<(String, usize)>,
}

impl Ranking {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        rect: Rect,
        browsing: &mut Browsing,
        search: &mut SearchState,
        has_keys: bool,
    ) {
        let [top, photo, lists @ ..] = if page::is_narrow(rect.width()) {
            page::stack(ui, rect, [230.0, 260.0, 300.0, 300.0, 300.0])
        } else {
            let (top, rest) = page::cut_top(rect, (0.28 * rect.height()).clamp(190.0, 260.0));
            let (photo, rest) = page::cut_left(rest, 0.34 * rest.width());
            let [left, later, both] = page::columns(rest);
            [top, photo, left, later, both]
        };
        page::photo_card(ui, "photo", photo, browsing.photo());
        let caption = browsing.decoding(search).decoded().map(|it| it.trace.caption.text.clone());
        let gap = card(ui, "sentence", top, |ui| {
            ui.horizontal(|ui| {
                self.controls(ui, &browsing.decoding(search), caption.as_deref().unwrap_or(""))
            });
            match (self.typed.clone().map_or(caption, Ok), browsing.decoding(search).words_so_far())
            {
                (_, Some(words)) if self.typed.is_none() => {
                    show_words_so_far(ui, &words, regular(17.0))
                }
                (Ok(text), _) => {
                    let index = self.words(ui, &mut browsing.decoding(search), &text, has_keys)?;
                    return Some((text, index));
                }
                (Err(why), _) => page::explain_waiting(ui, browsing, why),
            }
            None
        });
        let candidates =
            gap.as_ref().map(|(text, at)| browsing.decoding(search).alternatives(text, *at));
        for (ranking, rect) in lists.into_iter().enumerate() {
            card(ui, RANKINGS[ranking].0, rect, |ui| {
                let (name, help) = RANKINGS[ranking];
                ui.label(RichText::new(name).font(strong(16.0)));
                ui.label(soft(ui, help).size(12.0));
                match (&gap, &candidates) {
                    (Some(gap), Some(Ok(candidates))) => self.list(ui, ranking, gap, candidates),
                    (_, Some(Err(NoAnswer::Failed(error)))) => error_text(ui, error),
                    (_, Some(_)) => _ = ui.label(soft(ui, "Trying other words…")),
                    (_, None) => {}
                }
            });
        }
    }

    fn controls(&mut self, ui: &mut Ui, decoding: &Decoding, caption: &str) {
        ui.menu_button("Sentence…", |ui| {
            if ui.button("The model's caption").clicked() {
                self.typed = None;
            }
            for reference in decoding.record().iter().flat_map(|it| it.references.iter().take(20)) {
                if ui.add(egui::Button::new(reference.trim()).wrap()).clicked() {
                    self.typed = Some(reference.trim().to_owned());
                }
            }
        });
        let mut text = self.typed.clone().unwrap_or_else(|| caption.to_owned());
        let field = TextEdit::singleline(&mut text).hint_text("Type any sentence").margin(4);
        let field =
            field.char_limit(MOST_PATTERN_CHARACTERS).desired_width(ui.available_width() - 12.0);
        if named(ui.add(field), "Sentence").changed() {
            self.typed = Some(text);
        }
    }

    /// Returns the masked word: the one that was clicked, or else the least sure content word.
    fn words(
        &mut self,
        ui: &mut Ui,
        decoding: &mut Decoding,
        text: &str,
        has_keys: bool,
    ) -> Option<usize> {
        let (palette, words) = (Palette::of(ui), Vec::from_iter(text.split_whitespace()));
        let confidence =
            if words.is_empty() { Vec::new() } else { decoding.text_confidences(text) };
        let rank = |at: usize| confidence[at] + f32::from(!is_content_word(words[at]));
        let least_sure =
            (0..confidence.len().min(words.len())).min_by(|&a, &b| rank(a).total_cmp(&rank(b)));
        // Ranking takes a second or two, so it does not start at every letter.
        let least_sure = least_sure.filter(|_| !ui.ctx().text_edit_focused());
        let clicked = self.masked.as_ref().filter(|(own, _)| own == text).map(|(_, index)| *index);
        let masked = clicked.or(least_sure);
        let mut chosen = None;
        for (key, step) in [(Key::ArrowLeft, words.len().saturating_sub(1)), (Key::ArrowRight, 1)] {
            if has_keys && is_pressed(ui, key) {
                chosen = masked.map(|index| (index + step) % words.len());
            }
        }
        let note = "Under each word is its probability. Click one to mask it, and to rank the words that could stand there.";
        ui.label(soft(ui, note).size(12.0));
        page::scroll_vertically(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                ui.spacing_mut().item_spacing = vec2(4.0, 20.0);
                for (index, own) in words.iter().enumerate() {
                    let is_masked = masked == Some(index);
                    let plate = word(
                        ui,
                        &format!("{own:^4}"),
                        regular(18.0),
                        palette.accent,
                        f32::from(is_masked),
                        is_masked,
                    );
                    CaptionText::new(text, &confidence).mark_plate(ui, index, &plate);
                    let share = confidence.get(index).map_or(String::new(), |it| percent(*it));
                    let below = plate.rect.center_bottom() + vec2(0.0, 2.0);
                    ui.painter().text(
                        below,
                        egui::Align2::CENTER_TOP,
                        &share,
                        regular(11.0),
                        palette.soft,
                    );
                    let state = if is_masked { ", masked" } else { "" };
                    describe(&plate, Role::Button, || {
                        format!("Word {}: {own}, {share}{state}", index + 1)
                    });
                    chosen = plate
                        .on_hover_cursor(egui::CursorIcon::PointingHand)
                        .clicked()
                        .then_some(index)
                        .or(chosen);
                }
            });
            ui.add_space(16.0);
        });
        if let Some(index) = chosen {
            self.masked = Some((text.to_owned(), index));
            ui.ctx().request_repaint();
        }
        masked
    }

    /// A click on a candidate puts it into the sentence.
    fn list(
        &mut self,
        ui: &mut Ui,
        ranking: usize,
        (text, index): &(String, usize),
        candidates: &[WordCandidate],
    ) {
        let (palette, mut words) = (Palette::of(ui), Vec::from_iter(text.split_whitespace()));
        let best = candidates.iter().map(|it| it.rest).fold(f32::MIN, f32::max);
        let total: f32 = candidates.iter().map(|it| (it.rest - best).exp()).sum();
        let value =
            |it: &WordCandidate| [it.from_left, (it.rest - best).exp() / total, it.share][ranking];
        let mut ranked = Vec::from_iter(candidates.iter().map(|it| (it.word.as_str(), value(it))));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let colour = [palette.flow(Direction::L2r), palette.added, palette.accent][ranking];
        page::scroll_vertically(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 4.0;
            for (candidate, value) in ranked {
                let is_current = candidate == words[*index];
                let fill = if is_current { colour } else { palette.tint(colour, 0.45) };
                let row = bar(ui, candidate, value, value, fill, is_current);
                describe(&row, Role::Button, || {
                    format!("{}: {candidate} {}", RANKINGS[ranking].0, percent(value))
                });
                if row.on_hover_text("Click to put it into the sentence.").clicked() {
                    words[*index] = candidate;
                    self.typed = Some(words.join(" "));
                    self.masked = Some((words.join(" "), *index));
                }
            }
        });
    }
}
