//! Giving each image its features, by name and, for extracted photos, by the photo's content.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    ImageRecord,
    features::Features,
    file_log::FileLog,
    identity::{ImageTable, Indexes, Key, Match},
    inventory::full_name,
    names,
};
use crate::{
    ImageId, InFile, Result, advice,
    formats::{Source, captions::CaptionedImage, listing, pack::PhotoDigest},
};

/// For each image, its position among the features. Features that belong to no image are added to
/// `images`, with ids that no other image has.
pub fn join_features(
    images: &mut Vec<ImageRecord>,
    features: &Features,
    log: &mut FileLog,
) -> Result<Vec<Option<usize>>> {
    let mut entries = vec![None; images.len()];
    let Some((path, numbers)) = features.origin() else { return Ok(entries) };
    let keys = features.keys();
    let table = ImageTable { images, indexes: &Indexes::default(), photos_have_names: true };
    let resolution = table.resolve(&keys, numbers).in_file(path)?;
    log.warn(resolution.note.map(|note| format!("{}: {note}", path.display())));
    let mut matches = resolution.matches;

    let claims = matches.iter().zip(0..).filter_map(|(found, entry)| Some((found.image()?, entry)));
    let mut claims: Vec<(usize, usize)> = claims.collect();
    claims.sort_unstable();
    let mut replaced = Vec::new();
    for group in claims.chunk_by(|one, other| one.0 == other.0) {
        let (index, image) = (group[0].0, &images[group[0].0]);
        let mut rivals: Vec<_> = group.iter().map(|&(_, entry)| entry).collect();
        rivals.retain(|&entry| fits_photo_path(image, keys[entry].id));
        let fitted_by_name = !rivals.is_empty();
        keep_those_from_photo(&mut rivals, image, features);
        replaced.extend((fitted_by_name && rivals.is_empty()).then_some(index));
        names::prefer(&mut rivals, |entry| keys[entry].split == image.split);
        names::prefer(&mut rivals, |entry| *keys[entry].id == image.id);
        let identity = |entry: usize| (keys[entry].id.canonical(), features.photo(entry));
        if rivals.iter().skip(1).all(|&entry| identity(entry) == identity(rivals[0])) {
            entries[index] = rivals.first().copied();
        } else {
            rivals.iter().for_each(|&entry| matches[entry] = Match::Ambiguous);
        }
    }
    join_by_content(images, features, &mut entries);

    replaced.retain(|&index| entries[index].is_none());
    log.warn(listing(
        "these photos are not the ones that the features of the same name were extracted from, so \
         they get none (extract them too)",
        replaced.iter().map(|&index| &images[index].id),
    ));
    add_unjoined(images, features, &keys, &matches, &mut entries, log);
    for (image, entry) in images.iter_mut().zip(&entries) {
        image.has_regions = entry.is_some();
        image.split = image.split.or_else(|| features.folder_split((*entry)?));
    }
    Ok(entries)
}

/// `b/1.jpg` agrees with an image called `1.jpg`, but not if that image's photo is `a/1.jpg`.
fn fits_photo_path(image: &ImageRecord, key: &ImageId) -> bool {
    match (key, &image.photo) {
        (ImageId::Name(path), Some(photo)) if path.contains(['/', '\\']) => {
            *key == image.id
                || image.aliases.file.as_ref() == Some(path)
                || names::agree(path, &full_name(photo))
        }
        _ => true,
    }
}

/// An image's photo and its length in bytes, for comparison with a [`PhotoDigest`]. `None` for
/// COCO's photos, whose names are unique and which are often kept at a smaller size.
fn comparable_photo(image: &ImageRecord) -> Option<(&Path, u64)> {
    let photo = image.photo.as_deref().filter(|_| !image.has_coco_photo())?;
    Some((photo, Source::open(photo).ok()?.size()))
}

/// Drops the entries that were extracted from another photo. The photo is read only if its length
/// leaves more than one.
fn keep_those_from_photo(rivals: &mut Vec<usize>, image: &ImageRecord, features: &Features) {
    let has_digest = rivals.iter().any(|&entry| features.photo(entry).is_some());
    let Some((photo, length)) = has_digest.then(|| comparable_photo(image)).flatten() else {
        return;
    };
    rivals.retain(|&entry| features.photo(entry).is_none_or(|known| known.length == length));
    if rivals.len() > 1
        && let Ok(digest) = PhotoDigest::of(photo)
    {
        rivals.retain(|&entry| features.photo(entry).is_none_or(|known| known == digest));
        names::prefer(rivals, |entry| features.photo(entry).is_some());
    }
}

/// Finds the features of photos that were renamed, or whose names fit several entries.
fn join_by_content(images: &[ImageRecord], features: &Features, entries: &mut [Option<usize>]) {
    let known = (0..features.len()).rev().filter_map(|entry| Some((features.photo(entry)?, entry)));
    let by_digest: FxHashMap<_, _> = known.collect();
    let lengths: FxHashSet<_> = by_digest.keys().map(|digest| digest.length).collect();
    for (image, entry) in images.iter().zip(entries) {
        if entry.is_none() && !lengths.is_empty() {
            let photo = comparable_photo(image).filter(|(_, length)| lengths.contains(length));
            *entry =
                photo.and_then(|(path, _)| by_digest.get(&PhotoDigest::of(path).ok()?).copied());
        }
    }
}

fn add_unjoined(
    images: &mut Vec<ImageRecord>,
    features: &Features,
    keys: &[Key],
    matches: &[Match],
    entries: &mut Vec<Option<usize>>,
    log: &mut FileLog,
) {
    let mut is_used = vec![false; keys.len()];
    entries.iter().flatten().for_each(|&entry| is_used[entry] = true);
    let is_repeat = |entry: usize| {
        let winner = matches[entry].image().and_then(|image| entries[image]);
        features.photo(entry).is_none() && winner.is_some_and(|at| keys[at].id == keys[entry].id)
    };
    let unused = (0..keys.len()).filter(|&entry| !is_used[entry]);
    let (repeated, unjoined): (Vec<_>, Vec<_>) = unused.partition(|&entry| is_repeat(entry));
    log.warn(listing(Features::REPEATED, repeated.iter().map(|&entry| keys[entry].id)));
    let ambiguous = unjoined.iter().filter(|&&entry| matches[entry] == Match::Ambiguous);
    log.warn(listing(
        &format!(
            "these features' names do not tell their images apart, so they are joined to none ({}, \
         or write the folder and extension too)",
            advice::OPEN_PHOTOS
        ),
        ambiguous.map(|&entry| keys[entry].id),
    ));
    if unjoined.is_empty() {
        return;
    }

    let mut uses = FxHashMap::<&ImageId, usize>::default();
    let own_ids = unjoined.iter().map(|&entry| keys[entry].id);
    for id in images.iter().map(|image| &image.id).chain(own_ids) {
        *uses.entry(id).or_default() += 1;
    }
    let new_image = |&entry: &usize| {
        let Key { id, split } = keys[entry];
        let id = match (features.photo(entry), split) {
            _ if uses[id] == 1 => id.clone(),
            (Some(photo), _) => ImageId::Name(format!("{}/{id}", photo.short_hex())),
            (None, Some(split)) => ImageId::Name(format!("{split}/{id}")),
            (None, None) => ImageId::Name(format!("features/{id}")),
        };
        ImageRecord::from(CaptionedImage::from(id))
    };
    let added: Vec<_> = unjoined.iter().map(new_image).collect();
    images.extend(added);
    entries.extend(unjoined.into_iter().map(Some));
}
