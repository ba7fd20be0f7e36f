//! The lock that a process holds while it reads, changes and writes the corrections in a folder.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use same_file::Handle;

use crate::{
    Error, InFile, Result,
    files::{disk, folder_of, roots::with_tables},
};

const FILE_NAME: &str = ".boustro.lock";
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A lock on a file in the folder, which is deleted on drop. The system releases the lock even if
/// the process is killed.
pub struct FolderLock {
    path: PathBuf,
    _file: Handle,
}

impl FolderLock {
    pub fn take(folder: &Path) -> Result<Self> {
        let (path, start) = (folder.join(FILE_NAME), Instant::now());
        while start.elapsed() < LONGEST_WAIT {
            if !folder_of(&path).is_dir() {
                return Err(moved(folder));
            }
            match with_tables(|| try_lock(&path))? {
                Some(file) => return Ok(Self { path, _file: file }),
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        let cause = "another process is saving corrections here, and does not finish";
        Err(Error::new(cause, "Let it go on or end it, and save again").in_file(folder))
    }
}

/// Creates and locks the file. Returns `None` if another process holds the lock.
fn try_lock(path: &Path) -> Result<Option<Handle>> {
    let created = disk::open_with(File::options().write(true).create(true).truncate(false), path);
    // Another user's file may not be writable, and can be locked all the same.
    let file = created.or_else(|error| disk::open(path).map_err(|_| error))?;
    // Some network file systems cannot lock at all, which is no reason not to save.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(None);
    }
    // The last holder may have deleted the file between the opening and the locking.
    let file = Handle::from_file(file).in_file(path)?;
    Ok(Handle::from_path(path).is_ok_and(|current| current == file).then_some(file))
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        _ = with_tables(|| disk::remove_file(&self.path));
    }
}

pub fn moved(path: &Path) -> Error {
    let cause = "it has been moved, renamed or deleted since the data was opened";
    Error::new(cause, "Open the data where it is now, and save again").in_file(path)
}
