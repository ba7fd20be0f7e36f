//! The weights that are trained, with their optimiser state, and one update of them: gradient
//! clipping, an AdamW step, and the running average of the weights.

use super::{
    Device, HostTensor, Tensor, cpu,
    gpu::{self, FlatBuffers},
    tensor::download_all,
};
use crate::Result;

/// The hyperparameters of one update.
#[derive(Clone, Copy)]
pub struct AdamStep {
    pub rate: f32,
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// Decoupled weight decay, as in AdamW. It applies to matrices only.
    pub weight_decay: f32,
    /// The number of updates so far, this one included, for the bias correction.
    pub count: u64,
    /// The gradient is scaled down to this norm, and then each element is clamped to `±max_element`.
    pub max_norm: f32,
    pub max_element: f32,
    /// `average ← average + average_weight · (weight − average)`. At 1, it is the weight itself.
    pub average_weight: f32,
}

impl AdamStep {
    fn bias_correction(self, beta: f32) -> f64 {
        1.0 - f64::from(beta).powf(self.count as f64)
    }

    /// `weight ← decay_factor · weight − step_size · exp_avg / (root_correction · √exp_avg_sq + ε)`
    pub(super) fn step_size(self) -> f32 {
        (f64::from(self.rate) / self.bias_correction(self.betas[0])) as f32
    }

    pub(super) fn root_correction(self) -> f32 {
        (1.0 / self.bias_correction(self.betas[1]).sqrt()) as f32
    }

    pub(super) fn decay_factor(self, is_matrix: bool) -> f32 {
        if is_matrix { 1.0 - self.rate * self.weight_decay } else { 1.0 }
    }
}

/// A weight, and then its optimiser state: `exp_avg`, `exp_avg_sq` and the running average.
pub type InitialVariable = [HostTensor; 4];

pub(super) struct Variable {
    /// It needs a gradient.
    pub weight: Tensor,
    pub exp_avg: Tensor,
    pub exp_avg_sq: Tensor,
    pub average: Tensor,
    /// Its shape in a checkpoint.
    pub dims: Vec<usize>,
}

impl Variable {
    pub fn new([weight, exp_avg, exp_avg_sq, average]: [Tensor; 4], dims: &[usize]) -> Self {
        Self { weight, exp_avg, exp_avg_sq, average, dims: dims.to_vec() }
    }

    pub fn is_matrix(&self) -> bool {
        self.dims.len() == 2
    }
}

pub struct Variables {
    list: Vec<Variable>,
    /// On a GPU, the few large buffers that all their tensors are parts of.
    flat: Vec<FlatBuffers>,
}

impl Variables {
    /// The weights are copied. On the CPU, the state is updated in the memory that it comes in.
    pub fn new(initial: &[InitialVariable], device: &Device) -> Result<Self> {
        if let (Device::Gpu(gpu), true) = (device, gpu::IS_BUILT) {
            let (list, flat) = FlatBuffers::upload(gpu, initial)?;
            return Ok(Self { list, flat });
        }
        let variable = |[weight, state @ ..]: &InitialVariable| {
            let [exp_avg, exp_avg_sq, average] =
                state.each_ref().map(|tensor| Tensor::from_host(tensor, device));
            let own = Tensor::from_host(&weight.copy()?, device)?.tracked(None);
            Ok(Variable::new([own, exp_avg?, exp_avg_sq?, average?], weight.dims()))
        };
        Ok(Self { list: initial.iter().map(variable).collect::<Result<_>>()?, flat: Vec::new() })
    }

    pub fn weights(&self) -> impl Iterator<Item = &Tensor> {
        self.list.iter().map(|variable| &variable.weight)
    }

    /// One of the four tensors of each variable, in the order of [`InitialVariable`]. On the CPU
    /// they share the variables' memory, so the next update changes them.
    pub fn to_host(&self, part: usize) -> Result<Vec<HostTensor>> {
        let parts =
            self.list.iter().map(|it| [&it.weight, &it.exp_avg, &it.exp_avg_sq, &it.average]);
        self.in_checkpoint_shapes(&Vec::from_iter(parts.map(|parts| parts[part])))
    }

    /// Brings a tensor for each variable to main memory.
    pub fn in_checkpoint_shapes(&self, tensors: &[&Tensor]) -> Result<Vec<HostTensor>> {
        let (cpu, dims) = (&candle_core::Device::Cpu, self.list.iter().map(|it| &it.dims[..]));
        if self.flat.is_empty() {
            let reshape = |(it, dims): (&&Tensor, _)| Ok(it.candle()?.reshape(dims)?);
            return tensors.iter().zip(dims).map(reshape).collect();
        }
        let all = download_all(tensors.iter().copied())?.into_iter().zip(dims);
        all.map(|(values, dims)| Ok(HostTensor::from_vec(values, dims, cpu)?)).collect()
    }

    /// `gradients` are those that the last backward pass found, one for each weight. Returns their
    /// squared norm, `[1, 1]`. If that is not finite, nothing changes.
    pub fn update(&mut self, gradients: &[Tensor], step: AdamStep) -> Result<Tensor> {
        let Some(first) = gradients.first() else { mismatch!("nothing is trained") };
        if first.on_gpu().is_some() {
            // The backward pass has left the gradients in the flat buffers.
            return FlatBuffers::update(&self.flat, step);
        }
        let squares = gradients.iter().map(cpu::adam::norm_of).sum::<Result<f64>>()?;
        if (squares as f32).is_finite() {
            let scale = (step.max_norm / squares.sqrt() as f32).min(1.0);
            for (variable, gradient) in self.list.iter_mut().zip(gradients) {
                cpu::adam::update(variable, gradient, scale, step)?;
            }
        }
        Tensor::new(vec![squares as f32], 1, &first.device())
    }
}
