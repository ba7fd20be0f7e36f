//! Scores captions of a catalog's images, leaving out those that have no references.

use super::{FEWEST_FOR_FREQUENCIES, scorer_for, whole_splits};
use crate::{
    data::Catalog,
    metrics::{Interval, Scorer, Scores},
};

pub struct CatalogScorer {
    /// The images to score, sorted.
    images: Vec<usize>,
    /// The images that CIDEr's document frequencies come from, sorted. They include the others.
    corpus: Vec<usize>,
    scorer: Scorer,
}

impl CatalogScorer {
    /// A scorer for those of `images` that have references, with the defaults of `boustro score`.
    pub fn new(catalog: &Catalog, mut images: Vec<usize>) -> Self {
        images.retain(|&image| !catalog.images[image].references.is_empty());
        images.sort_unstable();
        images.dedup();
        let is_few = images.len() < FEWEST_FOR_FREQUENCIES;
        let corpus = if is_few { whole_splits(catalog, &images) } else { images.clone() };
        Self { scorer: scorer_for(catalog, &corpus), images, corpus }
    }

    pub fn images(&self) -> &[usize] {
        &self.images
    }

    /// The image's index in the scorer. It is `None` for a corpus of one image, which has no usable
    /// document frequencies.
    pub fn position(&self, image: usize) -> Option<usize> {
        self.corpus.binary_search(&image).ok().filter(|_| self.corpus.len() > 1)
    }

    pub fn cider(&self, image: usize, caption: &str) -> Option<f64> {
        Some(self.scorer.cider(self.position(image)?, caption))
    }

    pub fn gains<'a>(&self, pairs: impl Iterator<Item = (usize, [&'a str; 2])>) -> [Interval; 3] {
        self.scorer.gains(
            &pairs
                .filter_map(|(image, texts)| Some((self.position(image)?, texts)))
                .collect::<Vec<_>>(),
        )
    }

    /// The corpus scores of the captions whose images can be scored.
    pub fn overall<'a>(&self, captions: impl Iterator<Item = (usize, &'a str)>) -> Option<Scores> {
        let candidates: Vec<_> =
            captions.filter_map(|(image, text)| Some((self.position(image)?, text))).collect();
        (!candidates.is_empty()).then(|| self.scorer.score(&candidates).0)
    }
}
