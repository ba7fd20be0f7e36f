//! The linear layer, fused with what usually follows it:
//!
//! `y = nonlinearity(residual + Drop(x·Wᵀ + b))`

use std::sync::Arc;

use candle_core::DType;

use super::{
    Device, HostTensor, Mask, Tensor,
    cpu::PackedLinear,
    frozen::StoredWeight,
    gpu::{Slice, launches::GpuLinear},
    op::{Op, compute},
    tape,
    tensor::{Data, with_all_values},
};
use crate::Result;

/// The activation function after a matmul. The discriminants are the codes in `matmul.slang`.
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

#[derive(Clone)]
pub(super) enum LinearWeights {
    Tensors {
        weight: Tensor,
        bias: Tensor,
    },
    /// Constant weights on the CPU. They are packed once, and the original is not kept.
    Packed(Arc<PackedLinear>),
    /// Constant weights on a GPU.
    Uploaded(GpuLinear),
}

/// Its inputs are `x`, the weight, the bias and, if it has one, the residual.
#[derive(Clone, Copy)]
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
                let pack =
                    |it: &[&[f32]]| Arc::new(PackedLinear::new(StoredWeight::F32(it[0]), it[1]));
                LinearWeights::Packed(with_all_values(&[&weight, &bias], pack)?)
            }
            _ => LinearWeights::Tensors { weight, bias },
        };
        Ok(Self { weights, inputs, outputs })
    }

    /// A layer that is never trained, although gradients pass through it. `weight` is
    /// `[outputs, inputs]`. One of 16 bits stays so in memory, and one of 32 bits is kept in 8 or 16
    /// if that changes no value.
    pub fn frozen(weight: &HostTensor, bias: Option<&HostTensor>, device: &Device) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        let bias = match bias {
            Some(bias) => bias.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?,
            None => vec![0.0; outputs],
        };
        if bias.len() != outputs || weight.elem_count() == 0 {
            mismatch!("a weight {:?} cannot have {} biases", weight.shape(), bias.len());
        }
        Ok(Self { weights: LinearWeights::frozen(weight, &bias, device)?, inputs, outputs })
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
        if let LinearWeights::Tensors { weight, bias } = &self.weights {
            return op.apply(&Vec::from_iter([x, weight, bias].into_iter().chain(residual)), shape);
        }
        let inputs = Vec::from_iter([x].into_iter().chain(residual));
        let _span = tracing::info_span!("forward", op = "frozen linear").entered();
        let y = self.weights.compute(
            &inputs,
            shape,
            |packed, it| packed.forward(it[0], mask, it.get(1).copied(), nonlinearity),
            |uploaded, it, y| uploaded.forward(&op, it[0], it.get(1).copied(), y),
        )?;
        if !is_differentiated {
            return Ok(y);
        }
        // The weight is frozen, so only `x` and the residual get a gradient.
        let weights = self.weights.clone();
        tape::record(&inputs, y, move |_, y, dy, _| {
            let _span = tracing::info_span!("backward", op = "frozen linear").entered();
            let dx = op.x_requires_grad.then(|| {
                weights.compute(
                    &[y, dy],
                    [y.rows(), op.inputs],
                    |packed, it| packed.input_gradient(&op, it[0], it[1]),
                    |uploaded, it, dx| uploaded.input_gradient(&op, it[0], it[1], dx),
                )
            });
            Ok(vec![dx.transpose()?, Some(dy.clone())])
        })
    }
}

impl LinearWeights {
    /// [`compute`] with constant weights, which must be on the device of the `inputs`.
    fn compute(
        &self,
        inputs: &[&Tensor],
        shape: [usize; 2],
        on_cpu: impl FnOnce(&PackedLinear, &[&[f32]]) -> Vec<f32>,
        on_gpu: impl FnOnce(&GpuLinear, &[&Slice], &Slice) -> Result<()>,
    ) -> Result<Tensor> {
        match (self, inputs[0].on_gpu()) {
            (Self::Packed(packed), None) => {
                compute(inputs, shape, |values| on_cpu(packed, values), |_, _| Ok(()))
            }
            (Self::Uploaded(uploaded), Some(first)) if uploaded.shares_gpu_with(first) => {
                compute(inputs, shape, |_| Vec::new(), |slices, y| on_gpu(uploaded, slices, y))
            }
            _ => mismatch!("the tensors are on different devices"),
        }
    }
}
