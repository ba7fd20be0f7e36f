//! Which lines the Train view's charts draw. Finished runs that differ only in their seed share one:
//! their mean, in a band of one standard deviation.

use std::collections::{BTreeMap, BTreeSet};

use boustro_core::train::Log;
use egui::Color32;

use crate::{
    state::{Run, Runs},
    theme::{Palette, series_colour},
    widgets::chart::{Dashes, Series},
};

const SEED: &str = "seed";
/// A name lists more settings than this only if it needs them to differ from the other names.
const SETTINGS_NAMED: usize = 3;

/// The settings in which some runs differ, by name.
type Settings = BTreeMap<String, String>;

pub struct Line<'a> {
    pub name: String,
    pub runs: Vec<&'a Run>,
    pub colour: Color32,
    dashes: Dashes,
}

impl Line<'_> {
    pub fn series(&self, points: impl Fn(&Log) -> Vec<[f64; 2]>) -> Series {
        let curves = Vec::from_iter(self.runs.iter().map(|run| points(&run.log)));
        let (points, band) = mean_and_band(&curves);
        Series { dashes: self.dashes, band, ..Series::new(&self.name, self.colour, points) }
    }
}

/// The lines of the ticked runs and the selected one.
pub fn lines<'a>(palette: &Palette, runs: &'a Runs) -> Vec<Line<'a>> {
    let is_selected = |run: &Run| runs.selected().is_some_and(|it| it.folder == run.folder);
    let drawn = runs.all.iter().filter(|run| run.is_overlaid || is_selected(run));
    let drawn = Vec::from_iter(drawn.filter(|run| run.config.is_some()));
    let summaries = runs.comparison_of(drawn.iter().copied()).runs;

    let mut groups: Vec<(Settings, Vec<&Run>)> = Vec::new();
    for (run, summary) in drawn.iter().copied().zip(&summaries) {
        let mut settings = summary.settings.clone();
        // A copy of a run is not another seed.
        let has_copy = summaries.iter().filter(|it| it.settings == settings).count() > 1;
        let is_averaged = run.log.is_complete() && !has_copy;
        if is_averaged {
            settings.remove(SEED);
        }
        match groups.iter_mut().find(|(other, _)| is_averaged && *other == settings) {
            Some((_, seeds)) => seeds.push(run),
            None => groups.push((settings, vec![run])),
        }
    }
    let names = names(groups.iter().map(|(settings, _)| settings.clone()).collect());
    let line = |(index, (name, (_, seeds))): (usize, (&String, (Settings, Vec<&'a Run>)))| {
        let is_ambiguous = names.iter().filter(|other| *other == name).count() > 1;
        let name = match seeds[..] {
            [run] if name.is_empty() || is_ambiguous => runs.distinct_name(run),
            [_] => name.clone(),
            _ if name.is_empty() => format!("{} seeds", seeds.len()),
            _ => format!("{name} ({} seeds)", seeds.len()),
        };
        let has_selected = seeds.iter().any(|run| is_selected(run));
        let colour = if has_selected { palette.accent } else { series_colour(index) };
        Line { name, runs: seeds, colour, dashes: Dashes::ALL[index % Dashes::ALL.len()] }
    };
    names.iter().zip(groups).enumerate().map(line).collect()
}

/// Such as "lambda=0.1, rate=0.0002".
fn names(mut all: Vec<Settings>) -> Vec<String> {
    let distinct = |all: &[Settings]| BTreeSet::from_iter(all).len();
    let keys = BTreeSet::from_iter(all.iter().flat_map(Settings::keys).cloned());
    for key in keys.iter().rev() {
        let mut shorter = all.clone();
        shorter.iter_mut().for_each(|settings| _ = settings.remove(key));
        if all.iter().any(|it| it.len() > SETTINGS_NAMED) && distinct(&shorter) == distinct(&all) {
            all = shorter;
        }
    }
    let name = |settings: &Settings| {
        Vec::from_iter(settings.iter().map(|(key, value)| format!("{key}={value}"))).join(", ")
    };
    all.iter().map(name).collect()
}

/// The mean at each step that all `curves` have. For several curves, also that mean less and plus
/// the sample standard deviation.
fn mean_and_band(curves: &[Vec<[f64; 2]>]) -> (Vec<[f64; 2]>, Vec<[f64; 2]>) {
    let (count, mut means, mut band) = (curves.len() as f64, Vec::new(), Vec::new());
    if let [only] = curves {
        return (only.clone(), band);
    }
    for &[step, _] in &curves[0] {
        let at_step = |curve: &Vec<[f64; 2]>| Some(curve.iter().find(|it| it[0] == step)?[1]);
        let Some(values) = curves.iter().map(at_step).collect::<Option<Vec<_>>>() else { continue };
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let deviation = (squares / (count - 1.0)).sqrt();
        means.push([step, mean]);
        band.push([mean - deviation, mean + deviation]);
    }
    (means, band)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_are_averaged_at_the_steps_that_all_have() {
        let curves = [vec![[1.0, 1.0], [2.0, 9.0]], vec![[1.0, 3.0]], vec![[1.0, 5.0], [2.0, 7.0]]];
        assert_eq!(mean_and_band(&curves), (vec![[1.0, 3.0]], vec![[1.0, 5.0]]));
    }

    #[test]
    fn a_long_name_keeps_the_settings_that_tell_it_apart() {
        let settings = |values: &str| {
            Settings::from_iter(
                "abcde".chars().zip(values.chars()).map(|(k, v)| (k.into(), v.into())),
            )
        };
        let names = names(["00000", "11110", "11111"].map(settings).into());
        assert_eq!(names, ["a=0, b=0, e=0", "a=1, b=1, e=0", "a=1, b=1, e=1"]);
    }
}
