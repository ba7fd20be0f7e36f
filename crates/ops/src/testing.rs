//! Helpers shared by the tests of every crate. The program calls none, so the linker drops them.

use std::{io::Write, path::PathBuf, sync::LazyLock};

use rand::Rng;

pub use crate::gpu::idle::idle_gpu;
use crate::{Device, DeviceChoice, HostTensor, random::generator};

/// A path in the folder of real data and reference results: `$BOUSTRO_SHARED`, or `../shared`.
/// Where it is absent the test is reported as skipped, or fails if the variable is set.
pub fn shared(relative: &str) -> Option<PathBuf> {
    let named = std::env::var_os("BOUSTRO_SHARED").map(PathBuf::from);
    let path = named.clone().unwrap_or_else(|| project("../shared")).join(relative);
    if path.exists() {
        return Some(path);
    }
    assert!(named.is_none(), "BOUSTRO_SHARED is set, but {} is missing", path.display());
    skip(&format!("{relative} is not in BOUSTRO_SHARED or ../shared"));
    None
}

/// Says that the current test is skipped. The harness would swallow `eprintln!`.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

/// A path in the repository.
pub fn project(relative: &str) -> PathBuf {
    // Cargo runs a test in the folder of its package.
    let package = std::env::current_dir().unwrap();
    let repository = package.ancestors().find(|folder| folder.join("crates/ops").is_dir());
    repository.expect("tests run inside the repository").join(relative)
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len(), "lengths differ");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance, "at {index}: {actual} is not {expected}");
    }
}

/// A GPU, shared by all tests. One that `$BOUSTRO_DEVICES` lists must be there; any other may be
/// skipped.
pub fn present(choice: DeviceChoice) -> Option<Device> {
    fn open(choice: DeviceChoice) -> crate::Result<Device> {
        match Device::open(choice, None)? {
            (device, None) => Ok(device),
            (_, Some(stand_in)) => Err(crate::Error::new(stand_in, "Use another device")),
        }
    }
    static CUDA: LazyLock<crate::Result<Device>> = LazyLock::new(|| open(DeviceChoice::Cuda));
    static WGPU: LazyLock<crate::Result<Device>> = LazyLock::new(|| open(DeviceChoice::Wgpu));
    let opened = if choice == DeviceChoice::Cuda { &*CUDA } else { &*WGPU };
    if let Err(error) = opened {
        let is_required =
            std::env::var("BOUSTRO_DEVICES").unwrap_or_default().contains(choice.flag());
        // A GPU that is there and computes wrongly is never a reason to skip.
        assert!(!is_required && !error.cause().contains("self-test"), "{error}");
        skip(error.cause());
    }
    opened.clone().ok()
}

/// Defines a module of tests that call `$check` with each kind of GPU. Their names
/// end in `on_wgpu` and `on_cuda`.
#[macro_export]
macro_rules! on_each_device {
    ($check:ident) => {
        mod $check {
            use $crate::{DeviceChoice, testing};

            #[test]
            fn on_wgpu() {
                testing::present(DeviceChoice::Wgpu).iter().for_each(super::$check);
            }

            #[test]
            fn on_cuda() {
                testing::present(DeviceChoice::Cuda).iter().for_each(super::$check);
            }
        }
    };
}
pub use crate::on_each_device;

/// Whether `actual` is within 10⁻⁴ of the largest `expected` value.
pub fn agrees(actual: &[f32], expected: &[f32]) -> bool {
    let tolerance = tolerance(expected);
    actual.len() == expected.len()
        && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance)
}

fn tolerance(expected: &[f32]) -> f32 {
    1e-6 + 1e-4 * expected.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()))
}

#[track_caller]
pub fn assert_agrees(name: &str, actual: &[f32], expected: &[f32]) {
    if !agrees(actual, expected) {
        println!("{name} differs from the CPU's");
        assert_close(actual, expected, tolerance(expected));
    }
}

/// Seeded random numbers from −1 to 1.
pub fn values(count: usize, seed: u64) -> Vec<f32> {
    let mut random = generator(seed, "test", 0);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// A tensor of [`values`] in main memory.
pub fn random_host(shape: impl Into<candle_core::Shape>, seed: u64) -> HostTensor {
    let shape = shape.into();
    HostTensor::from_vec(values(shape.elem_count(), seed), shape, &candle_core::Device::Cpu)
        .unwrap()
}

/// The values of a tensor of any rank.
pub fn flattened(tensor: &HostTensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}
