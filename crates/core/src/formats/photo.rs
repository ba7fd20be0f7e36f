//! Decodes JPEG, PNG and WebP photos, recognised by content and not by extension.

use std::io::Cursor;

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageReader, Rgb, RgbImage, metadata::Orientation,
};

use super::{FileKind, limits, recognise};
use crate::{Error, Result};

/// The photo upright, as 8-bit RGB. What is transparent becomes white.
pub fn decode(bytes: &[u8]) -> Result<RgbImage> {
    let mut decoder = decoder(bytes)?;
    if is_jpeg(bytes) {
        check_end_marker(bytes)?;
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut photo = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    photo.apply_orientation(orientation);
    if !photo.has_alpha() {
        return Ok(photo.into_rgb8());
    }
    let photo = photo.into_rgba8();
    Ok(RgbImage::from_fn(photo.width(), photo.height(), |x, y| {
        let [red, green, blue, alpha] = photo[(x, y)].0.map(u32::from);
        Rgb([red, green, blue].map(|value| (255 - ((255 - value) * alpha + 127) / 255) as u8))
    }))
}

/// Finds what [`decode`] would refuse, short of decoding a JPEG's pixels.
pub fn check(bytes: &[u8]) -> Result<()> {
    if is_jpeg(bytes) {
        decoder(bytes).and_then(|_| check_end_marker(bytes))
    } else {
        decode(bytes).map(drop)
    }
}

fn is_jpeg(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\xff\xd8")
}

/// The upright width and height, from the header alone.
pub fn size(bytes: &[u8]) -> Result<[u32; 2]> {
    use Orientation::*;
    let mut decoder = decoder(bytes)?;
    let (width, height) = decoder.dimensions();
    Ok(match decoder.orientation() {
        Ok(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) => [height, width],
        _ => [width, height],
    })
}

fn decoder(bytes: &[u8]) -> Result<impl ImageDecoder> {
    match recognise(bytes)? {
        FileKind::Photo => {}
        kind => return Err(kind.instead_of("a photo")),
    }
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let decoder = reader.into_decoder().map_err(undecodable)?;
    let (width, height) = decoder.dimensions();
    limits::PHOTO_SIDE.check(width.max(height))?;
    if limits::PHOTO_PIXELS.check(u64::from(width) * u64::from(height))? == 0 {
        return Err(Error::damaged("the photo has no pixels"));
    }
    Ok(decoder)
}

fn undecodable(error: ImageError) -> Error {
    match error {
        ImageError::Unsupported(_) | ImageError::Limits(_) => Error::new(
            format!("the photo cannot be decoded ({error})"),
            "Save it again as an ordinary JPEG or PNG",
        ),
        _ => Error::damaged(error.to_string().trim()),
    }
}

/// Checks that a JPEG reaches its end marker, because the decoder would silently fill a truncated
/// one with grey. It walks from marker to marker, since a thumbnail has an end marker too, and
/// phones append video after the real one.
fn check_end_marker(jpeg: &[u8]) -> Result<()> {
    let mut position = 2;
    while let Some(skipped) = jpeg.get(position..).and_then(|rest| memchr::memchr(0xff, rest)) {
        position += skipped + 1;
        match jpeg[position..] {
            [0xd9, ..] => return Ok(()),
            [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
            [_, high, low, ..] => position += 1 + usize::from(u16::from_be_bytes([high, low])),
            _ => break,
        }
    }
    Err(Error::damaged("the JPEG stops before its end marker"))
}
