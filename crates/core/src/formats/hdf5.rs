//! Opens HDF5 files with a limit on the bytes read, and tells `cocotalk`'s label file from a
//! feature file.

use std::io::{self, Read, Seek, SeekFrom};

use hdf5_pure::{Dataset, File, ReadSeekSource};

use super::{Source, source::Reader};
use crate::{Error, Result};

pub fn open(source: &Source) -> Result<File> {
    let file = ReadSeekSource::new(source.reader()?).map_err(Error::damaged)?;
    let file = File::from_source(file).map_err(Error::damaged)?;
    let (size, expected) = (source.size(), file.superblock().eof_address);
    if size < expected {
        return Err(Error::damaged(format!("it has {size} bytes, not {expected}")));
    }
    Ok(file)
}

/// Whether the file has the arrays of `cocotalk_label.h5`. One that cannot be opened has not.
pub fn has_label_arrays(source: &Source) -> bool {
    // A label file lists its few arrays in a few kilobytes. A file of features has hundreds of
    // thousands, and the library would walk them all to find that a name is missing.
    let look_up = || {
        let reader = Limited { reader: source.reader().ok()?, bytes_left: 1 << 20 };
        File::from_source(ReadSeekSource::new(reader).ok()?).ok()?.dataset("label_start_ix").ok()
    };
    look_up().is_some()
}

/// A reader that fails once it has read a given amount, from anywhere in the file.
struct Limited {
    reader: Box<dyn Reader>,
    bytes_left: usize,
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.bytes_left.checked_sub(buffer.len());
        self.bytes_left = left.ok_or(io::ErrorKind::QuotaExceeded)?;
        self.reader.read(buffer)
    }
}

impl Seek for Limited {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.reader.seek(position)
    }
}

pub fn shape(dataset: &Dataset) -> Result<Vec<usize>> {
    let shape = dataset.shape().map_err(Error::damaged)?;
    Ok(shape.into_iter().map(|length| length.try_into().unwrap_or(usize::MAX)).collect())
}
