//! A diagram of the two-flow layer, with the words of the selected step and the present λ.

use boustro_core::{Activation, Trace, decode::trace::Node};
use egui::{RichText, Ui, vec2};

use super::{Selection, trees::hypothesis};
use crate::{
    scene::tree::label,
    theme::{Palette, strong},
    widgets::{diagram::Diagram, percent, soft},
};

pub fn show(ui: &mut Ui, trace: &Trace, selection: &Selection) {
    let (palette, lambda) = (Palette::of(ui), trace.lambda);
    let activation = if trace.activation == Activation::Relu { "ReLU" } else { "tanh" };
    let selected = selection.word().unwrap_or(Node { flow: 0, step: 0, candidate: 0 });
    let (step, slot) = (selected.step, trace.candidate(selected).parent);
    let is_lstm = trace.slot(selected).attention.own.is_empty();
    let (own, read) = match is_lstm {
        true => ("its own state", "its partner's state"),
        false => ("Attention(its own words)", "Attention(its partner's words)"),
    };
    ui.label(
        RichText::new(format!("h = {own} + {lambda} · {activation}({read})")).font(strong(14.0)),
    );

    let diagram = Diagram::new(ui, 250.0, &format!("Diagram of step {} at λ = {lambda}", step + 1));
    let [l2r, r2l] = [0, 1].map(|flow| {
        let (direction, x) = (trace.flows[flow].direction, 0.24 + 0.52 * flow as f32);
        let colour = palette.flow(direction);
        let last = step.checked_sub(1).map(|step| Node { flow, step, candidate: slot });
        let words = diagram.block(
            [x, 0.15],
            0.46,
            colour,
            &format!("{direction} has written"),
            &hypothesis(trace, last),
        );
        let sum = diagram.block(
            [x, 0.62],
            0.46,
            colour,
            &format!("own + {lambda} · {activation}(partner)"),
            "",
        );
        let mut candidates = trace.flows[flow].steps[step].candidates.iter();
        let next = match flow == selected.flow {
            true => Some(trace.candidate(selected)),
            false => candidates.find(|candidate| candidate.parent == slot),
        };
        let text = next.map_or("(pruned)".to_owned(), |it| {
            format!("{}, {}", label(it), percent((it.logp + it.penalty).exp()))
        });
        let word = diagram.block([x, 0.9], 0.46, colour, &format!("Word {}", step + 1), &text);
        diagram.arrow(words.center_bottom(), sum.center_top(), 5.0, colour);
        diagram.arrow(sum.center_bottom(), word.center_top(), 2.0, colour);
        (words, sum, colour)
    });
    // The partner's arrow is λ times as wide as the flow's own.
    let width = if lambda == 0.0 { 0.0 } else { (5.0 * lambda.abs()).clamp(0.6, 10.0) };
    for ((words, _, colour), (_, sum, _), side) in [(l2r, r2l, 1.0), (r2l, l2r, -1.0)] {
        let inwards = vec2(side * 0.25 * sum.width(), 0.0);
        diagram.arrow(words.center_bottom() + inwards, sum.center_top() - inwards, width, colour);
    }
    let place = if is_lstm { "before each word is chosen" } else { "in every decoder layer" };
    ui.label(soft(
        ui,
        format!(
            "Both flows share one decoder, and this happens {place}. What the partner has written is the far end of a \
            sentence, so it is future context. The two halves never meet: each flow finishes a whole sentence, and the \
            one with the higher mean log-probability wins."
        ),
    ));
}
