//! Photos as plain RGB pixels: scaling them for the screen, and encoding them as JPEG.

use std::io;

use fast_image_resize::{
    FilterType, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::U8x3,
};
use image::{ExtendedColorType, ImageEncoder, RgbImage, codecs::jpeg::JpegEncoder};
use serde::{Deserialize, Serialize};

use crate::Result;

/// The longest side of a thumbnail, in pixels.
pub const THUMBNAIL_SIDE: u32 = 400;
/// The longest side of a photo that is shown large.
pub const PHOTO_SIDE: u32 = 1600;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// Width and height.
    pub size: [usize; 2],
    /// `[height, width, 3]`
    #[serde(with = "serde_bytes")]
    pub rgb: Vec<u8>,
}

impl From<RgbImage> for Picture {
    fn from(photo: RgbImage) -> Self {
        Self { size: [photo.width() as usize, photo.height() as usize], rgb: photo.into_raw() }
    }
}

/// Scales a photo down until its longest side is at most `side`.
pub fn shrink(photo: RgbImage, side: u32) -> Picture {
    let (width, height) = photo.dimensions();
    let longest = width.max(height);
    if longest <= side {
        return photo.into();
    }
    let size = [width, height]
        .map(|length| (u64::from(length) * u64::from(side) / u64::from(longest)).max(1) as u32);
    resample(&photo, size, FilterType::Lanczos3).into()
}

/// Resizes a photo to a width and a height, antialiased.
pub(crate) fn resample(
    photo: &RgbImage,
    [width, height]: [u32; 2],
    filter: FilterType,
) -> RgbImage {
    // With typed images, only the resizer's code for this one kind of pixel is compiled.
    let mut resized = RgbImage::new(width, height);
    let source = TypedImageRef::<U8x3>::from_buffer(photo.width(), photo.height(), photo);
    let target = TypedImage::<U8x3>::from_buffer(width, height, &mut resized);
    let (source, mut target) = source.ok().zip(target.ok()).expect("the buffers fit their sizes");
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
    Resizer::new().resize_typed(&source, &mut target, &options).expect("nothing is cropped");
    resized
}

pub fn as_jpeg(picture: &Picture) -> Result<Vec<u8>> {
    jpeg_of_quality(picture, 90)
}

/// About two thirds the size, for a picture that is only sent to be shown.
pub fn as_preview_jpeg(picture: &Picture) -> Result<Vec<u8>> {
    jpeg_of_quality(picture, 80)
}

fn jpeg_of_quality(picture: &Picture, quality: u8) -> Result<Vec<u8>> {
    let mut jpeg = Vec::new();
    let [width, height] = picture.size.map(|side| side as u32);
    let encoder = JpegEncoder::new_with_quality(&mut jpeg, quality);
    encoder
        .write_image(&picture.rgb, width, height, ExtendedColorType::Rgb8)
        .map_err(io::Error::other)?;
    Ok(jpeg)
}
