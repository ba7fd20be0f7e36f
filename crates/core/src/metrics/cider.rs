//! CIDEr-D (Vedantam et al., 2015): clipped cosines of tf-idf vectors, with a length penalty.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{
    ORDERS,
    sentence::{Grams, Key, Sentence},
};

/// The width of the length penalty, in words.
const SIGMA: f64 = 6.0;

/// CIDEr's document frequencies: for each n-gram, the number of images whose references contain it.
pub struct DocumentFrequencies {
    /// One map for each order.
    frequencies: Vec<FxHashMap<Key, Frequency>>,
    /// `ln(images / frequency)` at each frequency. An unseen n-gram counts as seen once.
    weights: Vec<f64>,
}

struct Frequency {
    images: u32,
    /// The last image that had this n-gram, so that each image counts once.
    last_image: u32,
}

impl DocumentFrequencies {
    pub fn new(references: &[Vec<Sentence>]) -> Self {
        let count = |order| {
            let mut frequencies = FxHashMap::default();
            for (image, sentences) in (0..).zip(references) {
                for key in sentences.iter().flat_map(|sentence| sentence.keys(order)) {
                    let first = Frequency { images: 1, last_image: image };
                    let frequency = frequencies.entry(key).or_insert(first);
                    frequency.images += u32::from(frequency.last_image != image);
                    frequency.last_image = image;
                }
            }
            frequencies
        };
        let images = references.iter().filter(|sentences| !sentences.is_empty()).count().max(1);
        Self {
            frequencies: (0..ORDERS).into_par_iter().map(count).collect(),
            weights: (0..=images).map(|seen| (images as f64 / seen.max(1) as f64).ln()).collect(),
        }
    }

    pub fn cider(&self, candidate: &Grams, references: &[Grams]) -> f64 {
        let mut total = 0.0;
        for order in 0..ORDERS {
            let candidate_norm = self.norm(candidate, order);
            for reference in references {
                let overlap = self.overlap(candidate, reference, order);
                if overlap > 0.0 {
                    let cosine = overlap / (candidate_norm * self.norm(reference, order));
                    let difference = candidate.length as f64 - reference.length as f64;
                    total += cosine * (-difference * difference / (2.0 * SIGMA * SIGMA)).exp();
                }
            }
        }
        10.0 * total / (ORDERS * references.len().max(1)) as f64
    }

    /// Σ min(c, r) · r over the n-grams' tf-idf values c and r.
    fn overlap(&self, candidate: &Grams, reference: &Grams, order: usize) -> f64 {
        let terms = candidate.counts[order].iter().map(|&(key, count)| {
            match f64::from(reference.count(order, key)) {
                0.0 => 0.0,
                other => other.min(count.into()) * other * self.weight(order, key).powi(2),
            }
        });
        terms.sum()
    }

    fn norm(&self, grams: &Grams, order: usize) -> f64 {
        let square =
            |&(key, count): &(Key, u32)| (f64::from(count) * self.weight(order, key)).powi(2);
        grams.counts[order].iter().map(square).sum::<f64>().sqrt()
    }

    fn weight(&self, order: usize, key: Key) -> f64 {
        self.weights[self.frequencies[order].get(&key).map_or(0, |found| found.images as usize)]
    }
}
