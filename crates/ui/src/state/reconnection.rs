//! Finding the user's place again after the connection to a server was lost.
//!
//! The server keeps nothing of a client that has gone, so the same files are opened in the new
//! session. Unchanged data and models get their old ids, and whatever the user has chosen, typed or
//! edited therefore still applies. This also works when the server has restarted.

use boustro_core::Error;
use boustro_engine::{Open, RunCommand};

use super::Workspace;

#[derive(Default)]
pub struct Reconnection {
    /// Why there is no connection, and whether the transport has given up.
    pub loss: Option<(Error, bool)>,
    /// The number of the request that opens the same files again, until it is answered.
    request: Option<u64>,
}

impl Workspace {
    pub(super) fn restore_session(&mut self) {
        self.reconnection.loss = None;
        self.loading.transfers.clear();
        self.saving.send_again();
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

        // The server reports its jobs next. One that has restarted may not know all the runs.
        for run in &mut self.runs.all {
            run.job = None;
            if run.is_on_disk && self.engine.capabilities.can_train {
                self.engine
                    .send(boustro_engine::Request::Run(RunCommand::Watch(run.folder.clone())));
            }
        }
    }

    /// Returns whether `number` is that of the request in [`Self::restore_session`].
    pub(super) fn finish_restoring(&mut self, number: u64) -> bool {
        let is_restored = self.reconnection.request.take_if(|request| *request == number).is_some();
        if is_restored {
            // A results file goes by its position, so its id does not tell whether it has changed.
            self.engine.reset(self.opened.results.is_empty());
            self.extraction.forget_request();
        }
        is_restored
    }
}
