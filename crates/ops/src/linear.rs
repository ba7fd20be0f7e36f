//! The linear layer, fused with what usually follows it:
//!
//! `y = nonlinearity(residual + Drop(x·Wᵀ + b))`

use std::sync::Arc;

use super::{
    Mask, Tensor,
    cpu::PackedLinear,
    op::Op,
    tape,
    tensor::{Data, with_all_values},
};
use crate::Result;

/// Its number is the one that the GPU's kernel knows it by.
#[derive(Clone, Copy, PartialEq)]
pub enum Nonlinearity {
    None = 0,
    Relu = 1,
    /// In its tanh approximation. It has no gradient.
    Gelu = 2,
}

/// What is applied to a matmul's output before it is stored.
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    pub mask: Mask,
    pub residual: Option<&'a Tensor>,
    pub nonlinearity: Nonlinearity,
}

impl<'a> Epilogue<'a> {
    pub const NONE: Self =
        Self { mask: Mask::KEEP_ALL, residual: None, nonlinearity: Nonlinearity::None };
    pub const RELU: Self = Self { nonlinearity: Nonlinearity::Relu, ..Self::NONE };
    pub const GELU: Self = Self { nonlinearity: Nonlinearity::Gelu, ..Self::NONE };

    pub fn with_dropout(self, mask: Mask) -> Self {
        Self { mask, ..self }
    }

    pub fn with_residual(self, residual: &'a Tensor) -> Self {
        Self { residual: Some(residual), ..self }
    }
}

pub struct Linear {
    pub(super) weights: LinearWeights,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
}

pub(super) enum LinearWeights {
    Tensors {
        weight: Tensor,
        bias: Tensor,
    },
    /// Constant weights on the CPU. They are packed once, and the original is not kept.
    Packed(Arc<PackedLinear>),
}

/// Its inputs are `x`, the weight, the bias and, if it has one, the residual.
pub(super) struct LinearOp {
    pub inputs: usize,
    pub outputs: usize,
    pub mask: Mask,
    pub nonlinearity: Nonlinearity,
    pub has_residual: bool,
    pub x_requires_grad: bool,
}

impl Op for LinearOp {
    const NAME: &str = "linear";

    fn pass_through(&self) -> Option<usize> {
        self.has_residual.then_some(3)
    }
}

impl Linear {
    /// `weight` is `[outputs, inputs]`, and `bias` has a value for each output.
    pub fn new(weight: Tensor, bias: Tensor) -> Result<Self> {
        let [outputs, inputs] = weight.shape();
        if bias.element_count() != outputs {
            mismatch!("a weight {:?} cannot have a bias {:?}", weight.shape(), bias.shape());
        }
        let weights = match weight.data {
            Data::Cpu(_) if !weight.requires_grad() => {
                let pack = |values: &[&[f32]]| Arc::new(PackedLinear::new(values[0], values[1]));
                LinearWeights::Packed(with_all_values(&[&weight, &bias], pack)?)
            }
            _ => LinearWeights::Tensors { weight, bias },
        };
        Ok(Self { weights, inputs, outputs })
    }

    pub fn without_bias(weight: Tensor) -> Result<Self> {
        let zeros = Tensor::zeros([1, weight.rows()], &weight.device())?;
        Self::new(weight, zeros)
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.forward_with(x, Epilogue::NONE)
    }

    pub fn forward_with(&self, x: &Tensor, epilogue: Epilogue<'_>) -> Result<Tensor> {
        let Epilogue { mask, residual, nonlinearity } = epilogue;
        let shape = [x.rows(), self.outputs];
        if x.columns() != self.inputs || residual.is_some_and(|it| it.shape() != shape) {
            mismatch!("an input {:?} or its residual does not fit the linear layer", x.shape());
        }
        let learns = matches!(&self.weights, LinearWeights::Tensors { weight, .. } if weight.requires_grad());
        let is_differentiated =
            learns || x.requires_grad() || residual.is_some_and(Tensor::requires_grad);
        let has_gradient = match nonlinearity {
            Nonlinearity::None => true,
            Nonlinearity::Relu => residual.is_none(),
            Nonlinearity::Gelu => false,
        };
        if is_differentiated && !has_gradient {
            mismatch!("this epilogue is only for inference");
        }
        let op = LinearOp {
            inputs: self.inputs,
            outputs: self.outputs,
            mask,
            nonlinearity,
            has_residual: residual.is_some(),
            x_requires_grad: x.requires_grad(),
        };
        match &self.weights {
            LinearWeights::Tensors { weight, bias } => {
                op.apply(&Vec::from_iter([x, weight, bias].into_iter().chain(residual)), shape)
            }
            LinearWeights::Packed(packed) => {
                let _span = tracing::info_span!("forward", op = "packed linear").entered();
                let inputs = Vec::from_iter([x].into_iter().chain(residual));
                let values = with_all_values(&inputs, |values| {
                    packed.forward(values[0], mask, values.get(1).copied(), nonlinearity)
                })?;
                let y = Tensor::new(values, self.outputs, &x.device())?;
                if !is_differentiated {
                    return Ok(y);
                }
                // The weight is frozen, so only `x` and the residual get a gradient.
                let packed = packed.clone();
                tape::record(&inputs, y, move |_, y, dy, _| {
                    let dx = op.x_requires_grad.then(|| {
                        let backward = |it: &[&[f32]]| packed.input_gradient(&op, it[0], it[1]);
                        Tensor::new(with_all_values(&[y, dy], backward)?, op.inputs, &y.device())
                    });
                    Ok(vec![dx.transpose()?, Some(dy.clone())])
                })
            }
        }
    }
}
