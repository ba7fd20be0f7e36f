//! [`Devices`]: the device that the user named or, for `auto`, whichever is fastest for each piece of
//! work. A small search may well be fastest on the CPU, while training is on a GPU.

mod auto;
mod remembered;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};

use auto::{Auto, Installed, TimedRun};
use boustro_ops::{Device, DeviceChoice, Graphics};
use web_time::Instant;

use crate::{Result, files::cache_folder, process::terminal::warn};

/// The devices that a command or an explorer may use. The default is the CPU alone.
#[derive(Clone, Default)]
pub struct Devices(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// The device that the user named. With `auto`, this is the CPU.
    named: Device,
    auto: Option<Auto>,
    warnings: Mutex<Vec<String>>,
}

/// Some work that a device is chosen for.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    /// The key under which the fastest device is remembered, so it must name all that the speed
    /// depends on.
    pub description: &'a str,
    /// The size of its batch.
    pub items: usize,
    /// Whether main memory can hold it. If not, it is never tried on the CPU.
    pub fits_cpu: bool,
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
        let is_auto = choice == DeviceChoice::Auto && cfg!(not(target_arch = "wasm32"));
        let file = || cache_folder().ok().map(|folder| folder.join("devices.json"));
        let auto = is_auto.then(|| Auto::new(Installed(window.cloned()), file()));
        let devices = Self(Arc::new(Inner { named, auto, ..Inner::default() }));
        warning.into_iter().for_each(|warning| devices.warn(warning));
        Ok(devices)
    }

    /// The device that the user named, or the CPU for `auto`.
    pub fn named(&self) -> &Device {
        &self.0.named
    }

    /// `None` unless the choice was `auto`. The `cfg!` keeps `Auto`'s code out of the web build.
    fn auto(&self) -> Option<&Auto> {
        self.0.auto.as_ref().filter(|_| cfg!(not(target_arch = "wasm32")))
    }

    /// Whether a GPU was named, or `auto` has one to choose.
    pub fn may_use_gpu(&self) -> bool {
        !self.named().is_cpu() || self.auto().is_some_and(Auto::has_gpu)
    }

    /// The warnings since the last call. They have been printed to standard error too.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn warn(&self, warning: String) {
        warn(&warning);
        self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
    }

    /// The device for some work. `prepare` sets the work up on a device, and returns a function that
    /// does it once, to its end, for a given number of the batch's items.
    pub fn fastest_for<Run: FnMut(usize) -> Result<()>>(
        &self,
        work: Work<'_>,
        prepare: impl Fn(&Device) -> Result<Run>,
    ) -> Device {
        let Some(auto) = self.auto() else { return self.named().clone() };
        let prepare_timed = |device: &Device| {
            let mut run = prepare(device)?;
            let timed: TimedRun<'_> = Box::new(move |items| {
                let started = Instant::now();
                run(items).map(|()| started.elapsed())
            });
            Ok(timed)
        };
        auto.choose(work, &prepare_timed, &|warning| self.warn(warning))
    }

    /// Builds a network on the `device` that was chosen for it. If `auto` chose a GPU and that fails,
    /// as it does when another program has filled the GPU's memory, the CPU takes its place.
    pub fn build_on<T>(&self, device: Device, build: impl Fn(&Device) -> Result<T>) -> Result<T> {
        match build(&device) {
            Err(error) if self.auto().is_some() && !device.is_cpu() => {
                device.release_unused_memory();
                let on_cpu = build(&Device::Cpu)?;
                self.warn(format!("{} is not used: {}", device.name(), error.cause()));
                Ok(on_cpu)
            }
            outcome => outcome,
        }
    }
}
