//! [`Devices`]: the device that the user named or, for `auto`, whichever is fastest for each piece of
//! work. A small search may well be fastest on the CPU, while training is on a GPU.
//!
//! The work itself is timed on each device, once. The answer is remembered in `devices.json` in the
//! cache folder, under the work's description, the number of threads and the GPUs' names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use boustro_ops::{Device, DeviceChoice, Graphics};
use serde::{Deserialize, Serialize};
use web_time::{Duration, Instant};

use crate::{
    Result,
    files::{Bytes, cache_folder, roots::unconfined, write_atomically},
    process::terminal::{note, warn},
};

/// A GPU must take less than this share of the CPU's time, since it also has to be opened.
const GPU_SHARE: f64 = 0.9;
/// The work is repeated until this time has passed, or this often.
const TIMING_BUDGET: Duration = Duration::from_millis(500);
const MOST_RUNS: usize = 5;

/// The devices that a command or an explorer may use. The default is the CPU alone.
#[derive(Clone, Default)]
pub struct Devices(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// What is used where `auto` has no better device.
    named: Device,
    is_auto: bool,
    window: Option<Graphics>,
    /// The GPUs that `auto` may choose. They are looked for at the first need.
    candidates: OnceLock<Vec<Candidate>>,
    remembered_in: Option<PathBuf>,
    warnings: Mutex<Vec<String>>,
}

struct Candidate {
    choice: DeviceChoice,
    name: String,
    /// Opened only to be timed or used. `None` if that failed.
    opened: OnceLock<Option<Device>>,
}

/// The content of `devices.json`.
#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    version: u32,
    /// Another release has other kernels, and times them again.
    program: String,
    fastest: BTreeMap<String, DeviceChoice>,
}

impl Remembered {
    /// This is a cache, so a file that cannot be used counts as empty.
    fn read(path: &Path) -> Self {
        let empty =
            Self { version: 1, program: env!("CARGO_PKG_VERSION").into(), ..Self::default() };
        let stored = unconfined(|| Bytes::open(path)).ok();
        let stored: Option<Self> = stored.and_then(|json| serde_json::from_slice(&json).ok());
        stored
            .filter(|it| it.version == empty.version && it.program == empty.program)
            .unwrap_or(empty)
    }

    fn add(path: &Path, key: String, choice: DeviceChoice) -> Result<()> {
        let mut all = Self::read(path);
        all.fastest.insert(key, choice);
        let json = serde_json::to_vec_pretty(&all).expect("it is plain data");
        unconfined(|| write_atomically(path, |file| Ok(file.write_all(&json)?)))
    }
}

impl From<Device> for Devices {
    fn from(named: Device) -> Self {
        Self(Arc::new(Inner { named, ..Inner::default() }))
    }
}

impl Devices {
    /// A named device is opened now, so that a missing one is refused before any work.
    pub fn open(choice: DeviceChoice, window: Option<&Graphics>) -> Result<Self> {
        let (named, warning) = Device::open(choice, window)?;
        let devices = Self(Arc::new(Inner {
            named,
            is_auto: choice == DeviceChoice::Auto && cfg!(not(target_arch = "wasm32")),
            window: window.cloned(),
            remembered_in: cache_folder().ok().map(|folder| folder.join("devices.json")),
            ..Inner::default()
        }));
        warning.into_iter().for_each(|warning| devices.warn(warning));
        Ok(devices)
    }

    /// The device that the user named, or the CPU for `auto`.
    pub fn named(&self) -> &Device {
        &self.0.named
    }

    /// The warnings since the last call. They have been printed to standard error too.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn warn(&self, warning: String) {
        warn(&warning);
        self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }

    /// The device for some work. `description` must say all that its speed depends on. `prepare` sets
    /// the work up on a device, and returns a function that does it once, to its end.
    pub fn fastest_for<Work: FnMut() -> Result<()>>(
        &self,
        description: &str,
        prepare: impl Fn(&Device) -> Result<Work>,
    ) -> Device {
        if cfg!(target_arch = "wasm32") || !self.0.is_auto || self.candidates().is_empty() {
            return self.0.named.clone();
        }
        self.choose(description, &|device| time(prepare(device)?))
    }

    fn choose(&self, description: &str, time_on: &dyn Fn(&Device) -> Result<Duration>) -> Device {
        let names = Vec::from_iter(self.candidates().iter().map(|it| &*it.name)).join(", ");
        let key = format!("{description}; {} threads; {names}", rayon::current_num_threads());
        let file = self.0.remembered_in.as_deref();
        let remembered = file.and_then(|file| Remembered::read(file).fastest.remove(&key));
        if remembered == Some(DeviceChoice::Cpu) {
            return Device::Cpu;
        }
        let known = self.candidates().iter().find(|it| Some(it.choice) == remembered);
        if let Some(device) = known.and_then(|candidate| self.opened(candidate)) {
            return device;
        }

        note!("Timing the CPU and {names} for {description}. The answer will be remembered.");
        // If the work fails on the CPU, it is at fault itself, and the caller will meet that.
        let Ok(on_cpu) = time_on(&Device::Cpu) else { return Device::Cpu };
        let (mut best, mut all_ran) =
            ((on_cpu.mul_f64(GPU_SHARE), DeviceChoice::Cpu, Device::Cpu), true);
        for candidate in self.candidates() {
            let Some(device) = self.opened(candidate) else {
                all_ran = false;
                continue;
            };
            match time_on(&device) {
                Ok(taken) if taken < best.0 => best = (taken, candidate.choice, device),
                Ok(_) => {}
                Err(error) => {
                    all_ran = false;
                    self.warn(format!("{} is not used: {}", candidate.name, error.cause()));
                }
            }
        }
        // A GPU that failed may only have been full, so then the next command times them again.
        if let Some(file) = file.filter(|_| all_ran) {
            _ = Remembered::add(file, key, best.1);
        }
        best.2
    }

    fn candidates(&self) -> &[Candidate] {
        self.0.candidates.get_or_init(|| {
            let candidate = |(choice, name)| Candidate { choice, name, opened: OnceLock::new() };
            Device::find_gpus(self.0.window.as_ref()).into_iter().map(candidate).collect()
        })
    }

    fn opened(&self, candidate: &Candidate) -> Option<Device> {
        if let Some(known) = candidate.opened.get() {
            return known.clone();
        }
        // Not inside `get_or_init`: the self-test uses the thread pool, whose other tasks may come here.
        let outcome = Device::open(candidate.choice, self.0.window.as_ref());
        let (device, warning) = match outcome {
            Ok((device, warning)) => (Some(device), warning),
            Err(error) => (None, Some(format!("{}, so it is not used", error.cause()))),
        };
        warning.into_iter().for_each(|warning| self.warn(warning));
        candidate.opened.get_or_init(|| device).clone()
    }
}

/// The best time of a few runs, after one in which kernels are compiled and buffers allocated.
fn time(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    work()?;
    let (started, mut best) = (Instant::now(), Duration::MAX);
    for _ in 0..MOST_RUNS {
        let run_started = Instant::now();
        work()?;
        best = best.min(run_started.elapsed());
        if started.elapsed() > TIMING_BUDGET {
            break;
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use boustro_ops::testing::idle_gpu;

    use super::*;
    use crate::Error;

    /// `auto` on a machine with one GPU, which is `None` if it failed its self-test.
    fn auto(folder: &Path, gpu: Option<Device>) -> Devices {
        let candidate =
            Candidate { choice: DeviceChoice::Cuda, name: "idle".into(), opened: gpu.into() };
        Devices(Arc::new(Inner {
            is_auto: true,
            candidates: vec![candidate].into(),
            remembered_in: Some(folder.join("cache/devices.json")),
            ..Inner::default()
        }))
    }

    /// Returns whether the CPU is chosen, and how many devices were timed.
    fn choose(devices: &Devices, work: &str, gpu_ms: Option<u64>) -> (bool, usize) {
        let timed = RefCell::new(0);
        let device = devices.choose(work, &|device| {
            *timed.borrow_mut() += 1;
            let ms = if device.is_cpu() { Some(100) } else { gpu_ms };
            ms.map(Duration::from_millis).ok_or_else(|| Error::gpu_memory("it is full"))
        });
        (device.is_cpu(), timed.into_inner())
    }

    #[test]
    fn each_work_gets_its_own_fastest_device_and_is_timed_once() {
        let folder = tempfile::tempdir().unwrap();
        let first = auto(folder.path(), Some(idle_gpu()));
        assert_eq!(choose(&first, "a search", Some(95)), (true, 2));
        assert_eq!(choose(&first, "training", Some(10)), (false, 2));
        let later = auto(folder.path(), Some(idle_gpu()));
        assert_eq!(choose(&later, "a search", Some(1)), (true, 0));
        assert_eq!(choose(&later, "training", Some(999)), (false, 0));

        std::fs::write(folder.path().join("cache/devices.json"), "{").unwrap();
        assert_eq!(choose(&later, "a search", Some(1)), (false, 2));
    }

    #[test]
    fn a_gpu_that_fails_is_passed_over_with_a_warning_and_tried_again_later() {
        let folder = tempfile::tempdir().unwrap();
        let devices = auto(folder.path(), Some(idle_gpu()));
        assert_eq!(choose(&devices, "training", None), (true, 2));
        assert!(
            matches!(&devices.take_warnings()[..], [warning] if warning.contains("it is full"))
        );
        assert_eq!(choose(&devices, "training", Some(10)), (false, 2));
        assert_eq!(choose(&auto(folder.path(), None), "training", Some(10)), (true, 1));
    }
}
