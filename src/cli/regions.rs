//! Supplies an image's region features to a command: stored ones, or else extracted from its photo.

use std::path::Path;

use boustro_core::{
    Captioner, Dataset, Error, InFile, Regions, Result,
    evaluate::foreign_features_warning,
    extract::{Extractor, ExtractorKind, cache},
};

use super::{extract::load_extractor, output::warn};

/// Gives an image's stored features if the model reads them, and otherwise extracts them from its photo.
pub struct RegionSource<'a> {
    dataset: &'a Dataset,
    folder: Option<&'a Path>,
    kind: ExtractorKind,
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
        let kind = ExtractorKind::of(captioner.card());
        if captioner.cards().any(|card| ExtractorKind::of(card).name() != kind.name()) {
            return Err(Error::new(
                "these models read different features, so they cannot form an ensemble",
                "Run each alone, and compare their results with `boustro score`",
            ));
        }
        let uses = |stored| images.iter().any(|&index| kind.must_extract(dataset, index) != stored);
        let stored = kind.stored_features(dataset).filter(|_| uses(true));
        let extracted = uses(false).then_some((kind.width(), Some(kind.name())));
        for (width, extractor) in stored.into_iter().chain(extracted) {
            for card in captioner.cards() {
                card.check_features(width, extractor).in_file(&dataset.catalog().name)?;
            }
        }
        if stored.is_some() {
            let warning = captioner.cards().find_map(|it| foreign_features_warning(dataset, it));
            warning.into_iter().for_each(warn);
        }
        Ok(Self::unchecked(dataset, kind, folder))
    }

    /// For a second pass over images that [`Self::new`] has checked and warned about.
    pub fn unchecked(dataset: &'a Dataset, kind: ExtractorKind, folder: Option<&'a Path>) -> Self {
        Self { dataset, folder, kind, extractor: None }
    }

    /// The outer error ends the run; the inner one concerns this image only.
    pub fn regions(
        &mut self,
        index: usize,
        bar: &indicatif::ProgressBar,
    ) -> Result<Result<Regions>> {
        let (dataset, kind) = (self.dataset, &self.kind);
        let skip = |error| dataset.check_unchanged(index).map(|()| Err(error));
        if !kind.must_extract(dataset, index) {
            return kind.read_stored(dataset, index).map_or_else(skip, |regions| Ok(Ok(regions)));
        }
        if let Some(regions) = cache::get(kind.name(), dataset, index) {
            return Ok(Ok(regions));
        }
        let photo = match self.dataset.photo(index) {
            Ok(photo) => photo,
            Err(error) => return skip(error),
        };
        let extractor = match &mut self.extractor {
            Some(extractor) => extractor,
            empty => empty.insert(bar.suspend(|| load_extractor(kind, self.folder))?),
        };
        let regions = extractor.extract(&[photo])?.remove(0);
        if let Err(error) = cache::put(kind.name(), dataset, index, &regions) {
            bar.suspend(|| warn(error));
        }
        Ok(Ok(regions))
    }
}
