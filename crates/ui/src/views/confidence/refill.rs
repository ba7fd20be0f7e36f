//! The sentence after each round of mask-and-refill.

use boustro_engine::queries::SentenceAnalysis;
use egui::{RichText, Ui, vec2};

use crate::{
    theme::{Palette, regular, strong},
    widgets::{CIDER_HELP, from_right, gain, page, soft, title, word},
};

const HELP: &str = "The teacher writes its likeliest word into each gap. Those that it gives at most ε are masked \
    again, until nothing changes. Shaded words were refilled in that round; outlined ones changed.";

pub fn show(ui: &mut Ui, analysis: Option<&SentenceAnalysis>) {
    title(ui, "Mask and refill", HELP);
    let Some(SentenceAnalysis { confidence, rounds, ciders }) = analysis else { return };
    let palette = Palette::of(ui);
    let start: Vec<_> = confidence.words.iter().map(|word| word.text.clone()).collect();
    let unmarked = vec![false; start.len()];
    let rows = std::iter::once((&start, &unmarked))
        .chain(rounds.iter().map(|round| (&round.words, &round.refilled)));

    page::scroll_vertically(ui, |ui| {
        ui.spacing_mut().interact_size.y = 16.0;
        ui.spacing_mut().item_spacing.y = 2.0;
        let mut before = &start;
        for (round, (words, refilled)) in rows.enumerate() {
            ui.horizontal(|ui| {
                ui.label(
                    soft(
                        ui,
                        if round == 0 { "As given".to_owned() } else { format!("Round {round}") },
                    )
                    .size(12.0),
                );
                let Some(cider) = ciders.get(round) else { return };
                from_right(ui, |ui| {
                    if (cider - ciders[0]).abs() >= 0.005 {
                        let colour =
                            if *cider > ciders[0] { palette.added } else { palette.danger };
                        ui.label(
                            RichText::new(gain(cider - ciders[0], 0))
                                .font(strong(12.0))
                                .color(colour),
                        );
                    }
                    ui.label(soft(ui, format!("CIDEr {:.0}", 100.0 * cider)).size(12.0))
                        .on_hover_text(CIDER_HELP);
                });
            });
            ui.horizontal_wrapped(|ui| {
                ui.spacing_mut().item_spacing = vec2(1.0, 1.0);
                for ((text, old), &is_refilled) in words.iter().zip(before).zip(refilled) {
                    word(
                        ui,
                        text,
                        regular(14.0),
                        palette.accent,
                        if is_refilled { 0.5 } else { 0.0 },
                        text != old,
                    );
                }
            });
            ui.add_space(4.0);
            before = words;
        }
        if rounds.is_empty() {
            ui.label(soft(ui, "No word is masked, so there is nothing to rewrite."));
        }
    });
}
