//! Handles the engine's events, which may concern any part of the state.

use boustro_core::{DataPaths, text::counted};
use boustro_engine::{DataInfo, Event, Open, OpenOutcome, Opened};
use egui::Context;

use super::{JustOpened, Purpose, SavedTrace, Source, Workspace};

impl Workspace {
    /// Returns how many events there were.
    pub fn receive(&mut self, context: &Context) -> usize {
        let mut count = 0;
        while let Some(event) = self.engine.receive() {
            self.handle(event);
            count += 1;
        }
        self.images.upload(&mut self.engine, &self.opened, context);
        count
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Capabilities(capabilities) => self.engine.capabilities = capabilities,
            Event::Answer(answer) => self.engine.store(*answer),
            Event::Writing(query, text) => {
                _ = self.engine.writing.insert(query.kind(), (query, text))
            }
            Event::Opened(outcome) => self.handle_opened(*outcome),
            Event::OpenInterrupted(rest, error) => self.loading.interrupted = Some((*rest, error)),
            Event::DataChanged(data, warnings) => self.handle_changed_data(*data, warnings),
            Event::Corrected(number, outcome) => {
                self.correcting().handle_corrected(number, outcome)
            }
            Event::Exported(path) => self.notices.saved = Some(path.display().to_string()),
            Event::WroteSidecars(written, all) => {
                self.notices.saved = Some(format!(
                    "{} beside the photos. {} had a text already, or had no photo.",
                    counted(written, "caption"),
                    counted(all - written, "image")
                ));
            }
            Event::ExportedBytes(name, bytes) => {
                self.loading.exported.push((name, bytes.into_vec()))
            }
            Event::Extracted(data, count) => {
                if self.opened.data_id().is_some_and(|open| open.images == data.images) {
                    self.engine.extracted = count;
                }
            }
            Event::ExtractorMissing => self.extraction.note_missing_extractor(),
            Event::Transferring(transfer, Some(progress)) => {
                self.loading.transfers.insert(transfer, progress);
            }
            Event::Transferring(transfer, None) => _ = self.loading.transfers.remove(&transfer),
            Event::Downloaded(folder) => {
                let paths = DataPaths::at(folder);
                self.open(Open::of_data(paths));
            }
            Event::ModelDownloadEnded { name, is_complete } => {
                self.handle_model_download(&name, is_complete);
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
            if !has_new_data {
                // The same images were read again, and any of their files may have changed.
                self.engine.reset(false);
            }
        }
        // The engine passes over what it was asked for a model that was not open.
        self.extraction.forget_request();
        let model = |opened: &Opened| opened.model.as_ref().map(|model| model.source);
        if has_new_data || model(&before) != model(&self.opened) {
            self.search.saved_trace = None;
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
            self.engine.extracted = Default::default();
            self.extraction.start_on_new_data();
        }
        // Its last image may just have been taken out of it.
        if !self.opened.has_split(self.list.split) {
            self.list.split = None;
        }
        if has_read_data {
            self.correcting().handle_read_data(was_open);
        }
        if let Some((trace, path)) = trace.zip(request.trace.as_ref()) {
            self.list.image = trace_image;
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.search.saved_trace = Some(SavedTrace { name, trace, image: self.list.image });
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
        if has_new_data && errors.is_empty() {
            self.choose_model_for_photos();
        }
        for error in errors {
            self.notices.error(error);
        }
    }

    fn handle_changed_data(&mut self, data: DataInfo, warnings: Vec<String>) {
        // Its last image may just have been taken out of it.
        self.list.split.take_if(|split| data.splits.iter().all(|(own, _)| own != split));
        self.review.corrections.note_tags(&data);
        self.opened.data = Some(data);
        self.notices.warnings.extend(warnings);
    }

    /// Opens the same files in a server's new session, since the server keeps nothing of a client that
    /// has gone. Unchanged data and models get their old ids, even after a restart, so whatever the
    /// user has chosen, typed or edited still applies.
    fn restore_session(&mut self) {
        self.reconnection.loss = None;
        self.loading.transfers.clear();
        self.review.saving.send_again();
        // Until the files are open, a query would fail by naming them.
        self.engine.is_held = true;

        let mut unanswered = std::mem::take(&mut self.loading.unanswered);
        unanswered.retain(|request| Some(request.number) != self.reconnection.request);
        let opened = &self.opened;
        self.open(Open {
            data: opened.data.as_ref().map(|data| data.source.clone()),
            earlier_data: opened.data.as_ref().map(|data| (data.id, data.digest)),
            model: opened.model.as_ref().map(|model| model.path.clone()),
            added_models: opened.added_models.iter().map(|model| model.path.clone()).collect(),
            results: opened.results_paths.clone(),
            results_columns: opened.results_columns.clone(),
            ..Open::default()
        });
        self.reconnection.request = self.loading.unanswered.last().map(|request| request.number);
        unanswered.into_iter().for_each(|request| self.open(request));

        self.runs.watch_again(&self.engine);
    }

    /// Returns whether `number` is that of the request in [`Self::restore_session`].
    fn finish_restoring(&mut self, number: u64) -> bool {
        let is_restored = self.reconnection.request.take_if(|request| *request == number).is_some();
        if is_restored {
            // A results file goes by its position, so its id does not tell whether it has changed.
            self.engine.reset(self.opened.results.is_empty());
        }
        is_restored
    }
}
