//! What the explorer remembers from one start to the next.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use boustro_core::{
    DataPaths, Error, InFile, Result,
    checkpoint::is_model_name,
    files::{Bytes, own_folder, write_atomically},
    formats::text,
};
use serde::{Deserialize, Serialize};

use super::{DataSource, Event, Open, Worker};

const VERSION: u32 = 1;
const RECENTS_KEPT: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub version: u32,
    /// The system's theme if `None`.
    pub is_dark: Option<bool>,
    pub zoom: f32,
    pub window_size: [u32; 2],
    /// Newest first.
    pub recent: Vec<Recent>,
    /// The folders that the Train view lists.
    pub runs: Vec<PathBuf>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_offered_tour: bool,
    /// The name of the model that the user has chosen for folders of photos.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_for_photos: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recent {
    Data(DataPaths),
    /// A model, a results file or a trace.
    File(PathBuf),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            is_dark: None,
            zoom: 1.0,
            window_size: [1440, 900],
            recent: Vec::new(),
            runs: Vec::new(),
            has_offered_tour: false,
            model_for_photos: None,
        }
    }
}

impl Settings {
    /// `settings.json` in `$BOUSTRO_CONFIG`, or in the user's configuration folder.
    pub fn usual_file() -> Option<PathBuf> {
        let folder = own_folder("BOUSTRO_CONFIG", directories::ProjectDirs::config_dir)?;
        Some(folder.join("settings.json"))
    }

    /// The settings to start with. Runs whose folders are gone are left out.
    pub fn read(file: &Path) -> Result<Self> {
        let mut settings = Self::read_as_stored(file)?;
        settings.runs.retain(|run| run.exists());
        Ok(settings)
    }

    fn read_as_stored(file: &Path) -> Result<Self> {
        if !file.exists() {
            return Ok(Self::default());
        }
        let remedy = "Correct or delete the file; until then, nothing is remembered";
        let parse = || text::json(&text::decode(&Bytes::open(file)?)?, "Boustro's settings");
        let mut settings: Self =
            parse().map_err(|error| Error::new(error.cause(), remedy)).in_file(file)?;
        let version = settings.version;
        if version != VERSION {
            let cause =
                format!("the settings have format version {version}; this program reads {VERSION}");
            let remedy = "Update Boustro; until then, nothing is remembered";
            return Err(Error::new(cause, remedy).in_file(file));
        }
        settings.zoom = settings.zoom.clamp(0.5, 4.0);
        settings.window_size = settings.window_size.map(|side| side.clamp(360, 4096));
        Ok(settings)
    }

    /// Makes the same changes in `file` that lead from `before` to `after`. Whatever another window
    /// has stored there meanwhile stays.
    fn update(file: &Path, before: &Self, after: &Self) -> Result<()> {
        // The file itself cannot be locked, because writing replaces it.
        let lock_file = file.with_added_extension("lock");
        file.parent().map_or(Ok(()), fs::create_dir_all).in_file(file)?;
        let lock = fs::File::create(&lock_file).in_file(&lock_file)?;
        lock.lock().in_file(&lock_file)?;

        let mut stored = Self::read_as_stored(file)?;
        if after.is_dark != before.is_dark {
            stored.is_dark = after.is_dark;
        }
        if after.zoom != before.zoom {
            stored.zoom = after.zoom;
        }
        if after.model_for_photos != before.model_for_photos {
            stored.model_for_photos.clone_from(&after.model_for_photos);
        }
        stored.window_size = after.window_size;
        stored.has_offered_tour |= after.has_offered_tour;
        stored.runs.retain(|run| after.runs.contains(run) || !before.runs.contains(run));
        for run in &after.runs {
            if !before.runs.contains(run) && !stored.runs.contains(run) {
                stored.runs.push(run.clone());
            }
        }
        // Opening moves an entry to the front, so the new ones are those ahead of the old order.
        let keeps_old_order = |rest: &[Recent]| {
            let mut old = before.recent.iter();
            rest.iter().all(|recent| old.any(|other| other == recent))
        };
        let opened =
            (0..after.recent.len()).take_while(|&at| !keeps_old_order(&after.recent[at..]));
        for recent in after.recent[..opened.count()].iter().rev() {
            stored.add_recent(recent.clone());
        }
        write_atomically(file, |file| {
            Ok(serde_json::to_writer_pretty(file, &stored).map_err(std::io::Error::from)?)
        })
    }

    fn add_recent(&mut self, recent: Recent) {
        self.recent.retain(|other| *other != recent);
        self.recent.insert(0, recent);
        self.recent.truncate(RECENTS_KEPT);
    }

    /// Adds what a request has opened to the recent files.
    pub fn note_opened(&mut self, opened: &Open) {
        let absolute = |path: &PathBuf| path::absolute(path).unwrap_or_else(|_| path.clone());
        let models = opened.model.iter().chain(&opened.added_models);
        let files = models.chain(&opened.results).chain(&opened.trace);
        let files = files.filter(|path| !is_model_name(path));
        let mut new: Vec<_> = files.map(|path| Recent::File(absolute(path))).collect();
        if let Some(DataSource::Paths(paths)) = &opened.data {
            let mut paths = paths.clone();
            paths.all_mut().for_each(|path| *path = absolute(path));
            new.push(Recent::Data(paths));
        }
        // JSON cannot hold a path that is not Unicode.
        let is_unicode = |recent: &Recent| match recent {
            Recent::Data(paths) => paths.all().all(|path| path.to_str().is_some()),
            Recent::File(path) => path.to_str().is_some(),
        };
        for recent in new.into_iter().filter(is_unicode) {
            self.add_recent(recent);
        }
    }
}

impl Recent {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Data(DataPaths { data, captions, images, features, .. }) => {
                data.iter().chain(captions).chain(images).chain(features).next()
            }
            Self::File(path) => Some(path),
        }
    }

    pub fn request(&self) -> Open {
        match self {
            Self::Data(paths) => Open::of_data(paths.clone()),
            Self::File(path) => Open { unsorted: vec![path.clone()], ..Open::default() },
        }
    }
}

impl Worker {
    pub(super) fn save_settings(&self, before: &Settings, after: &Settings) {
        if let Some(file) = &self.session.host.settings_file
            && let Err(error) = Settings::update(file, before, after)
        {
            self.emit(Event::Failed(error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_releases_settings_are_read_without_loss() {
        let file = boustro_ops::testing::project("tests/fixtures/released/settings.json");
        let stored: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(Settings::read_as_stored(&file).unwrap()).unwrap(), stored);
    }
}
