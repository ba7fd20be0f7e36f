//! GPU memory: [`Slice`], and the pool that reuses buffers, since allocating one takes a driver
//! longer than most kernels run.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;
use web_time::{Duration, Instant};

use super::{
    Gpu,
    driver::{ALIGNMENT, Binding, BufferId},
    lock,
};
use crate::{Error, Result};

/// A buffer that has not been used for this long goes back to the driver.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// The free buffers of each capacity, with the time at which each became free, oldest first.
#[derive(Default)]
pub struct Pool(FxHashMap<usize, Vec<(BufferId, Instant)>>);

struct Buffer {
    gpu: Arc<Gpu>,
    id: BufferId,
    capacity: usize,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        lock(&self.gpu.pool).0.entry(self.capacity).or_default().push((self.id, Instant::now()));
    }
}

/// Some 32-bit words on a GPU: a buffer, or a part of one. Clones share them.
#[derive(Clone)]
pub struct Slice {
    buffer: Arc<Buffer>,
    offset: usize,
    len: usize,
}

impl PartialEq for Slice {
    fn eq(&self, other: &Self) -> bool {
        self.binding() == other.binding()
    }
}

impl Slice {
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.buffer.gpu
    }

    pub fn shares_gpu_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.gpu(), other.gpu())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub(super) fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start.is_multiple_of(ALIGNMENT) && range.end <= self.len);
        Self { buffer: self.buffer.clone(), offset: self.offset + range.start, len: range.len() }
    }

    pub(super) fn binding(&self) -> Binding {
        Binding { buffer: self.buffer.id, offset: self.offset, len: self.len }
    }
}

/// Capacities come in four steps for each doubling, so that batches of different sizes share
/// buffers, and at most a fifth of one is wasted.
fn capacity_for(len: usize) -> usize {
    len.max(1).next_multiple_of((len.next_power_of_two() / 8).max(ALIGNMENT))
}

impl Gpu {
    /// Memory for `len` words, with any content.
    pub fn allocate(self: &Arc<Self>, len: usize) -> Result<Slice> {
        // Kernels index with 32 bits.
        let largest = self.driver.largest_buffer().min(i32::MAX as usize);
        if len > largest {
            let [needed, allowed] = [len, largest].map(|words| words as f64 * 4e-6);
            let cause = format!("a matrix takes {needed:.1} MB, and one may take {allowed:.1} MB");
            return Err(Error::gpu_memory(cause));
        }
        let capacity = capacity_for(len).min(largest);
        let pooled = lock(&self.pool).0.get_mut(&capacity).and_then(Vec::pop);
        let id = match pooled {
            Some((id, _)) => id,
            None => self.driver.allocate(capacity).or_else(|_| {
                self.release_unused_memory()?;
                self.driver.allocate(capacity)
            })?,
        };
        Ok(Slice { buffer: Arc::new(Buffer { gpu: self.clone(), id, capacity }), offset: 0, len })
    }

    /// Gives all of the pool's buffers back to the driver.
    pub fn release_unused_memory(&self) -> Result<()> {
        self.free_buffers(Duration::ZERO);
        // A driver releases a buffer only once the kernels that use it have run.
        self.download(&[]).map(drop)
    }

    pub(super) fn free_idle_buffers(&self) {
        self.free_buffers(IDLE_LIMIT);
    }

    fn free_buffers(&self, idle_for: Duration) {
        let (now, mut pool) = (Instant::now(), lock(&self.pool));
        for free in pool.0.values_mut() {
            let idle = free
                .partition_point(|&(_, since)| now.saturating_duration_since(since) >= idle_for);
            free.drain(..idle).for_each(|(id, _)| self.driver.free(id));
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.free_buffers(Duration::ZERO);
    }
}
