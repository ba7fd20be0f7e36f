//! CSV as Boustro writes it for people and spreadsheets, and reading that back.

use crate::{Error, Result};

/// A spreadsheet would take such a text for a formula, or would drop its apostrophe.
fn needs_apostrophe(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

/// Puts an apostrophe before a text that starts like a formula.
pub fn as_text_cell(text: &str) -> String {
    format!("{}{text}", if needs_apostrophe(text) { "'" } else { "" })
}

/// A spreadsheet may split a row at any of the usual separators, or at spaces, and would then take
/// the rest of an unquoted cell for a formula.
fn needs_quotes(cell: &str) -> bool {
    cell.contains([',', ';', '\t', '|', '"', '\n', '\r'])
        || cell.trim() != cell
        || cell.split(' ').skip(1).any(needs_apostrophe)
}

/// Writes rows as CSV, with a byte-order mark, without which Excel misreads UTF-8.
pub fn to_text<'a>(rows: impl IntoIterator<Item = &'a Vec<String>>, delimiter: u8) -> String {
    let cell = |text: &String| match as_text_cell(text) {
        cell if needs_quotes(&cell) => format!("\"{}\"", cell.replace('"', "\"\"")),
        cell => cell,
    };
    let delimiter = char::from(delimiter).to_string();
    rows.into_iter().fold("\u{feff}".to_owned(), |text, row| {
        text + &Vec::from_iter(row.iter().map(cell)).join(&delimiter) + "\n"
    })
}

/// Takes away the apostrophe that [`as_text_cell`] adds.
pub fn without_apostrophe(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text)).unwrap_or(cell)
}

/// The rows that are not blank, without the apostrophes that [`to_text`] adds.
pub fn rows(text: &str, delimiter: u8) -> Result<Vec<Vec<String>>> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true);
    let cell = |cell: &str| without_apostrophe(cell).to_owned();
    let mut rows = Vec::new();
    for record in reader.from_reader(text.as_bytes()).records() {
        let row: Vec<_> = record.map_err(Error::damaged)?.iter().map(cell).collect();
        rows.extend(Some(row).filter(|row| row.iter().any(|cell| !cell.trim().is_empty())));
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_text_stays_text_and_comes_back_as_it_was() {
        let row = ["=1+1", "'=1", "a, \"b\"", "'tis", "-5 degrees"].map(String::from).to_vec();
        let text = super::to_text([&row], b',');
        assert_eq!(text, "\u{feff}'=1+1,''=1,\"a, \"\"b\"\"\",'tis,'-5 degrees\n");
        assert_eq!(super::rows(&text[3..], b',').unwrap(), [row]);

        let row = [";=1+1", " a.jpg", "so =1", "a\t@b", "two words"].map(String::from).to_vec();
        let text = super::to_text([&row], b',');
        assert_eq!(text, "\u{feff}\";=1+1\",\" a.jpg\",\"so =1\",\"a\t@b\",two words\n");
        assert_eq!(super::rows(&text[3..], b',').unwrap(), [row]);
    }
}
