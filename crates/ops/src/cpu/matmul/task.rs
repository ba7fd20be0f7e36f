//! One parallel task of a matmul: computes a block of the output tile by tile, and prefetches the
//! operands of the next.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::{BLOCK_DEPTH, MatrixView, Packed, TASK_ROWS, TILE_ROWS, tile::Tile, tile_vectors};
use crate::cpu::simd::{Disjoint, LANES, prefetch};

pub struct MatmulTask<'a> {
    pub a: MatrixView<'a>,
    pub b: &'a Packed,
    pub panels: usize,
    pub bias: Option<&'a [f32]>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub output: &'a Disjoint<'a>,
}

impl WithSimd for MatmulTask<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match (tile_vectors::<S>(), self.a.transposed) {
            (4, false) => self.run::<S, 4, 1>(simd),
            (4, true) => self.run::<S, 4, TILE_ROWS>(simd),
            (_, false) => self.run::<S, 2, 1>(simd),
            (_, true) => self.run::<S, 2, TILE_ROWS>(simd),
        }
    }
}

impl MatmulTask<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize, const STEP: usize>(self, simd: S) {
        let (a, b, width) = (self.a, self.b, self.b.panel_width);
        let mut gathered = vec![0.0; if a.transposed { TASK_ROWS * BLOCK_DEPTH } else { 0 }];
        // While the tiles work on one panel, each prefetches its share of the next.
        let ahead_step = width.div_ceil(self.rows.len().div_ceil(TILE_ROWS).max(1));
        for first in (0..b.depth).step_by(BLOCK_DEPTH) {
            let depth = BLOCK_DEPTH.min(b.depth - first);
            if a.transposed {
                self.gather_transposed(first..first + depth, &mut gathered);
            }
            for column in self.columns.clone().step_by(width) {
                let columns = width.min(b.columns - column);
                let panel = &b.buffer[b.start + first * self.panels * width + column * depth..];
                let is_last = column + width >= self.columns.end;
                let next = match is_last {
                    true => b.buffer.as_ptr().wrapping_add(
                        b.start
                            + (first + depth) * self.panels * width
                            + self.columns.start * BLOCK_DEPTH.min(b.depth - first - depth),
                    ),
                    false => panel.as_ptr().wrapping_add(depth * width),
                };
                let (panel, _) = S::as_simd_f32s(&panel[..depth * width]);
                let mut bias = [simd.splat_f32s(0.0); VECTORS];
                if let (0, Some(values)) = (first, self.bias) {
                    bytemuck::cast_slice_mut(&mut bias)[..columns]
                        .copy_from_slice(&values[column..column + columns]);
                }
                for row in self.rows.clone().step_by(TILE_ROWS) {
                    let rows = TILE_ROWS.min(self.rows.end - row);
                    let (left, row_step) = if STEP > 1 {
                        (&gathered[(row - self.rows.start) * BLOCK_DEPTH..], 1)
                    } else {
                        (&a.data[row * a.columns + first..], a.columns)
                    };
                    let corner = row * b.columns + column;
                    self.prefetch_left(first + depth, column, row, rows);
                    let tile = Tile::<S, VECTORS, STEP> {
                        left,
                        row_step,
                        panel: panel.as_chunks().0,
                        ahead: next
                            .wrapping_add((row - self.rows.start) / TILE_ROWS * depth * ahead_step),
                        ahead_step,
                        bias: (first == 0).then_some(&bias),
                        output: self
                            .output
                            .pointer(corner..corner + (rows - 1) * b.columns + columns),
                        output_step: b.columns,
                        columns,
                    };
                    // SAFETY: the tile lies in this task's own block, and the first depth block
                    // initialised it.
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
        }
    }

    /// Prefetches this tile's share of the block of `A` that starts at depth `next`.
    #[inline(always)]
    fn prefetch_left(&self, next: usize, column: usize, row: usize, rows: usize) {
        let (a, width) = (self.a, self.b.panel_width);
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
