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
#[derive(Clone, Copy)]
pub struct HubFile<'a> {
    pub repository: &'a str,
    pub revision: &'a str,
    pub name: &'a str,
    pub bytes: u64,
    pub checksum: Checksum<'a>,
}

/// A file's hash in hexadecimal, which is also the name of its blob in Hugging Face's cache.
#[derive(Clone, Copy)]
pub enum Checksum<'a> {
    Sha256(&'a str),
    /// Git's object id, which is all that the Hub records of a small file.
    Git(&'a str),
}

impl HubFile<'_> {
    /// The file's path if its repository is cloned into `folder`.
    pub fn under(&self, folder: &Path) -> PathBuf {
        let (_, name) = self.repository.split_once('/').unwrap_or(("", self.repository));
        folder.join(name).join(self.name)
    }
}
