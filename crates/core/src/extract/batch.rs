//! Extracting many photos into a folder of region packs.
//!
//! The packs are the only record of progress: a photo is done when one of them has its id with the
//! digest of its content, since two folders may each hold an `IMG_0001.jpg`. Each pack is named
//! after those, so shards can share a folder, and their number can change between runs.

use std::{
    io::Cursor,
    ops::ControlFlow,
    path::Path,
    time::{Duration, Instant},
};

use image::RgbImage;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::NAME;
use crate::{
    Error, ImageId, InFile, Regions, Result,
    data::{Dataset, ImageRecord},
    files::{disk, write_atomically},
    formats::{FileKind, Source, pack, pack::PhotoDigest, recognise},
};

/// The most work that a killed process loses. It also bounds the regions held in memory.
const SAVE_EVERY: Duration = Duration::from_secs(30);
const PHOTOS_PER_THREAD: usize = 4;

/// The photos whose regions are in a folder: their digests, by canonical id.
#[derive(Debug, Default)]
pub struct Finished(FxHashMap<ImageId, Vec<Option<PhotoDigest>>>);

#[derive(Debug, PartialEq)]
pub enum Status {
    Missing,
    Done,
    /// A pack of an earlier version has this name, and does not say which photo it was.
    DoneByNameOnly,
}

impl Finished {
    pub fn status(&self, image: &ImageRecord) -> Status {
        let Some(known) = self.0.get(&image.id.canonical()) else { return Status::Missing };
        // COCO's names are unique, so its 19 GB need not be read again.
        if image.has_coco_photo() {
            return Status::Done;
        }
        let digest = image.photo.as_deref().and_then(|photo| PhotoDigest::of(photo).ok());
        if known.contains(&digest) {
            Status::Done
        } else if known.iter().all(Option::is_none) {
            Status::DoneByNameOnly
        } else {
            Status::Missing
        }
    }
}

/// Looks through the packs in a folder, which is created if need be.
pub fn finished(folder: &Path, extractor: &str) -> Result<Finished> {
    if folder.is_file() {
        return Err(Error::new("this is a file", "Name a folder for the regions").in_file(folder));
    }
    disk::create_dir_all(folder)?;
    let mut finished = Finished::default();
    for entry in disk::read_dir(folder)? {
        let path = entry.in_file(folder)?.path();
        if path.extension().is_some_and(|extension| extension == "safetensors") {
            for (id, digest) in photos_in(&path, extractor).in_file(&path)? {
                finished.0.entry(id.canonical()).or_default().push(digest);
            }
        }
    }
    Ok(finished)
}

fn photos_in(path: &Path, extractor: &str) -> Result<Vec<(ImageId, Option<PhotoDigest>)>> {
    let source = Source::open(path)?;
    if recognise(&source.bytes()?)? != FileKind::RegionPack {
        return Ok(Vec::new());
    }
    let (pack, entries) = pack::Pack::open(source)?;
    if pack.extractor.as_deref() != Some(extractor) {
        let cause =
            format!("these regions are not from {extractor}, and features must not be mixed");
        return Err(Error::new(cause, crate::advice::MOVE_THE_REGIONS));
    }
    let digests = pack.photos.into_iter().chain(std::iter::repeat(None));
    Ok(entries.into_iter().map(|entry| entry.id).zip(digests).collect())
}

/// Extracts the photos of `images`, which are positions in `dataset`. `report` is called for each one,
/// with the reason if it was skipped; if it breaks, the run ends after saving the current batch.
pub fn run<Views: Send>(
    dataset: &Dataset,
    images: &[usize],
    folder: &Path,
    extractor: &str,
    resize: impl Fn(&RgbImage) -> Result<Views> + Sync,
    extract: impl Fn(&Views) -> Result<Regions> + Sync,
    mut report: impl FnMut(Option<Error>) -> ControlFlow<()>,
) -> Result<()> {
    let (mut unsaved, mut saved_at) = (Vec::new(), Instant::now());
    for batch in images.chunks(PHOTOS_PER_THREAD * rayon::current_num_threads()) {
        // A thread holds one photo at its full size at a time.
        let views: Vec<_> = batch.par_iter().map(|&image| resize(&dataset.photo(image)?)).collect();
        let results = views.into_par_iter().map(|views| views.map(|views| extract(&views)));
        let mut stop = false;
        for (&image, result) in batch.iter().zip(results.collect::<Vec<_>>()) {
            let ImageRecord { id, photo, .. } = &dataset.catalog().images[image];
            let skipped = match result {
                Ok(regions) => {
                    let digest = photo.as_deref().and_then(|photo| PhotoDigest::of(photo).ok());
                    unsaved.push((id.clone(), digest, regions?));
                    None
                }
                Err(bad_photo) => Some(bad_photo),
            };
            stop |= report(skipped).is_break();
        }
        if stop {
            break;
        }
        if saved_at.elapsed() >= SAVE_EVERY {
            save(folder, extractor, &std::mem::take(&mut unsaved))?;
            saved_at = Instant::now();
        }
    }
    save(folder, extractor, &unsaved)
}

fn save(
    folder: &Path,
    extractor: &str,
    images: &[(ImageId, Option<PhotoDigest>, Regions)],
) -> Result<()> {
    if images.is_empty() {
        return Ok(());
    }
    // A pretrained model must read the very numbers that it would get from the photo.
    let mut writer = pack::Writer::new(Cursor::new(Vec::new()), extractor != NAME);
    let mut hash = Sha256::new();
    for (id, digest, regions) in images {
        writer.add_from_photo(id, regions, *digest)?;
        hash.update(format!("{id}\0"));
        hash.update(digest.map_or([0; 32], |digest| digest.sha256));
    }
    let name = format!("regions-{:.16x}.safetensors", hash.finalize());
    write_atomically(&folder.join(name), |file| writer.finish(file, Some(extractor)))
}
