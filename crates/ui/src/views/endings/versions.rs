//! One image's sentences under each fix, side by side.

use boustro_core::{Direction, evaluate::fixes::FlowCaption};
use boustro_engine::queries::FixedCaption;
use egui::{Rect, RichText, Ui, accesskit::Role, vec2};

use crate::{
    theme::{Palette, regular, strong},
    widgets::{
        CIDER_HELP,
        caption_text::{CaptionText, DOUBT_HELP},
        card, describe, page, soft, tag, word,
    },
};

/// Each fix's name, and what it does.
pub const FIXES: [(&str, &str); 4] = [
    ("Raw", "As it was written"),
    ("Trimmed", "Listed words are cut off"),
    ("Blocked", "No stop after a listed word"),
    ("Retrained", "With the corrected reward"),
];

/// `retrained` names the model of the last card, where there is one.
pub fn show(ui: &mut Ui, cards: [Rect; 4], fixes: &FixedCaption, retrained: Option<&str>) {
    let (palette, size) = (
        Palette::of(ui),
        (0.055 * cards[0].height()).min(0.085 * cards[0].width()).clamp(13.5, 19.0),
    );
    for (fix, ((name, what), rect)) in FIXES.into_iter().zip(cards).enumerate() {
        card(ui, name, rect, |ui| {
            ui.spacing_mut().interact_size.y = 18.0;
            ui.spacing_mut().item_spacing.y = 2.0;
            ui.label(RichText::new(name).font(strong(16.0)));
            let model = retrained.filter(|_| fix == 3);
            let what = model.map_or(what.to_owned(), |model| format!("{model}, corrected reward"));
            ui.label(RichText::new(what).size(12.0).color(palette.faint));
            let Some(version) = &fixes.versions[fix] else {
                ui.add_space(10.0);
                let has_model = fixes.versions[2].is_some();
                ui.label(soft(
                    ui,
                    if has_model {
                        "This model has no retrained counterpart. The bundled cbtrans-sc-upstream has one."
                    } else {
                        "This fix needs the model, not only its captions."
                    },
                ));
                return;
            };
            page::scroll_vertically(ui, |ui| {
                for (flow, line) in version.lines.iter().enumerate() {
                    ui.add_space(3.0 * size - 36.0);
                    ui.horizontal(|ui| {
                        let colour = line
                            .direction
                            .map_or(palette.soft, |direction| palette.flow(direction));
                        tag(
                            ui,
                            &line
                                .direction
                                .map_or("Caption".to_owned(), |direction| direction.to_string()),
                            colour,
                        );
                        if let Some(cider) = fixes.ciders[fix].get(flow) {
                            ui.label(soft(ui, format!("CIDEr {:.0}", 100.0 * cider)).size(12.0))
                                .on_hover_text(CIDER_HELP);
                        }
                        if flow == version.chosen && version.lines.len() > 1 {
                            ui.label(RichText::new("✓").font(strong(12.0)).color(colour))
                                .on_hover_text("The flow that gives the caption.");
                        }
                    });
                    ui.horizontal_wrapped(|ui| marked_words(ui, name, line, size));
                }
            });
        });
    }
}

fn marked_words(ui: &mut Ui, fix: &str, line: &FlowCaption, size: f32) {
    ui.spacing_mut().item_spacing = vec2(0.0, 0.0);
    let words: Vec<_> = line.text.split_whitespace().collect();
    let sound = line.dangling(Direction::R2l)..words.len() - line.dangling(Direction::L2r);
    for (position, text) in words.into_iter().enumerate() {
        let dangles = !sound.contains(&position);
        let response = word(
            ui,
            text,
            regular(size),
            Palette::of(ui).danger,
            if dangles { 0.6 } else { 0.0 },
            dangles,
        );
        let doubt =
            CaptionText::new(&line.text, &line.confidence).mark_plate(ui, position, &response);
        describe(&response, Role::Label, || {
            if dangles { format!("{fix} dangles on {text}") } else { format!("{text}{doubt}") }
        });
        if !doubt.is_empty() {
            response.on_hover_text(DOUBT_HELP);
        }
    }
}
