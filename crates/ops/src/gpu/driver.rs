//! What a GPU driver does: allocate, upload, launch, and download after waiting.

use std::fmt::Display;

use crate::{Error, Result};

/// A driver's own name for one of its buffers.
pub type BufferId = u64;

/// A part of a buffer, in 32-bit words. It starts at a multiple of [`ALIGNMENT`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Binding {
    pub buffer: BufferId,
    pub offset: usize,
    pub len: usize,
}

/// WebGPU binds storage at multiples of 256 bytes.
pub const ALIGNMENT: usize = 64;

/// A kernel's compiled forms, and the arguments that it takes, in order.
#[cfg_attr(
    any(target_arch = "wasm32", not(feature = "wgpu")),
    allow(dead_code, reason = "each driver reads only its own form")
)]
pub struct Kernel {
    pub name: &'static str,
    #[cfg(any(test, feature = "wgpu"))]
    pub wgsl: &'static str,
    pub ptx: &'static str,
    /// In a workgroup.
    pub threads: u32,
    /// The names and WGSL types of its scalars, which tests compare with the compiled forms.
    #[cfg(test)]
    pub scalars: &'static [(&'static str, &'static str)],
    /// The names of the buffers that it reads, and of those that it writes.
    pub reads: &'static [&'static str],
    pub writes: &'static [&'static str],
}

/// The size of a launch.
#[derive(Clone, Copy)]
#[cfg_attr(
    any(target_arch = "wasm32", not(feature = "wgpu")),
    allow(dead_code, reason = "only wgpu limits the work of a launch")
)]
pub struct Workload {
    pub groups: usize,
    /// About how many words all the workgroups read, as a measure of how long they take.
    pub reads: u64,
}

/// Calls from all threads take effect in the order in which they are made.
pub trait Driver: Send + Sync {
    /// The most words that one buffer can hold.
    fn largest_buffer(&self) -> usize;

    /// A buffer of `len` words, with any content.
    fn allocate(&self, len: usize) -> Result<BufferId>;

    fn free(&self, buffer: BufferId);

    fn upload(&self, to: Binding, words: &[u32]) -> Result<()>;

    /// Queues a kernel, without waiting. `buffers` are those read and then those written. Before the
    /// `scalars`, the driver passes `first_group`, which lets it launch the workgroups in parts.
    fn launch(
        &self,
        kernel: &'static Kernel,
        scalars: &[u32],
        buffers: &[Binding],
        workload: Workload,
    ) -> Result<()>;

    /// Waits for everything that is queued, and then reads `from`, which may be empty.
    fn download(&self, from: &[Binding]) -> Result<Vec<Vec<f32>>>;
}

/// The error for a driver's failure, such as a lost device.
pub fn gpu_failure(cause: impl Display) -> Error {
    Error::new(
        format!(
            "the GPU failed ({})",
            cause.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
        ),
        format!(
            "Start again, or {}. A training run continues from its last checkpoint {}",
            crate::advice::USE_CPU,
            crate::advice::RESUME
        ),
    )
}
