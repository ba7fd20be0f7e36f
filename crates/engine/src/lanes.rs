//! A thread for each lane of one session. Dragging λ therefore waits neither for thumbnails nor for
//! extraction.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use boustro_core::devices::Devices;
use boustro_ops::mark_as_background;
use parking_lot::Mutex;

use super::{
    Command, Host, Lane, QueryKind, Session, Worker, mailbox::Mailbox, query::AnyQuery,
    worker::EventSink,
};

/// In the order of their declaration, so that a lane is also an index.
const LANES: [Lane; 7] = [
    Lane::Interactive,
    Lane::Background,
    Lane::Captions,
    Lane::Statistics,
    Lane::Files,
    Lane::Extraction,
    Lane::Network,
];
/// On a server, each client has this many threads at most in a lane of short tasks.
const THREADS_PER_CLIENT: usize = 8;
/// How often the files of captions and corrections are looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// When it is dropped, files are finished and all other work stops.
pub struct Lanes {
    mailboxes: [Arc<Mailbox>; LANES.len()],
    session: Arc<Mutex<Session>>,
}

impl Lanes {
    pub fn start(host: Host, sink: &EventSink) -> Self {
        let session = Arc::new(Mutex::new(Session::new(host.clone())));
        let mailboxes = LANES.map(|_| Arc::<Mailbox>::default());
        for (lane, mailbox) in LANES.into_iter().zip(&mailboxes) {
            let mut worker = Worker::new(mailbox.clone(), session.clone(), sink.clone());
            worker.interactive =
                (lane != Lane::Interactive).then(|| mailboxes[Lane::Interactive as usize].clone());
            start_lane(lane, &host, worker);
        }
        let (watched, mailbox) =
            (Arc::downgrade(&session), mailboxes[Command::Refresh.lane() as usize].clone());
        std::thread::spawn(move || watch_corrections(&watched, &mailbox));
        Self { mailboxes, session }
    }

    pub fn put_queries(&self, kind: QueryKind, queries: Vec<AnyQuery>) {
        self.mailboxes[kind.lane() as usize].put_queries(kind, queries);
    }

    pub fn put_command(&self, command: Command) {
        self.mailboxes[command.lane() as usize].put_command(command);
    }

    pub fn is_idle(&self) -> bool {
        self.mailboxes.iter().all(|mailbox| mailbox.is_idle())
    }

    pub fn waiting_commands(&self) -> usize {
        self.mailboxes.iter().map(|mailbox| mailbox.waiting_commands()).sum()
    }

    /// Training pauses while this mailbox has work.
    pub(super) fn interactive(&self) -> Arc<Mailbox> {
        self.mailboxes[Lane::Interactive as usize].clone()
    }

    /// A function that gives the session's devices at the time of the call.
    pub(super) fn devices_getter(&self) -> impl Fn() -> Devices + Send + use<> {
        let session = self.session.clone();
        move || session.lock().devices.clone()
    }
}

/// Has the open data refreshed whenever its files have changed, until the session ends. It polls,
/// because network file systems report no changes.
fn watch_corrections(session: &Weak<Mutex<Session>>, mailbox: &Mailbox) {
    let open_data = || Some(session.upgrade()?.lock().data.clone());
    while let Some(data) = open_data() {
        let start = Instant::now();
        if data.is_some_and(|data| data.dataset.corrected().has_changed_files())
            && !mailbox.should_stop(&Command::Refresh)
        {
            mailbox.put_command(Command::Refresh);
        }
        // With very many sidecars, looking takes a tenth of the time at most.
        std::thread::sleep(WATCH_INTERVAL.max(9 * start.elapsed()));
    }
}

fn start_lane(lane: Lane, host: &Host, mut worker: Worker) {
    // Each lane has a pool of its own. With a common one, a thread that waits in one lane would
    // take up another's work. All but the interactive lane leave a core free.
    let spare = usize::from(lane != Lane::Interactive);
    let mut threads = (rayon::current_num_threads() - spare).max(1);
    if host.server.is_some() && !matches!(lane, Lane::Statistics | Lane::Extraction) {
        threads = threads.min(THREADS_PER_CLIENT);
    }
    let roots = host.server.as_ref().map(|server| server.roots.clone()).unwrap_or_default();
    std::thread::spawn(move || {
        // A lane that is never used needs no pool.
        let Some(first) = worker.mailbox.take() else { return };
        let work = || {
            worker.run(first);
            while let Some(task) = worker.mailbox.take() {
                worker.run(task);
            }
        };
        let start = move |_| {
            if lane != Lane::Interactive {
                mark_as_background();
            }
        };
        match rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(start).build() {
            Ok(pool) => {
                roots.confine_pool(&pool);
                pool.install(work);
            }
            // The work then uses the global pool, which a server has confined too.
            Err(_) => roots.within(work),
        }
    });
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.mailboxes[Lane::Background as usize].wait_until_saved();
        self.mailboxes[Lane::Files as usize].wait_until_idle();
        for mailbox in &self.mailboxes {
            mailbox.close();
        }
    }
}
