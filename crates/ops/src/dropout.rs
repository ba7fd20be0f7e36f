//! Dropout. Whether an element is dropped is a hash of its index and a random key, so a mask is never
//! stored or sent to a GPU: every device, and the backward pass, computes the same one.

use rand::{Rng, RngCore};
use rand_chacha::ChaCha8Rng;

use super::{Tensor, op::Op};
use crate::Result;

/// The source of dropout masks for one forward pass.
pub struct DropoutRng(Option<ChaCha8Rng>);

impl DropoutRng {
    /// No dropout, as in decoding.
    pub fn off() -> Self {
        Self(None)
    }

    pub fn new(generator: ChaCha8Rng) -> Self {
        Self(Some(generator))
    }

    /// A uniform random number in `[0, 1)`, or 1 if dropout is off.
    pub fn uniform(&mut self) -> f32 {
        self.0.as_mut().map_or(1.0, |generator| generator.random())
    }

    /// A fresh mask that drops a share `rate` of the elements.
    pub fn mask(&mut self, rate: f32) -> Mask {
        match &mut self.0 {
            Some(generator) if rate > 0.0 => Mask {
                key: generator.next_u32(),
                threshold: (f64::from(rate) * f64::from(u32::MAX)) as u32,
                scale: 1.0 / (1.0 - rate),
            },
            _ => Mask::KEEP_ALL,
        }
    }
}

/// A dropout mask. An element is dropped if the hash of its index and `key` is below `threshold`.
#[derive(Clone, Copy)]
pub struct Mask {
    pub(super) key: u32,
    pub(super) threshold: u32,
    /// What a kept element is multiplied by.
    pub(super) scale: f32,
}

impl Mask {
    pub const KEEP_ALL: Self = Self { key: 0, threshold: 0, scale: 1.0 };

    pub(super) fn keeps_all(self) -> bool {
        self.threshold == 0
    }
}

impl Op for Mask {
    const NAME: &str = "dropout";
}

/// `Drop(x)`
pub fn dropout(x: &Tensor, mask: Mask) -> Result<Tensor> {
    if mask.keeps_all() { Ok(x.clone()) } else { mask.apply(&[x], x.shape()) }
}
