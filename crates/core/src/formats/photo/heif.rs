//! HEIC and AVIF photos. Both are a HEIF container whose picture is one compressed video frame, or
//! a grid of them. This file assembles the picture, and `frame` decodes the frames.

use gamut_isobmff::{
    CleanAperture, ColourInformation, ImageGrid, IsoBmffImage, Item, NclxColr, PropertyKind,
};
use image::{DynamicImage, RgbImage, imageops};
use rayon::prelude::*;

use super::{check_size, frame::Frame, unsupported};
use crate::{Error, Result, formats::catch_panic};

/// The photo upright. The container's rotation counts, and EXIF's only repeats it.
pub fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let file = gamut_isobmff::read(bytes).map_err(Error::damaged)?;
    let primary = item(&file, file.primary_item_id)?;
    let mut photo = DynamicImage::from(pixels(&file, primary)?);
    // The HEVC decoder refuses a frame without colour, so most HEIC photos stay opaque.
    let alpha = alpha_of(&file, primary).and_then(|alpha| pixels(&file, alpha).ok());
    if let Some(alpha) = alpha.filter(|it| it.dimensions() == (photo.width(), photo.height())) {
        let mut rgba = photo.into_rgba8();
        rgba.pixels_mut().zip(alpha.pixels()).for_each(|(pixel, alpha)| pixel[3] = alpha[1]);
        photo = rgba.into();
    }
    for property in properties(primary) {
        photo = match property {
            PropertyKind::CleanAperture(aperture) => cropped(photo, aperture),
            // Quarter turns anticlockwise.
            PropertyKind::Rotation(1) => photo.rotate270(),
            PropertyKind::Rotation(2) => photo.rotate180(),
            PropertyKind::Rotation(3) => photo.rotate90(),
            PropertyKind::Mirror(0) => photo.flipv(),
            PropertyKind::Mirror(_) => photo.fliph(),
            _ => photo,
        };
    }
    Ok(photo)
}

/// Reads the container, which finds a truncated file, and decodes only the first frame.
pub fn check(bytes: &[u8]) -> Result<()> {
    let file = gamut_isobmff::read(bytes).map_err(Error::damaged)?;
    let primary = item(&file, file.primary_item_id)?;
    let first = referenced(primary, b"dimg").first().filter(|_| primary.item_type == *b"grid");
    frame(first.map_or(Ok(primary), |&id| item(&file, id))?, None).map(drop)
}

fn item(file: &IsoBmffImage, id: u32) -> Result<&Item> {
    let found = file.items.iter().find(|item| item.id == id);
    found.ok_or_else(|| Error::damaged("a part of the picture is missing"))
}

fn properties(item: &Item) -> impl Iterator<Item = &PropertyKind> {
    item.properties.iter().map(|property| &property.kind)
}

fn referenced<'a>(item: &'a Item, kind: &[u8; 4]) -> &'a [u32] {
    let reference = item.references.iter().find(|it| it.reference_type == *kind);
    reference.map_or(&[], |reference| &reference.to_item_ids)
}

fn colour(item: &Item) -> Option<NclxColr> {
    properties(item).find_map(|property| match property {
        PropertyKind::Colour(ColourInformation::Nclx(colour)) => Some(*colour),
        _ => None,
    })
}

fn alpha_of<'a>(file: &'a IsoBmffImage, picture: &Item) -> Option<&'a Item> {
    let is_alpha = |property: &PropertyKind| {
        matches!(property, PropertyKind::AuxiliaryType { aux_type, .. }
            if aux_type.ends_with(":alpha") || aux_type == "urn:mpeg:hevc:2015:auxid:1")
    };
    let mut auxiliaries =
        file.items.iter().filter(|it| referenced(it, b"auxl").contains(&picture.id));
    auxiliaries.find(|item| properties(item).any(is_alpha))
}

/// An item's picture, before it is cropped and turned.
fn pixels(file: &IsoBmffImage, picture: &Item) -> Result<RgbImage> {
    if picture.item_type != *b"grid" {
        return frame(picture, None);
    }
    let grid = ImageGrid::parse(&picture.payload).map_err(Error::damaged)?;
    check_size(grid.output_width, grid.output_height)?;
    let (tiles, columns) = (referenced(picture, b"dimg"), usize::from(grid.columns));
    let misfit = || Error::damaged("the tiles do not make up the picture");
    if tiles.len() != columns * usize::from(grid.rows) {
        return Err(misfit());
    }
    let mut canvas = RgbImage::new(grid.output_width, grid.output_height);
    let tile = |&id: &u32| frame(item(file, id)?, colour(picture));
    let mut tile_size = None;
    let batch = 4 * rayon::current_num_threads();
    for (ids, start) in tiles.chunks(batch).zip((0..).step_by(batch)) {
        let decoded = ids.par_iter().map(tile).collect::<Result<Vec<_>>>()?;
        for (tile, index) in decoded.iter().zip(start..) {
            let (width, height) = *tile_size.get_or_insert(tile.dimensions());
            // The last column and the last row must reach the picture's edge, and no others.
            if tile.dimensions() != (width, height)
                || canvas.width().div_ceil(width) != u32::from(grid.columns)
                || canvas.height().div_ceil(height) != u32::from(grid.rows)
            {
                return Err(misfit());
            }
            let (left, top) = (index % columns * width as usize, index / columns * height as usize);
            imageops::replace(&mut canvas, tile, left as i64, top as i64);
        }
    }
    Ok(canvas)
}

/// `inherited` is the colour description of the grid that the frame is a tile of.
fn frame(item: &Item, inherited: Option<NclxColr>) -> Result<RgbImage> {
    let (mut size, mut configuration) = (None, &[][..]);
    for property in properties(item) {
        match property {
            PropertyKind::ImageSpatialExtents { width, height } => size = Some((*width, *height)),
            PropertyKind::CodecConfiguration { data, .. } => configuration = data,
            _ => {}
        }
    }
    let (width, height) = size.ok_or_else(|| Error::damaged("the picture has no size"))?;
    check_size(width, height)?;
    catch_panic(|| {
        let frame = match &item.item_type {
            b"hvc1" => Frame::from_hevc(configuration, &item.payload)?,
            b"av01" => Frame::from_av1(&item.payload)?,
            other => return Err(unsupported(format!("its kind is `{}`", other.escape_ascii()))),
        };
        frame.to_rgb(width, height, inherited.or(colour(item)))
    })
}

/// The aperture gives a size, and the offset of its centre from the picture's, as fractions.
fn cropped(photo: DynamicImage, aperture: &CleanAperture) -> DynamicImage {
    let fraction = |above: u32, below: u32| f64::from(above as i32) / f64::from(below.max(1));
    let span = |whole: u32, length: f64, offset: f64| {
        let start = ((f64::from(whole) - length) / 2.0 + offset) as u32;
        (start.min(whole - 1), (length.round() as u32).max(1))
    };
    let (left, width) = span(
        photo.width(),
        fraction(aperture.width_n, aperture.width_d),
        fraction(aperture.horiz_off_n, aperture.horiz_off_d),
    );
    let (top, height) = span(
        photo.height(),
        fraction(aperture.height_n, aperture.height_d),
        fraction(aperture.vert_off_n, aperture.vert_off_d),
    );
    photo.crop_imm(left, top, width, height)
}
