//! The openings and downloads that are in progress, and the state of the connection to a server.

use std::{collections::BTreeMap, path::PathBuf};

use boustro_core::{Error, extract::Progress};
use boustro_engine::{Open, Transfer};

use super::Source;

#[derive(Default)]
pub struct Reconnection {
    /// Why there is no connection, and whether the transport has given up.
    pub loss: Option<(Error, bool)>,
    /// The number of the request that opens the same files again, until it is answered.
    pub(super) request: Option<u64>,
}

#[derive(Default)]
pub struct Loading {
    /// The number of the last opening that was requested.
    pub(super) requested: u64,
    /// The openings that have not yet ended.
    pub(super) unanswered: Vec<Open>,
    /// The number of the last opening that had a purpose of its own, and that purpose.
    pub(super) purpose: (u64, Purpose),
    /// Whether the server has been asked for the files of the link that is being followed.
    pub has_opened_linked_files: bool,
    /// For the application to take.
    pub just_opened: Vec<JustOpened>,
    /// What a web page could not download to open, and why.
    pub(super) interrupted: Option<(Open, Error)>,
    /// What a web page is downloading for its queries, and what it could not.
    pub fetching: Option<Progress>,
    pub(super) fetch_failure: Option<Error>,
    pub transfers: BTreeMap<Transfer, Progress>,
    /// A public data set that has been picked but not yet confirmed, by its index.
    pub offered_collection: Option<usize>,
    /// Exports for a web page to offer as downloads.
    pub exported: Vec<(PathBuf, Vec<u8>)>,
}

/// Why something is opened, which decides what is shown next.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// The user has picked it, and wants to see it.
    #[default]
    Show,
    CompareOnVal,
    /// The view needs it already, and stays as it is.
    Restore,
}

/// An opening that has succeeded in full.
pub struct JustOpened {
    pub request: Open,
    pub purpose: Purpose,
    /// The models and results files in it that are for comparing.
    pub sources: Vec<Source>,
}

impl Loading {
    /// Returns `request` with its number.
    pub(super) fn begin(&mut self, request: Open) -> Open {
        // What is opened now takes the place of what could not be.
        if let Some((rest, _)) = &mut self.interrupted {
            rest.data.take_if(|_| request.data.is_some());
            rest.model.take_if(|_| request.model.is_some());
        }
        self.interrupted.take_if(|(rest, _)| *rest == Open::default());
        self.requested += 1;
        let request = Open { number: self.requested, ..request };
        self.unanswered.push(request.clone());
        request
    }

    pub fn is_opening(&self) -> bool {
        !self.unanswered.is_empty()
    }

    /// What could not be downloaded to open, if it can be tried again.
    pub fn interrupted(&self) -> Option<&Open> {
        self.interrupted.as_ref().map(|(rest, _)| rest)
    }

    /// A failed download of a web page, which can be tried again.
    pub fn failure(&self) -> Option<&Error> {
        self.interrupted.as_ref().map(|(_, error)| error).or(self.fetch_failure.as_ref())
    }
}
