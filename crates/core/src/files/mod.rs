//! Reading files lazily, and writing them so that an interruption never leaves half of one.

pub mod disk;
pub mod received;
pub mod roots;
pub mod temporary;
mod write;

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Read},
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

use directories::ProjectDirs;

pub use self::write::{Destination, rename, write_atomically, write_without_sync};
use crate::{Error, InFile, Result};

/// A pipe has to be held in memory, and a device such as `/dev/zero` never ends.
const MOST_PIPED_BYTES: u64 = 1 << 31;

/// The content of a file, mapped or in memory. Clones share it.
#[derive(Clone)]
pub struct Bytes(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl Bytes {
    pub fn new(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(bytes))
    }

    /// Maps a file, so that only the parts that are read take memory. A pipe is read whole.
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(bytes) = received::get(path) {
            return Ok(bytes);
        }
        roots::check(path)?;
        let metadata = fs::metadata(path).in_file(path)?;
        if metadata.is_dir() {
            // Windows would only say that access is denied.
            return Err(io::Error::from(io::ErrorKind::IsADirectory)).in_file(path);
        }
        if !metadata.is_file() {
            return read_stream(path).map(Self::new).in_file(path);
        }
        let file = File::open(path).in_file(path)?;
        // SAFETY: a map is unsound only if the file changes in place. Boustro replaces files by
        // renaming, and the manual tells users not to rewrite data that is open.
        #[expect(unsafe_code)]
        unsafe { memmap2::Mmap::map(&file) }.map(Self::new).in_file(path)
    }
}

fn read_stream(path: &Path) -> Result<Vec<u8>> {
    let (mut stream, mut bytes) = (File::open(path)?, Vec::new());
    stream.by_ref().take(MOST_PIPED_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == MOST_PIPED_BYTES && stream.read(&mut [0])? > 0 {
        return Err(Error::new(
            format!("this pipe or device gives more than {} GiB", MOST_PIPED_BYTES >> 30),
            "Save the data to a file, which can have any size, and name that",
        ));
    }
    Ok(bytes)
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

pub fn is_file(path: &Path) -> bool {
    received::get(path).is_some() || path.is_file()
}

pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if cfg!(target_arch = "wasm32") {
        return Ok(received::all()
            .keys()
            .filter(|file| file.parent() == Some(folder))
            .cloned()
            .collect());
    }
    Ok(disk::read_dir(folder)?.flatten().map(|entry| entry.path()).collect())
}

/// The folder that holds `path`: `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// The last part of `path`, as text. It is empty for a root or `..`.
pub fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Boustro's cache: `$BOUSTRO_CACHE`, or its folder in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    own_folder("BOUSTRO_CACHE", ProjectDirs::cache_dir).ok_or_else(|| {
        Error::new("there is no home folder to keep a cache in", "Set BOUSTRO_CACHE to a folder")
    })
}

/// The folder that an environment variable names, or else one of the user's standard ones.
pub fn own_folder(variable: &str, standard: fn(&ProjectDirs) -> &Path) -> Option<PathBuf> {
    let chosen = std::env::var_os(variable).filter(|path| !path.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| Some(standard(&ProjectDirs::from("", "", "boustro")?).to_owned()))
}
