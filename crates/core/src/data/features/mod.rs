//! Choosing among the feature files that were found, and reading them as one.

mod index_cache;
mod store;

use std::{path::Path, time::SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};

use self::store::{Candidate, Store};
use super::{
    Split,
    file_log::FileLog,
    identity::{Key, Numbers},
    inventory::{Inventory, full_name},
    splits,
};
use crate::{
    Error, ImageId, InFile, Regions, Result, advice,
    formats::{FileKind, Source, features::BOX_COLUMNS, listing, pack::PhotoDigest},
};

/// The published models were trained on at most this many of VinVL's regions.
const VINVL_REGIONS: usize = 50;

/// The index of a store, and of an entry in it.
type Position = (usize, usize);

#[derive(Default)]
pub struct Features {
    stores: Vec<Store>,
    entries: Vec<Position>,
    /// Boxes that have stores of their own, as in `cocobu_box`, by canonical id and split.
    boxes: FxHashMap<(ImageId, Option<Split>), Position>,
    form: Option<Form>,
}

/// The properties that all the feature stores of a data set must share.
#[derive(Clone)]
struct Form {
    stored_width: usize,
    has_box_columns: bool,
    extractor: Option<String>,
}

/// The kind of data in a store, the most useful first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Regions,
    /// One vector for each image, as in `cocobu_fc`.
    Means,
    Boxes,
}

/// A loss or an assumption in reading an image's regions, which the user is warned of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    UnpairedBoxes,
    TooManyRegions,
    UnknownSize,
}

impl Caveat {
    pub fn problem(self) -> &'static str {
        match self {
            Self::UnpairedBoxes => {
                "these images do not have one readable box for each region, so their boxes are not used"
            }
            Self::TooManyRegions => {
                "only the first 50 of VinVL's regions are used, and these images have more"
            }
            Self::UnknownSize => advice::UNKNOWN_SIZE,
        }
    }
}

impl Features {
    pub const REPEATED: &str = "these images have features more than once, and the first are used";

    pub fn open(inventory: &mut Inventory) -> Result<Self> {
        let mut stores = open_stores(inventory)?;
        let log = &mut inventory.log;
        stores.sort_by_key(|(store, content, _)| (*content, !store.named, store.kind));
        assign_folder_splits(stores.iter_mut().map(|(store, ..)| store).collect());
        let mut features = Self::default();
        let (mut ids, mut repeated, mut best) = (FxHashSet::default(), Vec::new(), None);
        for (mut store, content, form) in stores {
            let (position, split) = (features.stores.len(), store.split());
            let entries = store
                .entries
                .iter()
                .enumerate()
                .map(|(entry, found)| (&found.id, (position, entry)));
            if content == Content::Boxes {
                if best.is_none() {
                    let error = Error::new(
                        "these are boxes without features",
                        "Name the features, such as cocobu_att",
                    );
                    log.tolerate::<()>(Err(error.in_file(&store.path)), store.named)?;
                    continue;
                }
                features
                    .boxes
                    .extend(entries.map(|(id, position)| ((id.canonical(), split), position)));
            } else if content != *best.get_or_insert(content) {
                log.ignore(&store.path, store.kind);
                continue;
            } else {
                let agreed = features.form.get_or_insert_with(|| form.clone()).admit(&form);
                if log.tolerate(agreed.in_file(&store.path), store.named)?.is_none() {
                    continue;
                }
                for (id, position) in entries {
                    if ids.insert((id.clone(), split, store.photo(position.1))) {
                        features.entries.push(position)
                    } else {
                        repeated.push(id.clone())
                    }
                }
            }
            log.use_file(&store.path, store.kind, std::mem::take(&mut store.warnings));
            features.stores.push(store);
        }
        log.warn(listing(Self::REPEATED, repeated));
        features.warn_of_losses(best, log);
        Ok(features)
    }

    /// See [`Store::of_packs`].
    pub fn of_packs(
        folder: &Path,
        entries: Vec<store::PackEntry>,
        width: usize,
        extractor: Option<String>,
    ) -> Self {
        Self {
            entries: (0..entries.len()).map(|entry| (0, entry)).collect(),
            stores: vec![Store::of_packs(folder, entries)],
            boxes: FxHashMap::default(),
            form: Some(Form { stored_width: width, has_box_columns: false, extractor }),
        }
    }

    pub fn map(&self) {
        self.stores.iter().flat_map(|store| &store.source).for_each(Source::map);
    }

    fn warn_of_losses(&self, best: Option<Content>, log: &mut FileLog) {
        if best == Some(Content::Means) {
            log.warn([
                "the features are one vector for each image, so attention shows nothing".to_owned()
            ]);
        }
        let entries = self.entries.iter().map(|&(store, entry)| &self.stores[store].entries[entry]);
        let cut = entries.filter(|entry| entry.count.is_some_and(|count| self.kept(count) < count));
        log.warn(listing(Caveat::TooManyRegions.problem(), cut.map(|entry| &entry.id)));
        if !self.boxes.is_empty() {
            let without = self.keys().into_iter().filter(|key| self.boxes_of(*key).is_none());
            let ids = without.map(|key| key.id);
            log.warn(listing("these images have features but no file of boxes", ids));
        }
    }

    fn boxes_of(&self, Key { id, split }: Key) -> Option<Position> {
        let in_split = |split| self.boxes.get(&(id.canonical(), split)).copied();
        in_split(split).or_else(|| in_split(None))
    }

    fn kept(&self, regions: usize) -> usize {
        if self.form.as_ref().is_some_and(|form| form.has_box_columns) {
            regions.min(VINVL_REGIONS)
        } else {
            regions
        }
    }

    pub fn width(&self) -> Option<usize> {
        self.form
            .as_ref()
            .map(|form| form.stored_width - if form.has_box_columns { BOX_COLUMNS } else { 0 })
    }

    pub fn extractor(&self) -> Option<&str> {
        self.form.as_ref()?.extractor.as_deref()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn keys(&self) -> Vec<Key<'_>> {
        let splits: Vec<_> = self.stores.iter().map(Store::split).collect();
        let key = |&(store, entry): &Position| Key {
            id: &self.stores[store].entries[entry].id,
            split: splits[store],
        };
        self.entries.iter().map(key).collect()
    }

    /// The first store, and what its format says about numeric keys. `None` without features.
    pub fn origin(&self) -> Option<(&Path, Numbers)> {
        let store = &self.stores[self.entries.first()?.0];
        let numbers = match store.kind {
            FileKind::RegionPack if store.extractor.is_some() => Numbers::AreIds,
            FileKind::NumpyArray => Numbers::Unspecified,
            _ => Numbers::AreLikelyIds,
        };
        Some((&store.path, numbers))
    }

    /// The photo that these features were extracted from, if their store says.
    pub fn photo(&self, position: usize) -> Option<PhotoDigest> {
        let (store, entry) = self.entries[position];
        self.stores[store].photo(entry)
    }

    pub fn check_unchanged(&self, position: usize, opened: Option<SystemTime>) -> Result<()> {
        let (store, entry) = self.entries[position];
        self.stores[store].check_unchanged(entry, opened)
    }

    pub fn folder_split(&self, position: usize) -> Option<Split> {
        self.stores[self.entries[position].0].folder_split
    }

    /// The number of an image's regions, if its file tells without being read.
    pub fn region_count(&self, position: usize) -> Option<usize> {
        let (store, entry) = self.entries[position];
        self.stores[store].entries[entry].count.map(|count| self.kept(count))
    }

    /// `size` gives the photo's width and height, and is asked only for boxes in pixels.
    pub fn read(
        &self,
        position: usize,
        size: impl FnOnce() -> Option<[u32; 2]>,
    ) -> Result<(Regions, Vec<Caveat>)> {
        let ((store, entry), mut caveats) = (self.entries[position], Vec::new());
        let (store, form) =
            (&self.stores[store], self.form.as_ref().expect("entries come with a form"));
        let mut stored = store.read(entry)?;
        if stored.features.width != form.stored_width {
            let cause = other_width(stored.features.width, form.stored_width);
            let error = Error::new(cause, "Extract this image's features again");
            return Err(store.blame(entry, error));
        }
        let mut lost_boxes = false;
        if form.has_box_columns {
            stored.split_box_columns();
        } else if !self.boxes.is_empty()
            && let Some((boxes, entry)) =
                self.boxes_of(Key { id: &store.entries[entry].id, split: store.split() })
        {
            let boxes =
                self.stores[boxes].read(entry).ok().filter(|boxes| boxes.features.width == 4);
            lost_boxes = boxes.is_none();
            stored.boxes = boxes.map_or_else(Vec::new, |boxes| boxes.features.values);
            stored.boxes_in_pixels = true;
        }
        if lost_boxes || stored.has_unpaired_boxes() {
            caveats.push(Caveat::UnpairedBoxes);
        } else if stored.boxes_in_pixels && !stored.boxes.is_empty() {
            let size = size().map(|size| size.map(|length| length as f32));
            if !stored.scale_boxes(size) {
                caveats.push(Caveat::UnknownSize);
            }
        }
        let rows = stored.features.rows();
        if self.kept(rows) < rows {
            stored.keep_first(self.kept(rows));
            caveats.push(Caveat::TooManyRegions);
        }
        Ok((stored.into_regions().map_err(|error| store.blame(entry, error))?, caveats))
    }
}

fn assign_folder_splits(stores: Vec<&mut Store>) {
    // A store of NumPy files is itself a folder.
    let inside = |store: &Store| if store.kind == FileKind::NumpyArray { "/" } else { "" };
    let paths: Vec<_> = stores.iter().map(|store| full_name(&store.path) + inside(store)).collect();
    let folders = splits::by_folder(&paths.iter().map(|path| Some(&**path)).collect::<Vec<_>>());
    for (store, folder) in stores.into_iter().zip(folders) {
        store.folder_split = folder.filter(|folder| folder.is_exact).map(|folder| folder.split);
    }
}

/// Opens the files that were named. Of the rest it opens only the first kind that holds regions,
/// because the first opening of a TSV reads all of it.
fn open_stores(inventory: &mut Inventory) -> Result<Vec<(Store, Content, Form)>> {
    let mut candidates: Vec<_> = inventory.features.drain(..).map(Candidate::File).collect();
    candidates.extend(
        std::mem::take(&mut inventory.arrays)
            .into_iter()
            .map(|(folder, files)| Candidate::Arrays(folder, files)),
    );
    candidates.sort_by_key(|candidate| (!candidate.is_named(), candidate.kind()));
    let (mut stores, mut passed_over, mut chosen) = (Vec::new(), Vec::new(), None);
    for candidate in candidates {
        let (named, kind) = (candidate.is_named(), candidate.kind());
        if !named && chosen.is_some_and(|chosen| chosen != kind) {
            passed_over.push(candidate.path().display().to_string());
        } else if let Some(opened) =
            inventory.log.tolerate(candidate.open().and_then(classify), named)?
        {
            chosen = chosen.or((opened.1 == Content::Regions).then_some(kind));
            stores.push(opened);
        }
    }
    inventory.log.warn(listing(advice::OTHER_FEATURES, passed_over));
    Ok(stores)
}

fn classify(store: Store) -> Result<(Store, Content, Form)> {
    let sample = store.sample()?;
    let is_loose = matches!(store.kind, FileKind::NumpyArray | FileKind::Lmdb);
    let content = match sample.features.width {
        4 if is_loose => Content::Boxes,
        _ if sample.is_vector => Content::Means,
        _ => Content::Regions,
    };
    let form = Form {
        stored_width: sample.features.width,
        has_box_columns: sample.has_box_columns(),
        extractor: store.extractor.clone(),
    };
    Ok((store, content, form))
}

fn other_width(own: usize, usual: usize) -> String {
    format!("these features are {own} wide, and the others {usual}")
}

impl Form {
    fn admit(&self, other: &Self) -> Result<()> {
        let name =
            |form: &Self| form.extractor.clone().unwrap_or_else(|| "an unnamed extractor".into());
        let cause = if self.stored_width != other.stored_width {
            other_width(other.stored_width, self.stored_width)
        } else if self.extractor != other.extractor {
            format!("these features are from {}, and the others from {}", name(other), name(self))
        } else {
            return Ok(());
        };
        Err(Error::new(cause, advice::CHOOSE_FEATURES))
    }
}
