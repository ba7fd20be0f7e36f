//! The paper's two pilot plots, over the references of the shown split.

use egui::Ui;

use crate::{
    confidence::{BIN_NAMES, FlowStatistics},
    engine::{Findings, Role, Topic},
    ui::{
        chart::{self, Chart, Series},
        surveys,
        theme::Palette,
        widgets::soft,
        workspace::Workspace,
    },
};

pub fn show(ui: &mut Ui, workspace: &mut Workspace) {
    ui.spacing_mut().interact_size.y = 16.0;
    ui.spacing_mut().item_spacing.y = 3.0;
    let findings = surveys::show(ui, workspace, Topic::Pilot, None);
    let Some(Findings::Pilot(pilots)) = findings
        .as_deref()
        .filter(|findings| matches!(findings, Findings::Pilot(pilots) if !pilots.is_empty()))
    else {
        return;
    };
    if pilots[0].1.flows[0].shares() == [0.0; BIN_NAMES.len()] {
        ui.label(soft(ui, "The paper's two pilot plots need images with reference captions."));
        return;
    }
    let palette = Palette::of(ui);
    let series = |points: fn(&FlowStatistics) -> Vec<[f64; 2]>| -> Vec<Series> {
        let flows = pilots
            .iter()
            .flat_map(|(role, pilot)| pilot.flows.iter().map(move |flow| (*role, flow)));
        let series = flows.map(|(role, flow)| {
            let name = role.name(&workspace.opened);
            match role {
                Role::FutureCap => {
                    Series::new(format!("{name} student"), palette.soft, points(flow))
                }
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
    let chart =
        |title, help| Chart { title, help, unit: "%", decimals: None, from_zero: true, mark: None };
    ui.columns_const(|[left, right]| {
        let help = "The share of the references' tokens to which the model gives a probability in each range.";
        chart("Share of words, by probability", help).bars(left, &BIN_NAMES, &shares);
        let help = "The mean probability of the references' words, from the first word (0) to the last (1). \
            The paper finds that it rises with the number of words already read.";
        chart("Mean probability, by position", help).lines(right, &means);
    });
}
