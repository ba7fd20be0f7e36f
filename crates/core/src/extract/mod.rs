//! The feature extractor `detr-siglip-1`, which turns a photo into region features.
//! `docs/photos.md` defines it.
//!
//! The regions are the objects that DETR detects, and the cells of a 3×3 grid. A region's feature
//! is the mean of SigLIP's patch features inside its box.

#[cfg(not(target_arch = "wasm32"))]
pub mod batch;
pub mod cache;
mod detr;
mod layers;
mod pooling;
mod resnet;
mod siglip;
pub mod sources;
// The rest of `net` does not compile for a browser.
#[cfg(target_arch = "wasm32")]
#[allow(dead_code, reason = "a browser downloads no extractor")]
#[path = "../net/progress.rs"]
mod progress;
mod resize;
#[cfg(test)]
mod tests;
#[cfg(not(target_arch = "wasm32"))]
mod vision_tower;
mod weights;

use std::path::Path;

use boustro_ops::Device;
use image::RgbImage;
pub use progress::{Progress, Watcher};
use rayon::prelude::*;
pub use sources::DOWNLOAD_BYTES;

use self::{
    detr::Detr, resize::ResizedPhoto, siglip::Siglip, sources::ModelFiles, weights::WeightFile,
};
#[cfg(not(target_arch = "wasm32"))]
use crate::net::progress;
use crate::{Error, InFile, Regions, Result, devices::Devices};

/// What region packs and checkpoints record as the origin of these features.
pub const NAME: &str = "detr-siglip-1";
pub const WIDTH: usize = 768;

pub struct Extractor {
    detr: Detr,
    siglip: Siglip,
    device: Device,
}

/// A photo resized for each of the two networks.
pub struct Views {
    detr: ResizedPhoto,
    siglip: ResizedPhoto,
}

impl Views {
    fn of(photo: &RgbImage) -> Result<Self> {
        Ok(Self { detr: Detr::resize(photo)?, siglip: Siglip::resize(photo)? })
    }
}

impl Extractor {
    /// Whether [`Self::load`] has nothing to download.
    pub fn is_downloaded(folder: Option<&Path>) -> bool {
        ModelFiles::are_present(folder)
    }

    /// Reads the networks from `folder`, or else `$BOUSTRO_EXTRACTOR`, or else the Hugging Face
    /// cache. Only the cache is completed by downloading.
    pub fn load(folder: Option<&Path>, devices: &Devices, progress: Watcher<'_>) -> Result<Self> {
        let files = ModelFiles::obtain(folder, progress)?;
        let device = devices.fastest_for("extracting photos", |device| {
            let (extractor, views) = (Self::on(device, &files)?, Views::of(&RgbImage::new(1, 1))?);
            Ok(move || extractor.regions(&views).map(drop))
        });
        Self::on(&device, &files)
    }

    fn on(device: &Device, files: &ModelFiles) -> Result<Self> {
        let labels = detr::read_labels(&files.detr_config).in_file(&files.detr_config)?;
        let (detr, siglip) = rayon::join(
            || {
                Detr::new(&WeightFile::open(&files.detr)?.root(device)?, labels)
                    .in_file(&files.detr)
            },
            || Siglip::new(&WeightFile::open(&files.siglip)?.root(device)?).in_file(&files.siglip),
        );
        Ok(Self { detr: detr?, siglip: siglip?, device: device.clone() })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A photo's regions do not depend on the others in its batch.
    pub fn extract(&self, photos: &[RgbImage]) -> Result<Vec<Regions>> {
        photos.par_iter().map(|photo| self.regions(&Views::of(photo)?)).collect()
    }

    pub fn regions(&self, views: &Views) -> Result<Regions> {
        let _span = tracing::info_span!("extract").entered();
        let (objects, patches) =
            rayon::join(|| self.detr.detect(&views.detr), || self.siglip.patches(&views.siglip));
        let places = pooling::places(objects?);
        let features = pooling::features(&patches?, &places);
        if !features.iter().all(|value| value.is_finite()) {
            return Err(Error::new(
                "the extractor's weights give features that are not numbers",
                "Delete its files and run `boustro get extractor`",
            ));
        }
        Ok(Regions { features, width: WIDTH, places })
    }
}
