//! The photos inside the program, with their regions and model-labelled captions.

use super::Dataset;
use crate::{Result, files::Bytes};

/// The photo that the explorer opens first. It was chosen because the two flows disagree about it.
pub const FEATURED_PHOTO: &str = "polar-bear.jpg";

impl Dataset {
    /// The photos that come with Boustro.
    pub fn bundled() -> Result<Self> {
        if cfg!(target_arch = "wasm32") {
            return Self::published(super::BUNDLED_FOLDER.as_ref());
        }
        let files =
            boustro_assets::PHOTOS.iter().map(|&(name, bytes)| (name.into(), Bytes::new(bytes)));
        Self::from_memory("bundled photos", files.collect())
    }
}
