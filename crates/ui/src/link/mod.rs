//! A link: the view, data, model, image and settings that the explorer shows or should show.

#[cfg(any(test, target_arch = "wasm32"))]
mod fragment;

use boustro_core::{DecodeOptions, Error, ImageId, Result};

use super::{
    Mark,
    state::{SearchSettings, Source, SystemChoice, View},
};

/// What is `None` has its default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Link {
    pub view: Option<View>,
    /// `bundled`, `own` for a site's or a server's data, a path on a server, or `files` for others.
    pub data: Option<String>,
    pub model: Option<String>,
    pub image: Option<ImageId>,
    pub settings: SearchSettings,
    pub mark: Mark,
    /// Whose captions the Endings view shows.
    pub examined: Option<Source>,
    /// A and B of the Compare view.
    pub systems: [Option<SystemChoice>; 2],
}

impl Link {
    pub fn validate(&self) -> Result<()> {
        DecodeOptions { lambda: self.settings.lambda, ..DecodeOptions::default() }.validate()?;
        self.systems.iter().flatten().try_for_each(|system| system.options.validate())?;
        let mut beams = self
            .systems
            .iter()
            .flatten()
            .map(|system| system.options.beam)
            .chain(self.settings.beam);
        beams.try_for_each(|beam| Error::unless_within("the explorer's beam size", beam, 1..=8))
    }
}
