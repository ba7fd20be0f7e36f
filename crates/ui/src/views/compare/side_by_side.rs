//! One image under both systems, with each model's heat map.

use boustro_engine::{
    CaptionSource, System,
    queries::{Attend, Attended, ComparedImage, Search},
};
use egui::{Rect, ScrollArea, Ui, UiBuilder, accesskit::Role, vec2};

use super::SIDES;
use crate::{
    scene::words::{Word, finalist_words, most_pointed_word},
    state::{Browsing, ScreenImage},
    theme::{Palette, regular},
    widgets::{
        CIDER_HELP, caption_text::CaptionText, describe, heat_map, page, soft, tag, title, word,
    },
};

const SENTENCE_HEIGHT: f32 = 92.0;

#[derive(Default)]
pub struct SideBySide {
    /// The image, and the word that was last pointed at. Both sides show it where both have it.
    pointed: Option<(usize, String)>,
    /// Which step that was on each side.
    steps: [Option<usize>; 2],
}

impl SideBySide {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        systems: &[System; 2],
        pair: &ComparedImage,
    ) {
        if self.pointed.take_if(|(image, _)| *image != pair.image).is_some() {
            self.steps = [None; 2];
        }
        let searches = systems.each_ref().map(|system| {
            let CaptionSource::Model(model) = system.source else { return None };
            let search = Search {
                image: browsing.opened.image_at(pair.image)?,
                model,
                options: system.options.clone(),
            };
            browsing.engine.ask(Attend(search)).ok()
        });
        let rest = ui.available_rect_before_wrap();
        let aspect = browsing.photo().map_or(4.0 / 3.0, |photo| photo.aspect());
        let height =
            (0.5 * rest.width() / aspect + SENTENCE_HEIGHT + 28.0).min(rest.height() - 110.0);
        let (upper, lower) = page::cut_top(rest, height);
        for (side, rect) in page::columns::<2>(upper).into_iter().enumerate() {
            let ui = &mut ui.new_child(UiBuilder::new().id_salt(side).max_rect(rect));
            ui.horizontal(|ui| {
                tag(ui, SIDES[side], Palette::of(ui).accent);
                ui.label(soft(ui, format!("CIDEr {:.0}", 100.0 * pair.ciders[side])))
                    .on_hover_text(CIDER_HELP);
            });
            let (photo, text) = page::cut_top(
                ui.available_rect_before_wrap(),
                ui.available_height() - SENTENCE_HEIGHT,
            );
            let text_ui = &mut ui.new_child(UiBuilder::new().id_salt("sentence").max_rect(text));
            page::scroll_in_card(text_ui, ScrollArea::vertical(), |text_ui| {
                match &searches[side] {
                    Some(search) => {
                        self.model(ui, text_ui, photo, browsing.photo(), (side, pair.image), search)
                    }
                    None => {
                        page::paint_photo(ui, browsing.photo(), photo);
                        text_ui.label(egui::RichText::new(&pair.captions[side]).size(15.0));
                    }
                }
            });
        }

        let (ui, Some(record)) = (
            &mut ui.new_child(UiBuilder::new().id_salt("references").max_rect(lower)),
            browsing.record(),
        ) else {
            return;
        };
        ui.spacing_mut().item_spacing.y = 2.0;
        let labelled = if browsing.opened.shows_bundled_data() { " (model-labelled)" } else { "" };
        title(
            ui,
            &format!("References{labelled} for {}", record.id),
            "The captions that CIDEr compares with.",
        );
        page::scroll_vertically(ui, |ui| {
            for text in record.references.iter().take(50) {
                ui.label(
                    soft(
                        ui,
                        crate::widgets::bidi::for_label(
                            ui,
                            text.trim(),
                            crate::theme::regular(12.5),
                        ),
                    )
                    .size(12.5),
                );
            }
        });
    }

    fn model(
        &mut self,
        ui: &mut Ui,
        text_ui: &mut Ui,
        photo: Rect,
        picture: Option<&ScreenImage>,
        (side, image): (usize, usize),
        Attended { trace, layer }: &Attended,
    ) {
        let direction = trace.caption.winner().direction;
        // Trimming drops the last words that were written.
        let mut words = direction.reorder(finalist_words(trace, trace.caption.chosen));
        words.truncate(trace.caption.text.split_whitespace().count());
        let words = direction.reorder(words);
        let is_pointed_at = |word: &&Word| {
            self.pointed.as_ref().is_some_and(|(_, text)| word.bare().eq_ignore_ascii_case(text))
        };
        let shown = words.iter().find(|word| Some(word.node.step) == self.steps[side]);
        let shown = shown.or(words.iter().find(is_pointed_at)).map(|word| word.node);
        let shown = shown.or_else(|| most_pointed_word(trace, *layer));
        if let Some(node) = shown {
            heat_map::show(
                ui,
                photo,
                picture,
                &trace.regions,
                &trace.weights(&trace.slot(node).attention.regions, *layer, None),
            );
        }
        text_ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing = vec2(0.0, 1.0);
            let caption = CaptionText::new(&trace.caption.text, &trace.caption.confidence);
            for (index, own) in words.iter().enumerate() {
                let (text, node, is_shown) = (&own.text, own.node, Some(own.node) == shown);
                let response = word(
                    ui,
                    text,
                    regular(15.0),
                    Palette::of(ui).flow(direction),
                    if is_shown { 0.4 } else { 0.0 },
                    is_shown,
                );
                caption.mark_plate(ui, index, &response);
                describe(&response, Role::Button, || {
                    format!(
                        "{} {} {text}",
                        SIDES[side],
                        if is_shown { "looks at" } else { "wrote" }
                    )
                });
                if (response.hovered() || response.has_focus())
                    && self.steps[side] != Some(node.step)
                {
                    self.pointed = Some((image, own.bare().to_owned()));
                    self.steps = [None; 2];
                    self.steps[side] = Some(node.step);
                    ui.ctx().request_repaint();
                }
            }
            if trace.caption.is_cut() {
                tag(ui, "cut short", Palette::of(ui).caution);
            }
        });
    }
}
