//! The query that lists a server's folders, for choosing a path on it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use boustro_core::files::{disk, roots};
use serde::{Deserialize, Serialize};

use crate::{Lane, Need, Query, Reply, Worker};

const MOST_ENTRIES: usize = 200;

/// The entries of the folder that `typed` names, or else those that it is the beginning of.
/// Without any text, the server's roots.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ListFolder {
    pub typed: String,
    /// The interface raises this whenever it wants a fresh look.
    pub revision: u64,
}

#[derive(Serialize, Deserialize)]
pub struct FolderListing {
    /// What to type to go up one level. `None` for the list of roots.
    pub above: Option<String>,
    /// Folders first, and then by name.
    pub entries: Vec<FolderEntry>,
    /// How many more there are.
    pub left_out: usize,
}

#[derive(Serialize, Deserialize)]
pub struct FolderEntry {
    pub name: String,
    pub path: String,
    pub is_folder: bool,
}

impl Query for ListFolder {
    type Answer = Arc<FolderListing>;
    const LANE: Lane = Lane::Files;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let server = worker.session.host.server.as_ref();
        let listed = server.map_or(&[][..], |server| &server.listed_roots);
        let typed = Path::new(&self.typed);
        if roots::check(typed).is_err() {
            return Ok(Arc::new(self.roots(listed)));
        }
        let (folder, start) = match (typed.parent(), typed.file_name()) {
            (Some(parent), Some(name)) if !typed.is_dir() => (parent, name.to_string_lossy()),
            _ => (typed, "".into()),
        };
        if roots::check(folder).is_err() {
            return Ok(Arc::new(self.roots(listed)));
        }
        let mut names = Vec::new();
        for entry in disk::read_dir(folder)?.flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            let is_hidden = name.starts_with('.') && start.is_empty();
            let leads_outside = || kind.is_symlink() && roots::check(&entry.path()).is_err();
            if name.starts_with(&*start) && !is_hidden && !leads_outside() {
                let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
                names.push((!is_folder, name));
            }
        }
        names.sort_unstable();
        let left_out = names.len().saturating_sub(MOST_ENTRIES);
        let entries = names.into_iter().take(MOST_ENTRIES).map(|(is_file, name)| FolderEntry {
            path: folder.join(&name).display().to_string(),
            name,
            is_folder: !is_file,
        });
        let above = if start.is_empty() { folder.parent() } else { Some(folder) };
        let above = above.filter(|above| roots::check(above).is_ok()).unwrap_or(Path::new(""));
        let above = Some(above.display().to_string());
        Ok(Arc::new(FolderListing { above, entries: entries.collect(), left_out }))
    }
}

impl ListFolder {
    /// The roots that exist and that begin with the typed text.
    fn roots(&self, all: &[PathBuf]) -> FolderListing {
        let entry = |root: &PathBuf| {
            let path = root.to_str().filter(|path| path.starts_with(&self.typed))?.to_owned();
            let is_folder = root.metadata().ok()?.is_dir();
            Some(FolderEntry { name: path.clone(), path, is_folder })
        };
        let entries = all.iter().filter_map(entry).collect();
        FolderListing { above: (!self.typed.is_empty()).then(String::new), entries, left_out: 0 }
    }
}
