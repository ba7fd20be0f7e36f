//! Selecting and concatenating on the CPU, and their gradients.

use std::ops::Range;

use super::blocks::zeros;
use crate::{
    indexing::{Block, Concatenate, Narrow, SelectRows},
    op::CpuOp,
};

impl CpuOp for SelectRows {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let mut y = Vec::with_capacity(self.indices.len() * self.columns);
        for &row in &self.indices {
            y.extend_from_slice(&inputs[0][row as usize * self.columns..][..self.columns]);
        }
        y
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        let mut dx = zeros(inputs[0].len());
        for (&row, dy) in self.indices.iter().zip(dy.chunks_exact(self.columns)) {
            dx[row as usize * self.columns..].iter_mut().zip(dy).for_each(|(sum, dy)| *sum += dy);
        }
        vec![dx]
    }
}

impl Block {
    /// The elements of each of its rows in the larger matrix.
    fn lines(self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..self.shape[0]).map(move |row| self.start + row * self.stride);
        starts.map(move |start| start..start + self.shape[1])
    }

    fn read(self, whole: &[f32]) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.shape[0] * self.shape[1]);
        self.lines().for_each(|line| values.extend_from_slice(&whole[line]));
        values
    }

    fn write(self, values: &[f32], whole: &mut [f32]) {
        for (line, values) in self.lines().zip(values.chunks_exact(self.shape[1])) {
            whole[line].copy_from_slice(values);
        }
    }
}

impl CpuOp for Narrow {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        self.0.read(inputs[0])
    }

    fn backward(&self, inputs: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        let mut dx = zeros(inputs[0].len());
        self.0.write(dy, &mut dx);
        vec![dx]
    }
}

impl CpuOp for Concatenate {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let mut y = zeros(inputs.iter().map(|input| input.len()).sum());
        self.blocks.iter().zip(inputs).for_each(|(block, input)| block.write(input, &mut y));
        y
    }

    fn backward(&self, _: &[&[f32]], _: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        self.blocks.iter().map(|block| block.read(dy)).collect()
    }
}
