//! `--device auto`: times a piece of work on each device once, and remembers the fastest.
//!
//! The work is set up on one device at a time, so there is never a second copy of a model. A GPU
//! stays open only while something is stored on it.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use boustro_ops::{Device, DeviceChoice, Graphics, WeakDevice};
use web_time::Duration;

use super::{
    Work,
    remembered::{GpuList, Remembered},
};
use crate::{Result, process::terminal::note};

/// A GPU must take less than this share of the CPU's time, since it also has to be opened.
const GPU_SHARE: f64 = 0.9;
/// The work is repeated until this time has passed, or this often.
const TIMING_BUDGET: Duration = Duration::from_millis(500);
const MOST_RUNS: usize = 5;
/// Each batch that the CPU is timed on is this many times as large as the one before.
const BATCH_GROWTH: usize = 4;

/// Does the work once for this many of its items, and returns how long that took.
pub type TimedRun<'a> = Box<dyn FnMut(usize) -> Result<Duration> + 'a>;
/// Sets the work up on a device.
pub type Prepare<'a> = &'a dyn Fn(&Device) -> Result<TimedRun<'a>>;
pub type Warn<'a> = &'a dyn Fn(String);

/// The machine's GPU drivers. Tests have their own.
pub trait Drivers: Send + Sync {
    /// All that decides which GPUs [`Self::find`] finds, apart from the machine. It starts no driver.
    fn settings(&self) -> String;

    fn find(&self) -> GpuList;

    fn open(&self, choice: DeviceChoice) -> Result<Device>;
}

/// The real drivers, with the device that draws the window if there is one.
pub struct Installed(pub Option<Graphics>);

impl Drivers for Installed {
    fn settings(&self) -> String {
        Device::gpu_settings(self.0.as_ref())
    }

    fn find(&self) -> GpuList {
        Device::find_gpus(self.0.as_ref())
    }

    fn open(&self, choice: DeviceChoice) -> Result<Device> {
        Device::open(choice, self.0.as_ref()).map(|(device, _)| device)
    }
}

#[derive(Clone, Default)]
enum GpuState {
    #[default]
    NotOpened,
    Opened(WeakDevice),
    Failed,
}

pub struct Auto {
    drivers: Box<dyn Drivers>,
    file: Option<PathBuf>,
    found: OnceLock<GpuList>,
    cuda: Mutex<GpuState>,
    wgpu: Mutex<GpuState>,
}

fn names(gpus: &GpuList) -> String {
    Vec::from_iter(gpus.iter().map(|(_, name)| name.as_str())).join(", ")
}

fn key(work: Work<'_>, gpus: &GpuList) -> String {
    let cpu = match work.fits_cpu {
        true => format!("{} threads", rayon::current_num_threads()),
        false => "too large for the CPU".into(),
    };
    format!("{}; {cpu}; {}", work.description, names(gpus))
}

impl Auto {
    /// `file` is where the answers are remembered.
    pub fn new(drivers: impl Drivers + 'static, file: Option<PathBuf>) -> Self {
        let [cuda, wgpu] = Default::default();
        Self { drivers: Box::new(drivers), file, found: OnceLock::new(), cuda, wgpu }
    }

    pub fn has_gpu(&self) -> bool {
        let remembered = Remembered::read(self.file.as_deref());
        remembered.gpus(&self.drivers.settings()).is_some() || !self.find().is_empty()
    }

    pub fn choose(&self, work: Work<'_>, prepare: Prepare<'_>, warn: Warn<'_>) -> Device {
        let remembered = Remembered::read(self.file.as_deref());
        let known_fastest = |gpus: &GpuList| match *remembered.fastest.get(&key(work, gpus))? {
            DeviceChoice::Cpu => Some(Device::Cpu),
            choice => self.open(choice, warn).filter(|it| gpus.contains(&(choice, it.name()))),
        };
        // With a remembered list, no driver starts but the one that is used.
        let listed = self.found.get().or_else(|| remembered.gpus(&self.drivers.settings()));
        let known = listed.and_then(known_fastest).or_else(|| known_fastest(self.find()));
        known.unwrap_or_else(|| self.time_each(work, prepare, warn))
    }

    fn time_each(&self, work: Work<'_>, prepare: Prepare<'_>, warn: Warn<'_>) -> Device {
        let gpus = self.find();
        if gpus.is_empty() {
            return Device::Cpu;
        }
        let (names, description) = (names(gpus), work.description);
        note!("Timing the CPU and {names} for {description}. The answer will be remembered.");
        let (mut best, mut all_ran) = (None::<(Duration, DeviceChoice, Device)>, true);
        for &(choice, ref name) in gpus {
            let Some(device) = self.open(choice, warn) else {
                all_ran = false;
                continue;
            };
            let timed = prepare(&device).and_then(|mut run| best_time(&mut run, work.items));
            // The next driver may be for the same card.
            device.release_unused_memory();
            match timed {
                Ok(taken) if best.as_ref().is_some_and(|(least, ..)| *least <= taken) => {}
                Ok(taken) => best = Some((taken, choice, device)),
                Err(error) => {
                    all_ran = false;
                    warn(format!("{name} is not used: {}", error.cause()));
                }
            }
        }
        let Some((taken, choice, gpu)) = best else { return Device::Cpu };
        let limit = taken.div_f64(GPU_SHARE);
        let cpu_wins = work.fits_cpu && cpu_is_within(limit, work.items, prepare).unwrap_or(false);
        let (choice, device) =
            if cpu_wins { (DeviceChoice::Cpu, Device::Cpu) } else { (choice, gpu) };
        // A GPU that failed may only have been full, so then the next command times them again.
        if all_ran {
            let key = key(work, gpus);
            Remembered::update(self.file.as_deref(), |all| _ = all.fastest.insert(key, choice));
        }
        device
    }

    /// Starts the drivers, and lists their GPUs.
    fn find(&self) -> &GpuList {
        self.found.get_or_init(|| {
            let gpus = self.drivers.find();
            if !gpus.is_empty() {
                let settings = self.drivers.settings();
                Remembered::update(self.file.as_deref(), |all| {
                    all.set_gpus(&settings, gpus.clone());
                });
            }
            gpus
        })
    }

    fn state(&self, choice: DeviceChoice) -> MutexGuard<'_, GpuState> {
        let state = if choice == DeviceChoice::Cuda { &self.cuda } else { &self.wgpu };
        state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The GPU, shared with whatever has it open. One that fails to open is not tried again.
    fn open(&self, choice: DeviceChoice, warn: Warn<'_>) -> Option<Device> {
        let in_use = |state: &GpuState| match state {
            GpuState::Opened(weak) => weak.upgrade(),
            GpuState::NotOpened | GpuState::Failed => None,
        };
        // The lock is not held while opening: the self-test uses the thread pool, whose other tasks
        // may come here.
        let before = self.state(choice).clone();
        if let GpuState::Failed = before {
            return None;
        }
        let opened = in_use(&before).map_or_else(|| self.drivers.open(choice), Ok);
        let mut state = self.state(choice);
        match in_use(&state).map_or(opened, Ok) {
            Ok(device) => {
                *state = GpuState::Opened(device.downgrade());
                Some(device)
            }
            Err(error) => {
                *state = GpuState::Failed;
                warn(format!("{}, so it is not used", error.cause()));
                None
            }
        }
    }
}

/// Whether the CPU does the work within `limit`. It starts with one item, and gives up as soon as a
/// part of the batch takes too long, because a batch that suits a GPU can take the CPU minutes.
fn cpu_is_within(limit: Duration, items: usize, prepare: Prepare<'_>) -> Result<bool> {
    let (mut run, mut count) = (prepare(&Device::Cpu)?, 1);
    while best_time(&mut run, count)? <= limit {
        if count >= items {
            return Ok(true);
        }
        count = items.min(count * BATCH_GROWTH);
    }
    Ok(false)
}

/// The best time of a few runs, after one in which kernels are compiled and buffers allocated.
fn best_time(run: &mut TimedRun<'_>, items: usize) -> Result<Duration> {
    run(items)?;
    let (mut total, mut best) = (Duration::ZERO, Duration::MAX);
    for _ in 0..MOST_RUNS {
        let taken = run(items)?;
        (total, best) = (total + taken, best.min(taken));
        if total > TIMING_BUDGET {
            break;
        }
    }
    Ok(best)
}
