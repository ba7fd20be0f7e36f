//! The extractor's multi-head attention. It has no mask and hundreds of tokens, so two matmuls for
//! each head are faster than the decoder's row-by-row kernel.

use rayon::prelude::*;

use crate::{
    Heads,
    cpu::{
        blocks::zeros,
        matmul::{MatrixView, Packed},
        simd::{Disjoint, SliceOps, vectorized},
    },
};

/// Queries whose scores are held at a time, so that they stay in the second-level cache.
const BAND: usize = 48;

/// `softmax(Q·Kᵀ/√dₖ)·V` for each head. `queries` is `[rows, d]` and `keys_values` `[tokens, 2d]`.
pub fn attend(heads: Heads, queries: &[f32], keys_values: &[f32]) -> Vec<f32> {
    let (width, depth) = (heads.width(), heads.size);
    let tokens = keys_values.len() / (2 * width);
    let scale = (depth as f32).sqrt().recip();
    let mut result = zeros(queries.len());
    let output = Disjoint::new(&mut result);
    (0..heads.count).into_par_iter().with_max_len(1).for_each(|head| {
        let columns = |matrix: &[f32], stride: usize, first: usize| {
            let rows = matrix.chunks_exact(stride).map(|row| &row[first + head * depth..][..depth]);
            rows.collect::<Vec<_>>().concat()
        };
        let [keys, values] = [0, width].map(|first| columns(keys_values, 2 * width, first));
        let keys = Packed::new(MatrixView::new(&keys, depth).t());
        let values = Packed::new(MatrixView::new(&values, depth));
        queries.par_chunks(BAND * width).enumerate().for_each(|(band, queries)| {
            let queries = columns(queries, width, 0);
            let mut powers = keys.matmul_on_this_thread(MatrixView::new(&queries, depth));
            let mut totals = [0.0; BAND];
            vectorized!(
                |simd| for (row, total) in powers.chunks_exact_mut(tokens).zip(&mut totals) {
                    *total = exponentiate(simd, row, scale);
                }
            );
            let sums = values.matmul_on_this_thread(MatrixView::new(&powers, tokens));
            for (row, (sums, total)) in (band * BAND..).zip(sums.chunks_exact(depth).zip(totals)) {
                let (start, share) = (row * width + head * depth, total.recip());
                // SAFETY: each head has its own columns, and each band its own rows.
                let attended = unsafe { output.slice(start..start + depth) };
                attended.iter_mut().zip(sums).for_each(|(attended, sum)| *attended = sum * share);
            }
        });
    });
    result
}

/// Replaces each score by `exp(scale · (score − maximum))`, and returns their sum.
#[inline(always)]
fn exponentiate<S: SliceOps>(simd: S, scores: &mut [f32], scale: f32) -> f32 {
    #[inline(always)]
    fn whole_registers<S: SliceOps>(
        simd: S,
        scores: &mut [S::f32s],
        [maximum, scale]: [f32; 2],
    ) -> f32 {
        let mut total = simd.splat_f32s(0.0);
        for score in scores {
            let power = simd
                .mul_f32s(simd.sub_f32s(*score, simd.splat_f32s(maximum)), simd.splat_f32s(scale));
            // Smaller weights change nothing, but their subnormal products are very slow.
            let floor = simd.splat_f32s(-40.0);
            *score = simd.exp_in_range(simd.select_f32s(
                simd.less_than_f32s(power, floor),
                floor,
                power,
            ));
            total = simd.add_f32s(total, *score);
        }
        simd.reduce_sum_f32s(total)
    }
    let terms = [simd.maximum(scores), scale];
    let (registers, rest) = S::as_mut_simd_f32s(scores);
    whole_registers(simd, registers, terms) + whole_registers(pulp::Scalar, rest, terms)
}
