//! Splitting a table into cells.
//!
//! Captions files quote as CSV does, or not at all while captions begin with quotation marks. A CSV
//! parser would then swallow the rows that follow. Here a cell is quoted only if it is well formed.

use std::borrow::Cow;

use super::rows::{RowLocation, is_image_name};
use crate::formats::{limits, spreadsheet::without_apostrophe};

/// One row of a table. A quoted cell may continue it on further lines.
#[derive(Clone)]
pub struct TableRow<'a> {
    pub number: usize,
    /// Never empty. Spaces around an unquoted cell are kept, in case it has to be joined again.
    pub cells: Vec<Cow<'a, str>>,
}

impl TableRow<'_> {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| without_apostrophe(cell.trim()))
    }

    /// The number of cells up to the last one that is not blank.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }
}

/// Where a table's rows come from.
#[derive(Clone, Copy)]
pub enum Grid<'a> {
    /// Text, and the delimiter between its cells.
    Text(&'a str, char),
    #[cfg_attr(target_arch = "wasm32", expect(dead_code))]
    Sheet(&'a [TableRow<'a>]),
}

impl<'a> Grid<'a> {
    /// The rows that are not blank.
    pub fn rows(self) -> Box<dyn Iterator<Item = TableRow<'a>> + 'a> {
        match self {
            Self::Text(text, delimiter) => Box::new(lines(text, delimiter)),
            Self::Sheet(rows) => Box::new(rows.iter().cloned()),
        }
    }

    pub fn place(self, number: usize) -> RowLocation<'static> {
        match self {
            Self::Text(..) => RowLocation::Line(number),
            Self::Sheet(_) => RowLocation::Row(number),
        }
    }
}

/// The lines that are not blank. `text` has `\n` between lines.
pub fn lines(mut text: &str, delimiter: char) -> impl Iterator<Item = TableRow<'_>> {
    let mut next_number = 1;
    let all = std::iter::from_fn(move || {
        let mut line =
            (!text.is_empty()).then(|| TableRow { number: next_number, cells: Vec::new() })?;
        loop {
            let (cell, rest) = quoted(text, delimiter).unwrap_or_else(|| {
                let (cell, rest) =
                    text.split_at(text.find([delimiter, '\n']).unwrap_or(text.len()));
                (cell.into(), rest)
            });
            next_number += cell.matches('\n').count();
            line.cells.push(cell);
            text = rest.get(1..).unwrap_or_default();
            if !rest.starts_with(delimiter) {
                next_number += 1;
                return Some(line);
            }
            // No row has this many columns, and a caption with this many delimiters is too long.
            line.cells.truncate(limits::CAPTION_BYTES.most * 2);
        }
    });
    all.filter(|line| line.filled() > 0)
}

/// A quoted cell at the start of `text`, and what follows it.
fn quoted(text: &str, delimiter: char) -> Option<(Cow<'_, str>, &str)> {
    let inner = text.trim_start_matches(' ').strip_prefix('"')?;
    let mut end = inner.find('"')?;
    while inner[end..].starts_with("\"\"") {
        end += 2 + inner[end + 2..].find('"')?;
    }
    let (content, rest) = (&inner[..end], inner[end + 1..].trim_start_matches(' '));
    let is_row = |line: &str| line.contains(delimiter) && line.split(delimiter).any(is_image_name);
    let closes = rest.is_empty() || rest.starts_with([delimiter, '\n']);
    (closes && !content.lines().skip(1).any(is_row))
        .then(|| (content.replace("\"\"", "\"").into(), rest))
}
