//! Recognises a model's text beside a photo after the two have been renamed or moved.
//!
//! The table of generated texts lists photos by name, so it loses track of one that moves. The
//! cache therefore also records a hash of each text and its modification time. Moving a file keeps
//! that time, and saving it in an editor does not.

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

    /// Records a generated text. A failure is ignored, because the table still lists the text.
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
