//! The λ slider, whose track shows where the caption changes, and the difference that λ makes.

use boustro_engine::queries::Decoded;
use egui::{
    Align, Align2, DragValue, Key, Layout, Rect, RichText, Sense, Shape, Stroke, Ui, WidgetInfo,
    pos2, text::LayoutJob, vec2,
};

use crate::{
    scene::strip::stretches,
    state::{Decoding, LAMBDA_STEPS, lambda_at},
    theme::{Palette, regular, strong},
    widgets::{caption_text::CaptionText, page, soft, word_diff},
};

pub const HEIGHT: f32 = 84.0;

const HELP: &str = "λ weighs what each flow reads from the other. At 0 they write alone. Moving it changes \
    decoding only, not the weights. Keys: [ and ].";

/// On a phone, the slider has a row of its own.
pub fn height(page_width: f32) -> f32 {
    if page::is_phone(page_width) { 140.0 } else { HEIGHT }
}

pub fn show(
    ui: &mut Ui,
    decoding: &mut Decoding,
    decoded: &Decoded,
    [is_sweep_open, is_diagram_open]: [&mut bool; 2],
    has_keys: bool,
) {
    let has_partner = decoded.trace.flows.len() > 1;
    let trained = decoding.opened.trained_lambda();
    let before = decoding.settings.options(decoding.opened).lambda.unwrap_or(trained);
    let mut lambda = before;
    ui.spacing_mut().item_spacing.y = 2.0;
    let is_stacked = page::is_phone(ui.ctx().content_rect().width());
    let track = |ui: &mut Ui, decoding: &mut Decoding, lambda: &mut f32| {
        slider(ui, decoding, &decoded.trained_caption, lambda, has_keys && has_partner)
    };
    let row = vec2(ui.available_width(), if is_stacked { 30.0 } else { 38.0 });
    ui.allocate_ui_with_layout(row, Layout::right_to_left(Align::Min), |ui| {
        if !has_partner {
            ui.disable();
        }
        ui.spacing_mut().item_spacing.x = 5.0;
        let diagram =
            ui.button("Diagram").on_hover_text("The two-flow layer, and what λ does in it.");
        *is_diagram_open ^= diagram.clicked();
        let sweep = ui
            .button("Sweep…")
            .on_hover_text("Does λ matter? Score the whole split at many values.");
        *is_sweep_open ^= sweep.clicked();
        let reset = ui.add_enabled(lambda != trained, egui::Button::new("Reset"));
        if reset.on_hover_text("Back to the model's own value").clicked() {
            lambda = trained;
        }
        ui.with_layout(Layout::left_to_right(Align::Min), |ui| {
            ui.label(RichText::new("λ").font(strong(20.0)).color(Palette::of(ui).accent))
                .on_hover_text(HELP);
            let field = DragValue::new(&mut lambda)
                .range(-100.0..=100.0)
                .speed(0.005)
                .custom_formatter(|value, _| two_or_three_decimals(value));
            ui.add_sized([50.0, 24.0], field).on_hover_text(HELP);
            if !is_stacked {
                track(ui, decoding, &mut lambda);
            }
        });
    });
    if is_stacked {
        ui.add_enabled_ui(has_partner, |ui| track(ui, decoding, &mut lambda));
    }
    if lambda != before {
        decoding.settings.lambda = Some(lambda).filter(|&lambda| lambda != trained);
    }
    if has_partner {
        let label = egui::Label::new(difference(Palette::of(ui), decoded, trained));
        ui.add(if is_stacked { label.wrap() } else { label.truncate() });
    } else {
        ui.label(soft(ui, "λ is off: this model has one flow, so there is no partner to read."));
    }
}

fn two_or_three_decimals(value: f64) -> String {
    let text = format!("{value:.3}");
    text.strip_suffix('0').unwrap_or(&text).to_owned()
}

fn slider(
    ui: &mut Ui,
    decoding: &mut Decoding,
    trained_caption: &str,
    lambda: &mut f32,
    has_keys: bool,
) {
    let (palette, limit) = (Palette::of(ui), lambda_at(decoding.opened, LAMBDA_STEPS));
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width() - 6.0, 38.0), Sense::click_and_drag());
    let track =
        Rect::from_x_y_ranges(rect.x_range().shrink(8.0), rect.top() + 4.0..=rect.top() + 20.0);
    let x_of = |lambda: f32| egui::remap_clamp(lambda, 0.0..=limit, track.x_range());
    let step_at =
        |x: f32| egui::remap_clamp(x, track.x_range(), 0.0..=LAMBDA_STEPS as f32).round() as usize;

    if let Some(pointer) = response.interact_pointer_pos() {
        *lambda = lambda_at(decoding.opened, step_at(pointer.x));
    }
    if response.has_focus() {
        let filter = egui::EventFilter { horizontal_arrows: true, ..Default::default() };
        ui.memory_mut(|memory| memory.set_focus_lock_filter(response.id, filter));
    }
    let keys = if response.has_focus() {
        [Key::ArrowLeft, Key::ArrowRight]
    } else {
        [Key::OpenBracket, Key::CloseBracket]
    };
    let [down, up] = keys.map(|key| ui.input(|input| input.num_presses(key)));
    if down + up > 0 && (has_keys || response.has_focus()) {
        *lambda = lambda_at(
            decoding.opened,
            (step_at(x_of(*lambda)) + up).saturating_sub(down).min(LAMBDA_STEPS),
        );
    }
    response.widget_info(|| WidgetInfo::slider(true, f64::from(*lambda), "λ slider"));

    let painter = ui.painter();
    painter.rect_filled(track, 3.0, palette.raised);
    let half_step = limit / LAMBDA_STEPS as f32 / 2.0;
    let captions = decoding.captions_by_lambda();
    let stretches = stretches(&captions);
    for stretch in &stretches {
        let [first, last] = stretch.lambdas;
        let part = Rect::from_x_y_ranges(
            x_of(first - half_step) + 0.75..=x_of(last + half_step) - 0.75,
            track.y_range(),
        );
        let is_as_trained = stretch.caption == trained_caption;
        let colour = if is_as_trained {
            palette.tint(palette.accent, 0.6)
        } else {
            palette.stretch(stretch.number)
        };
        painter.rect_filled(part, 3.0, colour);
        // Among many colours some are close, so each caption also has a number.
        if part.width() >= 14.0 {
            painter.text(
                part.center(),
                Align2::CENTER_CENTER,
                stretch.number + 1,
                regular(10.0),
                palette.text,
            );
        }
    }
    let trained_x = x_of(decoding.opened.trained_lambda());
    if !ui.is_enabled() {
        return;
    }
    let below = track.bottom() + 3.0;
    // The trained value's label goes on the side that has room, and hides the numbers there.
    let (anchor, side, taken) = match trained_x + 90.0 < track.right() {
        true => (Align2::LEFT_TOP, 9.0, -24.0..96.0),
        false => (Align2::RIGHT_TOP, -9.0, -96.0..24.0),
    };
    for tenth in (0..=10)
        .step_by(if track.width() < 300.0 { 2 } else { 1 })
        .map(|tenth| limit * tenth as f32 / 10.0)
    {
        if !taken.contains(&(x_of(tenth) - trained_x)) {
            painter.text(
                pos2(x_of(tenth), below),
                Align2::CENTER_TOP,
                format!("{tenth:.1}"),
                regular(11.0),
                palette.faint,
            );
        }
    }
    let marker =
        [(0.0, 2.0), (5.0, 11.0), (-5.0, 11.0)].map(|(x, y)| pos2(trained_x + x, below + y));
    painter.add(Shape::convex_polygon(marker.to_vec(), palette.accent, Stroke::NONE));
    painter.text(
        pos2(trained_x + side, below),
        anchor,
        match decoding.opened.card().is_some_and(|card| card.architecture.partner_width > 0) {
            // Such a model was trained at every λ.
            true => format!("default {}", decoding.opened.trained_lambda()),
            false => format!("trained at {}", decoding.opened.trained_lambda()),
        },
        regular(11.0),
        palette.accent,
    );
    let radius =
        if response.hovered() || response.dragged() || response.has_focus() { 11.0 } else { 9.5 };
    painter.circle(
        pos2(x_of(*lambda), track.center().y),
        radius,
        palette.text,
        Stroke::new(2.5, palette.card),
    );

    let pointed =
        response.hover_pos().map(|pointer| lambda_at(decoding.opened, step_at(pointer.x)));
    let stretch = stretches.iter().find(|stretch| {
        pointed.is_some_and(|at| (stretch.lambdas[0]..=stretch.lambdas[1]).contains(&at))
    });
    if let Some(stretch) = stretch.filter(|_| !response.dragged()) {
        let [first, last] = stretch.lambdas;
        let confidence = decoding.text_confidences(stretch.caption);
        response.on_hover_ui_at_pointer(|ui| {
            ui.label(format!("Caption {}, for λ from {first:.2} to {last:.2}", stretch.number + 1));
            CaptionText::new(stretch.caption, &confidence).label(ui, regular(13.5));
        });
    }
}

/// The caption against the one at the trained λ, word by word.
fn difference(palette: &Palette, decoded: &Decoded, trained: f32) -> LayoutJob {
    let (before, after) = (&decoded.trained_caption, &decoded.trace.caption.text);
    let note = if decoded.trace.lambda == trained {
        "λ: how much each flow reads the other. Each colour of the track is one caption.".to_owned()
    } else if before == after {
        format!("The same caption as at the model's own λ = {trained}.")
    } else {
        return word_diff(
            palette,
            &format!("Against λ = {trained}:"),
            before,
            after.as_str(),
            13.5,
        );
    };
    LayoutJob::simple_singleline(note, regular(13.5), palette.soft)
}
