//! Extraction of photos that have no features, and the user's consent to download the extractor.

use boustro_engine::{Command, Extract, Opened, Transfer};

use super::Connection;

#[derive(Default)]
pub struct Extraction {
    pub consent: Consent,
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
    pub fn may_run(&self) -> bool {
        matches!(self.consent, Consent::NotNeeded | Consent::Given)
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
        *self = Self { consent: Consent::Declined, sent: None };
        engine.command(Command::Cancel(Transfer::Extractor));
    }

    /// The photos on screen go `first`. Returns whether a request was sent.
    pub(super) fn request(
        &mut self,
        engine: &Connection,
        opened: &Opened,
        first: Vec<usize>,
    ) -> bool {
        let is_due = opened.can_caption() && engine.extraction_progress(opened).is_some();
        let Some(data) = opened.data_id().filter(|_| is_due && self.may_run()) else {
            return false;
        };
        if !engine.capabilities.can_extract {
            self.note_missing_extractor();
            return true;
        }
        let may_download = self.consent == Consent::Given;
        let request = Extract { data, first, next: 0, may_download };
        let is_new = self.sent.as_ref() != Some(&request);
        if is_new {
            engine.command(Command::Extract(request.clone()));
            self.sent = Some(request);
        }
        is_new
    }
}
