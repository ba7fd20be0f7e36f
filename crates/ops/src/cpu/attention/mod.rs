//! Attention on the CPU. This file has the row-by-row kernel for decoding, [`blocked`] the kernel for
//! training, and [`dense`] the one for the extractor. The backward pass recomputes the softmax
//! weights instead of storing them.

mod blocked;
pub mod dense;

use std::ops::Range;

use rayon::prelude::*;

use super::{
    blocks::zeros,
    simd::{Disjoint, LANES, SliceOps, tanh, vectorized},
};
use crate::{
    Activation, Heads, Partner, Span, Spans,
    attention::AttentionOp,
    op::{CpuOp, fixed},
};

impl Activation {
    /// The value and the derivative at `x`.
    #[inline(always)]
    fn at(self, x: f32) -> (f32, f32) {
        match self {
            Self::Relu if x > 0.0 => (x, 1.0),
            Self::Relu => (0.0, 0.0),
            Self::Tanh => {
                let value = tanh(x);
                (value, 1.0 - value * value)
            }
        }
    }
}

impl Partner {
    #[inline(always)]
    fn add_to(&self, output: &mut [f32], attended: &[f32]) {
        for (output, &attended) in output.iter_mut().zip(attended) {
            *output += self.lambda * self.activation.at(attended).0;
        }
    }
}

/// See [`Heads::weights`].
pub fn weights(heads: Heads, spans: &Spans, queries: &[f32], keys_values: &[f32]) -> Vec<f32> {
    let (size, width) = (heads.size, heads.width());
    let mut scratch = vec![0.0; spans.max_keys.next_multiple_of(LANES)];
    let mut weights = vec![0.0; spans.query_count * heads.count * spans.terms * spans.max_keys];
    let mut lines = weights.chunks_exact_mut(spans.terms * spans.max_keys);
    vectorized!(|simd| for span in &spans.list {
        let terms = [Some(&span.keys), span.partner.as_ref().map(|partner| &partner.keys)];
        for (query, visible) in span.visible() {
            for (index, line) in (0..heads.count).zip(lines.by_ref()) {
                let head = Head { simd, index, size, width, queries, keys_values };
                for (keys, line) in terms.iter().flatten().zip(line.chunks_mut(spans.max_keys)) {
                    let softmax = head.softmax(query, &keys[..visible], &mut scratch);
                    line[..visible].copy_from_slice(&softmax[..visible]);
                }
            }
        }
    });
    weights
}

/// One head's columns of the inputs.
#[derive(Clone, Copy)]
struct Head<'a, S> {
    simd: S,
    index: usize,
    size: usize,
    width: usize,
    queries: &'a [f32],
    keys_values: &'a [f32],
}

impl<S: SliceOps> Head<'_, S> {
    #[inline(always)]
    fn at(&self, row_start: usize) -> Range<usize> {
        let start = row_start + self.index * self.size;
        start..start + self.size
    }

    #[inline(always)]
    fn query_at(&self, row: usize) -> Range<usize> {
        self.at(row * self.width)
    }

    #[inline(always)]
    fn key_at(&self, row: u32) -> Range<usize> {
        self.at(2 * row as usize * self.width)
    }

    #[inline(always)]
    fn value_at(&self, row: u32) -> Range<usize> {
        self.at((2 * row as usize + 1) * self.width)
    }

    #[inline(always)]
    fn scale(&self) -> f32 {
        1.0 / (self.size as f32).sqrt()
    }

    /// The attention weights of `query` over `keys`, padded with zeros to whole SIMD registers.
    #[inline(always)]
    fn softmax<'s>(&self, query: usize, keys: &[u32], scratch: &'s mut [f32]) -> &'s mut [f32] {
        let weights = &mut scratch[..keys.len().next_multiple_of(LANES)];
        if let Some(last) = weights.last_chunk_mut() {
            *last = [f32::NEG_INFINITY; LANES];
        }
        let (query, scale) = (&self.queries[self.query_at(query)], self.scale());
        for (weight, &key) in weights.iter_mut().zip(keys) {
            *weight = scale * self.simd.dot(query, &self.keys_values[self.key_at(key)]);
        }
        self.normalise(weights);
        weights
    }

    /// Applies the softmax in place. The length must be a whole number of SIMD registers.
    #[inline(always)]
    fn normalise(&self, weights: &mut [f32]) {
        let simd = self.simd;
        simd.exponentiate(weights, simd.maximum(weights));
        let inverse = simd.splat_f32s(1.0 / simd.sum(weights));
        for register in S::as_mut_simd_f32s(weights).0 {
            *register = simd.mul_f32s(*register, inverse);
        }
    }

    /// `output = Σ weight · value`
    #[inline(always)]
    fn weighted_sum(&self, weights: &[f32], keys: &[u32], output: &mut [f32]) {
        output.fill(0.0);
        for (&weight, &key) in weights.iter().zip(keys) {
            self.simd.add_scaled(output, weight, &self.keys_values[self.value_at(key)]);
        }
    }
}

/// With fewer query-key scores than this, a second thread costs more than it saves.
const MIN_PARALLEL_SCORES: usize = 32;

/// Calls a method for each head, with the common head sizes as constants so that loops unroll.
macro_rules! for_each_head {
    ($inputs:ident, $attention:ident.$pass:ident($($argument:expr),*)) => {{
        let (heads, [queries, keys_values]) = ($attention.heads, fixed($inputs));
        let run = |index| {
            let width = heads.width();
            vectorized!(|simd| {
                let sized = |size| Head { simd, index, size, width, queries, keys_values };
                match heads.size {
                    32 => $attention.$pass(sized(32), $($argument),*),
                    64 => $attention.$pass(sized(64), $($argument),*),
                    size => $attention.$pass(sized(size), $($argument),*),
                }
            })
        };
        if queries.len() / heads.width() * $attention.spans.max_keys < MIN_PARALLEL_SCORES {
            (0..heads.count).for_each(run);
        } else {
            (0..heads.count).into_par_iter().for_each(run);
        }
    }};
}

impl AttentionOp {
    fn scratch(&self) -> Vec<f32> {
        vec![0.0; self.spans.max_keys.next_multiple_of(LANES)]
    }

    /// Dropout on the weights of one term (0: own flow, 1: partner) of one query and head.
    #[inline(always)]
    fn drop_weights(
        &self,
        head: Head<'_, impl SliceOps>,
        query: usize,
        term: usize,
        weights: &mut [f32],
    ) {
        let line = (query * self.heads.count + head.index) * 2 + term;
        self.mask.drop_values(head.simd, line * self.spans.max_keys, weights);
    }

    #[inline(always)]
    fn forward_head(&self, head: Head<'_, impl SliceOps>, output: &Disjoint<'_>) {
        let (mut scratch, mut attended) = (self.scratch(), vec![0.0; head.size]);
        for span in &self.spans.list {
            for (query, visible) in span.visible() {
                // SAFETY: each head has its own columns, and one task.
                let output = unsafe { output.slice(head.query_at(query)) };
                let weights = head.softmax(query, &span.keys[..visible], &mut scratch);
                self.drop_weights(head, query, 0, weights);
                head.weighted_sum(weights, &span.keys[..visible], output);
                let Some(partner) = &span.partner else { continue };
                let weights = head.softmax(query, &partner.keys[..visible], &mut scratch);
                self.drop_weights(head, query, 1, weights);
                head.weighted_sum(weights, &partner.keys[..visible], &mut attended);
                partner.add_to(output, &attended);
            }
        }
    }
}

impl CpuOp for AttentionOp {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let mut values = zeros(inputs[0].len());
        let output = Disjoint::new(&mut values);
        if self.requires_grad {
            for_each_head!(inputs, self.forward_in_blocks(&output));
        } else {
            for_each_head!(inputs, self.forward_head(&output));
        }
        values
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], d_output: &[f32]) -> Vec<Vec<f32>> {
        let mut values = [0, 1].map(|input| zeros(inputs[input].len()));
        let gradients = values.each_mut().map(|values| Disjoint::new(values));
        for_each_head!(inputs, self.backward_in_blocks(d_output, &gradients));
        values.into()
    }
}
