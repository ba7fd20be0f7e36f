//! Loads the extractor's layers from a safetensors file with PyTorch's names, checking every
//! tensor's shape.

use std::{collections::HashMap, path::Path};

use boustro_ops::{
    Convolution, Device, HostTensor, LayerNorm, Linear, NormKind, SlidingWindow, Tensor,
};
use candle_core::DType;
use safetensors::{Dtype, SafeTensors, tensor::TensorInfo};

use crate::{Error, Result, files::Bytes};

const REMEDY: &str =
    "Delete it and run `boustro get extractor`, with --out for a folder of your own";

pub struct WeightFile {
    bytes: Bytes,
    data_start: usize,
    tensors: HashMap<String, TensorInfo>,
}

/// The tensors whose names start with a prefix.
pub struct Weights<'a> {
    file: &'a WeightFile,
    prefix: String,
    /// Where the layers are built.
    pub device: &'a Device,
}

impl WeightFile {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = crate::files::roots::unconfined(|| Bytes::open(path))?;
        let (header_length, header) = SafeTensors::read_metadata(&bytes).map_err(|error| {
            let cause = if bytes.starts_with(b"version https://git-lfs") {
                "this is a Git LFS pointer, not the weights".to_owned()
            } else {
                format!("these weights are damaged or incomplete ({error})")
            };
            Error::new(cause, REMEDY).in_file(path)
        })?;
        let tensors = header.tensors().into_iter().map(|(name, info)| (name, info.clone()));
        Ok(Self { tensors: tensors.collect(), bytes, data_start: size_of::<u64>() + header_length })
    }

    pub fn root<'a>(&'a self, device: &'a Device) -> Weights<'a> {
        Weights { file: self, prefix: String::new(), device }
    }
}

impl Weights<'_> {
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        Tensor::from_host(&self.on_host(name, shape)?, self.device)
    }

    pub fn on_host(&self, name: &str, shape: &[usize]) -> Result<HostTensor> {
        let name = format!("{}{name}", self.prefix);
        let info = self.file.tensors.get(&name);
        let info = info.filter(|info| info.shape == shape && info.dtype == Dtype::F32);
        let (start, end) = info.map(|info| info.data_offsets).ok_or_else(|| {
            Error::new(
                format!("this is another model: it has no float32 `{name}` {shape:?}"),
                REMEDY,
            )
        })?;
        let bytes = &self.file.bytes[self.file.data_start..][start..end];
        Ok(HostTensor::from_raw_buffer(bytes, DType::F32, shape, &candle_core::Device::Cpu)?)
    }

    pub fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let layer = self.at(name);
        let weight = layer.tensor("weight", &[outputs, inputs])?;
        Linear::new(weight, layer.tensor("bias", &[outputs])?)
    }

    pub fn convolution(
        &self,
        name: &str,
        [inputs, outputs]: [usize; 2],
        window: SlidingWindow,
    ) -> Result<Convolution> {
        let layer = self.at(name);
        let weight = layer.on_host("weight", &[outputs, inputs, window.size, window.size])?;
        Convolution::new(&weight, &layer.on_host("bias", &[outputs])?, window, self.device)
    }

    pub fn norm(&self, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
        let [gain, shift] = ["weight", "bias"].map(|part| self.at(name).tensor(part, &[width]));
        Ok(LayerNorm::new(NormKind::Standard { epsilon }, gain?, shift?))
    }
}
