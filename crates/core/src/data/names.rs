//! Comparing file names and paths that different files spell differently.
//!
//! Two names agree if one says less than the other but nothing different. It may lack the extension
//! or outer folders, encode its accents another way, or differ in letter case.

use std::{borrow::Cow, hash::BuildHasher};

use rustc_hash::FxBuildHasher;
use unicode_normalization::UnicodeNormalization;

use super::Match;
use crate::{
    ImageId,
    images::image_id::{coco_number, has_web_extension, whole_number, without_photo_extension},
};

/// The name in Unicode's composed form (NFC). macOS stores a letter and its accent as two
/// characters.
pub fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { name.nfc().collect::<String>().into() }
}

/// A canonical form that is equal for names that differ only in letter case or in how accents are
/// encoded.
pub fn fold(name: &str) -> String {
    composed(name).to_lowercase()
}

fn file_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The last part of a path, without the extension of a photo.
pub fn stem(path: &str) -> &str {
    without_photo_extension(file_part(path))
}

/// The id in a path to one of COCO's photos.
pub fn coco_number_in(path: &str) -> Option<u64> {
    coco_number(file_part(path))
}

/// The number that a photo is named after.
pub fn number_in(path: &str) -> Option<u64> {
    coco_number_in(path).or_else(|| whole_number(stem(path)))
}

pub fn agree(one: &str, other: &str) -> bool {
    Name::of_path(one).agrees_with(&Name::of_path(other))
}

/// Keeps only the preferred candidates, if there are several and any of them is preferred.
pub fn prefer(candidates: &mut Vec<usize>, is_preferred: impl Fn(usize) -> bool) {
    if candidates.len() > 1 && candidates.iter().any(|&candidate| is_preferred(candidate)) {
        candidates.retain(|&candidate| is_preferred(candidate));
    }
}

/// A number, a file name with or without its extension, or a path.
struct Name<'a> {
    /// The folders of the path, innermost first.
    folders: Vec<&'a str>,
    /// The file's stem. It is empty for a number.
    file: &'a str,
    number: Option<u64>,
}

impl<'a> Name<'a> {
    fn new(id: &'a ImageId) -> Self {
        match id {
            ImageId::Number(number) => {
                Self { folders: Vec::new(), file: "", number: Some(*number) }
            }
            ImageId::Name(path) => Self::of_path(path),
        }
    }

    fn of_path(path: &'a str) -> Self {
        let mut parts = path.rsplit(['/', '\\']).filter(|part| !["", ".", ".."].contains(part));
        let file = parts.next().unwrap_or(path).trim();
        Self { folders: parts.collect(), file, number: number_in(file) }
    }

    /// The index key. It is equal for names that could agree and share their `depth` innermost
    /// folders.
    fn key(&self, depth: usize) -> u64 {
        let stem = self.number.is_none().then(|| fold(stem(self.file)));
        let folders: Vec<_> = self.folders[..depth].iter().map(|folder| fold(folder)).collect();
        FxBuildHasher.hash_one((self.number, stem, folders))
    }

    /// Whether two names can mean the same file: one may leave out the folders or the extension,
    /// but nothing that both state may differ.
    fn agrees_with(&self, other: &Name) -> bool {
        // COCO's numbers are the same in every folder and release.
        let is_universal = |name: &Name| coco_number(name.file).is_some();
        if self.file.is_empty()
            || other.file.is_empty()
            || is_universal(self) && is_universal(other)
        {
            return self.number == other.number;
        }
        let (left, right) = (fold(self.file), fold(other.file));
        let same_folder =
            |(left, right): (&&str, &&str)| left == right || fold(left) == fold(right);
        (left == right || stem(&left) == right || left == stem(&right))
            && self.folders.iter().zip(&other.folders).all(same_folder)
    }

    /// Whether two names that agree also have the same letter case, and the same prefix if COCO's.
    fn is_spelled_like(&self, other: &Name) -> bool {
        composed(stem(self.file)) == composed(stem(other.file))
            && self.folders.iter().zip(&other.folders).all(|(left, right)| left == right)
    }
}

/// Sorted keys, each with the position of a name that has it.
#[derive(Debug, Clone)]
pub struct NameIndex(Vec<(u64, usize)>);

impl NameIndex {
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a ImageId>) -> Self {
        let mut keys = Vec::new();
        for (position, id) in ids.into_iter().enumerate() {
            let name = Name::new(id);
            keys.extend(
                (0..=name.folders.len().min(DEPTH)).map(|depth| (name.key(depth), position)),
            );
        }
        keys.sort_unstable();
        Self(keys)
    }

    /// The names that fit `id` best: itself, or else those that agree with most of it.
    pub fn candidates<'a>(&self, id: &ImageId, id_at: impl Fn(usize) -> &'a ImageId) -> Vec<usize> {
        let name = Name::new(id);
        for depth in (0..=name.folders.len().min(DEPTH)).rev() {
            let key = name.key(depth);
            let start = self.0.partition_point(|&(other, _)| other < key);
            let sharing = self.0[start..]
                .iter()
                .take_while(|&&(other, _)| other == key)
                .map(|&(_, position)| position);
            let mut fitting: Vec<_> = sharing.clone().filter(|&at| id_at(at) == id).collect();
            if fitting.is_empty() {
                fitting.extend(sharing.filter(|&at| name.agrees_with(&Name::new(id_at(at)))));
                prefer(&mut fitting, |at| name.is_spelled_like(&Name::new(id_at(at))));
                // `dog` means `dog.jpg`, and not the `dog.heic` that it was converted from.
                let is_original = |&at: &usize| {
                    let file = id_at(at).to_string();
                    let is_copy = |&other: &usize| {
                        let other = id_at(other).to_string();
                        has_web_extension(&other)
                            && without_photo_extension(&other) == without_photo_extension(&file)
                    };
                    !has_web_extension(&file) && fitting.iter().any(is_copy)
                };
                if let 2..=8 = fitting.len() {
                    fitting = fitting.iter().copied().filter(|at| !is_original(at)).collect();
                }
            }
            if !fitting.is_empty() {
                return fitting;
            }
        }
        Vec::new()
    }
}

/// How many folders of a path are indexed. The rest are still compared.
const DEPTH: usize = 4;

/// Pairs each of `others` with one of `known`, one to one. A name is ambiguous if it fits several,
/// or if another one fits the same name as well.
pub fn pair(known: &[&ImageId], others: &[&ImageId]) -> Vec<Match> {
    if known.is_empty() || others.is_empty() {
        return vec![Match::Unknown; others.len()];
    }
    let (forward, backward) =
        (NameIndex::new(known.iter().copied()), NameIndex::new(others.iter().copied()));
    let pairing = |(position, id): (usize, &&ImageId)| {
        let mut candidates = forward.candidates(id, |position| known[position]);
        let claimants =
            |candidate: usize| backward.candidates(known[candidate], |position| others[position]);
        // Drop candidates that fit another name better. With many candidates this is too slow.
        if candidates.len() <= 8 {
            candidates.retain(|&candidate| claimants(candidate).contains(&position));
        }
        match candidates[..] {
            [] => Match::Unknown,
            [only] if claimants(only).len() == 1 => Match::Image(only),
            _ => Match::Ambiguous,
        }
    };
    others.iter().enumerate().map(pairing).collect()
}
