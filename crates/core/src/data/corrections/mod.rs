//! What a person changes in a data set: references, tags, and which images are held out.
//!
//! A data set's own annotation file is never rewritten. References go into the photo's sidecar
//! file where the data has those, and everything else into the tables of `table`. This file reads
//! them when the data is opened, and `editing` writes them.

mod editing;
mod sidecar_files;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashMap;

use self::table::Table;
pub use self::{editing::Change, table::TableKind};
use super::{
    Catalog, DataPaths, Dataset, Reference, Split, file_log::FileLog, inventory::DataPart,
};
use crate::{
    Error, InFile, Result,
    formats::{FileKind, Stamp, listing},
};

/// Between the tags in a cell.
pub const TAG_SEPARATOR: char = ';';

#[derive(Clone, Default)]
pub struct Corrections {
    /// `None` if the data is not on a disk. Changes then last only while it is open.
    places: Option<Places>,
    /// Each photo's sidecar file, where it has one.
    sidecars: FxHashMap<usize, PathBuf>,
    /// What the data's own files give the images whose references a table replaces.
    original_references: BTreeMap<usize, Vec<Reference>>,
    /// The same for the images that a table holds out.
    original_splits: BTreeMap<usize, Option<Split>>,
    tags: BTreeMap<usize, Vec<String>>,
    /// Every file that has or could have captions, as it was when it was last read or written.
    stamps: FxHashMap<PathBuf, Option<Stamp>>,
}

/// Where tables go.
#[derive(Clone)]
struct Places {
    /// That of the annotation file. Without one, each folder of photos has its own tables.
    annotation_folder: Option<PathBuf>,
    /// For images that have neither an annotation file nor a photo.
    first_folder: PathBuf,
    /// Whether a sidecar that is written beside a photo will be found.
    reads_new_sidecars: bool,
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

fn tags_in(cells: &[&str]) -> Vec<String> {
    let tags = cells.iter().flat_map(|cell| cell.split(TAG_SEPARATOR)).map(str::trim);
    tags.filter(|tag| !tag.is_empty()).map(String::from).collect()
}

impl Corrections {
    /// Applies the tables that lie beside the photos and the annotation file, the latter last.
    pub(super) fn read(
        catalog: &mut Catalog,
        paths: &DataPaths,
        sidecars: FxHashMap<usize, PathBuf>,
        log: &mut FileLog,
    ) -> Self {
        let Some(first) = paths.all().next().filter(|_| !cfg!(target_arch = "wasm32")) else {
            return Self::default();
        };
        let is_captions = |(_, kind): &&(_, FileKind)| {
            *kind == FileKind::Results || DataPart::of(*kind) == Some(DataPart::Captions)
        };
        let files: Vec<_> = log.used.iter().filter(is_captions).map(|(it, _)| it.clone()).collect();
        let annotation = files.iter().find(|file| !log.split_lists.contains(file));
        let places = Places {
            annotation_folder: annotation.map(|file| parent(file).to_owned()),
            first_folder: if first.is_dir() { first } else { parent(first) }.to_owned(),
            reads_new_sidecars: !sidecars.is_empty() && paths.captions.is_none(),
        };
        let photos = || catalog.images.iter().filter_map(|image| image.photo.as_deref());
        let mut folders = Vec::from_iter(photos().map(parent));
        folders.dedup_by_key(|folder| folder.as_os_str());
        folders.push(&places.first_folder);
        folders.sort_unstable();
        folders.dedup();
        folders.retain(|folder| Some(*folder) != places.annotation_folder.as_deref());
        let folders: Vec<_> = folders
            .into_iter()
            .map(Path::to_owned)
            .chain(places.annotation_folder.clone())
            .collect();

        let possible =
            photos().filter(|_| places.reads_new_sidecars).map(|it| it.with_extension("txt"));
        let watched = files.iter().chain(sidecars.values()).cloned().chain(possible);
        let stamps = watched.map(|file| (file.clone(), stamp(&file))).collect();
        let mut corrections = Self { places: Some(places), sidecars, stamps, ..Self::default() };
        for kind in TableKind::ALL {
            for folder in &folders {
                let path = folder.join(kind.file_name());
                if corrections.stamps.entry(path.clone()).insert_entry(stamp(&path)).get().is_none()
                {
                    continue;
                }
                let is_named = files.contains(&path);
                let table = Table::read(kind, folder, catalog);
                match table.and_then(|table| corrections.apply(kind, &table, catalog, is_named)) {
                    Ok(warning) => log.use_file(&path, FileKind::Text, Vec::from_iter(warning)),
                    Err(error) => log.skip(error.in_file(path)),
                }
            }
        }
        corrections
    }

    /// Returns a warning, if there is one. A table that `is_named` has been read as the annotation
    /// file as well, so there is nothing beneath it to go back to.
    fn apply(
        &mut self,
        kind: TableKind,
        table: &Table,
        catalog: &mut Catalog,
        is_named: bool,
    ) -> Result<Option<String>> {
        let mut affected = Vec::new();
        let message = match kind {
            TableKind::Generated => {
                for (image, texts) in table.cells("caption") {
                    let references = &mut catalog.images[image].references;
                    let count = references.len();
                    references.retain(|it| {
                        !(self.sidecars.contains_key(&image) && texts.contains(&it.text()))
                    });
                    affected.extend((references.len() < count).then_some(image));
                }
                "a model wrote the texts beside these photos, so they are not references until a person accepts or changes them"
            }
            TableKind::Captions => {
                let cells = table.cells("caption").into_iter();
                let all = cells.map(|(image, texts)| Ok((image, references(texts)?)));
                for (image, new) in all.collect::<Result<Vec<_>>>()? {
                    let mut old = std::mem::replace(&mut catalog.images[image].references, new);
                    old.retain(|_| !is_named);
                    affected.extend((!old.is_empty()).then_some(image));
                    self.original_references.entry(image).or_insert(old);
                }
                "its corrections replace the references of these images"
            }
            TableKind::Labels => {
                for (image, cells) in table.cells("split") {
                    for cell in cells.into_iter().filter(|cell| !cell.is_empty()) {
                        let unknown = || {
                            Error::new(format!("{cell} is no split"), "Write train, val or test")
                        };
                        let split = Split::parse(cell).ok_or_else(unknown).in_file(&table.path)?;
                        let old = catalog.images[image].split.replace(split);
                        self.original_splits.entry(image).or_insert(old);
                    }
                }
                let tags =
                    table.cells("tags").into_iter().map(|(image, cells)| (image, tags_in(&cells)));
                self.tags.extend(tags.filter(|(_, tags)| !tags.is_empty()));
                ""
            }
        };
        affected.sort_unstable();
        Ok(listing(message, affected.iter().map(|&image| &catalog.images[image].id)))
    }
}

impl Dataset {
    /// The tags of each image that has any. A rating is a tag too.
    #[doc(hidden)]
    pub fn tags(&self) -> &BTreeMap<usize, Vec<String>> {
        &self.corrections.tags
    }

    #[doc(hidden)]
    pub fn stores_changes(&self) -> bool {
        self.corrections.places.is_some()
    }

    /// The files that have captions or corrections, or would be read as such.
    #[doc(hidden)]
    pub fn caption_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.corrections.stamps.iter().filter(|(_, stamp)| stamp.is_some()).map(|(file, _)| file)
    }

    /// One of those files that something else has changed, made or deleted.
    #[doc(hidden)]
    pub fn changed_file(&self) -> Option<&Path> {
        let mut stamps = self.corrections.stamps.iter();
        stamps.find(|(file, known)| stamp(file) != **known).map(|(file, _)| file.as_path())
    }

    /// The folder for an image's tables, and the file name and id by which they name it.
    fn table_key(&self, image: usize) -> (&Path, [String; 2]) {
        let record = &self.catalog.images[image];
        let places = self.corrections.places.as_ref();
        let annotation_folder = places.and_then(|places| places.annotation_folder.as_deref());
        let folder = annotation_folder.or(record.photo.as_deref().map(parent));
        let folder = folder.or(places.map(|places| &*places.first_folder)).unwrap_or(Path::new(""));
        // A web site numbers its photos, so there only the id is of use.
        let photo = record.photo.as_ref().filter(|_| self.layout.is_none());
        let name = photo.and_then(|photo| photo.strip_prefix(folder).ok()?.to_str());
        let name = name.map(|name| name.replace(std::path::MAIN_SEPARATOR, "/"));
        let has_id = annotation_folder.is_some() || name.is_none();
        (
            folder,
            [name.unwrap_or_default(), if has_id { record.id.to_string() } else { String::new() }],
        )
    }
}
