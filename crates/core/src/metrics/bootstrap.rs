//! The paired bootstrap: a 95% confidence interval for the difference between two systems' scores.

use boustro_ops::random::generator;
use rand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Scorer, Scores, overall};

const RESAMPLES: usize = 2000;

/// A gain with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// With fewer images the bootstrap's intervals are too narrow, so they name no winner.
    pub const FEWEST_IMAGES: usize = 30;
}

impl Scores {
    /// The three scores that comparisons report, each with pycocoevalcap's name and the papers'.
    pub const HEADLINES: [(&str, &str); 3] =
        [("CIDEr", "CIDEr"), ("Bleu_4", "BLEU-4"), ("ROUGE_L", "ROUGE-L")];

    pub fn headlines(&self) -> [f64; 3] {
        [self.cider, self.bleu[3], self.rouge_l]
    }
}

impl Scorer {
    /// The gain of each image's second caption over its first in the headline scores, with a paired
    /// bootstrap interval. The interval covers the sampling of test images, not the training seed.
    pub fn gains(&self, pairs: &[(usize, [&str; 2])]) -> [Interval; 3] {
        let score = |&(image, [first, second]): &(usize, [&str; 2])| {
            Some([self.score_one(image, first)?, self.score_one(image, second)?])
        };
        let scored: Vec<_> = pairs.par_iter().filter_map(score).collect();
        intervals(scored.len(), |images| {
            let [before, after] = [0, 1]
                .map(|side| overall(images.iter().map(|&image| &scored[image][side])).headlines());
            std::array::from_fn(|metric| after[metric] - before[metric])
        })
    }
}

fn intervals<const N: usize>(
    count: usize,
    statistics: impl Fn(&[usize]) -> [f64; N] + Sync,
) -> [Interval; N] {
    let resample = |index| {
        let random = &mut generator(0, "bootstrap", index as u64);
        statistics(
            &(0..count).map(|_| random.random_range(0..count as u32) as usize).collect::<Vec<_>>(),
        )
    };
    let mut resamples: Vec<_> = (0..RESAMPLES).into_par_iter().map(resample).collect();
    let means = statistics(&Vec::from_iter(0..count));
    std::array::from_fn(|at| {
        resamples.sort_by(|a, b| a[at].total_cmp(&b[at]));
        Interval {
            mean: means[at],
            low: resamples[RESAMPLES / 40][at],
            high: resamples[RESAMPLES - 1 - RESAMPLES / 40][at],
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_the_normal_one_for_many_images() {
        // Mean 1 and deviation 2, so the standard error is 0.1.
        let values = [-1.0, 3.0].repeat(200);
        let [interval] = super::intervals(400, |images| {
            [images.iter().map(|&image| values[image]).sum::<f64>() / 400.0]
        });
        let found = [interval.mean, interval.low, interval.high].map(|value| value as f32);
        boustro_ops::testing::assert_close(&found, &[1.0, 1.0 - 0.196, 1.0 + 0.196], 0.012);
    }
}
