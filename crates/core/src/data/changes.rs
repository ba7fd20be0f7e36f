//! Detects a feature file or photo that changed or vanished after the data set was opened.
//!
//! One damaged image may be skipped with a warning. A changed file may affect any number of images,
//! so the work must fail, or a partial result would look complete.

use std::{fs, path::Path, time::SystemTime};

use crate::{Error, InFile, Result, files::received};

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
