//! A GPU driver that computes nothing, for tests that count launches, transfers and buffers.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    Gpu,
    driver::{Binding, BufferId, Driver, Kernel, Workload},
    lock,
};
use crate::{Device, Error, Result};

/// A driver that computes nothing, and downloads zeros.
#[derive(Default)]
pub struct IdleDriver {
    pub launched: Arc<Mutex<BTreeSet<&'static str>>>,
    /// The most buffers that it can hold at once, if it has a limit.
    pub room: Option<usize>,
    pub live: Mutex<BTreeSet<BufferId>>,
    pub allocations: Arc<AtomicU64>,
}

impl Driver for IdleDriver {
    fn largest_buffer(&self) -> usize {
        32 << 20
    }

    fn allocate(&self, _: usize) -> Result<BufferId> {
        let mut live = lock(&self.live);
        if self.room == Some(live.len()) {
            return Err(Error::gpu_memory("the test's driver has no more"));
        }
        let id = self.allocations.fetch_add(1, Relaxed);
        live.insert(id);
        Ok(id)
    }

    fn free(&self, buffer: BufferId) {
        assert!(lock(&self.live).remove(&buffer));
    }

    fn upload(&self, _: Binding, _: &[u32]) -> Result<()> {
        Ok(())
    }

    fn launch(&self, kernel: &'static Kernel, _: &[u32], _: &[Binding], _: Workload) -> Result<()> {
        lock(&self.launched).insert(kernel.name);
        Ok(())
    }

    fn download(&self, from: &[Binding]) -> Result<Vec<Vec<f32>>> {
        Ok(from.iter().map(|binding| vec![0.0; binding.len]).collect())
    }
}

/// A GPU that counts the work issued to it, and does none.
pub fn idle_gpu() -> Device {
    Device::Gpu(Gpu::new("idle".into(), IdleDriver::default()))
}
