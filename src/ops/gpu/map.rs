//! A linear map whose weight stays on the GPU.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use candle_core::{Result, Tensor};

use super::{Gpu, Resident};
use crate::ops::{
    Floats, Mask,
    blocks::by_row_blocks,
    fused::{Gradient, record_if_learning, with_floats},
    linear::{before_relu, rectify},
};

pub struct GpuMap {
    gpu: Arc<Gpu>,
    weight: Weight,
    bias: Tensor,
}

enum Weight {
    Constant(Resident),
    /// The tape owns the copy. So it serves every product of one step, forward and backward, and
    /// is gone before the variable changes.
    Variable(Tensor, Mutex<Weak<Resident>>),
}

fn upload(gpu: &Gpu, matrix: &Tensor) -> Result<Resident> {
    gpu.upload(Floats::of(&matrix.contiguous()?).get()?, matrix.dim(1)?)
}

impl GpuMap {
    pub fn new(gpu: &Arc<Gpu>, weight: Tensor, bias: Tensor) -> Result<Self> {
        let weight = match weight.track_op() {
            true => Weight::Variable(weight, Mutex::default()),
            false => Weight::Constant(upload(gpu, &weight)?),
        };
        Ok(Self { gpu: gpu.clone(), weight, bias })
    }

    pub fn apply(&self, x: &Tensor, relu: Option<Mask>) -> Result<Tensor> {
        let (input, outputs) = (upload(&self.gpu, x)?, self.bias.elem_count());
        let shape = (input.rows, outputs).into();
        let (variable, copy) = match &self.weight {
            Weight::Constant(weight) => {
                return Tensor::from_vec(self.forward(&input, weight, relu)?, shape, x.device());
            }
            Weight::Variable(variable, copy) => (variable, copy),
        };
        let mut copy = copy.lock().unwrap_or_else(PoisonError::into_inner);
        let weight =
            copy.upgrade().map_or_else(|| upload(&self.gpu, variable).map(Arc::new), Ok)?;
        *copy = Arc::downgrade(&weight);
        drop(copy);

        let (values, gpu, input_learns) =
            (self.forward(&input, &weight, relu)?, self.gpu.clone(), x.track_op());
        record_if_learning([x, variable, &self.bias], values, shape, move |_, y, dy| {
            let (dy, d_bias) = before_relu(relu, y, dy, outputs);
            let dy = gpu.upload(&dy, outputs)?;
            let dx = match input_learns {
                true => Gradient::Values(gpu.product(dy.by_rows(), weight.by_columns())?),
                false => Gradient::Unneeded,
            };
            let d_weight = gpu.product(dy.by_columns(), input.by_columns())?;
            Ok([dx, Gradient::Values(d_weight), Gradient::Values(d_bias)])
        })
    }

    fn forward(&self, x: &Resident, weight: &Resident, relu: Option<Mask>) -> Result<Vec<f32>> {
        let product = self.gpu.product(x.by_rows(), weight.by_rows())?;
        with_floats([&self.bias], |[bias]| {
            Ok(by_row_blocks(product.len(), bias.len(), |row, block| {
                let offset = row * bias.len();
                for (output, product) in block
                    .chunks_exact_mut(bias.len())
                    .zip(product[offset..].chunks_exact(bias.len()))
                {
                    output
                        .iter_mut()
                        .zip(product)
                        .zip(bias)
                        .for_each(|((output, value), bias)| *output = value + bias);
                }
                relu.into_iter().for_each(|mask| rectify(mask, offset, block));
            }))
        })
    }
}
