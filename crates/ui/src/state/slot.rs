//! What the interface knows about one kind of query: its answers, and the queries still unanswered.

use std::any::Any;

use boustro_engine::{Lane, NoAnswer, Query, Reply, Request};

pub struct Slot<Q: Query> {
    /// Each under its own query, the most recently used last.
    pub answers: Vec<(Q, Reply<Q::Answer>)>,
    /// Asked for during this frame, and not yet answered in full.
    wanted: Vec<Q>,
    /// What the engine is working on.
    sent: Vec<Q>,
    /// How many answers have arrived.
    pub received: u64,
}

impl<Q: Query> Default for Slot<Q> {
    fn default() -> Self {
        Self { answers: Vec::new(), wanted: Vec::new(), sent: Vec::new(), received: 0 }
    }
}

impl<Q: Query> Slot<Q> {
    pub fn get(&mut self, query: &Q) -> Reply<Q::Answer> {
        let at = self.answers.iter().rposition(|(known, _)| known == query);
        let at = at.ok_or(NoAnswer::Pending)?;
        let reply = self.answers[at].1.clone();
        self.answers[at..].rotate_left(1);
        reply
    }

    /// The latest answer to a query for which `is_wanted` holds.
    pub fn latest(&self, is_wanted: impl Fn(&Q) -> bool) -> Option<&Q::Answer> {
        self.answers.iter().rfind(|(query, _)| is_wanted(query))?.1.as_ref().ok()
    }

    pub fn want(&mut self, query: Q) {
        // Asking for more than is kept would evict what is on screen, for ever.
        if self.wanted.len() < Q::ANSWERS_KEPT && !self.wanted.contains(&query) {
            self.wanted.push(query);
        }
    }
}

/// The part of a [`Slot`] that is the same for every kind of query.
pub trait AnySlot: Any {
    /// `pair` is a query of this slot's kind, and its reply.
    fn store(&mut self, pair: Box<dyn Any>);

    fn has_wanted(&self) -> bool;

    fn forget_failures(&mut self);

    /// Forgets all replies but complete answers, and those too unless `keeps_answers`.
    fn forget(&mut self, keeps_answers: bool);

    /// Ends the frame. Returns a request if something is wanted that has not been sent.
    fn take_request(&mut self) -> Option<Request>;

    /// Returns the request that stops the engine's work, if it has any.
    fn cancel(&mut self) -> Option<Request>;
}

impl<Q: Query> AnySlot for Slot<Q> {
    fn store(&mut self, pair: Box<dyn Any>) {
        let (query, reply) =
            *pair.downcast::<(Q, Reply<Q::Answer>)>().expect("a slot gets answers of its own kind");
        if Q::is_final(&reply) {
            self.sent.retain(|sent| *sent != query);
        }
        self.answers.retain(|(known, _)| *known != query);
        if self.answers.len() == Q::ANSWERS_KEPT {
            _ = self.answers.remove(0);
        }
        self.answers.push((query, reply));
        self.received += 1;
    }

    fn forget(&mut self, keeps_answers: bool) {
        self.answers.retain(|(_, reply)| keeps_answers && reply.as_ref().is_ok_and(Q::is_complete));
        self.wanted.clear();
        self.sent.clear();
        self.received += 1;
    }

    fn forget_failures(&mut self) {
        self.answers.retain(|(_, reply)| !matches!(reply, Err(NoAnswer::Failed(_))));
    }

    fn has_wanted(&self) -> bool {
        !self.wanted.is_empty()
    }

    fn take_request(&mut self) -> Option<Request> {
        let wanted = std::mem::take(&mut self.wanted);
        // A caption can take a second, so those that have come into sight go first.
        let is_reordered = Q::LANE == Lane::Captions
            && wanted.first().is_some_and(|it| Some(it) != self.sent.first());
        if !is_reordered && wanted.iter().all(|query| self.sent.contains(query)) {
            return None;
        }
        self.sent.clone_from(&wanted);
        Some(Request::Queries(Q::KIND, wanted.into_iter().map(Q::into_any).collect()))
    }

    fn cancel(&mut self) -> Option<Request> {
        let was_working = !std::mem::take(&mut self.sent).is_empty();
        was_working.then(|| Request::Queries(Q::KIND, Vec::new()))
    }
}
