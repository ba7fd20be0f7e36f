//! Captions in a Parquet file. Its rows are nested as JSON records are, and are read as those.

use parquet::{
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, Row},
};
use serde_json::Value;

use super::{Captions, Wanted, records};
use crate::{
    Error, Result,
    formats::{catch_panic, limits},
};

pub fn read(bytes: &[u8], wanted: Wanted) -> Result<Captions> {
    records::read(&catch_panic(|| as_json(bytes))?, wanted)
}

fn as_json(bytes: &[u8]) -> Result<String> {
    let file =
        SerializedFileReader::new(bytes::Bytes::copy_from_slice(bytes)).map_err(unreadable)?;
    let mut json = String::from("[");
    for (index, row) in file.get_row_iter(None).map_err(unreadable)?.enumerate() {
        json += if index == 0 { "" } else { "," };
        json += &record(&row.map_err(unreadable)?).to_string();
        limits::TEXT_BYTES.check(json.len())?;
    }
    Ok(json + "]")
}

fn record(row: &Row) -> Value {
    row.get_column_iter().map(|(name, field)| (name.as_str(), value(field))).collect()
}

/// Embedded photos and feature vectors are left out.
fn value(field: &Field) -> Value {
    match field {
        Field::Str(text) => text.as_str().into(),
        // Some writers do not mark text as such.
        Field::Bytes(bytes) => str::from_utf8(bytes.data()).ok().into(),
        Field::Group(row) => record(row),
        Field::ListInternal(list) => {
            let is_text =
                |it: &&Field| matches!(it, Field::Str(_) | Field::Bytes(_) | Field::Group(_));
            list.elements().iter().filter(is_text).map(value).collect()
        }
        Field::Double(number) => (*number).into(),
        // Whole numbers and truth values print as JSON spells them.
        other => serde_json::from_str(&other.to_string()).unwrap_or_default(),
    }
}

fn unreadable(error: ParquetError) -> Error {
    match error.to_string().split_once("Disabled feature at compile time: ") {
        Some((_, codec)) => Error::new(
            format!("this Parquet file is compressed with {codec}, which is not read"),
            "Save it again with compression=\"snappy\"",
        ),
        None => Error::damaged(error),
    }
}
