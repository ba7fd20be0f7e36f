//! The selected run's curves, with those of the ticked runs over them.

use boustro_core::train::{Log, Step};
use egui::{Color32, Rect, Ui};

use crate::{
    state::{Panel, Run, Runs},
    theme::{Palette, series_colour},
    widgets::{
        CARD_PADDING, card, chart,
        chart::{Chart, Series},
        page,
        page::{GAP, cut_left, cut_top},
        soft, title,
    },
};

/// The runs that are drawn, the selected one first, each in a colour of its own.
pub fn drawn<'a>(palette: &Palette, runs: &'a Runs) -> Vec<(&'a Run, Color32)> {
    let selected = runs.selected();
    let overlaid = runs.all.iter().filter(|run| run.is_overlaid).enumerate();
    let overlaid = overlaid.filter(|(_, run)| selected.is_none_or(|it| it.folder != run.folder));
    let selected = selected.map(|run| (run, palette.accent));
    selected.into_iter().chain(overlaid.map(|(at, run)| (run, series_colour(at)))).collect()
}

/// What the charts need on a page that stacks its cards.
pub fn height(page_width: f32) -> f32 {
    if page::is_phone(page_width) { 900.0 } else { 440.0 }
}

pub fn show(ui: &mut Ui, mut rect: Rect, runs: &Runs) {
    let (palette, selected) = (Palette::of(ui), runs.selected());
    let shown = drawn(palette, runs);
    let each = |points: &dyn Fn(&Log) -> Vec<[f64; 2]>| {
        let series =
            |&(run, colour)| Series::new(runs.distinct_name(run), colour, points(&run.log));
        Vec::from_iter(shown.iter().map(series))
    };
    let by_step = |value: fn(&Step) -> Option<f32>| each(&|log| log.curve(value));

    let mut losses = by_step(|step| Some(step.loss));
    // A single run has a curve for each flow.
    if let [(run, _)] = shown[..]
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
            egui::ScrollArea::vertical()
                .min_scrolled_height(0.0)
                .show(ui, |ui| chart::key(ui, &losses))
        });
    }
    let chart = |panel, title, help, decimals, from_zero| Chart {
        decimals,
        from_zero,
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
                "Validation CIDEr",
                "Of greedy captions on the val split.",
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
