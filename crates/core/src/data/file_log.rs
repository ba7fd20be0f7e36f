//! A log of which files were used, ignored or unreadable while a data set was opened, with the
//! warnings for the user.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    Error, Result,
    formats::{FileKind, listing},
};

#[derive(Default)]
pub struct FileLog {
    /// The files of captions and features that were read. A folder stands for its NumPy files.
    pub used: Vec<(PathBuf, FileKind)>,
    /// The `.txt` files beside photos that were read as their captions.
    pub sidecars: Vec<PathBuf>,
    /// Those of the used files that only list the images of splits.
    pub split_lists: Vec<PathBuf>,
    /// Files that add nothing to a data set.
    pub ignored: Vec<(PathBuf, FileKind)>,
    warnings: Vec<String>,
    /// Why files could not be read.
    pub skipped: Vec<Error>,
}

impl FileLog {
    pub fn ignore(&mut self, path: &Path, kind: FileKind) {
        self.ignored.push((path.to_owned(), kind));
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
    }

    pub fn use_file(&mut self, path: &Path, kind: FileKind, warnings: Vec<String>) {
        self.used.push((path.to_owned(), kind));
        self.warn(warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
    }

    /// Records a file that could not be read.
    pub fn skip(&mut self, error: Error) {
        self.skipped.push(error);
    }

    /// A fault is fatal in a file that the user `named`, and a warning in one found in a folder.
    pub fn tolerate<T>(&mut self, result: Result<T>, named: bool) -> Result<Option<T>> {
        match result {
            Err(error) if !named => {
                self.skip(error);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// The error for finding no `parts`, such as "captions". If a file was unreadable, its error is
    /// the likely reason, so the last of those is returned instead.
    pub fn nothing_found(&self, parts: &str) -> Error {
        self.skipped.last().cloned().unwrap_or_else(|| {
            Error::new(
                format!("no {parts} were found"),
                "Check the path; docs/formats.md lists what can be read",
            )
        })
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        [grouped(&self.skipped), std::mem::take(&mut self.warnings)].concat()
    }
}

/// One warning for each cause, with its files. Beyond ten causes the rest are only counted.
pub fn grouped(errors: &[Error]) -> Vec<String> {
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for error in errors {
        files
            .entry((error.cause(), error.remedy()))
            .or_default()
            .push(error.file().unwrap_or_default());
    }
    let more = files
        .len()
        .checked_sub(10)
        .filter(|&more| more > 0)
        .map(|more| format!("there are {more} more faults"));
    let warnings = files.into_iter().take(10).filter_map(|((cause, remedy), mut files)| {
        files.sort_unstable();
        files.dedup();
        Some(format!("{}: {cause}. {remedy}", listing("not read", files)?))
    });
    warnings.chain(more).collect()
}
