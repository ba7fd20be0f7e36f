//! Training from the window. One thread takes jobs from a queue; another reads the logs of all the
//! listed runs, so one that trains in a terminal is shown in the same way. A run is identified by
//! its folder.

mod queue;
#[cfg(not(target_arch = "wasm32"))]
mod shared;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use boustro_core::{
    Error, Result,
    devices::Devices,
    train::{LogUpdate, RunConfig},
};
use boustro_ops::YieldHook;
use serde::{Deserialize, Serialize};

#[cfg(not(target_arch = "wasm32"))]
pub use self::shared::*;
use self::{queue::Queue, watch::Watch};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum RunCommand {
    Start(PathBuf, Box<RunConfig>),
    /// With `KEY=VALUE` changes.
    Resume(PathBuf, Vec<String>),
    /// Saves, and holds up the queue.
    Pause(PathBuf),
    /// Saves, and lets the next job begin.
    Stop(PathBuf),
    Watch(PathBuf),
    /// Stops watching. No file is touched.
    Forget(PathBuf),
}

impl RunCommand {
    pub fn folder(&self) -> &Path {
        match self {
            Self::Start(run, _)
            | Self::Resume(run, _)
            | Self::Pause(run)
            | Self::Stop(run)
            | Self::Watch(run)
            | Self::Forget(run) => run,
        }
    }
}

/// Where a run is in this engine's queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum RunState {
    Queued,
    Checking,
    Extracting {
        done: usize,
        total: usize,
    },
    Running {
        device: String,
        /// How many images and captions it trains and validates on.
        summary: String,
        warnings: Vec<String>,
    },
    Saving,
    Paused,
    /// Finished or stopped, unless it failed.
    Ended(Option<Error>),
}

#[derive(Serialize, Deserialize)]
pub enum RunEvent {
    /// A server has added the run to the list that its clients share.
    Listed,
    Unlisted,
    State(RunState),
    Config(Result<Box<RunConfig>>),
    Log(LogUpdate),
}

type RunEventSink = Arc<dyn Fn(&Path, RunEvent) + Send + Sync>;

/// When it is dropped, the running job saves, and those that wait become runs at step 0.
pub struct Runs {
    queue: Queue,
    watch: Watch,
}

impl Runs {
    /// Jobs call `wait` between operations, and run on the `devices` of the moment that they begin.
    pub fn start(
        report: RunEventSink,
        wait: YieldHook,
        devices: impl Fn() -> Devices + Send + 'static,
        extractor: Option<PathBuf>,
    ) -> Self {
        Self {
            queue: Queue::start(report.clone(), wait, devices, extractor),
            watch: Watch::start(report),
        }
    }

    pub fn handle(&self, command: RunCommand) {
        match command {
            RunCommand::Start(run, config) => {
                self.watch.add(&run, false);
                self.queue.add(run, queue::Job::Start(config));
            }
            RunCommand::Resume(run, changes) => {
                self.watch.add(&run, false);
                self.queue.add(run, queue::Job::Resume(changes));
            }
            RunCommand::Pause(run) => self.queue.halt(&run, RunState::Paused),
            RunCommand::Stop(run) => self.queue.halt(&run, RunState::Ended(None)),
            RunCommand::Watch(run) => self.watch.add(&run, true),
            RunCommand::Forget(run) => self.watch.remove(&run),
        }
    }

    /// Whether each listed run has been looked at once.
    pub fn are_read(&self) -> bool {
        self.watch.has_read_all()
    }
}
