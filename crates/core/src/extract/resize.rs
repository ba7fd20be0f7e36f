//! Resizes a photo to a network's square input, as Pillow does, and normalises its pixels.

use boustro_ops::{Device, Tensor};
use fast_image_resize::FilterType;
use image::RgbImage;

use crate::{Error, Result, images::picture::resample};

/// RGB bytes, row by row.
pub struct ResizedPhoto(Vec<u8>);

impl ResizedPhoto {
    /// Resizes a photo to `side` by `side`, whatever its aspect ratio.
    pub fn new(photo: &RgbImage, side: usize, filter: FilterType) -> Result<Self> {
        Ok(Self(resize(photo, [side as u32; 2], filter)?.into_raw()))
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

/// Resizes a photo to a width and a height, antialiased as in Pillow.
pub fn resize(photo: &RgbImage, [width, height]: [u32; 2], filter: FilterType) -> Result<RgbImage> {
    if photo.is_empty() {
        return Err(Error::new("the photo has no pixels", "Use another photo"));
    }
    // Each pass rounds to bytes, so their order changes the features. Pillow resizes the width
    // first, while this resizer, in one call, would resize the height first.
    Ok(resample(&resample(photo, [width, photo.height()], filter), [width, height], filter))
}
