//! The two plots of FutureCap's pilot study: a histogram of the reference words' probabilities, and
//! their mean by position.

use boustro_core::confidence::{BIN_NAMES, FlowStatistics};
use boustro_engine::queries::PilotStudy;
use egui::Ui;

use crate::{
    state::{Browsing, Panel, Source},
    theme::Palette,
    widgets::{
        chart,
        chart::{Chart, Series},
        page, progress, soft,
    },
};

pub fn show(ui: &mut Ui, browsing: &mut Browsing) {
    ui.spacing_mut().interact_size.y = 16.0;
    ui.spacing_mut().item_spacing.y = 3.0;
    let sources =
        [Source::with_teacher, Source::with_partner].map(|source| source(browsing.opened));
    let models = sources.iter().filter_map(|source| source.model(browsing.opened)).collect();
    let Some(scope) = browsing.scope() else { return };
    let Some(study) = progress::show(ui, browsing, PilotStudy { scope, models }, "") else {
        return;
    };
    // Each with the place of its model in `sources`.
    let pilots =
        study.value.iter().enumerate().filter_map(|(index, pilot)| Some((index, pilot.as_ref()?)));
    let pilots: Vec<_> = pilots.collect();
    if pilots.is_empty() {
        return;
    }
    if pilots[0].1.flows[0].shares() == [0.0; BIN_NAMES.len()] {
        ui.label(soft(ui, "The paper's two pilot plots need images with reference captions."));
        return;
    }
    let palette = Palette::of(ui);
    let series = |points: fn(&FlowStatistics) -> Vec<[f64; 2]>| -> Vec<Series> {
        let flows = pilots
            .iter()
            .flat_map(|(index, pilot)| pilot.flows.iter().map(move |flow| (*index, flow)));
        let series = flows.map(|(index, flow)| {
            let name = sources[index].name(browsing.opened);
            match index {
                0 => Series::new(format!("{name} student"), palette.soft, points(flow)),
                _ => Series::new(
                    format!("{name} {}", flow.direction),
                    palette.flow(flow.direction),
                    points(flow),
                ),
            }
        });
        series.collect()
    };
    let shares = series(|flow| {
        (0..).zip(flow.shares()).map(|(bin, share)| [f64::from(bin), 100.0 * share]).collect()
    });
    let means = series(|flow| {
        (0..)
            .zip(flow.by_position)
            .filter_map(|(tenth, mean)| {
                Some([(f64::from(tenth) + 0.5) / 10.0, 100.0 * mean.value()?])
            })
            .collect()
    });

    chart::key(ui, &shares);
    let chart = |panel, title, help, x_label| Chart {
        unit: "%",
        from_zero: true,
        is_partial: !study.is_complete(),
        ..Chart::new(panel, title, help, x_label)
    };
    page::side_by_side_or_stacked(ui, 2, |ui, index| {
        if index == 0 {
            let help = "The share of the references' tokens to which the model gives a probability in each range.";
            let bins =
                chart(Panel::Probabilities, "Share of words, by probability", help, "probability");
            return Chart { groups: &BIN_NAMES, ..bins }.bars(ui, &shares);
        }
        let help = "The mean probability of the references' words, from the first word (0) to the last (1). \
            The paper finds that it rises with the number of words already read.";
        chart(Panel::Positions, "Mean probability, by position", help, "position in the sentence")
            .lines(ui, &means);
    });
}
