//! The photo, with the selected word's attention or evidence over its regions.

use boustro_core::{Trace, decode::trace::Node};
use boustro_engine::NoAnswer;
use egui::{
    Align, Align2, Button, Layout, Rect, Sense, Stroke, StrokeKind, Ui, accesskit::Role, vec2,
};

use super::{Selection, selection::Focus};
use crate::{
    scene::{heat, tree},
    state::{Decoding, ScreenImage, Workspace},
    theme::{ON_PHOTO, UNDER_TEXT_ON_PHOTO},
    widgets::{
        describe, heat_map, heat_map::HEAT_HELP, paint_tag, picker, previewing_picker, sentence,
        soft, tabs,
    },
};

const ROW_HEIGHT: f32 = 27.0;
const REGION_HELP: &str =
    "Hover over a region to light up the words that attend to it; click to keep it.";
const EVIDENCE_HELP: &str = "How much each region raises the word's probability, found by running the model on \
    random subsets of the regions. Attention only shows where the model looked, which need not be the cause.";

/// What the photo shows for a word: a weight for each region, and a line that says what they are.
struct HeatMap {
    weights: Option<Vec<f32>>,
    text: String,
}

pub fn show(ui: &mut Ui, workspace: &mut Workspace, trace: &Trace, selection: &mut Selection) {
    let is_live = workspace.saved_trace.is_none();
    selection.shows_evidence &= is_live;
    // A small card has only the photo. It gets its controls when it is maximised.
    let rows = match ui.available_height() {
        ..=150.0 => 0,
        ..=210.0 => 1,
        _ => 2 + u8::from(selection.shows_details && !selection.shows_evidence),
    };
    let (_, frame) =
        ui.allocate_space(ui.available_size() - vec2(0.0, f32::from(rows) * ROW_HEIGHT));
    let map = match selection.word() {
        Some(node) if selection.shows_evidence => evidence(&mut workspace.decoding(), trace, node),
        Some(node) => HeatMap {
            weights: Some(selection.region_weights(trace, node)),
            text: format!(
                "Where {} looked for “{}”",
                trace.flows[node.flow].direction,
                tree::label(trace.candidate(node))
            ),
        },
        None => HeatMap { weights: None, text: "Nothing has been written yet".to_owned() },
    };
    let (picture, weights) = (workspace.photo(), map.weights.as_deref());
    if trace.regions.iter().all(|place| place.corners.is_none()) {
        without_boxes(ui, frame, picture, trace, weights.unwrap_or(&[]), selection);
    } else {
        let area = heat::fit(frame, picture.map_or(4.0 / 3.0, ScreenImage::aspect));
        overlay(ui, area, picture, trace, weights, selection);
    }
    if rows > 1 {
        ui.horizontal(|ui| legend(ui, trace, &map, selection));
    }
    if rows > 0 {
        ui.horizontal(|ui| {
            if is_live {
                tabs(ui, ["Attention", "Evidence"], &mut selection.shows_evidence);
            }
            region_controls(ui, workspace, trace, selection);
        });
    }
    if rows > 2 {
        ui.horizontal(|ui| layer_pickers(ui, trace, selection));
    }
}

fn evidence(decoding: &mut Decoding, trace: &Trace, node: Node) -> HeatMap {
    let (candidate, word) = (trace.candidate(node), tree::label(trace.candidate(node)));
    let text = match candidate.is_end {
        true => "Evidence is found for words, not for the end".to_owned(),
        false => match decoding.evidence(trace, node).map(heat::of_evidence) {
            Ok(Some(weights)) => {
                return HeatMap {
                    weights: Some(weights), text: format!("What “{word}” rests on")
                };
            }
            Ok(None) => format!("“{word}” rests on no region in particular"),
            Err(NoAnswer::Failed(error)) => sentence(error.cause()),
            Err(_) => format!("Finding what “{word}” rests on…"),
        },
    };
    HeatMap { weights: None, text }
}

fn overlay(
    ui: &mut Ui,
    area: Rect,
    picture: Option<&ScreenImage>,
    trace: &Trace,
    weights: Option<&[f32]>,
    selection: &mut Selection,
) {
    heat_map::paint(ui, area, picture, &trace.regions, selection.spot(), weights);
    // Where most regions are hidden, the few that are kept are marked instead.
    let (hidden, count) = (&trace.edits.hidden, trace.regions.len());
    let marks_kept = 2 * hidden.len() > count;
    let (name, shade) = if marks_kept { ("kept", 0.0) } else { ("hidden", 0.6) };
    let marked = (0..count).filter(|region| hidden.contains(region) != marks_kept);
    for part in marked.filter_map(|region| heat::area(&trace.regions[region])) {
        let (rect, fill) = (heat::within(area, part), UNDER_TEXT_ON_PHOTO.gamma_multiply(shade));
        ui.painter().rect(rect, 2.0, fill, Stroke::new(1.5, ON_PHOTO), StrokeKind::Inside);
        let (at, anchor) = (rect.center(), Align2::CENTER_CENTER);
        paint_tag(ui.painter(), at, anchor, name, ON_PHOTO, UNDER_TEXT_ON_PHOTO);
    }
    for (region, part) in heat::stacking(&trace.regions) {
        let response = ui.interact(
            heat::within(area, part),
            ui.scope_id().with(("region", region)),
            Sense::click(),
        );
        describe(&response, Role::Button, || {
            format!("Region {}: {}", region + 1, heat::name(&trace.regions, region))
        });
        selection.respond(&response, Focus::Region(region));
    }
}

fn without_boxes(
    ui: &mut Ui,
    frame: Rect,
    picture: Option<&ScreenImage>,
    trace: &Trace,
    weights: &[f32],
    selection: &mut Selection,
) {
    let mut list = frame;
    if let Some(picture) = picture.filter(|picture| picture.texture.is_some()) {
        list.min.x = frame.center().x;
        picture.paint(
            ui,
            heat::fit(frame.with_max_x(list.left() - 8.0), picture.aspect()),
            6.into(),
        );
    }
    let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(list));
    ui.label(soft(
        ui,
        "These features have no boxes to draw on a photo, so the regions are shown as bars.",
    ));
    let spot = selection.spot();
    heat_map::bars(ui, &trace.regions, weights, spot, |region, response| {
        selection.respond(response, Focus::Region(region))
    });
}

fn legend(ui: &mut Ui, trace: &Trace, map: &HeatMap, selection: &Selection) {
    let text = match selection.spot() {
        Some(region) => format!("The lit words attend to: {}", heat::name(&trace.regions, region)),
        None => map.text.clone(),
    };
    let help = if selection.shows_evidence { EVIDENCE_HELP } else { HEAT_HELP };
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if let (Some(weights), None) = (&map.weights, selection.spot()) {
            heat_map::legend(ui, weights, help);
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.add(egui::Label::new(text).truncate()).on_hover_text(help).on_hover_text(REGION_HELP)
        });
    });
}

/// The list of regions or, once one is selected, what can be done with it.
fn region_controls(
    ui: &mut Ui,
    workspace: &mut Workspace,
    trace: &Trace,
    selection: &mut Selection,
) {
    let can_edit = workspace.saved_trace.is_none() && workspace.editing().can_hide_regions();
    let (hidden, count) = (workspace.editing().current().hidden, trace.regions.len());
    let mut changed = None;
    match selection.region.filter(|_| can_edit && count > 1) {
        Some(region) => {
            let is_hidden = hidden.contains(&region);
            let toggle = Button::new(if is_hidden { "Show it" } else { "Hide it" });
            let toggle = ui.add_enabled(is_hidden || hidden.len() + 1 < count, toggle);
            if toggle.on_hover_text("Captions the photo without this region's features.").clicked()
            {
                changed =
                    Some((0..count).filter(|it| hidden.contains(it) != (*it == region)).collect());
            }
            if ui.button("Keep only it").on_hover_text("Hides every other region.").clicked() {
                changed = Some((0..count).filter(|&other| other != region).collect());
            }
        }
        None if can_edit && !hidden.is_empty() => {
            changed = ui.button("Show all regions").clicked().then(Vec::new);
        }
        None => {}
    }
    if ui.available_width() > 70.0 {
        region_picker(ui, trace, selection);
    }
    if let Some(hidden) = changed {
        selection.region = None;
        workspace
            .editing()
            .edit(|edits| edits.hidden = hidden)
            .unwrap_or_else(|it| workspace.notices.error(it));
    }
}

fn layer_pickers(ui: &mut Ui, trace: &Trace, selection: &mut Selection) {
    let layer_name = |layer: usize| format!("Layer {}", layer + 1);
    let layers = (0..trace.layers).map(|layer| (layer, layer_name(layer)));
    picker(ui, "Layer", 76.0, &mut selection.layer, layers)
        .on_hover_text("The decoder layer. It starts at the one that points best at objects on the validation split.");
    let heads = (0..trace.heads).map(|head| (Some(head), format!("Head {}", head + 1)));
    picker(
        ui,
        "Head",
        118.0,
        &mut selection.head,
        [(None, "Mean of heads".to_owned())].into_iter().chain(heads),
    )
    .on_hover_text("One attention head, or the mean over all of them.");
}

fn region_picker(ui: &mut Ui, trace: &Trace, selection: &mut Selection) {
    let regions = (0..trace.regions.len())
        .map(|region| (Some(region), heat::numbered_name(&trace.regions, region)));
    let choices = [(None, "All regions".to_owned())].into_iter().chain(regions);
    let mut chosen = selection.region;
    previewing_picker(
        ui,
        "Region",
        ui.available_width().min(130.0),
        &mut chosen,
        choices,
        |region, entry| {
            if let Some(region) = region {
                selection.preview(entry, Focus::Region(*region));
            }
        },
    )
    .on_hover_text("Lights up the words that attend to one region.");
    selection.region = chosen;
}
