//! Distributions over tokens: choosing from them in decoding, and their losses in training.

use candle_core::{D, Result, Shape, Tensor, bail};
use rayon::prelude::*;

use super::{
    blocks::{TASK_ROWS, by_row_blocks},
    fused::{Floats, Gradient, Kernel},
    simd::{Slices, exp, vectorized},
};

/// Writes `exp(logit − peak)` to `powers`. Returns the peak and the sum of the powers.
#[inline(always)]
fn exponentiate(simd: impl Slices, logits: &[f32], powers: &mut [f32]) -> (f32, f32) {
    let peak = simd.peak(logits);
    powers.copy_from_slice(logits);
    simd.exponentiate(powers, peak);
    (peak, simd.sum(powers))
}

/// Added to the score of what must get no weight.
pub(super) const HIDDEN: f32 = f32::NEG_INFINITY;

/// Over the last dimension. The peak cancels, so no gradient need pass it.
pub(super) fn composed_log_softmax(logits: &Tensor) -> Result<Tensor> {
    let shifted = logits.broadcast_sub(&logits.detach().max_keepdim(D::Minus1)?)?;
    shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)
}

/// The log-probabilities of `[rows, classes]` logits, row-major. No gradient passes.
pub fn log_softmax(logits: &Tensor) -> Result<Vec<f32>> {
    let (_, classes) = logits.dims2()?;
    let logits = Floats::of(logits);
    let logits = logits.get()?;
    Ok(by_row_blocks(logits.len(), classes, |row, block| {
        let rows =
            block.chunks_exact_mut(classes).zip(logits[row * classes..].chunks_exact(classes));
        vectorized!(|simd| for (output, logits) in rows {
            let (peak, total) = exponentiate(simd, logits, output);
            let log_total = total.ln();
            for (output, logit) in output.iter_mut().zip(logits) {
                *output = (logit - peak) - log_total;
            }
        });
    }))
}

/// The `count` likeliest tokens, best first, with their log-probabilities.
pub fn likeliest(logps: &[f32], count: usize) -> Vec<(u32, f32)> {
    const BLOCK: usize = 64;
    let mut best: Vec<(u32, f32)> = Vec::with_capacity(count + 1);
    let mut floor = f32::NEG_INFINITY;
    vectorized!(|simd| for (first, block) in (0..).step_by(BLOCK).zip(logps.chunks(BLOCK)) {
        if best.len() == count && simd.peak(block) <= floor {
            continue;
        }
        for (token, &logp) in (first..).zip(block) {
            if logp > floor || best.len() < count {
                best.insert(best.partition_point(|&(_, other)| other >= logp), (token, logp));
                best.truncate(count);
                floor = best[best.len() - 1].1;
            }
        }
    });
    best
}

/// The token that a `uniform` number from 0 up to 1 picks from `softmax(logits / temperature)`.
pub fn draw(logits: &[f32], temperature: f32, uniform: f32) -> u32 {
    let mut powers: Vec<f32> = logits.iter().map(|logit| logit / temperature).collect();
    let mut rest = vectorized!(|simd| {
        let peak = simd.peak(&powers);
        simd.exponentiate(&mut powers, peak);
        f64::from(uniform) * f64::from(simd.sum(&powers))
    });
    let passed = powers.iter().position(|&power| {
        rest -= f64::from(power);
        rest < 0.0
    });
    passed.or_else(|| powers.iter().rposition(|&power| power > 0.0)).unwrap_or(0) as u32
}

/// `Σ q·(ln q − ln p)` for each row, where `p` is the softmax of `logits` and `log_q` is constant.
pub fn divergence_from(log_q: Vec<f32>, logits: &Tensor) -> Result<Tensor> {
    if log_q.len() != logits.elem_count() {
        bail!("the distributions do not fit logits {:?}", logits.shape());
    }
    Divergence { log_q, classes: logits.dims2()?.1 }.apply([logits])
}

struct Divergence {
    log_q: Vec<f32>,
    classes: usize,
}

impl Kernel<1> for Divergence {
    fn forward(&self, [logits]: [&[f32]; 1]) -> (Vec<f32>, Shape) {
        let rows = logits.par_chunks(self.classes).zip(self.log_q.par_chunks(self.classes));
        let losses = rows.with_min_len(TASK_ROWS).map(|(logits, log_q)| {
            let (mut gaps, mut q) = (vec![0.0; self.classes], log_q.to_vec());
            vectorized!(|simd| {
                let (peak, total) = exponentiate(simd, logits, &mut gaps);
                let log_total = total.ln();
                for ((gap, log_q), logit) in gaps.iter_mut().zip(log_q).zip(logits) {
                    *gap = log_q - (logit - peak - log_total);
                }
                simd.exponentiate(&mut q, 0.0);
                simd.dot(&q, &gaps)
            })
        });
        (losses.collect(), (logits.len() / self.classes).into())
    }

    /// `∂loss/∂logit = p − q`
    fn backward(&self, [logits]: [&[f32]; 1], _: &[f32], d_loss: &[f32]) -> [Gradient; 1] {
        let classes = self.classes;
        [Gradient::Values(by_row_blocks(logits.len(), classes, |first, block| {
            vectorized!(
                |simd| for (row, output) in (first..).zip(block.chunks_exact_mut(classes)) {
                    let (_, total) =
                        exponentiate(simd, &logits[row * classes..][..classes], output);
                    for (power, &log_q) in output.iter_mut().zip(&self.log_q[row * classes..]) {
                        *power = d_loss[row] * (*power / total - exp(log_q));
                    }
                }
            );
        }))]
    }

    fn composed(&self, [logits]: [&Tensor; 1]) -> Result<Tensor> {
        let log_q = Tensor::from_slice(&self.log_q, logits.shape(), logits.device())?;
        (log_q.exp()? * (log_q - composed_log_softmax(logits)?)?)?.sum(1)
    }
}

/// The loss of each row of `[rows, classes]` logits: the KL divergence from the distribution with
/// `1 − smoothing` on the target and the rest spread evenly. Unsmoothed, that is `−ln p(target)`.
pub fn cross_entropy(logits: &Tensor, targets: Vec<u32>, smoothing: f32) -> Result<Tensor> {
    let (rows, classes) = logits.dims2()?;
    if targets.len() != rows || targets.iter().any(|&target| target as usize >= classes) {
        bail!("the targets do not fit logits {:?}", logits.shape());
    }
    let off_target = smoothing / (classes - 1) as f32;
    CrossEntropy { targets, classes, on_target: 1.0 - smoothing, off_target }.apply([logits])
}

struct CrossEntropy {
    targets: Vec<u32>,
    classes: usize,
    on_target: f32,
    off_target: f32,
}

impl CrossEntropy {
    /// Of the smoothed target.
    fn entropy(&self) -> f32 {
        let q_ln_q = |q: f32| if q > 0.0 { q * q.ln() } else { 0.0 };
        -q_ln_q(self.on_target) - (self.classes - 1) as f32 * q_ln_q(self.off_target)
    }
}

impl Kernel<1> for CrossEntropy {
    fn forward(&self, [logits]: [&[f32]; 1]) -> (Vec<f32>, Shape) {
        let entropy = self.entropy();
        let rows = logits.par_chunks(self.classes).zip(&self.targets).with_min_len(TASK_ROWS);
        let losses = rows.map_init(
            || vec![0.0; self.classes],
            |powers, (logits, &target)| {
                vectorized!(|simd| {
                    let (peak, total) = exponentiate(simd, logits, powers);
                    let expected = (self.on_target - self.off_target) * logits[target as usize]
                        + self.off_target * simd.sum(logits);
                    (peak - expected) + total.ln() - entropy
                })
            },
        );
        (losses.collect(), self.targets.len().into())
    }

    /// `∂loss/∂logit = p − q`
    fn backward(&self, [logits]: [&[f32]; 1], _: &[f32], d_loss: &[f32]) -> [Gradient; 1] {
        let classes = self.classes;
        [Gradient::Values(by_row_blocks(logits.len(), classes, |first, block| {
            vectorized!(
                |simd| for (row, output) in (first..).zip(block.chunks_exact_mut(classes)) {
                    let (_, total) =
                        exponentiate(simd, &logits[row * classes..][..classes], output);
                    let (scale, floor) = (d_loss[row] / total, d_loss[row] * self.off_target);
                    output.iter_mut().for_each(|power| *power = *power * scale - floor);
                    output[self.targets[row] as usize] -= d_loss[row] * self.on_target - floor;
                }
            );
        }))]
    }

    fn composed(&self, [logits]: [&Tensor; 1]) -> Result<Tensor> {
        let logps = composed_log_softmax(logits)?;
        let targets = Tensor::from_slice(&self.targets, (self.targets.len(), 1), logits.device())?;
        let on_target =
            (logps.gather(&targets, 1)?.squeeze(1)? * f64::from(self.on_target - self.off_target))?;
        (on_target + (logps.sum(1)? * f64::from(self.off_target))?)?
            .affine(-1.0, (-self.entropy()).into())
    }
}
