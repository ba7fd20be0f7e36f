//! The one place that decides which image an id or a name in another file means.
//!
//! A name that is not a number has one meaning: an image's id, or else its photo (see `names`).
//! A number can have several. `10` may be an id, the stem of `10.jpg`, or Karpathy's `imgid`. Each
//! of those is a [`Numbering`], and all the numbers of one file are read in the same one, so that
//! a few that fit another by chance are never joined to the wrong image.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    ImageRecord, Split,
    names::{self, NameIndex},
};
use crate::{Error, ImageId, Result};

/// How another file refers to an image.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub id: &'a ImageId,
    /// The split that it should be in. It decides only between images that share an id or a name.
    pub split: Option<Split>,
}

/// How far a file's format says that its numbers are image ids. This decides the case where they
/// fit both the ids and the photos' names, but mean different images in each.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    /// They are ids by definition, as `image_id` in a results file is.
    AreIds,
    /// They are ids by convention, as the keys of a feature TSV are. A note says so.
    AreLikelyIds,
    /// Nothing is known, as for `10.npz` or a line of `test.txt`. The file is refused.
    Unspecified,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Match {
    /// A position in the catalog, or in another list of images that was searched.
    Image(usize),
    Unknown,
    /// It fits several images equally well.
    Ambiguous,
}

impl Match {
    pub fn image(self) -> Option<usize> {
        match self {
            Self::Image(image) => Some(image),
            _ => None,
        }
    }
}

pub struct Resolution {
    /// The match of each key, in the keys' order.
    pub matches: Vec<Match>,
    /// Says which numbering was used, where a reader might expect another.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Numbering {
    Id,
    FileName,
    Imgid,
    /// `id`, where another key such as `cocoid` is the image's id.
    SecondId,
}

impl Numbering {
    const ALL: [Self; 4] = [Self::Id, Self::FileName, Self::Imgid, Self::SecondId];

    fn description(self) -> &'static str {
        match self {
            Self::Id => "the images' ids",
            Self::FileName => "the photos' file names",
            Self::Imgid => "the images' `imgid`",
            Self::SecondId => "the images' `id`",
        }
    }
}

/// How well a file's numbers fit a numbering, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// Half or fewer fit, as may happen by chance.
    Few,
    Most,
    /// Every number has an image, or every image has a number.
    Complete,
    /// The numbers are exactly those of one or more splits.
    Exact,
}

/// A file's numbers, read in one numbering.
struct Reading {
    numbering: Numbering,
    matches: Vec<Match>,
    /// How many of the numbers have an image.
    hits: usize,
    fit: Fit,
}

impl Reading {
    /// The position of a number that means one image here and another in `other`.
    fn conflict_with(&self, other: &Self) -> Option<usize> {
        let mut pairs = self.matches.iter().zip(&other.matches);
        pairs.position(|(ours, theirs)| {
            ours.image().zip(theirs.image()).is_some_and(|(ours, theirs)| ours != theirs)
        })
    }
}

/// The indexes behind an [`ImageTable`]. Each is built when it is first needed.
#[derive(Debug, Clone, Default)]
pub struct Indexes {
    /// For each numbering, sorted pairs of a number and an image.
    numbers: [OnceLock<Vec<(u64, usize)>>; Numbering::ALL.len()],
    text_ids: OnceLock<FxHashMap<ImageId, usize>>,
    /// Every name of every image, with that image, and an index into that list.
    names: OnceLock<(Vec<(ImageId, usize)>, NameIndex)>,
}

#[derive(Clone, Copy)]
pub struct ImageTable<'a> {
    pub images: &'a [ImageRecord],
    pub indexes: &'a Indexes,
    /// Whether the photos' paths are names of their images. A web site numbers its photos instead.
    pub photos_have_names: bool,
}

impl ImageTable<'_> {
    /// The image that one id means, as a person would type it.
    pub fn position(self, id: &ImageId) -> Option<usize> {
        let key = Key { id, split: None };
        let Some(number) = id.number() else { return self.by_name(key).image() };
        // If the images have numeric ids, only those and the file names are tried. Otherwise an
        // absent id could match the `imgid` of another image.
        let tried = if self.numbers(Numbering::Id).is_empty() { 4 } else { 2 };
        let mut found = Numbering::ALL[..tried].iter().map(|&by| self.by_number(by, number, key));
        found.find(|found| *found != Match::Unknown)?.image()
    }

    /// The images that the keys of one file mean. It fails if the file is truly ambiguous.
    pub fn resolve(self, keys: &[Key], numbers: Numbers) -> Result<Resolution> {
        let numeric: Vec<_> =
            keys.iter().filter_map(|&key| Some((key.id.number()?, key))).collect();
        let (reading, note) = self.choose_reading(&numeric, numbers)?;
        let mut by_number = reading.matches.into_iter();
        let matches = keys.iter().map(|&key| match key.id.number() {
            Some(_) => by_number.next().expect("each numeric key has a match"),
            None => self.by_name(key),
        });
        Ok(Resolution { matches: matches.collect(), note })
    }

    /// Chooses the numbering in which a file's numbers are read. The ids are used if they fit
    /// completely. Otherwise another numbering must fit clearly better.
    fn choose_reading(
        self,
        keys: &[(u64, Key)],
        numbers: Numbers,
    ) -> Result<(Reading, Option<String>)> {
        let ids = self.read(Numbering::Id, keys);
        let both = |one: &Reading, other: &Reading| self.describe_both(keys, one, other);
        let refusal = |one: &Reading, other: &Reading| {
            let remedy = "Name each image by its photo's file name with the extension, such as \
                          10.jpg, or 10.jpg.npz for a NumPy file";
            Err(Error::new(both(one, other), remedy))
        };
        if keys.is_empty() || ids.fit >= Fit::Complete && numbers == Numbers::AreIds {
            return Ok((ids, None));
        }
        let files = self.read(Numbering::FileName, keys);
        if ids.fit >= Fit::Complete || ids.hits > 0 && ids.hits == files.hits {
            return match (files.hits >= ids.hits && ids.conflict_with(&files).is_some(), numbers) {
                (true, Numbers::Unspecified) => refusal(&ids, &files),
                (true, _) => {
                    let note = format!("{}; they are read as ids", both(&ids, &files));
                    Ok((ids, Some(note)))
                }
                (false, _) => Ok((ids, None)),
            };
        }

        let has_ids = !self.numbers(Numbering::Id).is_empty();
        let others =
            [files, self.read(Numbering::Imgid, keys), self.read(Numbering::SecondId, keys)];
        let mut others = Vec::from(others);
        others.retain(|other| {
            let may_be_chance =
                has_ids && other.numbering != Numbering::FileName && other.fit == Fit::Few;
            other.hits > ids.hits && !may_be_chance
        });
        let rank = |other: &Reading| std::cmp::Reverse((other.fit, other.hits));
        let Some(best) = (0..others.len()).min_by_key(|&at| rank(&others[at])) else {
            return Ok((ids, None));
        };
        let best = others.remove(best);
        let is_rival =
            |other: &&Reading| other.fit == best.fit && best.conflict_with(other).is_some();
        if let Some(rival) = others.iter().filter(is_rival).min_by_key(|other| rank(other)) {
            return refusal(&best, rival);
        }
        // A running number such as `imgid` fits any small ids, so it has to fit exactly.
        let is_convincing = match best.numbering {
            Numbering::FileName => best.fit >= Fit::Complete || best.conflict_with(&ids).is_none(),
            _ => best.fit == Fit::Exact || !has_ids,
        };
        if !is_convincing {
            return refusal(&ids, &best);
        }
        let note = (ids.hits > 0).then(|| {
            format!(
                "its numbers are read as {}, which they fit better than the ids",
                best.numbering.description()
            )
        });
        Ok((best, note))
    }

    fn describe_both(self, keys: &[(u64, Key)], one: &Reading, other: &Reading) -> String {
        let example = one.conflict_with(other).unwrap_or_default();
        let describe = |reading: &Reading| {
            let meaning = reading.matches[example].image().map_or("no image".to_owned(), |image| {
                let image = &self.images[image];
                self.file_name(image).map_or_else(|| format!("image {}", image.id), str::to_owned)
            });
            let (name, number) = (reading.numbering.description(), keys[example].1.id);
            format!("{name} ({} of {} fit, and {number} is {meaning})", reading.hits, keys.len())
        };
        format!("its numbers could be {} or {}", describe(one), describe(other))
    }

    fn read(self, numbering: Numbering, keys: &[(u64, Key)]) -> Reading {
        let matches: Vec<_> =
            keys.iter().map(|&(number, key)| self.by_number(numbering, number, key)).collect();
        let hits = matches.iter().filter(|found| **found != Match::Unknown).count();
        let numbered = if keys.is_empty() { &[][..] } else { self.numbers(numbering) };
        let images = matches.iter().filter_map(|found| found.image());
        let splits: FxHashSet<_> = images.map(|image| self.images[image].split).collect();
        let in_splits = numbered.iter().filter(|(_, at)| splits.contains(&self.images[*at].split));
        let possible = keys.len().min(numbered.len());
        let fit = match hits {
            0 => Fit::Few,
            _ if hits == keys.len() && hits == in_splits.count() => Fit::Exact,
            _ if hits >= possible => Fit::Complete,
            _ if 2 * hits > possible => Fit::Most,
            _ => Fit::Few,
        };
        Reading { numbering, matches, hits, fit }
    }

    /// The name of an image's photo: as its captions file gives it, or else as it was found.
    pub fn file_name(self, image: &ImageRecord) -> Option<&str> {
        let as_id = || match &image.id {
            ImageId::Name(name) if image.id.number().is_none() => Some(name.as_str()),
            _ => None,
        };
        let found = || image.photo.as_ref().filter(|_| self.photos_have_names)?.to_str();
        image.aliases.file.as_deref().or_else(as_id).or_else(found)
    }

    fn numbers(&self, numbering: Numbering) -> &[(u64, usize)] {
        let number = |image: &ImageRecord| match numbering {
            Numbering::Id => image.stated_id().number(),
            Numbering::FileName => names::number_in(self.file_name(image)?),
            Numbering::Imgid => image.aliases.imgid.as_ref()?.number(),
            Numbering::SecondId => image.aliases.id.as_ref()?.number(),
        };
        self.indexes.numbers[numbering as usize].get_or_init(|| {
            let numbered = self.images.iter().zip(0..);
            let mut pairs: Vec<_> =
                numbered.filter_map(|(image, position)| Some((number(image)?, position))).collect();
            pairs.sort_unstable();
            pairs
        })
    }

    fn by_number(self, numbering: Numbering, number: u64, key: Key) -> Match {
        let pairs = self.numbers(numbering);
        let equal = pairs[pairs.partition_point(|&(other, _)| other < number)..].iter();
        let mut candidates: Vec<_> =
            equal.take_while(|&&(other, _)| other == number).map(|&(_, image)| image).collect();
        // `007` is not `7` where both exist. A number may have lost its zeros, so it fits both files.
        names::prefer(&mut candidates, |image| match (numbering, key.id) {
            (Numbering::FileName, ImageId::Name(digits)) => {
                self.file_name(&self.images[image]).is_some_and(|file| names::stem(file) == digits)
            }
            (Numbering::Id, id) => self.images[image].stated_id().to_string() == id.to_string(),
            _ => true,
        });
        self.only(candidates, key)
    }

    fn by_name(self, key: Key) -> Match {
        let text_ids = self.indexes.text_ids.get_or_init(|| {
            let ids = self.images.iter().map(|image| &image.id).zip(0..);
            ids.filter(|(id, _)| id.number().is_none()).map(|(id, at)| (id.clone(), at)).collect()
        });
        if let Some(&image) = text_ids.get(key.id) {
            return Match::Image(image);
        }
        let (names, index) = self.indexes.names.get_or_init(|| {
            let of_image = |(image, at)| self.names(image).map(move |name| (name, at));
            let names: Vec<_> = self.images.iter().zip(0..).flat_map(of_image).collect();
            let index = NameIndex::new(names.iter().map(|(name, _)| name));
            (names, index)
        });
        let fitting = index.candidates(key.id, |position| &names[position].0);
        let mut candidates: Vec<_> =
            fitting.into_iter().map(|position| names[position].1).collect();
        candidates.sort_unstable();
        candidates.dedup();
        self.only(candidates, key)
    }

    /// The names by which a text key may refer to an image.
    fn names(self, image: &ImageRecord) -> impl Iterator<Item = ImageId> {
        let aliases = &image.aliases;
        let ids = [Some(&image.id), aliases.shared_id.as_ref(), aliases.id.as_ref()];
        let text_ids = ids.into_iter().flatten().filter(|id| id.number().is_none()).cloned();
        let photo = image.photo.as_ref().filter(|_| self.photos_have_names);
        let files = [aliases.file.clone(), photo.map(|path| path.to_string_lossy().into_owned())];
        // `10.jpg` is guessed to be id 10 only if the captions give that image no other file.
        let guess = image.id.number().filter(|&number| {
            aliases.file.as_deref().is_none_or(|file| names::coco_number_in(file) == Some(number))
        });
        text_ids
            .chain(files.into_iter().flatten().map(ImageId::Name))
            .chain(guess.map(ImageId::Number))
    }

    fn only(self, mut candidates: Vec<usize>, key: Key) -> Match {
        if key.split.is_some() {
            names::prefer(&mut candidates, |image| self.images[image].split == key.split);
        }
        match candidates[..] {
            [] => Match::Unknown,
            [image] => Match::Image(image),
            _ => Match::Ambiguous,
        }
    }
}
