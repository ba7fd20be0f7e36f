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

    /// This head's part of [`weights`].
    #[inline(always)]
    fn write_weights(&self, spans: &Spans, output: &Disjoint<'_>) {
        let mut scratch = vec![0.0; spans.max_keys.next_multiple_of(LANES)];
        let mut line = self.index;
        for span in &spans.list {
            let terms = [Some(&span.keys), span.partner.as_ref().map(|partner| &partner.keys)];
            for (query, visible) in span.visible() {
                for (term, keys) in terms.iter().flatten().enumerate() {
                    let softmax = self.softmax(query, &keys[..visible], &mut scratch);
                    let start = (line * spans.terms + term) * spans.max_keys;
                    // SAFETY: each head has its own lines, and one task.
                    unsafe { output.slice(start..start + visible) }
                        .copy_from_slice(&softmax[..visible]);
                }
                line += self.width / self.size;
            }
        }
    }

    /// `output = Σ weight · value`
    #[inline(always)]
    fn weighted_sum(&self, weights: &[f32], keys: &[u32], output: &mut [f32]) {
        // The sums of four registers at a time are kept out of memory.
        let (simd, stretch) = (self.simd, 4 * S::F32_LANES);
        let (whole, rest) = output.split_at_mut(self.size / stretch * stretch);
        for (first, output) in (0..).step_by(stretch).zip(whole.chunks_exact_mut(stretch)) {
            let [mut a, mut b, mut c, mut d] = [simd.splat_f32s(0.0); 4];
            for (&weight, &key) in weights.iter().zip(keys) {
                let value = &self.keys_values[self.value_at(key).start + first..][..stretch];
                let (weight, (value, _)) = (simd.splat_f32s(weight), S::as_simd_f32s(value));
                a = simd.mul_add_e_f32s(weight, value[0], a);
                b = simd.mul_add_e_f32s(weight, value[1], b);
                c = simd.mul_add_e_f32s(weight, value[2], c);
                d = simd.mul_add_e_f32s(weight, value[3], d);
            }
            S::as_mut_simd_f32s(output).0.copy_from_slice(&[a, b, c, d]);
        }
        if !rest.is_empty() {
            rest.fill(0.0);
            for (&weight, &key) in weights.iter().zip(keys) {
                simd.add_scaled(rest, weight, &self.keys_values[self.value_at(key)][whole.len()..]);
            }
        }
    }
}

/// With fewer query-key scores than this, a second thread costs more than it saves.
const MIN_PARALLEL_SCORES: usize = 32;

/// Evaluates `$work` for each head, with the common head sizes as constants so that loops unroll.
macro_rules! for_each_head {
    ($heads:expr, $spans:expr, $inputs:ident, |$head:ident| $work:expr) => {{
        let (heads, [queries, keys_values]) = ($heads, fixed($inputs));
        let run = |index| {
            let width = heads.width();
            vectorized!(|simd| {
                let sized = |size| Head { simd, index, size, width, queries, keys_values };
                match heads.size {
                    32 => {
                        let $head = sized(32);
                        $work
                    }
                    64 => {
                        let $head = sized(64);
                        $work
                    }
                    size => {
                        let $head = sized(size);
                        $work
                    }
                }
            })
        };
        if $spans.query_count * $spans.max_keys < MIN_PARALLEL_SCORES {
            (0..heads.count).for_each(run);
        } else {
            (0..heads.count).into_par_iter().for_each(run);
        }
    }};
}

/// See [`Heads::weights`]. The `inputs` are the queries, and the keys and values.
pub fn weights(heads: Heads, spans: &Spans, inputs: &[&[f32]]) -> Vec<f32> {
    let mut weights = vec![0.0; spans.query_count * heads.count * spans.terms * spans.max_keys];
    let output = Disjoint::new(&mut weights);
    for_each_head!(heads, spans, inputs, |head| head.write_weights(spans, &output));
    weights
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
        let (heads, spans, output) = (self.heads, &self.spans, Disjoint::new(&mut values));
        if self.requires_grad {
            for_each_head!(heads, spans, inputs, |head| self.forward_in_blocks(head, &output));
        } else {
            for_each_head!(heads, spans, inputs, |head| self.forward_head(head, &output));
        }
        values
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], d_output: &[f32]) -> Vec<Vec<f32>> {
        let mut values = [0, 1].map(|input| zeros(inputs[input].len()));
        let gradients = values.each_mut().map(|values| Disjoint::new(values));
        for_each_head!(self.heads, self.spans, inputs, |head| {
            self.backward_in_blocks(head, d_output, &gradients)
        });
        values.into()
    }
}
