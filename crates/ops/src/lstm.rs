//! The element-wise part of an LSTM cell. The gates' pre-activations `z` are `[rows, 4H]`, in
//! PyTorch's order: input, forget, candidate, output.

use super::{Tensor, op::Op};
use crate::Result;

/// Returns `h′ = σ(o)⊙tanh(c′)` and `c′ = σ(f)⊙c + σ(i)⊙tanh(c̃)`.
pub fn lstm_gates(z: &Tensor, c: &Tensor) -> Result<[Tensor; 2]> {
    let [rows, width] = c.shape();
    if z.shape() != [rows, 4 * width] {
        mismatch!("gates {:?} do not fit a cell {:?}", z.shape(), c.shape());
    }
    let cell = NextCell { width }.apply(&[z, c], c.shape())?;
    Ok([NextHidden { width }.apply(&[z, &cell], c.shape())?, cell])
}

pub(super) struct NextCell {
    pub width: usize,
}

impl Op for NextCell {
    const NAME: &str = "LSTM cell state";
}

pub(super) struct NextHidden {
    pub width: usize,
}

impl Op for NextHidden {
    const NAME: &str = "LSTM hidden state";
}
