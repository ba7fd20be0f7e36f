//! Pairing a results file with the references. `boustro score` and the Compare view both use it.

use std::collections::BTreeSet;

use super::images_in;
use crate::{
    Error, ImageId, Result, Split,
    data::{Catalog, Key, Match, Numbers},
    formats::results::Results,
};

/// With fewer images than this, their own document frequencies make CIDEr meaningless.
pub const FEWEST_FOR_FREQUENCIES: usize = 10;

pub struct Matched {
    /// Each image's position in the catalog, in order, and its caption.
    pub captions: Vec<(usize, String)>,
    pub left_out: LeftOut,
    /// The file's warnings, and how its ids were read where that is not plain.
    pub notes: Vec<String>,
}

/// How many entries of a results file are not scored, by reason.
#[derive(Default)]
pub struct LeftOut {
    pub unknown: usize,
    pub without_references: usize,
    pub other_split: usize,
    pub repeated: usize,
}

impl LeftOut {
    pub fn total(&self) -> usize {
        self.unknown + self.without_references + self.other_split + self.repeated
    }

    pub fn describe(&self) -> Option<String> {
        let reasons = [
            (self.unknown, "for images that are not among the references"),
            (self.without_references, "for images without a reference caption"),
            (self.other_split, "for images outside the split"),
            (self.repeated, "repeating another"),
        ];
        let reasons = reasons.iter().filter(|(count, _)| *count > 0);
        let reasons: Vec<_> = reasons.map(|(count, reason)| format!("{count} {reason}")).collect();
        let subject = if self.total() == 1 { "result is" } else { "results are" };
        (self.total() > 0)
            .then(|| format!("{} {subject} left out: {}", self.total(), reasons.join(", ")))
    }
}

/// The results for the images of `split` that have references. The order of the rows is forgotten.
pub fn match_results(
    catalog: &Catalog,
    results: &Results,
    split: Option<Split>,
) -> Result<Matched> {
    let is_wanted = |&image: &usize| !catalog.images[image].references.is_empty();
    let wanted = images_in(catalog, split).into_iter().filter(is_wanted).count();
    if catalog.images.iter().all(|image| image.references.is_empty()) {
        let cause = format!("{} has no reference captions to score it against", catalog.name);
        return Err(Error::new(cause, "Name a file of reference captions for these images"));
    }
    if let Some(split) = split.filter(|_| wanted == 0) {
        let cause = format!("{} has no {split} images with reference captions", catalog.name);
        return Err(Error::new(
            cause,
            "Choose another split, or none; `boustro inspect` lists them",
        ));
    }
    let mut notes = results.warnings.clone();
    let matches = resolve(catalog, results, split, &mut notes)?;

    let mut left_out = LeftOut { repeated: results.repeated, ..LeftOut::default() };
    let (mut captions, mut unscorable) = (Vec::new(), None);
    for ((id, caption), found) in results.entries.iter().zip(matches) {
        match found {
            Match::Ambiguous => {
                let cause = format!("image {id} fits several images of {}", catalog.name);
                let remedy = "Choose a split, or name each image by its photo's path";
                return Err(Error::new(cause, remedy));
            }
            Match::Unknown => {
                left_out.unknown += 1;
                unscorable.get_or_insert(id);
            }
            Match::Image(image) if split.is_some() && catalog.images[image].split != split => {
                left_out.other_split += 1;
            }
            Match::Image(image) if !is_wanted(&image) => {
                left_out.without_references += 1;
                unscorable.get_or_insert(id);
            }
            Match::Image(image) => captions.push((image, caption.clone())),
        }
    }
    // A few ids of an unrelated file fit by chance, and their score would mean nothing.
    let count = left_out.unknown + left_out.without_references;
    let fitting = captions.len() + left_out.other_split;
    if let Some(id) = unscorable.filter(|_| fitting < count && 2 * captions.len() < wanted) {
        let cause =
            format!("{} has no reference for {count} of its images, such as {id}", catalog.name);
        return Err(Error::new(cause, "Name the captions of these images"));
    }
    if let Some(split) = split.filter(|_| captions.is_empty()) {
        let cause = format!("none of its images is in the {split} split of {}", catalog.name);
        return Err(Error::new(cause, "Choose another split"));
    }

    // Two spellings, such as `7` and `7.jpg`, can name one image.
    let count = captions.len();
    keep_one_per_image(catalog, &mut captions)?;
    left_out.repeated += count - captions.len();
    if let Some(split) = split.filter(|_| captions.len() < wanted) {
        notes.push(format!(
            "{} of the {wanted} {split} images have no result",
            wanted - captions.len()
        ));
    }
    notes.extend(length_note(catalog, &captions));
    Ok(Matched { captions, left_out, notes })
}

/// Sorts `captions` by image, and drops exact repeats. Fails if an image has two different ones.
pub(super) fn keep_one_per_image(
    catalog: &Catalog,
    captions: &mut Vec<(usize, String)>,
) -> Result<()> {
    captions.sort_unstable();
    captions.dedup();
    if let Some(pair) = captions.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let cause = format!("it has two results for image {}", catalog.images[pair[0].0].id);
        return Err(Error::new(cause, "Keep one of them"));
    }
    Ok(())
}

/// A note for the user if the captions differ so much in length from their references that CIDEr's
/// length penalty decides the score.
pub(super) fn length_note(catalog: &Catalog, captions: &[(usize, String)]) -> Option<String> {
    let length = |text: &str| text.split_whitespace().count() as f64;
    let (mut pairs, mut ours, mut theirs, mut kept) = (0.0, 0.0, 0.0, 0.0);
    for (image, caption) in captions {
        for reference in &catalog.images[*image].references {
            let (own, other) = (length(caption), length(reference.text()));
            // CIDEr-D's length penalty, with its σ of 6.
            kept += (-(own - other).powi(2) / 72.0).exp();
            (pairs, ours, theirs) = (pairs + 1.0, ours + own, theirs + other);
        }
    }
    (kept < pairs / 4.0).then(|| {
        format!(
            "these captions average {:.0} words and their references {:.0}, so CIDEr's length \
             penalty alone removes {:.0}% of the score",
            ours / pairs,
            theirs / pairs,
            100.0 * (1.0 - kept / pairs)
        )
    })
}

/// Each entry's position in the catalog, in the file's order, whether or not it has references.
pub fn images_of_entries(catalog: &Catalog, results: &Results) -> Result<Vec<Option<usize>>> {
    let matches = resolve(catalog, results, None, &mut Vec::new())?;
    Ok(matches.iter().map(|found| found.image()).collect())
}

/// Each entry's image: by its id, and by its file name where the results give both.
fn resolve(
    catalog: &Catalog,
    results: &Results,
    split: Option<Split>,
    notes: &mut Vec<String>,
) -> Result<Vec<Match>> {
    let resolve = |ids: Vec<&ImageId>| {
        let keys: Vec<_> = ids.into_iter().map(|id| Key { id, split }).collect();
        catalog.table().resolve(&keys, Numbers::AreIds)
    };
    let by_file = resolve(results.files.iter().collect())?.matches;
    if by_file.is_empty() || by_file.iter().any(|found| found.image().is_none()) {
        let by_id = resolve(results.entries.iter().map(|(id, _)| id).collect())?;
        notes.extend(by_id.note);
        let file_first = |(entry, by_id)| match by_file.get(entry) {
            Some(&Match::Image(image)) => Match::Image(image),
            _ => by_id,
        };
        return Ok(by_id.matches.into_iter().enumerate().map(file_first).collect());
    }
    let differs = |((id, _), found): (&(ImageId, String), &Match)| {
        catalog.position(id).is_some_and(|image| Some(image) != found.image())
    };
    if results.entries.iter().zip(&by_file).any(differs) {
        notes.push(
            "its ids and its file names mean different images, and the names are used".into(),
        );
    }
    Ok(by_file)
}

/// All the images with references in the splits of `scored`, in order.
pub fn whole_splits(catalog: &Catalog, scored: &[usize]) -> Vec<usize> {
    let splits: BTreeSet<_> = scored.iter().map(|&index| catalog.images[index].split).collect();
    let mut images = images_in(catalog, None);
    images.retain(|&index| {
        let image = &catalog.images[index];
        !image.references.is_empty() && splits.contains(&image.split)
    });
    images
}
