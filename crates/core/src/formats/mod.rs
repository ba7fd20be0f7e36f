//! One reader for each file format. A reader takes bytes or a [`Source`], and checks every length
//! and index in them.

pub mod captions;
pub mod features;
mod file_kind;
pub mod generated;
mod hdf5;
pub mod instances;
mod json_outline;
pub mod limits;
pub mod pack;
mod panics;
pub mod photo;
mod pickle;
pub mod results;
mod source;
pub mod spreadsheet;
pub mod table;
#[cfg(test)]
mod tests;
pub mod text;
pub mod torch;

use std::{
    fmt::Display,
    io::{Cursor, Read},
};

pub use file_kind::{FileKind, recognise, recognise_source};
use half::{bf16, f16};
use panics::catch_panic;
pub use source::{Source, Stamp};
use zip::ZipArchive;

use crate::{Error, Result};

/// The warning `problem: a, b, c and 9 more`, unless there are no cases.
pub fn listing(problem: &str, cases: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let mut cases = cases.into_iter();
    let shown: Vec<_> = cases.by_ref().take(5).map(|case| case.to_string()).collect();
    list_shown(problem, &shown, cases.count())
}

/// The part of [`listing`] that need not be compiled for each kind of iterator.
fn list_shown(problem: &str, shown: &[String], others: usize) -> Option<String> {
    let more = match others {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    (!shown.is_empty()).then(|| format!("{problem}: {}{more}", shown.join(", ")))
}

/// How a little-endian floating-point number is stored.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
enum Float {
    Half,
    BFloat16,
    Single,
    Double,
}

impl Float {
    fn size(self) -> usize {
        match self {
            Self::Half | Self::BFloat16 => 2,
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::Half => numbers(bytes, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Self::BFloat16 => numbers(bytes, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            Self::Single => numbers(bytes, f32::from_le_bytes),
            Self::Double => numbers(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        }
    }
}

fn numbers<const SIZE: usize, T>(bytes: &[u8], decode: impl Fn([u8; SIZE]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|chunk| decode(*chunk)).collect()
}

/// The number of elements in an array, which saturates so that a limit refuses it.
fn element_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length))
}

struct Zip<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Zip<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self> {
        ZipArchive::new(Cursor::new(bytes)).map(Self).map_err(Error::damaged)
    }

    fn names(&self) -> Vec<String> {
        self.0.file_names().flatten().map(String::from).collect()
    }

    /// Unpacks a member and verifies its checksum.
    fn read(&mut self, name: &str, limit: limits::Limit) -> Result<Vec<u8>> {
        let member =
            self.0.by_name(name).map_err(|error| Error::damaged(format!("{name}: {error}")))?;
        let size = limit.check(member.size())?;
        let mut bytes = Vec::new();
        member.take(size as u64 + 1).read_to_end(&mut bytes).map_err(Error::damaged)?;
        if bytes.len() != size {
            return Err(Error::damaged(format!("{name} does not have its stated size")));
        }
        Ok(bytes)
    }
}
