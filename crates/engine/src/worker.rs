//! Runs the tasks of a mailbox, and holds what one piece of work leaves for the next.

use std::{
    any::{Any, TypeId},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering},
};

use boustro_core::{Error, extract::Extractor};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{
    Command, Event, Session,
    mailbox::{Mailbox, Task},
    query::BatchOutcome,
    slow_models::Running,
};

/// Where events go.
pub type EventSink = Arc<dyn Fn(Event) + Send + Sync>;

pub struct Worker {
    pub(super) mailbox: Arc<Mailbox>,
    /// What is open, for all lanes.
    pub(super) shared: Arc<Mutex<Session>>,
    /// A copy of that, from when the current piece of work began.
    pub(super) session: Session,
    pub(super) extractor: Option<Arc<Extractor>>,
    /// One value of each type that a query has asked for. See [`Self::memo`].
    memos: FxHashMap<TypeId, Box<dyn Any + Send>>,
    pub(super) sink: EventSink,
    /// The first query of the batch in hand.
    pub(super) running: Option<Arc<Running>>,
    /// The mailbox of the interactive lane, if this worker is another lane's.
    pub(super) interactive: Option<Arc<Mailbox>>,
}

pub fn crash() -> Error {
    Error::new("a background task crashed", "Please report this as a bug")
}

impl Worker {
    pub(super) fn new(mailbox: Arc<Mailbox>, shared: Arc<Mutex<Session>>, sink: EventSink) -> Self {
        let (session, memos) = Default::default();
        Self {
            mailbox,
            shared,
            session,
            extractor: None,
            memos,
            sink,
            running: None,
            interactive: None,
        }
    }

    pub(super) fn run(&mut self, task: Task) {
        let current = self.shared.lock().clone();
        let both = current.data.as_ref().zip(self.session.data.as_ref());
        if !both.is_some_and(|(now, before)| now.is_same_opening(before)) {
            self.memos.clear();
        }
        self.session = current;
        match task {
            Task::Queries(kind, mut batch) => {
                // One search of a pretrained model takes as long as a whole piece of work may.
                if self.runs_slow_model(&batch[0]) {
                    batch.truncate(1);
                    self.give_way();
                }
                let running =
                    Arc::new(Running { query: batch[0].clone(), is_abandoned: false.into() });
                self.running = Some(running.clone());
                let _span = tracing::info_span!("query").entered();
                let outcome = match batch.first().and_then(|it| self.session.stored_answer(it)) {
                    Some(answer) => {
                        batch.truncate(1);
                        BatchOutcome { answers: vec![answer], finished: batch.clone() }
                    }
                    None => kind.run(batch.clone(), self),
                };
                if running.is_abandoned.load(Ordering::Relaxed) {
                    return self.mailbox.finish(None);
                }
                // In this order, or a query that is asked again at once could be removed unanswered.
                self.mailbox.remove_finished(kind, &batch, &outcome.finished);
                for answer in outcome.answers {
                    self.emit(Event::Answer(Box::new(answer)));
                }
                self.mailbox.finish(None);
            }
            Task::Command(command) => {
                let outcome = catch_unwind(AssertUnwindSafe(|| self.handle(*command)));
                if outcome.is_err() {
                    self.emit(Event::Failed(crash()));
                }
                self.mailbox.finish(outcome.unwrap_or(None));
            }
        }
    }

    /// Does one piece of a command, and returns the rest.
    fn handle(&mut self, command: Command) -> Option<Command> {
        match command {
            Command::Open(request) => self.open(request),
            Command::Correct(correction) => self.correct(&correction),
            Command::Refresh => self.refresh(),
            Command::Export(export) => self.emit(self.session.export(export)),
            Command::WriteSidecars { data, model, captions, own } => {
                let written = self.session.write_sidecars(data, &model, &captions, &own);
                self.emit(written.unwrap_or_else(Event::Failed));
            }
            Command::SaveSettings(before, after) => self.save_settings(&before, &after),
            Command::Extract(request) => return self.extract(request).map(Command::Extract),
            Command::Download(name) => self.download(&name),
            // A download stops when it sees this command in the mailbox, so nothing is left to do.
            Command::Cancel(_) => {}
        }
        None
    }

    pub(super) fn emit(&self, event: Event) {
        (self.sink)(event);
    }

    /// Intermediate results that a query keeps between calls, such as an encoded image. A memo
    /// holds its own key, and all are dropped when other data is opened.
    pub(super) fn memo<T: Any + Send + Default>(&mut self) -> &mut T {
        let memo = self.memos.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        memo.downcast_mut().expect("a memo is stored under its own type")
    }

    pub(super) fn existing_memo<T: Any>(&self) -> Option<&T> {
        self.memos.get(&TypeId::of::<T>())?.downcast_ref()
    }
}
