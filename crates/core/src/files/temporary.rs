//! Temporary files and folders, and deleting those that a killed process has left.
//!
//! Each is named `.boustro-HASH-RANDOM.part`, where HASH is a hash of the name of the final output.
//! Its writer holds a lock on it, so one that can be locked is a leftover.

use std::{
    fs::{self, File},
    io,
    path::{self, Path, PathBuf},
};

use sha2::{Digest, Sha256};
use tempfile::{Builder, NamedTempFile, TempDir};

use super::{disk, files_in, folder_of, name_of, roots};
use crate::Result;

const PREFIX: &str = ".boustro-";
const SUFFIX: &str = ".part";
/// The file in a staging folder that holds its lock.
const LOCK: &str = "lock";

fn prefix_for(target: &Path) -> String {
    let absolute = path::absolute(target).unwrap_or_else(|_| target.to_owned());
    let name = absolute.file_name().unwrap_or_default();
    format!("{PREFIX}{:.8x}-", Sha256::digest(name.as_encoded_bytes()))
}

/// Whether this is a temporary file or folder of any version of Boustro, in use or left over.
pub fn is_temporary(path: &Path) -> bool {
    name_of(path).starts_with(PREFIX)
}

fn create_locked(path: &Path) -> io::Result<File> {
    let file = File::create_new(path)?;
    // Some network file systems cannot lock. Leftovers then stay until someone deletes them.
    _ = file.try_lock();
    Ok(file)
}

/// A locked file beside `target`, which is deleted when it is dropped.
pub(super) fn file_for(target: &Path) -> io::Result<NamedTempFile> {
    Builder::new()
        .prefix(&prefix_for(target))
        .suffix(SUFFIX)
        .make_in(folder_of(target), create_locked)
}

/// Deletes what killed processes have left in `folder` while they wrote `target`.
pub fn remove_leftovers(folder: &Path, target: &Path) {
    let prefix = prefix_for(target);
    let is_abandoned = |lock: &Path| {
        File::options().write(true).open(lock).is_ok_and(|file| file.try_lock().is_ok())
    };
    for path in files_in(folder).into_iter().flatten() {
        if name_of(&path).starts_with(&prefix)
            && is_abandoned(&if path.is_dir() { path.join(LOCK) } else { path.clone() })
        {
            remove(&path);
        }
    }
}

/// Deletes a file or a folder. A leftover that cannot be deleted is no reason to stop.
pub fn remove(path: &Path) {
    if roots::check(path).is_ok() {
        _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
}

/// A folder in which an output of many files is put together. It is deleted when it is dropped.
pub struct Staging {
    /// Declared first, so that it is closed before the folder is deleted.
    _lock: File,
    folder: TempDir,
}

impl Staging {
    /// Makes one inside `parent`, after deleting the leftovers of earlier attempts at `target`.
    pub fn new(parent: &Path, target: &Path) -> Result<Self> {
        disk::create_dir_all(parent)?;
        remove_leftovers(parent, target);
        let (prefix, mut builder) = (prefix_for(target), Builder::new());
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(&prefix).suffix(SUFFIX).tempdir_in(parent)?;
        let staging = Self { _lock: create_locked(&folder.path().join(LOCK))?, folder };
        fs::create_dir(staging.path())?;
        Ok(staging)
    }

    /// The folder to fill. It is empty at first, and may be renamed.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("files")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leftovers_are_deleted_but_not_what_is_in_use_or_for_another_output() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [target, other] = ["out", "other"].map(|name| folder.path().join(name));
        let (live_file, live_folder) = (file_for(&target)?, Staging::new(folder.path(), &target)?);
        // A kill releases the locks and deletes nothing.
        let dead_folder = Staging::new(folder.path(), &target)?;
        drop(dead_folder._lock);
        let dead = [dead_folder.folder.keep(), file_for(&target)?.into_temp_path().keep().unwrap()];
        let unrelated = file_for(&other)?.into_temp_path();

        // A process that another test starts shares the locks for an instant.
        for _ in 0..100 {
            remove_leftovers(folder.path(), &target);
            if dead.iter().any(|path| path.exists()) {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
        assert!(dead.iter().all(|path| !path.exists()));
        assert!(live_file.path().exists() && live_folder.path().exists() && unrelated.exists());
        Ok(())
    }
}
