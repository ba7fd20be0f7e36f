//! An in-memory file system for the browser: the files that a page has downloaded or been given.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::Bytes;

pub fn all() -> MutexGuard<'static, BTreeMap<PathBuf, Bytes>> {
    static FILES: Mutex<BTreeMap<PathBuf, Bytes>> = Mutex::new(BTreeMap::new());
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn get(path: &Path) -> Option<Bytes> {
    all().get(path).cloned()
}
