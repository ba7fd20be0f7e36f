//! A web page's downloads from its site: those in progress, and those that have failed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use boustro_core::{
    Error,
    extract::Progress,
    files::{Bytes, received},
};

use crate::site::Site;

/// More would only queue up in the browser, ahead of whatever becomes urgent next.
const AT_ONCE: usize = 6;
/// Beyond this, downloaded photos and regions are let go. The browser's cache still has them.
const BYTES_KEPT: usize = 300_000_000;

pub struct Downloads {
    site: Site,
    /// With the bytes so far.
    running: BTreeMap<PathBuf, u64>,
    failed: BTreeMap<PathBuf, String>,
}

impl Downloads {
    pub fn new(site: Site) -> Self {
        Self { site, running: BTreeMap::new(), failed: BTreeMap::new() }
    }

    /// Relative to the page; and its length, if the site states it.
    pub fn address(&self, file: &Path) -> (String, Option<u64>) {
        let name = file.display().to_string();
        let url = self.site.models.get(&name).cloned().unwrap_or(name);
        let size = self.site.sizes.get(&url).copied();
        (url, size)
    }

    /// Notes which of the `wanted` files are to be fetched now, and returns them.
    pub fn begin(&mut self, wanted: &[PathBuf]) -> Vec<PathBuf> {
        self.failed.retain(|file, _| wanted.contains(file));
        let mut begun = Vec::new();
        for file in wanted {
            let is_new = !self.running.contains_key(file) && !self.failed.contains_key(file);
            if is_new && self.running.len() < AT_ONCE {
                self.running.insert(file.clone(), 0);
                begun.push(file.clone());
            }
        }
        begun
    }

    pub fn advance(&mut self, file: &Path, bytes: u64) {
        self.running.insert(file.to_owned(), bytes);
    }

    pub fn end(&mut self, file: PathBuf, outcome: Result<Vec<u8>, String>) {
        self.running.remove(&file);
        match outcome {
            Ok(bytes) => {
                let mut files = received::all();
                let is_spare = |file: &Path| {
                    file.starts_with("data") && file.extension().is_some_and(|end| end != "json")
                };
                if files
                    .iter()
                    .filter(|(file, _)| is_spare(file))
                    .map(|(_, bytes)| bytes.len())
                    .sum::<usize>()
                    > BYTES_KEPT
                {
                    files.retain(|file, _| !is_spare(file));
                }
                files.insert(file, Bytes::new(bytes));
            }
            Err(cause) => _ = self.failed.insert(file, cause),
        }
    }

    pub fn retry(&mut self) {
        self.failed.clear();
    }

    /// The largest file under way, or else what the small ones are.
    pub fn progress(&self) -> Option<Progress> {
        let (file, &done) = self.running.iter().max_by_key(|(file, _)| self.address(file).1)?;
        let name = file.display().to_string();
        let subject = match file.extension().and_then(|end| end.to_str()) {
            _ if self.site.models.contains_key(&name) => &name,
            Some("jpg") => "photos",
            Some("json") => "captions",
            _ => "regions",
        };
        Some(Progress { task: format!("Loading {subject}"), done, total: self.address(file).1 })
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure_of(self.failed.keys().next()?)
    }

    pub fn failure_of(&self, file: &Path) -> Option<Error> {
        let cause = format!("the download failed: {}", self.failed.get(file)?);
        Some(Error::new(cause, "Check the connection, and try again").in_file(self.address(file).0))
    }
}
