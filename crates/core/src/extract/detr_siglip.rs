//! The extractor `detr-siglip-1`, which `docs/photos.md` defines.
//!
//! The regions are the objects that DETR detects, and the cells of a 3×3 grid. A region's feature
//! is the mean of SigLIP's patch features inside its box.

use boustro_ops::Device;
use fast_image_resize::FilterType;
use image::RgbImage;

use super::{
    Networks, Views, WIDTH,
    detr::{Detr, read_labels},
    pooling,
    resize::ResizedPhoto,
    siglip::{BASE_224, Siglip},
    sources::ModelFiles,
    weights::WeightFile,
};
use crate::{InFile, Regions, Result};

pub struct DetrSiglip {
    detr: Detr,
    siglip: Siglip,
}

impl DetrSiglip {
    pub fn new(files: &ModelFiles, device: &Device) -> Result<Self> {
        let labels = read_labels(&files.detr_config).in_file(&files.detr_config)?;
        let (detr, siglip) = rayon::join(
            || WeightFile::open(&files.detr)?.build(device, |it| Detr::new(it, labels)),
            || WeightFile::open(&files.siglip)?.build(device, |it| Siglip::new(it, BASE_224)),
        );
        Ok(Self { detr: detr.in_file(&files.detr)?, siglip: siglip.in_file(&files.siglip)? })
    }
}

impl Networks for DetrSiglip {
    fn views(&self, photo: &RgbImage) -> Result<Views> {
        // Catmull-Rom is Pillow's bicubic filter.
        let side = BASE_224.patches * BASE_224.patch_size;
        Ok(vec![Detr::resize(photo)?, ResizedPhoto::new(photo, side, FilterType::CatmullRom)?])
    }

    fn regions(&self, views: &Views, device: &Device) -> Result<Regions> {
        let (objects, patches) = rayon::join(
            || self.detr.detect(&views[0]),
            || self.siglip.patches(&views[1].normalised([0.5; 3], [0.5; 3], device)?)?.download(),
        );
        let places = pooling::places(objects?);
        Ok(Regions { features: pooling::features(&patches?, &places), width: WIDTH, places })
    }
}
