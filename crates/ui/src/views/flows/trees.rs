//! Both flows' beam trees, with the pairing of their hypotheses between them.

use boustro_core::{
    Trace,
    decode::trace::{Node, reading_order},
};
use egui::{
    Align, Align2, Color32, Label, Layout, Rect, ScrollArea, Sense, Stroke, StrokeKind, TextFormat,
    Ui, UiBuilder, Vec2, accesskit::Role, epaint::CubicBezierShape, text::LayoutJob, vec2,
};

use super::{Selection, selection::Focus};
use crate::{
    scene::tree::{Standing, Tree, label},
    theme::{Palette, regular, strong},
    widgets::{describe, page, percent, signed},
};

pub const PAIRS_HEIGHT: f32 = 32.0;
const LEAST_COLUMN_WIDTH: f32 = 45.0;
const PAIRS_HELP: &str = "At every step, the flows' hypotheses are paired by rank, and each reads its partner's \
    words. Partners change when ranks do. In the trees, a dashed outline marks what the selected word read.";

pub fn show(ui: &mut Ui, trace: &Trace, selection: &mut Selection, size: Vec2, row_height: f32) {
    let (_, rect) = ui.allocate_space(size - vec2(0.0, ui.spacing().item_spacing.y));
    let height = (size.y - PAIRS_HEIGHT) / trace.flows.len() as f32;
    let row = |top: f32, height: f32| {
        Rect::from_min_size(rect.min + vec2(0.0, top), vec2(size.x, height))
    };
    for flow in 0..trace.flows.len() {
        let area = row(flow as f32 * (height + PAIRS_HEIGHT), height);
        let ui = &mut ui.new_child(UiBuilder::new().id_salt(("tree", flow)).max_rect(area));
        let scroll = ScrollArea::both().auto_shrink(false).min_scrolled_height(0.0);
        page::scroll_in_card(ui, scroll, |ui| tree(ui, trace, flow, selection, size.x, row_height));
    }
    if trace.flows.len() > 1 {
        let between = UiBuilder::new()
            .id_salt("pairs")
            .max_rect(row(height, PAIRS_HEIGHT).shrink2(vec2(0.0, 4.0)));
        pairs(
            &mut ui.new_child(between.layout(Layout::left_to_right(Align::Center))),
            trace,
            selection,
        );
    }
}

fn tree(
    ui: &mut Ui,
    trace: &Trace,
    flow: usize,
    selection: &mut Selection,
    width: f32,
    row_height: f32,
) {
    let (palette, direction) = (Palette::of(ui), trace.flows[flow].direction);
    let colour = palette.flow(direction);
    let lay_out = |size: f32| {
        let measure = |text: &str| {
            ui.painter().layout_no_wrap(text.to_owned(), regular(size), colour).size().x + 14.0
        };
        (size, Tree::new(trace, flow, width, row_height, measure))
    };
    let sizes = [20.0_f32, 17.0, 14.0, 13.0, 12.0]
        .into_iter()
        .filter(|size| (size + 9.0).max(2.4 * size - 11.0) <= row_height);
    // A tree that must scroll in any type is not drawn in the smallest.
    let (size, tree) = match trace.step_count() as f32 * LEAST_COLUMN_WIDTH > width {
        true => lay_out(sizes.fold(11.0, f32::max).min(13.0)),
        false => {
            sizes.map(lay_out).find(|(_, it)| it.size.x <= width).unwrap_or_else(|| lay_out(11.0))
        }
    };
    let origin = ui.allocate_space(tree.size).1.min.to_vec2();
    let painter = &ui.painter().clone();

    let (steps, is_finished) = (selection.steps_shown(trace), selection.is_finished());
    let mut nodes = crate::scene::tree::nodes(trace, flow, steps);
    let newest = nodes.iter().rev().find(|node| node.candidate == 0 && !is_finished).copied();
    // Of a long search, only the part that is in sight or can soon be is drawn.
    let near = ui.clip_rect().x_range().expand(1500.0);
    nodes.retain(|&node| near.contains(tree.rect(node).center().x + origin.x));
    let standing = |node| Standing::of(trace, node, is_finished);
    let read: Vec<Node> = selection
        .word()
        .and_then(|node| trace.partner(node))
        .map_or(Vec::new(), |last| trace.lineage(last));

    // Weak edges go underneath.
    for &node in nodes.iter().rev() {
        let stroke = palette.edge(standing(node), colour);
        let points = tree.edge(trace.parent(node), node).map(|point| point + origin);
        painter.add(CubicBezierShape::from_points_stroke(
            points,
            false,
            Color32::TRANSPARENT,
            stroke,
        ));
    }
    let root = tree.root.translate(origin);
    painter.rect_filled(root, 6.0, colour);
    painter.text(
        root.center(),
        Align2::CENTER_CENTER,
        direction.to_string(),
        strong(size - 1.0),
        palette.card,
    );

    let attention = selection.attention_to_region(trace);
    let levels: Vec<_> =
        nodes.iter().map(|&node| attention.as_ref().map(|attention| attention(node).1)).collect();
    drop(attention);
    for (&node, level) in nodes.iter().zip(levels) {
        let (candidate, rect) = (trace.candidate(node), tree.rect(node).translate(origin));
        let (mut fill, mut ink) = palette.node(standing(node), colour);
        if candidate.penalty > 0.0 && standing(node) == Standing::Out {
            ink = palette.caution;
        }
        if let Some(level) = level.filter(|_| standing(node) != Standing::Out) {
            fill = palette.tint(colour, 0.04 + 0.6 * level * level);
        }
        painter.rect_filled(rect, 6.0, fill);
        let format =
            TextFormat { italics: candidate.is_end, ..TextFormat::simple(regular(size), ink) };
        let galley = painter.layout_job(LayoutJob::single_section(
            crate::scene::tree::box_label(candidate),
            format,
        ));
        painter.galley(rect.center() - galley.size() / 2.0, galley, ink);
        if selection.word() == Some(node) {
            painter.rect_stroke(rect, 6.0, Stroke::new(2.0, palette.text), StrokeKind::Middle);
        } else if read.contains(&node) {
            let outline = rect.expand(0.5);
            let corners = [
                outline.left_top(),
                outline.right_top(),
                outline.right_bottom(),
                outline.left_bottom(),
                outline.left_top(),
            ];
            painter.extend(egui::Shape::dashed_line(
                &corners,
                Stroke::new(1.2, palette.text),
                4.0,
                3.0,
            ));
        }

        let response = ui.interact(rect, ui.scope_id().with(node), Sense::click());
        let mut fate = format!("{:?}", candidate.fate).to_lowercase();
        if candidate.penalty > 0.0 {
            fate += &format!(", after a penalty of {} for repeating a word", candidate.penalty);
        }
        describe(&response, Role::Button, || {
            format!(
                "{direction} step {} rank {}: {}, {fate}",
                node.step + 1,
                node.candidate + 1,
                label(candidate)
            )
        });
        selection.respond(&response, Focus::Word(node));
        response.on_hover_ui(|ui| {
            ui.label(
                egui::RichText::new(hypothesis(trace, Some(node))).font(strong(13.5)).color(colour),
            );
            ui.label(format!(
                "This word has probability {}; the log-probabilities sum to {} ({fate}).",
                percent((candidate.logp + candidate.penalty).exp()),
                signed(candidate.sum, 2)
            ));
        });
    }

    // A tree that does not fit follows the word that was clicked, or else its newest column.
    let followed = selection.chosen_word().filter(|node| node.flow == flow).or(newest);
    let target =
        followed.map_or(root, |node| tree.rect(node).translate(origin).expand2(vec2(60.0, 0.0)));
    let (key, state) = (ui.scope_id().with("followed"), (steps, followed, tree.size.x.to_bits()));
    if tree.size.x > width && ui.data(|data| data.get_temp(key)) != Some(state) {
        ui.scroll_to_rect(target, None);
    }
    ui.data_mut(|data| data.insert_temp(key, state));
}

/// The words up to `last`, in reading order.
pub fn hypothesis(trace: &Trace, last: Option<Node>) -> String {
    let Some(last) = last else { return "(start)".to_owned() };
    let pieces = trace.lineage(last).into_iter().map(|node| trace.candidate(node));
    let pieces = pieces.map(|it| if it.is_end { "(end)".to_owned() } else { it.word.clone() });
    reading_order(trace.flows[last.flow].direction, &Vec::from_iter(pieces))
}

/// Which hypotheses read each other at the selected word's step.
fn pairs(ui: &mut Ui, trace: &Trace, selection: &Selection) {
    let palette = Palette::of(ui);
    let step = selection.word().map_or(0, |node| node.step);
    let selected = selection.word().map(|node| trace.candidate(node).parent);
    ui.label(
        egui::RichText::new(format!("Partners at step {}", step + 1))
            .font(strong(11.5))
            .color(palette.faint),
    )
    .on_hover_text(PAIRS_HELP);
    page::scroll_in_card(ui, ScrollArea::horizontal(), |ui| {
        for slot in 0..trace.flows[0].steps[step].slots.len() {
            let mut job = LayoutJob::default();
            let format = |colour| TextFormat::simple(regular(12.0), colour);
            job.append(&format!("{}  ", slot + 1), 0.0, format(palette.faint));
            for (flow, record) in trace.flows.iter().enumerate() {
                let last = step.checked_sub(1).map(|step| Node { flow, step, candidate: slot });
                job.append(&hypothesis(trace, last), 0.0, format(palette.flow(record.direction)));
                job.append(if flow == 0 { "  ↔  " } else { "" }, 0.0, format(palette.soft));
            }
            let outline = if selected == Some(slot) { palette.faint } else { palette.line };
            let plate = egui::Frame::new()
                .stroke(Stroke::new(1.0, outline))
                .corner_radius(11)
                .inner_margin(vec2(9.0, 2.0));
            ui.spacing_mut().interact_size.y = 16.0;
            plate.show(ui, |ui| ui.add(Label::new(job).extend()).on_hover_text(PAIRS_HELP));
        }
    });
}
