//! Recognises a model's text beside a photo after the two have been renamed or moved.
//!
//! The table of generated texts names photos, and stays in its folder. So the cache also notes each
//! text by its words and its time of change, which moving keeps and saving does not.

use std::{
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use sha2::{Digest, Sha256};

use crate::files::{cache_folder, disk, roots::unconfined, write_without_sync};

/// A folder of empty files, each named after one text.
pub struct GeneratedTexts(PathBuf);

impl GeneratedTexts {
    /// `None` if there is no cache.
    pub fn in_cache() -> Option<Self> {
        Some(Self(cache_folder().ok()?.join("generated-texts")))
    }

    pub fn has_any(&self) -> bool {
        self.0.exists()
    }

    fn note_on(&self, file: &Path, text: &str) -> Option<PathBuf> {
        let changed = fs::metadata(file).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        let digest = Sha256::digest(format!("{} {}", changed.as_millis(), text.trim()));
        Some(self.0.join(format!("{digest:.32x}")))
    }

    /// If the cache cannot be written, the table still lists the text.
    pub fn add(&self, file: &Path, text: &str) {
        _ = self.note_on(file, text).map(|note| unconfined(|| write_without_sync(&note, b"")));
    }

    pub fn remove(&self, file: &Path, text: &str) {
        _ = self.note_on(file, text).map(|note| unconfined(|| disk::remove_file(&note)));
    }

    pub fn contains(&self, file: &Path, text: &str) -> bool {
        self.note_on(file, text).is_some_and(|note| note.exists())
    }
}
