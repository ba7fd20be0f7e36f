//! The devices that models compute on, and opening one by name.

mod self_test;

use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

#[cfg(feature = "wgpu")]
pub use super::gpu::wgpu::Graphics;
use super::{
    Counts,
    gpu::{Gpu, visibility},
};
use crate::{Error, Result};
/// A build without wgpu has no window either.
#[cfg(not(feature = "wgpu"))]
#[derive(Clone)]
pub enum Graphics {}

#[cfg(not(feature = "wgpu"))]
impl Graphics {
    fn find_hardware(_: Option<&Self>) -> Option<String> {
        None
    }

    fn name(&self) -> String {
        match *self {}
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
pub enum DeviceChoice {
    /// Whichever is fastest for the work. That is timed once, and remembered.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// An NVIDIA GPU, through its driver.
    Cuda,
    /// An Apple GPU. On macOS this is the same as wgpu.
    Metal,
    /// Any GPU that has Vulkan, Metal or DirectX 12.
    Wgpu,
}

impl DeviceChoice {
    /// As the command line spells it.
    pub fn flag(self) -> &'static str {
        ["auto", "cpu", "cuda", "metal", "wgpu"][self as usize]
    }
}

/// Where tensors are stored, and their operations run.
#[derive(Clone, Default)]
pub enum Device {
    #[default]
    Cpu,
    Gpu(Arc<Gpu>),
}

/// Finds a GPU again, but does not keep it open.
#[derive(Clone)]
pub struct WeakDevice(Weak<Gpu>);

impl WeakDevice {
    /// The GPU, if something else has kept it open.
    pub fn upgrade(&self) -> Option<Device> {
        self.0.upgrade().map(Device::Gpu)
    }
}

impl Device {
    /// Opens a named device and tests it. wgpu uses the GPU that draws the `window`, if there is
    /// one. Where something else has to stand in, this also returns a warning.
    pub fn open(choice: DeviceChoice, window: Option<&Graphics>) -> Result<(Self, Option<String>)> {
        match choice {
            DeviceChoice::Auto | DeviceChoice::Cpu => Ok((Self::Cpu, None)),
            DeviceChoice::Cuda => Ok((Self::cuda()?.tested()?, None)),
            DeviceChoice::Metal if !cfg!(target_os = "macos") => Err(Error::new(
                "Metal exists only on macOS",
                format!("{}, which reaches this system's GPU", crate::advice::USE_WGPU),
            )),
            DeviceChoice::Metal | DeviceChoice::Wgpu => Self::wgpu(window),
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn cuda() -> Result<Self> {
        super::gpu::cuda::open().map(Self::Gpu)
    }

    #[cfg(target_arch = "wasm32")]
    fn cuda() -> Result<Self> {
        Err(Error::new("a web page cannot use CUDA", "Use the desktop program"))
    }

    #[cfg(feature = "wgpu")]
    fn wgpu(window: Option<&Graphics>) -> Result<(Self, Option<String>)> {
        if !super::gpu::IS_BUILT {
            return Ok((Self::Cpu, None));
        }
        let graphics = window.cloned().map_or_else(Graphics::headless, Ok)?;
        if !graphics.can_compute() {
            let warning =
                format!("{} has no compute shaders, so the CPU computes", graphics.name());
            return Ok((Self::Cpu, Some(warning)));
        }
        Ok((Self::Gpu(super::gpu::wgpu::open(graphics)?).tested()?, None))
    }

    #[cfg(not(feature = "wgpu"))]
    fn wgpu(_: Option<&Graphics>) -> Result<(Self, Option<String>)> {
        Err(Error::new(
            "this build of Boustro has no wgpu",
            format!("Run `cargo install --path . --features wgpu`, or {}", crate::advice::USE_CPU),
        ))
    }

    /// The name of each hardware GPU that this process may use, with the choice that opens it.
    pub fn find_gpus(window: Option<&Graphics>) -> Vec<(DeviceChoice, String)> {
        if !super::gpu::IS_BUILT || visibility::is_job_without_gpu() {
            return Vec::new();
        }
        let found: [(DeviceChoice, Option<String>); _] = [
            #[cfg(not(target_arch = "wasm32"))]
            (DeviceChoice::Cuda, super::gpu::cuda::find()),
            (DeviceChoice::Wgpu, Graphics::find_hardware(window)),
        ];
        found.into_iter().filter_map(|(choice, name)| Some((choice, name?))).collect()
    }

    /// What [`Self::find_gpus`] depends on, besides the machine. This starts no driver.
    pub fn gpu_settings(window: Option<&Graphics>) -> String {
        let mut settings = visibility::settings();
        settings.extend(window.map(|window| format!("a window on {}", window.name())));
        settings.join(", ")
    }

    pub fn downgrade(&self) -> WeakDevice {
        match self {
            Self::Gpu(gpu) => WeakDevice(Arc::downgrade(gpu)),
            Self::Cpu => WeakDevice(Weak::new()),
        }
    }

    /// Gives back the GPU memory that is only kept for reuse.
    pub fn release_unused_memory(&self) {
        if let Self::Gpu(gpu) = self {
            // If the device is lost, its next use reports that.
            _ = gpu.release_unused_memory();
        }
    }

    pub fn is_cpu(&self) -> bool {
        matches!(self, Self::Cpu)
    }

    /// Such as "CPU" or "wgpu (Intel Arc A770)".
    pub fn name(&self) -> String {
        match self {
            Self::Cpu => "CPU",
            Self::Gpu(gpu) => gpu.name(),
        }
        .to_owned()
    }

    /// The work that has been issued to a GPU so far.
    pub fn counts(&self) -> Option<Counts> {
        match self {
            Self::Gpu(gpu) => Some(gpu.counts()),
            Self::Cpu => None,
        }
    }
}
