//! Allocates a kernel's output and fills it in parallel, one block of rows for each task.

use std::mem::MaybeUninit;

use bytemuck::Pod;
use rayon::prelude::*;

use crate::preemption::yield_point;

/// Rows that one parallel task takes. It is fixed, so that sums do not depend on the thread count.
pub const TASK_ROWS: usize = 32;

/// A new `[len / width, width]` matrix, filled by `fill(first row, block of rows)` in parallel.
pub fn by_row_blocks(
    len: usize,
    width: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Vec<f32> {
    by_blocks(len, TASK_ROWS * width, |index, block| fill(index * TASK_ROWS, block))
}

/// A new vector, filled by `fill(index, block of zeros)` in parallel. Each task zeroes its own
/// block, which is then in its cache; the allocator would do it all on one thread.
pub fn by_blocks(len: usize, size: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    // Through `dyn`, rayon's loop is compiled once and not for every kernel.
    let fill: &(dyn Fn(usize, &mut [f32]) + Sync) = &fill;
    let mut output = Vec::with_capacity(len);
    extend_by_blocks(&mut output, len, size, fill);
    output
}

/// [`by_blocks`], appending to `output` within its spare capacity.
pub fn extend_by_blocks<T: Pod + Send>(
    output: &mut Vec<T>,
    len: usize,
    size: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) {
    let run = |(index, block): (usize, &mut [MaybeUninit<T>])| {
        yield_point();
        block.fill(MaybeUninit::new(T::zeroed()));
        // SAFETY: the block has just been initialised.
        fill(index, unsafe { block.assume_init_mut() });
    };
    let spare = &mut output.spare_capacity_mut()[..len];
    if len <= size {
        run((0, spare));
    } else {
        spare.par_chunks_mut(size).enumerate().for_each(run);
    }
    // SAFETY: the blocks cover it.
    unsafe { output.set_len(output.len() + len) };
}

pub fn zeros(len: usize) -> Vec<f32> {
    by_blocks(len, 1 << 15, |_, _| {})
}

/// Adds up the partial sums of parallel tasks, in a fixed order.
pub fn total(parts: Vec<Vec<f32>>, len: usize) -> Vec<f32> {
    let mut total = vec![0.0; len];
    for part in parts {
        total.iter_mut().zip(part).for_each(|(total, value)| *total += value);
    }
    total
}
