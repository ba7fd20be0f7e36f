//! Reads a results file: a captioning system's output, with one caption for each image.
//!
//! The usual layout is COCO's, `[{"image_id": 42, "caption": "…"}]`, but every layout of reference
//! captions is read.

use serde::{Deserialize, Serialize};

use super::{
    Source,
    captions::{self, Author, CaptionedImage},
    listing, recognise,
};
use crate::{Error, ImageId, Result, files::Bytes};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// Each image's id, as the file spells it, and its caption.
    pub entries: Vec<(ImageId, String)>,
    /// The photo's name for each entry, if the file gives every one beside the id. Else empty.
    pub files: Vec<ImageId>,
    /// Entries that only repeat an earlier one, as a distributed sampler's padding does.
    pub repeated: usize,
    pub warnings: Vec<String>,
}

pub fn read(bytes: &[u8]) -> Result<Results> {
    let source = Source::Memory(Bytes::new(bytes.to_vec()));
    let read = captions::read_by(Author::Model, &source, recognise(bytes)?)?;
    let mut results = Results { warnings: read.warnings, ..Results::default() };
    for CaptionedImage { id, aliases, references, .. } in read.images {
        let Some((caption, others)) = references.split_first() else { continue };
        if others.iter().any(|other| other.text() != caption.text()) {
            let cause = format!("image {id} has more than one result");
            return Err(Error::new(
                cause,
                "Keep one caption for each image; a file with several holds references",
            ));
        }
        results.repeated += others.len();
        results.files.extend(aliases.file.map(ImageId::Name));
        results.entries.push((id, caption.text().to_owned()));
    }
    if results.entries.is_empty() {
        return Err(Error::new("it holds no results", "Write some with `boustro caption`"));
    }
    if results.files.len() < results.entries.len() {
        results.files.clear();
    }
    let blank = results.entries.iter().filter(|(_, caption)| caption.trim().is_empty());
    let warning = listing("these results are empty, and score 0", blank.map(|(id, _)| id));
    results.warnings.extend(warning);
    Ok(results)
}
