//! Runs jobs one after another. Whatever ends one of them, the thread goes on to the next.

use std::{
    collections::VecDeque,
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::Arc,
    thread::JoinHandle,
};

use boustro_core::{
    Error, Result, advice,
    devices::Devices,
    extract::{Extractor, ExtractorKind},
    files::roots::Roots,
    process::terminal::warn,
    train::{Hooks, RunConfig, RunFolder, Trainer},
};
use boustro_ops::{YieldHook, preemptible_workers};
use parking_lot::{Condvar, Mutex};

use super::{RunEvent, RunEventSink, RunState};

pub enum Job {
    Start(Box<RunConfig>),
    Resume(Vec<String>),
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(PathBuf, Job)>,
    /// The running job. If it has been told to halt, also the state that it gets after saving.
    current: Option<(PathBuf, Option<RunState>)>,
    /// Nothing begins while a job is paused.
    paused: Option<PathBuf>,
    is_closed: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    report: RunEventSink,
    extractor: Option<PathBuf>,
}

pub struct Queue {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Queue {
    pub fn start(
        report: RunEventSink,
        wait: YieldHook,
        devices: impl Fn() -> Devices + Send + 'static,
        extractor: Option<PathBuf>,
    ) -> Self {
        let (state, changed) = Default::default();
        let shared = Arc::new(Shared { state, changed, report, extractor });
        let (own, threads) = (shared.clone(), rayon::current_num_threads());
        let roots = Roots::current();
        let thread = std::thread::spawn(move || {
            roots.confine_thread();
            while let Some((run, job)) = own.next() {
                let workers = preemptible_workers(threads, wait.clone()).build();
                let workers = workers.inspect(|pool| roots.confine_pool(pool)).map_err(|error| {
                    let cause = format!("threads could not be started ({error})");
                    Error::new(cause, advice::USE_FEWER_THREADS)
                });
                let devices = devices();
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    workers?.install(|| own.train(&run, job, devices))
                }));
                let crashed = |_| {
                    let cause = "training crashed; its last checkpoint stands";
                    Err(Error::new(cause, "Please report this as a bug"))
                };
                own.finish(&run, outcome.unwrap_or_else(crashed));
            }
        });
        Self { shared, thread: Some(thread) }
    }

    /// The paused job goes first, and any other last.
    pub fn add(&self, run: PathBuf, job: Job) {
        let mut state = self.shared.state.lock();
        let is_current = state.current.as_ref().is_some_and(|(current, _)| *current == run);
        if is_current || state.waiting.iter().any(|(waiting, _)| *waiting == run) {
            return;
        }
        self.shared.announce(&run, RunState::Queued);
        match state.paused.take_if(|paused| *paused == run) {
            Some(_) => state.waiting.push_front((run, job)),
            None => state.waiting.push_back((run, job)),
        }
        self.shared.changed.notify_all();
    }

    pub fn halt(&self, run: &Path, becomes: RunState) {
        let mut state = self.shared.state.lock();
        if let Some((_, next_state)) = state.current.as_mut().filter(|(current, _)| current == run)
        {
            *next_state = Some(becomes);
            return self.shared.announce(run, RunState::Saving);
        }
        if becomes == RunState::Paused {
            return;
        }
        let position = state.waiting.iter().position(|(waiting, _)| waiting == run);
        if let Some((run, job)) = position.and_then(|position| state.waiting.remove(position)) {
            self.shared.announce(&run, RunState::Ended(store_unstarted(&run, &job).err()));
        } else if state.paused.take_if(|paused| paused == run).is_some() {
            self.shared.announce(run, becomes);
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.is_closed = true;
        for (run, job) in state.waiting.drain(..) {
            store_unstarted(&run, &job).unwrap_or_else(warn);
        }
        drop(state);
        self.shared.changed.notify_all();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Keeps a job that never began as a run at step 0, which can be resumed.
fn store_unstarted(run: &Path, job: &Job) -> Result<()> {
    match job {
        Job::Start(config) => RunFolder::claim(run)?.write_config(config),
        Job::Resume(_) => Ok(()),
    }
}

impl Shared {
    fn announce(&self, run: &Path, run_state: RunState) {
        (self.report)(run, RunEvent::State(run_state));
    }

    fn next(&self) -> Option<(PathBuf, Job)> {
        let is_held = |state: &mut State| {
            !state.is_closed && (state.waiting.is_empty() || state.paused.is_some())
        };
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, is_held);
        let (run, job) = state.waiting.pop_front()?;
        state.current = Some((run.clone(), None));
        self.announce(&run, RunState::Checking);
        Some((run, job))
    }

    /// Reports `run_state`, if there is one, unless the current job has been told to halt.
    fn should_continue(&self, run: &Path, run_state: Option<RunState>) -> bool {
        let state = self.state.lock();
        let should_continue = !state.is_closed
            && state.current.as_ref().is_some_and(|(_, next_state)| next_state.is_none());
        if should_continue && let Some(run_state) = run_state {
            self.announce(run, run_state);
        }
        should_continue
    }

    fn train(&self, run: &Path, job: Job, devices: Devices) -> Result<()> {
        let hooks = Hooks {
            devices: devices.clone(),
            load_extractor: &|kind| self.load_extractor(kind, &devices),
            on_photo: &|done, total| {
                _ = self.should_continue(run, Some(RunState::Extracting { done, total }))
            },
            is_wanted: &|| self.should_continue(run, None),
        };
        let prepared = match &job {
            Job::Start(config) => Trainer::start(RunConfig::clone(config), run, hooks),
            Job::Resume(changes) => Trainer::resume(run, changes.clone(), hooks),
        };
        if prepared.is_err() && !self.should_continue(run, None) {
            return store_unstarted(run, &job);
        }
        let mut trainer = prepared?;
        let mut event = Some(RunState::Running {
            device: trainer.device().name(),
            summary: trainer.summary().to_owned(),
            warnings: [trainer.warnings(), &devices.take_warnings()].concat(),
        });
        while trainer.step() < trainer.last_step() {
            if !self.should_continue(run, event.take()) {
                return trainer.save();
            }
            trainer.advance()?;
        }
        // A pause that came too late must not hold up the queue.
        if let Some((_, next_state)) = &mut self.state.lock().current {
            *next_state = Some(RunState::Ended(None));
        }
        Ok(())
    }

    /// A job downloads nothing: the window asks before that.
    fn load_extractor(&self, kind: &ExtractorKind, devices: &Devices) -> Result<Extractor> {
        let folder = self.extractor.as_deref();
        if folder.is_none() && !kind.is_present(None) {
            let cause = "the photos have no features, and the extractor is not downloaded";
            let remedy = "Open the photos from the Data menu and accept the download, or run `boustro get extractor`";
            return Err(Error::new(cause, remedy));
        }
        kind.load(folder, devices, &mut |_| ControlFlow::Continue(()))
    }

    fn finish(&self, run: &Path, outcome: Result<()>) {
        let mut state = self.state.lock();
        let next_state = state.current.take().and_then(|(_, next_state)| next_state);
        if let (Err(error), true) = (&outcome, state.is_closed) {
            warn(error);
        }
        let run_state =
            next_state.filter(|_| outcome.is_ok()).unwrap_or(RunState::Ended(outcome.err()));
        state.paused = (run_state == RunState::Paused).then(|| run.to_owned());
        self.announce(run, run_state);
    }
}
