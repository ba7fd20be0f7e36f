//! What the engine does for a pretrained model, whose search takes a second and not a few
//! milliseconds. Its words are sent as they are written, a search that is no longer wanted is
//! abandoned, other lanes give way to the interactive one, and its captions are remembered.

use std::{
    collections::VecDeque,
    hash::BuildHasher,
    ops::ControlFlow,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use boustro_core::{
    Caption, Captioner, DecodeOptions, Regions, Result,
    decode::{Job, StepWatcher},
};
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::{Event, Lane, ModelId, Need, Session, Worker, query::AnyQuery};

const CAPTIONS_KEPT: usize = 4000;

/// The query that a worker is running.
pub struct Running {
    pub query: AnyQuery,
    pub is_abandoned: AtomicBool,
}

/// The latest captions of pretrained models, for all lanes. So the gallery, a comparison and an
/// export search an image once between them, and a correction of its references causes no search.
#[derive(Default)]
pub struct KeptCaptions(Mutex<VecDeque<KeptCaption>>);

struct KeptCaption {
    /// A hash of the image's features.
    image: u64,
    model: Weak<Captioner>,
    options: DecodeOptions,
    caption: Caption,
}

fn hash_of(regions: &Regions) -> u64 {
    FxBuildHasher.hash_one(bytemuck::cast_slice::<_, u8>(&regions.features))
}

impl KeptCaptions {
    fn get(
        &self,
        model: &Arc<Captioner>,
        image: &Regions,
        options: &DecodeOptions,
    ) -> Option<Caption> {
        let (image, plain) =
            (hash_of(image), DecodeOptions { confidence: false, ..options.clone() });
        let is_same = |kept: &&KeptCaption| {
            (kept.image, kept.model.as_ptr(), &kept.options) == (image, Arc::as_ptr(model), &plain)
                && !(options.confidence && kept.caption.confidence.is_empty())
        };
        self.0.lock().iter().find(is_same).map(|kept| kept.caption.clone())
    }

    pub fn add(
        &self,
        model: &Arc<Captioner>,
        image: &Regions,
        options: &DecodeOptions,
        caption: Caption,
    ) {
        let options = DecodeOptions { confidence: false, ..options.clone() };
        let (image, model) = (hash_of(image), Arc::downgrade(model));
        let mut all = self.0.lock();
        all.push_front(KeptCaption { image, model, options, caption });
        all.truncate(CAPTIONS_KEPT);
    }
}

impl Session {
    pub fn is_slow(&self, model: ModelId) -> bool {
        self.open_model(model.source).is_some_and(|model| model.info.card.pretrained.is_some())
    }
}

impl Worker {
    pub(super) fn runs_slow_model(&self, query: &AnyQuery) -> bool {
        let is_slow = |need: &Need| matches!(need, Need::Model(id) if self.session.is_slow(*id));
        query.needs(self).iter().any(is_slow)
    }

    /// Waits while the interactive lane has work, unless this is that lane.
    pub(super) fn give_way(&self) {
        self.interactive.iter().for_each(|mailbox| mailbox.wait_until_idle());
    }

    /// What a search of `captioner` calls after each step. If it `is_shown`, the interface gets its
    /// text so far.
    pub(super) fn watcher(&self, captioner: &Captioner, is_shown: bool) -> Option<StepWatcher> {
        let running = self.running.clone().filter(|_| captioner.card().pretrained.is_some())?;
        let (mailbox, interactive) = (self.mailbox.clone(), self.interactive.clone());
        let (sink, sent_words) = (self.sink.clone(), AtomicUsize::new(0));
        // A statistic would lose what it has gathered, and is never shown word by word.
        let is_statistic = running.query.kind().lane() == Lane::Statistics;
        Some(Arc::new(move |text| {
            interactive.iter().for_each(|mailbox| mailbox.wait_until_idle());
            if is_statistic {
                return ControlFlow::Continue(());
            }
            if !mailbox.wants(&running.query) {
                running.is_abandoned.store(true, Ordering::Relaxed);
                return ControlFlow::Break(());
            }
            // The last word may not be whole yet.
            let (whole, _) = text.rsplit_once(' ').unwrap_or_default();
            let words = whole.split_whitespace().count();
            if is_shown && sent_words.swap(words, Ordering::Relaxed) != words {
                sink(Event::Writing(running.query.clone(), whole.to_owned()));
            }
            ControlFlow::Continue(())
        }))
    }

    /// Captions images as one batch, which may be empty. See [`Self::watcher`] for `is_shown`.
    pub(super) fn caption_all(
        &self,
        captioner: &Arc<Captioner>,
        images: &[Regions],
        options: &DecodeOptions,
        is_shown: bool,
    ) -> Result<Vec<Caption>> {
        let kept = captioner.card().pretrained.as_ref().map(|_| &self.session.kept_captions);
        let known = Vec::from_iter(images.iter().map(|it| kept?.get(captioner, it, options)));
        let missing = images.iter().zip(&known).filter(|(_, caption)| caption.is_none());
        let missing = Vec::from_iter(missing.map(|(image, _)| image.clone()));
        let mut written = Vec::new();
        if !missing.is_empty() {
            let on_step = self.watcher(captioner, is_shown);
            let job = |image| Job { image, on_step: on_step.clone(), ..Job::default() };
            let jobs = Vec::from_iter((0..missing.len()).map(job));
            let traces = captioner.decode(&captioner.encode(&missing)?, &jobs, options, false)?;
            written.extend(traces.into_iter().map(|trace| trace.caption));
        }
        for (image, caption) in missing.iter().zip(&written) {
            kept.inspect(|kept| kept.add(captioner, image, options, caption.clone()));
        }
        let mut written = written.into_iter();
        Ok(known.into_iter().filter_map(|caption| caption.or_else(|| written.next())).collect())
    }
}
