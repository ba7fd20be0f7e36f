//! The selected run's curves, with those of the ticked runs over them.

use boustro_core::train::{Log, Step};
use egui::{Rect, Ui};

use super::lines::lines;
use crate::{
    state::{Panel, Runs},
    theme::Palette,
    widgets::{
        CARD_PADDING, card, chart,
        chart::{Chart, Series},
        page,
        page::{GAP, cut_left, cut_top},
        soft, title,
    },
};

const BAND_NOTE: &str = "The mean over seeds, ± one standard deviation.";

/// What the charts need on a page that stacks its cards.
pub fn height(page_width: f32) -> f32 {
    if page::is_phone(page_width) { 900.0 } else { 440.0 }
}

pub fn show(ui: &mut Ui, mut rect: Rect, runs: &Runs) {
    let (palette, selected) = (Palette::of(ui), runs.selected());
    let shown = lines(palette, runs);
    let each = |points: &dyn Fn(&Log) -> Vec<[f64; 2]>| {
        Vec::from_iter(shown.iter().map(|line| line.series(points)))
    };
    let by_step = |value: fn(&Step) -> Option<f32>| each(&|log| log.curve(value));

    let mut losses = by_step(|step| Some(step.loss));
    // A single run has a curve for each flow.
    if let [line] = &shown[..]
        && let [run] = line.runs[..]
        && let Some(config) = &run.config
    {
        let flows = config.recipe.model.flows.directions().iter().enumerate();
        let by_flow = flows.map(|(flow, &direction)| {
            let points = run.log.curve(|step| step.loss_by_flow.get(flow).copied());
            Series::new(direction.to_string(), palette.flow(direction), points)
        });
        losses = by_flow.collect();
    }
    if !losses.is_empty() {
        let height = chart::key_height(ui, &losses, rect.width() - 2.0 * CARD_PADDING);
        let key;
        (key, rect) = cut_top(rect, (height + 2.0 * CARD_PADDING).min(0.4 * rect.height()));
        card(ui, "key", key, |ui| {
            let area = egui::ScrollArea::vertical().min_scrolled_height(0.0);
            page::scroll_in_card(ui, area, |ui| chart::key(ui, &losses))
        });
    }
    let chart = |panel, title, help, decimals, from_zero| Chart {
        decimals,
        from_zero,
        note: shown.iter().any(|line| line.runs.len() > 1).then_some(BAND_NOTE),
        ..Chart::new(panel, title, help, "step")
    };
    let mut charts = vec![
        (
            chart(
                Panel::Loss,
                "Loss",
                "Cross-entropy for each token, by step. In self-critical training it is weighed by the advantage, and need not fall.",
                3,
                false,
            ),
            losses,
        ),
        (
            chart(
                Panel::Reward,
                "Reward",
                "The mean CIDEr-D reward of the model's own samples.",
                1,
                false,
            ),
            by_step(|step| Some(100.0 * step.reward?)),
        ),
        (
            chart(
                Panel::Validation,
                "Validation CIDEr, beam 1",
                "Of greedy captions on the val split. The other views search with a wider beam, so their scores differ.",
                1,
                false,
            ),
            each(&|log| log.validations.clone()),
        ),
        (chart(Panel::Rate, "Learning rate", "By step.", 6, true), by_step(|step| Some(step.rate))),
        (
            chart(
                Panel::Speed,
                "Images a second",
                "It dips while you move λ, because training waits for you.",
                1,
                true,
            ),
            by_step(|step| Some(step.images as f32 / step.seconds)),
        ),
    ];
    let is_empty = |series: &[Series]| series.iter().all(|series| series.points.is_empty());
    if is_empty(&charts[1].1) {
        charts.remove(1);
    }

    let (first, rest) = charts.split_at(2);
    let rows = match page::is_phone(ui.ctx().content_rect().width()) {
        true => charts.chunks(1).collect(),
        false => vec![first, rest],
    };
    let height = (rect.height() + GAP) / rows.len() as f32 - GAP;
    for charts in rows {
        let mut row;
        (row, rect) = cut_top(rect, height);
        let width = (row.width() + GAP) / charts.len() as f32 - GAP;
        for (chart, series) in charts {
            let place;
            (place, row) = cut_left(row, width);
            card(ui, chart.title, place, |ui| {
                if is_empty(series) {
                    title(ui, chart.title, chart.help);
                    let lacks_val = selected.is_some_and(|run| {
                        run.log.is_complete()
                            || run.config.as_ref().is_some_and(|config| {
                                run.log.step() > config.recipe.run.validate_every
                            })
                    });
                    ui.label(soft(
                        ui,
                        if lacks_val { "The data has no val split." } else { "Nothing yet." },
                    ));
                    return;
                }
                chart.lines(ui, series);
            });
        }
    }
}
