//! A link: the view, data, model, image and settings that the explorer shows or should show.

#[cfg(any(test, target_arch = "wasm32"))]
mod fragment;
mod source;

use boustro_core::{DecodeOptions, Error, ImageId, Result, Split};

pub use self::source::LinkedSource;
use super::{
    Mark,
    state::{MOST_PATTERN_CHARACTERS, SearchSettings, View},
    widgets::prompt_field::MOST_PROMPT_CHARACTERS,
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
    /// The words that Flows writes the image's caption around, as they were typed.
    pub fill: Option<String>,
    /// Whose captions the Endings view or "Find failures" shows.
    pub examined: Option<LinkedSource>,
    /// A and B of the Compare view.
    pub systems: [Option<(LinkedSource, DecodeOptions)>; 2],
    /// Whether Compare shows the blind test.
    pub is_blind: bool,
}

impl Link {
    pub(crate) const FILES: &str = "files:";

    /// The models and results files that it names, besides the open model.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &LinkedSource> {
        self.examined.iter().chain(self.systems.iter().flatten().map(|(source, _)| source))
    }

    pub fn validate(&self) -> Result<()> {
        let SearchSettings { lambda, max_length, ref prompt, .. } = self.settings;
        DecodeOptions { lambda, max_length, ..DecodeOptions::default() }.validate()?;
        let length = prompt.as_ref().map_or(0, |prompt| prompt.chars().count());
        Error::unless_within("the length of the prompt", length, 0..=MOST_PROMPT_CHARACTERS)?;
        self.systems.iter().flatten().try_for_each(|(_, options)| options.validate())?;
        let length = self.fill.as_ref().map_or(0, |fill| fill.chars().count());
        Error::unless_within("the length of the pattern", length, 0..=MOST_PATTERN_CHARACTERS)?;
        let mut beams = self
            .systems
            .iter()
            .flatten()
            .map(|(_, options)| options.beam)
            .chain(self.settings.beam);
        beams.try_for_each(|beam| Error::unless_within("the explorer's beam size", beam, 1..=8))
    }
}
