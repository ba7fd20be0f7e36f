//! Reads a results file: a captioning system's output, with one caption for each image.
//!
//! The usual layout is COCO's, `[{"image_id": 42, "caption": "…"}]`, but every layout of reference
//! captions is read.

use serde::{Deserialize, Serialize};

use super::{
    FileKind, Source,
    captions::{self, Author, CaptionedImage, Wanted},
    listing, recognise, recognise_source,
};
use crate::{Error, ImageId, Result, files::Bytes, text::special_tokens};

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

/// Whether a file that is named among the data holds results: by its layout, because it has the
/// `column` that the user has named for results, or because only a model's captions are in it.
pub fn is_results(source: &Source, column: Option<&str>) -> bool {
    use FileKind::*;
    let kind = match recognise_source(source) {
        Ok(kind @ (CaptionRecords | Json | Text | Workbook | Parquet)) => kind,
        other => return other == Ok(Results),
    };
    let is_readable =
        |author, column| match captions::read_by(Wanted { author, column }, source, kind) {
            Ok(_) => true,
            Err(error) => captions::asks_for_column(&error).is_some(),
        };
    // A larger file is references, and is not worth reading twice.
    source.size() < 64 << 20
        && (column.is_some() || !is_readable(Author::People, None))
        && is_readable(Author::Model, column)
}

pub fn read(bytes: &[u8]) -> Result<Results> {
    read_column(bytes, None)
}

/// [`read`], with the column or key of the captions if the user has named one.
pub fn read_column(bytes: &[u8], column: Option<&str>) -> Result<Results> {
    let source = Source::Memory(Bytes::new(bytes.to_vec()));
    let read =
        captions::read_by(Wanted { author: Author::Model, column }, &source, recognise(bytes)?)?;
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
    let marked = results.entries.iter().filter(|(_, text)| special_tokens::removed(text) != *text);
    let problem = "these results hold tokens such as <s> or <pad>, which the scores count as words";
    results.warnings.extend(listing(problem, marked.map(|(id, _)| id)));
    let blank = results.entries.iter().filter(|(_, caption)| caption.trim().is_empty());
    let warning = listing("these results are empty, and score 0", blank.map(|(id, _)| id));
    results.warnings.extend(warning);
    Ok(results)
}
