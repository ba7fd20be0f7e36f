//! Supplies a network's parameters by name, either from a checkpoint or from a seeded random
//! initialisation.

use std::{cell::RefCell, collections::BTreeMap};

use boustro_ops::{Device, HostTensor, Linear, Tensor, random::generator, with_values};
use rand::Rng;
use rand_distr::StandardNormal;

use super::ModelCard;
use crate::{Error, Result};

/// A network's tensors by name, in main memory.
pub type Tensors = BTreeMap<String, HostTensor>;
/// Tensors by name that are on the network's device already, such as the weights in training.
pub type DeviceTensors = BTreeMap<String, Tensor>;

/// How an untrained model's tensor is drawn.
#[derive(Clone, Copy)]
pub(super) enum Init {
    Constant(f32),
    /// A square matrix with this on its diagonal.
    Diagonal(f32),
    /// Uniform in `±bound`.
    Uniform {
        bound: f64,
    },
    Normal {
        deviation: f64,
    },
}

#[derive(Clone, Copy)]
enum Source<'a> {
    /// `on_device` replaces those of `stored` that it names.
    Stored {
        stored: &'a Tensors,
        on_device: &'a DeviceTensors,
    },
    Random {
        seed: u64,
        drawn: &'a RefCell<Tensors>,
    },
}

/// The parameters whose names start with a prefix, and the device that the network will run on.
pub(super) struct Parameters<'a> {
    source: Source<'a>,
    prefix: String,
    pub device: &'a Device,
}

impl<'a> Parameters<'a> {
    pub fn stored(stored: &'a Tensors, on_device: &'a DeviceTensors, device: &'a Device) -> Self {
        Self { source: Source::Stored { stored, on_device }, prefix: String::new(), device }
    }

    /// The parameters whose names continue with `part`.
    pub fn at(&self, part: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{part}.", self.prefix), ..*self }
    }

    pub fn root(&self) -> Self {
        Self { prefix: String::new(), ..*self }
    }

    /// The tensor called `name`, on the device. For an untrained model it is drawn from `init`.
    pub fn get(&self, dims: &[usize], name: &str, init: Init) -> Result<Tensor> {
        let full_name = format!("{}{name}", self.prefix);
        if let Source::Stored { on_device, .. } = self.source
            && let Some(tensor) = on_device.get(&full_name)
        {
            let fits = tensor.element_count() == dims.iter().product::<usize>()
                && dims.last() == Some(&tensor.columns());
            return if fits {
                Ok(tensor.clone())
            } else {
                Err(wrong_shape(&full_name, &tensor.shape(), dims))
            };
        }
        Tensor::from_host(&self.on_host(dims, name, init)?, self.device)
    }

    /// The values of a constant that the host uses.
    pub fn values(&self, dims: &[usize], name: &str, init: Init) -> Result<Vec<f32>> {
        with_values(&self.on_host(dims, name, init)?, <[f32]>::to_vec)
    }

    fn on_host(&self, dims: &[usize], name: &str, init: Init) -> Result<HostTensor> {
        let name = format!("{}{name}", self.prefix);
        match self.source {
            Source::Stored { stored, .. } => match stored.get(&name) {
                Some(tensor) if tensor.dims() == dims => Ok(tensor.clone()),
                Some(tensor) => Err(wrong_shape(&name, tensor.dims(), dims)),
                None => Err(misfit(&format!("there is no tensor {name}"))),
            },
            Source::Random { seed, drawn } => {
                let values = init.draw(dims.iter().product(), seed, &name);
                let tensor = HostTensor::from_vec(values, dims, &candle_core::Device::Cpu)?;
                drawn.borrow_mut().insert(name, tensor.clone());
                Ok(tensor)
            }
        }
    }
}

fn misfit(cause: &str) -> Error {
    Error::new(
        format!("the weights do not fit the model's settings: {cause}"),
        "Check that the files come from the same training run",
    )
}

fn wrong_shape(name: &str, actual: &[usize], wanted: &[usize]) -> Error {
    misfit(&format!("{name} has the shape {actual:?}, not {wanted:?}"))
}

impl Init {
    fn draw(self, count: usize, seed: u64, name: &str) -> Vec<f32> {
        let mut random = generator(seed, name, 0);
        let side = count.isqrt();
        let next = |index: usize| match self {
            Self::Constant(value) => value,
            Self::Diagonal(value) if index.is_multiple_of(side + 1) => value,
            Self::Diagonal(_) => 0.0,
            Self::Uniform { bound } => random.random_range(-bound as f32..bound as f32),
            Self::Normal { deviation } => {
                (deviation * random.sample::<f64, _>(StandardNormal)) as f32
            }
        };
        (0..count).map(next).collect()
    }
}

/// The tensors of an untrained model. Each depends only on the seed and its name.
pub fn initial_tensors(card: &ModelCard, seed: u64) -> Result<Tensors> {
    card.validate()?;
    let (drawn, config) = (RefCell::default(), card.architecture.config());
    let source = Source::Random { seed, drawn: &drawn };
    config.build(card, &Parameters { source, prefix: String::new(), device: &Device::Cpu })?;
    let mut tensors = drawn.into_inner();
    config.adjust_initial_tensors(&mut tensors)?;
    Ok(tensors)
}

pub(super) fn normal(deviation: f64) -> Init {
    Init::Normal { deviation }
}

pub(super) fn xavier(inputs: usize, outputs: usize) -> Init {
    Init::Uniform { bound: (6.0 / (inputs + outputs) as f64).sqrt() }
}

/// Uniform in `±1/√inputs`.
pub(super) fn fan_in(inputs: usize) -> Init {
    Init::Uniform { bound: (inputs as f64).powf(-0.5) }
}

/// A linear layer. `inits` are the initialisations of its weight and its bias.
pub(super) fn linear_from(
    inits: [Init; 2],
    inputs: usize,
    outputs: usize,
    source: &Parameters<'_>,
) -> Result<Linear> {
    let weight = source.get(&[outputs, inputs], "weight", inits[0])?;
    Linear::new(weight, source.get(&[outputs], "bias", inits[1])?)
}
