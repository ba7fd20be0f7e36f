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
//!
//! A pretrained model is a hundred times slower, and has a grid of 64 regions. Its subsets are
//! patches of neighbouring cells, and the fit assumes that neighbours have similar evidence. A few
//! subsets then give a blurred map, which further rounds sharpen.

use boustro_ops::{on_worker, random::generator};
use rand::Rng;
use rayon::prelude::*;

use super::{
    Captioner, DecodeOptions, Trace,
    scoring::{Tokenised, score},
};
use crate::{Error, Regions, Result, images::regions::Place, text::join_pieces};

/// The pairs of subsets that are scored, or two for each region if that is more.
const PAIRS: usize = 80;
/// The same for a grid, and how many of them make a round.
const GRID_PAIRS: usize = 48;
const GRID_ROUND: usize = 6;
/// The subsets that are encoded and scored in one batch.
const BATCH: usize = 8;
/// The variance that the linear model leaves unexplained, relative to that of a region's evidence.
/// It is larger where whole patches come and go.
const NOISE: f64 = 1.0;
const GRID_NOISE: f64 = 30.0;

/// The evidence for one sentence, as far as it has been measured.
#[derive(Clone)]
pub struct EvidenceEstimate {
    regions: Regions,
    options: DecodeOptions,
    sentence: Tokenised,
    flow: Option<usize>,
    design: Design,
    /// `[pair][word]`: the confidence with a subset, less that with its complement.
    differences: Vec<Vec<f32>>,
}

impl EvidenceEstimate {
    pub fn is_complete(&self) -> bool {
        self.differences.len() == self.design.subsets.len()
    }

    /// The share of the subsets that have been scored.
    pub fn progress(&self) -> f32 {
        self.differences.len() as f32 / self.design.subsets.len() as f32
    }

    /// `[word][region]`
    pub fn weights(&self) -> Vec<Vec<f32>> {
        let of_word = |word| Vec::from_iter(self.differences.iter().map(|pair| pair[word]));
        (0..self.sentence.words.len()).map(|word| self.design.fit(&of_word(word))).collect()
    }
}

impl Captioner {
    /// Fills in the evidence and attention of a recorded `trace`'s caption.
    pub(super) fn explain(
        &self,
        regions: &Regions,
        options: &DecodeOptions,
        trace: &mut Trace,
    ) -> Result<()> {
        let caption = &trace.caption;
        let pieces = Vec::from_iter(caption.pieces().into_iter().cloned());
        let nodes = trace.finalist_nodes(caption.chosen).take(pieces.len());
        let nodes = caption.winner().direction.reorder(nodes);
        let layer = self.card().attention_layer().min(trace.layers - 1);
        let attention =
            |at: usize| trace.weights(&trace.slot(nodes[at]).attention.regions, layer, None);
        trace.caption.attention =
            join_pieces(&pieces).iter().map(|(_, range)| attention(range.start)).collect();
        trace.caption.evidence = self.evidence(regions, options, &pieces, None)?;
        Ok(())
    }

    /// The evidence for the words of `pieces`, which are in reading order: `[word][region]`. An
    /// unfinished hypothesis can be scored only by its own `flow`. The same inputs always give the
    /// same result.
    #[doc(hidden)]
    pub fn evidence(
        &self,
        regions: &Regions,
        options: &DecodeOptions,
        pieces: &[String],
        flow: Option<usize>,
    ) -> Result<Vec<Vec<f32>>> {
        let mut estimate = self.start_evidence(regions, options, pieces, flow)?;
        while !estimate.is_complete() {
            self.refine_evidence(&mut estimate)?;
        }
        Ok(estimate.weights())
    }

    /// [`Self::evidence`], before its first round.
    #[doc(hidden)]
    pub fn start_evidence(
        &self,
        regions: &Regions,
        options: &DecodeOptions,
        pieces: &[String],
        flow: Option<usize>,
    ) -> Result<EvidenceEstimate> {
        if regions.count() < 2 {
            let cause = "the image has a single region, so there are no subsets to compare";
            return Err(Error::new(cause, "Use features with several regions for each image"));
        }
        Ok(EvidenceEstimate {
            regions: regions.clone(),
            options: options.clone(),
            sentence: Tokenised::new(&self.card().vocabulary, pieces)?,
            flow,
            design: match self.card().pretrained {
                Some(_) => Design::of_grid(&regions.places),
                None => Design::independent(regions.count()),
            },
            differences: Vec::new(),
        })
    }

    /// Scores one more round of subsets.
    #[doc(hidden)]
    pub fn refine_evidence(&self, estimate: &mut EvidenceEstimate) -> Result<()> {
        let EvidenceEstimate { regions, options, sentence, flow, design, differences } = estimate;
        let score_batch = |pairs: &[Vec<bool>]| -> Result<Vec<Vec<f32>>> {
            let subset = |kept: &[bool], side| regions.clone().only(|&region| kept[region] == side);
            let images = pairs.iter().flat_map(|kept| [subset(kept, true), subset(kept, false)]);
            let encoded = self.encode_only(&Vec::from_iter(images))?;
            let sentences =
                Vec::from_iter((0..2 * pairs.len()).map(|image| (image, &sentence.tokens[..])));
            let scores = score(&self.scorers(&encoded, options)?, &sentences)?;
            let flows =
                |all: usize| flow.filter(|&flow| flow < all).map_or(0..all, |flow| flow..flow + 1);
            let difference = |pair: &[Vec<_>; 2]| {
                let [kept, rest] =
                    pair.each_ref().map(|it| sentence.confidence(&it[flows(it.len())]));
                kept.iter().zip(rest).map(|(kept, rest)| kept - rest).collect()
            };
            Ok(scores.as_chunks().0.iter().map(difference).collect())
        };
        let left = &design.subsets[differences.len()..];
        let round = &left[..design.round.min(left.len())];
        let pairs = (BATCH / 2).min(design.round / 2);
        let batches: Vec<_> =
            on_worker(|| round.par_chunks(pairs).map(score_batch).collect::<Result<_>>())?;
        differences.extend(batches.concat());
        Ok(())
    }
}

/// Which subsets are scored, and what the fit assumes.
#[derive(Clone)]
struct Design {
    /// Which regions each subset keeps. It is scored with its complement, which cancels the noise
    /// that comes from two regions acting together (paired sampling, Covert and Lee, 2021).
    subsets: Vec<Vec<bool>>,
    round: usize,
    /// `[region][region]`: the prior covariance of the regions' evidence.
    covariance: Vec<Vec<f64>>,
    noise: f64,
}

impl Design {
    /// Each subset keeps each of `count` regions with probability one half, but neither none nor all.
    fn independent(count: usize) -> Self {
        let random = &mut generator(0, "evidence", 0);
        let draw = || Vec::from_iter((0..count).map(|_| random.random::<bool>()));
        let halves =
            std::iter::repeat_with(draw).filter(|it| it.contains(&true) && it.contains(&false));
        let subsets = Vec::from_iter(halves.take(PAIRS.max(2 * count)));
        let identity = |row| (0..count).map(|column| f64::from(row == column)).collect();
        let covariance = (0..count).map(identity).collect();
        Self { round: subsets.len(), subsets, covariance, noise: NOISE }
    }

    /// The covariance is `exp(−d²)` for cells that are `d` cells apart. Each subset is the half of
    /// the cells where noise that was blurred by it is highest.
    fn of_grid(cells: &[Place]) -> Self {
        let similarity = |a: &Place, b: &Place| match a.corners.zip(b.corners) {
            Some((a, b)) => {
                let distance = (a[0] - b[0]).hypot(a[1] - b[1]) / (a[2] - a[0]).max(1e-6);
                f64::from(-distance.powi(2)).exp()
            }
            None => f64::from(std::ptr::eq(a, b)),
        };
        let row = |a| cells.iter().map(|b| similarity(a, b)).collect();
        let covariance: Vec<Vec<f64>> = cells.iter().map(row).collect();
        let random = &mut generator(0, "evidence", 0);
        let draw = |_| {
            let noise = Vec::from_iter(cells.iter().map(|_| random.random_range(-1.0..1.0)));
            let blurred = Vec::from_iter(covariance.iter().map(|row| dot(row, &noise)));
            let mut order = Vec::from_iter(0..cells.len());
            order.sort_by(|&a, &b| blurred[b].total_cmp(&blurred[a]));
            (0..cells.len()).map(|cell| order[..cells.len() / 2].contains(&cell)).collect()
        };
        let subsets = (0..GRID_PAIRS).map(draw).collect();
        Self { subsets, round: GRID_ROUND, covariance, noise: GRID_NOISE }
    }

    /// The evidence `w` of each region, given the `differences` `d` of the first pairs.
    ///
    /// With a row of `S` for each pair, +1 for a region that the subset keeps and −1 for the others,
    /// `d ≈ S·w`. Ridge regression with the prior covariance `K` gives `w = K·Sᵀ·a`, where
    /// `(S·K·Sᵀ + noise·I)·a = d`.
    fn fit(&self, differences: &[f32]) -> Vec<f32> {
        let signs = |kept: &Vec<bool>| kept.iter().map(|&it| if it { 1.0 } else { -1.0 }).collect();
        let signs: Vec<Vec<f64>> = self.subsets[..differences.len()].iter().map(signs).collect();
        let weights = |a: &[f64]| {
            let column = |region: usize| signs.iter().zip(a).map(|(row, a)| row[region] * a).sum();
            let sums: Vec<f64> = (0..self.covariance.len()).map(column).collect();
            Vec::from_iter(self.covariance.iter().map(|row| dot(row, &sums)))
        };
        let system = |a: &[f64]| {
            let weights = weights(a);
            signs.iter().zip(a).map(|(row, a)| dot(row, &weights) + self.noise * a).collect()
        };
        let a = conjugate_gradients(system, differences.iter().map(|&it| it.into()).collect());
        weights(&a).into_iter().map(|weight| weight as f32).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Solves `matrix(x) = target` for a symmetric, positive definite `matrix`.
fn conjugate_gradients(matrix: impl Fn(&[f64]) -> Vec<f64>, target: Vec<f64>) -> Vec<f64> {
    let (mut x, mut direction, mut residual) = (vec![0.0; target.len()], target.clone(), target);
    let enough = 1e-12 * dot(&residual, &residual);
    for _ in 0..2 * x.len() {
        let error = dot(&residual, &residual);
        if error <= enough {
            break;
        }
        let product = matrix(&direction);
        let step = error / dot(&direction, &product);
        x.iter_mut().zip(&direction).for_each(|(x, it)| *x += step * it);
        residual.iter_mut().zip(&product).for_each(|(residual, it)| *residual -= step * it);
        let share = dot(&residual, &residual) / error;
        direction.iter_mut().zip(&residual).for_each(|(it, residual)| *it = residual + share * *it);
    }
    x
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(design: &Design, pairs: usize, value: impl Fn(&[bool]) -> f32) -> Vec<f32> {
        let difference =
            |kept: &Vec<bool>| value(kept) - value(&Vec::from_iter(kept.iter().map(|it| !it)));
        design.fit(&Vec::from_iter(design.subsets[..pairs].iter().map(difference)))
    }

    #[test]
    fn the_fit_credits_both_of_two_regions_that_can_stand_in_for_each_other() {
        let value = |kept: &[bool]| 0.6 * f32::from(kept[2] || kept[7]) - 0.2 * f32::from(kept[4]);
        let weights = fitted(&Design::independent(12), PAIRS, value);
        assert!(weights[2] > 0.1 && weights[7] > 0.1 && weights[4] < -0.15, "{weights:?}");
        let mut others = (0..12).filter(|region| ![2, 4, 7].contains(region));
        assert!(others.all(|region| weights[region].abs() < 0.07), "{weights:?}");
    }

    #[test]
    fn on_a_grid_an_object_stands_out_after_one_round_and_has_the_top_cells_after_all() {
        let design = Design::of_grid(&crate::extract::grid(8));
        for corner in [0, 13, 27, 41, 54] {
            let object = [0, 1, 8, 9].map(|offset| corner + offset);
            let value = |kept: &[bool]| object.iter().filter(|&&it| kept[it]).count() as f32 / 4.0;
            for (pairs, rank) in [(GRID_ROUND, 16), (GRID_PAIRS, 4)] {
                let weights = fitted(&design, pairs, value);
                let mean = object.iter().map(|&cell| weights[cell]).sum::<f32>() / 4.0;
                let higher = weights.iter().filter(|&&weight| weight > mean).count();
                assert!(higher < rank, "{higher} cells beat the object at {corner}");
            }
        }
    }
}
