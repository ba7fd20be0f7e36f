//! The types that describe a download and its progress. Only this part of `net` compiles for a browser.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// The progress of one task, in bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Such as "Downloading val2017.zip".
    pub task: String,
    pub done: u64,
    pub total: Option<u64>,
}

/// A callback for progress. `Break` cancels, and a later attempt continues from there.
pub type Watcher<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// One file at one revision, so that a change upstream cannot change what Boustro computes.
pub struct HubFile {
    pub repository: &'static str,
    pub revision: &'static str,
    pub name: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
    /// The name of a small file's blob in the cache. A large file's blob is named by its SHA-256.
    pub git_hash: Option<&'static str>,
}

impl HubFile {
    /// The file's path if its repository is cloned into `folder`.
    pub fn under(&self, folder: &Path) -> PathBuf {
        let (_, name) = self.repository.split_once('/').unwrap_or(("", self.repository));
        folder.join(name).join(self.name)
    }
}
