//! Reading files lazily, and writing them so that an interruption never leaves half of one.

pub mod received;

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

use directories::ProjectDirs;

use crate::error::{Error, InFile, Result};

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
        if !fs::metadata(path).in_file(path)?.is_file() {
            return fs::read(path).map(Self::new).in_file(path);
        }
        let file = File::open(path).in_file(path)?;
        // SAFETY: a map is unsound only if the file changes in place. Boustro replaces files by
        // renaming, and the manual tells users not to rewrite data that is open.
        #[expect(unsafe_code)]
        unsafe { memmap2::Mmap::map(&file) }.map(Self::new).in_file(path)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref()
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
    Ok(fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect())
}

const TEMPORARY_ENDS: [&str; 2] = [".boustro-", ".part"];

/// Whether [`write_atomically`] is writing this file, or was killed while it did.
pub fn is_unfinished(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(TEMPORARY_ENDS[0]) && name.ends_with(TEMPORARY_ENDS[1])
}

/// Writes to a temporary file beside `path`, then renames it. Missing folders are created.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    // Renaming would replace a device or a pipe, such as `/dev/stdout`.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return write(&mut File::create(path).in_file(path)?).in_file(path);
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).in_file(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_ENDS[0]).suffix(TEMPORARY_ENDS[1]);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let temporary = builder.tempfile_in(folder).in_file(path)?;
    let mut writer = BufWriter::new(temporary.as_file());
    write(&mut writer).in_file(path)?;
    writer.flush().and_then(|()| temporary.as_file().sync_all()).in_file(path)?;
    drop(writer);
    temporary.persist(path).map_err(|failure| failure.error).in_file(path)?;
    Ok(())
}

/// Where Boustro keeps what it can make again: `$BOUSTRO_CACHE`, or the user's cache folder.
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
