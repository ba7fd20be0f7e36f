//! BLEU (Papineni et al., 2002), against the reference of the closest length.

use super::{ORDERS, sentence::Grams};

/// The counts behind BLEU. Those of a corpus are the sums of those of its captions.
#[derive(Default)]
pub struct Matches {
    matched: [usize; ORDERS],
    proposed: [usize; ORDERS],
    reference_length: usize,
}

impl Matches {
    pub fn new(candidate: &Grams, references: &[Grams]) -> Self {
        let matched = std::array::from_fn(|order| {
            let clipped = candidate.counts[order].iter().map(|&(key, count)| {
                let most = references.iter().map(|reference| reference.count(order, key)).max();
                count.min(most.unwrap_or(0)) as usize
            });
            clipped.sum()
        });
        let lengths = references.iter().map(|reference| reference.length);
        let closest = lengths.min_by_key(|&length| (length.abs_diff(candidate.length), length));
        let proposed = std::array::from_fn(|order| candidate.length.saturating_sub(order));
        Self { matched, proposed, reference_length: closest.unwrap_or(0) }
    }

    pub fn add(&mut self, other: &Self) {
        for order in 0..ORDERS {
            self.matched[order] += other.matched[order];
            self.proposed[order] += other.proposed[order];
        }
        self.reference_length += other.reference_length;
    }

    /// BLEU-n = brevity · (p₁ ⋯ pₙ)^(1/n)
    pub fn bleu(&self) -> [f64; ORDERS] {
        // pycocoevalcap's guards against 0/0, which show in the scores of single captions.
        let ratio = |above: usize, below: usize| (above as f64 + 1e-15) / (below as f64 + 1e-9);
        let brevity = (1.0 - 1.0 / ratio(self.proposed[0], self.reference_length)).exp().min(1.0);
        let mut product = 1.0;
        std::array::from_fn(|order| {
            product *= ratio(self.matched[order], self.proposed[order]);
            brevity * product.powf(1.0 / (order + 1) as f64)
        })
    }
}
