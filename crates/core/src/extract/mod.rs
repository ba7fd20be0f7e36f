//! Extractors, which turn a photo into region features: `detr-siglip-1` for the models that Boustro
//! trains, and a pretrained model's own vision tower.

#[cfg(not(target_arch = "wasm32"))]
pub mod batch;
pub mod cache;
mod detr;
mod detr_siglip;
mod kind;
mod layers;
mod pooling;
mod resnet;
mod siglip;
#[cfg(not(target_arch = "wasm32"))]
mod siglip_download;
#[cfg(not(target_arch = "wasm32"))]
mod smolvlm;
pub mod sources;
// The rest of `net` does not compile for a browser.
#[cfg(target_arch = "wasm32")]
#[allow(dead_code, reason = "a browser downloads no extractor")]
#[path = "../net/progress.rs"]
mod progress;
mod resize;
#[cfg(test)]
mod tests;
mod weights;

use std::path::Path;

use boustro_ops::Device;
use image::RgbImage;
pub use kind::ExtractorKind;
#[cfg(test)]
pub(crate) use pooling::grid;
pub use progress::{Progress, Watcher};
use rayon::prelude::*;
pub use sources::DOWNLOAD_BYTES;

use self::{detr_siglip::DetrSiglip, resize::ResizedPhoto, sources::ModelFiles};
#[cfg(not(target_arch = "wasm32"))]
use crate::net::progress;
use crate::{
    Error, InFile, Regions, Result,
    devices::{Devices, Work},
    files::Bytes,
    formats::photo,
};

/// What region packs and checkpoints record as the origin of the usual features.
pub const NAME: &str = "detr-siglip-1";
pub const WIDTH: usize = siglip::BASE_224.width;
/// How the name of a pretrained model's tower starts.
pub(crate) const TOWER_PREFIX: &str = "smolvlm-tower-";

/// Turns photos into the regions that a model reads.
pub struct Extractor {
    name: String,
    networks: Box<dyn Networks>,
    device: Device,
}

/// A photo, resized for each of an extractor's networks.
pub type Views = Vec<ResizedPhoto>;

trait Networks: Send + Sync {
    fn views(&self, photo: &RgbImage) -> Result<Views>;

    fn regions(&self, views: &Views, device: &Device) -> Result<Regions>;
}

impl Extractor {
    /// Whether [`Self::load`] has nothing to download.
    #[doc(hidden)]
    pub fn is_downloaded(folder: Option<&Path>) -> bool {
        ModelFiles::are_present(folder)
    }

    /// Reads the networks of [`NAME`] from `folder`, or else `$BOUSTRO_EXTRACTOR`, or else the
    /// Hugging Face cache. Only the cache is completed by downloading.
    #[doc(hidden)]
    pub fn load(folder: Option<&Path>, devices: &Devices, progress: Watcher<'_>) -> Result<Self> {
        let files = ModelFiles::obtain(folder, progress)?;
        Self::on_fastest(devices, NAME, |device| DetrSiglip::new(&files, device))
    }

    /// The vision tower of a pretrained model.
    #[doc(hidden)]
    #[cfg(not(target_arch = "wasm32"))]
    pub fn tower(files: &crate::pretrained::Files, devices: &Devices) -> Result<Self> {
        let build = |device: &Device| smolvlm::Tower::new(files, device);
        Self::on_fastest(devices, &files.extractor_name(), build)
    }

    fn on_fastest<N: Networks + 'static>(
        devices: &Devices,
        name: &str,
        build: impl Fn(&Device) -> Result<N>,
    ) -> Result<Self> {
        let on = |device: &Device| {
            let networks = Box::new(build(device)?);
            Ok(Self { name: name.to_owned(), networks, device: device.clone() })
        };
        let description = &format!("extracting photos with {name}");
        let work = Work { description, items: 1, fits_cpu: true };
        let device = devices.fastest_for(work, |device| {
            let extractor: Self = on(device)?;
            let views = extractor.views(&RgbImage::new(1, 1))?;
            Ok(move |_| extractor.regions(&views).map(drop))
        });
        devices.build_on(device, on)
    }

    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Reads a photo, and computes its regions. That takes up to some seconds, so keep them.
    pub fn extract_file(&self, path: impl AsRef<Path>) -> Result<Regions> {
        let path = path.as_ref();
        self.regions(&self.views(&photo::decode(&Bytes::open(path)?).in_file(path)?)?)
    }

    /// A photo's regions do not depend on the others in its batch.
    #[doc(hidden)]
    pub fn extract(&self, photos: &[RgbImage]) -> Result<Vec<Regions>> {
        photos.par_iter().map(|photo| self.regions(&self.views(photo)?)).collect()
    }

    #[doc(hidden)]
    pub fn views(&self, photo: &RgbImage) -> Result<Views> {
        self.networks.views(photo)
    }

    #[doc(hidden)]
    pub fn regions(&self, views: &Views) -> Result<Regions> {
        let _span = tracing::info_span!("extract").entered();
        let regions = self.networks.regions(views, &self.device)?;
        if !regions.features.iter().all(|value| value.is_finite()) {
            return Err(Error::new(
                format!("the weights of {} give features that are not numbers", self.name),
                "Delete their files, and download them again with `boustro get`",
            ));
        }
        Ok(regions)
    }
}
