//! The linear layer on the CPU, and its gradient.

use std::{borrow::Cow, sync::OnceLock};

use rayon::prelude::*;

#[cfg(target_arch = "wasm32")]
use super::matmul::PackedPairs;
use super::{
    blocks::{TASK_ROWS, by_row_blocks, total},
    matmul::{Element, MatrixView, Packed},
    simd::{SliceOps, exp, vectorized},
};
use crate::{
    Axis, Mask, Nonlinearity,
    elementwise::Rescale,
    frozen::StoredWeight,
    linear::LinearOp,
    op::{CpuOp, fixed},
};

/// A packed weight of any type.
trait PackedWeight: Send + Sync {
    /// `x·Wᵀ + bias`. See [`Packed::matmul_with_epilogue`].
    fn forward(&self, x: MatrixView<'_>, bias: Option<&[f32]>, epilogue: &Finish<'_>) -> Vec<f32>;

    /// `dz·W`. The weight is packed anew for it, which costs less than 20 rows of the product and
    /// saves keeping every weight twice.
    fn backward(&self, dz: MatrixView<'_>) -> Vec<f32>;
}

type Finish<'a> = dyn Fn(usize, &mut [f32]) + Sync + 'a;

impl<E: Element> PackedWeight for Packed<E> {
    fn forward(&self, x: MatrixView<'_>, bias: Option<&[f32]>, epilogue: &Finish<'_>) -> Vec<f32> {
        self.matmul_with_epilogue(x, bias, epilogue)
    }

    fn backward(&self, dz: MatrixView<'_>) -> Vec<f32> {
        self.transposed().matmul(dz, None)
    }
}

#[cfg(target_arch = "wasm32")]
impl PackedWeight for PackedPairs {
    fn forward(&self, x: MatrixView<'_>, bias: Option<&[f32]>, epilogue: &Finish<'_>) -> Vec<f32> {
        assert!(bias.is_none(), "the bias of an 8-bit weight is added by the epilogue");
        self.matmul_with_epilogue(x, epilogue)
    }

    fn backward(&self, dz: MatrixView<'_>) -> Vec<f32> {
        self.transposed().matmul(dz, None)
    }
}

/// A weight in the order in which the matmul reads it, and its bias.
pub struct PackedLinear {
    weight: Box<dyn PackedWeight>,
    inputs: usize,
    /// The multiplier of each row of an 8-bit weight.
    scales: Option<Vec<f32>>,
    bias: Vec<f32>,
}

impl PackedLinear {
    pub(crate) fn new(weight: StoredWeight<'_>, bias: &[f32]) -> Self {
        match weight {
            StoredWeight::F32(values) => Self::pack(values, None, bias),
            StoredWeight::Bf16(values) => Self::pack(values, None, bias),
            StoredWeight::F16(values) => Self::pack(&values, None, bias),
            #[cfg(not(target_arch = "wasm32"))]
            StoredWeight::Int8(values, scales) => Self::pack(&values, Some(scales), bias),
            #[cfg(target_arch = "wasm32")]
            StoredWeight::Int8(values, scales) => {
                let inputs = values.len() / bias.len();
                let weight = Box::new(PackedPairs::new(&values, inputs));
                Self { weight, inputs, scales: Some(scales), bias: bias.to_vec() }
            }
        }
    }

    fn pack<E: Element>(values: &[E], scales: Option<Vec<f32>>, bias: &[f32]) -> Self {
        let inputs = values.len() / bias.len();
        let weight = Box::new(Packed::new(MatrixView::new(values, inputs).t()));
        Self { weight, inputs, scales, bias: bias.to_vec() }
    }

    /// `dx = dz·W`, given the output `y` of `op` and its gradient `dy`.
    pub(crate) fn input_gradient(&self, op: &LinearOp, y: &[f32], dy: &[f32]) -> Vec<f32> {
        let is_plain = op.mask.keeps_all() && op.nonlinearity == Nonlinearity::None;
        let mut dz = if is_plain { dy.into() } else { op.epilogue_backward(y, dy).0 };
        if let Some(scales) = &self.scales {
            let rescale = Rescale { axis: Axis::Columns, columns: op.outputs };
            dz = rescale.forward(&[&dz, scales]).into();
        }
        self.weight.backward(MatrixView::new(&dz, op.outputs))
    }

    /// The epilogue is applied to each stretch of the output while it is still in the cache.
    pub fn forward(
        &self,
        x: &[f32],
        mask: Mask,
        residual: Option<&[f32]>,
        nonlinearity: Nonlinearity,
    ) -> Vec<f32> {
        // The bias of an 8-bit weight is added after its multipliers are applied.
        let bias = self.scales.is_none().then_some(&self.bias[..]);
        self.weight.forward(MatrixView::new(x, self.inputs), bias, &|offset, values| {
            vectorized!(|simd| {
                if let Some(scales) = &self.scales {
                    let column = offset % scales.len();
                    let terms = scales[column..].iter().zip(&self.bias[column..]);
                    for (y, (scale, bias)) in values.iter_mut().zip(terms) {
                        *y = *y * scale + bias;
                    }
                }
                mask.drop_values(simd, offset, values);
                if let Some(residual) = residual {
                    values.iter_mut().zip(&residual[offset..]).for_each(|(y, x)| *y += x);
                }
                match nonlinearity {
                    Nonlinearity::None => {}
                    Nonlinearity::Relu => values.iter_mut().for_each(|y| *y = relu(*y)),
                    Nonlinearity::Gelu => values.iter_mut().for_each(|y| *y = gelu(*y)),
                }
            })
        })
    }
}

/// Unlike `max`, this keeps a NaN, so that a diverged model is noticed.
#[inline(always)]
pub(super) fn relu(x: f32) -> f32 {
    if x < 0.0 { 0.0 } else { x }
}

/// `½x·(1 + tanh u) = x / (1 + e⁻²ᵘ)`, where `u = √(2/π)·(x + 0.044715·x³)`.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    const SCALE: f32 = std::f32::consts::FRAC_2_SQRT_PI * std::f32::consts::SQRT_2;
    x / one_plus_exp(-SCALE * (x + 0.044715 * x * x * x))
}

/// The denominator of a sigmoid. The cap keeps a quotient from being subnormal, which would slow
/// every later matmul.
#[inline(always)]
pub(super) fn one_plus_exp(power: f32) -> f32 {
    1.0 + exp(if power > 40.0 { 40.0 } else { power })
}

impl LinearOp {
    /// Given the output `y` and its gradient `dy`, returns the gradients of `x·Wᵀ + b` and of `b`.
    fn epilogue_backward<'a>(&self, y: &[f32], dy: &'a [f32]) -> (Cow<'a, [f32]>, Vec<f32>) {
        let (width, is_gated) = (self.outputs, self.nonlinearity == Nonlinearity::Relu);
        if !is_gated {
            let dz: Cow<'_, _> =
                if self.mask.keeps_all() { dy.into() } else { self.mask.forward(&[dy]).into() };
            let parts = dz.par_chunks(4 * TASK_ROWS * width).map(|rows| column_sums(rows, width));
            let d_bias = total(parts.collect(), width);
            return (dz, d_bias);
        }
        // No mask is needed: `y` is positive exactly where both dropout and ReLU let a value through.
        let parts = Vec::from_iter(dy.chunks(TASK_ROWS * width).map(|_| OnceLock::new()));
        let gated = by_row_blocks(dy.len(), width, |row, gated| {
            let (y, dy) = (&y[row * width..], &dy[row * width..]);
            vectorized!(gate(gated, y, dy, self.mask.scale));
            parts[row / TASK_ROWS].get_or_init(|| column_sums(gated, width));
        });
        (gated.into(), total(parts.into_iter().filter_map(OnceLock::into_inner).collect(), width))
    }
}

fn column_sums(rows: &[f32], width: usize) -> Vec<f32> {
    let mut sums = vec![0.0; width];
    vectorized!(|simd| for row in rows.chunks_exact(width) {
        simd.add_scaled(&mut sums, 1.0, row);
    });
    sums
}

#[inline(always)]
fn gate(gated: &mut [f32], y: &[f32], dy: &[f32], scale: f32) {
    for ((gated, &y), &dy) in gated.iter_mut().zip(y).zip(dy) {
        *gated = dy * if y > 0.0 { scale } else { 0.0 };
    }
}

impl CpuOp for LinearOp {
    /// A weight in training changes at every step, so it is packed at every use.
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32> {
        let [x, weight, bias] = fixed(inputs);
        PackedLinear::pack(weight, None, bias).forward(
            x,
            self.mask,
            inputs.get(3).copied(),
            self.nonlinearity,
        )
    }

    fn backward(&self, inputs: &[&[f32]], y: &[f32], dy: &[f32]) -> Vec<Vec<f32>> {
        let [x, weight] = fixed(inputs);
        let (dz, d_bias) = self.epilogue_backward(y, dy);
        let dz = MatrixView::new(&dz, self.outputs);
        let d_weight = Packed::new(MatrixView::new(x, self.inputs)).matmul(dz.t(), None);
        let dx = match self.x_requires_grad {
            true => Packed::new(MatrixView::new(weight, self.inputs)).matmul(dz, None),
            false => Vec::new(),
        };
        vec![dx, d_weight, d_bias]
    }
}
