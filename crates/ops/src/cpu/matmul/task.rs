//! One parallel task of a matmul: computes a block of the output tile by tile, and prefetches the
//! operands of the next.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::{
    BLOCK_DEPTH, Element, MatrixView, Packed, TASK_ROWS, TILE_ROWS, tile::Tile, tile_vectors,
};
use crate::cpu::simd::{Disjoint, LANES, prefetch};

pub struct MatmulTask<'a, E> {
    pub a: MatrixView<'a>,
    pub b: &'a Packed<E>,
    pub bias: Option<&'a [f32]>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub output: &'a Disjoint<'a>,
}

impl<E: Element> WithSimd for MatmulTask<'_, E> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { tile_vectors::<S>() == 4 } {
            self.run_either_way::<S, 4>(simd);
        } else {
            self.run_either_way::<S, 2>(simd);
        }
    }
}

impl<E: Element> MatmulTask<'_, E> {
    #[inline(always)]
    fn run_either_way<S: Simd, const VECTORS: usize>(self, simd: S) {
        if !self.a.transposed {
            self.run::<S, VECTORS, 1>(simd);
        } else if const { E::IS_NARROW } {
            unreachable!("only a weight's gradient transposes `A`, and its `B` has 32 bits");
        } else {
            self.run::<S, VECTORS, TILE_ROWS>(simd);
        }
    }

    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize, const STEP: usize>(self, simd: S) {
        let (a, b, width) = (self.a, self.b, VECTORS * S::F32_LANES);
        let mut gathered = vec![0.0; if a.transposed { TASK_ROWS * BLOCK_DEPTH } else { 0 }];
        // A few tiles each widen a narrow panel as they read it. Many share a widened copy.
        let shares_copy = E::IS_NARROW && self.rows.len() > 4 * TILE_ROWS;
        let mut widened = Vec::with_capacity(if shares_copy { BLOCK_DEPTH * VECTORS } else { 0 });
        for first in (0..b.depth).step_by(BLOCK_DEPTH) {
            let depth = BLOCK_DEPTH.min(b.depth - first);
            if a.transposed {
                self.gather_transposed(first..first + depth, &mut gathered);
            }
            for column in self.columns.clone().step_by(width) {
                let panel = &b.buffer[b.panel_start(first, column)..][..depth * width];
                let corner = [first, column];
                if shares_copy {
                    let registers = &mut widened.spare_capacity_mut()[..depth * VECTORS];
                    for (to, from) in registers.iter_mut().zip(panel.chunks_exact(S::F32_LANES)) {
                        // SAFETY: `from` fills a register, and `Element::dispatch` gave `simd`.
                        to.write(unsafe { E::load(simd, from.as_ptr()) });
                    }
                    // SAFETY: all of them have just been written.
                    let panel = bytemuck::cast_slice(unsafe { registers.assume_init_ref() });
                    self.multiply_panel::<S, f32, VECTORS, STEP>(simd, corner, panel, &gathered);
                } else {
                    self.multiply_panel::<S, E, VECTORS, STEP>(simd, corner, panel, &gathered);
                }
            }
        }
    }

    /// Adds to this task's rows their product with the `panel` that starts at depth `first` and at
    /// `column`.
    #[inline(always)]
    fn multiply_panel<S: Simd, P: Element, const VECTORS: usize, const STEP: usize>(
        &self,
        simd: S,
        [first, column]: [usize; 2],
        panel: &[P],
        gathered: &[f32],
    ) {
        let (a, b, width) = (self.a, self.b, VECTORS * S::F32_LANES);
        let (depth, columns) = (panel.len() / width, width.min(b.columns - column));
        // While the tiles work on one panel, each prefetches its share of the next.
        let next = match column + width < self.columns.end {
            true => b.panel_start(first, column + width),
            false => b.panel_start(first + depth, self.columns.start),
        };
        let mut ahead = b.buffer.as_ptr().wrapping_add(next).cast::<u8>();
        let tiles = self.rows.len().div_ceil(TILE_ROWS).max(1);
        let ahead_step = (width * size_of::<E>()).div_ceil(tiles);
        let mut bias = [simd.splat_f32s(0.0); VECTORS];
        if let (0, Some(values)) = (first, self.bias) {
            bytemuck::cast_slice_mut(&mut bias)[..columns]
                .copy_from_slice(&values[column..column + columns]);
        }
        // A tile of one or two rows waits for its own sums, so the tiles are of equal height.
        let height = if STEP > 1 { TILE_ROWS } else { self.rows.len().div_ceil(tiles).max(1) };
        for row in self.rows.clone().step_by(height) {
            let rows = height.min(self.rows.end - row);
            let (left, row_step) = if STEP > 1 {
                (&gathered[(row - self.rows.start) * BLOCK_DEPTH..], 1)
            } else {
                (&a.data[row * a.columns + first..], a.columns)
            };
            let corner = row * b.columns + column;
            if first + depth < b.depth {
                self.prefetch_left(first + depth, [column, width], row, rows);
            }
            let tile = Tile::<S, P, VECTORS, STEP> {
                left,
                row_step,
                panel,
                ahead,
                ahead_step,
                bias: (first == 0).then_some(&bias),
                output: self.output.pointer(corner..corner + (rows - 1) * b.columns + columns),
                output_step: b.columns,
                columns,
            };
            ahead = ahead.wrapping_add(depth * ahead_step);
            // SAFETY: the tile lies in this task's own block, the first depth block initialised it,
            // and `Element::dispatch` gave `simd`.
            unsafe {
                match rows {
                    1 => tile.accumulate::<1>(simd),
                    2 => tile.accumulate::<2>(simd),
                    3 => tile.accumulate::<3>(simd),
                    4 => tile.accumulate::<4>(simd),
                    5 => tile.accumulate::<5>(simd),
                    _ => tile.accumulate::<TILE_ROWS>(simd),
                }
            }
        }
    }

    /// Prefetches this tile's share of the block of `A` that starts at depth `next`.
    #[inline(always)]
    fn prefetch_left(&self, next: usize, [column, width]: [usize; 2], row: usize, rows: usize) {
        let a = self.a;
        let (panel, panels) =
            ((column - self.columns.start) / width, self.columns.len().div_ceil(width));
        let depth = BLOCK_DEPTH.min(self.b.depth - next);
        if a.transposed {
            let (tile, tiles) =
                ((row - self.rows.start) / TILE_ROWS, self.rows.len().div_ceil(TILE_ROWS));
            for line in (panel * tiles + tile..depth).step_by(panels * tiles) {
                let line = a.data.as_ptr().wrapping_add((next + line) * a.rows + self.rows.start);
                (0..self.rows.len() + LANES)
                    .step_by(LANES)
                    .for_each(|at| prefetch(line.wrapping_add(at)));
            }
        } else {
            for at in (panel * LANES..depth).step_by(panels * LANES) {
                (row..row + rows).for_each(|row| {
                    prefetch(a.data.as_ptr().wrapping_add(row * a.columns + next + at))
                });
            }
        }
    }

    /// Copies this task's part of a transposed `A` to `[tile][depth][row in tile]`.
    #[inline(always)]
    fn gather_transposed(&self, depths: Range<usize>, gathered: &mut [f32]) {
        let (tiles, _) = gathered.as_chunks_mut::<TILE_ROWS>();
        for (index, depth) in depths.enumerate() {
            let line = &self.a.data[depth * self.a.rows..][self.rows.clone()];
            let (whole, rest) = line.as_chunks::<TILE_ROWS>();
            for (tile, values) in whole.iter().enumerate() {
                tiles[tile * BLOCK_DEPTH + index] = *values;
            }
            if !rest.is_empty() {
                tiles[whole.len() * BLOCK_DEPTH + index][..rest.len()].copy_from_slice(rest);
            }
        }
    }
}
