//! Polls the folders of the listed training runs a few times a second, and reports what has
//! changed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use boustro_core::{
    files::roots::Roots,
    train::{Event, LogReader, LogUpdate, RunConfig},
};

use super::{RunEvent, RunEventSink};

const INTERVAL: Duration = Duration::from_millis(250);

pub struct Watch {
    /// A run to add, or to remove if it has no entry.
    changes: mpsc::Sender<(PathBuf, Option<Entry>)>,
    unread: Arc<AtomicUsize>,
}

#[derive(Default)]
struct Entry {
    log_reader: LogReader,
    /// A job's folder appears only once its data has been checked.
    must_exist: bool,
    has_config: bool,
    /// `None` until the log has been read.
    has_writer: Option<bool>,
}

impl Watch {
    pub fn start(report: RunEventSink) -> Self {
        let (changes, received) = mpsc::channel::<(PathBuf, Option<Entry>)>();
        let unread = Arc::new(AtomicUsize::new(0));
        let own_unread = unread.clone();
        let roots = Roots::current();
        std::thread::spawn(move || {
            roots.confine_thread();
            let mut entries = BTreeMap::new();
            loop {
                let patience = if entries.is_empty() { Duration::MAX } else { INTERVAL };
                let change = match received.recv_timeout(patience) {
                    Err(RecvTimeoutError::Disconnected) => return,
                    change => change.ok(),
                };
                let count = usize::from(change.is_some());
                match change {
                    Some((run, Some(entry))) => entries.insert(run, entry),
                    Some((run, None)) => entries.remove(&run),
                    None => None,
                };
                for (run, entry) in &mut entries {
                    entry.poll(run, &report);
                }
                own_unread.fetch_sub(count, Ordering::Release);
            }
        });
        Self { changes, unread }
    }

    fn change(&self, run: &Path, entry: Option<Entry>) {
        self.unread.fetch_add(1, Ordering::Relaxed);
        _ = self.changes.send((run.to_owned(), entry));
    }

    pub fn add(&self, run: &Path, must_exist: bool) {
        self.change(run, Some(Entry { must_exist, ..Entry::default() }));
    }

    pub fn remove(&self, run: &Path) {
        self.change(run, None);
    }

    pub fn has_read_all(&self) -> bool {
        self.unread.load(Ordering::Acquire) == 0
    }
}

impl Entry {
    fn poll(&mut self, run: &Path, report: &RunEventSink) {
        let update = self.log_reader.read(run).ok();
        // Resuming may change the settings.
        let mut events = update.iter().flat_map(|update| &update.events);
        let has_started = events.any(|event| matches!(event, Event::Start { .. }));
        if !self.has_config || has_started {
            let config = RunConfig::read(run).map(Box::new);
            self.has_config = config.is_ok();
            if std::mem::take(&mut self.must_exist) || config.is_ok() {
                report(run, RunEvent::Config(config));
            }
        }
        let Some(update) = update else { return };
        let known = self.has_writer.replace(update.has_writer);
        let is_from_start = update.is_from_start || known.is_none();
        let has_lines = !update.events.is_empty() || update.damaged_lines > 0;
        if is_from_start || has_lines || known != Some(update.has_writer) {
            report(run, RunEvent::Log(LogUpdate { is_from_start, ..update }));
        }
    }
}
