//! Tensors, and operations on them with their gradients: matmul, attention, layer norm, dropout,
//! losses and Adam. Models are written against this crate alone, and so run on every device.
//!
//! Each operation has a file here that checks its shapes and says what it computes. [`op`] is the
//! interface that the back ends implement for it:
//!
//! - [`cpu`]: SIMD kernels over slices.
//! - [`gpu`]: one set of GPU kernels, behind a driver for wgpu and one for CUDA.
//!
//! Activations are always matrices, `[rows, width]`, with the sentences of a batch concatenated and
//! no padding. All `unsafe` code of the kernels and drivers is in this crate.

/// Returns the error for tensors that do not fit an operation, which is always a bug of the caller.
macro_rules! mismatch {
    ($($format:tt)*) => {
        return Err($crate::Error::tensor_bug(format_args!($($format)*)))
    };
}

mod adam;
mod additive_attention;
pub mod advice;
mod attention;
mod convolution;
mod cpu;
mod device;
mod dropout;
mod elementwise;
mod error;
mod frozen;
mod gpu;
mod indexing;
mod linear;
mod losses;
mod lstm;
mod named;
mod norm;
mod op;
mod preemption;
pub mod random;
mod rotary;
mod tape;
mod tensor;
pub mod testing;
#[cfg(test)]
mod tests;
mod tokens;
mod workers;

pub use adam::{AdamStep, InitialVariable, Variables};
pub use additive_attention::{RegionRanges, additive_attention, additive_weights};
pub use attention::{Activation, Heads, Partner, Span, Spans};
pub use convolution::{Convolution, SlidingWindow, max_pool};
pub use cpu::{best_tokens, squared_norm};
pub use device::{Device, DeviceChoice, Graphics, WeakDevice};
pub use dropout::{DropoutRng, Mask, dropout};
pub use elementwise::{Function, swiglu};
pub use error::{Error, InFile, Result, escape_controls, first_line};
pub use gpu::Counts;
pub use indexing::{Axis, RowCache, concatenate};
pub use linear::{Epilogue, Linear, Nonlinearity};
pub use losses::{cross_entropy, kl_divergence};
pub use lstm::lstm_gates;
pub use named::Named;
pub use norm::{LayerNorm, NormKind};
pub use preemption::{YieldHook, mark_as_background, preemptible_workers};
pub use rotary::Rotary;
pub use tape::differentiate;
pub use tensor::{HostTensor, Tensor, download_all, with_values};
pub use tokens::{
    Choice, choices, log_softmax, mix_log_probabilities, penalise, pick, sample, top_k,
};
pub use workers::{on_spinning_workers, on_worker};
