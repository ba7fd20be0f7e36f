//! SmolVLM's vision tower as an extractor. Its regions are the image tokens that the decoder reads,
//! one for each cell of a grid.
//!
//! The photo is one tile, as with `do_image_splitting=False` in `transformers`.

use boustro_ops::{Device, Linear};
use fast_image_resize::FilterType::Lanczos3;
use image::RgbImage;

use super::{
    Networks, Views, pooling,
    resize::{ResizedPhoto, resize},
    siglip::{Shape, Siglip},
    weights::Weights,
};
use crate::{
    Regions, Result,
    pretrained::{Files, Preprocessing},
};

pub struct Tower {
    preprocessing: Preprocessing,
    siglip: Siglip,
    /// Cells along each side of the photo.
    cells: usize,
    /// Patches along each side of a cell.
    scale: usize,
    projection: Linear,
}

impl Tower {
    pub fn new(files: &Files, device: &Device) -> Result<Self> {
        let (config, stored) = (&files.config, files.weights()?);
        let (vision, scale) = (&config.vision_config, config.scale_factor);
        let shape = Shape {
            patches: vision.patches_per_side(),
            patch_size: vision.patch_size,
            width: vision.hidden_size,
            hidden: vision.intermediate_size,
            heads: vision.num_attention_heads,
            layers: vision.num_hidden_layers,
            epsilon: vision.layer_norm_eps,
        };
        let read = |name: &str, shape: &[usize]| stored.get(name, shape);
        let model = Weights::new(&read, device).at("model");
        let projection = model.stored(
            "connector.modality_projection.proj.weight",
            &[config.text_config.hidden_size, scale * scale * shape.width],
        )?;
        Ok(Self {
            preprocessing: files.preprocessing.clone(),
            projection: Linear::frozen(&projection, None, device)?,
            siglip: Siglip::new(&model, shape)?,
            cells: config.grid_side(),
            scale,
        })
    }

    /// The pixel shuffle: the patches of the first cell, row by row, then those of the second, and
    /// so on.
    fn patches_by_cell(&self) -> impl Iterator<Item = u32> {
        let Self { cells, scale, .. } = *self;
        (0..cells * cells).flat_map(move |cell| {
            (0..scale * scale).map(move |patch| {
                let row = cell / cells * scale + patch / scale;
                let column = cell % cells * scale + patch % scale;
                (row * cells * scale + column) as u32
            })
        })
    }
}

impl Networks for Tower {
    /// The processor resizes twice, even a small photo, and each time rounds to bytes.
    fn views(&self, photo: &RgbImage) -> Result<Views> {
        let Preprocessing { longest_edge, side, .. } = self.preprocessing;
        let large = longest_edge.map(|edge| resize(photo, scaled_size(photo, edge), Lanczos3));
        let large = large.transpose()?;
        Ok(vec![ResizedPhoto::new(large.as_ref().unwrap_or(photo), side as usize, Lanczos3)?])
    }

    fn regions(&self, views: &Views, device: &Device) -> Result<Regions> {
        let Preprocessing { mean, deviation, .. } = self.preprocessing;
        let patches = self.siglip.patches(&views[0].normalised(mean, deviation, device)?)?;
        let cells = patches
            .select_rows(self.patches_by_cell())?
            .with_columns(self.scale.pow(2) * patches.columns())?;
        let tokens = self.projection.forward(&cells)?;
        let places = pooling::grid(self.cells);
        Ok(Regions { features: tokens.download()?, width: tokens.columns(), places })
    }
}

/// The size at which the longer side is `longest`. The other is rounded down, and then up to an
/// even number. The arithmetic is that of `transformers`, whose rounding errors count here.
fn scaled_size(photo: &RgbImage, longest: u32) -> [u32; 2] {
    let aspect_ratio = f64::from(photo.width()) / f64::from(photo.height());
    let even = |length: f64| (length as u32).min(longest).next_multiple_of(2).max(1);
    if photo.width() >= photo.height() {
        [longest, even(f64::from(longest) / aspect_ratio)]
    } else {
        [even(f64::from(longest) * aspect_ratio), longest]
    }
}
