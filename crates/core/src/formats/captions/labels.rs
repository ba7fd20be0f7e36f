//! `cocotalk_label.h5`: the captions of `cocotalk.json`'s images, as zero-padded rows of word ids.

use hdf5_pure::File;

use super::{Captions, Reference};
use crate::{
    Error, Result,
    formats::{Source, element_count, hdf5, limits},
};

/// Gives the images of `talk` their captions. On failure it is left as it was.
pub fn read_labels(source: &Source, talk: &mut Captions) -> Result<()> {
    let file = hdf5::open(source)?;
    let (starts, _) = integers(&file, "label_start_ix")?;
    let (ends, _) = integers(&file, "label_end_ix")?;
    let mismatch =
        |cause| Error::new(cause, "Use the JSON and the label file that were made together");
    if starts.len() != talk.images.len() || ends.len() != starts.len() {
        return Err(mismatch(format!(
            "there are labels for {} images, and the JSON lists {}",
            starts.len(),
            talk.images.len()
        )));
    }
    let (labels, length) = integers(&file, "labels")?;
    let rows: Vec<_> = labels.chunks(length).map(without_padding).collect();
    let reference = |row: &&[u32]| {
        let word = |id| {
            talk.vocabulary
                .get(id)
                .map(String::as_str)
                .ok_or_else(|| mismatch(format!("word {id} is not in the JSON's vocabulary")))
        };
        let words = row.iter().map(word).collect::<Result<Vec<_>>>()?;
        Reference::new(&words.join(" "), &words)
    };
    let mut references = Vec::new();
    let mut previous_end = 0;
    // Rows are counted from 1, and the last is included.
    for (&start, &end) in starts.iter().zip(&ends) {
        let own =
            (start > previous_end).then(|| rows.get(start as usize - 1..end as usize)).flatten();
        let own =
            own.ok_or_else(|| Error::damaged(format!("no image can own rows {start} to {end}")))?;
        references.push(own.iter().map(reference).collect::<Result<_>>()?);
        previous_end = end;
    }
    if file.dataset("labels_reverse").is_ok() {
        let (reversed, length) = integers(&file, "labels_reverse")?;
        let pairs = rows.iter().zip(reversed.chunks(length).map(without_padding));
        let differing =
            pairs.filter(|(forward, backward)| !forward.iter().rev().eq(*backward)).count();
        if differing > 0 {
            talk.warnings.push(format!(
                "{differing} rows of `labels_reverse` are not `labels` reversed, and only `labels` is used"
            ));
        }
    }
    for (image, references) in talk.images.iter_mut().zip(references) {
        image.references = references;
    }
    Ok(())
}

fn without_padding(row: &[u32]) -> &[u32] {
    row.split(|&id| id == 0).next().unwrap_or_default()
}

/// The values, and the length of the last axis.
fn integers(file: &File, name: &str) -> Result<(Vec<u32>, usize)> {
    let damaged = |error| Error::damaged(format!("`{name}`: {error}"));
    let dataset = file.dataset(name).map_err(damaged)?;
    let shape = hdf5::shape(&dataset)?;
    limits::LABEL_WORDS.check(element_count(&shape))?;
    Ok((dataset.read_u32().map_err(damaged)?, shape.last().map_or(1, |&length| length.max(1))))
}
