//! Queries that check an output path, a recipe file or a run folder, for the export dialog and the
//! Train form.
//!
//! The disk changes by itself, so those that read it have a `revision`. The interface raises it whenever
//! it wants a fresh look.

use std::{
    collections::BTreeMap,
    path::{self, PathBuf},
    sync::Arc,
};

use boustro_core::{
    Dataset, Error,
    files::roots,
    train::{Plan, Recipe, RunConfig, RunFolder, RunRequest, runs_in},
};
use boustro_ops::DeviceChoice;
use serde::{Deserialize, Serialize};

use crate::{DataId, Lane, Need, Query, Reply, Worker};

/// Whether an export may be written to a path. It fails for a file that is open.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckOutput {
    pub path: PathBuf,
    pub revision: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OutputPath {
    Free,
    Exists,
}

impl Query for CheckOutput {
    type Answer = OutputPath;
    const LANE: Lane = Lane::Files;
    const ANSWERS_KEPT: usize = 1;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<OutputPath> {
        worker.session.check_output(&self.path)?;
        Ok(if self.path.exists() { OutputPath::Exists } else { OutputPath::Free })
    }
}

/// A recipe's settings, and a folder to propose for a run of it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadRecipe {
    /// A bundled name or a file.
    pub recipe: PathBuf,
    /// The starting model, if one is named.
    pub from: Option<PathBuf>,
    /// Where new runs go.
    pub runs_folder: PathBuf,
    /// The folders of queued runs, which may not exist yet.
    pub queued: Vec<PathBuf>,
    pub revision: u64,
}

#[derive(Serialize, Deserialize)]
pub struct RecipeInfo {
    /// By `section.name`. Empty if the recipe cannot be read; [`CheckRun`] says why.
    pub settings: BTreeMap<String, String>,
    pub free_folder: PathBuf,
}

impl Query for ReadRecipe {
    type Answer = Arc<RecipeInfo>;
    const LANE: Lane = Lane::Files;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, _: &mut Worker) -> Reply<Self::Answer> {
        roots::check(&self.runs_folder)?;
        let settings =
            Recipe::open_for(&self.recipe, self.from.as_deref()).map(|recipe| recipe.settings());
        let name = self.recipe.file_stem().unwrap_or("run".as_ref()).to_string_lossy();
        let is_free = |folder: &PathBuf| {
            let is_unqueued = |it: PathBuf| !self.queued.iter().any(|run| run.starts_with(&it));
            !folder.exists() && path::absolute(folder).is_ok_and(is_unqueued)
        };
        let mut folders = (1..).map(|number| self.runs_folder.join(format!("{name}-{number}")));
        let free_folder = folders.find(is_free).unwrap_or_default();
        Ok(Arc::new(RecipeInfo { settings: settings.unwrap_or_default(), free_folder }))
    }
}

/// Whether a run can be started as the form describes it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub request: RunRequest,
    pub device: DeviceChoice,
    /// The folders of queued runs, which may not exist yet.
    pub queued: Vec<PathBuf>,
    pub revision: u64,
}

#[derive(Serialize, Deserialize)]
pub struct CheckedRun {
    /// Each run's folder and settings. There is one, or one for each point of the grid.
    pub runs: Vec<(PathBuf, RunConfig)>,
    /// The `boustro train` command that starts the same run.
    pub command_line: String,
}

impl Query for CheckRun {
    type Answer = Arc<CheckedRun>;
    const LANE: Lane = Lane::Files;
    const ANSWERS_KEPT: usize = 1;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, _: &mut Worker) -> Reply<Self::Answer> {
        let out = path::absolute(&self.request.out).map_err(Error::from)?;
        let request = RunRequest { out, ..self.request.clone() };
        roots::check(&request.out)?;
        let mut runs = Vec::new();
        for (RunRequest { out, .. }, config) in request.runs()? {
            config.check_paths()?;
            if self.queued.contains(&out) || RunFolder::check_unused(&out).is_err() {
                let remedy = "Choose another, or watch that run and resume it";
                return Err(Error::new("the folder already holds a run", remedy).into());
            }
            runs.push((out, config));
        }
        Ok(Arc::new(CheckedRun { runs, command_line: request.command_line(self.device) }))
    }
}

/// The runs in a folder, or the folder itself if it is a run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ListRuns {
    pub folder: PathBuf,
    pub revision: u64,
}

impl Query for ListRuns {
    type Answer = Vec<PathBuf>;
    const LANE: Lane = Lane::Files;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, _: &mut Worker) -> Reply<Self::Answer> {
        Ok(runs_in(&self.folder)?)
    }
}

/// What a run on the open data, or on the bundled photos, would do.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanRun {
    pub config: RunConfig,
    /// The open data, if that is what `config` names.
    pub data: Option<DataId>,
}

impl Query for PlanRun {
    type Answer = Arc<Plan>;
    const LANE: Lane = Lane::Background;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        self.config.recipe.validate()?;
        let dataset = match self.data {
            Some(data) => worker.session.data(data)?.dataset.clone(),
            None => Dataset::bundled()?,
        };
        Ok(Arc::new(Plan::of(&self.config, dataset)?))
    }
}
