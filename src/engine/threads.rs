//! The engine on a desktop. Five lanes run side by side, so that dragging λ waits neither for
//! thumbnails nor for extraction, and training stands still whenever the first of them has work.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError, mpsc},
};

use super::{Answer, Epoch, Lane, Loaded, Mailbox, Outlet, Request, Worker, runs::Runs};
use crate::{Error, ops::Graphics};

/// What the program lends the engine.
#[derive(Default)]
pub struct Host {
    /// Where a split's captions are kept, if they are.
    pub cache: Option<PathBuf>,
    /// Where the extractor's weights are, if not in the usual cache.
    pub extractor: Option<PathBuf>,
    /// The device that draws the window.
    pub graphics: Option<Graphics>,
}

/// The interface's handle. When it is dropped, files are finished, training saves, and all other work stops.
pub struct Engine {
    mailboxes: [Arc<Mailbox>; 5],
    runs: Runs,
    answers: mpsc::Receiver<(Epoch, Answer)>,
}

impl Engine {
    /// `wake` is called after each answer.
    pub fn start(
        Host { cache, extractor, graphics }: Host,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let (sender, answers) = mpsc::channel();
        let outlet: Outlet = Arc::new(move |epoch, answer| {
            sender.send((epoch, answer)).into_iter().for_each(|()| wake())
        });
        let loaded = Arc::new(Mutex::new(Loaded {
            cache,
            extractor: extractor.clone(),
            graphics,
            ..Loaded::default()
        }));
        let threads = rayon::current_num_threads();
        let mailboxes = Lane::ALL.map(|lane| {
            let mailbox = Arc::new(Mailbox::default());
            let mut worker = Worker::new(mailbox.clone(), loaded.clone(), outlet.clone());
            // With a common pool, a thread that waits in one lane would take up another's work.
            let spare = if lane == Lane::Interactive { 0 } else { 1 };
            let pool =
                rayon::ThreadPoolBuilder::new().num_threads((threads - spare).max(1)).build();
            std::thread::spawn(move || match pool {
                Ok(pool) => pool.install(|| worker.run()),
                Err(_) => worker.run(),
            });
            mailbox
        });
        let interactive = mailboxes[Lane::Interactive as usize].clone();
        let runs = Runs::start(
            Arc::new(move |run, news| outlet(0, Answer::Run(run.to_owned(), news))),
            Arc::new(move || interactive.wait_until_idle()),
            move || loaded.lock().unwrap_or_else(PoisonError::into_inner).device.clone(),
            extractor,
        );
        Self { mailboxes, runs, answers }
    }

    /// Requests about images are dropped if something else has been opened since `epoch`.
    pub fn send(&self, epoch: Epoch, request: Request) {
        match request {
            Request::Train(instruction) => self.runs.obey(instruction),
            request => self.mailboxes[request.kind().lane() as usize].put(epoch, request),
        }
    }

    pub fn receive(&self) -> Option<(Epoch, Answer)> {
        self.answers.try_recv().ok()
    }

    /// Whether every request has been answered, though the answers may not have been received.
    /// Training goes on regardless.
    pub fn is_idle(&self) -> bool {
        self.mailboxes.iter().all(|mailbox| mailbox.is_idle()) && self.runs.are_read()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.mailboxes[Lane::Writing as usize].wait_until_idle();
        self.mailboxes.iter().for_each(|mailbox| mailbox.close());
    }
}

impl Worker {
    fn run(&mut self) {
        while let Some((epoch, request)) = self.mailbox.take() {
            let rest =
                catch_unwind(AssertUnwindSafe(|| self.work(epoch, request))).unwrap_or_else(|_| {
                    self.answer(Answer::Failed(Error::new(
                        "a background task crashed",
                        "Please report this as a bug",
                    )));
                    None
                });
            self.mailbox.finish(rest.map(|rest| (epoch, rest)));
        }
    }
}
