//! The CUDA driver. NVIDIA's library is loaded when it is first needed, and compiles the kernels' PTX
//! for its GPU, so no toolkit is involved. All work goes to the default stream of the first device
//! that `CUDA_VISIBLE_DEVICES` leaves.

use std::{
    ffi::{CString, c_void},
    sync::{Arc, Mutex},
};

use cudarc::driver::{DriverError, result as cuda, sys};
use rustc_hash::FxHashMap;

use super::{
    Gpu,
    driver::{Binding, BufferId, Driver, Kernel, Workload, gpu_failure},
    lock,
};
use crate::{Error, Result};

struct Cuda {
    device: sys::CUdevice,
    /// The device's primary context, which takes some hundred megabytes while anything retains it.
    context: sys::CUcontext,
    functions: Mutex<FxHashMap<&'static str, (sys::CUmodule, sys::CUfunction)>>,
}

// SAFETY: the pointers are the driver's handles, and its functions may be called from any thread.
unsafe impl Send for Cuda {}
// SAFETY: as above.
unsafe impl Sync for Cuda {}

/// A buffer argument, as Slang lays it out for CUDA.
#[repr(C)]
pub(super) struct BufferArgument {
    address: sys::CUdeviceptr,
    len: u64,
}

fn address(binding: Binding) -> sys::CUdeviceptr {
    binding.buffer + 4 * binding.offset as u64
}

fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}

fn failure(error: DriverError) -> Error {
    match error.0 {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::gpu_memory("CUDA has no more"),
        _ => gpu_failure(describe(error)),
    }
}

fn unusable(cause: &str) -> Error {
    Error::new(
        format!("no CUDA device can be used ({cause})"),
        format!(
            "Check that `nvidia-smi` shows one, with driver version 525 or later, or {}",
            crate::advice::USE_CPU
        ),
    )
}

fn first_device() -> Result<(sys::CUdevice, String)> {
    // SAFETY: loading NVIDIA's library has no conditions.
    if !unsafe { sys::is_culib_present() } {
        return Err(unusable("NVIDIA's driver is not installed"));
    }
    let find = || {
        cuda::init()?;
        let device = cuda::device::get(0)?;
        Ok((device, format!("CUDA ({})", cuda::device::get_name(device)?)))
    };
    find().map_err(|error| unusable(&describe(error)))
}

/// The name of the GPU that [`open`] would open.
pub fn find() -> Option<String> {
    first_device().ok().map(|(_, name)| name)
}

/// The PCI addresses of the GPUs that `CUDA_VISIBLE_DEVICES` leaves, spelled as wgpu spells them.
#[cfg(feature = "wgpu")]
pub fn pci_addresses() -> Vec<String> {
    use sys::CUdevice_attribute::*;
    let address = |index| {
        let device = cuda::device::get(index).ok()?;
        // SAFETY: the driver has just returned this device.
        let part = |attribute| unsafe { cuda::device::get_attribute(device, attribute) }.ok();
        let domain = part(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?;
        let bus = part(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?;
        let slot = part(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?;
        Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.0"))
    };
    first_device().map(|_| (0..).map_while(address).collect()).unwrap_or_default()
}

pub fn open() -> Result<Arc<Gpu>> {
    let (device, name) = first_device()?;
    // SAFETY: the driver has just returned this device.
    let context = unsafe { cuda::primary_ctx::retain(device) };
    let context = context.map_err(|error| unusable(&describe(error)))?;
    Ok(Gpu::new(name, Cuda { device, context, functions: Mutex::default() }))
}

impl Cuda {
    /// Runs `call` with this device's context as the thread's current one.
    fn with_context<T>(
        &self,
        call: impl FnOnce() -> std::result::Result<T, DriverError>,
    ) -> Result<T> {
        // SAFETY: the context is retained until `self` is dropped.
        unsafe { cuda::ctx::set_current(self.context) }.and_then(|()| call()).map_err(failure)
    }

    fn function(&self, kernel: &'static Kernel) -> Result<sys::CUfunction> {
        let mut functions = lock(&self.functions);
        if let Some(&(_, function)) = functions.get(kernel.name) {
            return Ok(function);
        }
        let [ptx, name] =
            [kernel.ptx, kernel.name].map(|text| CString::new(text).map_err(gpu_failure));
        let (ptx, name) = (ptx?, name?);
        // SAFETY: the PTX ends in a zero byte, and the module stays loaded until `self` is dropped.
        let (module, function) = self.with_context(|| unsafe {
            let module = cuda::module::load_data(ptx.as_ptr().cast())?;
            Ok((module, cuda::module::get_function(module, name)?))
        })?;
        functions.insert(kernel.name, (module, function));
        Ok(function)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: all kernels have ended, and nothing can use these handles afterwards.
        unsafe {
            _ = self.with_context(|| {
                cuda::ctx::synchronize()?;
                let functions = lock(&self.functions);
                functions.values().try_for_each(|&(module, _)| cuda::module::unload(module))
            });
            _ = cuda::primary_ctx::release(self.device);
        }
    }
}

impl Driver for Cuda {
    fn largest_buffer(&self) -> usize {
        usize::MAX
    }

    fn allocate(&self, len: usize) -> Result<BufferId> {
        // SAFETY: device memory is never read as anything but plain numbers.
        self.with_context(|| unsafe { cuda::malloc_sync(4 * len) })
    }

    fn free(&self, buffer: BufferId) {
        // SAFETY: the pool frees each buffer once, and the kernels that use it have ended by then.
        _ = self.with_context(|| unsafe { cuda::ctx::synchronize().and(cuda::free_sync(buffer)) });
    }

    fn upload(&self, to: Binding, words: &[u32]) -> Result<()> {
        assert!(words.len() <= to.len);
        // SAFETY: the words fit. From memory that is not pinned, the driver has copied them by the
        // time it returns.
        self.with_context(|| unsafe {
            cuda::memcpy_htod_async(address(to), words, cuda::stream::null())
        })
    }

    fn launch(
        &self,
        kernel: &'static Kernel,
        scalars: &[u32],
        buffers: &[Binding],
        workload: Workload,
    ) -> Result<()> {
        assert_eq!(buffers.len(), kernel.reads.len() + kernel.writes.len());
        let function = self.function(kernel)?;
        let as_argument =
            |&it: &Binding| BufferArgument { address: address(it), len: it.len as u64 };
        let buffers = Vec::from_iter(buffers.iter().map(as_argument));
        let mut pointers: Vec<*mut c_void> = Vec::new();
        // All workgroups are launched at once, so `first_group` is 0.
        pointers.extend(
            [&0].into_iter().chain(scalars).map(|it| std::ptr::from_ref(it).cast_mut().cast()),
        );
        pointers.extend(buffers.iter().map(|it| std::ptr::from_ref(it).cast_mut().cast()));
        let (grid, block) = ((workload.groups as u32, 1, 1), (kernel.threads, 1, 1));
        // SAFETY: the arguments are those of the kernel's table entry, which a test compares with the
        // PTX. The driver copies them, and the kernel keeps every index within its buffer's length.
        self.with_context(|| unsafe {
            cuda::launch_kernel(function, grid, block, 0, cuda::stream::null(), &mut pointers)
        })
    }

    fn download(&self, from: &[Binding]) -> Result<Vec<Vec<f32>>> {
        self.with_context(|| {
            cuda::ctx::synchronize()?;
            let read = |&binding: &Binding| {
                let mut values = vec![0.0; binding.len];
                // SAFETY: the binding lies in a live buffer, and the copy has ended on return.
                unsafe { cuda::memcpy_dtoh_sync(&mut values, address(binding)) }.map(|()| values)
            };
            from.iter().map(read).collect()
        })
    }
}
