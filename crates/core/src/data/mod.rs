//! Captions, regions and photos behind one [`Dataset`].
//!
//! Opening has three steps. `inventory` sorts files by content. `captions` and `features` choose among
//! them and list their images. `join` and `join_features` make one list of those, and `splits` says
//! which images are held out. `identity` decides which image a name means, there and everywhere
//! else. Features and photos stay on disk. Last, `corrections` applies what a person has changed.

mod captions;
mod catalog;
mod changes;
mod corrections;
mod examine;
mod features;
mod file_log;
mod identity;
mod inventory;
mod join;
mod join_features;
mod moved;
mod names;
mod published;
mod splits;
#[cfg(test)]
pub(crate) mod tests;
mod trained_on;
mod unspaced;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use catalog::{Catalog, ImageRecord};
pub use corrections::{
    Better, Change, CorrectedCatalog, Edit, Labels, OnConflict, Preferences, Rating, Snapshot,
    TableKind,
};
pub use examine::ReadProblems;
pub use file_log::FileLog;
pub use identity::{Key, Match, Numbers};
use image::RgbImage;
#[cfg(not(target_arch = "wasm32"))]
pub use inventory::box_folder;
pub use published::{BUNDLED_FOLDER, Layout, Listing};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[cfg(target_arch = "wasm32")]
pub use self::inventory::DataPart;
use self::{
    captions::Sidecars,
    features::{Caveat, Features},
    inventory::{ANY_PART, Inventory},
    join::{gaps, join_photos},
    join_features::join_features,
};
pub use crate::formats::captions::{Reference, Split};
use crate::{
    Error, InFile, Regions, Result, advice,
    files::Bytes,
    formats::{pack::PhotoDigest, photo},
};

/// The photo that the explorer opens first. It was chosen because the two flows disagree about it.
pub const FEATURED_PHOTO: &str = "polar-bear.jpg";

/// Where a data set's parts are. Each is optional, but there must be one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DataPaths {
    /// Folders, files or photos, recognised by content.
    pub data: Vec<PathBuf>,
    /// A file or folder of features, in place of any in the folders of `data`.
    pub features: Option<PathBuf>,
    /// A file or folder of captions, in place of any in the folders of `data`.
    pub captions: Option<PathBuf>,
    /// A folder of photos, in place of any in the folders of `data`.
    pub images: Option<PathBuf>,
    /// The column or key of the captions, where a file has several that could be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caption_column: Option<String>,
}

impl DataPaths {
    /// The data in one folder or file.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { data: vec![path.into()], ..Self::default() }
    }

    #[doc(hidden)]
    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.data.iter().chain(&self.features).chain(&self.captions).chain(&self.images)
    }

    #[doc(hidden)]
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let parts = [&mut self.features, &mut self.captions, &mut self.images];
        self.data.iter_mut().chain(parts.into_iter().flatten())
    }
}

/// Images with their captions, regions and photos. Regions and photos are read when asked for.
#[derive(Clone)]
pub struct Dataset {
    corrected: CorrectedCatalog,
    features: Arc<Features>,
    /// For each image, its position in `features`.
    entries: Vec<Option<usize>>,
    /// The files of a data set that is not on disk.
    memory: FxHashMap<PathBuf, Bytes>,
    log: Arc<FileLog>,
    opened: Option<std::time::SystemTime>,
    /// The layout of the data's files, if it is read from a web site.
    #[doc(hidden)]
    pub layout: Option<published::Layout>,
}

impl Dataset {
    /// Finds the parts and joins them by image.
    pub fn open(paths: &DataPaths) -> Result<Self> {
        let parts = [&paths.captions, &paths.images, &paths.features];
        let first = paths.data.iter().chain(parts.into_iter().flatten()).next();
        let first =
            first.ok_or_else(|| Error::new("no data was given", format!("Name {ANY_PART}")))?;
        let real = std::fs::canonicalize(first).unwrap_or_else(|_| first.clone());
        let name = real.file_name().unwrap_or(real.as_os_str()).to_string_lossy();
        Self::assemble(&name, Inventory::of(paths)?, paths).in_file(first)
    }

    /// The photos that come with Boustro.
    pub fn bundled() -> Result<Self> {
        if cfg!(target_arch = "wasm32") {
            return Self::published(BUNDLED_FOLDER.as_ref());
        }
        let files =
            boustro_assets::PHOTOS.iter().map(|&(name, bytes)| (name.into(), Bytes::new(bytes)));
        Self::from_memory("bundled photos", files.collect())
    }

    /// The data in a folder of a static web site.
    #[doc(hidden)]
    pub fn published(folder: &Path) -> Result<Self> {
        let listing = Listing::read(folder)?;
        Ok(Self {
            features: Arc::new(listing.features(folder)),
            entries: (0..listing.catalog.images.len()).map(Some).collect(),
            corrected: CorrectedCatalog::of_site(listing.catalog),
            memory: FxHashMap::default(),
            log: Arc::default(),
            opened: None,
            layout: Some(listing.layout),
        })
    }

    fn from_memory(name: &str, files: Vec<(PathBuf, Bytes)>) -> Result<Self> {
        let dataset = Self::assemble(name, Inventory::of_memory(&files)?, &DataPaths::default())?;
        Ok(Self { memory: files.into_iter().collect(), ..dataset })
    }

    fn assemble(name: &str, mut inventory: Inventory, paths: &DataPaths) -> Result<Self> {
        let features = Features::open(&mut inventory)?;
        let feature_ids = features.keys().into_iter().map(|key| key.id).collect::<Vec<_>>();
        if let Some(path) = paths.features.as_ref().filter(|_| feature_ids.is_empty()) {
            return Err(inventory.log.nothing_found("features").in_file(path));
        }
        let sidecars = Sidecars::claim(&mut inventory, paths);
        let lists = captions::take_split_lists(&mut inventory)?;
        let captioned =
            captions::read(&mut inventory, &feature_ids, paths.caption_column.as_deref())?;
        if let Some(path) = paths
            .captions
            .as_ref()
            .filter(|_| captioned.is_empty() && sidecars.is_empty() && !inventory.has_corrections)
        {
            return Err(inventory.log.nothing_found("captions").in_file(path));
        }
        let Inventory { photos, mut log, .. } = inventory;
        let implied: Vec<_> = captioned.iter().map(|image| image.implied_split).collect();
        let mut images = join_photos(captioned, &photos, &mut log);
        // The splits come before the features, since each split may have its own `1.npz`.
        let stated: Vec<_> = images.iter().map(|image| image.split).collect();
        splits::apply_names(&mut images, &implied);
        let entries = join_features(&mut images, &features, &mut log)?;
        splits::apply_lists(lists, &mut images, stated, &mut log)?;
        if images.is_empty() {
            return Err(log.nothing_found(ANY_PART));
        }
        let sidecars = sidecars.read_into(&mut images, &mut log);
        let mut catalog = Catalog::new(name.to_owned(), images, Vec::new());
        catalog.photos_have_names = true;
        let mut corrected = CorrectedCatalog::read(catalog, paths, sidecars, &mut log);
        let catalog = Arc::make_mut(&mut corrected.catalog);
        log.warn(captions::unread_texts(&catalog.images, &log));
        log.warn(gaps(&catalog.images));
        log.warn(unspaced::warning(&catalog.images));
        catalog.warnings = log.take_warnings();
        Ok(Self {
            corrected,
            features: Arc::new(features),
            entries,
            memory: FxHashMap::default(),
            log: Arc::new(log),
            opened: changes::now(),
            layout: None,
        })
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.catalog().images.len()
    }

    /// Whether there are no images.
    pub fn is_empty(&self) -> bool {
        self.catalog().images.is_empty()
    }

    #[doc(hidden)]
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.corrected.catalog
    }

    #[doc(hidden)]
    pub fn corrected(&self) -> &CorrectedCatalog {
        &self.corrected
    }

    #[doc(hidden)]
    pub fn corrected_mut(&mut self) -> &mut CorrectedCatalog {
        &mut self.corrected
    }

    /// The data set with these changes, which are stored at once, and the changes that undo them.
    #[doc(hidden)]
    pub fn with_changes(
        &self,
        changes: &[Change],
        on_conflict: OnConflict,
    ) -> Result<(Self, Vec<Change>)> {
        let (corrected, undo) = self.corrected.with_changes(changes, on_conflict)?;
        Ok((Self { corrected, ..self.clone() }, undo))
    }

    /// The data set with what others have stored meanwhile, and warnings. `None` if nothing has changed.
    #[doc(hidden)]
    pub fn refreshed(&self) -> Option<(Self, Vec<String>)> {
        let (corrected, warnings) = self.corrected.refreshed()?;
        Some((Self { corrected, ..self.clone() }, warnings))
    }

    #[doc(hidden)]
    pub fn has_new_photos(&self) -> bool {
        self.corrected.has_new_photos(self.opened)
    }

    /// Makes each character a word, in captions that have no spaces.
    #[doc(hidden)]
    pub fn split_into_characters(&mut self) -> Result<()> {
        unspaced::split_into_characters(Arc::make_mut(&mut self.corrected.catalog))
    }

    /// What became of each file that opening found.
    #[doc(hidden)]
    pub fn files(&self) -> &FileLog {
        &self.log
    }

    /// The length of each region's feature vector, if there are features.
    pub fn feature_width(&self) -> Option<usize> {
        self.features.width()
    }

    /// Training reads each image many times, so it takes them from memory maps of the files.
    #[doc(hidden)]
    pub fn map_features(&self) {
        self.features.map();
    }

    /// The name of the extractor that made the features, if their files record it.
    #[doc(hidden)]
    pub fn extractor(&self) -> Option<&str> {
        self.features.extractor()
    }

    /// Reads the regions of the image at `index`, which must be below [`Self::len`].
    pub fn regions(&self, index: usize) -> Result<Regions> {
        Ok(self.regions_and_caveats(index)?.0)
    }

    fn regions_and_caveats(&self, index: usize) -> Result<(Regions, Vec<Caveat>)> {
        let image = &self.catalog().images[index];
        let entry = self.entries[index].ok_or_else(|| {
            Error::new(format!("image {} has no features", image.id), advice::NAME_FEATURES)
        })?;
        self.features.read(entry, || {
            image.size.or_else(|| photo::size(&self.bytes(image.photo.as_ref()?).ok()?).ok())
        })
    }

    #[doc(hidden)]
    pub fn photo(&self, index: usize) -> Result<RgbImage> {
        photo::decode(&self.photo_file(index)?).in_file(self.photo_path(index)?)
    }

    /// The photo before it is decoded.
    pub(crate) fn photo_file(&self, index: usize) -> Result<Bytes> {
        self.bytes(self.photo_path(index)?)
    }

    fn photo_path(&self, index: usize) -> Result<&Path> {
        let image = &self.catalog().images[index];
        image.photo.as_deref().ok_or_else(|| {
            Error::new(format!("image {} has no photo", image.id), advice::NAME_PHOTOS)
        })
    }

    /// A smaller copy of the photo where there is one, else the photo.
    #[doc(hidden)]
    pub fn thumbnail(&self, index: usize) -> Result<RgbImage> {
        let Some(path) = self.layout.as_ref().map(|layout| layout.photo(index, true)) else {
            return self.photo(index);
        };
        photo::decode(&self.bytes(&path)?).in_file(path)
    }

    /// The number of regions in all, if the feature files tell without being read.
    #[doc(hidden)]
    pub fn region_count(&self) -> Option<usize> {
        self.entries.iter().flatten().map(|&entry| self.features.region_count(entry)).sum()
    }

    /// The photo that an image's features were extracted from, if their file says.
    #[doc(hidden)]
    pub fn source_photo(&self, index: usize) -> Option<PhotoDigest> {
        self.features.photo(self.entries[index]?)
    }

    /// Fails if the file that an image's regions come from, its features or else its photo, has
    /// changed or vanished since the data was opened.
    #[doc(hidden)]
    pub fn check_unchanged(&self, index: usize) -> Result<()> {
        match (self.entries[index], &self.catalog().images[index].photo) {
            (Some(entry), _) => self.features.check_unchanged(entry, self.opened),
            (None, Some(photo)) if self.memory.is_empty() => {
                changes::check_file(photo, self.opened)
            }
            (None, _) => Ok(()),
        }
    }

    fn bytes(&self, path: &Path) -> Result<Bytes> {
        self.memory.get(path).cloned().map_or_else(|| Bytes::open(path), Ok)
    }
}

/// Opens any captions file alone, or the captions in a folder.
/// `caption_column` is the column of the captions, if the user has named one.
pub fn open_references(path: &Path, caption_column: Option<String>) -> Result<Dataset> {
    let mut paths =
        DataPaths { captions: Some(path.to_owned()), caption_column, ..DataPaths::default() };
    // The photos say which captions file is meant, and which `.txt` files are captions.
    paths.data.extend(paths.captions.clone().filter(|path| path.is_dir()));
    Dataset::open(&paths)
}

#[cfg(test)]
pub fn read_references(path: &Path) -> Result<Catalog> {
    Ok(Arc::unwrap_or_clone(open_references(path, None)?.corrected.catalog))
}
