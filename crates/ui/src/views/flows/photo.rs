//! The photo, with the selected word's attention or evidence over its regions.

use boustro_core::{Result, Trace, decode::trace::Node};
use boustro_engine::NoAnswer;
use egui::{Align, Button, Layout, Rect, Sense, Ui, accesskit::Role, vec2};

use super::{Selection, hiding, selection::Focus};
use crate::{
    scene::{heat, tree, words::word_at},
    state::{Browsing, Decoding, Editing, ScreenImage, SearchState},
    widgets::{
        describe, explained_button, from_right, heat_map, heat_map::HEAT_HELP, page, picker,
        previewing_picker, sentence, soft, tabs,
    },
};

const ROW_HEIGHT: f32 = 27.0;
const REGION_HELP: &str = "Hover over a region to light up the words that attend to it; click to keep it. On a grid, drag over cells to hide them.";
const EVIDENCE_HELP: &str = "How much each region raises the word's probability, found by running the model on \
    random subsets of the regions. Attention only shows where the model looked, which need not be the cause.";

/// What the photo shows for a word: a weight for each region, and a line that says what they are.
struct HeatMap {
    weights: Option<Vec<f32>>,
    text: String,
}

/// The photo's frame, and how many rows of controls fit below it.
fn lay_out(ui: &mut Ui, has_layer_pickers: bool) -> (Rect, u8) {
    // A small card has only the photo. It gets its controls when it is maximised.
    let rows = match ui.available_height() {
        ..=150.0 => 0,
        ..=210.0 => 1,
        _ => 2 + u8::from(has_layer_pickers),
    };
    (ui.allocate_space(ui.available_size() - vec2(0.0, f32::from(rows) * ROW_HEIGHT)).1, rows)
}

/// The photo where [`show`] would have it, before there is a search.
pub fn show_alone(ui: &mut Ui, picture: Option<&ScreenImage>) {
    let (frame, _) = lay_out(ui, false);
    page::paint_photo(ui, picture, frame);
}

pub fn show(
    ui: &mut Ui,
    browsing: &mut Browsing,
    search: &mut SearchState,
    trace: &Trace,
    selection: &mut Selection,
) {
    let is_live = search.saved_trace.is_none();
    selection.shows_evidence &= is_live;
    let (frame, rows) = lay_out(ui, selection.shows_details && !selection.shows_evidence);
    let map = match selection.word() {
        Some(node) if selection.shows_evidence => {
            evidence(&mut browsing.decoding(search), trace, node)
        }
        Some(node) => HeatMap {
            weights: Some(selection.region_weights(trace, node)),
            text: format!(
                "Where {} looked for “{}”",
                trace.flows[node.flow].direction,
                Some(word_at(trace, node))
                    .filter(|word| word.node == node)
                    .map_or(tree::label(trace.candidate(node)), |word| word.bare().to_owned())
            ),
        },
        None => HeatMap { weights: None, text: "Nothing has been written yet".to_owned() },
    };
    let (picture, weights) = (browsing.photo(), map.weights.as_deref());
    if trace.regions.iter().all(|place| place.corners.is_none()) {
        without_boxes(ui, frame, picture, trace, weights.unwrap_or(&[]), selection);
    } else {
        let area = heat::fit(frame, picture.map_or(4.0 / 3.0, ScreenImage::aspect));
        heat_map::paint(ui, area, picture, &trace.regions, selection.spot(), weights);
        // An edit shows at once, though its search may take a while.
        let edits = if is_live { browsing.editing(search).current() } else { trace.edits.clone() };
        hiding::paint(ui, area, trace, &edits.hidden);
        if is_live {
            hiding::by_dragging(ui, area, trace, &mut browsing.editing(search));
        }
        select_regions(ui, area, trace, selection);
    }
    if rows > 1 {
        ui.horizontal(|ui| legend(ui, trace, &map, selection));
    }
    if rows > 0 {
        ui.horizontal(|ui| {
            if is_live {
                tabs(ui, ["Attention", "Evidence"], &mut selection.shows_evidence);
            }
            let outcome =
                region_controls(ui, &mut browsing.editing(search), is_live, trace, selection);
            outcome.unwrap_or_else(|error| browsing.notices.error(error));
        });
    }
    if rows > 2 {
        ui.horizontal(|ui| layer_pickers(ui, trace, selection));
    }
}

fn evidence(decoding: &mut Decoding, trace: &Trace, node: Node) -> HeatMap {
    let word = word_at(trace, node);
    let (candidate, word) = (trace.candidate(node), word.bare());
    let text = match candidate.is_end {
        true => "Evidence is found for words, not for the end".to_owned(),
        false => match decoding.evidence(trace, node).map(|it| (heat::of_evidence(it.0), it.1)) {
            Ok((Some(weights), progress)) => {
                let text = match progress < 1.0 {
                    true => format!("What “{word}” rests on: refining, {:.0}%", 100.0 * progress),
                    false => format!("What “{word}” rests on"),
                };
                return HeatMap { weights: Some(weights), text };
            }
            Ok((None, 1.0..)) => format!("“{word}” rests on no region in particular"),
            Ok((None, progress)) => {
                format!("No region stands out for “{word}” yet: refining, {:.0}%", 100.0 * progress)
            }
            Err(NoAnswer::Failed(error)) => sentence(error.cause()),
            Err(_) => format!("Finding what “{word}” rests on…"),
        },
    };
    HeatMap { weights: None, text }
}

fn select_regions(ui: &Ui, area: Rect, trace: &Trace, selection: &mut Selection) {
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
    from_right(ui, |ui| {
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
    editing: &mut Editing,
    is_live: bool,
    trace: &Trace,
    selection: &mut Selection,
) -> Result<()> {
    let can_edit = is_live && editing.can_hide_regions();
    let (hidden, count) = (editing.current().hidden, trace.regions.len());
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
            if explained_button(ui, "Keep only it", "Hides every other region.") {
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
    let Some(hidden) = changed else { return Ok(()) };
    selection.region = None;
    editing.edit(|edits| edits.hidden = hidden)
}

fn layer_pickers(ui: &mut Ui, trace: &Trace, selection: &mut Selection) {
    let layer_name = |layer: usize| format!("Layer {}", layer + 1);
    let layers = (0..trace.layers).map(|layer| (layer, layer_name(layer)));
    picker(ui, "Layer", 76.0, &mut selection.layer, layers)
        .on_hover_text("The decoder layer. It starts at one that points well at objects.");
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
