//! Layer normalisation on the CPU, and its gradient.

use rayon::prelude::*;

use super::{
    blocks::{TASK_ROWS, by_row_blocks, total, zeros},
    simd::{SliceOps, vectorized},
};
use crate::{
    NormKind,
    op::{CpuOp, fixed},
};

impl NormKind {
    /// The mean, or 0 for a norm that does not subtract it.
    #[inline(always)]
    fn mean(self, simd: impl SliceOps, values: &[f32]) -> f32 {
        if self.is_centred() { simd.sum(values) / values.len() as f32 } else { 0.0 }
    }

    /// Writes `c = x − μ`. Returns `1 / s`, and the `k` in `∂(1 / s)/∂cᵢ = −k·cᵢ`.
    #[inline(always)]
    fn centre(self, simd: impl SliceOps, x: &[f32], centred: &mut [f32]) -> (f32, f32) {
        let width = x.len() as f32;
        let mean = self.mean(simd, x);
        centred.iter_mut().zip(x).for_each(|(centred, x)| *centred = x - mean);
        let squares = simd.dot(centred, centred);
        match self {
            Self::SampleDeviation => {
                let deviation = (squares / (width - 1.0)).sqrt();
                let inverse = 1.0 / (deviation + 1e-6);
                // The root has no derivative on a constant row, where `c` is zero anyway.
                let k = inverse * inverse / ((width - 1.0) * deviation);
                (inverse, if deviation > 0.0 { k } else { 0.0 })
            }
            Self::Standard { epsilon } | Self::RootMeanSquare { epsilon } => {
                let inverse = 1.0 / (squares / width + epsilon).sqrt();
                (inverse, inverse * inverse * inverse / width)
            }
        }
    }
}

impl CpuOp for NormKind {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [x, gain, shift] = fixed(inputs);
        let width = gain.len();
        by_row_blocks(x.len(), width, |row, block| {
            let rows = block.chunks_exact_mut(width).zip(x[row * width..].chunks_exact(width));
            vectorized!(|simd| for (y, x) in rows {
                let (inverse, _) = self.centre(simd, x, y);
                for ((y, gain), shift) in y.iter_mut().zip(gain).zip(shift) {
                    *y = *y * inverse * gain + shift;
                }
            });
        })
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        let [x, gain, _] = fixed(inputs);
        let width = gain.len();
        let block = TASK_ROWS * width;
        let mut dx = zeros(x.len());
        let blocks = dx.par_chunks_mut(block).zip(x.par_chunks(block)).zip(dy.par_chunks(block));
        let parts = blocks.map(|((dx, x), dy)| {
            let mut sums = vec![0.0; 2 * width];
            let (d_gain, d_shift) = sums.split_at_mut(width);
            let centred = &mut vec![0.0; width][..];
            let rows = dx.chunks_exact_mut(width).zip(x.chunks_exact(width));
            vectorized!(|simd| for ((dx, x), dy) in rows.zip(dy.chunks_exact(width)) {
                let (inverse, k) = self.centre(simd, x, centred);
                for i in 0..width {
                    dx[i] = dy[i] * gain[i];
                    d_gain[i] += dy[i] * centred[i] * inverse;
                    d_shift[i] += dy[i];
                }
                let (mean, along) = (self.mean(simd, dx), k * simd.dot(dx, centred));
                for (dx, centred) in dx.iter_mut().zip(&*centred) {
                    *dx = inverse * (*dx - mean) - along * centred;
                }
            });
            sums
        });
        let mut d_gain = total(parts.collect(), 2 * width);
        let d_shift = d_gain.split_off(width);
        [dx, d_gain, d_shift].into()
    }
}
