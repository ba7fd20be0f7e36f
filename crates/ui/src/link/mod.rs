//! A link: the view, data, model, image and settings that the explorer shows or should show.

#[cfg(any(test, target_arch = "wasm32"))]
mod fragment;
mod source;

use boustro_core::{DecodeOptions, Error, ImageId, Result, Split};

pub use self::source::LinkedSource;
use super::{
    Mark,
    state::{SearchSettings, View},
};

/// What is `None` has its default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Link {
    pub view: Option<View>,
    /// `bundled`, `own` for a site's or a server's data, a path on a server, or else
    /// [`Self::FILES`] and the hash of its image ids.
    pub data: Option<String>,
    pub model: Option<String>,
    /// The split that the view shows. The inner `None` stands for all images.
    pub split: Option<Option<Split>>,
    pub image: Option<ImageId>,
    pub settings: SearchSettings,
    pub mark: Mark,
    /// Whose captions the Endings view or "Find failures" shows.
    pub examined: Option<LinkedSource>,
    /// A and B of the Compare view.
    pub systems: [Option<(LinkedSource, DecodeOptions)>; 2],
}

impl Link {
    pub(crate) const FILES: &str = "files:";

    /// The models and results files that it names, besides the open model.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &LinkedSource> {
        self.examined.iter().chain(self.systems.iter().flatten().map(|(source, _)| source))
    }

    pub fn validate(&self) -> Result<()> {
        DecodeOptions { lambda: self.settings.lambda, ..DecodeOptions::default() }.validate()?;
        self.systems.iter().flatten().try_for_each(|(_, options)| options.validate())?;
        let mut beams = self
            .systems
            .iter()
            .flatten()
            .map(|(_, options)| options.beam)
            .chain(self.settings.beam);
        beams.try_for_each(|beam| Error::unless_within("the explorer's beam size", beam, 1..=8))
    }
}
