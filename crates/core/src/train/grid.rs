//! A grid of runs: one for each combination of some settings' values.

use super::RunRequest;
use crate::{Error, Result, advice, train::RunConfig};

const MOST_RUNS: usize = 1000;

impl RunRequest {
    /// The runs that this request stands for, with the last setting of the grid changing fastest.
    /// Each gets a folder inside `out`, such as `lambda=0.1,seed=2`. All are checked, so that a
    /// wrong value does not wait for its turn to be noticed.
    pub fn runs(&self) -> Result<Vec<(Self, RunConfig)>> {
        if self.grid.is_empty() {
            return Ok(vec![(self.clone(), self.config()?)]);
        }
        if RunConfig::exists_in(&self.out) {
            let cause = "the folder holds a single run, and not a grid";
            return Err(Error::new(cause, advice::MOVE_THE_GRID).in_file(&self.out));
        }
        let mut points: Vec<Vec<String>> = vec![Vec::new()];
        for axis in &self.grid {
            let assignments = assignments(axis)?;
            Error::unless_within(
                "the number of runs",
                points.len() * assignments.len(),
                1..=MOST_RUNS,
            )?;
            let extend = |point: &Vec<String>| {
                Vec::from_iter(
                    assignments.iter().map(|it| [&point[..], std::slice::from_ref(it)].concat()),
                )
            };
            points = points.iter().flat_map(extend).collect();
        }
        let mut runs: Vec<(Self, RunConfig)> = Vec::new();
        for point in points {
            let request = Self {
                out: self.out.join(folder_name(&point)),
                changes: [&self.changes[..], &point].concat(),
                grid: Vec::new(),
                ..self.clone()
            };
            let mut config = request.config()?;
            // `--from` overrides this setting, which then makes no difference.
            let named_start = std::mem::take(&mut config.recipe.run.from);
            let is_same = |(other, known): &(Self, RunConfig)| {
                let mut known = known.clone();
                known.recipe.run.from.clear();
                known == config || other.out.as_os_str().eq_ignore_ascii_case(&request.out)
            };
            if runs.iter().any(is_same) {
                let cause = format!("the grid has the run {} twice", point.join(" "));
                return Err(Error::new(cause, "Name each setting once, with different values"));
            }
            config.recipe.run.from = named_start;
            runs.push((request, config));
        }
        Ok(runs)
    }
}

/// `KEY=V1,V2` as `KEY=V1` and `KEY=V2`. A comma within brackets belongs to a list.
fn assignments(axis: &str) -> Result<Vec<String>> {
    let malformed =
        || Error::new(format!("{axis:?} is not a setting with values"), "Write KEY=V1,V2");
    let (key, values) = axis.split_once('=').ok_or_else(malformed)?;
    let mut depth = 0;
    let values = values.split(|character| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        character == ',' && depth == 0
    });
    let values: Vec<_> = values.map(str::trim).filter(|value| !value.is_empty()).collect();
    if values.is_empty() {
        return Err(malformed());
    }
    Ok(values.iter().map(|value| format!("{}={value}", key.trim())).collect())
}

/// Characters that a shell or a file system treats specially become `_`.
fn folder_name(point: &[String]) -> String {
    let is_special = |c: char| !c.is_alphanumeric() && !"=.+-".contains(c);
    Vec::from_iter(point.iter().map(|assignment| assignment.replace(is_special, "_"))).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(axes: &[&str]) -> Result<Vec<(RunRequest, RunConfig)>> {
        let grid = axes.iter().map(|&axis| axis.to_owned()).collect();
        RunRequest { recipe: "ablation".into(), out: "g".into(), grid, ..RunRequest::default() }
            .runs()
    }

    #[test]
    fn each_combination_gets_its_settings_and_a_folder() {
        let runs = grid(&["betas=[0.5,0.6],[0.7,0.8]", "seed=1, 2"]).unwrap();
        let found = runs.iter().map(|(_, it)| (it.recipe.optimiser.betas[0], it.recipe.run.seed));
        assert_eq!(Vec::from_iter(found), [(0.5, 1), (0.5, 2), (0.7, 1), (0.7, 2)]);
        assert_eq!(runs[3].0.out, std::path::Path::new("g").join("betas=_0.7_0.8_,seed=2"));
    }

    #[test]
    fn a_wrong_or_repeated_value_is_refused_before_any_run() {
        for (axes, cause) in [
            (&["seed"][..], "is not a setting with values"),
            (&["seed="], "is not a setting with values"),
            (&["rate=1e-3,fast"], "rate cannot be fast"),
            (&["lambda=0.1,0.10"], "twice"),
            (&["seed=1,2", "run.seed=3"], "twice"),
        ] {
            assert!(grid(axes).err().unwrap().cause().contains(cause), "{axes:?}");
        }
    }
}
