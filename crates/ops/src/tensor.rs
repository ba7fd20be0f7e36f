//! [`Tensor`], a handle to a matrix of 32-bit floats on some device, and the ways to read one.

use std::{
    cell::RefCell,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use candle_core::{CpuStorage, InplaceOp1, Layout, Storage};

use super::{
    Device,
    gpu::{self, Slice},
};
use crate::Result;

/// A tensor of any rank in main memory, as checkpoints hold them.
pub type HostTensor = candle_core::Tensor;

/// A row-major `[rows, columns]` matrix. A weight vector is one row. Clones share their values.
#[derive(Clone)]
pub struct Tensor {
    shape: [usize; 2],
    pub(super) data: Data,
    /// Only if it needs a gradient.
    pub(super) node: Option<Node>,
}

#[derive(Clone)]
pub(super) enum Data {
    /// Contiguous, and of the tensor's shape.
    Cpu(candle_core::Tensor),
    Gpu(Slice),
}

/// A tensor's identity on the tape.
#[derive(Clone)]
pub(super) struct Node {
    pub id: u64,
    /// Where a weight's gradient must end up on a GPU: its part of the optimiser's flat buffer.
    pub gradient_slice: Option<Slice>,
}

impl Tensor {
    /// Puts `values`, in rows of `columns`, on `device`.
    pub fn new(values: Vec<f32>, columns: usize, device: &Device) -> Result<Self> {
        if values.is_empty() || !values.len().is_multiple_of(columns) {
            mismatch!("{} values are not rows of {columns}", values.len());
        }
        let shape = [values.len() / columns, columns];
        let data = match device {
            Device::Gpu(gpu) if gpu::IS_BUILT => Data::Gpu(gpu.upload(&values)?),
            _ => Data::Cpu(HostTensor::from_vec(values, &shape, &candle_core::Device::Cpu)?),
        };
        Ok(Self::of_data(data, shape))
    }

    /// `host` on `device`, with its last dimension as the columns. The CPU shares its memory.
    pub fn from_host(host: &HostTensor, device: &Device) -> Result<Self> {
        let columns = host.dims().last().copied().unwrap_or(1);
        if host.elem_count() == 0 {
            mismatch!("a tensor {:?} is empty", host.shape());
        }
        let shape = [host.elem_count() / columns, columns];
        let host = host.reshape(&shape)?;
        let data = match device {
            Device::Gpu(gpu) if gpu::IS_BUILT => {
                Data::Gpu(with_values(&host, |values| gpu.upload(values))??)
            }
            _ => Data::Cpu(host),
        };
        Ok(Self::of_data(data, shape))
    }

    pub fn zeros(shape: [usize; 2], device: &Device) -> Result<Self> {
        Self::filled(0.0, shape, device)
    }

    pub(super) fn filled(value: f32, shape: [usize; 2], device: &Device) -> Result<Self> {
        let count = shape[0] * shape[1];
        match device {
            Device::Gpu(gpu) if gpu::IS_BUILT => {
                Ok(Self::of_data(Data::Gpu(gpu.filled(value, count)?), shape))
            }
            _ => Self::new(vec![value; count], shape[1], device),
        }
    }

    pub(super) fn of_data(data: Data, shape: [usize; 2]) -> Self {
        Self { shape, data, node: None }
    }

    /// The same values as a new node of the tape.
    pub(super) fn tracked(self, gradient_slice: Option<Slice>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { node: Some(Node { id: NEXT_ID.fetch_add(1, Relaxed), gradient_slice }), ..self }
    }

    /// The same values as a constant, through which no gradient passes.
    pub fn detach(&self) -> Self {
        Self::of_data(self.data.clone(), self.shape)
    }

    pub fn requires_grad(&self) -> bool {
        self.node.is_some()
    }

    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub fn columns(&self) -> usize {
        self.shape[1]
    }

    pub fn element_count(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    pub fn device(&self) -> Device {
        match &self.data {
            Data::Cpu(_) => Device::Cpu,
            Data::Gpu(slice) => Device::Gpu(slice.gpu().clone()),
        }
    }

    /// The values, row by row. This waits for a GPU; [`download_all`] waits once for many tensors.
    pub fn download(&self) -> Result<Vec<f32>> {
        Ok(download_all([self])?.remove(0))
    }

    pub(super) fn on_gpu(&self) -> Option<&Slice> {
        match &self.data {
            Data::Gpu(slice) if gpu::IS_BUILT => Some(slice),
            _ => None,
        }
    }

    /// The candle tensor that holds the values on the CPU.
    pub(super) fn candle(&self) -> Result<&candle_core::Tensor> {
        match &self.data {
            Data::Cpu(tensor) => Ok(tensor),
            Data::Gpu(_) => mismatch!("the tensors are on different devices"),
        }
    }

    /// Changes the values in place, for every clone. Fails for a tensor on a GPU.
    pub(super) fn modify(&self, mut change: impl FnMut(&mut [f32]) -> Result<()>) -> Result<()> {
        let tensor = self.candle()?;
        let mut outcome = Ok(());
        tensor
            .inplace_op1(&InPlace(RefCell::new(|values: &mut [f32]| outcome = change(values))))?;
        outcome
    }
}

/// The values of each tensor. All must be on one device, which is waited for once.
pub fn download_all<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Result<Vec<Vec<f32>>> {
    let tensors = Vec::from_iter(tensors);
    match tensors.first().and_then(|first| first.on_gpu()) {
        Some(first) => first.gpu().download(&slices(&tensors)?),
        None => with_all_values(&tensors, |all| all.iter().map(|values| values.to_vec()).collect()),
    }
}

/// The GPU memory of `tensors`, which must all be on one GPU.
pub(super) fn slices<'a>(tensors: &[&'a Tensor]) -> Result<Vec<&'a Slice>> {
    let slices: Option<Vec<_>> = tensors.iter().map(|tensor| tensor.on_gpu()).collect();
    match slices {
        Some(slices) if slices.iter().all(|slice| slice.shares_gpu_with(slices[0])) => Ok(slices),
        _ => mismatch!("the tensors are on different devices"),
    }
}

/// Calls `work` with the values of each tensor. On the CPU they are borrowed.
pub(super) fn with_all_values<T>(
    tensors: &[&Tensor],
    work: impl FnOnce(&[&[f32]]) -> T,
) -> Result<T> {
    let hosts = tensors.iter().map(|tensor| tensor.candle()).collect::<Result<Vec<_>>>()?;
    let guards = Vec::from_iter(hosts.into_iter().map(HostTensor::storage_and_layout));
    let values = guards.iter().map(|(storage, layout)| floats(storage, layout));
    Ok(work(&values.collect::<Result<Vec<_>>>()?))
}

/// Calls `work` with the values of a checkpoint's tensor.
pub fn with_values<T>(tensor: &HostTensor, work: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    Ok(work(floats(&storage, layout)?))
}

fn floats<'a>(storage: &'a Storage, layout: &Layout) -> Result<&'a [f32]> {
    match (storage, layout.contiguous_offsets()) {
        (Storage::Cpu(storage), Some((start, end))) => Ok(&storage.as_slice()?[start..end]),
        _ => mismatch!("the tensor is not contiguous in main memory"),
    }
}

/// Wraps a closure as an `InplaceOp1`, which is candle's only way to write to a tensor's values.
struct InPlace<F>(RefCell<F>);

impl<F: FnMut(&mut [f32])> InplaceOp1 for InPlace<F> {
    fn name(&self) -> &'static str {
        "modify"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> candle_core::Result<()> {
        match (storage, layout.contiguous_offsets()) {
            (CpuStorage::F32(values), Some((start, end))) => {
                self.0.borrow_mut()(&mut values[start..end]);
                Ok(())
            }
            _ => candle_core::bail!("only contiguous f32 tensors can be changed in place"),
        }
    }
}
