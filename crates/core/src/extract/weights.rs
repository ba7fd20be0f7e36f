//! Loads the extractor's layers from a safetensors file with PyTorch's names, checking every
//! tensor's shape.

use std::path::Path;

use boustro_ops::{
    Convolution, Device, HostTensor, LayerNorm, Linear, NormKind, SlidingWindow, Tensor,
};
use candle_core::DType;
use candle_nn::{VarBuilder, init::ZERO};
use safetensors::{Dtype, SafeTensors};

pub(super) use crate::model::Parameters as Weights;
use crate::{Error, Result, files::Bytes};

const REMEDY: &str =
    "Delete it and run `boustro get extractor`, with --out for a folder of your own";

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

    /// All its tensors, for layers on `device`.
    pub(super) fn root<'a>(&'a self, device: &'a Device) -> Result<Weights<'a>> {
        let builder =
            VarBuilder::from_slice_safetensors(&self.0, DType::F32, &candle_core::Device::Cpu)?;
        Ok(Weights::new(builder, another_model, device))
    }
}

/// The layers of a trained network, under PyTorch's names.
impl Weights<'_> {
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        self.get(shape, name, ZERO)
    }

    pub fn host_tensor(&self, name: &str, shape: &[usize]) -> Result<HostTensor> {
        self.on_host(shape, name, ZERO)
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
        let weight = layer.host_tensor("weight", &[outputs, inputs, window.size, window.size])?;
        Convolution::new(&weight, &layer.host_tensor("bias", &[outputs])?, window, self.device)
    }

    pub fn norm(&self, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
        let [gain, shift] = ["weight", "bias"].map(|part| self.at(name).tensor(part, &[width]));
        Ok(LayerNorm::new(NormKind::Standard { epsilon }, gain?, shift?))
    }
}
