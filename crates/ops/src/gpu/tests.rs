//! Tests of the GPU back end's own parts: the kernels' arguments, the pool, pacing, and failures.
//! What the kernels compute is tested in `tests`.

#![allow(clippy::disallowed_methods)]

use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed};

use super::{
    cuda::BufferArgument,
    idle::{IdleDriver, idle_gpu},
    kernel_table::ALL,
    *,
};
use crate::{Device, Function, Tensor, mark_as_background};

pub fn kernels_never_launched_by(work: impl FnOnce(&Device)) -> Vec<&'static str> {
    let driver = IdleDriver::default();
    let launched = driver.launched.clone();
    work(&Device::Gpu(Gpu::new("idle".into(), driver)));
    ALL.iter().map(|kernel| kernel.name).filter(|name| !lock(&launched).contains(name)).collect()
}

/// The text between `start` and the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn each_kernel_takes_the_arguments_that_the_cuda_driver_passes() {
    for Kernel { name, ptx, scalars, reads, writes, .. } in ALL {
        let declared = between(ptx, &format!(".visible .entry {name}("), ")").split(',');
        let declared =
            Vec::from_iter(declared.map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")));
        let mut passed = Vec::new();
        for (index, (_, kind)) in scalars.iter().enumerate() {
            passed.push(format!(".param .{kind} {name}_param_{index}"));
        }
        let (align, size) = (align_of::<BufferArgument>(), size_of::<BufferArgument>());
        for index in scalars.len()..scalars.len() + reads.len() + writes.len() {
            passed.push(format!(".param .align {align} .b8 {name}_param_{index}[{size}]"));
        }
        assert_eq!(declared, passed);
    }
}

/// The compiler adds a number to each name, and leaves the order as it is in the source.
#[test]
fn each_kernel_has_the_names_and_the_workgroup_of_its_table_entry() {
    let source_name = |name: &'static str| name.trim().rsplit_once('_').unwrap().0;
    for Kernel { name, wgsl, threads, scalars, reads, writes, .. } in ALL {
        let fields = between(wgsl, "struct EntryPointParams", "}").lines().filter_map(|line| {
            let (field, kind) = line.split_once(')')?.1.split_once(':')?;
            Some((source_name(field), kind.trim_matches([' ', ','])))
        });
        assert_eq!(Vec::from_iter(fields), *scalars, "{name}");

        let bound = wgsl.lines().filter(|line| line.contains("var<storage")).map(|line| {
            let binding: usize = between(line, "@binding(", ")").parse().unwrap();
            (
                binding,
                (source_name(between(line, "entryPointParams_", ":")), line.contains("read_write")),
            )
        });
        let passed = reads.iter().map(|&it| (it, false)).chain(writes.iter().map(|&it| (it, true)));
        assert_eq!(BTreeSet::from_iter(bound), BTreeSet::from_iter((1..).zip(passed)), "{name}");
        assert!(reads.len() + writes.len() <= 8, "{name} exceeds WebGPU's limit");
        assert!(wgsl.contains(&format!("@workgroup_size({threads}, 1, 1)")), "{name}");
    }
    let generated =
        std::fs::read_dir(crate::testing::project("crates/ops/src/gpu/generated")).unwrap();
    assert_eq!(generated.count(), 2 * ALL.len());
}

#[test]
fn buffers_are_reused_and_given_back_when_memory_runs_out() {
    let driver = IdleDriver { room: Some(2), ..IdleDriver::default() };
    let allocations = driver.allocations.clone();
    let gpu = Gpu::new("small".into(), driver);
    for len in [1000, 1020, 990] {
        drop([gpu.allocate(len).unwrap(), gpu.allocate(len).unwrap()]);
    }
    assert_eq!(allocations.load(Relaxed), 2);

    let larger = [gpu.allocate(5000).unwrap(), gpu.allocate(5000).unwrap()];
    let error = gpu.allocate(1).err().unwrap();
    assert!(error.cause().contains("the GPU's memory is too small"), "{error}");
    drop(larger);
    assert!(gpu.allocate(1).is_ok());
}

#[test]
fn only_a_background_thread_waits_between_launches() {
    let waits = |is_background: bool| {
        let work = move || {
            if is_background {
                mark_as_background();
            }
            let device = idle_gpu();
            let x = Tensor::zeros([1, 1], &device).unwrap();
            (0..4 * MOST_LAUNCHES_PER_SLICE).for_each(|_| _ = x.map(Function::Relu).unwrap());
            device.counts().unwrap().waits
        };
        std::thread::spawn(work).join().unwrap()
    };
    assert!(waits(false) == 0 && waits(true) >= 4);
}

#[test]
fn a_gpu_with_wrong_results_fails_its_self_test() {
    let error = idle_gpu().tested().err().unwrap();
    assert_eq!(error.cause(), "idle failed its self-test: its results differ from the CPU's");
}

#[cfg(feature = "wgpu")]
mod failures {
    use super::*;
    use crate::{DeviceChoice, Graphics, Linear, tests::present};

    /// A device of the test's own, with `limits`.
    fn open(limits: ::wgpu::Limits) -> Option<(Graphics, Device, Option<String>)> {
        present(DeviceChoice::Wgpu)?;
        let graphics = Graphics::with_limits(|_| limits).unwrap();
        let (device, warning) = Device::open(DeviceChoice::Wgpu, Some(&graphics)).unwrap();
        Some((graphics, device, warning))
    }

    #[test]
    fn a_matrix_that_is_too_large_is_an_error_and_the_device_lives_on_wgpu() {
        let limits =
            ::wgpu::Limits { max_storage_buffer_binding_size: 65_536, ..Default::default() };
        let Some((_, device, _)) = open(limits) else { return };
        let ones = |shape| Tensor::filled(1.0, shape, &device).unwrap();
        let layer = Linear::without_bias(ones([200, 8])).unwrap();
        let error = layer.forward(&ones([200, 8])).err().unwrap();
        assert!(error.cause().contains("the GPU's memory is too small"), "{error}");
        assert_eq!(layer.forward(&ones([1, 8])).unwrap().download().unwrap(), [8.0; 200]);
    }

    #[test]
    fn a_lost_device_is_an_error_on_wgpu() {
        let Some((graphics, device, _)) = open(Default::default()) else { return };
        let x = Tensor::filled(1.0, [4, 4], &device).unwrap();
        graphics.device.destroy();
        for _ in 0..2 {
            let error = x.map(Function::Square).and_then(|y| y.download()).err().unwrap();
            assert!(error.cause().contains("the GPU failed"), "{error}");
        }
        assert!(Tensor::new(vec![0.0; 5000], 1, &device).is_err());
    }

    #[test]
    fn a_window_without_compute_shaders_says_so_and_uses_the_cpu_on_wgpu() {
        let Some((_, device, warning)) = open(::wgpu::Limits::downlevel_webgl2_defaults()) else {
            return;
        };
        assert!(device.is_cpu() && warning.unwrap().contains("has no compute shaders"));
    }
}
