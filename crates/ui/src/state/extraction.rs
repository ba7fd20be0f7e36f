//! Extraction of photos that have no features, and the user's consent to download the extractor.

use boustro_core::extract;
use boustro_engine::{Command, Extract, Opened, Transfer, WantedRegions};

use super::Connection;

/// A request keeps this many photos that are no longer waited for, since not every view asks in
/// every frame.
const PHOTOS_KEPT: usize = 16;

#[derive(Default)]
pub struct Extraction {
    pub consent: Consent,
    /// Whether the last frame showed a model that needs the extractor. A pretrained one has its own.
    is_needed: bool,
    /// Whether a statistic of this frame runs such a model.
    pub is_needed_by_statistic: bool,
    /// The request that the engine is working on.
    sent: Option<Extract>,
}

/// Whether the extractor may be downloaded.
#[derive(Default, Clone, Copy, PartialEq)]
pub enum Consent {
    #[default]
    NotNeeded,
    Asking,
    Given,
    Declined,
}

impl Extraction {
    /// Whether the photos on screen will get their regions.
    pub fn may_run(&self) -> bool {
        !self.is_needed || matches!(self.consent, Consent::NotNeeded | Consent::Given)
    }

    /// How many photos are extracted, and of how many, while something waits for all of them.
    pub fn progress(&self, engine: &Connection, opened: &Opened) -> Option<(usize, usize)> {
        engine.extraction_progress(opened).filter(|_| self.is_needed)
    }

    pub(super) fn note_missing_extractor(&mut self) {
        self.sent = None;
        if self.consent != Consent::Declined {
            self.consent = Consent::Asking;
        }
    }

    pub(super) fn forget_request(&mut self) {
        self.sent = None;
    }

    pub(super) fn start_on_new_data(&mut self) {
        if self.consent != Consent::Given {
            self.consent = Consent::NotNeeded;
        }
    }

    /// Why a photo has no caption yet.
    pub fn waiting_for(&self) -> &'static str {
        if self.may_run() { "Finding the photo's regions…" } else { "Needs the photo extractor" }
    }

    pub fn stop(&mut self, engine: &Connection) {
        (self.consent, self.sent) = (Consent::Declined, None);
        engine.command(Command::Cancel(Transfer::Extractor));
    }

    /// Ends the frame. The `large` photo goes first, then those that queries wait for, then the
    /// `visible` ones. Returns whether a request was sent.
    pub(super) fn request(
        &mut self,
        engine: &mut Connection,
        opened: &Opened,
        large: Option<usize>,
        visible: Vec<usize>,
    ) -> bool {
        let mut wanted = std::mem::take(&mut engine.wanted_regions);
        let card = opened.card().filter(|_| opened.can_caption());
        self.is_needed = std::mem::take(&mut self.is_needed_by_statistic)
            || wanted.iter().any(|it| it.tower.is_none())
            || card.is_some_and(|it| it.extractor.as_ref().is_none_or(|it| it == extract::NAME));
        let extracts_all = self.progress(engine, opened).is_some() && self.may_run();
        if extracts_all && !engine.capabilities.can_extract {
            self.note_missing_extractor();
            return true;
        }

        wanted.sort_by_key(|it| Some(it.image) != large);
        if let Some(card) =
            card.filter(|it| it.pretrained.is_some() && engine.capabilities.can_extract)
        {
            // A tower is slow, so only the next photo is prepared ahead.
            let next = visible.iter().skip_while(|&&image| Some(image) != large).nth(1);
            wanted
                .extend(next.map(|&image| WantedRegions { image, tower: card.extractor.clone() }));
        }
        if extracts_all {
            let on_screen = large.into_iter().chain(visible);
            wanted.extend(on_screen.map(|image| WantedRegions { image, tower: None }));
        }
        let (mut first, most) = (Vec::new(), wanted.len().max(PHOTOS_KEPT));
        let earlier = self.sent.iter().flat_map(|sent| &sent.first);
        for photo in wanted.iter().chain(earlier).filter(|it| extracts_all || it.tower.is_some()) {
            if first.len() < most && !first.contains(photo) {
                first.push(photo.clone());
            }
        }

        let has_work = extracts_all || !first.is_empty() || self.sent.is_some();
        let Some(data) = opened.data_id().filter(|_| has_work) else { return false };
        let may_download = self.consent == Consent::Given;
        let request = Extract { data, first, next: extracts_all.then_some(0), may_download };
        let is_new = self.sent.as_ref() != Some(&request);
        if is_new {
            engine.command(Command::Extract(request.clone()));
            self.sent = Some(request);
        }
        is_new
    }
}
