//! Queries for browsing: the images that match a search, and their photos.

use std::sync::Arc;

use boustro_core::{
    Error, Split,
    evaluate::images_in,
    images::{
        picture::{PHOTO_SIDE, Picture, THUMBNAIL_SIDE, as_preview_jpeg},
        regions::Place,
    },
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{DataId, Image, Lane, Need, Query, Reply, Session, Worker};

/// The images of a split whose id, or one of whose references, has all the words. In catalog order.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FindImages {
    pub data: DataId,
    /// All images if `None`.
    pub split: Option<Split>,
    pub words: SearchWords,
    /// Whether to find only images without a reference.
    pub only_uncaptioned: bool,
}

/// The words of a search, in lower case.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchWords(Vec<String>);

impl SearchWords {
    pub fn new(typed: &str) -> Self {
        Self(typed.split_whitespace().map(str::to_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether each starts a word of `text`: "cat" finds "cats" but not "scattered". Scripts
    /// without spaces match anywhere.
    pub fn are_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let starts_a_word = |at: usize| !text[..at].ends_with(|c: char| c.is_ascii_alphabetic());
        self.0.iter().all(|word| text.match_indices(word).any(|(at, _)| starts_a_word(at)))
    }
}

impl Query for FindImages {
    type Answer = Arc<[usize]>;
    const LANE: Lane = Lane::Background;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let data = worker.session.data(self.data)?;
        let matches = |&index: &usize| {
            let image = &data.catalog().images[index];
            if self.only_uncaptioned && !image.references.is_empty() {
                return false;
            }
            self.words.is_empty()
                || self.words.are_in(&image.id.to_string())
                || image.references.iter().any(|reference| self.words.are_in(reference.text()))
        };
        let images = images_in(data.catalog(), self.split);
        Ok(images.into_par_iter().filter(matches).collect::<Vec<_>>().into())
    }
}

/// An image's photo, at the size at which it fills a card.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Photo(pub Image);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Thumbnail(pub Image);

/// What to draw for an image.
#[derive(Clone, Serialize, Deserialize)]
pub enum Preview {
    Photo(Picture),
    /// A server sends its photos compressed.
    Jpeg(ByteBuf),
    /// Its regions, because it has no photo, or one that cannot be read.
    Regions {
        places: Vec<Place>,
        photo_error: Option<Error>,
    },
}

fn preview(session: &Session, image: Image, side: u32) -> Reply<Preview> {
    let data = session.data(image.data)?;
    let mut photo_error = None;
    if data.record(image.index)?.photo.is_some() {
        match data.picture(image.index, side) {
            Ok(picture) if session.host.server.is_some() => {
                return Ok(Preview::Jpeg(as_preview_jpeg(&picture)?.into()));
            }
            Ok(picture) => return Ok(Preview::Photo(picture)),
            Err(error) => photo_error = Some(error),
        }
    }
    let places = data.detections(image.index).map(|regions| regions.places).unwrap_or_default();
    Ok(Preview::Regions { places, photo_error })
}

impl Query for Photo {
    type Answer = Preview;
    const LANE: Lane = Lane::Background;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        vec![Need::Photo(self.0, PHOTO_SIDE)]
    }

    fn run(&self, worker: &mut Worker) -> Reply<Preview> {
        preview(&worker.session, self.0, PHOTO_SIDE)
    }
}

impl Query for Thumbnail {
    type Answer = Preview;
    const LANE: Lane = Lane::Background;
    const BATCH: usize = if cfg!(target_arch = "wasm32") { 1 } else { 8 };
    const ANSWERS_KEPT: usize = 240;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        vec![Need::Photo(self.0, THUMBNAIL_SIDE)]
    }

    fn run(&self, worker: &mut Worker) -> Reply<Preview> {
        preview(&worker.session, self.0, THUMBNAIL_SIDE)
    }

    fn run_batch(batch: &[Self], worker: &mut Worker) -> Vec<Reply<Preview>> {
        let session = &worker.session;
        batch.par_iter().map(|query| preview(session, query.0, THUMBNAIL_SIDE)).collect()
    }
}
