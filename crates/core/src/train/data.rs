//! The dataset of a training run. Photos that come without features are extracted first.

use rustc_hash::FxHashMap;

use crate::{
    DataPaths, Dataset, Error, Regions, Result, Split,
    data::Catalog,
    devices::Devices,
    evaluate::images_in,
    extract::{Extractor, ExtractorKind, cache},
};

/// The devices and the callbacks that the command line or the explorer gives a run.
pub struct Hooks<'a> {
    pub devices: Devices,
    /// Called only if a photo is not in the cache.
    pub load_extractor: &'a dyn Fn(&ExtractorKind) -> Result<Extractor>,
    /// Reports progress: the number of photos extracted so far, and the total.
    pub on_photo: &'a dyn Fn(usize, usize),
    /// Called between images while the data is prepared. Returning `false` cancels the run.
    pub is_wanted: &'a dyn Fn() -> bool,
}

impl Hooks<'_> {
    pub(super) fn check_cancelled(&self) -> Result<()> {
        if (self.is_wanted)() {
            Ok(())
        } else {
            Err(Error::new("stopped before the first step", "Start again"))
        }
    }
}

pub struct TrainingData {
    pub dataset: Dataset,
    /// The extractor whose features the starting model reads.
    pub kind: ExtractorKind,
    extracted: FxHashMap<usize, Regions>,
}

impl From<Dataset> for TrainingData {
    fn from(dataset: Dataset) -> Self {
        Self { dataset, kind: ExtractorKind::Any, extracted: FxHashMap::default() }
    }
}

impl TrainingData {
    /// With no path at all, this opens the bundled photos.
    pub fn open(paths: &DataPaths) -> Result<Self> {
        let dataset = if *paths == DataPaths::default() {
            Dataset::bundled()?
        } else {
            Dataset::open(paths)?
        };
        Ok(dataset.into())
    }

    pub fn catalog(&self) -> &Catalog {
        self.dataset.catalog()
    }

    /// Whether an image's features are to be extracted. That is never so in a dataset that has
    /// stored features for the model: there, missing ones are an error.
    pub(super) fn comes_from_photo(&self, index: usize) -> bool {
        let Self { dataset, kind, .. } = self;
        (kind.is_tower() || kind.stored_features(dataset).is_none())
            && kind.must_extract(dataset, index)
    }

    /// Whether an image has features, or will have after [`Self::extract`].
    pub fn has_regions(&self, index: usize) -> bool {
        self.kind.has_stored(&self.dataset, index) || self.comes_from_photo(index)
    }

    pub fn feature_width(&self) -> usize {
        self.kind.features(&self.dataset).0
    }

    pub fn extractor(&self) -> Option<&str> {
        self.kind.features(&self.dataset).1
    }

    /// Extracts the features of the `training` images and of the val split, where they are needed.
    pub fn extract(&mut self, training: &[usize], hooks: &Hooks<'_>) -> Result<()> {
        let mut images = [training, &images_in(self.catalog(), Some(Split::Val))].concat();
        images.retain(|&index| self.comes_from_photo(index));
        let mut extractor = None;
        for (done, &index) in images.iter().enumerate() {
            hooks.check_cancelled()?;
            (hooks.on_photo)(done, images.len());
            let regions = match cache::get(self.kind.name(), &self.dataset, index) {
                Some(regions) => regions,
                None => {
                    let photo = self.dataset.photo(index)?;
                    let loaded =
                        extractor.take().map_or_else(|| (hooks.load_extractor)(&self.kind), Ok)?;
                    let regions = extractor.insert(loaded).extract(&[photo])?.remove(0);
                    // Without the cache, resuming only extracts the same regions again.
                    _ = cache::put(self.kind.name(), &self.dataset, index, &regions);
                    regions
                }
            };
            self.extracted.insert(index, regions);
        }
        Ok(())
    }

    pub fn regions(&self, index: usize) -> Result<Regions> {
        self.extracted
            .get(&index)
            .cloned()
            .map_or_else(|| self.kind.read_stored(&self.dataset, index), Ok)
    }
}
