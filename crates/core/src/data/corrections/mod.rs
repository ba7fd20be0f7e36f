//! What a person changes in a data set: references, tags, ratings, preferences and which images are held out.
//!
//! [`CorrectedCatalog`] owns them. A data set's own annotation file is never rewritten: references go
//! into the photo's sidecar file where the data has those, and everything else into the tables of
//! `table`. `reading` applies those files when the data is opened and whenever they change.
//! `editing` makes a [`Change`] under the `lock`, and `snapshot` keeps a copy for a training run.

mod change;
mod editing;
mod exporting;
mod generated;
mod labels;
mod lock;
mod preferences;
mod reading;
mod sidecar_files;
mod snapshot;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use self::table::Table;
pub use self::{
    change::{Change, Edit, OnConflict},
    labels::{Labels, Rating},
    preferences::{Better, Preferences},
    snapshot::Snapshot,
    table::TableKind,
};
use super::{Catalog, FileLog, Reference, Split};
use crate::{DataPaths, Result, formats::Stamp};

/// A catalog with the corrections applied, and the record of what they changed.
#[derive(Clone)]
pub struct CorrectedCatalog {
    pub(super) catalog: Arc<Catalog>,
    corrections: Corrections,
}

#[derive(Clone, Default)]
struct Corrections {
    /// Where changes are stored. `None` if the data is not on a disk: they then last until it is
    /// closed.
    places: Option<Arc<Places>>,
    /// Each photo's sidecar file, where it has or had one.
    sidecars: FxHashMap<usize, PathBuf>,
    /// What the data's own files give the images whose references a table replaces.
    original_references: BTreeMap<usize, Vec<Reference>>,
    /// The same for the images that a table holds out.
    original_splits: BTreeMap<usize, Option<Split>>,
    labels: BTreeMap<usize, Labels>,
    /// Every file that has or could have captions, as it was when it was last read or written.
    stamps: FxHashMap<PathBuf, Option<Stamp>>,
    /// An annotation file that has changed since the data was opened, or a folder that has gone.
    stale_path: Option<PathBuf>,
}

/// Where corrections are read and written.
struct Places {
    /// The data set's own files of captions.
    annotations: Vec<PathBuf>,
    /// The annotation file's folder, which holds the tables. Without one, each folder of photos has
    /// its own tables.
    annotation_folder: Option<PathBuf>,
    /// The first folder that the user named. It holds the tables for images that have neither an
    /// annotation file nor a photo.
    first_folder: PathBuf,
    /// The folders that may have tables. Tables in later folders override those in earlier ones.
    folders: Vec<PathBuf>,
    /// For photos without captions, the sidecar that opening the data would find.
    new_sidecars: FxHashMap<usize, PathBuf>,
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()))
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

fn references(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Reference>> {
    let texts = texts.into_iter().filter(|text| !text.as_ref().is_empty());
    texts.map(|text| Reference::untokenised(text.as_ref())).collect()
}

fn trimmed_texts(references: &[Reference]) -> Vec<String> {
    references.iter().map(|reference| reference.text().trim().to_owned()).collect()
}

impl Corrections {
    /// Whether an image's references come from a sidecar or a table, and not from the annotation file.
    fn has_own_references(&self, image: usize) -> bool {
        self.original_references.contains_key(&image) || self.sidecars.contains_key(&image)
    }
}

impl CorrectedCatalog {
    /// Applies the corrections that are stored beside the data at `paths`.
    pub(super) fn read(
        mut catalog: Catalog,
        paths: &DataPaths,
        sidecars: FxHashMap<usize, PathBuf>,
        log: &mut FileLog,
    ) -> Self {
        let corrections = Corrections::read(&mut catalog, paths, sidecars, log);
        Self { catalog: Arc::new(catalog), corrections }
    }

    pub(super) fn of_site(catalog: Catalog) -> Self {
        Self { catalog: Arc::new(catalog), corrections: Corrections::default() }
    }

    /// The tags and ratings of each image that has any.
    pub fn labels(&self) -> &BTreeMap<usize, Labels> {
        &self.corrections.labels
    }

    pub fn stores_changes(&self) -> bool {
        self.corrections.places.is_some()
    }

    /// The files that have captions or corrections, or would be read as such.
    pub fn caption_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.corrections.stamps.iter().filter(|(_, stamp)| stamp.is_some()).map(|(file, _)| file)
    }

    /// A file or folder whose change [`Self::refreshed`] cannot apply. The data must be opened
    /// again.
    pub fn stale_path(&self) -> Option<&Path> {
        self.corrections.stale_path.as_deref()
    }

    /// The folder for an image's tables, and the file name and id by which they name it.
    fn table_key(&self, image: usize) -> (&Path, [String; 2]) {
        let record = &self.catalog.images[image];
        let places = self.corrections.places.as_ref();
        let annotation_folder = places.and_then(|places| places.annotation_folder.as_deref());
        let folder = annotation_folder.or(record.photo.as_deref().map(parent));
        let folder = folder.or(places.map(|places| &*places.first_folder)).unwrap_or(Path::new(""));
        let photo = record.photo.as_ref().filter(|_| self.catalog.photos_have_names);
        let name = photo.and_then(|photo| photo.strip_prefix(folder).ok()?.to_str());
        let name = name.map(|name| name.replace(std::path::MAIN_SEPARATOR, "/"));
        let has_id = annotation_folder.is_some() || name.is_none();
        (
            folder,
            [name.unwrap_or_default(), if has_id { record.id.to_string() } else { String::new() }],
        )
    }
}
