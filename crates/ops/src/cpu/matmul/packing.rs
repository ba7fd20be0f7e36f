//! Packs a matmul's right-hand matrix into panels: strips of columns, one tile wide, each
//! contiguous in memory.

use pulp::Arch;
use rayon::prelude::*;

use super::{BLOCK_DEPTH, Element, MatrixView, Packed, PanelWidth};
use crate::cpu::{
    blocks::extend_by_blocks,
    simd::{CACHE_LINE, Disjoint, transpose},
};

impl<E: Element> Packed<E> {
    pub fn new(b: MatrixView<'_, E>) -> Self {
        Self::for_arch(Arch::new(), b)
    }

    pub fn for_arch(arch: Arch, b: MatrixView<'_, E>) -> Self {
        let mut packed = Self::unfilled(E::usable(arch), b.rows, b.columns);
        let width = packed.panel_width;
        if b.transposed {
            packed.fill_panels(&|first, column, size, to| {
                transpose(&b.data[column * b.rows + first..], b.rows, size, to, width);
            });
        } else {
            extend_by_rows(&mut packed.buffer, b, width);
        }
        packed
    }

    /// The packed form of `Bᵀ`.
    pub fn transposed(&self) -> Self {
        let mut packed = Self::unfilled(self.arch, self.columns, self.depth);
        let width = self.panel_width;
        packed.fill_panels(&|first, column, [columns, _], to| {
            // Each square of the new panel is a square of another old one.
            let (block, within) = (column - column % BLOCK_DEPTH, column % BLOCK_DEPTH);
            for (old, to) in (first..).step_by(width).zip(to.chunks_mut(width * width)) {
                let from = &self.buffer[self.panel_start(block, old) + within * width..];
                transpose(from, width, [columns, to.len() / width], to, width);
            }
        });
        packed
    }

    /// Has room for the panels, and none of them yet.
    fn unfilled(arch: Arch, depth: usize, columns: usize) -> Self {
        let panel_width = arch.dispatch(PanelWidth);
        let len = depth * columns.next_multiple_of(panel_width);
        let mut buffer = Vec::<E>::with_capacity(len + CACHE_LINE);
        let start = buffer.as_ptr().align_offset(CACHE_LINE);
        buffer.resize(start, E::zeroed());
        Self { arch, depth, columns, panel_width, buffer, start }
    }

    /// Appends each panel by `fill(first depth, first column, [columns, depth], panel of zeros)`.
    fn fill_panels(&mut self, fill: &FillPanel<'_, E>) {
        let (width, columns) = (self.panel_width, self.columns);
        for first in (0..self.depth).step_by(BLOCK_DEPTH) {
            let depth = BLOCK_DEPTH.min(self.depth - first);
            let len = depth * columns.next_multiple_of(width);
            extend_by_blocks(&mut self.buffer, len, depth * width, |panel, to| {
                fill(first, panel * width, [width.min(columns - panel * width), depth], to);
            });
        }
    }
}

type FillPanel<'a, E> = dyn Fn(usize, usize, [usize; 2], &mut [E]) + Sync + 'a;

/// Appends the packed form of an untransposed `b`. A task reads a few whole rows, and writes one
/// stretch of each panel.
fn extend_by_rows<E: Element>(buffer: &mut Vec<E>, b: MatrixView<'_, E>, width: usize) {
    /// It divides [`BLOCK_DEPTH`].
    const ROWS: usize = 16;
    let padded_columns = b.columns.next_multiple_of(width);
    let packed = Disjoint::spare(buffer);
    b.data.par_chunks(ROWS * b.columns).enumerate().for_each(|(task, values)| {
        let (rows, first) = (values.len() / b.columns, task * ROWS / BLOCK_DEPTH * BLOCK_DEPTH);
        let depth = BLOCK_DEPTH.min(b.rows - first);
        for column in (0..b.columns).step_by(width) {
            let start = first * padded_columns + column * depth + (task * ROWS - first) * width;
            let stretch = packed.pointer(start..start + rows * width);
            let columns = width.min(b.columns - column);
            for row in 0..rows {
                let from = values[row * b.columns + column..][..columns].as_ptr();
                // SAFETY: the stretch is in bounds, and belongs to this task alone.
                unsafe {
                    let line = stretch.add(row * width);
                    // A copy of a constant length needs no call.
                    match columns {
                        16 => line.copy_from_nonoverlapping(from, 16),
                        _ => line.copy_from_nonoverlapping(from, columns),
                    }
                    if columns < width {
                        line.add(columns).write_bytes(0, width - columns);
                    }
                }
            }
        }
    });
    // SAFETY: every line has been written.
    unsafe { buffer.set_len(buffer.len() + b.rows * padded_columns) };
}
