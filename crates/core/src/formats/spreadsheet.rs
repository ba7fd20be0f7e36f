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

/// With a byte-order mark, without which Excel misreads UTF-8. All rows have one length.
pub fn to_text<'a>(rows: impl IntoIterator<Item = &'a Vec<String>>, delimiter: u8) -> String {
    let mut writer =
        csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::from("\u{feff}"));
    for row in rows {
        writer
            .write_record(row.iter().map(|cell| as_text_cell(cell)))
            .expect("rows are equally long");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any bytes")).into_owned()
}

/// The rows that are not blank, without the apostrophes that [`to_text`] adds.
pub fn rows(text: &str, delimiter: u8) -> Result<Vec<Vec<String>>> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true);
    let cell = |cell: &str| {
        cell.strip_prefix('\'').filter(|it| needs_apostrophe(it)).unwrap_or(cell).to_owned()
    };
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
    }
}
