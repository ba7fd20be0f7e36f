//! Evidence: how much each region causes each word of a caption.
//!
//! The caption is scored on random subsets of the image's regions, and for each word a linear model
//!
//! ```text
//! confidence ≈ bias + Σ evidence[region] · (1 if the region is present, else 0)
//! ```
//!
//! is fitted by least squares. This estimates each region's mean effect over the subsets of the
//! others, as sampled Shapley and Banzhaf values do. So a region gets credit also where another
//! shows the same object, and hiding it alone would change nothing.

use boustro_ops::{on_worker, random::generator};
use rand::Rng;
use rayon::prelude::*;

use super::{
    Captioner, Trace,
    scoring::{Tokenised, score},
};
use crate::{Error, Regions, Result};

/// The pairs of subsets that are scored, or two for each region if that is more.
const PAIRS: usize = 80;
/// The subsets that are encoded and scored in one batch.
const BATCH: usize = 8;
/// The weight of the squared weights in the regression's loss.
const RIDGE: f32 = 0.5;
/// The passes of coordinate descent. Random columns are nearly orthogonal, so few are needed.
const SWEEPS: usize = 20;

impl Captioner {
    /// Fills in the evidence and attention of a recorded `trace`'s caption.
    pub(super) fn explain(&self, regions: &Regions, trace: &mut Trace) -> Result<()> {
        let caption = &trace.caption;
        let sentence = Tokenised::of_caption(&self.card().vocabulary, caption)?;
        let nodes = trace.finalist_nodes(caption.chosen).take(sentence.tokens.len());
        let nodes = caption.winner().direction.reorder(nodes);
        let layer = self.card().attention_layer().min(trace.layers - 1);
        let attention =
            |at: usize| trace.weights(&trace.slot(nodes[at]).attention.regions, layer, None);
        trace.caption.attention = sentence.word_starts().map(attention).collect();
        trace.caption.evidence = self.evidence_of_tokens(regions, &sentence, None)?;
        Ok(())
    }

    /// The evidence for `words` in reading order, `[word][region]`. An unfinished hypothesis can be
    /// scored only by its own `flow`. The same inputs always give the same result.
    #[doc(hidden)]
    pub fn evidence(
        &self,
        regions: &Regions,
        words: &[String],
        flow: Option<usize>,
    ) -> Result<Vec<Vec<f32>>> {
        let sentence = Tokenised::new(&self.card().vocabulary, words.iter().map(String::as_str))?;
        self.evidence_of_tokens(regions, &sentence, flow)
    }

    fn evidence_of_tokens(
        &self,
        regions: &Regions,
        sentence: &Tokenised,
        flow: Option<usize>,
    ) -> Result<Vec<Vec<f32>>> {
        if regions.count() < 2 {
            let cause = "the image has a single region, so there are no subsets to compare";
            return Err(Error::new(cause, "Use features with several regions for each image"));
        }
        let subsets = draw_subsets(regions.count());
        let score_batch = |subsets: &[Vec<bool>]| -> Result<Vec<Vec<f32>>> {
            let images = subsets.iter().map(|kept| regions.clone().only(|&region| kept[region]));
            let encoded = self.encode_only(&Vec::from_iter(images))?;
            let sentences =
                Vec::from_iter((0..subsets.len()).map(|image| (image, &sentence.tokens[..])));
            let scores = score(&self.scorers(&encoded), &sentences)?;
            let flows =
                |all: usize| flow.filter(|&flow| flow < all).map_or(0..all, |flow| flow..flow + 1);
            Ok(scores.iter().map(|it| sentence.confidence(&it[flows(it.len())])).collect())
        };
        let batches: Vec<_> =
            on_worker(|| subsets.par_chunks(BATCH).map(score_batch).collect::<Result<_>>())?;
        let confidences = batches.concat();
        let of_word = |word: usize| fit(&subsets, confidences.iter().map(|it| it[word]).collect());
        Ok((0..confidences[0].len()).map(of_word).collect())
    }
}

/// Which of `count` regions each subset keeps: each with probability one half, but neither none nor
/// all. Every subset is followed by its complement, which cancels the noise that comes from pairs
/// of regions acting together (paired sampling, Covert and Lee, 2021).
fn draw_subsets(count: usize) -> Vec<Vec<bool>> {
    let random = &mut generator(0, "evidence", 0);
    let draw = || Vec::from_iter((0..count).map(|_| random.random::<bool>()));
    let halves =
        std::iter::repeat_with(draw).filter(|it| it.contains(&true) && it.contains(&false));
    let pairs = halves.map(|kept| [Vec::from_iter(kept.iter().map(|is_kept| !is_kept)), kept]);
    pairs.take(PAIRS.max(2 * count)).flatten().collect()
}

/// The weights of the ridge regression of `values` on `subsets`, by coordinate descent.
fn fit(subsets: &[Vec<bool>], values: Vec<f32>) -> Vec<f32> {
    let centred = |column: Vec<f32>| {
        let mean = column.iter().sum::<f32>() / column.len() as f32;
        Vec::from_iter(column.into_iter().map(|value| value - mean))
    };
    let column =
        |region: usize| centred(subsets.iter().map(|kept| f32::from(kept[region])).collect());
    let columns = Vec::from_iter((0..subsets[0].len()).map(column));
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let (mut weights, mut residuals) = (vec![0.0; columns.len()], centred(values));
    for _ in 0..SWEEPS {
        for (weight, column) in weights.iter_mut().zip(&columns) {
            let change =
                (dot(column, &residuals) - RIDGE * *weight) / (dot(column, column) + RIDGE);
            *weight += change;
            residuals.iter_mut().zip(column).for_each(|(residual, x)| *residual -= change * x);
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_credits_both_of_two_regions_that_can_stand_in_for_each_other() {
        let subsets = draw_subsets(12);
        let value =
            |kept: &Vec<bool>| 0.6 * f32::from(kept[2] || kept[7]) - 0.2 * f32::from(kept[4]);
        let weights = fit(&subsets, subsets.iter().map(value).collect());
        assert!(weights[2] > 0.1 && weights[7] > 0.1 && weights[4] < -0.15, "{weights:?}");
        let mut others = (0..12).filter(|region| ![2, 4, 7].contains(region));
        assert!(others.all(|region| weights[region].abs() < 0.07), "{weights:?}");
    }
}
