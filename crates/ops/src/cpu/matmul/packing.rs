//! Packs a matmul's right-hand matrix into panels: strips of columns, one tile wide, each
//! contiguous in memory.

use pulp::Arch;
use rayon::prelude::*;

use super::{BLOCK_DEPTH, MatrixView, Packed, PanelWidth};
use crate::cpu::{
    blocks::extend_by_blocks,
    simd::{Disjoint, LANES, transpose},
};

impl Packed {
    pub fn new(b: MatrixView<'_>) -> Self {
        Self::for_arch(Arch::new(), b)
    }

    pub fn for_arch(arch: Arch, b: MatrixView<'_>) -> Self {
        let panel_width = arch.dispatch(PanelWidth);
        let padded_columns = b.columns.next_multiple_of(panel_width);
        let len = b.rows * padded_columns;
        let mut buffer = Vec::<f32>::with_capacity(len + LANES);
        let start = buffer.as_ptr().align_offset(LANES * size_of::<f32>());
        buffer.resize(start, 0.0);
        if b.transposed {
            for first in (0..b.rows).step_by(BLOCK_DEPTH) {
                let depth = BLOCK_DEPTH.min(b.rows - first);
                extend_by_blocks(
                    &mut buffer,
                    depth * padded_columns,
                    depth * panel_width,
                    |panel, to| {
                        let column = panel * panel_width;
                        let size = [panel_width.min(b.columns - column), depth];
                        transpose(
                            &b.data[column * b.rows + first..],
                            b.rows,
                            size,
                            to,
                            panel_width,
                        );
                    },
                );
            }
        } else {
            extend_by_rows(&mut buffer, b, panel_width);
        }
        Self { arch, depth: b.rows, columns: b.columns, panel_width, buffer, start }
    }
}

/// Appends the packed form of an untransposed `b`, reading it row by row.
fn extend_by_rows(buffer: &mut Vec<f32>, b: MatrixView<'_>, width: usize) {
    const ROWS: usize = 32;
    let padded_columns = b.columns.next_multiple_of(width);
    let packed = Disjoint::spare(buffer);
    b.data.par_chunks(ROWS * b.columns).enumerate().for_each(|(task, rows)| {
        for (row, values) in (task * ROWS..).zip(rows.chunks_exact(b.columns)) {
            let first = row / BLOCK_DEPTH * BLOCK_DEPTH;
            let depth = BLOCK_DEPTH.min(b.rows - first);
            for (panel, values) in values.chunks(width).enumerate() {
                let start = first * padded_columns + (panel * depth + row - first) * width;
                let line = packed.pointer(start..start + width);
                // SAFETY: the line is in bounds, and belongs to this row and panel alone.
                unsafe {
                    line.copy_from_nonoverlapping(values.as_ptr(), values.len());
                    if values.len() < width {
                        line.add(values.len()).write_bytes(0, width - values.len());
                    }
                }
            }
        }
    });
    // SAFETY: every line has been written.
    unsafe { buffer.set_len(buffer.len() + b.rows * padded_columns) };
}
