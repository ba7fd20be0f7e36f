//! The interface's end of the connection to the engine.
//!
//! A view calls [`Connection::ask`] while it draws, and gets the stored answer to exactly that
//! query. Missing answers are requested at the end of the frame.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use boustro_core::ImageId;
use boustro_engine::{
    AnyAnswer, AnyQuery, Capabilities, Command, Event, Extracted, Image, Lane, NoAnswer, Opened,
    Query, QueryKind, Reply, Request, Transport, WantedRegions,
    queries::{DescribeImage, ImageDescription, LocateImage, LocatedImage},
};

use super::slot::{AnySlot, Slot};

pub struct Connection {
    transport: Box<dyn Transport>,
    pub capabilities: Capabilities,
    /// One for each kind of query that has been asked.
    slots: BTreeMap<QueryKind, Box<dyn AnySlot>>,
    /// For each kind, the query that a slow model last wrote words for, and those.
    pub(super) writing: BTreeMap<QueryKind, (AnyQuery, String)>,
    /// How many photos of the open data have been extracted.
    pub(super) extracted: Extracted,
    /// What the queries of this frame wait for, in the order in which they were asked.
    pub(super) wanted_regions: Vec<WantedRegions>,
    /// While this is set, no query is sent.
    pub(super) is_held: bool,
}

impl Connection {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let (capabilities, slots, writing, extracted, wanted_regions) = Default::default();
        Self { transport, capabilities, slots, writing, extracted, wanted_regions, is_held: false }
    }

    pub(super) fn slot<Q: Query>(&mut self) -> &mut Slot<Q> {
        let slot = self.slots.entry(Q::KIND).or_insert_with(|| Box::new(Slot::<Q>::default()));
        let slot: &mut dyn Any = slot.as_mut();
        slot.downcast_mut().expect("a slot is stored under its own kind")
    }

    /// The answer, as far as it is known, without asking for it.
    pub fn known<Q: Query>(&mut self, query: &Q) -> Reply<Q::Answer> {
        self.slot::<Q>().get(query)
    }

    /// The latest answer that is stored under a query for which `is_wanted` holds.
    fn latest<Q: Query>(&self, is_wanted: impl Fn(&Q) -> bool) -> Option<&Q::Answer> {
        let slot: &dyn Any = self.slots.get(&Q::KIND)?.as_ref();
        slot.downcast_ref::<Slot<Q>>()?.latest(is_wanted)
    }

    pub fn is_remote(&self) -> bool {
        self.capabilities.server.is_some()
    }

    pub fn is_read_only(&self) -> bool {
        self.capabilities.server.as_ref().is_some_and(|server| server.is_read_only)
    }

    /// A query fails if its data or model is replaced meanwhile. A server gives the same file the
    /// same id when it is opened again, and that failure must not come back with it.
    pub(super) fn forget_failures(&mut self) {
        self.slots.values_mut().for_each(|slot| slot.forget_failures());
    }

    /// Starts afresh, after the same files have been opened again.
    pub(super) fn reset(&mut self, keeps_answers: bool) {
        self.slots.values_mut().for_each(|slot| slot.forget(keeps_answers));
        self.extracted = Extracted::default();
        self.is_held = false;
    }

    /// The answer, as far as it is known. The engine is asked for what is missing.
    pub fn ask<Q: Query>(&mut self, query: Q) -> Reply<Q::Answer> {
        let reply = self.known(&query);
        let mut may_have_features = false;
        if let Err(NoAnswer::NeedsFeatures { extracted, wanted }) = &reply {
            may_have_features = *extracted < self.extracted.all;
            self.wanted_regions.push(wanted.clone());
        }
        if may_have_features || !Q::is_final(&reply) {
            self.slot().want(query);
        }
        reply
    }

    /// Like [`Self::ask`], but until the answer is here it gives the latest one to an earlier query
    /// that `is_close` to this one. A panel then does not blink while a slider moves.
    pub fn ask_or_earlier<Q: Query>(
        &mut self,
        query: Q,
        is_close: impl Fn(&Q, &Q) -> bool,
    ) -> Reply<Q::Answer> {
        let reply = self.ask(query.clone());
        if !matches!(reply, Err(NoAnswer::Pending)) {
            return reply;
        }
        let mut answers = self.slot::<Q>().answers.iter();
        answers.rfind(|(earlier, _)| is_close(earlier, &query)).map_or(reply, |(_, it)| it.clone())
    }

    /// The words that a slow model has written for `query`, while that has no answer.
    pub fn words_so_far<Q: Query>(&mut self, query: Q) -> Option<String> {
        let is_pending =
            matches!(self.known(&query), Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }));
        let (own, words) = self.writing.get(&Q::KIND).filter(|_| is_pending)?;
        (*own == query.into_any()).then(|| words.clone())
    }

    /// An image's id and references. The engine is asked for them if they are missing.
    pub fn describe_image(
        &mut self,
        opened: &Opened,
        image: usize,
    ) -> Option<Arc<ImageDescription>> {
        let query = description_query(opened, image)?;
        self.ask_or_earlier(query, |a, b| a.image.is_same(b.image)).ok()
    }

    /// An image's id and references, if [`Self::describe_image`] has brought them.
    pub(super) fn description(&self, image: Image) -> Option<&ImageDescription> {
        self.latest(|query: &DescribeImage| query.image.is_same(image)).map(Arc::as_ref)
    }

    /// Whether the open model was trained on an image, as far as [`Self::describe_image`] has found out.
    pub fn was_trained_on(&self, opened: &Opened, image: usize) -> bool {
        let Some(wanted) = description_query(opened, image) else { return false };
        self.latest(|it: &DescribeImage| it.model == wanted.model && it.image.is_same(wanted.image))
            .is_some_and(|description| description.was_trained_on)
    }

    pub fn locate(&mut self, opened: &Opened, id: ImageId) -> Reply<LocatedImage> {
        let data = opened.data_id().ok_or(NoAnswer::Pending)?;
        self.ask(LocateImage { data, id })
    }

    /// How many photos have regions for the bundled models, and of how many. `None` once all have.
    pub fn extraction_progress(&self, opened: &Opened) -> Option<(usize, usize)> {
        let total = opened.data()?.photos_to_extract;
        (self.extracted.usual < total).then_some((self.extracted.usual, total))
    }

    /// Stops the engine's work on queries of this kind. It goes on when one is asked again.
    pub fn cancel(&mut self, kind: QueryKind) {
        if let Some(request) = self.slots.get_mut(&kind).and_then(|slot| slot.cancel()) {
            self.transport.send(request);
        }
    }

    /// Ends the frame. Returns whether anything was requested.
    pub fn send_queries(&mut self) -> bool {
        if self.is_held {
            return false;
        }
        // A model's work stops when it leaves the screen. A statistic goes on until another is there.
        let is_statistic = |kind: &QueryKind| kind.lane() == Lane::Statistics;
        let shows_statistic =
            self.slots.iter().any(|(kind, slot)| is_statistic(kind) && slot.has_wanted());
        let mut has_sent = false;
        for (kind, slot) in &mut self.slots {
            let may_stop = matches!(kind.lane(), Lane::Interactive | Lane::Captions)
                || (shows_statistic && is_statistic(kind));
            let is_displaced = may_stop && !slot.has_wanted();
            let request = if is_displaced { slot.cancel() } else { slot.take_request() };
            if let Some(request) = request {
                self.transport.send(request);
                has_sent = true;
            }
        }
        has_sent
    }

    pub(super) fn store(&mut self, answer: AnyAnswer) {
        let (kind, pair) = answer.into_parts();
        if let Some(slot) = self.slots.get_mut(&kind) {
            slot.store(pair);
        }
        self.writing.remove(&kind);
    }

    pub fn command(&self, command: Command) {
        self.send(Request::Command(Box::new(command)));
    }

    pub fn send(&self, request: Request) {
        self.transport.send(request);
    }

    pub(super) fn receive(&self) -> Option<Event> {
        self.transport.receive()
    }

    pub fn is_idle(&self) -> bool {
        self.transport.is_idle()
    }
}

fn description_query(opened: &Opened, image: usize) -> Option<DescribeImage> {
    let model = opened.model.as_ref().map(|model| model.source);
    Some(DescribeImage { image: opened.image_at(image)?, model })
}
