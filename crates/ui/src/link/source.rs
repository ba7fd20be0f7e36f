//! A model or a results file as a link names it.
//!
//! A [`Source`] names a file by its position among the open ones, which means nothing after a
//! reload. A link names it by its path.

use std::path::PathBuf;

use boustro_engine::{ModelSource, Opened};

use crate::state::Source;

#[derive(Debug, Clone, PartialEq)]
pub enum LinkedSource {
    OpenModel,
    /// By its place in `bundled_names`.
    Bundled(usize),
    /// With the hash of its content, because a run rewrites its checkpoints.
    Model(u64, PathBuf),
    /// With the number of times that the same path had been opened before.
    Results(usize, PathBuf),
}

impl LinkedSource {
    #[cfg(any(test, target_arch = "wasm32"))]
    pub(crate) fn of(source: Source, opened: &Opened) -> Option<Self> {
        Some(match source {
            Source::OpenModel => Self::OpenModel,
            Source::Bundled(index) => Self::Bundled(index),
            Source::AddedModel(index) => {
                let model = opened.added_models.get(index)?;
                match model.source {
                    ModelSource::Bundled(index) => Self::Bundled(index),
                    ModelSource::File(hash) => Self::Model(hash, model.path.clone()),
                }
            }
            Source::Results(index) => {
                let path = opened.results_paths.get(index)?;
                let earlier = opened.results_paths[..index].iter().filter(|it| *it == path);
                Self::Results(earlier.count(), path.clone())
            }
        })
    }

    /// `None` if it is a file that is not open.
    pub(crate) fn find(&self, opened: &Opened) -> Option<Source> {
        match self {
            Self::OpenModel => Some(Source::OpenModel),
            Self::Bundled(index) => Some(Source::Bundled(*index)),
            Self::Model(hash, path) => {
                let mut models = opened.added_models.iter();
                models
                    .rposition(|it| it.source == ModelSource::File(*hash) && it.path == *path)
                    .map(Source::AddedModel)
            }
            Self::Results(earlier, path) => {
                let paths = opened.results_paths.iter().enumerate();
                let (index, _) = paths.filter(|(_, it)| *it == path).nth(*earlier)?;
                Some(Source::Results(index))
            }
        }
    }
}
