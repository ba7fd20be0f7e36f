//! Applies the stored corrections when a data set is opened, and again when their files change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Better, CorrectedCatalog, Corrections, Labels, Places, Rating, Table, TableKind,
    generated::GeneratedTexts, parent, references, sidecar_files, stamp, trimmed_texts,
};
use crate::{
    DataPaths, Error, InFile, Result, Split,
    data::{
        Catalog,
        file_log::{FileLog, grouped},
        inventory::DataPart,
    },
    files::files_in,
    formats::{FileKind, listing},
    images::image_id::has_photo_extension,
};

/// The images that are being read. `None` stands for all.
type Wanted<'a> = Option<&'a FxHashSet<usize>>;

impl Places {
    fn of(
        catalog: &Catalog,
        paths: &DataPaths,
        sidecars: &FxHashMap<usize, PathBuf>,
        log: &FileLog,
    ) -> Option<Self> {
        let first = paths.all().next().filter(|_| !cfg!(target_arch = "wasm32"))?;
        let is_captions = |(_, kind): &&(_, FileKind)| {
            *kind == FileKind::Results || DataPart::of(*kind) == Some(DataPart::Captions)
        };
        let annotations =
            Vec::from_iter(log.used.iter().filter(is_captions).map(|it| it.0.clone()));
        let annotation = annotations.iter().find(|file| !log.split_lists.contains(file));
        let annotation_folder = annotation.map(|file| parent(file).to_owned());
        let first_folder = if first.is_dir() { first } else { parent(first) }.to_owned();

        let photos = catalog.images.iter().filter_map(|image| image.photo.as_deref());
        let mut folders = Vec::from_iter(photos.map(parent));
        folders.dedup_by_key(|folder| folder.as_os_str());
        folders.push(&first_folder);
        folders.sort_unstable();
        folders.dedup();
        folders.retain(|folder| Some(*folder) != annotation_folder.as_deref());
        let folders = folders.into_iter().map(Path::to_owned).chain(annotation_folder.clone());
        let folders = folders.collect();

        let searched = if paths.data.is_empty() { paths.images.as_slice() } else { &paths.data };
        let is_searched = |photo: &PathBuf| {
            !sidecars.is_empty() || searched.iter().any(|root| parent(photo).starts_with(root))
        };
        let mut bare = Vec::from_iter(0..catalog.images.len());
        bare.retain(|image| {
            let record = &catalog.images[*image];
            paths.captions.is_none()
                && record.references.is_empty()
                && !sidecars.contains_key(image)
                && record.photo.as_ref().is_some_and(is_searched)
        });
        let new_sidecars = sidecar_files::usual_paths(catalog, &bare);
        Some(Self { annotations, annotation_folder, first_folder, folders, new_sidecars })
    }

    /// Whether the tables in `folder` can have rows about an image with this photo.
    fn concerns(&self, folder: &Path, photo: Option<&PathBuf>) -> bool {
        self.annotation_folder.as_deref() == Some(folder)
            || folder == self.first_folder
            || photo.is_some_and(|photo| photo.starts_with(folder))
    }
}

impl Corrections {
    /// Applies the tables that lie beside the photos and the annotation file, the latter last.
    pub(super) fn read(
        catalog: &mut Catalog,
        paths: &DataPaths,
        sidecars: FxHashMap<usize, PathBuf>,
        log: &mut FileLog,
    ) -> Self {
        let Some(places) = Places::of(catalog, paths, &sidecars, log).map(Arc::new) else {
            return Self::default();
        };
        let tables = places.folders.iter().flat_map(|folder| table_paths(folder));
        let files = places.annotations.iter().chain(sidecars.values()).cloned().chain(tables);
        let mut stamps = FxHashMap::from_iter(files.map(|file| (file.clone(), stamp(&file))));
        for file in places.new_sidecars.values() {
            stamps.entry(file.clone()).or_default();
        }
        let mut corrections =
            Self { places: Some(places.clone()), sidecars, stamps, ..Self::default() };
        log.warn(corrections.leave_out_moved(catalog, None));
        for (path, outcome) in corrections.apply_tables(&places, catalog, None) {
            match outcome {
                Ok(warning) => log.use_file(&path, FileKind::Text, Vec::from_iter(warning)),
                Err(error) => log.skip(error),
            }
        }
        corrections
    }

    /// Returns each table's path, with its warning or why it could not be applied.
    fn apply_tables(
        &mut self,
        places: &Places,
        catalog: &mut Catalog,
        wanted: Wanted<'_>,
    ) -> Vec<(PathBuf, Result<Option<String>>)> {
        let mut folders = Vec::from_iter(&places.folders);
        if let Some(images) = wanted {
            let photos = || images.iter().map(|&image| catalog.images[image].photo.as_ref());
            folders.retain(|folder| photos().any(|photo| places.concerns(folder, photo)));
        }
        let (mut outcomes, mut ratings) = (Vec::new(), FxHashMap::default());
        for kind in TableKind::ALL {
            for folder in &folders {
                let path = folder.join(kind.file_name());
                if stamp(&path).is_none() {
                    continue;
                }
                let outcome = Table::read(kind, folder, catalog).and_then(|table| {
                    let cells = |column| {
                        let mut cells = table.cells(column);
                        cells.retain(|image, _| wanted.is_none_or(|it| it.contains(image)));
                        cells
                    };
                    match kind {
                        TableKind::Generated => Ok(self.leave_out(cells("caption"), catalog)),
                        TableKind::Captions => {
                            let is_named = places.annotations.contains(&path);
                            self.replace_references(cells("caption"), catalog, is_named)
                        }
                        TableKind::Ratings => {
                            ratings.extend(read_ratings(cells("rated_caption"), cells("rating"))?);
                            Ok(None)
                        }
                        TableKind::Labels => {
                            self.apply_labels(cells("tags"), &ratings);
                            self.apply_splits(cells("split"), catalog).map(|()| None)
                        }
                        TableKind::Preferences => {
                            let captions = ["first_caption", "second_caption"].map(cells);
                            self.apply_preferences(captions, cells("better")).map(|()| None)
                        }
                    }
                });
                let outcome = outcome.in_file(&path);
                outcomes.push((path, outcome));
            }
        }
        outcomes
    }

    /// [`Self::leave_out`] for the texts that the cache knows, wherever they are now.
    fn leave_out_moved(&self, catalog: &mut Catalog, wanted: Wanted<'_>) -> Option<String> {
        let known = GeneratedTexts::in_cache().filter(GeneratedTexts::has_any)?;
        let sidecars =
            self.sidecars.iter().filter(|(it, _)| wanted.is_none_or(|all| all.contains(it)));
        let texts = Vec::from_iter(sidecars.filter_map(|(&image, file)| {
            let text = catalog.images[image].references.first()?.text();
            known.contains(file, text).then(|| (image, text.to_owned()))
        }));
        self.leave_out(texts.iter().map(|(image, text)| (*image, vec![&**text])).collect(), catalog)
    }

    /// Removes the captions that a model generated from the references that were read from
    /// sidecars.
    fn leave_out(&self, generated: Cells<'_>, catalog: &mut Catalog) -> Option<String> {
        let mut affected = Vec::new();
        for (image, texts) in generated.into_iter().filter(|it| self.sidecars.contains_key(&it.0)) {
            let references = &mut catalog.images[image].references;
            let count = references.len();
            references.retain(|reference| !texts.contains(&reference.text()));
            affected.extend((references.len() < count).then_some(image));
        }
        let message = "a model wrote the texts beside these photos, so they are not references \
            until a person accepts or changes them";
        warning(message, affected, catalog)
    }

    /// Applies the table of captions. If it `is_named`, the user opened this table as the
    /// annotation file, so there are no original references to restore.
    fn replace_references(
        &mut self,
        captions: Cells<'_>,
        catalog: &mut Catalog,
        is_named: bool,
    ) -> Result<Option<String>> {
        let all = captions.into_iter().map(|(image, texts)| Ok((image, references(texts)?)));
        let mut affected = Vec::new();
        for (image, new) in all.collect::<Result<Vec<_>>>()? {
            let texts = trimmed_texts(&new);
            let mut old = std::mem::replace(&mut catalog.images[image].references, new);
            old.retain(|_| !is_named);
            affected.extend((!old.is_empty() && trimmed_texts(&old) != texts).then_some(image));
            self.original_references.entry(image).or_insert(old);
        }
        Ok(warning("its corrections replace the references of these images", affected, catalog))
    }

    fn apply_labels(&mut self, tags: Cells<'_>, ratings: &Ratings) {
        for (image, cells) in tags {
            let labels = Labels::read(&cells, ratings.get(&image).cloned().unwrap_or_default());
            if labels != Labels::default() {
                self.labels.insert(image, labels);
            }
        }
    }

    fn apply_preferences(&mut self, captions: [Cells<'_>; 2], choices: Cells<'_>) -> Result<()> {
        for (image, names) in choices {
            for (row, name) in names.into_iter().enumerate().filter(|(_, name)| !name.is_empty()) {
                let pair = captions.each_ref().map(|cells| cells[&image][row].to_owned());
                let better = Better::parse(name)?;
                self.labels.entry(image).or_default().preferences.set(&pair, Some(better));
            }
        }
        Ok(())
    }

    fn apply_splits(&mut self, splits: Cells<'_>, catalog: &mut Catalog) -> Result<()> {
        for (image, cells) in splits {
            for cell in cells.into_iter().filter(|cell| !cell.is_empty()) {
                let unknown =
                    || Error::new(format!("{cell} is no split"), "Write train, val or test");
                let split = Split::parse(cell).ok_or_else(unknown)?;
                let old = catalog.images[image].split.replace(split);
                self.original_splits.entry(image).or_insert(old);
            }
        }
        Ok(())
    }

    /// Restores an image to its state before the tables were applied.
    pub(super) fn take_back(&mut self, image: usize, catalog: &mut Catalog) {
        let record = &mut catalog.images[image];
        if let Some(original) = self.original_references.remove(&image) {
            record.references = original;
        }
        if let Some(original) = self.original_splits.remove(&image) {
            record.split = original;
        }
        self.labels.remove(&image);
    }

    /// The sidecar that an image has, or that would be read if it were there.
    pub(super) fn sidecar(&self, image: usize) -> Option<&PathBuf> {
        self.sidecars.get(&image).or_else(|| self.places.as_ref()?.new_sidecars.get(&image))
    }

    fn changed_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.stamps.iter().filter(|(file, known)| stamp(file) != **known).map(|(file, _)| file)
    }
}

/// For each image that a table lists, its cells in one column.
type Cells<'a> = FxHashMap<usize, Vec<&'a str>>;
type Ratings = FxHashMap<usize, Vec<(String, Rating)>>;

fn read_ratings(captions: Cells<'_>, names: Cells<'_>) -> Result<Ratings> {
    let rating = |(caption, name): (&&str, &&str)| {
        let unknown = || Error::new(format!("{name} is no rating"), "Write right, partly or wrong");
        Ok((caption.to_string(), Rating::parse(name).ok_or_else(unknown)?))
    };
    let of_image = |(image, captions): (&usize, &Vec<&str>)| {
        Ok((*image, captions.iter().zip(&names[image]).map(rating).collect::<Result<_>>()?))
    };
    captions.iter().map(of_image).collect()
}

fn table_paths(folder: &Path) -> [PathBuf; TableKind::ALL.len()] {
    TableKind::ALL.map(|kind| folder.join(kind.file_name()))
}

fn warning(message: &str, mut images: Vec<usize>, catalog: &Catalog) -> Option<String> {
    images.sort_unstable();
    listing(message, images.iter().map(|&image| &catalog.images[image].id))
}

impl CorrectedCatalog {
    /// Reads the sidecars and the table rows of these images as they are now. Returns the errors of
    /// the files that could not be read.
    pub(super) fn read_again(&mut self, images: &FxHashSet<usize>) -> Vec<Error> {
        let Some(places) = self.corrections.places.clone() else { return Vec::new() };
        let (own, catalog) = (&mut self.corrections, Arc::make_mut(&mut self.catalog));
        let mut errors = Vec::new();
        for &image in images {
            own.take_back(image, catalog);
            let Some(file) = own.sidecar(image).cloned() else { continue };
            match sidecar_files::read(&file).and_then(references).in_file(&file) {
                Ok(references) => catalog.images[image].references = references,
                Err(error) => errors.push(error),
            }
            if stamp(&file).is_some() {
                own.sidecars.insert(image, file);
            }
        }
        own.leave_out_moved(catalog, Some(images));
        let outcomes = own.apply_tables(&places, catalog, Some(images));
        errors.extend(outcomes.into_iter().filter_map(|(_, outcome)| outcome.err()));
        errors
    }

    /// Whether a photo has been put into one of the data's folders since it was `opened`.
    pub(in crate::data) fn has_new_photos(&self, opened: Option<std::time::SystemTime>) -> bool {
        let known = FxHashSet::from_iter(self.catalog.images.iter().flat_map(|it| &it.photo));
        let folders = self.corrections.places.iter().flat_map(|places| &places.folders);
        let changed = folders.filter(|it| stamp(it).is_some_and(|(_, time)| time > opened));
        let mut files = changed.flat_map(|folder| files_in(folder)).flatten();
        files.any(|file| has_photo_extension(&file.to_string_lossy()) && !known.contains(&file))
    }

    /// Whether another client, process or program has changed a file of captions or corrections.
    pub fn has_changed_files(&self) -> bool {
        self.corrections.changed_files().next().is_some()
    }

    /// The catalog with those changes, and warnings about what could not be read. `None` if no file
    /// has changed.
    pub(in crate::data) fn refreshed(&self) -> Option<(Self, Vec<String>)> {
        let places = self.corrections.places.as_ref()?;
        let mut changed = FxHashSet::from_iter(self.corrections.changed_files());
        if changed.is_empty() {
            return None;
        }
        let mut corrected = self.clone();
        // The stamps come first, so that a change during the reading is found the next time.
        corrected
            .corrections
            .stamps
            .extend(changed.iter().map(|&file| (file.clone(), stamp(file))));
        // The corrections in a folder that has been renamed are not gone, so they stay as they were.
        if stamp(&places.first_folder.join(".")).is_none() {
            corrected.corrections.stale_path = Some(places.first_folder.clone());
            return Some((corrected, Vec::new()));
        }
        corrected.corrections.stale_path.take_if(|path| *path == places.first_folder);
        let mut folders = Vec::from_iter(&places.folders);
        folders.retain(|folder| table_paths(folder).map(|it| changed.remove(&it)).contains(&true));
        let is_affected = |&image: &usize| {
            let photo = self.catalog.images[image].photo.as_ref();
            self.corrections.sidecar(image).is_some_and(|file| changed.contains(file))
                || folders.iter().any(|folder| places.concerns(folder, photo))
        };
        let errors =
            corrected.read_again(&(0..self.catalog.images.len()).filter(is_affected).collect());
        if let Some(file) = places.annotations.iter().find(|file| changed.contains(file)) {
            corrected.corrections.stale_path = Some(file.clone());
        }
        Some((corrected, grouped(&errors)))
    }
}
