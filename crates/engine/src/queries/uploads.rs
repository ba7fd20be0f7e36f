//! The query that lists the photos that a server's clients have uploaded.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
    sync::Arc,
};

use boustro_core::{
    files::{disk::Walk, files_in},
    images::image_id::has_photo_extension,
};
use serde::{Deserialize, Serialize};

use crate::{Lane, Need, Query, Reply, Worker};

/// The folders of uploaded photos, the newest first, and then the folder that holds them all.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ListUploads {
    /// The interface raises this whenever it wants a fresh look.
    pub revision: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub name: String,
    pub folder: PathBuf,
}

impl Upload {
    /// `None` if the folder has no photo.
    fn of(folder: &Path) -> Option<Self> {
        let entries = Walk::new(folder, |_| true).ok()?.flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let mut photos = names.filter(|name| has_photo_extension(name));
        let name = match (photos.next()?, photos.count()) {
            (first, 0) => first,
            (first, more) => format!("{first} and {more} more"),
        };
        Some(Self { name, folder: folder.to_owned() })
    }
}

impl Query for ListUploads {
    type Answer = Arc<[Upload]>;
    const LANE: Lane = Lane::Files;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let server = worker.session.host.server.as_ref();
        let Some(all) = server.and_then(|server| server.uploads_folder.as_ref()) else {
            return Ok(Arc::default());
        };
        // Each client has a folder, and in it one for the files that were given together.
        let clients = files_in(all).unwrap_or_default();
        let mut folders = Vec::from_iter(clients.iter().flat_map(|it| files_in(it)).flatten());
        folders.sort_by_cached_key(|it| Reverse(it.metadata().and_then(|it| it.modified()).ok()));
        let mut uploads = Vec::from_iter(folders.iter().filter_map(|folder| Upload::of(folder)));
        if uploads.len() > 1 {
            uploads.push(Upload { name: "All uploads".to_owned(), folder: all.clone() });
        }
        Ok(uploads.into())
    }
}
