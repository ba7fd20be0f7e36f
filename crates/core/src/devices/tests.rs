//! `auto` on a machine whose GPUs and timings are made up.

use std::{cell::RefCell, path::Path};

use boustro_ops::{WeakDevice, testing::idle_gpu};
use web_time::Duration;

use super::{auto::Drivers, remembered::GpuList, *};
use crate::Error;

/// One GPU, and a record of how its driver is used.
#[derive(Clone, Default)]
struct OneGpu {
    settings: &'static str,
    fails_to_open: bool,
    listings: Arc<Mutex<usize>>,
    opened: Arc<Mutex<Vec<WeakDevice>>>,
}

impl Drivers for OneGpu {
    fn settings(&self) -> String {
        self.settings.into()
    }

    fn find(&self) -> GpuList {
        *self.listings.lock().unwrap() += 1;
        vec![(DeviceChoice::Cuda, "idle".into())]
    }

    fn open(&self, _: DeviceChoice) -> Result<Device> {
        if self.fails_to_open {
            return Err(Error::new("idle failed its self-test", "Update its driver"));
        }
        let gpu = idle_gpu();
        self.opened.lock().unwrap().push(gpu.downgrade());
        Ok(gpu)
    }
}

impl OneGpu {
    /// The devices of a new command.
    fn auto(&self, cache: &Path) -> Devices {
        let auto = Some(Auto::new(self.clone(), Some(cache.join("devices.json"))));
        Devices(Arc::new(Inner { auto, ..Inner::default() }))
    }

    /// How often the GPUs were listed, and how often this one was opened.
    fn starts(&self) -> [usize; 2] {
        [*self.listings.lock().unwrap(), self.opened.lock().unwrap().len()]
    }

    fn is_open(&self) -> bool {
        self.opened.lock().unwrap().iter().any(|gpu| gpu.upgrade().is_some())
    }
}

const SEARCH: Work<'_> = Work { description: "a search", items: 1, fits_cpu: true };
const TRAINING: Work<'_> = Work { description: "training", items: 50, fits_cpu: true };

/// The CPU takes 100 ms for each item, and the GPU `gpu_ms` for the batch, or is full. Returns the
/// chosen device, and the batch sizes that were timed, in order.
fn choose(devices: &Devices, work: Work<'_>, gpu_ms: Option<u64>) -> (Device, String) {
    let timed = &RefCell::new(Vec::new());
    let prepare = |device: &Device| {
        let device = device.clone();
        let run: TimedRun<'_> = Box::new(move |items| {
            timed.borrow_mut().push(format!("{} {items}", device.name()));
            let ms = if device.is_cpu() { Some(100 * items as u64) } else { gpu_ms };
            ms.map(Duration::from_millis).ok_or_else(|| Error::gpu_memory("it is full"))
        });
        Ok(run)
    };
    let device = devices.auto().unwrap().choose(work, &prepare, &|warning| devices.warn(warning));
    let mut timed = timed.take();
    timed.dedup();
    (device, timed.join(", "))
}

#[track_caller]
fn assert_chooses(devices: &Devices, work: Work<'_>, gpu_ms: Option<u64>, expected: [&str; 2]) {
    let (device, timed) = choose(devices, work, gpu_ms);
    assert_eq!([device.name(), timed], expected);
}

#[test]
fn each_work_gets_its_own_fastest_device_and_is_timed_once() {
    let (cache, gpu) = (tempfile::tempdir().unwrap(), OneGpu::default());
    let first = gpu.auto(cache.path());
    assert_chooses(&first, SEARCH, Some(95), ["CPU", "idle 1, CPU 1"]);
    assert_chooses(&first, TRAINING, Some(10), ["idle", "idle 50, CPU 1"]);
    let later = gpu.auto(cache.path());
    assert_chooses(&later, SEARCH, Some(1), ["CPU", ""]);
    assert_chooses(&later, TRAINING, Some(99_999), ["idle", ""]);

    std::fs::write(cache.path().join("devices.json"), "{").unwrap();
    assert_chooses(&later, SEARCH, Some(1), ["idle", "idle 1, CPU 1"]);
}

#[test]
fn the_cpu_is_timed_only_on_as_much_of_a_batch_as_it_takes_to_decide() {
    let too_large = Work { fits_cpu: false, ..TRAINING };
    for (work, gpu_ms, expected) in [
        (TRAINING, 300, ["idle", "idle 50, CPU 1, CPU 4"]),
        (TRAINING, 4400, ["idle", "idle 50, CPU 1, CPU 4, CPU 16, CPU 50"]),
        (TRAINING, 4600, ["CPU", "idle 50, CPU 1, CPU 4, CPU 16, CPU 50"]),
        (too_large, 4600, ["idle", "idle 50"]),
    ] {
        let cache = tempfile::tempdir().unwrap();
        assert_chooses(&OneGpu::default().auto(cache.path()), work, Some(gpu_ms), expected);
    }
}

#[test]
fn a_remembered_answer_starts_only_the_driver_that_it_names() {
    let (cache, gpu) = (tempfile::tempdir().unwrap(), OneGpu::default());
    choose(&gpu.auto(cache.path()), SEARCH, Some(95));
    choose(&gpu.auto(cache.path()), TRAINING, Some(10));

    let later = OneGpu::default();
    assert!(later.auto(cache.path()).may_use_gpu());
    assert_chooses(&later.auto(cache.path()), SEARCH, None, ["CPU", ""]);
    assert_eq!(later.starts(), [0, 0]);
    assert_chooses(&later.auto(cache.path()), TRAINING, None, ["idle", ""]);
    assert_eq!(later.starts(), [0, 1]);

    // Other settings may give other GPUs. These turn out to be the same, so nothing is timed.
    let elsewhere = OneGpu { settings: "CUDA_VISIBLE_DEVICES=1", ..OneGpu::default() };
    assert_chooses(&elsewhere.auto(cache.path()), SEARCH, None, ["CPU", ""]);
    assert_eq!(elsewhere.starts(), [1, 0]);
}

#[test]
fn a_gpu_is_open_only_while_it_is_used() {
    let (cache, gpu) = (tempfile::tempdir().unwrap(), OneGpu::default());
    let devices = gpu.auto(cache.path());
    assert!(choose(&devices, SEARCH, Some(95)).0.is_cpu() && !gpu.is_open());
    let in_use = [(); 2].map(|()| choose(&devices, TRAINING, Some(10)));
    assert!(gpu.is_open() && gpu.starts() == [1, 2]);
    drop(in_use);
    assert!(!gpu.is_open());
}

#[test]
fn a_gpu_that_fails_is_passed_over_with_a_warning_and_tried_again_later() {
    let cache = tempfile::tempdir().unwrap();
    let devices = OneGpu::default().auto(cache.path());
    assert_chooses(&devices, TRAINING, None, ["CPU", "idle 50"]);
    assert!(matches!(&devices.take_warnings()[..], [warning] if warning.contains("it is full")));
    assert_chooses(&devices, TRAINING, Some(10), ["idle", "idle 50, CPU 1"]);

    let broken = OneGpu { fails_to_open: true, ..OneGpu::default() }.auto(cache.path());
    assert_chooses(&broken, TRAINING, Some(10), ["CPU", ""]);
    assert_eq!(broken.take_warnings(), ["idle failed its self-test, so it is not used"]);
}

#[test]
fn only_auto_builds_on_the_cpu_what_a_gpu_has_no_room_for() {
    let cache = tempfile::tempdir().unwrap();
    let build = |device: &Device| device.is_cpu().then_some(()).ok_or(Error::gpu_memory("full"));
    let devices = OneGpu::default().auto(cache.path());
    assert!(devices.build_on(idle_gpu(), build).is_ok() && devices.take_warnings().len() == 1);
    assert!(Devices::from(idle_gpu()).build_on(idle_gpu(), build).is_err());
}
