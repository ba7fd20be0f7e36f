//! A run's files: `config.toml`, `events.jsonl`, and the last and best checkpoints.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Event, Recipe,
    recipe::{parse_toml, read_text},
};
use crate::{
    DataPaths, Error, InFile, Result, advice,
    checkpoint::{BEST, CONFIG, EVENTS, LAST},
    files::{disk, files_in, roots, temporary, write_atomically},
};

/// The file that the training process locks. A Windows lock would keep readers out of the log.
const LOCKED: &str = if cfg!(windows) { ".lock" } else { EVENTS };

/// Everything needed to repeat a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct RunConfig {
    pub version: u32,
    /// The recipe's name, for the model's history.
    pub name: String,
    /// The model that the run starts from, if not from scratch.
    pub from: Option<PathBuf>,
    /// Empty paths mean the bundled photos.
    pub data: DataPaths,
    pub recipe: Recipe,
}

impl RunConfig {
    pub const VERSION: u32 = 1;

    pub(super) fn exists_in(folder: &Path) -> bool {
        folder.join(CONFIG).exists()
    }

    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = &folder.join(CONFIG);
        roots::check(path)?;
        if !path.exists() {
            let cause = format!("this is not a run folder: it has no {CONFIG}");
            return Err(Error::new(cause, advice::NAME_RUN_FOLDER).in_file(folder));
        }
        let text = read_text(path)?;
        let Versioned { version } = parse_toml(&text).in_file(path)?;
        if version != Self::VERSION {
            let cause = format!(
                "the run has format version {version}; this program reads {}",
                Self::VERSION
            );
            return Err(Error::new(cause, "Update Boustro").in_file(path));
        }
        let config: Self = parse_toml(&text).in_file(path)?;
        config.recipe.validate().in_file(path)?;
        Ok(config)
    }
}

/// A run folder that this process alone may write.
pub struct RunFolder {
    path: PathBuf,
    events: File,
    /// The system releases this lock however the process ends.
    _lock: File,
}

/// Whether some process is training in this folder now.
pub(super) fn has_writer(folder: &Path) -> bool {
    disk::open(&folder.join(LOCKED)).is_ok_and(|file| {
        let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        _ = file.unlock();
        is_locked
    })
}

impl RunFolder {
    pub fn check_unused(path: &Path) -> Result<()> {
        roots::check(path)?;
        let has_events = fs::metadata(path.join(EVENTS)).is_ok_and(|log| log.len() > 0);
        if has_events || [CONFIG, LAST, BEST].iter().any(|name| path.join(name).exists()) {
            let remedy = advice::RESUME_OR_MOVE;
            return Err(Error::new("the folder already holds a run", remedy).in_file(path));
        }
        Ok(())
    }

    pub fn lock(path: &Path) -> Result<Self> {
        disk::create_dir_all(path)?;
        // Not in append mode, in which Windows allows neither locking nor truncating.
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let open = |name| disk::open_with(&options, &path.join(name));
        let lock = open(LOCKED)?;
        // Some network file systems cannot lock at all; that is no reason not to train.
        // A window that watches the run takes the lock for an instant, so this tries a few times.
        let is_taken = |attempt: u64| {
            std::thread::sleep(Duration::from_millis(10 * attempt));
            matches!(lock.try_lock(), Err(TryLockError::WouldBlock))
        };
        if (0..6).all(is_taken) {
            let remedy = "Stop the other run, or choose another folder";
            return Err(Error::new("another process is training here", remedy).in_file(path));
        }
        // On an SMB share, only the handle that holds a file's lock may write to it.
        let events = if LOCKED == EVENTS { lock.try_clone().in_file(path)? } else { open(EVENTS)? };
        Ok(Self { path: path.to_owned(), events, _lock: lock })
    }

    /// Locks a folder that holds no run.
    pub fn claim(path: &Path) -> Result<Self> {
        Self::check_unused(path)?;
        Self::lock(path).and_then(|folder| Self::check_unused(path).map(|()| folder))
    }

    /// Deletes what a kill in the middle of a save has left.
    pub fn remove_leftovers(&self) {
        let files = files_in(&self.path).into_iter().flatten();
        files
            .filter(|file| temporary::is_temporary(file))
            .for_each(|file| _ = disk::remove_file(&file));
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn write_config(&self, config: &RunConfig) -> Result<()> {
        let path = self.file(CONFIG);
        let text = toml::to_string(&config.clone().with_absolute_paths()).map_err(|error| {
            Error::new(
                format!("the settings cannot be stored ({error})"),
                "Use paths that are valid Unicode",
            )
        });
        let text = text.in_file(&path)?;
        write_atomically(&path, |file| Ok(file.write_all(text.as_bytes())?))
    }

    fn read_log(&self) -> Result<Vec<u8>> {
        let (mut file, mut log) = (&self.events, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut log)).in_file(self.file(EVENTS))?;
        Ok(log)
    }

    /// Whether the run has ever written its last checkpoint.
    pub fn has_saved(&self) -> Result<bool> {
        let log = self.read_log()?;
        let lines = log.split(|&byte| byte == b'\n');
        let events: Vec<Event> = lines.flat_map(serde_json::from_slice).collect();
        // The best checkpoint is written just before the last, so it counts only without a log.
        Ok(match &events[..] {
            [Event::Start { step: 0, .. }, later @ ..] => later
                .iter()
                .any(|event| matches!(event, Event::Saved { .. } | Event::Start { step: 1.., .. })),
            [] => self.file(BEST).exists(),
            _ => true,
        })
    }

    /// Truncates the log after `step`, whose successors will run again, and drops a half-written line.
    pub fn rewind(&mut self, step: u64) -> Result<()> {
        let log = self.read_log()?;
        let is_past = |line: &&[u8]| {
            let is_later =
                serde_json::from_slice::<Event>(line).is_ok_and(|event| event.step() > step);
            line.ends_with(b"\n") && !is_later
        };
        let kept = log.split_inclusive(|&byte| byte == b'\n').take_while(is_past);
        self.events.set_len(kept.map(|line| line.len() as u64).sum()).in_file(self.file(EVENTS))
    }

    pub fn log(&mut self, event: &Event) -> Result<()> {
        let line = serde_json::to_string(event).expect("an event is plain data") + "\n";
        let append = |mut file: &File| -> io::Result<()> {
            file.seek(SeekFrom::End(0))?;
            file.write_all(line.as_bytes())
        };
        append(&self.events).in_file(self.file(EVENTS))
    }
}
