//! The GPU back end. Weights, activations, caches, gradients and the optimiser's state stay on the
//! device, and the host waits only when it downloads something.
//!
//! ```text
//! launches/      which kernels each operation launches, with what arguments
//! kernels/       their Slang source; `scripts/build-kernels` compiles it into generated/
//! kernel_table   each kernel's arguments, as a Rust struct
//! this file      counts the work, and paces background threads
//! memory         a pool of buffers
//! driver         the five things that a driver does; `wgpu/` and `cuda.rs` implement it
//! visibility     which GPUs a scheduler has granted
//! ```
//!
//! Everything above the driver is shared, so a software Vulkan driver tests nearly all that CUDA
//! runs. All threads use one queue, which runs in order. A buffer can therefore be reused as soon
//! as the host drops it, although kernels that read it may not have run yet.

#[cfg(not(target_arch = "wasm32"))]
pub mod cuda;
mod driver;
mod flat_buffers;
pub mod idle;
mod kernel_table;
pub mod launches;
mod memory;
#[cfg(test)]
pub mod tests;
pub mod visibility;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use driver::{Driver, Kernel, Workload};
pub use flat_buffers::FlatBuffers;
use memory::Pool;
pub use memory::Slice;
use tracing::info_span;
use web_time::{Duration, Instant};

use super::preemption::{is_background, yield_point};
use crate::Result;

/// False in the web build, which computes on the CPU. Branches that test this let the compiler drop
/// the GPU code there.
pub const IS_BUILT: bool = cfg!(not(target_arch = "wasm32"));

/// How much work a background thread queues before it waits, so that a frame can be drawn between.
const BACKGROUND_SLICE: Duration = Duration::from_millis(4);
const MOST_LAUNCHES_PER_SLICE: usize = 256;

/// The work that has been issued to a GPU.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub launches: u64,
    /// How often the host has waited for the queue to empty.
    pub waits: u64,
    /// Uploads, downloads and the kernels' scalar arguments, without any padding that a driver adds.
    pub bytes: u64,
}

impl Counts {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            launches: self.launches - earlier.launches,
            waits: self.waits - earlier.waits,
            bytes: self.bytes - earlier.bytes,
        }
    }
}

/// How many launches fill [`BACKGROUND_SLICE`]. It adapts to the device, and changes no result.
struct Pacing {
    allowed: usize,
    launched: usize,
    since: Instant,
}

pub struct Gpu {
    name: String,
    driver: Box<dyn Driver>,
    pool: Mutex<Pool>,
    counts: Mutex<Counts>,
    pacing: Mutex<Pacing>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    fn new(name: String, driver: impl Driver + 'static) -> Arc<Self> {
        Arc::new(Self {
            name,
            driver: Box::new(driver),
            pool: Mutex::default(),
            counts: Mutex::default(),
            pacing: Mutex::new(Pacing { allowed: 1, launched: 0, since: Instant::now() }),
        })
    }

    /// Such as "wgpu (Intel Arc A770)".
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn counts(&self) -> Counts {
        *lock(&self.counts)
    }

    /// New memory that holds `values`, which are `f32` or `u32`.
    pub fn upload<T: bytemuck::Pod>(self: &Arc<Self>, values: &[T]) -> Result<Slice> {
        let _span = info_span!("upload").entered();
        let words: &[u32] = bytemuck::cast_slice(values);
        let slice = self.allocate(words.len())?;
        lock(&self.counts).bytes += 4 * words.len() as u64;
        self.driver.upload(slice.binding(), words)?;
        Ok(slice)
    }

    pub fn filled(self: &Arc<Self>, value: f32, count: usize) -> Result<Slice> {
        let slice = self.allocate(count)?;
        launches::fill(value, &slice)?;
        Ok(slice)
    }

    /// Waits for all work so far, and returns the values of `slices`.
    pub fn download(&self, slices: &[&Slice]) -> Result<Vec<Vec<f32>>> {
        let _span = info_span!("wait for the GPU").entered();
        let bindings = Vec::from_iter(slices.iter().map(|slice| slice.binding()));
        let mut counts = lock(&self.counts);
        counts.waits += 1;
        counts.bytes += bindings.iter().map(|binding| 4 * binding.len as u64).sum::<u64>();
        drop(counts);
        let values = self.driver.download(&bindings);
        self.free_idle_buffers();
        values
    }

    /// Queues `groups` workgroups of a kernel, which read each buffer once, or `reads` words if that
    /// is more.
    fn launch(
        &self,
        kernel: &'static Kernel,
        scalars: &[u32],
        buffers: &[&Slice],
        groups: usize,
        reads: u64,
    ) -> Result<()> {
        yield_point();
        let _span = info_span!("launch", op = kernel.name).entered();
        let mut counts = lock(&self.counts);
        counts.launches += 1;
        counts.bytes += 4 * scalars.len() as u64;
        drop(counts);
        let bindings = Vec::from_iter(buffers.iter().map(|slice| slice.binding()));
        let reads = reads.max(bindings.iter().map(|binding| binding.len as u64).sum());
        self.driver.launch(kernel, scalars, &bindings, Workload { groups, reads })?;
        if is_background() { self.pace() } else { Ok(()) }
    }

    fn pace(&self) -> Result<()> {
        let mut pacing = lock(&self.pacing);
        if pacing.launched == 0 {
            pacing.since = Instant::now();
        }
        pacing.launched += 1;
        if pacing.launched < pacing.allowed {
            return Ok(());
        }
        pacing.launched = 0;
        self.download(&[])?;
        let taken = pacing.since.elapsed();
        if taken < BACKGROUND_SLICE {
            pacing.allowed =
                (pacing.allowed + pacing.allowed.div_ceil(4)).min(MOST_LAUNCHES_PER_SLICE);
        } else if taken > 2 * BACKGROUND_SLICE {
            pacing.allowed = pacing.allowed.div_ceil(2);
        }
        Ok(())
    }
}
