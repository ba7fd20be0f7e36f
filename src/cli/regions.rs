//! Supplies an image's region features to a command: stored ones, or else extracted from its photo.

use std::path::Path;

use boustro_core::{
    Captioner, Dataset, Regions, Result, evaluate::foreign_features_warning, extract,
    extract::Extractor,
};

use super::{extract::load_extractor, output::warn};

/// Gives an image's stored features if it has any, and otherwise extracts them from its photo.
pub struct RegionSource<'a> {
    dataset: &'a Dataset,
    folder: Option<&'a Path>,
    extractor: Option<Extractor>,
}

impl<'a> RegionSource<'a> {
    /// Refuses features of the wrong kind before anything is downloaded or computed.
    pub fn new(
        dataset: &'a Dataset,
        captioner: &Captioner,
        folder: Option<&'a Path>,
        images: &[usize],
    ) -> Result<Self> {
        let catalog = dataset.catalog();
        let uses = |stored| {
            images.iter().any(|&index| dataset.photo_to_extract(index).is_none() == stored)
        };
        let stored = dataset
            .feature_width()
            .filter(|_| uses(true))
            .map(|width| (width, dataset.extractor()));
        let extracted = uses(false).then_some((extract::WIDTH, Some(extract::NAME)));
        for (width, extractor) in stored.into_iter().chain(extracted) {
            for card in captioner.cards() {
                card.check_features(width, extractor).map_err(|it| it.in_file(&catalog.name))?;
            }
        }
        if stored.is_some() {
            captioner
                .cards()
                .find_map(|card| foreign_features_warning(dataset, card))
                .into_iter()
                .for_each(warn);
        }
        Ok(Self::unchecked(dataset, folder))
    }

    /// For a second pass over images that [`Self::new`] has checked and warned about.
    pub fn unchecked(dataset: &'a Dataset, folder: Option<&'a Path>) -> Self {
        Self { dataset, folder, extractor: None }
    }

    /// The outer error ends the run; the inner one concerns this image only.
    pub fn regions(
        &mut self,
        index: usize,
        bar: &indicatif::ProgressBar,
    ) -> Result<Result<Regions>> {
        let skip = |error| self.dataset.check_unchanged(index).map(|()| Err(error));
        let Some(path) = self.dataset.photo_to_extract(index) else {
            return self.dataset.regions(index).map_or_else(skip, |regions| Ok(Ok(regions)));
        };
        if let Some(regions) = extract::cache::get(path) {
            return Ok(Ok(regions));
        }
        let photo = match self.dataset.photo(index) {
            Ok(photo) => photo,
            Err(error) => return skip(error),
        };
        let extractor = match &mut self.extractor {
            Some(extractor) => extractor,
            empty => empty.insert(bar.suspend(|| load_extractor(self.folder))?),
        };
        let regions = extractor.extract(&[photo])?.remove(0);
        if let Err(error) = extract::cache::put(path, &regions) {
            bar.suspend(|| warn(error));
        }
        Ok(Ok(regions))
    }
}
