//! The element-wise part of an LSTM cell on the CPU, and its gradient.

use super::simd::{sigmoid, tanh, vectorized};
use crate::{
    lstm::{NextCell, NextHidden},
    op::{CpuOp, fixed},
};

#[inline(always)]
fn quarters(row: &[f32], width: usize) -> [&[f32]; 4] {
    [&row[..width], &row[width..][..width], &row[2 * width..][..width], &row[3 * width..][..width]]
}

impl CpuOp for NextCell {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [z, c] = fixed(inputs);
        let (width, mut next) = (self.width, c.to_vec());
        vectorized!(for (c, z) in next.chunks_exact_mut(width).zip(z.chunks_exact(4 * width)) {
            let [input, forget, candidate, _] = quarters(z, width);
            for (((c, input), forget), candidate) in
                c.iter_mut().zip(input).zip(forget).zip(candidate)
            {
                *c = sigmoid(*forget) * *c + sigmoid(*input) * tanh(*candidate);
            }
        });
        next
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], gradient: &[f32]) -> Vec<Vec<f32>> {
        let [z, c] = fixed(inputs);
        let (width, mut dz, mut dc) = (self.width, vec![0.0; z.len()], gradient.to_vec());
        let gates = dz.chunks_exact_mut(4 * width).zip(z.chunks_exact(4 * width));
        let cells = dc.chunks_exact_mut(width).zip(c.chunks_exact(width));
        vectorized!(for ((dz, z), (dc, c)) in gates.zip(cells) {
            let [input, forget, candidate, _] = quarters(z, width);
            let (d_input, rest) = dz.split_at_mut(width);
            let (d_forget, rest) = rest.split_at_mut(width);
            let (d_candidate, d_forget, dc, c) =
                (&mut rest[..width], &mut d_forget[..width], &mut dc[..width], &c[..width]);
            for k in 0..width {
                let (i, f, g) = (sigmoid(input[k]), sigmoid(forget[k]), tanh(candidate[k]));
                d_input[k] = dc[k] * g * i * (1.0 - i);
                d_forget[k] = dc[k] * c[k] * f * (1.0 - f);
                d_candidate[k] = dc[k] * i * (1.0 - g * g);
                dc[k] *= f;
            }
        });
        [dz, dc].into()
    }
}

impl CpuOp for NextHidden {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [z, c] = fixed(inputs);
        let (width, mut hidden) = (self.width, c.to_vec());
        vectorized!(for (h, z) in hidden.chunks_exact_mut(width).zip(z.chunks_exact(4 * width)) {
            for (h, output) in h.iter_mut().zip(&z[3 * width..]) {
                *h = sigmoid(*output) * tanh(*h);
            }
        });
        hidden
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], gradient: &[f32]) -> Vec<Vec<f32>> {
        let [z, c] = fixed(inputs);
        let (width, mut dz, mut dc) = (self.width, vec![0.0; z.len()], gradient.to_vec());
        let gates = dz.chunks_exact_mut(4 * width).zip(z.chunks_exact(4 * width));
        let cells = dc.chunks_exact_mut(width).zip(c.chunks_exact(width));
        vectorized!(for ((dz, z), (dc, c)) in gates.zip(cells) {
            let outputs = dz[3 * width..].iter_mut().zip(&z[3 * width..]);
            for ((d_output, output), (dc, c)) in outputs.zip(dc.iter_mut().zip(c)) {
                let (o, activated) = (sigmoid(*output), tanh(*c));
                *d_output = *dc * activated * o * (1.0 - o);
                *dc *= o * (1.0 - activated * activated);
            }
        });
        [dz, dc].into()
    }
}
