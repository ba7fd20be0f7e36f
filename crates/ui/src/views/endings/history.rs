//! The bad-ending rates that were recorded while the bundled model and its control trained.

use std::sync::LazyLock;

use egui::Ui;
use serde::Deserialize;

use super::DIRECTIONS;
use crate::{
    state::Panel,
    theme::Palette,
    widgets::{
        chart,
        chart::{Chart, Dashes, Series},
    },
};

const HELP: &str = "Greedy captions of the val split during self-critical training. The two runs share their start, \
    seed and batches, and differ only in the reward. Up to the vertical line, bad endings were induced.";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct History {
    induced_until: Option<f64>,
    /// Each point is a step, then L2R's and R2L's rate.
    upstream: Vec<[f64; 3]>,
    corrected: Vec<[f64; 3]>,
}

static HISTORY: LazyLock<History> = LazyLock::new(|| {
    serde_json::from_str(boustro_weights::BAD_ENDINGS).expect("the file is part of the program")
});

pub fn show(ui: &mut Ui) {
    let palette = Palette::of(ui);
    ui.spacing_mut().interact_size.y = 16.0;
    ui.spacing_mut().item_spacing.y = 3.0;
    let runs = [
        ("authors'", &HISTORY.upstream, Dashes::Solid),
        ("corrected", &HISTORY.corrected, Dashes::Short),
    ];
    let series = runs.into_iter().flat_map(|(reward, points, dashes)| {
        DIRECTIONS.map(|direction| {
            let points =
                points.iter().map(|point| [point[0], 100.0 * point[1 + direction as usize]]);
            Series {
                dashes,
                ..Series::new(format!("{direction} {reward}"), palette.flow(direction), points)
            }
        })
    });
    let series: Vec<_> = series.collect();
    let note = HISTORY
        .induced_until
        .map(|step| format!("Induced on purpose until step {step}. It did not arise by itself."));
    let chart = Chart {
        unit: "%",
        from_zero: true,
        mark: HISTORY.induced_until,
        note: note.as_deref(),
        ..Chart::new(
            Panel::BadEndings,
            "Bad endings in CBTrans's training, by reward",
            HELP,
            "step",
        )
    };
    let key_height = chart::key_height(ui, &series, ui.available_width());
    let size = ui.available_size() - egui::vec2(0.0, key_height + 4.0);
    ui.allocate_ui(size, |ui| chart.lines(ui, &series));
    chart::key(ui, &series);
}
