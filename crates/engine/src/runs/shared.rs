//! A server's training runs: one queue and one list for all its clients. Jobs go on when no client
//! is there. Each client reads the logs for itself, so one that comes late gets the curves too.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use boustro_core::{
    Error, Result,
    files::{files_in, roots},
    train::RunConfig,
};
use parking_lot::Mutex;

use super::{
    RunCommand, RunEvent, RunEventSink, RunState,
    queue::{Job, Queue},
    watch::Watch,
};
use crate::{Event, EventSink, Lanes, Resources, mailbox::Mailbox};

pub const MAX_QUEUED_JOBS: usize = 16;
pub const MAX_LISTED_RUNS: usize = 256;
/// About this many of a run's past steps are sent. A paper's run has 170,000, which are 15 MB.
const STEPS_SENT: usize = 500;

/// Its methods must be called on a thread that is confined to the server's roots.
pub struct SharedRuns {
    /// `None` once it is closed. The queue reports under its own lock, so it is never called while
    /// `state` is locked.
    queue: Mutex<Option<Queue>>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Oldest first, each with its state if this server has had it as a job.
    listed: Vec<(PathBuf, Option<RunState>)>,
    clients: Vec<Subscriber>,
    /// The clients' interactive lanes. Training pauses while any has work.
    interactive: Arc<[Arc<Mailbox>]>,
}

struct Subscriber {
    client: u64,
    report: RunEventSink,
    watch: Watch,
    interactive: Arc<Mailbox>,
}

impl Subscriber {
    fn show(&self, run: &Path, state: Option<&RunState>) {
        (self.report)(run, RunEvent::Listed);
        if let Some(state) = state {
            (self.report)(run, RunEvent::State(state.clone()));
        }
        self.watch.add(run, false);
    }
}

impl State {
    fn list(&mut self, run: &Path) -> Result<()> {
        if self.listed.iter().any(|(listed, _)| listed == run) {
            return Ok(());
        }
        if self.listed.len() >= MAX_LISTED_RUNS {
            let cause = format!("the server lists at most {MAX_LISTED_RUNS} runs");
            return Err(Error::new(cause, "Remove some from the list"));
        }
        self.listed.push((run.to_owned(), None));
        self.clients.iter().for_each(|client| client.show(run, None));
        Ok(())
    }

    fn jobs(&self) -> impl Iterator<Item = &PathBuf> {
        let is_job = |state: &Option<_>| !matches!(state, None | Some(RunState::Ended(_)));
        self.listed.iter().filter(move |(_, state)| is_job(state)).map(|(run, _)| run)
    }

    fn note_clients(&mut self) {
        self.interactive = self.clients.iter().map(|client| client.interactive.clone()).collect();
    }
}

impl SharedRuns {
    pub fn start(resources: &Resources, extractor: Option<PathBuf>) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (for_reports, for_pauses) = (state.clone(), state.clone());
        let report = move |run: &Path, event| {
            let RunEvent::State(new) = event else { return };
            let mut state = for_reports.lock();
            for client in &state.clients {
                (client.report)(run, RunEvent::State(new.clone()));
            }
            if let Some((_, known)) = state.listed.iter_mut().find(|(listed, _)| listed == run) {
                *known = Some(new);
            }
        };
        let wait = move || {
            let lanes = for_pauses.lock().interactive.clone();
            lanes.iter().for_each(|lane| lane.wait_until_idle());
        };
        let devices = resources.devices.clone();
        let queue =
            Queue::start(Arc::new(report), Arc::new(wait), move || devices.clone(), extractor);
        Self { queue: Mutex::new(Some(queue)), state }
    }

    /// Lists `folder` if it is a run, and the runs in it. Of too many, the newest are listed.
    pub fn list_runs_in(&self, folder: &Path) {
        let mut runs = files_in(folder).unwrap_or_default();
        runs.push(folder.to_owned());
        runs.retain(|run| RunConfig::read(run).is_ok());
        runs.sort_by_cached_key(|run| run.metadata().and_then(|it| it.modified()).ok());
        let mut state = self.state.lock();
        for run in &runs[runs.len().saturating_sub(MAX_LISTED_RUNS / 2)..] {
            _ = state.list(run);
        }
    }

    /// Tells a new client about all listed runs, and from then on about every change.
    pub fn subscribe(&self, client: u64, lanes: &Lanes, sink: EventSink) {
        let report: RunEventSink = Arc::new(move |run, mut event| {
            if let RunEvent::Log(update) = &mut event {
                update.thin_out(STEPS_SENT);
            }
            sink(Event::Run(run.into(), event));
        });
        let watch = Watch::start(report.clone());
        let subscriber = Subscriber { client, report, watch, interactive: lanes.interactive() };
        let mut state = self.state.lock();
        state.listed.iter().for_each(|(run, job)| subscriber.show(run, job.as_ref()));
        state.clients.push(subscriber);
        state.note_clients();
    }

    pub fn unsubscribe(&self, client: u64) {
        let mut state = self.state.lock();
        state.clients.retain(|subscriber| subscriber.client != client);
        state.note_clients();
    }

    /// Whether the client has been sent each listed run's log.
    pub fn are_read_by(&self, client: u64) -> bool {
        self.state.lock().clients.iter().all(|it| it.client != client || it.watch.has_read_all())
    }

    /// An error concerns only the client that asked.
    pub fn handle(&self, command: RunCommand) -> Result<()> {
        roots::check(command.folder())?;
        let queue = self.queue.lock();
        let stopping = || Error::new("the server is stopping", "Try again once it is back");
        let queue = queue.as_ref().ok_or_else(stopping)?;
        match command {
            RunCommand::Start(run, config) => {
                config.check_paths()?;
                config.recipe.validate()?;
                self.list_job(&run)?;
                queue.add(run, Job::Start(config));
            }
            RunCommand::Resume(run, changes) => {
                self.list_job(&run)?;
                queue.add(run, Job::Resume(changes));
            }
            RunCommand::Pause(run) => queue.halt(&run, RunState::Paused),
            RunCommand::Stop(run) => queue.halt(&run, RunState::Ended(None)),
            RunCommand::Watch(run) => {
                if self.state.lock().jobs().all(|job| *job != run) {
                    RunConfig::read(&run)?;
                }
                self.state.lock().list(&run)?;
            }
            RunCommand::Forget(run) => self.unlist(&run),
        }
        Ok(())
    }

    fn list_job(&self, run: &Path) -> Result<()> {
        let mut state = self.state.lock();
        if state.jobs().filter(|job| *job != run).count() >= MAX_QUEUED_JOBS {
            let cause = format!("the server's queue holds at most {MAX_QUEUED_JOBS} jobs");
            return Err(Error::new(cause, "Stop one, or wait for one to finish"));
        }
        state.list(run)?;
        // The folder may have held another run, whose log the clients have read.
        state.clients.iter().for_each(|client| client.watch.add(run, false));
        Ok(())
    }

    /// A run that is in the queue stays listed.
    fn unlist(&self, run: &Path) {
        let mut state = self.state.lock();
        if state.jobs().any(|job| job == run) {
            return;
        }
        state.listed.retain(|(listed, _)| listed != run);
        for client in &state.clients {
            client.watch.remove(run);
            (client.report)(run, RunEvent::Unlisted);
        }
    }

    /// Waits for the running job to save, and stores those that wait as runs at step 0.
    pub fn close(&self) {
        self.state.lock().interactive = Arc::default();
        let queue = self.queue.lock().take();
        drop(queue);
    }
}
