//! The cross-entropy loss on the CPU, and its gradient.

use rayon::prelude::*;

use super::{
    blocks::{TASK_ROWS, by_row_blocks},
    simd::{SliceOps, vectorized},
    softmax::exponentiate,
};
use crate::{
    losses::CrossEntropyOp,
    op::{CpuOp, fixed},
};

impl CpuOp for CrossEntropyOp {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [logits] = fixed(inputs);
        let entropy = self.entropy();
        let rows = logits.par_chunks(self.classes).zip(&self.targets).with_min_len(TASK_ROWS);
        let losses = rows.map_init(
            || vec![0.0; self.classes],
            |powers, (logits, &target)| {
                vectorized!(|simd| {
                    let (maximum, total) = exponentiate(simd, logits, powers);
                    let expected = (self.on_target - self.off_target) * logits[target as usize]
                        + self.off_target * simd.sum(logits);
                    (maximum - expected) + total.ln() - entropy
                })
            },
        );
        losses.collect()
    }

    /// `∂loss/∂logit = p − q`
    fn backward(&self, inputs: &[&[f32]], _: &[f32], d_loss: &[f32]) -> Vec<Vec<f32>> {
        let [logits] = fixed(inputs);
        let classes = self.classes;
        vec![by_row_blocks(logits.len(), classes, |first, block| {
            vectorized!(
                |simd| for (row, output) in (first..).zip(block.chunks_exact_mut(classes)) {
                    let (_, total) =
                        exponentiate(simd, &logits[row * classes..][..classes], output);
                    let (scale, floor) = (d_loss[row] / total, d_loss[row] * self.off_target);
                    output.iter_mut().for_each(|power| *power = *power * scale - floor);
                    output[self.targets[row] as usize] -= d_loss[row] * self.on_target - floor;
                }
            );
        })]
    }
}
