//! The self-critical reward: CIDEr-D on tokens, the end token among them, and optionally BLEU-4.
//!
//! Only n-grams that hold the end token pay for stopping in a good place. The authors' program
//! reverses an R2L sample whole, which puts that token in front, where no reference has it.

use serde::{Deserialize, Serialize};

use super::{
    bleu::Matches,
    cider::DocumentFrequencies,
    sentence::{Grams, Sentence, word_key},
};
use crate::text::{Direction, EOS};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RewardKind {
    /// An R2L sample is scored as it was written, against reversed references.
    Corrected,
    /// An R2L sample is reversed, end token and all, as in the authors' program.
    Upstream,
}

pub struct Reward {
    kind: RewardKind,
    /// By direction; the authors' reward needs only L2R's.
    tables: Vec<Table>,
}

struct Table {
    references: Vec<Vec<Sentence>>,
    frequencies: DocumentFrequencies,
}

fn sentence(tokens: impl IntoIterator<Item = u32>) -> Sentence {
    Sentence::from_keys(tokens.into_iter().map(|token| word_key(token.to_le_bytes())))
}

impl Table {
    /// Frequencies are counted on whole captions. A reference cut at `max_words` gets no EOS.
    fn new(captions: &[&[Vec<u32>]], direction: Direction, max_words: usize) -> Self {
        let cut_at = |limit: usize| -> Vec<Vec<Sentence>> {
            let cut = |words: &Vec<u32>| {
                sentence(
                    direction.reorder(words.iter().copied()).into_iter().chain([EOS]).take(limit),
                )
            };
            captions.iter().map(|captions| captions.iter().map(cut).collect()).collect()
        };
        Self {
            frequencies: DocumentFrequencies::new(&cut_at(usize::MAX)),
            references: cut_at(max_words),
        }
    }
}

impl Reward {
    /// Takes each image's captions in reading order.
    pub fn new(kind: RewardKind, captions: &[&[Vec<u32>]], max_words: usize) -> Self {
        let directions: &[_] = match kind {
            RewardKind::Corrected => &[Direction::L2r, Direction::R2l],
            RewardKind::Upstream => &[Direction::L2r],
        };
        Self {
            kind,
            tables: directions
                .iter()
                .map(|&direction| Table::new(captions, direction, max_words))
                .collect(),
        }
    }

    /// `CIDEr-D + bleu_weight · BLEU-4` for samples of one image and flow. Each is its words in
    /// generation order, and whether an EOS followed.
    pub fn score<'a>(
        &self,
        image: usize,
        direction: Direction,
        bleu_weight: f64,
        samples: impl IntoIterator<Item = (&'a [u32], bool)>,
    ) -> Vec<f64> {
        let (table, order) = match self.kind {
            RewardKind::Corrected => (&self.tables[direction as usize], Direction::L2r),
            RewardKind::Upstream => (&self.tables[0], direction),
        };
        let references: Vec<Grams> = table.references[image].iter().map(Sentence::grams).collect();
        let score = |(words, has_ended): (&[u32], bool)| {
            let grams =
                sentence(order.reorder(words.iter().copied().chain(has_ended.then_some(EOS))))
                    .grams();
            let bleu =
                if bleu_weight > 0.0 { Matches::new(&grams, &references).bleu()[3] } else { 0.0 };
            table.frequencies.cider(&grams, &references) + bleu_weight * bleu
        };
        samples.into_iter().map(score).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_corrected_reward_charges_r2l_for_a_dangling_opening() {
        // Word 9 is in every image, like "of", so it has no weight of its own.
        let images = [vec![vec![1, 2, 3, 4, 9, 5]], vec![vec![6, 9, 7]], vec![vec![8, 9]]];
        let captions: Vec<_> = images.iter().map(Vec::as_slice).collect();
        let pay = |kind, bleu| {
            let samples = [(&[5, 9, 4, 3, 2, 1][..], true), (&[5, 9, 4, 3, 2, 1, 9], true)];
            Reward::new(kind, &captions, 16).score(0, Direction::R2l, bleu, samples)
        };
        let (corrected, upstream) =
            (pay(RewardKind::Corrected, 0.0), pay(RewardKind::Upstream, 0.0));
        assert!((corrected[0] - 10.0).abs() < 1e-9, "the reference itself gets full marks");
        assert!(corrected[0] - corrected[1] > 2.0 * (upstream[0] - upstream[1]));
        assert!((pay(RewardKind::Corrected, 0.5)[0] - 10.5).abs() < 1e-6);
    }

    #[test]
    fn a_cut_reference_pays_nothing_for_stopping_at_the_cut() {
        let images = [vec![vec![1, 2, 3, 4, 5, 6]], vec![vec![7]]];
        let reward = Reward::new(RewardKind::Corrected, &[&images[0], &images[1]], 4);
        for (direction, words) in [(Direction::L2r, [1, 2, 3, 4]), (Direction::R2l, [6, 5, 4, 3])] {
            let paid = reward.score(0, direction, 0.0, [(&words[..], false), (&words, true)]);
            assert!((paid[0] - 10.0).abs() < 1e-9 && paid[1] < 9.0, "{paid:?}");
        }
    }
}
