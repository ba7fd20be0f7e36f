//! The `beams` figure: each flow's search as a tree, with its finalist.

use boustro_core::Trace;
use egui::{Align, Color32, epaint::CubicBezierShape, pos2, vec2};

use super::canvas::Canvas;
use crate::{
    scene::{
        tree,
        tree::{Standing, Tree},
    },
    theme::{PRINT, regular, strong},
    widgets::signed,
};

const ROW_HEIGHT: f32 = 20.0;
const HEADING_HEIGHT: f32 = 22.0;

/// The first `steps` steps. Returns the width, which is more than asked if the words need it, and the height.
pub fn draw(canvas: &mut Canvas<'_>, width: f32, trace: &Trace, steps: usize) -> (f32, f32) {
    let font = regular(11.5);
    let lay_out = |canvas: &Canvas<'_>, flow, width| {
        Tree::new(trace, flow, width, ROW_HEIGHT, |text| canvas.width_of(text, &font) + 8.0)
    };
    let width =
        (0..trace.flows.len()).map(|flow| lay_out(canvas, flow, width).size.x).fold(0.0, f32::max);
    let (is_finished, mut top) = (steps == trace.step_count(), 0.0);
    for (flow, finalist) in trace.caption.finalists.iter().enumerate() {
        let (tree, colour) = (lay_out(canvas, flow, width), PRINT.flow(finalist.direction));
        if is_finished {
            let middle = top + HEADING_HEIGHT / 2.0;
            let used =
                canvas.text(pos2(0.0, middle), Align::Min, &finalist.text(), strong(12.0), colour);
            let is_chosen = flow == trace.caption.chosen && trace.flows.len() > 1;
            let score = signed(finalist.choice_score, 3);
            let note =
                format!("mean log-probability {score}{}", if is_chosen { ", chosen" } else { "" });
            canvas.text(pos2(used + 10.0, middle), Align::Min, &note, regular(11.0), PRINT.soft);
            top += HEADING_HEIGHT;
        }
        let (origin, nodes) = (vec2(0.0, top), tree::nodes(trace, flow, steps));
        for &node in nodes.iter().rev() {
            let points = tree.edge(trace.parent(node), node).map(|point| point + origin);
            let stroke = PRINT.edge(Standing::of(trace, node, is_finished), colour);
            canvas.add(CubicBezierShape::from_points_stroke(
                points,
                false,
                Color32::TRANSPARENT,
                stroke,
            ));
        }
        let root = tree.root.translate(origin);
        canvas.fill(root, 5.0, colour);
        canvas.text(
            root.center(),
            Align::Center,
            &finalist.direction.to_string(),
            strong(11.0),
            PRINT.card,
        );
        for node in nodes {
            let (fill, ink) = PRINT.node(Standing::of(trace, node, is_finished), colour);
            let rect = tree.rect(node).translate(origin);
            canvas.fill(rect, 5.0, fill);
            canvas.text(
                rect.center(),
                Align::Center,
                &tree::box_label(trace.candidate(node)),
                font.clone(),
                ink,
            );
        }
        top += tree.size.y + 8.0;
    }
    let lambda =
        if trace.flows.len() > 1 { format!("λ = {}, ", trace.lambda) } else { String::new() };
    let note = format!(
        "{lambda}beam {}. Each column is a step, with the best on top. Grey words were pruned.",
        trace.beam
    );
    canvas.text(pos2(0.0, top + 4.0), Align::Min, &note, regular(11.0), PRINT.soft);
    (width, top + 12.0)
}
