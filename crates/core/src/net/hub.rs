//! Files from Hugging Face, kept in the cache that its own clients use:
//! `models--OWNER--NAME/blobs/HASH`, with a link to it in `snapshots/REVISION/`, and the
//! revision of the main branch in `refs/main`.

use std::{
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use directories::BaseDirs;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    download::Download,
    progress::{Checksum, HubFile, Watcher},
};
use crate::{Error, Result, files::write_atomically, formats::text};

const MOST_LISTING_BYTES: u64 = 20_000_000;

pub struct Hub {
    cache: PathBuf,
    endpoint: String,
    token: Option<String>,
    offline: bool,
}

/// The files at the top of a repository's main branch.
pub struct Listing {
    repository: String,
    revision: String,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    oid: String,
    #[serde(default)]
    size: u64,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
}

impl Listing {
    pub fn files(&self) -> Vec<HubFile<'_>> {
        let files = self.entries.iter().map(|entry| HubFile {
            repository: &self.repository,
            revision: &self.revision,
            name: &entry.path,
            bytes: entry.size,
            checksum: match &entry.lfs {
                Some(large) => Checksum::Sha256(&large.oid),
                None => Checksum::Git(&entry.oid),
            },
        });
        files.collect()
    }
}

impl Hub {
    pub fn from_environment() -> Result<Self> {
        Self::from_variables(super::variable)
    }

    pub(crate) fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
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

    /// The file's path, if it is in the cache. An entry that lacks its snapshot is repaired, since
    /// Hugging Face's tools call that corrupt.
    pub fn cached(&self, file: &HubFile<'_>) -> Option<PathBuf> {
        let (snapshot, blob) = (self.snapshot(file).join(file.name), self.blob(file));
        if !snapshot.is_file() && self.folder(file.repository).is_dir() {
            self.add_snapshot(file);
            if blob.is_file() {
                link(&blob, &snapshot);
            }
        }
        [snapshot, blob].into_iter().find(|path| path.is_file())
    }

    /// Makes the folder of the file's revision. A cache that cannot be written may still be read.
    pub fn add_snapshot(&self, file: &HubFile<'_>) {
        _ = fs::create_dir_all(self.snapshot(file));
    }

    /// The file's path in the cache, after downloading it if need be.
    pub fn fetch(&self, file: &HubFile<'_>, watcher: Watcher<'_>) -> Result<PathBuf> {
        if let Some(path) = self.cached(file) {
            return Ok(path);
        }
        self.check_online(file.repository)?;
        self.add_snapshot(file);
        let blob = self.fetch_to(file, &self.blob(file), watcher)?;
        Ok(self.cached(file).unwrap_or(blob))
    }

    /// Downloads the file to `target`, unless that exists.
    pub fn fetch_to(
        &self,
        file: &HubFile<'_>,
        target: &Path,
        watcher: Watcher<'_>,
    ) -> Result<PathBuf> {
        self.fetch_part(file, None, file.checksum, target, watcher).map(|()| target.to_owned())
    }

    /// The same for a `range` of the file's bytes, or for all of them. `checksum` is that of those
    /// bytes.
    pub fn fetch_part(
        &self,
        file: &HubFile<'_>,
        range: Option<Range<u64>>,
        checksum: Checksum<'_>,
        target: &Path,
        watcher: Watcher<'_>,
    ) -> Result<()> {
        let HubFile { repository, revision, name, .. } = file;
        if target.is_file() {
            return Ok(());
        }
        self.check_online(repository)?;
        let url = self.url(&format!("{repository}/resolve/{revision}/{name}"));
        let download = self.download(&url, repository, file.bytes);
        Download { checksum: Some(checksum), range, ..download }.save(target, watcher)
    }

    /// Asks the Hub what the repository holds now.
    pub fn list(&self, repository: &str, watcher: Watcher<'_>) -> Result<Listing> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        self.check_online(repository)?;
        let Revision { sha } = self.ask(repository, "revision/main", watcher)?;
        // Hashes become the names of files. The Hub hides those of a gated model with asterisks.
        let check = |hash: &str| is_hash(hash).then_some(()).ok_or_else(|| absent(repository));
        check(&sha)?;
        let entries: Vec<Entry> = self.ask(repository, &format!("tree/{sha}"), watcher)?;
        for entry in &entries {
            check(entry.lfs.as_ref().map_or(&entry.oid, |large| &large.oid))?;
        }
        Ok(Listing { repository: repository.to_owned(), revision: sha, entries })
    }

    /// Records the listed revision as that of the main branch.
    pub fn set_main(&self, listing: &Listing) -> Result<()> {
        let path = self.folder(&listing.repository).join("refs/main");
        write_atomically(&path, |file| Ok(file.write_all(listing.revision.as_bytes())?))
    }

    /// The folder with the files of the main branch, as it was last downloaded by any client.
    pub fn main_snapshot(&self, repository: &str) -> Option<PathBuf> {
        let folder = self.folder(repository);
        let revision = fs::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(revision.trim()))
    }

    /// The folder with the files of this file's revision.
    pub fn snapshot(&self, file: &HubFile<'_>) -> PathBuf {
        self.folder(file.repository).join("snapshots").join(file.revision)
    }

    /// A folder for the files that Boustro derives from this one. Hugging Face's clients ignore it,
    /// and delete it with the rest of the repository.
    pub fn own_folder(&self, file: &HubFile<'_>) -> PathBuf {
        self.folder(file.repository).join("boustro").join(file.revision)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        repository: &str,
        question: &str,
        watcher: Watcher<'_>,
    ) -> Result<T> {
        let url = self.url(&format!("api/models/{repository}/{question}"));
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("answer");
        let download = self.download(&url, repository, MOST_LISTING_BYTES);
        Download { if_absent: Some(absent(repository)), ..download }.save(&path, watcher)?;
        text::json(&text::decode(&fs::read(path)?)?, "an answer of Hugging Face").map_err(|error| {
            Error::new(error.cause(), "Try again, or correct HF_ENDPOINT").in_file(url)
        })
    }

    fn download<'a>(&'a self, url: &'a str, title: &'a str, most_bytes: u64) -> Download<'a> {
        let (token, mirror_variable) = (self.token.as_deref(), "HF_ENDPOINT");
        Download { url, title, token, most_bytes, mirror_variable, ..Download::default() }
    }

    fn check_online(&self, repository: &str) -> Result<()> {
        if self.offline {
            let cause = format!("{repository} is not downloaded, and HF_HUB_OFFLINE is set");
            return Err(Error::new(cause, "Unset it, or name a folder that holds the files"));
        }
        Ok(())
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.endpoint.trim_end_matches('/'))
    }

    fn folder(&self, repository: &str) -> PathBuf {
        self.cache.join(format!("models--{}", repository.replace('/', "--")))
    }

    fn blob(&self, file: &HubFile<'_>) -> PathBuf {
        let (Checksum::Sha256(hash) | Checksum::Git(hash)) = file.checksum;
        self.folder(file.repository).join("blobs").join(hash)
    }
}

fn is_hash(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn absent(repository: &str) -> Error {
    Error::new(
        "there is no such folder, and no public model of this name on Hugging Face",
        "Check the name. For a private or gated model, set HF_TOKEN",
    )
    .in_file(repository)
}

/// Links a blob into its snapshot. Where there are no links, as on FAT, the blob is moved there,
/// which is what Hugging Face's clients do.
fn link(blob: &Path, snapshot: &Path) {
    #[cfg(unix)]
    let linked = std::os::unix::fs::symlink(
        Path::new("../../blobs").join(blob.file_name().unwrap_or_default()),
        snapshot,
    );
    #[cfg(not(unix))]
    let linked = fs::hard_link(blob, snapshot);
    if linked.is_err_and(|error| error.kind() != io::ErrorKind::AlreadyExists) {
        _ = fs::rename(blob, snapshot);
    }
}
