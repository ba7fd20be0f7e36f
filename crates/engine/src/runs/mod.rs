//! Training from the window. One thread takes jobs from a queue; another reads the logs of all the
//! listed runs, so one that trains in a terminal is shown in the same way. A run is identified by
//! its folder.

#[cfg(not(target_arch = "wasm32"))]
mod local;
#[cfg(not(target_arch = "wasm32"))]
mod queue;
#[cfg(not(target_arch = "wasm32"))]
mod shared;
#[cfg(test)]
mod tests;
#[cfg(not(target_arch = "wasm32"))]
mod watch;

use std::path::{Path, PathBuf};

use boustro_core::{
    Error, Result,
    train::{LogUpdate, RunConfig},
};
use serde::{Deserialize, Serialize};

#[cfg(not(target_arch = "wasm32"))]
pub use self::{local::Runs, shared::*};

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

#[cfg(not(target_arch = "wasm32"))]
type RunEventSink = std::sync::Arc<dyn Fn(&Path, RunEvent) + Send + Sync>;
