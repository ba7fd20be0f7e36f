//! Photos and thumbnails as textures. Their pixels move to the GPU as they arrive, so they are kept
//! here and not in a slot.

use std::num::NonZeroUsize;

use boustro_core::{
    Error,
    formats::photo,
    images::{picture::Picture, regions::Place},
};
use boustro_engine::{
    NoAnswer, Opened, Query, Reply,
    queries::{Photo, Preview, Thumbnail},
};
use egui::{ColorImage, Context, TextureHandle, TextureId, TextureOptions};
use lru::LruCache;

use super::Connection;
use crate::scene::svg::PhotoKey;

/// An image as it is drawn: its photo, or else its regions.
#[derive(Default)]
pub struct ScreenImage {
    pub texture: Option<TextureHandle>,
    /// Why the photo cannot be shown, if there is one.
    pub error: Option<Error>,
    pub places: Vec<Place>,
}

impl ScreenImage {
    fn new(context: &Context, reply: Reply<Preview>) -> Self {
        match reply {
            Ok(Preview::Photo(picture)) => {
                let pixels = ColorImage::from_rgb(picture.size, &picture.rgb);
                let texture = context.load_texture("photo", pixels, TextureOptions::LINEAR);
                Self { texture: Some(texture), ..Self::default() }
            }
            Ok(Preview::Jpeg(jpeg)) => {
                let picture = photo::decode(&jpeg).map(Picture::from);
                Self::new(context, picture.map(Preview::Photo).map_err(NoAnswer::Failed))
            }
            Ok(Preview::Regions { places, photo_error }) => {
                Self { texture: None, error: photo_error, places }
            }
            Err(NoAnswer::Failed(error)) => Self { error: Some(error), ..Self::default() },
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => Self::default(),
        }
    }

    /// Width over height. Boxes are stored as fractions, so without a photo it is a guess.
    pub fn aspect(&self) -> f32 {
        self.texture.as_ref().map_or(4.0 / 3.0, TextureHandle::aspect_ratio)
    }
}

/// For the open data, by index in its catalog.
pub struct ImageCache {
    /// Each takes up to 640 kB of texture memory.
    pub thumbnails: LruCache<usize, ScreenImage>,
    photo: Option<(usize, ScreenImage)>,
    /// The thumbnails that this frame has drawn.
    visible: Vec<usize>,
}

impl Default for ImageCache {
    fn default() -> Self {
        let capacity = NonZeroUsize::new(Thumbnail::ANSWERS_KEPT).expect("thumbnails are kept");
        Self { thumbnails: LruCache::new(capacity), photo: None, visible: Vec::new() }
    }
}

impl ImageCache {
    /// Which photo a texture is, if it is one.
    pub fn photo_of(&self, texture: TextureId) -> Option<PhotoKey> {
        let large = self.photo.iter().map(|(index, image)| (index, image));
        large.chain(&self.thumbnails).find_map(|(&index, image)| {
            let handle = image.texture.as_ref().filter(|handle| handle.id() == texture)?;
            let [width, height] = handle.resolution();
            Some((index, width.max(height) as u32))
        })
    }

    pub fn thumbnail(&mut self, image: usize) -> Option<&ScreenImage> {
        self.visible.push(image);
        self.thumbnails.get(&image)
    }

    /// An image's photo, or its thumbnail until that arrives.
    pub fn photo(&self, image: usize) -> Option<&ScreenImage> {
        match &self.photo {
            Some((index, photo)) if *index == image => Some(photo),
            _ => self.thumbnails.peek(&image),
        }
    }

    pub(super) fn upload(&mut self, engine: &mut Connection, opened: &Opened, context: &Context) {
        let data = opened.data_id().map(|data| data.images);
        for (Photo(image), reply) in engine.slot().answers.drain(..) {
            if Some(image.data.images) == data {
                self.photo = Some((image.index, ScreenImage::new(context, reply)));
            }
        }
        for (Thumbnail(image), reply) in engine.slot().answers.drain(..) {
            if Some(image.data.images) == data {
                self.thumbnails.put(image.index, ScreenImage::new(context, reply));
            }
        }
    }

    /// Asks for the `large` photo and for this frame's thumbnails, and returns the latter.
    pub(super) fn request(
        &mut self,
        engine: &mut Connection,
        opened: &Opened,
        large: Option<usize>,
    ) -> Vec<usize> {
        if self.photo.as_ref().map(|(index, _)| *index) != large
            && let Some(image) = large.and_then(|index| opened.image_at(index))
        {
            engine.slot().want(Photo(image));
        }
        let mut visible = std::mem::take(&mut self.visible);
        visible.truncate(Thumbnail::ANSWERS_KEPT);
        for &index in &visible {
            if !self.thumbnails.contains(&index)
                && let Some(image) = opened.image_at(index)
            {
                engine.slot().want(Thumbnail(image));
            }
        }
        visible
    }
}
