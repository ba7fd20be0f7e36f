//! Several runs side by side: the settings in which they differ, and their scores over seeds.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{Log, RunConfig};
use crate::{
    Error, InFile, Result, advice,
    files::disk::Walk,
    formats::table::{Cell, Table, TableFormat},
};

const SEED: &str = "run.seed";
/// How many levels below a folder its runs are looked for.
const DEPTH: usize = 3;

/// `folder` if it is a run, and else the runs inside it, by name.
pub fn runs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut walk = Walk::new(folder, |entry| entry.file_type().is_dir() && entry.depth() <= DEPTH)?;
    std::fs::metadata(folder).in_file(folder)?;
    let mut runs = Vec::new();
    while let Some(entry) = walk.next() {
        if let Some(run) = entry.ok().filter(|entry| RunConfig::exists_in(entry.path())) {
            runs.push(run.into_path());
            walk.skip_current_dir();
        }
    }
    if runs.is_empty() {
        let remedy = advice::NAME_RUNS_FOLDER;
        return Err(Error::new("there is no run in this folder", remedy).in_file(folder));
    }
    Ok(runs)
}

#[derive(Serialize)]
pub struct RunSummary {
    pub name: String,
    pub state: String,
    pub step: u64,
    pub last_step: Option<u64>,
    /// That of the best checkpoint, on pycocoevalcap's scale.
    pub best_val_cider: Option<f64>,
    pub best_step: Option<u64>,
    /// The settings that not all the runs share, by their shortest names.
    pub settings: BTreeMap<String, String>,
    /// Of the finished runs that differ from this one only in their seeds.
    pub over_seeds: Option<Spread>,
    #[serde(skip)]
    is_finished: bool,
    #[serde(skip)]
    data_digest: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Spread {
    pub seeds: usize,
    pub mean: f64,
    /// The sample standard deviation, which takes two seeds.
    pub deviation: Option<f64>,
}

impl Spread {
    fn of(scores: &[f64]) -> Option<Self> {
        let seeds = scores.len();
        let mean = scores.iter().sum::<f64>() / seeds as f64;
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        let deviation = (seeds > 1).then(|| (squares / (seeds - 1) as f64).sqrt());
        (seeds > 0).then_some(Self { seeds, mean, deviation })
    }

    /// On the papers' scale.
    fn cell(self) -> Cell {
        let deviation = self.deviation.map(|it| format!(" ± {:.1}", 100.0 * it));
        Cell::Number(format!("{:.1}{}", 100.0 * self.mean, deviation.unwrap_or_default()))
    }
}

impl RunSummary {
    pub fn new(name: String, config: &RunConfig, log: &Log, state: String) -> Self {
        let mut settings = config.recipe.settings();
        // How often a run saves changes no result, so it does not tell runs apart.
        settings.remove("run.save-every");
        let start = config.from.as_ref().map(|from| from.display().to_string());
        // The data may have been copied to each node's own disk, so its digest stands for the rest.
        let data = config.data.all().filter_map(|path| path.file_name()?.to_str());
        settings.extend([
            ("run.from".to_owned(), start.unwrap_or_default()),
            ("data".to_owned(), Vec::from_iter(data).join(" ")),
        ]);
        Self {
            name,
            state,
            step: log.step(),
            last_step: log.last_step,
            best_val_cider: log.best_cider,
            best_step: log.best,
            settings,
            over_seeds: None,
            is_finished: log.is_complete(),
            data_digest: log.data.clone(),
        }
    }

    fn settings_but_the_seed(&self) -> Vec<(String, String)> {
        let is_seed = |key: &str| SEED.ends_with(key);
        self.settings.clone().into_iter().filter(|(key, _)| !is_seed(key)).collect()
    }
}

pub struct RunComparison {
    pub runs: Vec<RunSummary>,
}

impl RunComparison {
    pub fn new(mut runs: Vec<RunSummary>) -> Self {
        tell_data_apart(&mut runs);
        let first = runs.first().map(|run| run.settings.clone()).unwrap_or_default();
        let differs = |key: &&String| runs.iter().any(|run| run.settings[*key] != first[*key]);
        let keys: Vec<&String> = first.keys().filter(differs).collect();
        let last_part = |key: &str| key.rsplit('.').next().unwrap_or(key).to_owned();
        let shortest = |key: &str| {
            let namesakes = first.keys().filter(|other| last_part(other) == last_part(key));
            if namesakes.count() == 1 { last_part(key) } else { key.to_owned() }
        };
        for run in &mut runs {
            run.settings =
                keys.iter().map(|&key| (shortest(key), run.settings[key].clone())).collect();
        }
        // A copy of a run is not another seed.
        let mut groups: BTreeMap<_, BTreeMap<_, f64>> = BTreeMap::new();
        for run in runs.iter().filter(|run| run.is_finished) {
            let by_seed = groups.entry(run.settings_but_the_seed()).or_default();
            by_seed.extend(run.best_val_cider.map(|cider| (run.settings.clone(), cider)));
        }
        for run in &mut runs {
            let scores = groups.get(&run.settings_but_the_seed());
            run.over_seeds =
                scores.and_then(|it| Spread::of(&Vec::from_iter(it.values().copied())));
        }
        Self { runs }
    }

    /// One row for each run.
    pub fn by_run(&self) -> Table {
        let keys = self.runs.iter().take(1).flat_map(|run| run.settings.keys()).map(String::as_str);
        let header = ["run"].into_iter().chain(keys).chain(["state", "step", "best val CIDEr"]);
        let row = |run: &RunSummary| {
            let score = Cell::number(run.best_val_cider.map(|cider| 100.0 * cider), 1);
            let values = run.settings.values().map(|value| setting_cell(value));
            let rest = [Cell::text(&run.state), Cell::count(run.step), score];
            [Cell::text(&run.name)].into_iter().chain(values).chain(rest).collect()
        };
        Table::new(header, self.runs.iter().map(row).collect())
    }

    /// One row for each combination of the other settings. `None` unless one has two finished seeds.
    pub fn over_seeds(&self) -> Option<Table> {
        let repeated =
            self.runs.iter().find(|run| run.over_seeds.is_some_and(|it| it.seeds > 1))?;
        let keys = repeated.settings_but_the_seed().into_iter().map(|(key, _)| key);
        let header = keys.chain(["seeds", "val CIDEr, mean ± deviation"].map(String::from));
        let mut seen = BTreeSet::new();
        let rows = self.runs.iter().filter(|run| seen.insert(run.settings_but_the_seed()));
        let rows = rows.filter_map(|run| {
            let spread = run.over_seeds?;
            let values = run.settings_but_the_seed().into_iter().map(|(_, it)| setting_cell(&it));
            Some(values.chain([Cell::count(spread.seeds), spread.cell()]).collect())
        });
        Some(Table::new(header, rows.collect()))
    }

    /// Both tables. A CSV file holds only one, so there each run's row has its figures over seeds.
    pub fn write(&self, format: TableFormat) -> String {
        let mut table = self.by_run();
        if format != TableFormat::Csv {
            let tables = [table].into_iter().chain(self.over_seeds());
            return Vec::from_iter(tables.map(|table| table.write(format))).join("\n");
        }
        table.header.extend(["seeds", "mean", "deviation"].map(String::from));
        for (row, run) in table.rows.iter_mut().zip(&self.runs) {
            let spread = run.over_seeds;
            row.push(Cell::count(spread.map_or(0, |it| it.seeds)));
            let figures = [spread.map(|it| it.mean), spread.and_then(|it| it.deviation)];
            row.extend(figures.map(|figure| Cell::number(figure.map(|it| 100.0 * it), 1)));
        }
        table.write(format)
    }
}

/// Adds its digest to the name of a run's data, if runs that would pass for its seeds had other data.
fn tell_data_apart(runs: &mut [RunSummary]) {
    let mut digests = BTreeMap::<_, BTreeSet<_>>::new();
    for run in &*runs {
        digests.entry(run.settings_but_the_seed()).or_default().extend(run.data_digest.clone());
    }
    for run in runs {
        if digests[&run.settings_but_the_seed()].len() > 1
            && let Some((name, digest)) = run.settings.get_mut("data").zip(run.data_digest.as_ref())
        {
            *name += &format!(" ({digest})");
        }
    }
}

fn setting_cell(value: &str) -> Cell {
    match value.parse::<f64>() {
        Ok(number) if number.is_finite() => Cell::count(value),
        _ => Cell::text(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::RunRequest;

    #[test]
    fn only_finished_runs_with_the_same_other_settings_are_averaged() {
        let grid = vec!["lambda=0,0.5".into(), "seed=1,2,3".into()];
        let request = RunRequest { recipe: "ablation".into(), grid, ..RunRequest::default() };
        let scores = [(1.0, 9), (1.1, 9), (1.5, 9), (0.8, 9), (0.1, 4), (0.9, 9)];
        let runs =
            request.runs().unwrap().into_iter().zip(scores).map(|((_, config), (cider, step))| {
                let log = Log {
                    best_cider: Some(cider),
                    saved: Some(step),
                    last_step: Some(9),
                    ..Log::default()
                };
                RunSummary::new("run".into(), &config, &log, String::new())
            });
        let comparison = RunComparison::new(runs.collect());
        assert_eq!(comparison.by_run().header[..4], ["run", "lambda", "seed", "state"]);
        let table = comparison.over_seeds().unwrap().write(TableFormat::Markdown);
        let rows = Vec::from_iter(table.lines().skip(2));
        assert_eq!(rows, ["| 0.0 | 3 | 120.0 ± 26.5 |", "| 0.5 | 2 | 85.0 ± 7.1 |"]);
    }
}
