//! The CPU's matmul `A·B`, with `B` packed into the order in which the kernel reads it.
//!
//! General libraries pack `B` on every call, which costs more than the multiplication when `A` has
//! the four rows of a beam search. Packing a weight once lets decoding stream it at memory speed.
//! `B` may have 8 or 16 bits, and is then widened to 32 as it is read.
//! Each output element is summed in order of depth (the shared dimension), however the work is
//! split among threads, so results do not depend on their number.

mod element;
#[cfg(target_arch = "wasm32")]
mod integer;
mod packing;
mod task;
mod tile;

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

pub use self::element::Element;
#[cfg(target_arch = "wasm32")]
pub use self::integer::PackedPairs;
use self::task::MatmulTask;
use super::simd::Disjoint;
use crate::preemption::yield_point;

/// Rows of `A` in a register tile.
const TILE_ROWS: usize = 6;
/// Depth handled at a time, so that a task's blocks of `A` and `B` stay in the second-level cache.
const BLOCK_DEPTH: usize = 256;
/// The largest block of the output that one task computes.
const TASK_ROWS: usize = 16 * TILE_ROWS;
const TASK_COLUMNS: usize = 512;
/// Below this many weights times row tiles, a second thread costs more than it saves.
const PARALLEL_WORK: usize = 48 * 1024;

/// A borrowed matrix, or the transpose of one.
#[derive(Clone, Copy)]
pub struct MatrixView<'a, E = f32> {
    data: &'a [E],
    rows: usize,
    columns: usize,
    transposed: bool,
}

impl<'a, E> MatrixView<'a, E> {
    pub fn new(data: &'a [E], columns: usize) -> Self {
        Self { data, rows: data.len() / columns, columns, transposed: false }
    }

    pub fn t(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }
}

/// The width of a tile in SIMD registers: as many as leave registers free for the operands.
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
pub struct Packed<E = f32> {
    arch: Arch,
    depth: usize,
    columns: usize,
    panel_width: usize,
    buffer: Vec<E>,
    /// Where the first cache line of `buffer` starts.
    start: usize,
}

impl<E: Element> Packed<E> {
    /// Where in `buffer` the panel starts that has these first depth and column.
    #[inline(always)]
    fn panel_start(&self, first: usize, column: usize) -> usize {
        let depth = BLOCK_DEPTH.min(self.depth - first);
        self.start + first * self.columns.next_multiple_of(self.panel_width) + column * depth
    }

    /// `A·B + bias`, row-major.
    pub fn matmul(&self, a: MatrixView<'_>, bias: Option<&[f32]>) -> Vec<f32> {
        self.matmul_with_epilogue(a, bias, &|_, _| {})
    }

    /// [`Self::matmul`], with `epilogue(offset, values)` applied to each stretch of the output
    /// while it is still in the cache.
    pub fn matmul_with_epilogue(
        &self,
        a: MatrixView<'_>,
        bias: Option<&[f32]>,
        epilogue: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) -> Vec<f32> {
        let is_large = a.rows.div_ceil(TILE_ROWS) * self.depth * self.columns >= PARALLEL_WORK;
        self.multiply(a, bias, epilogue, if is_large { rayon::current_num_threads() } else { 1 })
    }

    /// `A·B`, for a caller that is one of many parallel tasks already.
    pub fn matmul_on_this_thread(&self, a: MatrixView<'_>) -> Vec<f32> {
        self.multiply(a, None, &|_, _| {}, 1)
    }

    fn multiply(
        &self,
        a: MatrixView<'_>,
        bias: Option<&[f32]>,
        epilogue: &(dyn Fn(usize, &mut [f32]) + Sync),
        threads: usize,
    ) -> Vec<f32> {
        assert!(a.columns == self.depth && self.depth > 0, "the matrices do not fit");
        let len = a.rows * self.columns;
        let mut result = Vec::with_capacity(len);
        let output = Disjoint::spare(&mut result);

        let mut row_tasks = a.rows.div_ceil(TASK_ROWS);
        let mut column_tasks = self.columns.div_ceil(TASK_COLUMNS);
        if row_tasks >= threads {
            row_tasks = row_tasks.next_multiple_of(threads);
        } else {
            column_tasks = column_tasks.next_multiple_of(threads);
        }
        let run = |task: usize| {
            yield_point();
            let rows = partition(task % row_tasks, row_tasks, TILE_ROWS, a.rows);
            let columns = partition(task / row_tasks, column_tasks, self.panel_width, self.columns);
            let (rows_done, columns_done) = (rows.clone(), columns.clone());
            E::dispatch(self.arch, MatmulTask { a, b: self, bias, rows, columns, output: &output });
            for row in rows_done {
                let offset = row * self.columns + columns_done.start;
                // SAFETY: this task has just written the run, and no other task covers it.
                epilogue(offset, unsafe { output.slice(offset..offset + columns_done.len()) });
            }
        };
        if threads == 1 {
            (0..row_tasks * column_tasks).for_each(run);
        } else {
            (0..row_tasks * column_tasks).into_par_iter().with_max_len(1).for_each(run);
        }
        // SAFETY: the tasks tile the output, and each wrote all of its block.
        unsafe { result.set_len(len) };
        result
    }
}

/// The `index`th of `count` nearly equal parts of `0..len`, cut at multiples of `unit`.
fn partition(index: usize, count: usize, unit: usize, len: usize) -> Range<usize> {
    let cut = |index: usize| (len.div_ceil(unit) * index / count * unit).min(len);
    cut(index)..cut(index + 1)
}
