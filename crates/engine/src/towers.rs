//! Regions for the model that reads them, and the vision towers of the open pretrained models.
//!
//! A tower takes seconds for a photo, so it runs only for photos that something waits for: in the
//! lane of extraction for what is on screen, and in a statistic's own lane for its images.

use std::{ops::ControlFlow, sync::Arc};

use boustro_core::{
    Regions, Result,
    extract::{Extractor, ExtractorKind, cache},
};
use parking_lot::Mutex;

use super::{Event, Image, ModelId, OpenData, Reply, Session, Worker, session::OpenModel};

/// It is loaded for the first photo that is not in the cache.
pub type Tower = Arc<Mutex<Option<Extractor>>>;

impl Session {
    pub fn extractor_of(&self, model: ModelId) -> ExtractorKind {
        // A bundled model need not be open.
        let open = self.open_model(model.source);
        open.map_or(ExtractorKind::DetrSiglip, |it| ExtractorKind::of(&it.info.card))
    }

    pub fn regions(&self, image: Image, model: ModelId) -> Reply<Regions> {
        self.data(image.data)?.regions(&self.extractor_of(model), image.index)
    }

    /// The first open model that has this tower. The others use its copy.
    pub fn owner_of_tower(&self, name: &str) -> Option<&OpenModel> {
        self.model.iter().chain(&self.added_models).find(|model| {
            let kind = ExtractorKind::of(&model.info.card);
            kind.is_tower() && kind.name() == name
        })
    }
}

impl Worker {
    /// Puts the photo's regions into the cache, if `kind` is a tower that has yet to see it.
    pub(super) fn run_tower(&self, data: &OpenData, kind: &ExtractorKind, image: usize) {
        if !kind.is_tower() || !data.is_due(kind, image) {
            return;
        }
        let owner = self.session.owner_of_tower(kind.name());
        let tower = owner.map(|model| model.tower.clone()).unwrap_or_default();
        // The lock also keeps two lanes, or two clients, from extracting the same photo.
        let mut tower = tower.lock();
        let mut extract = || {
            if cache::get(kind.name(), &data.dataset, image).is_some() {
                return Ok(());
            }
            let photo = data.dataset.photo(image)?;
            let tower = match &mut *tower {
                Some(tower) => tower,
                empty => {
                    let never = &mut |_: &_| ControlFlow::Break(());
                    empty.insert(kind.load(None, &self.session.devices, never)?)
                }
            };
            cache::put(kind.name(), &data.dataset, image, &tower.extract(&[photo])?[0])
        };
        data.set_outcome(kind, image, extract());
        self.emit(Event::Extracted(data.id, data.extracted()));
    }

    /// Those of `images` that the model can read now, and their regions.
    pub(super) fn readable(
        &self,
        data: &OpenData,
        model: ModelId,
        images: &[usize],
    ) -> Result<(Vec<usize>, Vec<Regions>)> {
        let (images, mut regions) = self.readable_by_all(data, &[model], images)?;
        Ok((images, regions.remove(0)))
    }

    /// Those of `images` that all `models` can read now, and the regions for each model. A damaged
    /// image is left out, but a file that has changed is an error: a part would pass for the whole.
    pub(super) fn readable_by_all(
        &self,
        data: &OpenData,
        models: &[ModelId],
        images: &[usize],
    ) -> Result<(Vec<usize>, Vec<Vec<Regions>>)> {
        let kinds: Vec<_> = models.iter().map(|&model| self.session.extractor_of(model)).collect();
        let (mut readable, mut regions) = (Vec::new(), vec![Vec::new(); models.len()]);
        for &image in images {
            data.record(image)?;
            // No tower runs for a photo that is left out anyway.
            let is_missing = |kind: &ExtractorKind| {
                !kind.is_tower() && data.is_due(kind, image) && data.regions(kind, image).is_err()
            };
            if kinds.iter().any(ExtractorKind::is_tower) && !kinds.iter().any(is_missing) {
                kinds.iter().for_each(|kind| self.run_tower(data, kind, image));
            }
            match kinds.iter().map(|kind| data.regions(kind, image)).collect::<Reply<Vec<_>>>() {
                Ok(found) => {
                    readable.push(image);
                    regions.iter_mut().zip(found).for_each(|(all, one)| all.push(one));
                }
                Err(_) => data.dataset.check_unchanged(image)?,
            }
        }
        Ok((readable, regions))
    }
}
