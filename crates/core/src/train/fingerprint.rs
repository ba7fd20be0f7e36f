//! Hashes of a run's data, so that it cannot resume on other data unnoticed.
//!
//! They depend on content only, so the data may move, or be converted without loss.

use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    data::{Hooks, TrainingData},
    examples::Examples,
};
use crate::{
    Error, Result, advice,
    checkpoint::{LAST, read_progress},
    files::Bytes,
};

/// How many images are hashed between two checks for cancellation.
const IMAGES_AT_ONCE: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The training images' ids and captions.
    #[serde(rename = "data_fingerprint")]
    captions: String,
    /// The training images' features. Older checkpoints lack this and `validation`.
    #[serde(rename = "features_fingerprint", default)]
    features: Option<String>,
    /// The val images' ids, captions and features.
    #[serde(rename = "val_fingerprint", default)]
    validation: Option<String>,
}

impl Fingerprint {
    /// Reads the features of all `training` and `validation` images.
    pub fn of(
        data: &TrainingData,
        examples: &Examples,
        [training, validation]: [&[usize]; 2],
        hooks: &Hooks<'_>,
    ) -> Result<Self> {
        let mut validation_hash = hash_features(data, validation, hooks)?;
        for image in validation.iter().map(|&index| &data.catalog().images[index]) {
            validation_hash.update(serde_json::json!([image.id, image.texts()]).to_string());
        }
        let hex = |hash: Sha256| Some(format!("{:x}", hash.finalize()));
        Ok(Self {
            captions: examples.fingerprint(data.catalog()),
            features: hex(hash_features(data, training, hooks)?),
            validation: hex(validation_hash),
        })
    }

    /// A short text that differs between runs on different data.
    pub fn digest(&self) -> String {
        let parts = serde_json::json!([self.captions, self.features, self.validation]);
        format!("{:.8x}", Sha256::digest(parts.to_string()))
    }

    /// Fails, naming the part, if the data differs from what the run `saved`.
    pub fn check_against(&self, saved: &Self) -> Result<()> {
        let differs = |now: &Option<_>, then: &Option<_>| then.is_some() && now != then;
        let part = if self.captions != saved.captions {
            "the training images or captions have"
        } else if differs(&self.features, &saved.features) {
            "the training images' features have"
        } else if differs(&self.validation, &saved.validation) {
            // Scores on another split cannot be compared with that of the best checkpoint.
            "the val split has"
        } else {
            return Ok(());
        };
        Err(Error::new(format!("{part} changed since the run began"), advice::RESTORE_OR_START))
    }
}

/// [`Fingerprint::digest`] from a run's last checkpoint, for a run whose log does not state it.
pub fn saved_data_digest(run: &Path) -> Option<String> {
    let progress = read_progress(&Bytes::open(&run.join(LAST)).ok()?)?;
    Some(serde_json::from_str::<Fingerprint>(&progress).ok()?.digest())
}

fn hash_features(data: &TrainingData, images: &[usize], hooks: &Hooks<'_>) -> Result<Sha256> {
    // Another CPU extracts slightly different numbers, so there the photo itself is hashed.
    let hash_image = |&index: &usize| match data.comes_from_photo(index) {
        true => Ok(Sha256::digest(&*data.dataset.photo_file(index)?)),
        false => Ok(Sha256::digest(bytemuck::cast_slice(&data.regions(index)?.features))),
    };
    let mut hash = Sha256::new();
    for batch in images.chunks(IMAGES_AT_ONCE) {
        hooks.check_cancelled()?;
        let hashes: Vec<Result<_>> = batch.par_iter().map(hash_image).collect();
        for image_hash in hashes {
            hash.update(image_hash?);
        }
    }
    Ok(hash)
}
