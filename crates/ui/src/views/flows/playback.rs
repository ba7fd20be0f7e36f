//! Play, pause, step and scrub, and the settings of the search.

use boustro_core::{Activation, Trace};
use egui::{Button, Key, Rect, Shape, Slider, Stroke, Ui, WidgetInfo, accesskit::Role, vec2};

use super::Selection;
use crate::{
    state::SearchSettings,
    theme::Palette,
    widgets::{describe, from_right, is_pressed, picker, soft},
};

/// Below this width, the settings have a row of their own.
const ONE_ROW_WIDTH: f32 = 620.0;
const WIDEST_BEAM: usize = 8;

/// The parts of an icon, left to right.
#[derive(Clone, Copy)]
enum Part {
    Back,
    Forward,
    Bar,
}

pub fn height(width: f32) -> f32 {
    if width < ONE_ROW_WIDTH { 60.0 } else { 30.0 }
}

pub fn show(
    ui: &mut Ui,
    trace: &Trace,
    selection: &mut Selection,
    mut settings: Option<&mut SearchSettings>,
    has_keys: bool,
) {
    use Part::*;
    let (step, count) = (selection.steps_shown(trace), trace.step_count());
    let (play, play_icon): (_, &[_]) =
        if selection.is_playing() { ("Pause", &[Bar, Bar]) } else { ("Play", &[Forward]) };
    let controls: [(_, &[_], _, _); 5] = [
        ("First step", &[Bar, Back, Back], Key::Home, Some(0)),
        ("Previous step", &[Back, Bar], Key::ArrowLeft, Some(step.saturating_sub(1))),
        (play, play_icon, Key::Space, None),
        ("Next step", &[Bar, Forward], Key::ArrowRight, Some(step + 1)),
        ("Last step", &[Forward, Forward, Bar], Key::End, Some(count)),
    ];
    ui.add_space(6.0);
    let is_one_row = ui.available_width() >= ONE_ROW_WIDTH;
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        for (name, icon, key, target) in controls {
            let size = vec2(if target.is_some() { 34.0 } else { 48.0 }, 24.0);
            let button = ui.add_sized(size, Button::new("").selected(target.is_none()));
            paint_icon(ui, button.rect, icon);
            describe(&button, Role::Button, || name.to_owned());
            let has_key = has_keys && is_pressed(ui, key);
            if button.on_hover_text(format!("{name} ({})", key.name())).clicked() || has_key {
                match target {
                    Some(step) => selection.go_to(trace, step),
                    None => selection.play_or_pause(ui, trace),
                }
                ui.ctx().request_repaint();
            }
        }
        ui.add_space(10.0);
        let room = ui.available_width();
        ui.spacing_mut().slider_width = if is_one_row { 0.2 * room.min(1100.0) } else { room };
        ui.scope(|ui| scrubber(ui, trace, selection));
        if is_one_row {
            ui.add_space(6.0);
            status(ui, trace, selection, settings.take());
        }
    });
    if !is_one_row {
        ui.horizontal(|ui| status(ui, trace, selection, settings));
    }
}

fn status(
    ui: &mut Ui,
    trace: &Trace,
    selection: &mut Selection,
    settings: Option<&mut SearchSettings>,
) {
    ui.label(format!("step {} of {}", selection.steps_shown(trace), trace.step_count()));
    from_right(ui, |ui| {
        ui.spacing_mut().item_spacing.x = 8.0;
        ui.toggle_value(&mut selection.shows_details, "Details").on_hover_text(
            "Shows the activation, the attention's layer and head, and each flow's scores.",
        );
        if let Some(settings) = settings {
            setting_pickers(ui, trace, settings, selection.shows_details);
        }
        let key = if ui.available_width() > 380.0 {
            "Best on top · grey: pruned · dashed: read by the selected word"
        } else {
            "Grey: pruned · dashed: read"
        };
        if ui.available_width() > 170.0 {
            ui.label(soft(ui, key).size(12.0));
        }
    });
}

fn scrubber(ui: &mut Ui, trace: &Trace, selection: &mut Selection) {
    let step = selection.steps_shown(trace);
    let mut scrubbed = step;
    ui.visuals_mut().widgets.inactive.bg_fill = Palette::of(ui).line;
    let slider = Slider::new(&mut scrubbed, 0..=trace.step_count());
    ui.add(slider.show_value(false).trailing_fill(true))
        .widget_info(|| WidgetInfo::slider(true, step as f64, "Step"));
    if scrubbed != step {
        selection.go_to(trace, scrubbed);
    }
}

fn setting_pickers(ui: &mut Ui, trace: &Trace, settings: &mut SearchSettings, shows_details: bool) {
    let name = |beam| if beam == 1 { "Greedy".to_owned() } else { format!("Beam {beam}") };
    let current = settings.beam.unwrap_or(trace.beam);
    let mut beam = current;
    picker(ui, "Beam", 80.0, &mut beam, (1..=WIDEST_BEAM).map(|beam| (beam, name(beam))))
        .on_hover_text("Hypotheses kept for each flow.");
    if beam != current {
        settings.beam = Some(beam);
    }
    // An activation that was chosen stays in sight, since it changes the search.
    if trace.flows.len() > 1 && (shows_details || settings.activation.is_some()) {
        let current = settings.activation.unwrap_or(trace.activation);
        let mut activation = current;
        let choices = [(Activation::Relu, "ReLU"), (Activation::Tanh, "tanh")];
        picker(ui, "Activation", 70.0, &mut activation, choices)
            .on_hover_text("What is applied to the partner's reading before λ weighs it.");
        if activation != current {
            settings.activation = Some(activation);
        }
    }
}

fn paint_icon(ui: &Ui, rect: Rect, parts: &[Part]) {
    let (colour, half) = (Palette::of(ui).text, 5.0);
    let width = |part: &Part| if matches!(part, Part::Bar) { 5.0 } else { 8.0 };
    let mut at = rect.center() - vec2(parts.iter().map(width).sum::<f32>() / 2.0, 0.0);
    for part in parts {
        let corners: &[(f32, f32)] = match part {
            Part::Back => &[(0.0, 0.0), (8.0, -half), (8.0, half)],
            Part::Forward => &[(0.0, -half), (8.0, 0.0), (0.0, half)],
            Part::Bar => &[(1.25, -half), (3.75, -half), (3.75, half), (1.25, half)],
        };
        let points = corners.iter().map(|&(x, y)| at + vec2(x, y)).collect();
        ui.painter().add(Shape::convex_polygon(points, colour, Stroke::NONE));
        at.x += width(part);
    }
}
