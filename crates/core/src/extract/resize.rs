//! Resizes a photo to a network's square input, as Pillow does, and normalises its pixels.

use boustro_ops::{Device, Tensor};
use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{Image, ImageRef},
};
use image::RgbImage;

use crate::{Error, Result};

/// RGB bytes, row by row.
pub struct ResizedPhoto(Vec<u8>);

impl ResizedPhoto {
    /// Resizes a photo to `side` by `side`, whatever its aspect ratio, antialiased as in Pillow.
    pub fn new(photo: &RgbImage, side: usize, filter: FilterType) -> Result<Self> {
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        let resize = |pixels: &[u8], width, height| {
            let source = ImageRef::new(width, photo.height(), pixels, PixelType::U8x3).ok()?;
            let mut target = Image::new(side as u32, height, PixelType::U8x3);
            Resizer::new().resize(&source, &mut target, &options).ok()?;
            (!pixels.is_empty()).then(|| target.into_vec())
        };
        // Each pass rounds to bytes, so their order changes the features. Pillow resizes the width
        // first, while this resizer, in one call, would resize the height first.
        let narrowed = resize(photo, photo.width(), photo.height());
        let square = narrowed.and_then(|pixels| resize(&pixels, side as u32, side as u32));
        square.map(Self).ok_or_else(|| Error::new("the photo has no pixels", "Use another photo"))
    }

    /// `[side · side, 3]`: `(value / 255 − mean) / deviation`
    pub fn normalised(
        &self,
        mean: [f32; 3],
        deviation: [f32; 3],
        device: &Device,
    ) -> Result<Tensor> {
        let (pixels, _) = self.0.as_chunks::<3>();
        let values = pixels.iter().flat_map(|pixel| {
            [0, 1, 2].map(|channel| {
                (f32::from(pixel[channel]) / 255.0 - mean[channel]) / deviation[channel]
            })
        });
        Tensor::new(values.collect(), 3, device)
    }
}
