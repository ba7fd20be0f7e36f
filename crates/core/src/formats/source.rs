//! A file that is read piece by piece, so that its size does not matter.

use std::{
    fs::{self, Metadata},
    io::{Cursor, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use crate::{
    Error, InFile, Result,
    files::{Bytes, disk, received, roots},
};

/// A file on disk or in memory. A file on disk is not held open between reads, and takes no memory
/// until it is mapped.
#[derive(Clone)]
pub enum Source {
    Disk { path: PathBuf, stamp: Stamp, map: Arc<OnceLock<Bytes>> },
    Memory(Bytes),
}

/// A file's length and time of change.
pub type Stamp = (u64, Option<SystemTime>);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

pub trait Reader: Read + Seek + Send {
    /// Reads a range of bytes. The caller must have checked `length` against a limit.
    fn read_range(&mut self, start: u64, length: usize) -> Result<Vec<u8>> {
        self.seek(SeekFrom::Start(start)).map_err(Error::damaged)?;
        let mut bytes = vec![0; length];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl<T: Read + Seek + Send> Reader for T {}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(bytes) = received::get(path) {
            return Ok(Self::Memory(bytes));
        }
        roots::check(path)?;
        let metadata = fs::metadata(path).in_file(path)?;
        if metadata.is_file() {
            Ok(Self::Disk { path: path.to_owned(), stamp: stamp(&metadata), map: Arc::default() })
        } else {
            Bytes::open(path).map(Self::Memory)
        }
    }

    /// `None` for a source in memory.
    pub fn stamp(&self) -> Option<Stamp> {
        match self {
            Self::Disk { stamp, .. } => Some(*stamp),
            Self::Memory(_) => None,
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Disk { stamp: (length, _), .. } => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub fn bytes(&self) -> Result<Bytes> {
        match self {
            Self::Disk { path, .. } => Bytes::open(path),
            Self::Memory(bytes) => Ok(bytes.clone()),
        }
    }

    /// From now on, this source and its clones read from a memory map, if the system gives one.
    pub fn map(&self) {
        if let Self::Disk { path, map, .. } = self
            && let Ok(bytes) = Bytes::open(path)
        {
            _ = map.set(bytes);
        }
    }

    pub fn reader(&self) -> Result<Box<dyn Reader>> {
        let over = |bytes: &Bytes| Box::new(Cursor::new(bytes.clone())) as Box<dyn Reader>;
        match self {
            Self::Disk { path, stamp: opened, map } => {
                let file = disk::open(path)?;
                if stamp(&file.metadata()?) != *opened {
                    return Err(Error::new(
                        "the file changed after it was opened",
                        "Open it again",
                    ));
                }
                Ok(map.get().map_or_else(|| Box::new(file) as _, over))
            }
            Self::Memory(bytes) => Ok(over(bytes)),
        }
    }
}
