//! Selecting and concatenating on a GPU.

use super::{fill, packed_lists};
use crate::{
    Result,
    gpu::{
        Slice,
        kernel_table::{CopyBlock, Gather, Launch, ScatterAdd},
    },
    indexing::{Block, Concatenate, Narrow, SelectRows},
    op::{GpuBackward, GpuOp},
};

pub fn copy(x: &Slice, y: &Slice) -> Result<()> {
    copy_into_block(x, Block { shape: [1, x.len()], start: 0, stride: x.len() }, y)
}

/// Writes `x` to a block of `y`.
pub(crate) fn copy_into_block(x: &Slice, block: Block, y: &Slice) -> Result<()> {
    let (Block { shape: [_, columns], start: y_start, stride: y_stride }, count) = (block, x.len());
    CopyBlock { count, columns, x_start: 0, x_stride: columns, y_start, y_stride, x, y }
        .launch_threads(count)
}

/// Writes a block of `x` to `y`.
fn copy_from_block(x: &Slice, block: Block, y: &Slice) -> Result<()> {
    let (Block { shape: [_, columns], start: x_start, stride: x_stride }, count) = (block, y.len());
    CopyBlock { count, columns, x_start, x_stride, y_start: 0, y_stride: columns, x, y }
        .launch_threads(count)
}

impl GpuOp for SelectRows {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        let indices = &y.gpu().upload(&self.indices)?;
        Gather { count: y.len(), columns: self.columns, x: inputs[0], indices, y }
            .launch_threads(y.len())
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let (dx, columns) = (pass.d_inputs[0], self.columns);
        let takers = (0..).zip(&self.indices).map(|(taker, &row)| (row as usize, [taker]));
        let readers =
            &dx.gpu().upload(&packed_lists(dx.len() / columns, &Vec::from_iter(takers)))?;
        ScatterAdd { count: dx.len(), columns, dy: pass.dy, readers, dx }.launch_threads(dx.len())
    }
}

impl GpuOp for Narrow {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        copy_from_block(inputs[0], self.0, y)
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        fill(0.0, pass.d_inputs[0])?;
        copy_into_block(pass.dy, self.0, pass.d_inputs[0])
    }
}

impl GpuOp for Concatenate {
    type Saved = ();

    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<()> {
        self.blocks.iter().zip(inputs).try_for_each(|(&block, x)| copy_into_block(x, block, y))
    }

    fn launch_backward(&self, (): &(), pass: GpuBackward<'_>) -> Result<()> {
        let mut parts = self.blocks.iter().zip(pass.d_inputs);
        parts.try_for_each(|(&block, dx)| copy_from_block(pass.dy, block, dx))
    }
}
