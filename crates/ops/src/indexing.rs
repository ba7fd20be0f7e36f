//! Operations that only move values: selecting, concatenating and reshaping, and a cache of rows.

use std::ops::Range;

use super::{
    Tensor,
    gpu::launches,
    op::Op,
    tape,
    tensor::{Data, slices},
};
use crate::Result;

/// A dimension of a matrix. The discriminant is its index in `[rows, columns]`.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Rows = 0,
    Columns = 1,
}

pub(super) struct SelectRows {
    pub indices: Vec<u32>,
    pub columns: usize,
}

impl Op for SelectRows {
    const NAME: &str = "select rows";
}

/// Where a matrix lies inside a larger one.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub shape: [usize; 2],
    /// The index of its first element in the larger matrix, and the length of a row there.
    pub start: usize,
    pub stride: usize,
}

/// Takes a block out of its input.
pub(super) struct Narrow(pub Block);

impl Op for Narrow {
    const NAME: &str = "narrow";
}

pub(super) struct Concatenate {
    /// Where each input goes.
    pub blocks: Vec<Block>,
}

impl Op for Concatenate {
    const NAME: &str = "concatenate";
}

impl Tensor {
    /// The rows at `indices`, which may repeat.
    pub fn select_rows(&self, indices: impl IntoIterator<Item = u32>) -> Result<Self> {
        let indices = Vec::from_iter(indices);
        if indices.iter().max().is_none_or(|&last| last as usize >= self.rows()) {
            mismatch!("the rows to select are not among {}", self.rows());
        }
        let shape = [indices.len(), self.columns()];
        SelectRows { indices, columns: self.columns() }.apply(&[self], shape)
    }

    /// A copy of some consecutive rows or columns.
    pub fn narrow(&self, axis: Axis, range: Range<usize>) -> Result<Self> {
        if range.is_empty() || range.end > self.shape()[axis as usize] {
            mismatch!("{range:?} is not a part of {:?}", self.shape());
        }
        let block = block_of(self.shape(), axis, range);
        if block.shape == self.shape() {
            return Ok(self.clone());
        }
        Narrow(block).apply(&[self], block.shape)
    }

    /// The same values in rows of another length. Nothing is copied.
    pub fn with_columns(&self, columns: usize) -> Result<Self> {
        if !self.element_count().is_multiple_of(columns) {
            mismatch!("{:?} cannot have {columns} columns", self.shape());
        }
        let shape = [self.element_count() / columns, columns];
        let data = match &self.data {
            Data::Cpu(tensor) => Data::Cpu(tensor.reshape(&shape)?),
            Data::Gpu(slice) => Data::Gpu(slice.clone()),
        };
        let output = Self::of_data(data, shape);
        if !self.requires_grad() {
            return Ok(output);
        }
        tape::record(&[self], output, |inputs, _, dy, _| {
            Ok(vec![Some(dy.with_columns(inputs[0].columns())?)])
        })
    }
}

fn block_of(whole: [usize; 2], axis: Axis, range: Range<usize>) -> Block {
    let [rows, stride] = whole;
    match axis {
        Axis::Rows => Block { shape: [range.len(), stride], start: range.start * stride, stride },
        Axis::Columns => Block { shape: [rows, range.len()], start: range.start, stride },
    }
}

/// Puts `parts` one below another, or side by side.
pub fn concatenate(axis: Axis, parts: &[&Tensor]) -> Result<Tensor> {
    let length = |part: &&Tensor| part.shape()[axis as usize];
    let mut shape = parts[0].shape();
    shape[axis as usize] = parts.iter().map(length).sum();
    let (mut blocks, mut first) = (Vec::new(), 0);
    for part in parts {
        let block = block_of(shape, axis, first..first + length(part));
        if block.shape != part.shape() {
            mismatch!("cannot join {:?} and {:?}", parts[0].shape(), part.shape());
        }
        blocks.push(block);
        first += length(part);
    }
    Concatenate { blocks }.apply(parts, shape)
}

/// A matrix to which rows are appended in place, such as a key-value cache. It has no gradient.
#[derive(Clone)]
pub struct RowCache {
    /// Its rows after the first `rows` are spare.
    tensor: Option<Tensor>,
    rows: usize,
    growth: usize,
}

impl RowCache {
    /// Room is made for `growth` rows at a time.
    pub fn new(growth: usize) -> Self {
        Self { tensor: None, rows: 0, growth: growth.max(1) }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns all rows so far, followed by spare ones.
    pub fn append(&mut self, new: &Tensor) -> Result<Tensor> {
        let needed = self.rows + new.rows();
        let tensor = match self.tensor.take() {
            Some(tensor) if tensor.rows() >= needed => tensor,
            old => {
                let shape = [needed.next_multiple_of(self.growth), new.columns()];
                let larger = Tensor::zeros(shape, &new.device())?;
                old.iter().try_for_each(|old| write_rows(&larger, 0, old))?;
                larger
            }
        };
        write_rows(&tensor, self.rows, new)?;
        self.rows = needed;
        Ok(self.tensor.insert(tensor).clone())
    }
}

fn write_rows(target: &Tensor, first: usize, rows: &Tensor) -> Result<()> {
    if target.on_gpu().is_none() {
        return Ok(target.candle()?.slice_set(rows.candle()?, 0, first)?);
    }
    let both = slices(&[rows, target])?;
    let block = block_of(target.shape(), Axis::Rows, first..first + rows.rows());
    launches::copy_into_block(both[0], block, both[1])
}
