//! Random inputs that fit a model, for timing it.

use boustro_ops::random::generator;
use rand::Rng;

use super::{ModelCard, Pair};
use crate::{Regions, images::regions::Place};

impl ModelCard {
    /// Images of `regions` regions each, or of one vector if that is what the model reads.
    pub fn random_images(&self, images: usize, regions: usize) -> Vec<Regions> {
        let count = if self.architecture.expansion().is_some() { 1 } else { regions };
        let (width, random) = (self.feature_width, &mut generator(0, "features", 0));
        let image = |_| Regions {
            features: (0..count * width).map(|_| random.random_range(-1.7..1.7)).collect(),
            width,
            places: vec![Place::default(); count],
        };
        (0..images).map(image).collect()
    }

    /// `per_image` examples for each image, with a sentence of `words` for each flow.
    pub fn random_pairs(&self, images: usize, per_image: usize, words: usize) -> Vec<Pair> {
        let (tokens, random) = (self.vocabulary.size() as u32, &mut generator(0, "words", 0));
        let mut sentence = || (0..words).map(|_| random.random_range(1..tokens)).collect();
        let (coupling, flows) =
            (self.architecture.training_coupling(), self.architecture.flows.directions());
        let pair = |index: usize| Pair {
            image: index / per_image,
            sentences: flows.iter().map(|_| sentence()).collect(),
            coupling,
        };
        (0..images * per_image).map(pair).collect()
    }
}
