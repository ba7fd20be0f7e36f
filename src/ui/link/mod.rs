//! A place in the explorer.

#[cfg(any(test, target_arch = "wasm32"))]
mod fragment;

use super::{View, flows::Mark};
use crate::{DecodeOptions, Error, ImageId, Result};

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
}

impl Link {
    pub fn validate(&self) -> Result<()> {
        DecodeOptions { lambda: self.lambda, ..DecodeOptions::default() }.validate()?;
        Error::unless_within("the explorer's beam size", self.beam.unwrap_or(1), 1..=8)
    }
}
