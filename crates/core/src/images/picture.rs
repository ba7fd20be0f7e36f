//! Photos as plain RGB pixels: scaling them for the screen, and encoding them as JPEG.

use std::io;

use fast_image_resize::{
    PixelType, Resizer,
    images::{Image, ImageRef},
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
    let source =
        ImageRef::new(width, height, &photo, PixelType::U8x3).expect("the buffer is the photo's");
    let mut small = Image::new(size[0], size[1], PixelType::U8x3);
    Resizer::new().resize(&source, &mut small, None).expect("both have one pixel type");
    Picture { size: size.map(|length| length as usize), rgb: small.into_vec() }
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
