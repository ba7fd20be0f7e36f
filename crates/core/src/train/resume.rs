//! Continuing a run from its last checkpoint.

use std::path::Path;

use super::{Hooks, Recipe, RunConfig, RunRequest, Trainer, run_folder::RunFolder};
use crate::{
    DataPaths, Error, Result, advice,
    checkpoint::{Checkpoint, LAST},
    data::Snapshot,
    files::roots,
};

impl Trainer {
    /// Continues a run, after applying `KEY=VALUE` changes.
    pub fn resume(path: &Path, changes: Vec<String>, hooks: Hooks<'_>) -> Result<Self> {
        Self::resume_on(path, None, changes, hooks)
    }

    /// [`Self::resume`], with the run's data at new paths. Without folders in `moved.data`, only
    /// the parts that it names have moved.
    pub fn resume_on(
        path: &Path,
        moved: Option<DataPaths>,
        changes: Vec<String>,
        hooks: Hooks<'_>,
    ) -> Result<Self> {
        let (mut config, folder) = open(path)?;
        let old = config.data;
        config.data = match moved {
            None => old,
            Some(new) if !new.data.is_empty() => {
                DataPaths { caption_column: new.caption_column.or(old.caption_column), ..new }
            }
            Some(new) => DataPaths {
                data: old.data,
                features: new.features.or(old.features),
                captions: new.captions.or(old.captions),
                images: new.images.or(old.images),
                caption_column: new.caption_column.or(old.caption_column),
            },
        };
        let mut recipe = config.recipe.clone();
        recipe.change(&changes)?;
        Self::continue_with(config, recipe, folder, changes, hooks)
    }

    /// Starts the run, or continues it if its folder holds it already, as after a requeue.
    pub fn resume_or_start(request: RunRequest, hooks: Hooks<'_>) -> Result<Self> {
        let wanted = request.config()?;
        if !RunConfig::exists_in(&request.out) {
            return Self::start(wanted, &request.out, hooks);
        }
        let (saved, folder) = open(&request.out)?;
        let recipe = wanted.recipe_to_continue(&saved, &request.out)?;
        let config = RunConfig { data: wanted.data, from: wanted.from, ..saved };
        Self::continue_with(config, recipe, folder, request.changes, hooks)
    }

    fn continue_with(
        config: RunConfig,
        recipe: Recipe,
        folder: RunFolder,
        changes: Vec<String>,
        hooks: Hooks<'_>,
    ) -> Result<Self> {
        let fixed = |Recipe { model, run, .. }: &Recipe| {
            let vocabulary = (run.min_word_count, run.add_words, run.by_characters);
            (model.clone(), run.stage, run.prompt.clone(), vocabulary, run.standardise_features)
        };
        if fixed(&config.recipe) != fixed(&recipe) {
            let cause = "the stage, the model, its prompt, its vocabulary and its feature scaling cannot change during a run";
            return Err(Error::new(cause, "Start a new run"));
        }
        config.data.all().try_for_each(|path| roots::check(path))?;
        if let Some(missing) = config.data.all().find(|path| !path.exists()) {
            let remedy = "Say where it is now: boustro train DATA --resume RUN";
            return Err(Error::new("the run's data is not there", remedy).in_file(missing));
        }
        let last = last_checkpoint(&folder)?;
        let corrections = if last.is_some() { Snapshot::read(folder.path())? } else { None };
        Self::prepare(
            RunConfig { recipe, ..config },
            last,
            corrections,
            || Ok(folder),
            changes,
            hooks,
        )
    }
}

fn open(path: &Path) -> Result<(RunConfig, RunFolder)> {
    let config = RunConfig::read(path)?;
    let folder = RunFolder::lock(path)?;
    folder.remove_leftovers();
    Ok((config, folder))
}

/// `None` for a run that ended before its first save, which starts again from step 0.
fn last_checkpoint(folder: &RunFolder) -> Result<Option<Checkpoint>> {
    let last = folder.file(LAST);
    if last.exists() {
        return Checkpoint::open(&last).map(Some);
    }
    if folder.has_saved()? {
        return Err(Error::new(
            "this checkpoint is missing, and the run cannot continue without it",
            advice::START_FROM_BEST,
        )
        .in_file(last));
    }
    Ok(None)
}
