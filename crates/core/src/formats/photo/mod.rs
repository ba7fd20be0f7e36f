//! Decodes photos, recognised by content and not by extension. A web page decodes only JPEG, PNG
//! and WebP.

#[cfg(not(target_arch = "wasm32"))]
mod frame;
#[cfg(not(target_arch = "wasm32"))]
mod heif;
mod jpeg;

use std::{fmt::Display, io::Cursor};

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageReader, Rgb, RgbImage, metadata::Orientation,
};

use super::{FileKind, catch_panic, limits, recognise};
use crate::{Error, Result};

/// The photo upright, as 8-bit RGB. What is transparent becomes white.
pub fn decode(bytes: &[u8]) -> Result<RgbImage> {
    let photo = catch_panic(|| upright(bytes))?;
    if !photo.has_alpha() {
        return Ok(photo.into_rgb8());
    }
    let photo = photo.into_rgba8();
    Ok(RgbImage::from_fn(photo.width(), photo.height(), |x, y| {
        let [red, green, blue, alpha] = photo[(x, y)].0.map(u32::from);
        Rgb([red, green, blue].map(|value| (255 - ((255 - value) * alpha + 127) / 255) as u8))
    }))
}

fn upright(bytes: &[u8]) -> Result<DynamicImage> {
    if is_heif(bytes) {
        return heif::decode(bytes);
    }
    let decoder = decoder(bytes)?;
    if is_jpeg(bytes)
        && let Some(completed) = jpeg::completed(bytes)?
    {
        return turned(self::decoder(&completed)?);
    }
    turned(decoder)
}

fn turned(mut decoder: impl ImageDecoder) -> Result<DynamicImage> {
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut photo = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}

/// Finds what [`decode`] would refuse, short of decoding all the pixels of a JPEG, HEIC or AVIF.
pub fn check(bytes: &[u8]) -> Result<()> {
    catch_panic(|| match bytes {
        _ if is_jpeg(bytes) => decoder(bytes).and_then(|_| jpeg::completed(bytes)).map(drop),
        _ if is_heif(bytes) => heif::check(bytes),
        _ => upright(bytes).map(drop),
    })
}

fn is_jpeg(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\xff\xd8")
}

/// Whether the first box lists a brand of still pictures. Videos have the same container.
pub(super) fn is_heif(bytes: &[u8]) -> bool {
    let [length, kind, brands @ ..] = bytes.as_chunks::<4>().0 else { return false };
    let mut brands =
        brands.iter().take((u32::from_be_bytes(*length) as usize / 4).saturating_sub(2));
    kind == b"ftyp" && brands.any(|it| [b"mif1", b"heic", b"heix", b"avif"].contains(&it))
}

/// The upright width and height, from the header alone where that is enough.
pub fn size(bytes: &[u8]) -> Result<[u32; 2]> {
    use Orientation::*;
    if is_heif(bytes) {
        return Ok(decode(bytes)?.dimensions().into());
    }
    let mut decoder = catch_panic(|| decoder(bytes))?;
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
    check_size(width, height)?;
    Ok(decoder)
}

fn check_size(width: u32, height: u32) -> Result<()> {
    limits::PHOTO_SIDE.check(width.max(height))?;
    match limits::PHOTO_PIXELS.check(u64::from(width) * u64::from(height))? {
        0 => Err(Error::damaged("the photo has no pixels")),
        _ => Ok(()),
    }
}

fn undecodable(error: ImageError) -> Error {
    match error {
        ImageError::Unsupported(_) | ImageError::Limits(_) => unsupported(error),
        _ => Error::damaged(error.to_string().trim()),
    }
}

fn unsupported(reason: impl Display) -> Error {
    Error::new(
        format!("the photo cannot be decoded ({reason})"),
        "Save it again as an ordinary JPEG or PNG",
    )
}

#[cfg(target_arch = "wasm32")]
mod heif {
    pub fn decode(_: &[u8]) -> crate::Result<image::DynamicImage> {
        Err(super::unsupported("only the desktop program reads HEIC and AVIF"))
    }

    pub fn check(bytes: &[u8]) -> crate::Result<()> {
        decode(bytes).map(drop)
    }
}
