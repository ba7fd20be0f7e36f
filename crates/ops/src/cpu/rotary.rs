//! Rotary position embeddings on the CPU, and their gradient.

use super::{blocks::by_row_blocks, simd::vectorized};
use crate::{
    op::{CpuOp, fixed},
    rotary::Rotate,
};

impl CpuOp for Rotate {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let ([x, table], size, half) = (fixed(inputs), self.head_size, self.head_size / 2);
        let width = x.len() / (table.len() / size);
        by_row_blocks(x.len(), width, |first, block| {
            vectorized!(for (row, y) in (first..).zip(block.chunks_exact_mut(width)) {
                let (cosines, sines) = table[row * size..][..size].split_at(half);
                for (y, x) in y.chunks_exact_mut(size).zip(x[row * width..].chunks_exact(size)) {
                    let ((y_low, y_high), (low, high)) = (y.split_at_mut(half), x.split_at(half));
                    for i in 0..half {
                        let sine = self.direction * sines[i];
                        y_low[i] = low[i] * cosines[i] - high[i] * sine;
                        y_high[i] = high[i] * cosines[i] + low[i] * sine;
                    }
                }
            });
        })
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        vec![self.inverse().forward(&[dy, inputs[1]])]
    }
}
