//! Tests of the operations.

mod devices;
mod frozen;
mod gradients;
mod vision;

use super::{Device, DropoutRng, Mask, Tensor};
use crate::random::generator;
pub use crate::testing::*;

fn tensor([rows, columns]: [usize; 2], seed: u64, device: &Device) -> Tensor {
    Tensor::new(values(rows * columns, seed), columns, device).unwrap()
}

pub fn mask(rate: f32) -> Mask {
    DropoutRng::new(generator(7, "mask", 0)).mask(rate)
}

/// Each element of `output` times its own weight in `mix`.
fn mixed(output: &Tensor, mix: &[f32]) -> crate::Result<Tensor> {
    output.with_columns(1)?.rescale(super::Axis::Rows, mix.to_vec())
}
