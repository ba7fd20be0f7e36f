//! Groups of flags that several commands share.

use std::{num::NonZeroUsize, path::PathBuf, str::FromStr, sync::OnceLock};

use boustro_core::{DataPaths, Dataset, Error, Named, Result, devices::Devices, files::own_folder};
use boustro_ops::DeviceChoice;

use super::{flags::one_of, output::warn};

/// More threads than this only slow the work down, and thousands can freeze a machine.
const THREADS_PER_CORE: usize = 8;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Data")]
pub struct DataOptions {
    /// Folders, files or photos, recognised by their content.
    #[arg(value_name = "DATA")]
    data: Vec<PathBuf>,
    /// The region features, if they are not in DATA.
    #[arg(long, value_name = "PATH")]
    features: Option<PathBuf>,
    /// The reference captions, if they are not in DATA.
    #[arg(long, value_name = "PATH")]
    captions: Option<PathBuf>,
    /// The photos, if they are not in DATA.
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// The column or key of the reference captions, where several could be.
    #[arg(long, value_name = "NAME")]
    caption_column: Option<String>,
}

impl DataOptions {
    /// `None` if no data was named.
    pub fn paths(&self) -> Option<DataPaths> {
        let Self { data, features, captions, images, caption_column } = self.clone();
        Some(DataPaths { data, features, captions, images, caption_column })
            .filter(|paths| paths.all().next().is_some())
    }

    pub fn open_or_bundled(&self) -> Result<Dataset> {
        self.paths().map_or_else(Dataset::bundled, |paths| Dataset::open(&paths))
    }

    pub fn required(&self) -> Result<DataPaths> {
        self.paths().ok_or_else(|| {
            Error::new("no data was given", "Name a folder, or use --features and --captions")
        })
    }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Hardware")]
pub struct ComputeOptions {
    /// Where to compute.
    #[arg(long, value_parser = one_of::<DeviceChoice>(), default_value = DeviceChoice::default().spelling())]
    pub device: DeviceChoice,
    /// CPU threads [default: one for each core].
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

/// A command has one set of devices, as it has one pool of threads.
static DEVICES: OnceLock<Devices> = OnceLock::new();

/// What [`ComputeOptions::apply`] opened, or the CPU for a command without those options.
pub fn devices() -> &'static Devices {
    DEVICES.get_or_init(Devices::default)
}

impl ComputeOptions {
    /// Starts the threads and opens the device. Call it once, before computing.
    pub fn apply(&self) -> Result<&'static Devices> {
        self.start_threads()?;
        let opened = Devices::open(self.device, None)?;
        Ok(DEVICES.get_or_init(|| opened))
    }

    pub fn start_threads(&self) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let (wanted, most) = (self.threads.map_or(0, NonZeroUsize::get), THREADS_PER_CORE * cores);
        if wanted > most {
            warn(format!("--threads {wanted} is too many for {cores} cores, so {most} are used"));
        }
        let threads = wanted.min(most);
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(|error| {
            Error::new(format!("threads could not be started ({error})"), "Lower --threads")
        })
    }
}

/// Part `index` of `count`, counted from 0: every `count`th item.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub fn contains(self, position: usize) -> bool {
        position % self.count == self.index
    }

    pub fn part_of(self, items: &[usize]) -> Vec<usize> {
        items.iter().copied().skip(self.index).step_by(self.count).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').map(|(index, count)| (index.parse(), count.parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("write I/N with I from 0 to N-1, such as 0/4"),
        }
    }
}

/// Where the explorer proposes to put new runs.
pub fn usual_runs_folder() -> PathBuf {
    own_folder("BOUSTRO_DATA", directories::ProjectDirs::data_dir).unwrap_or_default().join("runs")
}

/// Makes the allocator keep freed memory for a minute. Otherwise it returns each training step's
/// activations to the system, which has to zero those pages again for the next step.
pub fn keep_freed_memory() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 60_000);
}
