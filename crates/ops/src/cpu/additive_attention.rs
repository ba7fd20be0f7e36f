//! Additive attention on the CPU, and its gradient.

use std::ops::Range;

use super::{
    blocks::by_row_blocks,
    simd::{SliceOps, tanh, vectorized},
};
use crate::{
    additive_attention::AdditiveAttentionOp,
    op::{CpuOp, fixed},
};

/// Returns `α`, and leaves each region's `tanh(kᵢ + q)` in `activated`.
#[inline(always)]
fn compute_weights(
    simd: impl SliceOps,
    query: &[f32],
    table: &[f32],
    stride: usize,
    score: &[f32],
    activated: &mut Vec<f32>,
) -> Vec<f32> {
    let mut weights = Vec::with_capacity(table.len() / stride);
    activated.resize(table.len() / stride * query.len(), 0.0);
    for (activated, region) in
        activated.chunks_exact_mut(query.len()).zip(table.chunks_exact(stride))
    {
        for ((activated, key), query) in activated.iter_mut().zip(region).zip(query) {
            *activated = tanh(key + query);
        }
        weights.push(simd.dot(activated, score));
    }
    let maximum = simd.maximum(&weights);
    simd.exponentiate(&mut weights, maximum);
    let total = simd.sum(&weights);
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

impl AdditiveAttentionOp {
    /// The elements of `keys_values` that hold the regions of query `row`.
    fn table(&self, row: usize) -> Range<usize> {
        self.regions.list[row].start * self.stride()..self.regions.list[row].end * self.stride()
    }

    /// The weights `α` of each query, padded with zeros.
    pub(crate) fn weights(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [queries, keys_values, score] = fixed(inputs);
        let mut all = vec![0.0; self.regions.list.len() * self.regions.longest];
        let lines = all.chunks_mut(self.regions.longest).zip(queries.chunks(score.len()));
        vectorized!(|simd| for (row, (line, query)) in lines.enumerate() {
            let table = &keys_values[self.table(row)];
            let weights =
                compute_weights(simd, query, table, self.stride(), score, &mut Vec::new());
            line[..weights.len()].copy_from_slice(&weights);
        });
        all
    }
}

impl CpuOp for AdditiveAttentionOp {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [queries, keys_values, score] = fixed(inputs);
        let (a, width) = (score.len(), self.stride() - score.len());
        by_row_blocks(self.regions.list.len() * width, width, |first, block| {
            let activated = &mut Vec::new();
            vectorized!(|simd| for (row, output) in (first..).zip(block.chunks_exact_mut(width)) {
                let table = &keys_values[self.table(row)];
                let weights = compute_weights(
                    simd,
                    &queries[row * a..][..a],
                    table,
                    self.stride(),
                    score,
                    activated,
                );
                for (weight, region) in weights.into_iter().zip(table.chunks_exact(self.stride())) {
                    simd.add_scaled(output, weight, &region[a..]);
                }
            });
        })
    }

    /// With `dαᵢ = d_output·vᵢ`, the gradient of region `i`'s score is
    /// `αᵢ·(dαᵢ − d_output·output)`.
    fn backward(&self, inputs: &[&[f32]], output: &[f32], d_output: &[f32]) -> Vec<Vec<f32>> {
        let [queries, keys_values, score] = fixed(inputs);
        let (a, width) = (score.len(), self.stride() - score.len());
        let [mut d_queries, mut d_table, mut d_score] =
            fixed(inputs).map(|input| vec![0.0; input.len()]);
        let activated = &mut Vec::new();
        vectorized!(|simd| for (row, d_query) in d_queries.chunks_exact_mut(a).enumerate() {
            let (table, d_output) =
                (&keys_values[self.table(row)], &d_output[row * width..][..width]);
            let weights = compute_weights(
                simd,
                &queries[row * a..][..a],
                table,
                self.stride(),
                score,
                activated,
            );
            let mean_d_weight = simd.dot(d_output, &output[row * width..][..width]);
            let regions = table
                .chunks_exact(self.stride())
                .zip(d_table[self.table(row)].chunks_exact_mut(self.stride()));
            for (((region, d_region), weight), activated) in
                regions.zip(weights).zip(activated.chunks_exact(a))
            {
                let d_logit = weight * (simd.dot(d_output, &region[a..]) - mean_d_weight);
                let (d_key, d_value) = d_region.split_at_mut(a);
                simd.add_scaled(d_value, weight, d_output);
                simd.add_scaled(&mut d_score, d_logit, activated);
                for (((d_key, d_query), activated), w) in
                    d_key.iter_mut().zip(&mut *d_query).zip(activated).zip(score)
                {
                    let d_sum = d_logit * w * (1.0 - activated * activated);
                    *d_key += d_sum;
                    *d_query += d_sum;
                }
            }
        });
        [d_queries, d_table, d_score].into()
    }
}
