//! `devices.json` in the cache folder: which GPUs each machine has, and which device was fastest
//! for each kind of work.

use std::{collections::BTreeMap, path::Path};

use boustro_ops::DeviceChoice;
use serde::{Deserialize, Serialize};
use web_time::{SystemTime, UNIX_EPOCH};

use crate::files::{Bytes, roots::unconfined, write_atomically};

/// For this many seconds, a machine that has not been restarted is taken to have the same GPUs.
const GPUS_KEPT_FOR: u64 = 24 * 60 * 60;

/// Each GPU's name, with the choice that opens it.
pub type GpuList = Vec<(DeviceChoice, String)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Remembered {
    version: u32,
    /// Another release has other kernels, and times them again.
    program: String,
    /// Listing the GPUs starts their drivers, which can take longer than a whole command.
    #[serde(default)]
    machines: BTreeMap<String, Machine>,
    /// By the work's description, the number of threads and the GPUs' names.
    pub fastest: BTreeMap<String, DeviceChoice>,
}

#[derive(Serialize, Deserialize)]
struct Machine {
    gpus: GpuList,
    /// In seconds since 1970.
    listed_at: u64,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

/// This computer's name, and when it was started. The nodes of a cluster share one cache folder.
#[cfg(not(target_arch = "wasm32"))]
fn host() -> (String, u64) {
    use sysinfo::System;
    (System::host_name().unwrap_or_default(), System::boot_time().unwrap_or(u64::MAX))
}

#[cfg(target_arch = "wasm32")]
fn host() -> (String, u64) {
    (String::new(), u64::MAX)
}

impl Remembered {
    /// This is a cache, so a file that cannot be used counts as empty.
    pub fn read(path: Option<&Path>) -> Self {
        let empty =
            Self { version: 1, program: env!("CARGO_PKG_VERSION").into(), ..Self::default() };
        let stored = path.and_then(|path| unconfined(|| Bytes::open(path)).ok());
        let stored: Option<Self> = stored.and_then(|json| serde_json::from_slice(&json).ok());
        let is_current = |it: &Self| it.version == empty.version && it.program == empty.program;
        let mut all = stored.filter(is_current).unwrap_or(empty);
        all.machines.retain(|_, machine| now().abs_diff(machine.listed_at) < GPUS_KEPT_FOR);
        all
    }

    /// If the file cannot be written, the next command only has to time the work again.
    pub fn update(path: Option<&Path>, change: impl FnOnce(&mut Self)) {
        let Some(path) = path else { return };
        let mut all = Self::read(Some(path));
        change(&mut all);
        let json = serde_json::to_vec_pretty(&all).expect("it is plain data");
        _ = unconfined(|| write_atomically(path, |file| Ok(file.write_all(&json)?)));
    }

    /// The GPUs that this machine had lately, under the same `settings`.
    pub fn gpus(&self, settings: &str) -> Option<&GpuList> {
        let (name, started_at) = host();
        let machine = self.machines.get(&format!("{name}; {settings}"))?;
        (machine.listed_at >= started_at).then_some(&machine.gpus)
    }

    pub fn set_gpus(&mut self, settings: &str, gpus: GpuList) {
        let machine = Machine { gpus, listed_at: now() };
        self.machines.insert(format!("{}; {settings}", host().0), machine);
    }
}
