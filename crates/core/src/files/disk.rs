//! The functions of `std::fs` that open, list, make or delete, each after the check of [`roots`].
//!
//! `crates/clippy.toml` forbids the unchecked ones outside `files`.

use std::{
    fs::{self, File, OpenOptions, ReadDir},
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, FilterEntry, WalkDir};

use super::{files_in, folder_of, roots};
use crate::{Error, InFile, Result};

fn checked<'a, T>(path: &'a Path, action: impl FnOnce(&'a Path) -> io::Result<T>) -> Result<T> {
    roots::check(path)?;
    action(path).in_file(path)
}

/// For reading.
pub fn open(path: &Path) -> Result<File> {
    checked(path, File::open)
}

pub fn open_with(options: &OpenOptions, path: &Path) -> Result<File> {
    checked(path, |path| options.open(path))
}

pub fn create_new(path: &Path) -> Result<File> {
    checked(path, File::create_new)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    checked(path, fs::read)
}

pub fn read_dir(folder: &Path) -> Result<ReadDir> {
    checked(folder, fs::read_dir)
}

pub fn create_dir_all(folder: &Path) -> Result<()> {
    checked(folder, fs::create_dir_all)
}

pub fn remove_file(path: &Path) -> Result<()> {
    checked(path, fs::remove_file)
}

/// Fails on a folder that holds something.
pub fn remove_dir(folder: &Path) -> Result<()> {
    checked(folder, fs::remove_dir)
}

/// The entries of `file`'s folder that are `wanted` and may be used, sorted. A server may share
/// some files without their folder.
pub fn files_beside(file: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    roots::check(file)?;
    let mut entries = roots::unconfined(|| files_in(folder_of(file)))?;
    entries.sort();
    let paths = entries.iter().filter_map(|entry| Some(file.with_file_name(entry.file_name()?)));
    Ok(paths.filter(|path| wanted(path) && roots::check(path).is_ok()).collect())
}

/// A folder and everything under it, by name. Links are followed, and one that leads outside the
/// roots is an error in the place of its entries.
pub struct Walk {
    root: PathBuf,
    entries: FilterEntry<walkdir::IntoIter, fn(&DirEntry) -> bool>,
}

impl Walk {
    /// An entry that is not `wanted` is left out with all that it holds.
    pub fn new(root: &Path, wanted: fn(&DirEntry) -> bool) -> Result<Self> {
        roots::check(root)?;
        let walk = WalkDir::new(root)
            .follow_links(true)
            .sort_by(|left, right| left.path().as_os_str().cmp(right.path().as_os_str()));
        Ok(Self { root: root.to_owned(), entries: walk.into_iter().filter_entry(wanted) })
    }

    /// Leaves out what the folder that was last returned holds.
    pub fn skip_current_dir(&mut self) {
        self.entries.skip_current_dir();
    }
}

impl Iterator for Walk {
    type Item = Result<DirEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        let entry = match self.entries.next()? {
            Ok(entry) => entry,
            Err(error) => {
                let path = error.path().unwrap_or(&self.root).to_owned();
                let looped =
                    || Error::new("this link leads to a folder above it", "Remove the link");
                return Some(Err(error
                    .into_io_error()
                    .map_or_else(looped, Error::from)
                    .in_file(path)));
            }
        };
        if entry.path_is_symlink()
            && let Err(error) = roots::check(entry.path())
        {
            if entry.file_type().is_dir() {
                self.skip_current_dir();
            }
            return Some(Err(error));
        }
        Some(Ok(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::{Bytes, rename, roots::Roots, temporary, write_atomically};

    #[test]
    fn a_full_disk_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let full = |_: &mut dyn io::Write| Err(io::Error::from(io::ErrorKind::StorageFull).into());
        assert!(write_atomically(&folder.path().join("dog.txt"), full).is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn no_function_reaches_a_file_outside_the_roots() {
        let folder = tempfile::tempdir().unwrap();
        let [shared, other, new] = ["shared", "other", "new"].map(|name| folder.path().join(name));
        for file in [&shared, &other] {
            fs::write(file, "text").unwrap();
        }
        Roots::new([&shared]).unwrap().within(|| {
            let outcomes = [
                open(&other).map(drop),
                open_with(File::options().write(true), &other).map(drop),
                create_new(&new).map(drop),
                read(&other).map(drop),
                read_dir(folder.path()).map(drop),
                create_dir_all(&new),
                remove_file(&other),
                remove_dir(folder.path()),
                files_beside(&other, |_| true).map(drop),
                Walk::new(folder.path(), |_| true).map(drop),
                Bytes::open(&other).map(drop),
                write_atomically(&other, |_| Ok(())),
                rename(&shared, &new),
                rename(&other, &shared),
                temporary::Staging::new(folder.path(), &new).map(drop),
            ];
            for (index, outcome) in outcomes.into_iter().enumerate() {
                assert!(outcome.unwrap_err().cause().contains("outside"), "{index}");
            }
            temporary::remove(&other);
            assert_eq!(files_beside(&shared, |_| true).unwrap(), std::slice::from_ref(&shared));
            write_atomically(&shared, |file| Ok(file.write_all(b"new")?)).unwrap();
        });
        assert_eq!([read(&shared).unwrap(), read(&other).unwrap()], [&b"new"[..], b"text"]);
        assert!(!new.exists());
    }
}
