//! Layer normalisation: `y = gain ⊙ (x − μ) / s + shift`, row by row.

use super::{Tensor, op::Op};
use crate::Result;

/// How the denominator `s` is computed.
#[derive(Clone, Copy)]
pub enum NormKind {
    /// As in the CBTrans authors' program: `s = √(Σ(x − μ)² / (d − 1)) + 10⁻⁶`.
    SampleDeviation,
    /// As in PyTorch's `LayerNorm`: `s = √(Σ(x − μ)² / d + ε)`.
    Standard { epsilon: f32 },
    /// As in Llama's RMSNorm: `μ` is taken as 0, and `s = √(Σx² / d + ε)`.
    RootMeanSquare { epsilon: f32 },
}

impl NormKind {
    pub(super) fn is_centred(self) -> bool {
        !matches!(self, Self::RootMeanSquare { .. })
    }
}

impl Op for NormKind {
    const NAME: &str = "layer norm";
}

pub struct LayerNorm {
    kind: NormKind,
    gain: Tensor,
    shift: Tensor,
}

impl LayerNorm {
    pub fn new(kind: NormKind, gain: Tensor, shift: Tensor) -> Self {
        Self { kind, gain, shift }
    }

    /// RMSNorm, which has no shift.
    pub fn root_mean_square(gain: Tensor, epsilon: f32) -> Result<Self> {
        let shift = Tensor::zeros(gain.shape(), &gain.device())?;
        Ok(Self::new(NormKind::RootMeanSquare { epsilon }, gain, shift))
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if self.gain.shape() != [1, x.columns()] || self.shift.shape() != [1, x.columns()] {
            mismatch!("an input {:?} does not fit the norm", x.shape());
        }
        self.kind.apply(&[x, &self.gain, &self.shift], x.shape())
    }
}
