//! A new run as a person asks for it, in the window or on the command line.

use std::path::{self, PathBuf};

use boustro_ops::DeviceChoice;

use super::{Recipe, RunConfig};
use crate::{
    DataPaths, Result,
    checkpoint::is_model_name,
    files::roots,
    process::terminal::{quote, quote_path},
};

#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RunRequest {
    /// A bundled name or a file.
    pub recipe: PathBuf,
    /// Changes to the recipe's settings, as `KEY=VALUE`.
    pub changes: Vec<String>,
    /// Settings with several values each, as `KEY=V1,V2`. `out` is then a folder of runs.
    pub grid: Vec<String>,
    /// The model to start from, in place of the recipe's.
    pub from: Option<PathBuf>,
    /// Empty paths mean the bundled photos.
    pub data: DataPaths,
    pub out: PathBuf,
}

impl RunRequest {
    pub fn config(&self) -> Result<RunConfig> {
        let mut recipe = Recipe::open_for(&self.recipe, self.from.as_deref())?;
        recipe.change(&self.changes)?;
        let usual_start = Some(&recipe.run.from).filter(|from| !from.is_empty()).map(PathBuf::from);
        let name = self.recipe.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(RunConfig {
            version: RunConfig::VERSION,
            name,
            from: self.from.clone().or(usual_start),
            data: self.data.clone(),
            recipe,
        })
    }

    /// The same run as a command for this platform's shell.
    pub fn command_line(&self, device: DeviceChoice) -> String {
        let DataPaths { data, features, captions, images, caption_column } = &self.data;
        let mut words: Vec<_> = data.iter().map(|path| quote_path(path)).collect();
        words.extend((self.data == DataPaths::default()).then(|| "--bundled".to_owned()));
        let paths = [
            ("--features", features.as_ref()),
            ("--captions", captions.as_ref()),
            ("--images", images.as_ref()),
            ("--recipe", Some(&self.recipe)),
            ("--from", self.from.as_ref()),
            ("--out", Some(&self.out)),
        ];
        let flags = paths.into_iter().filter_map(|(flag, path)| Some((flag, quote_path(path?))));
        let flags =
            flags.chain(caption_column.iter().map(|name| ("--caption-column", quote(name))));
        let flags = flags.chain(self.changes.iter().map(|change| ("--set", quote(change))));
        let flags = flags.chain(self.grid.iter().map(|axis| ("--grid", quote(axis))));
        let device = (device != Default::default()).then(|| ("--device", device.flag().to_owned()));
        words.extend(flags.chain(device).map(|(flag, value)| format!("{flag} {value}")));
        format!("boustro train {}", words.join(" "))
    }
}

impl RunConfig {
    /// Fails if the data or the starting model is outside a server's roots.
    pub fn check_paths(&self) -> Result<()> {
        let from = self.from.iter().filter(|from| !is_model_name(from));
        self.data.all().chain(from).try_for_each(|path| roots::check(path))
    }

    /// Makes the paths absolute, because the run may be resumed from another folder.
    pub(super) fn with_absolute_paths(mut self) -> Self {
        let from = self.from.iter_mut().filter(|from| !is_model_name(from));
        for path in self.data.all_mut().chain(from) {
            *path = path::absolute(&*path).unwrap_or_else(|_| path.clone());
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_starting_model_s_name_is_stored_as_it_is_and_its_path_as_an_absolute_one() {
        let stored = |from: &str| {
            let (recipe, from) = ("fine-tune".into(), Some(from.into()));
            let request = RunRequest { recipe, from, ..RunRequest::default() };
            request.config().unwrap().with_absolute_paths().from.unwrap()
        };
        for name in ["cblstm", "smolvlm-256m", "HuggingFaceTB/SmolVLM-500M-Instruct"] {
            assert_eq!(stored(name).as_os_str(), name);
        }
        assert_eq!(stored("runs/first"), path::absolute("runs/first").unwrap());
    }
}
