//! Which extractor a model needs, and so where its regions come from: the data's stored features,
//! or the photos.

use std::{ops::ControlFlow, path::Path};

use super::{Extractor, NAME, TOWER_PREFIX, WIDTH, Watcher};
use crate::{Dataset, Error, Model, Regions, Result, advice, devices::Devices, model::ModelCard};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum ExtractorKind {
    /// Whatever made the stored features. A photo that has none gets those of `detr-siglip-1`.
    #[default]
    Any,
    DetrSiglip,
    /// The vision tower of the pretrained model `source`.
    Tower {
        source: String,
        name: String,
        width: usize,
    },
}

impl ExtractorKind {
    pub fn of(card: &ModelCard) -> Self {
        match (&card.pretrained, card.extractor.clone()) {
            (Some(base), Some(name)) => {
                Self::Tower { source: base.source.clone(), name, width: card.feature_width }
            }
            (None, Some(name)) if name == NAME => Self::DetrSiglip,
            _ => Self::Any,
        }
    }

    pub fn is_tower(&self) -> bool {
        matches!(self, Self::Tower { .. })
    }

    /// The name of the features that it extracts.
    pub fn name(&self) -> &str {
        match self {
            Self::Tower { name, .. } => name,
            Self::Any | Self::DetrSiglip => NAME,
        }
    }

    /// Their width.
    pub fn width(&self) -> usize {
        match self {
            Self::Tower { width, .. } => *width,
            Self::Any | Self::DetrSiglip => WIDTH,
        }
    }

    /// The width and the extractor's name of the data's stored features, if these are to be read.
    /// A tower's features are only for its own models, which read no others.
    pub fn stored_features<'a>(&self, dataset: &'a Dataset) -> Option<(usize, Option<&'a str>)> {
        let stored = dataset.extractor();
        let is_read = match self {
            Self::Any => true,
            Self::DetrSiglip => !stored.is_some_and(|name| name.starts_with(TOWER_PREFIX)),
            Self::Tower { name, .. } => stored == Some(name),
        };
        Some((dataset.feature_width().filter(|_| is_read)?, stored))
    }

    /// Those of the stored features, or else those that extraction will give.
    pub fn features<'a>(&'a self, dataset: &'a Dataset) -> (usize, Option<&'a str>) {
        self.stored_features(dataset).unwrap_or((self.width(), Some(self.name())))
    }

    /// A description of the features, to print beside a score.
    pub fn describe(&self, dataset: &Dataset) -> String {
        match self.stored_features(dataset) {
            Some((_, Some(name))) => format!("{name} features"),
            Some((width, None)) => format!("{width}-wide features"),
            None => "features extracted from the photos".to_owned(),
        }
    }

    pub fn has_stored(&self, dataset: &Dataset, image: usize) -> bool {
        dataset.catalog().images[image].has_regions && self.stored_features(dataset).is_some()
    }

    /// Whether the image's regions come from its photo.
    pub fn must_extract(&self, dataset: &Dataset, image: usize) -> bool {
        dataset.catalog().images[image].photo.is_some() && !self.has_stored(dataset, image)
    }

    /// The regions of an image that is not to be extracted.
    pub fn read_stored(&self, dataset: &Dataset, image: usize) -> Result<Regions> {
        let record = &dataset.catalog().images[image];
        if !self.has_stored(dataset, image) && (record.has_regions || self.is_tower()) {
            return Err(Error::new(
                format!("image {} has no photo, and no features that this model reads", record.id),
                advice::NAME_PHOTOS,
            ));
        }
        dataset.regions(image)
    }

    /// Whether [`Self::load`] has nothing to download. A tower comes with its model.
    pub fn is_present(&self, folder: Option<&Path>) -> bool {
        self.is_tower() || Extractor::is_downloaded(folder)
    }

    /// `folder` and `watcher` are for `detr-siglip-1`, as in [`Extractor::load`].
    pub fn load(
        &self,
        folder: Option<&Path>,
        devices: &Devices,
        watcher: Watcher<'_>,
    ) -> Result<Extractor> {
        let Self::Tower { source, name, .. } = self else {
            return Extractor::load(folder, devices, watcher);
        };
        let tower = load_tower(source, devices)?;
        if tower.name() != name {
            let cause = "its vision tower is not the one that the model was made with";
            return Err(Error::new(cause, "Restore the earlier files").in_file(source));
        }
        Ok(tower)
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn load_tower(source: &str, devices: &Devices) -> Result<Extractor> {
    Extractor::tower(&crate::pretrained::Files::find(source.as_ref())?, devices)
}

#[cfg(target_arch = "wasm32")]
fn load_tower(_: &str, _: &Devices) -> Result<Extractor> {
    Err(Error::new("a web page cannot run a pretrained model", "Use the desktop program"))
}

impl Extractor {
    /// The extractor whose regions `model` reads. Nothing is downloaded: a pretrained model has its
    /// own, and for the others run `boustro get extractor` once.
    pub fn for_model(model: &Model) -> Result<Self> {
        let kind = ExtractorKind::of(model.card());
        model.card().check_features(kind.width(), Some(kind.name()))?;
        if !kind.is_present(None) {
            let cause = "the photo extractor is not downloaded";
            return Err(Error::new(cause, "Run `boustro get extractor`"));
        }
        kind.load(None, &model.device().clone().into(), &mut |_| ControlFlow::Break(()))
    }
}
