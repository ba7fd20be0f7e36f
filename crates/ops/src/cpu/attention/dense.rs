//! The extractor's multi-head attention. It has no mask and a few hundred tokens, so two matmuls
//! for each head are faster than the decoder's row-by-row kernel.

use rayon::prelude::*;

use crate::{
    Heads,
    cpu::{
        matmul::{MatrixView, Packed},
        simd::{SliceOps, vectorized},
    },
};

/// `softmax(Q·Kᵀ/√dₖ)·V` for each head. `queries` is `[rows, d]` and `keys_values` `[tokens, 2d]`.
pub fn attend(heads: Heads, queries: &[f32], keys_values: &[f32]) -> Vec<f32> {
    let (width, depth) = (heads.width(), heads.size);
    let (rows, tokens) = (queries.len() / width, keys_values.len() / (2 * width));
    let scale = (depth as f32).sqrt().recip();
    let by_head = (0..heads.count).into_par_iter().map(|head| {
        let columns = |matrix: &[f32], stride: usize, first: usize| {
            let rows = matrix.chunks_exact(stride).map(|row| &row[first + head * depth..][..depth]);
            rows.collect::<Vec<_>>().concat()
        };
        let queries = columns(queries, width, 0);
        let [keys, values] = [0, width].map(|first| columns(keys_values, 2 * width, first));
        let keys = Packed::new(MatrixView::new(&keys, depth).t());
        let mut weights = keys.matmul(MatrixView::new(&queries, depth), None);
        vectorized!(|simd| for row in weights.chunks_exact_mut(tokens) {
            softmax(simd, row, scale);
        });
        Packed::new(MatrixView::new(&values, depth)).matmul(MatrixView::new(&weights, tokens), None)
    });
    let by_head: Vec<_> = by_head.collect();
    let mut output = Vec::with_capacity(rows * width);
    for row in 0..rows {
        by_head.iter().for_each(|head| output.extend_from_slice(&head[row * depth..][..depth]));
    }
    output
}

#[inline(always)]
fn softmax(simd: impl SliceOps, scores: &mut [f32], scale: f32) {
    let maximum = simd.maximum(scores);
    for score in scores.iter_mut() {
        // Smaller weights change nothing, but their subnormal products are very slow.
        let power = (*score - maximum) * scale;
        *score = if power < -40.0 { -40.0 } else { power };
    }
    simd.exponentiate(scores, 0.0);
    let share = simd.sum(scores).recip();
    scores.iter_mut().for_each(|score| *score *= share);
}
