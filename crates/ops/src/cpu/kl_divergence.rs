//! The KL divergence loss on the CPU, and its gradient.

use rayon::prelude::*;

use super::{
    blocks::{TASK_ROWS, by_row_blocks},
    simd::{SliceOps, exp, vectorized},
    softmax::exponentiate,
};
use crate::{
    losses::KlDivergenceOp,
    op::{CpuOp, fixed},
};

impl CpuOp for KlDivergenceOp {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [logits, log_q] = fixed(inputs);
        let rows = logits.par_chunks(self.classes).zip(log_q.par_chunks(self.classes));
        let losses = rows.with_min_len(TASK_ROWS).map(|(logits, log_q)| {
            let (mut log_ratios, mut q) = (vec![0.0; self.classes], log_q.to_vec());
            vectorized!(|simd| {
                let (maximum, total) = exponentiate(simd, logits, &mut log_ratios);
                let log_total = total.ln();
                for ((log_ratio, log_q), logit) in log_ratios.iter_mut().zip(log_q).zip(logits) {
                    *log_ratio = log_q - (logit - maximum - log_total);
                }
                simd.exponentiate(&mut q, 0.0);
                simd.dot(&q, &log_ratios)
            })
        });
        losses.collect()
    }

    /// `∂loss/∂logit = p − q`
    fn backward(&self, inputs: &[&[f32]], _: &[f32], d_loss: &[f32]) -> Vec<Vec<f32>> {
        let [logits, log_q] = fixed(inputs);
        let classes = self.classes;
        vec![by_row_blocks(logits.len(), classes, |first, block| {
            vectorized!(
                |simd| for (row, output) in (first..).zip(block.chunks_exact_mut(classes)) {
                    let (_, total) =
                        exponentiate(simd, &logits[row * classes..][..classes], output);
                    for (power, &log_q) in output.iter_mut().zip(&log_q[row * classes..]) {
                        *power = d_loss[row] * (*power / total - exp(log_q));
                    }
                }
            );
        })]
    }
}
