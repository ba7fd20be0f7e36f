//! BLEU, ROUGE-L and CIDEr-D, with pycocoevalcap's conventions.

mod bleu;
mod bootstrap;
mod cider;
mod proportion;
mod reward;
mod rouge;
mod sentence;
#[cfg(test)]
mod tests;

pub use bootstrap::Interval;
use cider::DocumentFrequencies;
use rayon::prelude::*;
pub use reward::{Reward, RewardKind};
use sentence::{Grams, Sentence};
use serde::{Deserialize, Serialize};

use crate::text::ptb;

/// The length of the longest n-grams.
const ORDERS: usize = 4;

/// BLEU-1 to 4, ROUGE-L and CIDEr-D on pycocoevalcap's scale. Papers print a hundred times these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub bleu: [f64; ORDERS],
    pub rouge_l: f64,
    pub cider: f64,
}

/// The references of a set of images, which also fix CIDEr's document frequencies.
pub struct Scorer {
    references: Vec<Vec<Sentence>>,
    frequencies: DocumentFrequencies,
}

impl Scorer {
    /// Takes the raw captions of each image.
    pub fn new(references: &[Vec<&str>]) -> Self {
        let sentences = |image| {
            tokenized_references(references, image).map(|text| Sentence::new(&text)).collect()
        };
        let references: Vec<_> = (0..references.len()).into_par_iter().map(sentences).collect();
        Self { frequencies: DocumentFrequencies::new(&references), references }
    }

    /// Scores raw captions, each with the index of its image: overall, and one by one.
    /// An image without references scores 0 and takes no part in the overall scores.
    pub fn score(&self, candidates: &[(usize, &str)]) -> (Scores, Vec<Scores>) {
        let scored: Vec<_> =
            candidates.par_iter().map(|&(image, caption)| self.score_one(image, caption)).collect();
        (
            overall(scored.iter().flatten()),
            scored.into_iter().map(|scored| scored.unwrap_or_default().0).collect(),
        )
    }

    /// CIDEr-D of one raw caption.
    pub fn cider(&self, image: usize, caption: &str) -> f64 {
        self.frequencies
            .cider(&Sentence::new(&ptb::tokenize(caption)).grams(), &self.reference_grams(image))
    }

    fn score_one(&self, image: usize, caption: &str) -> Option<(Scores, bleu::Matches)> {
        let references = Some(self.reference_grams(image)).filter(|grams| !grams.is_empty())?;
        let sentence = Sentence::new(&ptb::tokenize(caption));
        let grams = sentence.grams();
        let matches = bleu::Matches::new(&grams, &references);
        let rouge_l = rouge::rouge_l(&sentence, &self.references[image]);
        let cider = self.frequencies.cider(&grams, &references);
        Some((Scores { bleu: matches.bleu(), rouge_l, cider }, matches))
    }

    fn reference_grams(&self, image: usize) -> Vec<Grams> {
        self.references[image].iter().map(Sentence::grams).collect()
    }
}

/// Summed in order, so that the result does not depend on the number of threads.
fn overall<'a>(each: impl Iterator<Item = &'a (Scores, bleu::Matches)>) -> Scores {
    let (mut sums, mut matches, mut count) = (Scores::default(), bleu::Matches::default(), 0.0_f64);
    for (scores, image_matches) in each {
        (sums.rouge_l, sums.cider, count) =
            (sums.rouge_l + scores.rouge_l, sums.cider + scores.cider, count + 1.0);
        matches.add(image_matches);
    }
    Scores {
        bleu: matches.bleu(),
        rouge_l: sums.rouge_l / count.max(1.0),
        cider: sums.cider / count.max(1.0),
    }
}

fn tokenized_references(references: &[Vec<&str>], image: usize) -> impl Iterator<Item = String> {
    let following = references[image..].iter().flatten().skip(1).chain([&""]);
    references[image]
        .iter()
        .zip(following)
        .map(|(caption, next)| ptb::tokenize_before(caption, next))
}
