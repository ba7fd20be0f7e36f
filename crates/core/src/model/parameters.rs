//! Supplies a network's parameters by name, through candle-nn's `VarBuilder`: from a checkpoint, a
//! safetensors file, or a seeded random initialisation.

use std::{collections::BTreeMap, sync::Mutex};

use boustro_ops::{Device, HostTensor, Linear, Tensor, random::generator, with_values};
use candle_core::{DType, Shape};
pub(super) use candle_nn::Init;
use candle_nn::{VarBuilder, var_builder::SimpleBackend};
use rand::Rng;
use rand_distr::StandardNormal;

use super::ModelCard;
use crate::{Error, Result};

/// A network's tensors by name, in main memory.
pub type Tensors = BTreeMap<String, HostTensor>;
/// Tensors by name that are on the network's device already, such as the weights in training.
pub type DeviceTensors = BTreeMap<String, Tensor>;

/// The parameters whose names start with a prefix, and the device that the network will run on.
pub(crate) struct Parameters<'a> {
    builder: VarBuilder<'a>,
    /// These replace the builder's tensors of the same names.
    on_device: Option<&'a DeviceTensors>,
    /// Makes the error for a tensor that is missing or has another shape, given that cause.
    misfit: fn(&str) -> Error,
    pub device: &'a Device,
}

impl<'a> Parameters<'a> {
    pub fn new(builder: VarBuilder<'a>, misfit: fn(&str) -> Error, device: &'a Device) -> Self {
        Self { builder, on_device: None, misfit, device }
    }

    pub fn stored(stored: &Tensors, on_device: &'a DeviceTensors, device: &'a Device) -> Self {
        let tensors = stored.clone().into_iter().collect();
        let builder = VarBuilder::from_tensors(tensors, DType::F32, &candle_core::Device::Cpu);
        Self { on_device: Some(on_device), ..Self::new(builder, checkpoint_misfit, device) }
    }

    /// The parameters whose names continue with `part`.
    pub fn at(&self, part: impl std::fmt::Display) -> Self {
        Self { builder: self.builder.pp(part), ..*self }
    }

    pub fn root(&self) -> Self {
        Self { builder: self.builder.root(), ..*self }
    }

    /// The tensor called `name`, on the device. For an untrained model it is drawn from `init`.
    pub fn get(&self, dims: &[usize], name: &str, init: Init) -> Result<Tensor> {
        let full_name = self.builder.pp(name).prefix();
        let Some(tensor) = self.on_device.and_then(|tensors| tensors.get(&full_name)) else {
            return Tensor::from_host(&self.on_host(dims, name, init)?, self.device);
        };
        let fits = tensor.element_count() == dims.iter().product::<usize>()
            && dims.last() == Some(&tensor.columns());
        if fits {
            Ok(tensor.clone())
        } else {
            Err(self.wrong_shape(&full_name, &tensor.shape(), dims))
        }
    }

    fn is_on_device(&self, name: &str) -> bool {
        self.on_device.is_some_and(|tensors| tensors.contains_key(&self.builder.pp(name).prefix()))
    }

    /// The values of a constant that the host uses.
    pub fn values(&self, dims: &[usize], name: &str, init: Init) -> Result<Vec<f32>> {
        with_values(&self.on_host(dims, name, init)?, <[f32]>::to_vec)
    }

    /// [`Self::get`], in main memory.
    pub fn on_host(&self, dims: &[usize], name: &str, init: Init) -> Result<HostTensor> {
        self.builder.get_with_hints(dims, name, init).map_err(|_| {
            let full_name = self.builder.pp(name).prefix();
            match self.builder.get_unchecked(name) {
                Ok(tensor) => self.wrong_shape(&full_name, tensor.dims(), dims),
                Err(_) => (self.misfit)(&format!("there is no tensor {full_name}")),
            }
        })
    }

    fn wrong_shape(&self, name: &str, actual: &[usize], wanted: &[usize]) -> Error {
        (self.misfit)(&format!("{name} has the shape {actual:?}, not {wanted:?}"))
    }
}

fn checkpoint_misfit(cause: &str) -> Error {
    Error::new(
        format!("the weights do not fit the model's settings: {cause}"),
        "Check that the files come from the same training run",
    )
}

/// Draws each tensor that is asked for, and keeps it. Unlike with candle's own initialisation, a
/// tensor depends only on the seed and its name.
struct Seeded<'a> {
    seed: u64,
    drawn: &'a Mutex<Tensors>,
}

impl SimpleBackend for Seeded<'_> {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        init: Init,
        _: DType,
        device: &candle_core::Device,
    ) -> candle_core::Result<HostTensor> {
        let (mut random, count) = (generator(self.seed, name, 0), shape.elem_count());
        let values: Vec<f32> = match init {
            Init::Const(value) => vec![value as f32; count],
            Init::Uniform { lo, up } => {
                (0..count).map(|_| random.random_range(lo as f32..up as f32)).collect()
            }
            Init::Randn { mean, stdev } => (0..count)
                .map(|_| (mean + stdev * random.sample::<f64, _>(StandardNormal)) as f32)
                .collect(),
            Init::Kaiming { .. } => candle_core::bail!("no network is initialised in that way"),
        };
        let tensor = HostTensor::from_vec(values, shape, device)?;
        self.drawn
            .lock()
            .expect("no thread panics with it")
            .insert(name.to_owned(), tensor.clone());
        Ok(tensor)
    }

    fn get_unchecked(
        &self,
        name: &str,
        _: DType,
        _: &candle_core::Device,
    ) -> candle_core::Result<HostTensor> {
        candle_core::bail!("{name} cannot be drawn without its shape")
    }

    fn contains_tensor(&self, _: &str) -> bool {
        true
    }
}

/// The tensors of an untrained model.
pub fn initial_tensors(card: &ModelCard, seed: u64) -> Result<Tensors> {
    card.validate()?;
    let (drawn, config) = (Mutex::default(), card.architecture.config());
    let builder = VarBuilder::from_backend(
        Box::new(Seeded { seed, drawn: &drawn }),
        DType::F32,
        candle_core::Device::Cpu,
    );
    config.build(card, &Parameters::new(builder, checkpoint_misfit, &Device::Cpu))?;
    let mut tensors = drawn.into_inner().expect("no thread panics with it");
    config.adjust_initial_tensors(&mut tensors)?;
    Ok(tensors)
}

pub(super) fn normal(stdev: f64) -> Init {
    Init::Randn { mean: 0.0, stdev }
}

fn uniform(bound: f64) -> Init {
    Init::Uniform { lo: -bound, up: bound }
}

pub(super) fn xavier(inputs: usize, outputs: usize) -> Init {
    uniform((6.0 / (inputs + outputs) as f64).sqrt())
}

/// Uniform in `±1/√inputs`.
pub(super) fn fan_in(inputs: usize) -> Init {
    uniform((inputs as f64).powf(-0.5))
}

/// A linear layer. `inits` are the initialisations of its weight and its bias.
pub(super) fn linear_from(
    inits: [Init; 2],
    inputs: usize,
    outputs: usize,
    source: &Parameters<'_>,
) -> Result<Linear> {
    let dims = [outputs, inputs];
    if source.is_on_device("weight") || source.is_on_device("bias") {
        let weight = source.get(&dims, "weight", inits[0])?;
        return Linear::new(weight, source.get(&[outputs], "bias", inits[1])?);
    }
    let weight = source.on_host(&dims, "weight", inits[0])?;
    Linear::frozen(&weight, Some(&source.on_host(&[outputs], "bias", inits[1])?), source.device)
}

pub(super) fn linear_without_bias(
    init: Init,
    inputs: usize,
    outputs: usize,
    source: &Parameters<'_>,
) -> Result<Linear> {
    let dims = [outputs, inputs];
    if source.is_on_device("weight") {
        return Linear::without_bias(source.get(&dims, "weight", init)?);
    }
    Linear::frozen(&source.on_host(&dims, "weight", init)?, None, source.device)
}

#[cfg(test)]
mod tests {
    use boustro_ops::testing::idle_gpu;

    use crate::checkpoint::{Checkpoint, bundled_names};

    #[test]
    fn the_linear_layers_of_every_bundled_model_keep_their_8_bits() {
        for name in bundled_names() {
            let uploaded = |has_8_bits: bool| {
                let mut checkpoint = Checkpoint::open(name.as_ref()).unwrap();
                if !has_8_bits {
                    checkpoint.tensors.values_mut().for_each(|it| *it = it.sin().unwrap());
                }
                let device = idle_gpu();
                checkpoint.into_model(&device).unwrap();
                device.counts().unwrap().bytes as usize
            };
            // A weight saves three bytes, and each of its rows takes four for its multiplier.
            let tensors = Checkpoint::open(name.as_ref()).unwrap().tensors;
            let weights = tensors.iter().filter(|(name, _)| name.ends_with(".weight"));
            let saved: usize = weights.map(|(_, it)| 3 * it.elem_count() - 4 * it.dims()[0]).sum();
            assert_eq!(uploaded(false) - uploaded(true), saved, "{name}");
        }
    }
}
