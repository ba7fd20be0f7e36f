//! The photo, with the selected word's attention over its regions.

use boustro_core::Trace;
use egui::{Align, Align2, Layout, Rect, Sense, Stroke, StrokeKind, Ui, accesskit::Role, vec2};

use super::{Selection, selection::Focus};
use crate::{
    scene::{heat, tree},
    state::ScreenImage,
    theme::{ON_PHOTO, UNDER_TEXT_ON_PHOTO},
    widgets::{
        describe, heat_map, heat_map::HEAT_HELP, paint_tag, picker, previewing_picker, soft,
    },
};

const CONTROLS_HEIGHT: f32 = 54.0;
const REGION_HELP: &str =
    "Hover over a region to light up the words that attend to it; click to keep it.";

pub fn show(ui: &mut Ui, picture: Option<&ScreenImage>, trace: &Trace, selection: &mut Selection) {
    // A small card has only the photo. It gets its controls when it is maximised.
    let has_controls = ui.available_height() > 210.0;
    let controls = if has_controls { CONTROLS_HEIGHT } else { 0.0 };
    let (_, frame) = ui.allocate_space(ui.available_size() - vec2(0.0, controls));
    let weights = selection.word().map(|node| selection.region_weights(trace, node));
    if trace.regions.iter().all(|place| place.corners.is_none()) {
        without_boxes(ui, frame, picture, trace, weights.as_deref().unwrap_or(&[]), selection);
    } else {
        let area = heat::fit(frame, picture.map_or(4.0 / 3.0, ScreenImage::aspect));
        overlay(ui, area, picture, trace, weights.as_deref(), selection);
    }
    if has_controls {
        ui.horizontal(|ui| legend(ui, trace, weights.as_deref(), selection));
        ui.horizontal(|ui| pickers(ui, trace, selection));
    }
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
    for part in
        trace.edits.hidden.iter().filter_map(|&region| heat::area(trace.regions.get(region)?))
    {
        let (rect, stroke) = (heat::within(area, part), Stroke::new(1.5, ON_PHOTO));
        ui.painter().rect(
            rect,
            2.0,
            UNDER_TEXT_ON_PHOTO.gamma_multiply(0.6),
            stroke,
            StrokeKind::Inside,
        );
        paint_tag(
            ui.painter(),
            rect.center(),
            Align2::CENTER_CENTER,
            "hidden",
            ON_PHOTO,
            UNDER_TEXT_ON_PHOTO,
        );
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
        "These features have no boxes to draw on a photo, so attention is shown as bars.",
    ));
    let spot = selection.spot();
    heat_map::bars(ui, &trace.regions, weights, spot, |region, response| {
        selection.respond(response, Focus::Region(region))
    });
}

fn legend(ui: &mut Ui, trace: &Trace, weights: Option<&[f32]>, selection: &Selection) {
    let text = match selection.focus() {
        Some(Focus::Word(node)) => {
            format!(
                "Where {} looked for “{}”",
                trace.flows[node.flow].direction,
                tree::label(trace.candidate(node))
            )
        }
        Some(Focus::Region(region)) => {
            format!("The lit words attend to: {}", heat::name(&trace.regions, region))
        }
        None => "Nothing has been written yet".to_owned(),
    };
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if let (Some(weights), Some(Focus::Word(_))) = (weights, selection.focus()) {
            heat_map::legend(ui, weights);
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.add(egui::Label::new(text).truncate())
                .on_hover_text(HEAT_HELP)
                .on_hover_text(REGION_HELP)
        });
    });
}

fn pickers(ui: &mut Ui, trace: &Trace, selection: &mut Selection) {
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
