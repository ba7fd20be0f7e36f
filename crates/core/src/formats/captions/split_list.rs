//! Reads split lists, such as `val.txt`: files that say which images are in a split, and hold no
//! captions.
//!
//! The layouts are one name on each line, a table with an image column and perhaps a split column,
//! a JSON list of names, and a JSON object of such lists by split.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Author, Columns, Split, cells, rows::cell_id, table};
use crate::{
    ImageId, Result,
    formats::text,
    images::image_id::{has_photo_extension, whole_number},
};

pub struct SplitEntries {
    pub entries: Vec<(ImageId, Split)>,
    /// The words in a split column that name no split.
    pub unknown_splits: BTreeSet<String>,
}

/// Parses a split list, or returns `None` if the text is not one. `implied` is the split that the
/// file's name gives.
pub fn read(bytes: &[u8], implied: Option<Split>) -> Result<Option<SplitEntries>> {
    let text = text::decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let of_entries = |entries| SplitEntries { entries, unknown_splits: BTreeSet::new() };
    let listing = if text.trim_start().starts_with(['[', '{']) {
        from_json(&text, implied).map(of_entries)
    } else {
        from_table(&text, implied).or_else(|| from_lines(&text, implied?).map(of_entries))
    };
    Ok(listing.filter(|listing| !listing.entries.is_empty() || !listing.unknown_splits.is_empty()))
}

fn from_json(text: &str, implied: Option<Split>) -> Option<Vec<(ImageId, Split)>> {
    let list = |ids: Vec<ImageId>, split: Split| ids.into_iter().map(move |id| (id, split));
    if let Ok(ids) = serde_json::from_str(text) {
        return Some(list(ids, implied?).collect());
    }
    let mut entries = Vec::new();
    for (key, ids) in serde_json::from_str::<serde_json::Map<_, Value>>(text).ok()? {
        if let Some(split) = Split::in_name(&key).filter(|_| ids.is_array()) {
            entries.extend(list(serde_json::from_value(ids).ok()?, split));
        }
    }
    Some(entries)
}

/// A header that names an image column and no captions.
fn list_columns(header: &cells::TableRow) -> Option<Columns> {
    // Column names are matched without their digits, but `img_001` is an image.
    let is_name = |column| !header.cell(column).contains(|c: char| c.is_ascii_digit());
    Columns::find(&header.cells, Author::People)
        .filter(|columns| !columns.has_captions() && is_name(columns.image()))
}

fn from_table(text: &str, implied: Option<Split>) -> Option<SplitEntries> {
    let with_split_column = table::DELIMITERS.into_iter().find_map(|delimiter| {
        cells::lines(text, delimiter).take(table::TITLE_LINES).find_map(|header| {
            let columns = list_columns(&header).filter(|columns| columns.split.is_some())?;
            Some((delimiter, header.number, columns))
        })
    });
    // Without a split column, any other column may be captions under an unknown name.
    let (delimiter, header_line, columns) = with_split_column.or_else(|| {
        let first = text.lines().find(|line| !line.trim().is_empty())?;
        let delimiter = table::DELIMITERS.into_iter().find(|&c| first.contains(c)).unwrap_or(',');
        let header = cells::lines(text, delimiter).next()?;
        let filled = header.cells.iter().filter(|cell| !cell.is_empty()).count();
        Some((delimiter, header.number, list_columns(&header).filter(|_| filled == 1)?))
    })?;

    let mut listing = SplitEntries { entries: Vec::new(), unknown_splits: BTreeSet::new() };
    for row in cells::lines(text, delimiter).filter(|row| row.number > header_line) {
        let word = columns.split.map(|column| row.cell(column));
        match word.map_or(implied, Split::parse) {
            Some(split) => listing.entries.push((cell_id(row.cell(columns.image())), split)),
            None => listing.unknown_splits.extend(word.filter(|it| !it.is_empty()).map(Into::into)),
        }
    }
    Some(listing)
}

fn from_lines(text: &str, split: Split) -> Option<Vec<(ImageId, Split)>> {
    let lines = || super::lines(text).filter(|line| !line.starts_with('#'));
    if table::is_space_separated(text) && !lines().all(has_photo_extension) {
        return None;
    }
    let name = |line: &str| {
        let line = line.trim_end_matches(table::DELIMITERS).trim_matches('"');
        // Lists for classifiers have a class number after each name.
        let labelled = line.rsplit_once([' ', '\t']).filter(|(name, label)| {
            has_photo_extension(name.trim_end()) && whole_number(label).is_some()
        });
        let name = labelled.map_or(line, |(name, _)| name);
        let is_one_name = has_photo_extension(name) || !name.contains(table::DELIMITERS);
        is_one_name.then(|| (cell_id(name), split))
    };
    lines().map(name).collect()
}
