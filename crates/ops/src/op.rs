//! The interface between an operation and the back ends, like PyTorch's `autograd.Function`.
//!
//! An operation is a struct with its settings. It implements [`CpuOp`] and [`GpuOp`],
//! and [`Op::apply`] runs the one that suits its inputs' device.
//!
//! To add one:
//!
//! 1. In a file of this crate, add a struct that implements [`Op`], and a function that checks the
//!    shapes and calls [`Op::apply`]. `lstm.rs` is a short example.
//! 2. Implement [`CpuOp`] in `cpu`: `forward` and `backward` over `f32` slices.
//! 3. Write its GPU kernels in `gpu/kernels`, run `scripts/build-kernels`, and list them in
//!    `gpu/kernel_table.rs`. Implement [`GpuOp`], which launches them, in `gpu/launches`.
//! 4. Add it to `tests/gradients.rs`, which checks it against finite differences, and to
//!    `tests/devices.rs`. A test fails until every kernel is compared with the CPU.
//! 5. Run `scripts/check-shaders` for DirectX 12 and Metal, and `scripts/test-mock-cuda` for CUDA.

use tracing::info_span;

use super::{
    Tensor,
    gpu::Slice,
    preemption::yield_point,
    tape::{self, Gradients},
    tensor::{Data, slices, with_all_values},
};
use crate::Result;

pub trait CpuOp {
    fn forward(&self, inputs: &[&[f32]]) -> Vec<f32>;

    /// The gradient of each input, given `dy` for the output `y`. That of a constant input may be
    /// empty or missing, and so may that of [`Op::pass_through`].
    fn backward(&self, inputs: &[&[f32]], y: &[f32], dy: &[f32]) -> Vec<Vec<f32>>;
}

pub trait GpuOp {
    /// What the forward pass keeps for the backward pass, besides its inputs and output.
    type Saved: 'static;

    /// Launches the kernels that fill `y`.
    fn launch(&self, inputs: &[&Slice], y: &Slice) -> Result<Self::Saved>;

    fn launch_backward(&self, saved: &Self::Saved, pass: GpuBackward<'_>) -> Result<()>;
}

/// The buffers of one operation's backward pass.
pub struct GpuBackward<'a> {
    pub inputs: &'a [&'a Slice],
    pub y: &'a Slice,
    pub dy: &'a Slice,
    /// Where each input's gradient goes. That of a constant input, and that of
    /// [`Op::pass_through`], may be left unwritten.
    pub d_inputs: &'a [&'a Slice],
}

/// A differentiable operation.
pub trait Op: CpuOp + GpuOp + Sized + 'static {
    /// Its name in profiles.
    const NAME: &str;

    /// The input whose gradient is the output's, unchanged. The tape passes it on without a copy.
    fn pass_through(&self) -> Option<usize> {
        None
    }

    /// Computes the output, of `shape`. If an input needs a gradient, this is put on the tape.
    fn apply(self, inputs: &[&Tensor], shape: [usize; 2]) -> Result<Tensor> {
        yield_point();
        let _span = info_span!("forward", op = Self::NAME).entered();
        let mut saved = None;
        let output = compute(
            inputs,
            shape,
            |inputs| self.forward(inputs),
            |inputs, y| self.launch(inputs, y).map(|kept| saved = Some(kept)),
        )?;
        if !inputs.iter().any(|input| input.requires_grad()) {
            return Ok(output);
        }
        tape::record(inputs, output, move |inputs, y, dy, gradients| {
            yield_point();
            let _span = info_span!("backward", op = Self::NAME).entered();
            let mut d_inputs = match saved {
                Some(saved) => {
                    let launch = |pass: GpuBackward<'_>| self.launch_backward(&saved, pass);
                    gpu_backward(&launch, inputs, [y, dy], gradients)?
                }
                None => cpu_backward(&self, inputs, [y, dy])?,
            };
            d_inputs.resize(inputs.len(), None);
            if let Some(index) = self.pass_through() {
                d_inputs[index] = Some(dy.clone());
            }
            Ok(d_inputs)
        })
    }
}

/// Runs an operation that has no gradient.
pub fn compute(
    inputs: &[&Tensor],
    shape: [usize; 2],
    on_cpu: impl FnOnce(&[&[f32]]) -> Vec<f32>,
    on_gpu: impl FnOnce(&[&Slice], &Slice) -> Result<()>,
) -> Result<Tensor> {
    let Some(first) = inputs[0].on_gpu() else {
        return Tensor::new(with_all_values(inputs, on_cpu)?, shape[1], &inputs[0].device());
    };
    let y = first.gpu().allocate(shape[0] * shape[1])?;
    on_gpu(&slices(inputs)?, &y)?;
    Ok(Tensor::of_data(Data::Gpu(y), shape))
}

fn cpu_backward(
    op: &dyn CpuOp,
    inputs: &[&Tensor],
    [y, dy]: [&Tensor; 2],
) -> Result<Vec<Option<Tensor>>> {
    let computed = with_all_values(&[&[y, dy], inputs].concat(), |values| {
        op.backward(&values[2..], values[0], values[1])
    })?;
    let as_tensor = |(values, input): (Vec<f32>, &&Tensor)| {
        (!values.is_empty()).then(|| Tensor::new(values, input.columns(), &y.device())).transpose()
    };
    computed.into_iter().zip(inputs).map(as_tensor).collect()
}

fn gpu_backward(
    launch: &dyn Fn(GpuBackward<'_>) -> Result<()>,
    inputs: &[&Tensor],
    [y, dy]: [&Tensor; 2],
    gradients: &mut Gradients,
) -> Result<Vec<Option<Tensor>>> {
    let d_inputs = inputs.iter().map(|input| gradients.destination(input));
    let d_inputs = d_inputs.collect::<Result<Vec<_>>>()?;
    let [y, dy] = fixed(&slices(&[y, dy])?);
    let pass = GpuBackward {
        inputs: &slices(inputs)?,
        y,
        dy,
        d_inputs: &slices(&Vec::from_iter(&d_inputs))?,
    };
    launch(pass)?;
    Ok(d_inputs.into_iter().map(Some).collect())
}

/// The first `N` of an operation's inputs, for destructuring.
pub fn fixed<T: Copy, const N: usize>(inputs: &[T]) -> [T; N] {
    std::array::from_fn(|index| inputs[index])
}
