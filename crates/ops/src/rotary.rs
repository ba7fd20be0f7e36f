//! Rotary position embeddings, in the `rotate_half` convention of `transformers`: in each head,
//! columns `i` and `i + size / 2` are rotated together by the angle `position · θ^(−2i / size)`.

use super::{Device, Tensor, op::Op};
use crate::Result;

/// The rotations for the rows of one pass. All layers share them.
pub struct Rotary {
    /// `[rows, head size]`: the cosines of each row's angles, and then their sines.
    table: Tensor,
}

/// Its inputs are `x` and the table.
#[derive(Clone, Copy)]
pub(super) struct Rotate {
    pub head_size: usize,
    /// 1, or −1 to rotate back, which is the gradient.
    pub direction: f32,
}

impl Op for Rotate {
    const NAME: &str = "rotary";
}

impl Rotate {
    pub fn inverse(self) -> Self {
        Self { direction: -self.direction, ..self }
    }
}

impl Rotary {
    /// `positions` has one for each row.
    pub fn new(positions: &[u32], head_size: usize, theta: f32, device: &Device) -> Result<Self> {
        if !head_size.is_multiple_of(2) {
            mismatch!("a head of {head_size} columns cannot be rotated in pairs");
        }
        // The angles are rounded to 32 bits, as in `transformers`.
        let frequency = |column: usize| theta.powf(column as f32 / head_size as f32).recip();
        let frequencies = Vec::from_iter((0..head_size).step_by(2).map(frequency));
        let table = positions.iter().flat_map(|&position| {
            let angles = frequencies.iter().map(move |frequency| position as f32 * frequency);
            angles.clone().map(f32::cos).chain(angles.map(f32::sin))
        });
        Ok(Self { table: Tensor::new(table.collect(), head_size, device)? })
    }

    /// Rotates every head of `x`, which is `[rows, heads · head size]`.
    pub fn rotate(&self, x: &Tensor) -> Result<Tensor> {
        let [rows, head_size] = self.table.shape();
        if x.rows() != rows || !x.columns().is_multiple_of(head_size) {
            mismatch!("{:?} is not {rows} rows of heads of {head_size}", x.shape());
        }
        Rotate { head_size, direction: 1.0 }.apply(&[x, &self.table], x.shape())
    }
}
