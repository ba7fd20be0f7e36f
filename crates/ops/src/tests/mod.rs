//! Tests of the operations.

mod devices;
mod frozen;
mod gradients;
mod vision;

use super::{Device, DropoutRng, Epilogue, Linear, Mask, Tensor};
use crate::random::generator;
pub use crate::testing::*;

fn tensor([rows, columns]: [usize; 2], seed: u64, device: &Device) -> Tensor {
    Tensor::new(values(rows * columns, seed), columns, device).unwrap()
}

pub fn mask(rate: f32) -> Mask {
    DropoutRng::new(generator(7, "mask", 0)).mask(rate)
}

/// A linear layer on `x[0]`, with `x[1]` as its weight and `x[2]` as its bias.
fn linear(x: &[Tensor], epilogue: Epilogue<'_>) -> crate::Result<Tensor> {
    Linear::new(x[1].clone(), x[2].clone())?.forward_with(&x[0], epilogue)
}

/// Each element of `output` times its own weight in `mix`.
fn mixed(output: &Tensor, mix: &[f32]) -> crate::Result<Tensor> {
    output.with_columns(1)?.rescale(super::Axis::Rows, mix.to_vec())
}
