//! Element-wise arithmetic and sums, from which losses and the few unfused parts of models are built.

use super::{Axis, Tensor, op::Op};
use crate::Result;

/// A function of one element.
#[derive(Clone, Copy)]
pub enum Function {
    /// `factor · x`
    Scale(f32),
    Relu,
    Tanh,
    Square,
    /// `ln(x + offset)`
    Log {
        offset: f32,
    },
}

impl Op for Function {
    const NAME: &str = "map";
}

/// `a + factor · b`
pub(super) struct AddScaled {
    pub factor: f32,
}

impl Op for AddScaled {
    const NAME: &str = "add";

    fn pass_through(&self) -> Option<usize> {
        Some(0)
    }
}

pub(super) struct Swiglu;

impl Op for Swiglu {
    const NAME: &str = "SwiGLU";
}

/// `gate · σ(gate) · up`, the activation in Llama's feed-forward layer.
pub fn swiglu(gate: &Tensor, up: &Tensor) -> Result<Tensor> {
    if gate.shape() != up.shape() {
        mismatch!("a gate {:?} does not fit {:?}", gate.shape(), up.shape());
    }
    Swiglu.apply(&[gate, up], gate.shape())
}

/// Multiplies its first input by the constant factors of its second.
pub(super) struct Rescale {
    pub axis: Axis,
    pub columns: usize,
}

impl Op for Rescale {
    const NAME: &str = "rescale";
}

#[derive(Clone, Copy)]
pub(super) struct RowSums {
    pub columns: usize,
    pub scale: f32,
}

impl Op for RowSums {
    const NAME: &str = "sum";
}

impl Tensor {
    pub fn map(&self, function: Function) -> Result<Self> {
        function.apply(&[self], self.shape())
    }

    pub fn scale(&self, factor: f32) -> Result<Self> {
        if factor == 1.0 { Ok(self.clone()) } else { self.map(Function::Scale(factor)) }
    }

    pub fn add(&self, other: &Self) -> Result<Self> {
        self.add_scaled(1.0, other)
    }

    /// `self + factor · other`
    pub fn add_scaled(&self, factor: f32, other: &Self) -> Result<Self> {
        if self.shape() != other.shape() {
            mismatch!("cannot add {:?} to {:?}", other.shape(), self.shape());
        }
        AddScaled { factor }.apply(&[self, other], self.shape())
    }

    /// Multiplies each row, or each column, by its own constant.
    pub fn rescale(&self, axis: Axis, factors: Vec<f32>) -> Result<Self> {
        if factors.len() != self.shape()[axis as usize] {
            mismatch!("{} factors do not fit {:?}", factors.len(), self.shape());
        }
        let factors = Self::new(factors, 1, &self.device())?;
        Rescale { axis, columns: self.columns() }.apply(&[self, &factors], self.shape())
    }

    /// The mean of each row, `[rows, 1]`.
    pub fn row_means(&self) -> Result<Self> {
        let columns = self.columns();
        RowSums { columns, scale: 1.0 / columns as f32 }.apply(&[self], [self.rows(), 1])
    }

    /// `scale` times the sum of all elements, `[1, 1]`.
    pub fn scaled_sum(&self, scale: f32) -> Result<Self> {
        RowSums { columns: self.element_count(), scale }.apply(&[self], [1, 1])
    }

    pub fn mean(&self) -> Result<Self> {
        self.scaled_sum(1.0 / self.element_count() as f32)
    }
}
