//! Both systems' scores, and B's gains with their intervals.

use boustro_core::metrics::{Interval, Scores};
use boustro_engine::queries::Comparison;
use egui::{Align2, Label, Rect, RichText, Sense, Stroke, Ui, accesskit::Role, pos2, vec2};

use crate::{
    theme::{Palette, regular, strong},
    widgets::{counted, describe, gain, grouped, soft},
};

const HELP: &str = "The paired bootstrap resamples the images 2,000 times. An interval that includes 0 means that \
    other test images might reverse the order. It says nothing of the luck of a training run. Fewer than \
    30 images give no interval, and show no winner.";

pub fn show(ui: &mut Ui, Comparison { images, scores, gains, trained_on, .. }: &Comparison) {
    let palette = Palette::of(ui);
    ui.spacing_mut().item_spacing.y = 1.0;
    let is_few = images.len() < Interval::FEWEST_IMAGES;
    if let Some(scores) = scores {
        let reach = gains
            .iter()
            .flatten()
            .map(|gain| gain.low.abs().max(gain.high.abs()))
            .fold(1e-3, f64::max);
        row(ui, ["", "A", "B", "B − A", "95% interval"].map(String::from), true);
        for (metric, (_, name)) in Scores::HEADLINES.into_iter().enumerate() {
            let [a, b] = scores.each_ref().map(|scores| scores.headlines()[metric]);
            let interval = gains.as_ref().filter(|_| !is_few).map(|gains| gains[metric]);
            let missing = if gains.is_some() { "too few images" } else { "at the end" };
            let range = interval.map_or(missing.to_owned(), |it| {
                format!("{} to {}", gain(it.low, 1), gain(it.high, 1))
            });
            let score = |value: f64| format!("{:.1}", 100.0 * value);
            let track =
                row(ui, [name.to_owned(), score(a), score(b), gain(b - a, 1), range], false);
            let Some(Interval { mean, low, high }) = interval.filter(|_| track.width() > 30.0)
            else {
                continue;
            };
            let colour = if low > 0.0 {
                palette.added
            } else if high < 0.0 {
                palette.danger
            } else {
                palette.faint
            };
            let at = |value: f64| {
                pos2(
                    track.center().x + (value / reach) as f32 * track.width() / 2.0,
                    track.center().y,
                )
            };
            ui.painter().vline(track.center().x, track.y_range(), (1.0, palette.faint));
            ui.painter().line_segment([at(low), at(high)], Stroke::new(3.0, colour));
            ui.painter().circle_filled(at(mean), 4.5, colour);
        }
    }
    ui.add_space(4.0);
    let count =
        |test: fn(f64) -> bool| grouped(images.iter().filter(|image| test(image.gain())).count());
    let text = format!(
        "Both have {} with references. B wins {}, loses {} and ties {}.",
        counted(images.len(), "image"),
        count(|gain| gain > 0.0),
        count(|gain| gain < 0.0),
        count(|gain| gain == 0.0)
    );
    let summary = match trained_on.map(grouped) {
        _ if *trained_on == [0, 0] => soft(ui, text),
        [a, b] => {
            RichText::new(format!("{text} A was trained on {a}, B on {b}.")).color(palette.caution)
        }
    };
    ui.add(Label::new(summary.size(12.0)).truncate());
}

/// Returns the room that is left for the interval's picture.
fn row(ui: &mut Ui, cells: [String; 5], is_heading: bool) -> Rect {
    let palette = Palette::of(ui);
    let (rect, response) = ui.allocate_exact_size(
        vec2(ui.available_width(), if is_heading { 20.0 } else { 26.0 }),
        Sense::hover(),
    );
    let squeeze = (rect.width() / 360.0).min(1.0);
    let rights = [0.0, 120.0, 175.0, 232.0, 360.0].map(|right| squeeze * right);
    for (column, (text, right)) in cells.iter().zip(rights).enumerate() {
        let (font, ink) = match column {
            _ if is_heading => (strong(11.5), palette.faint),
            0 | 3 => (strong(13.5), palette.text),
            _ => (regular(13.5), palette.soft),
        };
        let anchor = if column == 0 { Align2::LEFT_CENTER } else { Align2::RIGHT_CENTER };
        ui.painter().text(rect.left_center() + vec2(right, 0.0), anchor, text, font, ink);
    }
    describe(&response, Role::Label, || cells.join(" "));
    response.on_hover_text(HELP);
    rect.with_min_x(rect.left() + 380.0).shrink2(vec2(6.0, 0.0))
}
