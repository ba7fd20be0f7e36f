//! Files from Hugging Face, kept in the cache that its own clients use:
//! `models--OWNER--NAME/blobs/HASH`, with a link to it in `snapshots/REVISION/`.

use std::{
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use directories::BaseDirs;

use super::{
    download::Download,
    progress::{HubFile, Watcher},
};
use crate::{Error, InFile, Result};

pub struct Hub {
    cache: PathBuf,
    endpoint: String,
    token: Option<String>,
    offline: bool,
}

impl Hub {
    pub fn from_environment() -> Result<Self> {
        Self::from_variables(super::variable)
    }

    pub(super) fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let home = || Some(BaseDirs::new()?.home_dir().to_owned());
        let path = |name| match variable(name)? {
            path if path.starts_with("~/") => Some(home()?.join(&path[2..])),
            path => Some(PathBuf::from(path)),
        };
        let cache = path("HF_HUB_CACHE")
            .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(path("HF_HOME")?.join("hub")))
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .or_else(|| Some(home()?.join(".cache/huggingface/hub")))
            .ok_or_else(|| {
                Error::new("there is no home folder for the models", "Set HF_HOME to a folder")
            })?;
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        let offline = variable("HF_HUB_OFFLINE").is_some_and(is_on);
        Ok(Self { cache, endpoint, token: variable("HF_TOKEN"), offline })
    }

    pub fn cached(&self, file: &HubFile) -> Option<PathBuf> {
        [self.snapshot(file), self.cache.join(blob(file))].into_iter().find(|path| path.is_file())
    }

    /// The file's path in the cache, after downloading it if need be.
    pub fn fetch(&self, file: &HubFile, watcher: Watcher<'_>) -> Result<PathBuf> {
        if let Some(path) = self.cached(file) {
            return Ok(path);
        }
        let stored = self.fetch_to(file, &self.cache.join(blob(file)), watcher)?;
        let snapshot = self.snapshot(file);
        link(&stored, &snapshot).in_file(&snapshot)?;
        Ok(stored)
    }

    /// Downloads the file to `target`, unless that exists.
    pub fn fetch_to(&self, file: &HubFile, target: &Path, watcher: Watcher<'_>) -> Result<PathBuf> {
        self.fetch_part(file, None, file.sha256, target, watcher).map(|()| target.to_owned())
    }

    /// The same for a `range` of the file's bytes, or for all of them. `sha256` is that of those bytes.
    pub fn fetch_part(
        &self,
        file: &HubFile,
        range: Option<Range<u64>>,
        sha256: &str,
        target: &Path,
        watcher: Watcher<'_>,
    ) -> Result<()> {
        let HubFile { repository, revision, name, .. } = file;
        if self.offline && !target.is_file() {
            return Err(Error::new(
                format!("{name} of {repository} is not downloaded, and HF_HUB_OFFLINE is set"),
                "Unset it, or name a folder that holds the models with --extractor",
            ));
        }
        let endpoint = self.endpoint.trim_end_matches('/');
        let download = Download {
            url: &format!("{endpoint}/{repository}/resolve/{revision}/{name}"),
            title: repository,
            token: self.token.as_deref(),
            sha256: Some(sha256),
            range,
            most_bytes: file.bytes,
            mirror_variable: "HF_ENDPOINT",
        };
        download.save(target, watcher)
    }

    /// A folder for what Boustro makes of a file. Hugging Face's clients ignore it, and delete it
    /// with the rest of the repository.
    pub fn own_folder(&self, file: &HubFile) -> PathBuf {
        self.cache.join(repository(file)).join("boustro").join(file.revision)
    }

    fn snapshot(&self, file: &HubFile) -> PathBuf {
        self.cache.join(repository(file)).join("snapshots").join(file.revision).join(file.name)
    }
}

fn repository(file: &HubFile) -> PathBuf {
    format!("models--{}", file.repository.replace('/', "--")).into()
}

fn blob(file: &HubFile) -> PathBuf {
    repository(file).join("blobs").join(file.git_hash.unwrap_or(file.sha256))
}

/// Links a blob into its snapshot. Only other clients need that, so a failure to link is ignored.
fn link(blob: &Path, snapshot: &Path) -> io::Result<()> {
    fs::create_dir_all(snapshot.parent().unwrap_or(snapshot))?;
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(
        Path::new("../../blobs").join(blob.file_name().unwrap_or_default()),
        snapshot,
    );
    #[cfg(not(unix))]
    let _ = fs::hard_link(blob, snapshot);
    Ok(())
}
