//! The log-softmax on the CPU, and the part of it that the loss kernels share.

use super::{
    blocks::by_row_blocks,
    simd::{SliceOps, vectorized},
};

/// Writes `exp(logit − maximum)` to `powers`. Returns the maximum and the sum of the powers.
#[inline(always)]
pub(super) fn exponentiate(simd: impl SliceOps, logits: &[f32], powers: &mut [f32]) -> (f32, f32) {
    let maximum = simd.maximum(logits);
    powers.copy_from_slice(logits);
    simd.exponentiate(powers, maximum);
    (maximum, simd.sum(powers))
}

pub fn log_softmax(logits: &[f32], classes: usize) -> Vec<f32> {
    by_row_blocks(logits.len(), classes, |row, block| {
        let rows =
            block.chunks_exact_mut(classes).zip(logits[row * classes..].chunks_exact(classes));
        vectorized!(|simd| for (output, logits) in rows {
            let (maximum, total) = exponentiate(simd, logits, output);
            let log_total = total.ln();
            for (output, logit) in output.iter_mut().zip(logits) {
                *output = (logit - maximum) - log_total;
            }
        });
    })
}
