//! Any chart of the explorer as a figure, with its axes named and its whole key.

use egui::{Align, Rect, Shape, Stroke, pos2, remap, vec2};

use super::canvas::Canvas;
use crate::{
    theme::{PRINT, for_print, regular, strong},
    widgets::chart::{BAND_OPACITY, DrawnChart, SAMPLE_WIDTH, bar_span, round_marks},
};

/// Returns the height.
pub fn draw(canvas: &mut Canvas<'_>, width: f32, chart: &DrawnChart) -> f32 {
    let (font, points) = (regular(11.0), chart.series.iter().flat_map(|series| &series.points));
    let bounds = chart
        .series
        .iter()
        .flat_map(|series| series.intervals.iter().chain(&series.band).flatten());
    let heights = points.clone().map(|[_, y]| *y).chain(bounds.copied());
    let (bottom, top) = padded(heights.chain(chart.from_zero.then_some(0.0)), 0.05);
    let ys = (if chart.from_zero { 0.0 } else { bottom }, top);
    let xs = match chart.groups.len() {
        0 => padded(points.map(|[x, _]| *x), 0.03),
        count => (-0.5, count as f64 - 0.5),
    };

    let y_marks = round_marks(ys)
        .into_iter()
        .map(|it| (it.value, format!("{}{}", it.value as f32, chart.unit)));
    let y_marks: Vec<_> = y_marks.collect();
    let left =
        y_marks.iter().map(|(_, text)| canvas.width_of(text, &font)).fold(0.0, f32::max) + 6.0;
    let below_title =
        canvas.paragraph(pos2(0.0, 0.0), width, &chart.title, strong(12.0), PRINT.text) + 8.0;
    let plot = Rect::from_min_size(
        pos2(left, below_title),
        vec2(width - left - 6.0, (0.5 * width).min(240.0)),
    );
    let at = |x: f64, y: f64| {
        let shares = [remap(x, xs.0..=xs.1, 0.0..=1.0), remap(y, ys.0..=ys.1, 1.0..=0.0)];
        plot.lerp_inside(shares.map(|share| share as f32))
    };
    for (y, text) in y_marks {
        canvas.line(&[at(xs.0, y), at(xs.1, y)], Stroke::new(0.6, PRINT.line), false);
        canvas.text(at(xs.0, y) - vec2(5.0, 0.0), Align::Max, &text, font.clone(), PRINT.soft);
    }
    let axis = Stroke::new(0.9, PRINT.soft);
    canvas.line(&[plot.left_bottom(), plot.right_bottom()], axis, false);
    let x_marks: Vec<_> = match &chart.groups[..] {
        [] => round_marks(xs).iter().map(|it| (it.value, (it.value as f32).to_string())).collect(),
        groups => (0..).map(f64::from).zip(groups.iter().cloned()).collect(),
    };
    for (x, text) in x_marks {
        canvas.line(&[at(x, ys.0), at(x, ys.0) + vec2(0.0, 3.0)], axis, false);
        canvas.text(at(x, ys.0) + vec2(0.0, 11.0), Align::Center, &text, font.clone(), PRINT.soft);
    }
    canvas.text(
        plot.center_bottom() + vec2(0.0, 26.0),
        Align::Center,
        &chart.x_label,
        font.clone(),
        PRINT.text,
    );
    if let Some(x) = chart.mark {
        canvas.line(&[at(x, ys.0), at(x, ys.1)], Stroke::new(0.9, PRINT.faint), true);
    }

    let mut key = pos2(0.0, plot.bottom() + 44.0);
    let has_key = chart.series.len() > 1 || chart.series.iter().any(|it| !it.band.is_empty());
    for (index, series) in chart.series.iter().enumerate() {
        let colour = for_print(series.colour);
        let (stroke, points) = (Stroke::new(1.6, colour), series.points.iter());
        if chart.groups.is_empty() {
            let line = Vec::from_iter(points.clone().map(|&[x, y]| at(x, y)));
            let edge = |end: usize| {
                points.clone().zip(&series.band).map(move |(&[x, _], band)| at(x, band[end]))
            };
            let outline = Vec::from_iter(edge(0).chain(edge(1).rev()));
            // SVG fills any outline, convex or not.
            canvas.add(Shape::convex_polygon(
                outline,
                colour.gamma_multiply(BAND_OPACITY),
                Stroke::NONE,
            ));
            canvas.add(series.dashes.shapes(&line, stroke));
            for &point in line.iter().filter(|_| line.len() <= 30) {
                canvas.add(Shape::circle_filled(point, 2.0, colour));
            }
            let intervals = if series.band.len() == 1 { &series.band } else { &series.intervals };
            for (&[x, _], &[low, high]) in points.zip(intervals) {
                canvas.line(&[at(x, low), at(x, high)], Stroke::new(1.0, colour), false);
            }
        } else {
            for &[x, y] in points {
                let [from, to] = bar_span(x, index, chart.series.len());
                canvas.fill(Rect::from_two_pos(at(from, 0.0), at(to, y)), 0.0, colour);
            }
        }
        if has_key {
            if key.x > 0.0
                && key.x + SAMPLE_WIDTH + 4.0 + canvas.width_of(&series.name, &font) > width
            {
                key = pos2(0.0, key.y + 15.0);
            }
            canvas.add(
                series
                    .dashes
                    .shapes(&[key, key + vec2(SAMPLE_WIDTH, 0.0)], Stroke::new(2.4, colour)),
            );
            key.x += SAMPLE_WIDTH
                + 16.0
                + canvas.text(
                    key + vec2(SAMPLE_WIDTH + 4.0, 0.0),
                    Align::Min,
                    &series.name,
                    font.clone(),
                    PRINT.text,
                );
        }
    }
    let end = key.y + if has_key { 9.0 } else { -9.0 };
    canvas.paragraph(pos2(0.0, end), width, &chart.note, regular(10.5), PRINT.soft)
}

/// The range of the values, with a `share` of it added at each end.
fn padded(values: impl Iterator<Item = f64>, share: f64) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), widen);
    let padding = if high > low { share * (high - low) } else { 0.1 * high.abs().max(1.0) };
    (low - padding, high + padding)
}
