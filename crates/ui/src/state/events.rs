//! Handles the engine's events, and tracks the openings and downloads that are in progress.

use std::{collections::BTreeMap, path::PathBuf};

use boustro_core::{DataPaths, Error, extract::Progress};
use boustro_engine::{DataSource, Event, Open, OpenOutcome, Opened, Request, Transfer};
use egui::Context;

use super::{SavedTrace, Source, Workspace};

#[derive(Default)]
pub struct Loading {
    /// The number of the last opening that was requested.
    requested: u64,
    /// The openings that have not yet ended.
    pub(super) unanswered: Vec<Open>,
    /// The number of the last opening that had a purpose of its own, and that purpose.
    purpose: (u64, Purpose),
    /// Whether the server has been asked for the files of the link that is being followed.
    pub has_opened_linked_files: bool,
    /// For the application to take.
    pub just_opened: Vec<JustOpened>,
    /// What a web page could not download to open, and why.
    interrupted: Option<(Open, Error)>,
    /// What a web page is downloading for its queries, and what it could not.
    pub fetching: Option<Progress>,
    fetch_failure: Option<Error>,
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

impl Workspace {
    pub fn open_for(&mut self, purpose: Purpose, request: Open) {
        self.open(request);
        self.loading.purpose = (self.loading.requested, purpose);
    }

    /// Returns how many events there were.
    pub fn receive(&mut self, context: &Context) -> usize {
        let mut count = 0;
        while let Some(event) = self.engine.receive() {
            self.handle(event);
            count += 1;
        }
        self.upload_images(context);
        count
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Capabilities(capabilities) => self.engine.capabilities = capabilities,
            Event::Answer(answer) => self.engine.store(*answer),
            Event::Opened(outcome) => self.handle_opened(*outcome),
            Event::OpenInterrupted(rest, error) => self.loading.interrupted = Some((*rest, error)),
            Event::DataChanged(data, warnings) => self.handle_changed_data(*data, warnings),
            Event::Corrected(number, outcome) => self.handle_corrected(number, outcome),
            Event::Exported(path) => self.notices.saved = Some(path.display().to_string()),
            Event::WroteSidecars(written, all) => {
                self.notices.saved = Some(format!(
                    "{written} captions beside their photos. {} images had a text already, or have no photo.",
                    all - written
                ));
            }
            Event::ExportedBytes(name, bytes) => {
                self.loading.exported.push((name, bytes.into_vec()))
            }
            Event::Extracted(data, count) => {
                if self.data_id().is_some_and(|open| open.images == data.images) {
                    self.engine.extracted = count;
                }
            }
            Event::ExtractorMissing => self.extraction.note_missing_extractor(),
            Event::Transferring(transfer, Some(progress)) => {
                self.loading.transfers.insert(transfer, progress);
            }
            Event::Transferring(transfer, None) => _ = self.loading.transfers.remove(&transfer),
            Event::Downloaded(folder) => {
                let paths = DataPaths { data: vec![folder], ..DataPaths::default() };
                self.open(Open { data: Some(DataSource::Paths(paths)), ..Open::default() });
            }
            Event::Fetching { progress, failure } => {
                self.loading.fetching = progress;
                self.loading.fetch_failure = failure;
            }
            Event::Run(folder, event) => self.runs.handle(&folder, event),
            Event::Disconnected { error, is_final } => {
                self.reconnection.loss = Some((error, is_final));
            }
            Event::Reconnected => self.restore_session(),
            Event::Failed(error) => self.notices.error(error),
        }
    }

    fn handle_opened(&mut self, outcome: OpenOutcome) {
        let OpenOutcome {
            request,
            opened,
            new_models,
            new_results,
            trace,
            trace_image,
            has_read_data,
            mut warnings,
            errors,
        } = outcome;
        self.loading.unanswered.retain(|other| other.number > request.number);
        let is_restored = self.finish_restoring(request.number);
        let was_open = self.record().map(|record| record.id.clone());
        let before = std::mem::replace(&mut self.opened, opened);
        let images = |opened: &Opened| opened.data.as_ref().map(|data| data.id.images);
        let has_new_data = images(&before) != images(&self.opened);
        if has_new_data || (request.data.is_some() && errors.is_empty() && !is_restored) {
            self.images = Default::default();
            self.extraction.forget_request();
            if !has_new_data {
                // The same images were read again, and any of their files may have changed.
                self.engine.reset(false);
            }
        }
        let model = |opened: &Opened| opened.model.as_ref().map(|model| model.source);
        if has_new_data || model(&before) != model(&self.opened) {
            self.saved_trace = None;
            self.engine.forget_failures();
        }
        if let Some(now) = &self.opened.model
            && is_restored
            && model(&before) != Some(now.source)
        {
            warnings.push(format!(
                "{} has changed on the server, so these are its newer weights",
                now.name
            ));
        }
        if has_new_data || (errors.is_empty() && !is_restored) {
            self.notices.clear();
        }
        if has_new_data && let Some(data) = &self.opened.data {
            self.list.start_on(data);
            self.image = None;
            self.engine.extracted = 0;
            self.extraction.start_on_new_data();
        }
        // Its last image may just have been taken out of it.
        if !self.has_split(self.list.split) {
            self.list.split = None;
        }
        if has_read_data {
            self.handle_read_data(was_open);
        }
        if let Some((trace, path)) = trace.zip(request.trace.as_ref()) {
            self.image = trace_image;
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.saved_trace = Some(SavedTrace { name, trace, image: self.image });
        }
        if has_new_data || !is_restored || model(&before) != model(&self.opened) {
            self.notices.warnings.extend(warnings);
        }

        if errors.is_empty() && !is_restored {
            let mut sources = Vec::new();
            if request.model.is_some() && !new_models.is_empty() {
                sources.push(Source::OpenModel);
            }
            sources.extend(new_models.map(Source::AddedModel));
            sources.extend(new_results.map(Source::Results));
            let (number, purpose) = self.loading.purpose;
            let purpose = if number == request.number { purpose } else { Purpose::Show };
            self.loading.just_opened.push(JustOpened { request, purpose, sources });
        }
        for error in errors {
            self.notices.error(error);
        }
    }

    /// Tries a web page's failed downloads again.
    pub fn retry_downloads(&mut self) {
        self.engine.send(Request::RetryDownloads);
        if let Some((rest, _)) = self.loading.interrupted.take() {
            self.open_for(Purpose::Restore, rest);
        }
    }
}
