//! Loads an extractor's layers from safetensors files with PyTorch's names, checking every
//! tensor's shape.

use std::path::Path;

use boustro_ops::{
    Convolution, Device, HostTensor, LayerNorm, Linear, NormKind, SlidingWindow, Tensor,
};
use candle_core::DType;
use candle_nn::{VarBuilder, init::ZERO};
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Result, files::Bytes, model::Parameters};

const REMEDY: &str =
    "Delete it and run `boustro get extractor`, or `boustro get extractor --out DIR`";

pub struct WeightFile(Bytes);

fn another_model(cause: &str) -> Error {
    Error::new(format!("this is another model: {cause}"), REMEDY)
}

impl WeightFile {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = crate::files::roots::unconfined(|| Bytes::open(path))?;
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|error| {
            let cause = if bytes.starts_with(b"version https://git-lfs") {
                "this is a Git LFS pointer, not the weights".to_owned()
            } else {
                format!("these weights are damaged or incomplete ({error})")
            };
            Error::new(cause, REMEDY).in_file(path)
        })?;
        // Rounded weights would give other features than those that the models were trained on.
        if header.tensors().values().any(|info| !matches!(info.dtype, Dtype::F32 | Dtype::I64)) {
            return Err(another_model("its weights are not float32").in_file(path));
        }
        Ok(Self(bytes))
    }

    /// Builds a network from its tensors.
    pub fn build<T>(
        &self,
        device: &Device,
        build: impl FnOnce(&Weights<'_>) -> Result<T>,
    ) -> Result<T> {
        let builder =
            VarBuilder::from_slice_safetensors(&self.0, DType::F32, &candle_core::Device::Cpu)?;
        let parameters = Parameters::new(builder, another_model, device);
        build(&Weights::new(&|name, shape| parameters.on_host(shape, name, ZERO), device))
    }
}

/// Gives the tensor of a name and a shape, in its stored type.
type Read<'a> = &'a dyn Fn(&str, &[usize]) -> Result<HostTensor>;

/// The layers of a trained network whose names start with a prefix.
pub struct Weights<'a> {
    read: Read<'a>,
    prefix: String,
    pub device: &'a Device,
}

impl<'a> Weights<'a> {
    pub fn new(read: Read<'a>, device: &'a Device) -> Self {
        Self { read, prefix: String::new(), device }
    }

    /// The layers whose names continue with `part`.
    pub fn at(&self, part: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{part}.", self.prefix), ..*self }
    }

    pub fn stored(&self, name: &str, shape: &[usize]) -> Result<HostTensor> {
        (self.read)(&format!("{}{name}", self.prefix), shape)
    }

    pub fn host_tensor(&self, name: &str, shape: &[usize]) -> Result<HostTensor> {
        Ok(self.stored(name, shape)?.to_dtype(DType::F32)?)
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        Tensor::from_host(&self.host_tensor(name, shape)?, self.device)
    }

    pub fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let layer = self.at(name);
        let bias = layer.host_tensor("bias", &[outputs])?;
        Linear::frozen(&layer.stored("weight", &[outputs, inputs])?, Some(&bias), self.device)
    }

    pub fn convolution(
        &self,
        name: &str,
        [inputs, outputs]: [usize; 2],
        window: SlidingWindow,
    ) -> Result<Convolution> {
        let layer = self.at(name);
        let weight = layer.host_tensor("weight", &[outputs, inputs, window.size, window.size])?;
        Convolution::new(&weight, &layer.host_tensor("bias", &[outputs])?, window, self.device)
    }

    pub fn norm(&self, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
        let [gain, shift] = ["weight", "bias"].map(|part| self.at(name).tensor(part, &[width]));
        Ok(LayerNorm::new(NormKind::Standard { epsilon }, gain?, shift?))
    }
}
