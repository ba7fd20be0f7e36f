//! What the explorer remembers from one start to the next.

use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    DataPaths, Error, Result,
    checkpoint::bundled_names,
    engine::{DataSource, Open},
    error::InFile,
    files::{Bytes, own_folder, write_atomically},
    formats::text,
};

const VERSION: u32 = 1;
const RECENTS_KEPT: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub(super) version: u32,
    /// The system's theme if `None`.
    pub is_dark: Option<bool>,
    pub zoom: f32,
    pub window_size: [u32; 2],
    /// Newest first.
    pub recent: Vec<Recent>,
    /// The folders that the Train view lists.
    pub runs: Vec<PathBuf>,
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
        }
    }
}

impl Settings {
    /// `settings.json` in `$BOUSTRO_CONFIG`, or in the user's configuration folder.
    pub fn usual_file() -> Option<PathBuf> {
        Some(
            own_folder("BOUSTRO_CONFIG", directories::ProjectDirs::config_dir)?
                .join("settings.json"),
        )
    }

    pub fn read(file: &Path) -> Result<Self> {
        if !file.exists() {
            return Ok(Self::default());
        }
        let remedy = "Correct or delete the file; until then, nothing is remembered";
        let parse = || text::json(&text::decode(&Bytes::open(file)?)?, "Boustro's settings");
        let mut settings: Self =
            parse().map_err(|error| Error::new(error.cause(), remedy)).in_file(file)?;
        if settings.version != VERSION {
            let cause = format!(
                "the settings have format version {}; this program reads {VERSION}",
                settings.version
            );
            return Err(Error::new(cause, "Update Boustro; until then, nothing is remembered")
                .in_file(file));
        }
        settings.zoom = settings.zoom.clamp(0.5, 4.0);
        settings.window_size = settings.window_size.map(|side| side.clamp(360, 4096));
        Ok(settings)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        write_atomically(file, |file| {
            Ok(serde_json::to_writer_pretty(file, self).map_err(std::io::Error::from)?)
        })
    }

    pub fn note_opened(&mut self, opened: &Open) {
        let absolute = |path: &PathBuf| path::absolute(path).unwrap_or_else(|_| path.clone());
        let files =
            opened.model.iter().chain(&opened.rivals).chain(&opened.results).chain(&opened.trace);
        let files = files.filter(|path| !bundled_names().any(|name| path.as_os_str() == name));
        let mut new: Vec<_> = files.map(|path| Recent::File(absolute(path))).collect();
        if let Some(DataSource::Paths(DataPaths { data, features, captions, images })) =
            &opened.data
        {
            let [features, captions, images] =
                [features, captions, images].map(|path| path.as_ref().map(absolute));
            new.push(Recent::Data(DataPaths {
                data: data.iter().map(absolute).collect(),
                features,
                captions,
                images,
            }));
        }
        // JSON cannot hold a path that is not Unicode.
        for recent in new.into_iter().filter(|recent| serde_json::to_value(recent).is_ok()) {
            self.recent.retain(|other| *other != recent);
            self.recent.insert(0, recent);
        }
        self.recent.truncate(RECENTS_KEPT);
    }
}

impl Recent {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Data(paths) => paths
                .data
                .first()
                .or(paths.captions.as_ref())
                .or(paths.images.as_ref())
                .or(paths.features.as_ref()),
            Self::File(path) => Some(path),
        }
    }

    pub fn request(&self) -> Open {
        match self {
            Self::Data(paths) => {
                Open { data: Some(DataSource::Paths(paths.clone())), ..Open::default() }
            }
            Self::File(path) => Open { unsorted: vec![path.clone()], ..Open::default() },
        }
    }
}
