//! The matrix product `A·B`, with `B` packed into the order in which the kernel reads it.
//!
//! General libraries pack `B` on every call, which costs more than the product when `A` has the
//! four rows of a beam search. Packing a weight once lets decoding stream it at memory speed.
//! Every output is one chain of multiply-adds in order of depth, however the work is split.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::{
    blocks::extend_by_blocks,
    courtesy::give_way,
    simd::{Disjoint, LANES, prefetch},
};

/// Rows of `A` in a register tile.
const TILE_ROWS: usize = 6;
/// Depth handled at a time, so that a panel of `B` stays in the first-level cache.
const BLOCK_DEPTH: usize = 128;
/// The largest block of the output that one task computes.
const TASK_ROWS: usize = 16 * TILE_ROWS;
const TASK_COLUMNS: usize = 512;
/// Below this many weights times row tiles, a second thread costs more than it saves.
const PARALLEL_WORK: usize = 48 * 1024;

/// A borrowed matrix, or the transpose of one.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    data: &'a [f32],
    rows: usize,
    columns: usize,
    transposed: bool,
}

impl<'a> Matrix<'a> {
    pub fn new(data: &'a [f32], columns: usize) -> Self {
        Self { data, rows: data.len() / columns, columns, transposed: false }
    }

    pub fn t(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }
}

/// Registers across a tile: as many as leave room for the operands beside the sums.
const fn tile_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

struct PanelWidth;

impl WithSimd for PanelWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        tile_vectors::<S>() * S::F32_LANES
    }
}

/// A right-hand matrix laid out as `[depth block][panel][depth][panel width]`, padded with zeros.
pub struct Packed {
    arch: Arch,
    depth: usize,
    columns: usize,
    panel_width: usize,
    buffer: Vec<f32>,
    /// Where the first cache line of `buffer` starts.
    start: usize,
}

impl Packed {
    pub fn new(b: Matrix<'_>) -> Self {
        Self::for_arch(Arch::new(), b)
    }

    pub fn for_arch(arch: Arch, b: Matrix<'_>) -> Self {
        let panel_width = arch.dispatch(PanelWidth);
        let padded_columns = b.columns.next_multiple_of(panel_width);
        let len = b.rows * padded_columns;
        let mut buffer = Vec::<f32>::with_capacity(len + LANES);
        let start = buffer.as_ptr().align_offset(LANES * size_of::<f32>());
        buffer.resize(start, 0.0);
        extend_by_blocks(&mut buffer, len, BLOCK_DEPTH * padded_columns.max(1), |index, block| {
            let depth = block.len() / padded_columns.max(1);
            for (panel, target) in block.chunks_mut((depth * panel_width).max(1)).enumerate() {
                pack_panel(b, index * BLOCK_DEPTH, panel * panel_width, panel_width, target);
            }
        });
        Self { arch, depth: b.rows, columns: b.columns, panel_width, buffer, start }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// `A·B + bias`, row-major.
    pub fn product(&self, a: Matrix<'_>, bias: Option<&[f32]>) -> Vec<f32> {
        self.product_then(a, bias, &|_, _| {})
    }

    /// The same, with `finish(offset, values)` applied to each run of results while it is cached.
    pub fn product_then(
        &self,
        a: Matrix<'_>,
        bias: Option<&[f32]>,
        finish: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) -> Vec<f32> {
        assert!(a.columns == self.depth && self.depth > 0, "the matrices do not fit");
        let len = a.rows * self.columns;
        let mut result = Vec::with_capacity(len);
        let output = Disjoint::spare(&mut result);

        let is_large = a.rows.div_ceil(TILE_ROWS) * self.depth * self.columns >= PARALLEL_WORK;
        let threads = if is_large { rayon::current_num_threads() } else { 1 };
        let row_tasks = a.rows.div_ceil(TASK_ROWS);
        let mut column_tasks = self.columns.div_ceil(TASK_COLUMNS);
        if row_tasks < 4 * threads {
            column_tasks = column_tasks.next_multiple_of(threads);
        }
        let panels = self.columns.div_ceil(self.panel_width);
        let run = |task: usize| {
            give_way();
            let rows = share(task % row_tasks, row_tasks, TILE_ROWS, a.rows);
            let columns = share(task / row_tasks, column_tasks, self.panel_width, self.columns);
            let (rows_done, columns_done) = (rows.clone(), columns.clone());
            self.arch.dispatch(Task { a, b: self, panels, bias, rows, columns, output: &output });
            for row in rows_done {
                let offset = row * self.columns + columns_done.start;
                // SAFETY: this task has just written the run, and no other task covers it.
                finish(offset, unsafe { output.slice(offset..offset + columns_done.len()) });
            }
        };
        if threads == 1 {
            (0..row_tasks * column_tasks).for_each(run);
        } else {
            (0..row_tasks * column_tasks).into_par_iter().for_each(run);
        }
        // SAFETY: the tasks tile the output, and each wrote all of its block.
        unsafe { result.set_len(len) };
        result
    }
}

/// The `index`th of `count` nearly equal parts of `0..len`, cut at multiples of `unit`.
fn share(index: usize, count: usize, unit: usize, len: usize) -> Range<usize> {
    let cut = |index: usize| (len.div_ceil(unit) * index / count * unit).min(len);
    cut(index)..cut(index + 1)
}

fn pack_panel(b: Matrix<'_>, first_row: usize, first_column: usize, width: usize, to: &mut [f32]) {
    let columns = width.min(b.columns - first_column);
    let depth = to.len() / width;
    if b.transposed {
        for column in 0..columns {
            let source = &b.data[(first_column + column) * b.rows + first_row..][..depth];
            for (line, &value) in to.chunks_exact_mut(width).zip(source) {
                line[column] = value;
            }
        }
    } else {
        for (row, line) in to.chunks_exact_mut(width).enumerate() {
            let source = &b.data[(first_row + row) * b.columns + first_column..];
            line[..columns].copy_from_slice(&source[..columns]);
        }
    }
}

/// One block of the output.
struct Task<'a> {
    a: Matrix<'a>,
    b: &'a Packed,
    panels: usize,
    bias: Option<&'a [f32]>,
    rows: Range<usize>,
    columns: Range<usize>,
    output: &'a Disjoint<'a>,
}

impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if tile_vectors::<S>() == 4 { self.run::<S, 4>(simd) } else { self.run::<S, 2>(simd) }
    }
}

impl Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(self, simd: S) {
        let (a, b, width) = (self.a, self.b, self.b.panel_width);
        let mut gathered = vec![0.0; if a.transposed { TASK_ROWS * BLOCK_DEPTH } else { 0 }];
        // While the tiles work on one panel, each fetches its share of the next.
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
                    let (left, row_step, depth_step) = if a.transposed {
                        (&gathered[(row - self.rows.start) * BLOCK_DEPTH..], 1, TILE_ROWS)
                    } else {
                        (&a.data[row * a.columns + first..], a.columns, 1)
                    };
                    let corner = row * b.columns + column;
                    let tile = Tile::<S, VECTORS> {
                        left,
                        row_step,
                        depth_step,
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

/// A few rows of one panel of the output, held in registers over one depth block.
struct Tile<'a, S: Simd, const VECTORS: usize> {
    left: &'a [f32],
    row_step: usize,
    depth_step: usize,
    panel: &'a [[S::f32s; VECTORS]],
    /// What to prefetch, and how many floats of it at each depth.
    ahead: *const f32,
    ahead_step: usize,
    /// What the sums start from in the first depth block; later blocks continue from the output.
    bias: Option<&'a [S::f32s; VECTORS]>,
    output: *mut f32,
    output_step: usize,
    columns: usize,
}

impl<S: Simd, const VECTORS: usize> Tile<'_, S, VECTORS> {
    /// # Safety
    /// `output` must give exclusive access to `ROWS` rows of `columns` floats, `output_step` apart,
    /// which are initialised unless there is a `bias`.
    #[inline(always)]
    unsafe fn accumulate<const ROWS: usize>(&self, simd: S) {
        let last = (ROWS - 1) * self.row_step + (self.panel.len() - 1) * self.depth_step;
        assert!(last < self.left.len() && self.columns <= VECTORS * S::F32_LANES);
        let is_whole = self.columns == VECTORS * S::F32_LANES;
        let zeros = [simd.splat_f32s(0.0); VECTORS];
        let mut sums = [zeros; ROWS];
        // SAFETY: the assertion bounds every read of `left`; the caller vouches for `output`.
        unsafe {
            for (row, sums) in sums.iter_mut().enumerate() {
                let line = self.output.add(row * self.output_step);
                *sums = match self.bias {
                    Some(bias) => *bias,
                    None if is_whole => line.cast::<[S::f32s; VECTORS]>().read_unaligned(),
                    None => {
                        let mut padded = zeros;
                        line.copy_to_nonoverlapping(padded.as_mut_ptr().cast(), self.columns);
                        padded
                    }
                };
            }
            for (depth, right) in self.panel.iter().enumerate() {
                let ahead = self.ahead.wrapping_add(depth * self.ahead_step);
                prefetch(ahead);
                if self.ahead_step > LANES {
                    (1..VECTORS * S::F32_LANES / LANES)
                        .for_each(|line| prefetch(ahead.wrapping_add(line * LANES)));
                }
                for (row, sums) in sums.iter_mut().enumerate() {
                    let left =
                        self.left.get_unchecked(row * self.row_step + depth * self.depth_step);
                    let left = simd.splat_f32s(*left);
                    for (sum, right) in sums.iter_mut().zip(right) {
                        *sum = simd.mul_add_e_f32s(left, *right, *sum);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                let line = self.output.add(row * self.output_step);
                if is_whole {
                    line.cast::<[S::f32s; VECTORS]>().write_unaligned(sums);
                } else {
                    let padded = sums;
                    line.copy_from_nonoverlapping(padded.as_ptr().cast(), self.columns);
                }
            }
        }
    }
}
