//! The open data set, with its scorers and the state of its photos' extraction.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use boustro_core::{
    DataPaths, Dataset, Error, Regions, Result, Split,
    data::{Catalog, ImageRecord, Labels},
    evaluate::{
        CatalogScorer,
        fixes::{EndingRewards, FlowCaption, RewardScorer},
        invented::KnownObjects,
    },
    extract::{self, ExtractorKind, cache},
    images::picture::{Picture, THUMBNAIL_SIDE, shrink},
    model::ModelCard,
};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use serde::{Deserialize, Serialize};

use super::{Extracted, NoAnswer, Reply, WantedRegions};
use crate::site::OWN_FOLDER;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum DataSource {
    Bundled,
    /// The data that a web site was published with, or that a server was started on.
    Published,
    Paths(DataPaths),
}

/// Identifies a data set and the state of its corrections.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataId {
    /// While this is the same, an index means the same image.
    pub images: u64,
    /// Changes with the references and the splits.
    pub revision: u64,
}

/// An image, by its place in the catalog of a data set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    pub index: usize,
    pub data: DataId,
}

impl Image {
    /// Whether both are one image, perhaps before and after a correction.
    pub fn is_same(self, other: Self) -> bool {
        (self.index, self.data.images) == (other.index, other.data.images)
    }
}

/// What the interface is told about the open data.
#[derive(Clone, Serialize, Deserialize)]
pub struct DataInfo {
    pub id: DataId,
    pub source: DataSource,
    /// Where its files are. Empty for the bundled photos and a web site's data.
    pub paths: DataPaths,
    pub name: String,
    /// A hash of its images' ids.
    pub digest: u64,
    pub image_count: usize,
    /// How many images have no reference.
    pub uncaptioned: usize,
    /// The split of the images that have a caption of the user's own, and how many those are.
    pub own_captioned: Vec<(Option<Split>, usize)>,
    /// By image.
    pub labels: Arc<BTreeMap<usize, Labels>>,
    /// A file or folder whose change only opening the data again would read.
    pub stale_path: Option<PathBuf>,
    /// Whether corrections go to a disk. Otherwise they last only while the data is open.
    pub stores_changes: bool,
    /// The splits that have images, and how many.
    pub splits: Vec<(Split, usize)>,
    /// The split to show first: if possible, one with photos that models are not trained on.
    pub first_split: Option<Split>,
    /// What a score should say about the features.
    pub features: String,
    pub suits_bundled_models: bool,
    /// How many photos came without features for the bundled models.
    pub photos_to_extract: usize,
}

impl DataInfo {
    /// Whether `paths` name this data, as they were given or as a run's config has them.
    pub fn is_at(&self, paths: &DataPaths) -> bool {
        self.paths.all().count() == paths.all().count()
            && self.paths.all().zip(paths.all()).all(|(own, other)| other.ends_with(own))
    }
}

#[derive(Clone)]
pub struct OpenData {
    pub id: DataId,
    pub source: DataSource,
    pub dataset: Dataset,
    pub digest: u64,
    pub paths: DataPaths,
    pub photos_to_extract: usize,
    /// For the images without a split, and for each split.
    scorers: Arc<[(OnceLock<CatalogScorer>, OnceLock<RewardScorer>); 4]>,
    objects: Arc<OnceLock<KnownObjects>>,
    outcomes: Arc<Mutex<Outcomes>>,
    /// The photos that are being extracted now, by any client of a server.
    pub in_extraction: Arc<Mutex<FxHashSet<usize>>>,
}

/// The outcome for each photo that extraction has dealt with, by the extractor's name.
type Outcomes = FxHashMap<String, FxHashMap<usize, Result<()>>>;

fn revision_of(dataset: &Dataset) -> u64 {
    let mut content = FxHasher::default();
    for image in &dataset.catalog().images {
        (image.split.map(|split| split as u8), image.texts()).hash(&mut content);
    }
    content.finish()
}

impl OpenData {
    /// `images` is the first part of its id.
    pub fn open(source: &DataSource, images: u64) -> Result<Self> {
        let dataset = match source {
            DataSource::Bundled => Dataset::bundled()?,
            DataSource::Published => Dataset::published(OWN_FOLDER.as_ref())?,
            DataSource::Paths(paths) => Dataset::open(paths)?,
        };
        let photos = (0..dataset.len())
            .filter(|&image| ExtractorKind::DetrSiglip.must_extract(&dataset, image));
        let mut digest = FxHasher::default();
        dataset.catalog().images.iter().for_each(|image| image.id.hash(&mut digest));
        Ok(Self {
            id: DataId { images, revision: revision_of(&dataset) },
            digest: digest.finish(),
            paths: match source {
                DataSource::Paths(paths) => paths.clone(),
                DataSource::Bundled | DataSource::Published => DataPaths::default(),
            },
            source: source.clone(),
            photos_to_extract: photos.count(),
            dataset,
            scorers: Default::default(),
            objects: Arc::default(),
            outcomes: Arc::default(),
            in_extraction: Arc::default(),
        })
    }

    /// A copy with `dataset`, which is the same data with other corrections.
    pub fn with(&self, dataset: Dataset) -> Arc<Self> {
        let id = DataId { revision: revision_of(&dataset), ..self.id };
        let scorers = if id == self.id { self.scorers.clone() } else { Arc::default() };
        Arc::new(Self { id, dataset, scorers, ..self.clone() })
    }

    /// With the corrections that others have stored meanwhile, and warnings about their files.
    pub fn refreshed(self: &Arc<Self>) -> (Arc<Self>, Vec<String>) {
        match self.dataset.refreshed() {
            Some((dataset, warnings)) => (self.with(dataset), warnings),
            None => (self.clone(), Vec::new()),
        }
    }

    /// Whether both come from one opening, perhaps with different corrections.
    pub fn is_same_opening(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.outcomes, &other.outcomes)
    }

    pub fn catalog(&self) -> &Catalog {
        self.dataset.catalog()
    }

    /// Fails for an index beyond the catalog, which only a faulty client of a server sends.
    pub fn record(&self, image: usize) -> Result<&ImageRecord> {
        let missing = || Error::new(format!("there is no image number {image}"), "Choose another");
        self.catalog().images.get(image).ok_or_else(missing)
    }

    fn first_split(&self) -> Option<Split> {
        let images = &self.catalog().images;
        // Where a few photos of a plain folder are held out, the others are of as much interest.
        let has_split = |split| images.iter().any(|image| image.split == split);
        if has_split(None) && !has_split(Some(Split::Train)) && !has_split(Some(Split::Test)) {
            return None;
        }
        let needs_photo = images.iter().any(|image| image.photo.is_some());
        let suits = |split: &Split| {
            let mut images = images.iter().filter(|image| image.split == Some(*split));
            images.any(|image| image.photo.is_some() || !needs_photo)
        };
        [Split::Test, Split::Val, Split::Train].into_iter().find(suits)
    }

    /// Counts the n-grams of the first split's references now, so that no client waits for that.
    pub fn prepare_first_scores(&self) {
        let split = self.first_split();
        if let Some(image) = self.catalog().images.iter().position(|image| image.split == split) {
            self.cider(image, "");
        }
    }

    /// The width of the features and the extractor's name: as stored, or as extraction will make them.
    fn features_for<'a>(&'a self, kind: &'a ExtractorKind) -> Option<(usize, Option<&'a str>)> {
        let has_photos = || self.catalog().images.iter().any(|image| image.photo.is_some());
        if kind.stored_features(&self.dataset).is_some() || has_photos() {
            return Some(kind.features(&self.dataset));
        }
        ExtractorKind::Any.stored_features(&self.dataset)
    }

    /// Fails if the model cannot read this data.
    pub fn check_suits(&self, card: &ModelCard) -> Result<()> {
        let kind = ExtractorKind::of(card);
        let Some((width, extractor)) = self.features_for(&kind) else { return Ok(()) };
        card.check_features(width, extractor).map_err(|error| match kind.is_tower() {
            true => Error::new("this model reads photos, and the data has none", "Open them too"),
            false => error,
        })
    }

    pub fn info(&self) -> DataInfo {
        let images = &self.catalog().images;
        let size = |split| images.iter().filter(|image| image.split == Some(split)).count();
        let splits = [Split::Train, Split::Val, Split::Test].map(|split| (split, size(split)));
        let mut own_captioned = BTreeMap::<_, usize>::new();
        for image in
            (0..images.len()).filter(|&it| !self.dataset.corrected().own_captions(it).is_empty())
        {
            *own_captioned.entry(images[image].split).or_default() += 1;
        }
        DataInfo {
            id: self.id,
            source: self.source.clone(),
            paths: self.paths.clone(),
            name: self.catalog().name.clone(),
            digest: self.digest,
            image_count: images.len(),
            uncaptioned: images.iter().filter(|image| image.references.is_empty()).count(),
            own_captioned: own_captioned.into_iter().collect(),
            labels: Arc::new(self.dataset.corrected().labels().clone()),
            stale_path: self.dataset.corrected().stale_path().map(PathBuf::from),
            stores_changes: self.dataset.corrected().stores_changes(),
            splits: splits.into_iter().filter(|(_, size)| *size > 0).collect(),
            first_split: self.first_split(),
            features: ExtractorKind::Any.describe(&self.dataset),
            suits_bundled_models: self
                .features_for(&ExtractorKind::DetrSiglip)
                .is_some_and(|(width, _)| width == extract::WIDTH),
            photos_to_extract: self.photos_to_extract,
        }
    }

    pub fn extracted(&self) -> Extracted {
        let outcomes = self.outcomes.lock();
        let all = outcomes.values().map(|photos| photos.len()).sum();
        Extracted { all, usual: outcomes.get(extract::NAME).map_or(0, |photos| photos.len()) }
    }

    fn outcome(&self, kind: &ExtractorKind, image: usize) -> Option<Result<()>> {
        self.outcomes.lock().get(kind.name())?.get(&image).cloned()
    }

    pub fn set_outcome(&self, kind: &ExtractorKind, image: usize, outcome: Result<()>) {
        self.outcomes.lock().entry(kind.name().to_owned()).or_default().insert(image, outcome);
    }

    /// Whether extraction has yet to deal with this image.
    pub fn is_due(&self, kind: &ExtractorKind, image: usize) -> bool {
        image < self.dataset.len()
            && kind.must_extract(&self.dataset, image)
            && self.outcome(kind, image).is_none()
    }

    /// Reads stored or cached regions. It extracts nothing.
    pub fn regions(&self, kind: &ExtractorKind, image: usize) -> Reply<Regions> {
        let photo = self.record(image)?.photo.as_ref();
        let Some(photo) = photo.filter(|_| kind.must_extract(&self.dataset, image)) else {
            return Ok(kind.read_stored(&self.dataset, image)?);
        };
        // Counted first, so that a photo which is finished meanwhile is asked for again.
        let extracted = self.extracted().all;
        let was_extracted = self.outcome(kind, image).transpose()?.is_some();
        match cache::get(kind.name(), &self.dataset, image) {
            Some(regions) => Ok(regions),
            None if was_extracted => {
                let cause = "the photo or the cache has changed since it was extracted";
                Err(Error::new(cause, "Open the photos again").in_file(photo).into())
            }
            None => {
                let tower = kind.is_tower().then(|| kind.name().to_owned());
                Err(NoAnswer::NeedsFeatures { extracted, wanted: WantedRegions { image, tower } })
            }
        }
    }

    /// The regions that may have a detector's boxes and labels, if they can be read now.
    pub fn detections(&self, image: usize) -> Option<Regions> {
        self.regions(&ExtractorKind::Any, image).ok()
    }

    /// The photo, scaled down until its longest side is at most `side`.
    pub fn picture(&self, image: usize, side: u32) -> Result<Picture> {
        self.record(image)?;
        let photo = if side <= THUMBNAIL_SIDE {
            self.dataset.thumbnail(image)?
        } else {
            self.dataset.photo(image)?
        };
        Ok(shrink(photo, side))
    }

    /// Scores use the document frequencies of the image's whole split.
    fn scorers(&self, image: usize) -> (&CatalogScorer, &OnceLock<RewardScorer>) {
        let images = &self.catalog().images;
        let split = images[image].split;
        let (catalog_scorer, reward_scorer) =
            &self.scorers[split.map_or(0, |split| split as usize + 1)];
        let peers = (0..images.len()).filter(|&index| images[index].split == split);
        (
            catalog_scorer.get_or_init(|| CatalogScorer::new(self.catalog(), peers.collect())),
            reward_scorer,
        )
    }

    /// The instance annotations, which are read when they are first needed.
    pub fn objects(&self) -> &KnownObjects {
        self.objects.get_or_init(|| KnownObjects::of(&self.dataset))
    }

    pub fn cider(&self, image: usize, caption: &str) -> Option<f64> {
        self.scorers(image).0.cider(image, caption)
    }

    pub fn ending_rewards(&self, image: usize, line: &FlowCaption) -> Option<EndingRewards> {
        let (catalog_scorer, scorer) = self.scorers(image);
        let position = catalog_scorer.position(image)?;
        let scorer =
            scorer.get_or_init(|| RewardScorer::new(self.catalog(), catalog_scorer.images()));
        Some(scorer.ending_rewards(position, line))
    }
}
