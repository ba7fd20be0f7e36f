//! Finds and opens a GPU through wgpu, and says what it can do.

use std::{
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

use web_time::Instant;

use crate::{
    Error, Result,
    gpu::{driver::gpu_failure, lock, visibility},
};

/// A wgpu device: the one that draws the window, or one without a window.
#[derive(Clone)]
pub struct Graphics {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    adapter: wgpu::AdapterInfo,
    pub submit_pause: SubmitPause,
    /// Why the device was lost, once it has been.
    loss: Arc<OnceLock<String>>,
}

/// Holds back submissions for a quarter of a second, when the window needs an idle queue.
#[derive(Clone, Default)]
pub struct SubmitPause(Arc<Mutex<Option<Instant>>>);

impl SubmitPause {
    pub fn begin(&self) {
        *lock(&self.0) = Some(Instant::now() + web_time::Duration::from_millis(250));
    }

    pub fn wait(&self) {
        while let Some(remaining) = self.remaining() {
            std::thread::sleep(remaining);
        }
    }

    fn remaining(&self) -> Option<web_time::Duration> {
        let end = (*lock(&self.0))?;
        end.checked_duration_since(Instant::now())
    }
}

fn missing(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("wgpu finds no Vulkan, Metal or DirectX 12 device ({cause})"),
        format!(
            "Install a graphics driver (on Debian and Ubuntu, mesa-vulkan-drivers), or {}",
            crate::advice::USE_CPU
        ),
    )
}

fn instance() -> wgpu::Instance {
    let usual = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    wgpu::Instance::new(usual.with_env())
}

fn all_adapters(instance: &wgpu::Instance) -> Vec<wgpu::Adapter> {
    pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
}

fn describe_all(instance: &wgpu::Instance) -> Vec<wgpu::AdapterInfo> {
    all_adapters(instance).iter().map(wgpu::Adapter::get_info).collect()
}

/// The adapter that `WGPU_BACKEND` and `WGPU_POWER_PREF` choose, or else the fastest. If this process
/// was not granted that one, it is the fastest of those that it was.
fn adapter() -> Result<wgpu::Adapter> {
    let instance = instance();
    let power_preference =
        wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let preferred = pollster::block_on(instance.request_adapter(&options)).map_err(missing)?;
    let is_granted =
        |it: &wgpu::Adapter| visibility::is_granted(&it.get_info(), || describe_all(&instance));
    if is_granted(&preferred) {
        return Ok(preferred);
    }
    let rank = |it: &wgpu::Adapter| match it.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::Cpu => 2,
        _ => 1,
    };
    all_adapters(&instance).into_iter().filter(is_granted).min_by_key(rank).ok_or_else(|| {
        Error::new(
            format!("wgpu finds no GPU that is granted by {}", visibility::settings().join(", ")),
            format!(
                "Ask the scheduler for a GPU, unset the variable, or {}",
                crate::advice::USE_CPU
            ),
        )
    })
}

fn name_of(adapter: &wgpu::AdapterInfo) -> String {
    format!("wgpu ({})", adapter.name)
}

/// On Linux, a GPU has a device file. Without one, loading the drivers only costs time.
fn hardware_may_exist() -> bool {
    !cfg!(target_os = "linux")
        || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(|path| Path::new(path).exists())
}

impl Graphics {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, adapter: wgpu::AdapterInfo) -> Self {
        let loss = Arc::new(OnceLock::new());
        let own = loss.clone();
        device.set_device_lost_callback(move |reason, message| {
            _ = own.set(if message.is_empty() { format!("{reason:?}") } else { message });
        });
        Self { device, queue, adapter, submit_pause: SubmitPause::default(), loss }
    }

    pub fn headless() -> Result<Self> {
        Self::with_limits(|adapter| {
            let usual = wgpu::Limits::default().or_worse_values_from(&adapter.limits());
            Self::with_large_buffers(usual, adapter)
        })
    }

    pub fn with_limits(limits: impl FnOnce(&wgpu::Adapter) -> wgpu::Limits) -> Result<Self> {
        let adapter = adapter()?;
        let wanted =
            wgpu::DeviceDescriptor { required_limits: limits(&adapter), ..Default::default() };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wanted)).map_err(missing)?;
        Ok(Self::new(device, queue, adapter.get_info()))
    }

    /// The usual limit on a buffer, 128 MB, is less than a large batch's logits.
    pub fn with_large_buffers(limits: wgpu::Limits, adapter: &wgpu::Adapter) -> wgpu::Limits {
        let wgpu::Limits { max_buffer_size, max_storage_buffer_binding_size, .. } =
            adapter.limits();
        wgpu::Limits { max_buffer_size, max_storage_buffer_binding_size, ..limits }
    }

    /// The name of the `window`'s device, or else of the one that [`Self::headless`] would open, if
    /// that is a real GPU that can compute, and was granted to this process.
    pub fn find_hardware(window: Option<&Self>) -> Option<String> {
        let adapter = match window {
            Some(window @ Self { adapter, .. }) => {
                let is_granted = visibility::is_granted(adapter, || describe_all(&instance()));
                (is_granted && window.can_compute()).then(|| adapter.clone())?
            }
            None => hardware_may_exist().then(adapter)?.ok()?.get_info(),
        };
        (adapter.device_type != wgpu::DeviceType::Cpu).then(|| name_of(&adapter))
    }

    pub fn name(&self) -> String {
        name_of(&self.adapter)
    }

    /// Whether it has the limits that the kernels need, which are WebGPU's defaults.
    pub fn can_compute(&self) -> bool {
        let limits = self.device.limits();
        limits.max_compute_invocations_per_workgroup >= 256
            && limits.max_storage_buffers_per_shader_stage >= 8
    }

    pub fn check_not_lost(&self) -> Result<()> {
        match self.loss.get() {
            Some(reason) => Err(gpu_failure(format_args!("the device was lost: {reason}"))),
            None => Ok(()),
        }
    }
}
