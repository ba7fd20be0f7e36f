//! A place in the explorer.

#[cfg(any(test, target_arch = "wasm32"))]
mod fragment;

use super::{View, flows::Mark};
use crate::{
    DecodeOptions, Error, ImageId, Result,
    engine::{Source, System},
};

/// What is `None` has its default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Link {
    pub view: Option<View>,
    /// `bundled`, `own` for a site's data, or `files` for what the visitor gave.
    pub data: Option<String>,
    pub model: Option<String>,
    pub image: Option<ImageId>,
    pub lambda: Option<f32>,
    pub beam: Option<usize>,
    pub mark: Mark,
    /// Whose captions the Endings view shows.
    pub examined: Option<Source>,
    /// A and B of the Compare view.
    pub systems: [Option<System>; 2],
}

impl Link {
    pub fn validate(&self) -> Result<()> {
        DecodeOptions { lambda: self.lambda, ..DecodeOptions::default() }.validate()?;
        self.systems.iter().flatten().try_for_each(|system| system.options.validate())?;
        let mut beams =
            self.systems.iter().flatten().map(|system| system.options.beam).chain(self.beam);
        beams.try_for_each(|beam| Error::unless_within("the explorer's beam size", beam, 1..=8))
    }
}
