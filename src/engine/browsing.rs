//! Finding images, and scaling their photos for the screen.

use std::sync::PoisonError;

use fast_image_resize::{
    PixelType, Resizer,
    images::{Image, ImageRef},
};
use image::RgbImage;
use rayon::prelude::*;

use super::{Answer, Filter, OpenData, Picture, Preview, Request, Worker};
use crate::{Result, evaluate::images_in};

/// Longest sides, in pixels.
pub const THUMBNAIL_SIDE: u32 = 400;
pub const PHOTO_SIDE: u32 = 1600;

impl Worker {
    pub(super) fn filter(&self, filter: Filter) {
        let Some(data) = &self.loaded.data else { return };
        let catalog = data.dataset.catalog();
        let query = filter.text.to_lowercase();
        let written = data.captions.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let has_all = |text: &str| {
            let text = text.to_lowercase();
            query.split_whitespace().all(|word| has_word_starting(&text, word))
        };
        let matches = |index: &usize| {
            let image = &catalog.images[*index];
            query.trim().is_empty()
                || has_all(&image.id.to_string())
                || image.references.iter().any(|reference| has_all(reference.text()))
                || written.get(index).is_some_and(|caption| has_all(caption))
        };
        let images = images_in(catalog, filter.split).into_par_iter().filter(matches).collect();
        self.answer(Answer::Filtered(filter, images));
    }

    pub(super) fn photo(&self, image: usize) {
        if let Some(data) = &self.loaded.data {
            self.answer(Answer::Photo(image, preview(data, image, PHOTO_SIDE)));
        }
    }

    pub(super) fn thumbnails(&self, mut images: Vec<usize>) -> Option<Request> {
        let data = self.loaded.data.as_ref()?;
        let rest = images.split_off(images.len().min(rayon::current_num_threads()));
        let previews: Vec<_> =
            images.par_iter().map(|&image| preview(data, image, THUMBNAIL_SIDE)).collect();
        for (image, preview) in images.into_iter().zip(previews) {
            self.answer(Answer::Thumbnail(image, preview));
        }
        (!rest.is_empty()).then_some(Request::Thumbnails(rest))
    }
}

/// "cat" finds "cats" but not "scattered". Scripts without spaces match anywhere.
fn has_word_starting(text: &str, start: &str) -> bool {
    text.match_indices(start)
        .any(|(at, _)| !text[..at].ends_with(|c: char| c.is_ascii_alphabetic()))
}

impl OpenData {
    pub fn picture(&self, image: usize, side: u32) -> Result<Picture> {
        let photo = if side <= THUMBNAIL_SIDE {
            self.dataset.thumbnail(image)
        } else {
            self.dataset.photo(image)
        };
        photo.map(|photo| shrink(photo, side))
    }
}

fn preview(data: &OpenData, image: usize, side: u32) -> Preview {
    let has_photo = data.dataset.catalog().images[image].photo.is_some();
    let picture = has_photo.then(|| data.picture(image, side)).transpose();
    let regions = match picture {
        Ok(Some(_)) => None,
        _ => data.regions(image).ok().flatten(),
    };
    Preview { picture, places: regions.map(|regions| regions.places).unwrap_or_default() }
}

pub fn shrink(photo: RgbImage, side: u32) -> Picture {
    let (width, height) = photo.dimensions();
    let longest = width.max(height);
    if longest <= side {
        return Picture { size: [width as usize, height as usize], rgb: photo.into_raw() };
    }
    let size = [width, height]
        .map(|length| (u64::from(length) * u64::from(side) / u64::from(longest)).max(1) as u32);
    let source =
        ImageRef::new(width, height, &photo, PixelType::U8x3).expect("the buffer is the photo's");
    let mut small = Image::new(size[0], size[1], PixelType::U8x3);
    Resizer::new().resize(&source, &mut small, None).expect("both have one pixel type");
    Picture { size: size.map(|length| length as usize), rgb: small.into_vec() }
}
