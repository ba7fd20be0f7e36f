//! Detects a feature file or photo that changed or vanished after the data set was opened.
//!
//! A damaged image may be skipped with a warning. A change takes an unknown number of images with
//! it, so the work must fail, or a partial result would pass for a whole one.

use std::{fs, path::Path, time::SystemTime};

use super::Dataset;
use crate::{Error, InFile, Result, files::received};

impl Dataset {
    /// Fails if the file that an image's regions come from, its features or else its photo, has
    /// changed or vanished since the data was opened.
    #[doc(hidden)]
    pub fn check_unchanged(&self, index: usize) -> Result<()> {
        match (self.entries[index], &self.catalog.images[index].photo) {
            (Some(entry), _) => self.features.check_unchanged(entry, self.opened),
            (None, Some(photo)) if self.memory.is_empty() => check_file(photo, self.opened),
            (None, _) => Ok(()),
        }
    }
}

/// The time at which a data set is opened. A browser has no clock for files, and its files are fixed.
pub fn now() -> Option<SystemTime> {
    (!cfg!(target_arch = "wasm32")).then(SystemTime::now)
}

/// Checks a file that was listed but not opened, by comparing its time of change with `opened`.
pub fn check_file(path: &Path, opened: Option<SystemTime>) -> Result<()> {
    let Some(opened) = opened.filter(|_| received::get(path).is_none()) else { return Ok(()) };
    let modified = fs::metadata(path).and_then(|metadata| metadata.modified()).in_file(path)?;
    if modified > opened && modified <= SystemTime::now() {
        let error = Error::new("the file changed after the data was opened", "Open it again");
        return Err(error.in_file(path));
    }
    Ok(())
}
