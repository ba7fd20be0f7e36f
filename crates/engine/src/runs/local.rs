//! The training runs of one desktop window.

use std::path::PathBuf;

use boustro_core::devices::Devices;
use boustro_ops::YieldHook;

use super::{
    RunCommand, RunEventSink, RunState,
    queue::{self, Queue},
    watch::Watch,
};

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
