//! A constant weight in the type that it was stored in. Decoding is limited by how fast it can read
//! the weights, so they stay narrow in memory, and the matmul widens them.

use std::{borrow::Cow, sync::Arc};

use candle_core::{CpuStorage, Storage};
use half::{bf16, f16};

use super::{
    Device, HostTensor,
    cpu::{PackedLinear, exact_int8},
    gpu::{self, launches::GpuLinear},
    linear::LinearWeights,
};
use crate::Result;

/// The values of a weight, `[outputs, inputs]`.
pub(super) enum StoredWeight<'a> {
    F32(&'a [f32]),
    Bf16(&'a [bf16]),
    /// All are finite.
    F16(Cow<'a, [f16]>),
    /// Whole numbers, and a multiplier for each row.
    Int8(Vec<i8>, Vec<f32>),
}

impl<'a> StoredWeight<'a> {
    /// The narrowest type that holds every one of `values` exactly. A checkpoint's tensors have 32
    /// bits while they can be trained or edited, and this finds the type that their file had.
    pub fn narrowest(values: &'a [f32], inputs: usize) -> Self {
        if let Some((whole_numbers, scales)) = exact_int8(values, inputs) {
            return Self::Int8(whole_numbers, scales);
        }
        let halved = |&value: &f32| {
            Some(f16::from_f32(value)).filter(|half| half.is_finite() && half.to_f32() == value)
        };
        let halves: Option<Vec<f16>> = values.iter().map(halved).collect();
        halves.map_or(Self::F32(values), |halves| Self::F16(halves.into()))
    }
}

impl LinearWeights {
    /// `weight` is a matrix, and `bias` has a value for each of its rows.
    pub(super) fn frozen(weight: &HostTensor, bias: &[f32], device: &Device) -> Result<Self> {
        let weight = weight.contiguous()?;
        let (storage, layout) = weight.storage_and_layout();
        let (Storage::Cpu(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets())
        else {
            mismatch!("the weight is not contiguous in main memory");
        };
        let widened: Vec<f32>;
        let stored = match storage {
            CpuStorage::F32(all) => StoredWeight::narrowest(&all[start..end], weight.dim(1)?),
            CpuStorage::BF16(all) => StoredWeight::Bf16(&all[start..end]),
            CpuStorage::F16(all) if all[start..end].iter().all(|value| value.is_finite()) => {
                StoredWeight::F16(all[start..end].into())
            }
            CpuStorage::F16(all) => {
                widened = all[start..end].iter().map(|value| value.to_f32()).collect();
                StoredWeight::F32(&widened)
            }
            _ => mismatch!("a weight cannot have the type {:?}", weight.dtype()),
        };
        Ok(match device {
            Device::Gpu(gpu) if gpu::IS_BUILT => {
                Self::Uploaded(GpuLinear::upload(gpu, &stored, bias)?)
            }
            _ => Self::Packed(Arc::new(PackedLinear::new(stored, bias))),
        })
    }
}
