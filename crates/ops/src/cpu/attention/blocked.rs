//! The attention kernel for training, forward and backward. There a span has many queries, so each
//! head's queries, keys and values are copied into small dense matrices and multiplied.

use pulp::Simd;

use super::{AttentionOp, Head, Partner, Span};
use crate::cpu::simd::{Disjoint, LANES, SliceOps, transpose};

/// Rows in a register tile.
const TILE: usize = 4;

/// A small row-major matrix, padded to whole tiles and SIMD registers. The padding holds stale
/// values, which never reach a result.
#[derive(Default)]
struct Block {
    values: Vec<f32>,
    rows: usize,
    columns: usize,
    step: usize,
}

impl Block {
    #[inline(always)]
    fn reset(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns, self.step) = (rows, columns, columns.next_multiple_of(LANES));
        self.values.resize(rows.next_multiple_of(TILE) * self.step, 0.0);
    }

    #[inline(always)]
    fn gather<'a>(&mut self, columns: usize, rows: impl ExactSizeIterator<Item = &'a [f32]>) {
        self.reset(rows.len(), columns);
        for (line, row) in self.lines_mut().zip(rows) {
            line[..columns].copy_from_slice(&row[..columns]);
        }
    }

    #[inline(always)]
    fn lines(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.step).take(self.rows)
    }

    #[inline(always)]
    fn lines_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.step).take(self.rows)
    }

    #[inline(always)]
    fn set_to_transpose(&mut self, other: &Self) {
        self.reset(other.columns, other.rows);
        transpose(
            &other.values,
            other.step,
            [other.rows.next_multiple_of(TILE), other.columns],
            &mut self.values,
            self.step,
        );
    }

    /// Sets this matrix to `A·B`, or to `Aᵀ·B`.
    #[inline(always)]
    fn set_to_matmul<S: Simd>(&mut self, simd: S, a: &Self, is_transposed: bool, b: &Self) {
        let (rows, steps) =
            if is_transposed { (a.columns, [1, a.step]) } else { (a.rows, [a.step, 1]) };
        self.reset(rows, b.columns);
        let (right, across) =
            (S::as_simd_f32s(&b.values[..b.rows * b.step]).0, b.step / S::F32_LANES);
        for (tile, output) in
            S::as_mut_simd_f32s(&mut self.values).0.chunks_exact_mut(TILE * across).enumerate()
        {
            let left = &a.values[tile * TILE * steps[0]..];
            let mut first = 0;
            while first < across {
                first += match across - first {
                    4.. if S::REGISTER_COUNT >= 32 => {
                        multiply::<S, 4>(simd, left, steps, right, first, output)
                    }
                    2.. => multiply::<S, 2>(simd, left, steps, right, first, output),
                    _ => multiply::<S, 1>(simd, left, steps, right, first, output),
                };
            }
        }
    }
}

/// Computes `TILE` rows by `WIDTH` registers of `output`, from register `first` on. Returns
/// `WIDTH`.
#[inline(always)]
fn multiply<S: Simd, const WIDTH: usize>(
    simd: S,
    left: &[f32],
    [row_step, depth_step]: [usize; 2],
    right: &[S::f32s],
    first: usize,
    output: &mut [S::f32s],
) -> usize {
    let across = output.len() / TILE;
    assert!((TILE - 1) * row_step + (right.len() / across - 1) * depth_step < left.len());
    let mut sums = [[simd.splat_f32s(0.0); WIDTH]; TILE];
    for (depth, line) in right.chunks_exact(across).enumerate() {
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the assertion bounds it.
            let factor = simd
                .splat_f32s(unsafe { *left.get_unchecked(row * row_step + depth * depth_step) });
            for (sum, &value) in sums.iter_mut().zip(&line[first..first + WIDTH]) {
                *sum = simd.mul_add_e_f32s(factor, value, *sum);
            }
        }
    }
    for (row, sums) in sums.into_iter().enumerate() {
        output[row * across + first..][..WIDTH].copy_from_slice(&{ sums });
    }
    WIDTH
}

/// Working matrices for one term of one span. They are reused from span to span.
#[derive(Default)]
struct Scratch {
    queries: Block,
    keys: Block,
    values: Block,
    /// The softmax weights. `kept` holds them after dropout.
    weights: Block,
    kept: Block,
    transposed: Block,
    result: Block,
}

/// The terms of a span's attention, with their keys: 0 for its own flow, and 1 for its partner.
fn terms(span: &Span) -> impl Iterator<Item = (usize, &[u32], Option<&Partner>)> {
    let partner = span.partner.iter().map(|partner| (1, &partner.keys[..], Some(partner)));
    std::iter::once((0, &span.keys[..], None)).chain(partner).filter(|_| !span.queries.is_empty())
}

impl AttentionOp {
    /// Gathers one term's queries, keys and values into `scratch`, and computes its softmax
    /// weights.
    #[inline(always)]
    fn compute_weights<S: SliceOps>(
        &self,
        head: Head<'_, S>,
        span: &Span,
        term: usize,
        keys: &[u32],
        scratch: &mut Scratch,
    ) {
        if term == 0 {
            scratch.queries.gather(
                head.size,
                span.queries.clone().map(|row| &head.queries[head.query_at(row)]),
            );
        }
        scratch.keys.gather(head.size, keys.iter().map(|&row| &head.keys_values[head.key_at(row)]));
        scratch
            .values
            .gather(head.size, keys.iter().map(|&row| &head.keys_values[head.value_at(row)]));
        scratch.transposed.set_to_transpose(&scratch.keys);
        scratch.weights.set_to_matmul(head.simd, &scratch.queries, false, &scratch.transposed);
        scratch.kept.reset(span.queries.len(), keys.len());
        let scale = head.scale();
        for ((weights, kept), (query, visible)) in
            scratch.weights.lines_mut().zip(scratch.kept.lines_mut()).zip(span.visible())
        {
            for (key, weight) in (0_u32..).zip(weights.iter_mut()) {
                *weight = if key < visible as u32 { scale * *weight } else { f32::NEG_INFINITY };
            }
            head.normalise(weights);
            kept.copy_from_slice(weights);
            self.drop_weights(head, query, term, kept);
        }
    }

    #[inline(always)]
    pub(super) fn forward_in_blocks(&self, head: Head<'_, impl SliceOps>, output: &Disjoint<'_>) {
        let scratch = &mut Scratch::default();
        for span in &self.spans.list {
            for (term, keys, partner) in terms(span) {
                self.compute_weights(head, span, term, keys, scratch);
                scratch.result.set_to_matmul(head.simd, &scratch.kept, false, &scratch.values);
                for (query, attended) in span.queries.clone().zip(scratch.result.lines()) {
                    // SAFETY: each head has its own columns, and one task.
                    let output = unsafe { output.slice(head.query_at(query)) };
                    match partner {
                        None => output.copy_from_slice(&attended[..head.size]),
                        Some(partner) => partner.add_to(output, attended),
                    }
                }
            }
        }
    }

    /// With `gⱼ = keptⱼ·(d_attended·vⱼ)`, the gradient of key `j`'s score is `gⱼ − weightⱼ·Σ g`.
    #[inline(always)]
    pub(super) fn backward_in_blocks(
        &self,
        head: Head<'_, impl SliceOps>,
        d_output: &[f32],
        [d_queries, d_keys_values]: &[Disjoint<'_>; 2],
    ) {
        let (scratch, d_attended, d_scores) =
            (&mut Scratch::default(), &mut Block::default(), &mut Block::default());
        let (simd, scale) = (head.simd, head.scale());
        for span in &self.spans.list {
            for (term, keys, partner) in terms(span) {
                self.compute_weights(head, span, term, keys, scratch);
                let Scratch { queries, keys: key_block, values, weights, kept, transposed, result } =
                    scratch;
                if let Some(Partner { lambda, activation, .. }) = partner {
                    result.set_to_matmul(simd, kept, false, values);
                    for (gradient, &attended) in d_attended.values.iter_mut().zip(&result.values) {
                        *gradient *= lambda * activation.at(attended).1;
                    }
                } else {
                    d_attended.gather(
                        head.size,
                        span.queries.clone().map(|row| &d_output[head.query_at(row)]),
                    );
                }
                transposed.set_to_transpose(values);
                d_scores.set_to_matmul(simd, d_attended, false, transposed);
                for ((d_weights, kept), weights) in
                    d_scores.lines_mut().zip(kept.lines()).zip(weights.lines())
                {
                    let total = simd.dot(d_weights, kept);
                    for ((d_weight, kept), weight) in d_weights.iter_mut().zip(kept).zip(weights) {
                        *d_weight = scale * (*d_weight * kept - weight * total);
                    }
                }

                result.set_to_matmul(simd, d_scores, false, key_block);
                for (row, line) in span.queries.clone().zip(result.lines()) {
                    // SAFETY: each head has its own columns, and one task.
                    simd.add_scaled(
                        unsafe { d_queries.slice(head.query_at(row)) },
                        1.0,
                        &line[..head.size],
                    );
                }
                for (is_value, left, right) in
                    [(false, &*d_scores, &*queries), (true, &*kept, &*d_attended)]
                {
                    result.set_to_matmul(simd, left, true, right);
                    for (&row, line) in keys.iter().zip(result.lines()) {
                        let at = if is_value { head.value_at(row) } else { head.key_at(row) };
                        // SAFETY: as above.
                        simd.add_scaled(
                            unsafe { d_keys_values.slice(at) },
                            1.0,
                            &line[..head.size],
                        );
                    }
                }
            }
        }
    }
}
