//! Whether a repeated command means the run that its folder holds already.

use std::path::Path;

use super::{Recipe, RunConfig, RunRequest};
use crate::{Error, Result, advice};

impl RunRequest {
    /// Fails if `out` holds a run with other settings.
    pub fn check_restart(&self) -> Result<()> {
        if !RunConfig::exists_in(&self.out) {
            return Ok(());
        }
        self.config()?.recipe_to_continue(&RunConfig::read(&self.out)?, &self.out).map(drop)
    }
}

impl RunConfig {
    /// The recipe with which the `saved` run in `folder` goes on. Only its `steps` and `save-every`
    /// may differ from this one's, since nothing else can change without changing what the run is.
    pub(super) fn recipe_to_continue(&self, saved: &Self, folder: &Path) -> Result<Recipe> {
        // The starting model may have been copied to another node's disk, so only its name counts.
        let identity = |config: &Self| {
            let from = config.from.as_ref().map(|from| from.file_name().map(ToOwned::to_owned));
            (config.name.clone(), config.recipe.run.seed, from)
        };
        let refusal = |cause: String| {
            let remedy = advice::MOVE_OR_CHANGE;
            Err(Error::new(cause, remedy).in_file(folder))
        };
        if identity(&self.clone().with_absolute_paths()) != identity(saved) {
            return refusal(
                "the folder holds a run with another recipe, seed or starting model".into(),
            );
        }
        let (mut wanted, mut recipe) = (self.recipe.clone(), saved.recipe.clone());
        (recipe.run.steps, recipe.run.save_every) = (wanted.run.steps, wanted.run.save_every);
        wanted.run.from.clone_from(&recipe.run.from);
        if saved.from.is_some() {
            wanted.model = wanted.architecture_from(&recipe.model);
        }
        let (wanted, settings) = (wanted.settings(), recipe.settings());
        match settings.iter().find(|(key, value)| wanted.get(*key) != Some(value)) {
            Some((key, value)) => {
                let new = wanted.get(key).map_or("nothing", String::as_str);
                refusal(format!("the folder holds a run whose {key} is {value}, and not {new}"))
            }
            None => Ok(recipe),
        }
    }
}
