//! One word's step: the alternatives, and attention to its own and its partner's words.

use boustro_core::{
    Trace,
    decode::trace::{Fate, Node},
    text::{EOS_WORD, join_pieces, shown_piece},
};
use egui::{RichText, Ui, accesskit::Role, vec2};

use super::Selection;
use crate::{
    scene::tree::label,
    theme::{Palette, regular, strong},
    widgets::{bar, describe, percent, signed, soft, tag, title, word},
};

/// Returns a top word that was clicked, with the place to force it at.
pub fn show(ui: &mut Ui, trace: &Trace, selection: &Selection) -> Option<(Node, String)> {
    let Some(node) = selection.word() else {
        ui.label(soft(
            ui,
            "Each flow starts from its own start token. Press play, or step forward.",
        ));
        return None;
    };
    let mut clicked = None;
    let palette = Palette::of(ui);
    let (candidate, slot, direction) =
        (trace.candidate(node), trace.slot(node), trace.flows[node.flow].direction);
    let colour = palette.flow(direction);
    let (gap, top_words) = if ui.available_height() > 290.0 { (12.0, 6) } else { (3.0, 4) };
    crate::widgets::page::scroll_vertically(ui, |ui| {
        ui.spacing_mut().interact_size.y = 18.0;
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.horizontal(|ui| {
            tag(ui, &format!("{direction} step {}", node.step + 1), colour);
            ui.add(egui::Label::new(RichText::new(label(candidate)).font(strong(18.0))).truncate());
        });
        let standing = match candidate.fate {
            Fate::Kept => format!("Kept; total log-probability {}", signed(candidate.sum, 2)),
            Fate::Finished => {
                format!("Finished; total log-probability {}", signed(candidate.sum, 2))
            }
            Fate::Pruned => format!("Pruned; total log-probability {}", signed(candidate.sum, 2)),
            Fate::Filler => "Only for the partner to read".to_owned(),
        };
        ui.label(soft(ui, standing).size(12.0)).on_hover_text(
            "A flow keeps the extensions with the highest sum of log-probabilities.",
        );

        ui.add_space(gap);
        title(
            ui,
            "Top words at this step",
            "The model's probability for each next word, or piece of one, given the words so far.",
        );
        for (text, logp) in slot.top_words.iter().take(top_words) {
            let is_taken = *text == candidate.word;
            let fill = if is_taken { colour } else { palette.tint(colour, 0.45) };
            let row = bar(
                ui,
                &shown_piece(if text == EOS_WORD { "(end)" } else { text }),
                logp.exp(),
                logp.exp(),
                fill,
                is_taken,
            );
            if row.on_hover_text("Click to force this word.").clicked() {
                clicked = Some((node, text.clone()));
            }
        }

        if slot.attention.own.is_empty() {
            ui.add_space(gap);
            let note = "An LSTM does not attend to words: it carries them in its state. With two flows, \
                each adds λ times its partner's state before it chooses a word.";
            ui.label(soft(ui, note).size(12.0));
            return;
        }
        if let Some(partner) = slot.partner {
            ui.add_space(gap);
            let heading = format!(
                "Read from its partner, {} no. {}",
                trace.flows[1 - node.flow].direction,
                partner + 1
            );
            title(
                ui,
                &heading,
                "Attention to the other flow's words: the future context. It has a softmax of its own, and λ weighs what it finds.",
            );
            words_read(
                ui,
                trace,
                1 - node.flow,
                trace.partner(node),
                &slot.attention.partner,
                selection,
            );
            if trace.lambda == 0.0 {
                ui.label(soft(ui, "At λ = 0 this reading has no effect.").size(12.0));
            }
        }
        ui.add_space(gap);
        title(
            ui,
            "Read from its own words",
            "Ordinary self-attention to the words that this hypothesis has written.",
        );
        words_read(ui, trace, node.flow, trace.parent(node), &slot.attention.own, selection);
    });
    clicked
}

/// The hypothesis that ends at `last`, in reading order, shaded by `attention`.
fn words_read(
    ui: &mut Ui,
    trace: &Trace,
    flow: usize,
    last: Option<Node>,
    attention: &[f32],
    selection: &Selection,
) {
    let direction = trace.flows[flow].direction;
    let weights = trace.weights(attention, selection.layer, selection.head);
    let written = last
        .map_or(Vec::new(), |node| trace.lineage(node))
        .into_iter()
        .map(|node| trace.candidate(node));
    let texts = std::iter::once("(start)")
        .chain(written.map(|candidate| if candidate.is_end { "(end)" } else { &candidate.word }));
    let (pieces, weights): (Vec<_>, Vec<_>) =
        direction.reorder(texts.zip(weights)).into_iter().unzip();
    let words = join_pieces(&pieces).into_iter();
    let words = Vec::from_iter(words.map(|(text, own)| (text, weights[own].iter().sum::<f32>())));
    let peak = words.iter().map(|(_, weight)| *weight).fold(f32::MIN_POSITIVE, f32::max);
    let colour = Palette::of(ui).flow(direction);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = vec2(2.0, 2.0);
        for (text, weight) in words {
            let response = word(ui, &text, regular(13.0), colour, weight / peak, false);
            describe(&response, Role::Label, || {
                format!("{text}, read from {direction} with {}", percent(weight))
            });
            response.on_hover_text(format!("{} of this attention", percent(weight)));
        }
    });
}
