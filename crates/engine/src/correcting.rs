//! Stores the user's corrections, and takes in those of other clients, processes and programs.

use std::sync::Arc;

use boustro_core::{
    Result,
    data::{Change, OnConflict},
};
use serde::{Deserialize, Serialize};

use super::{DataId, Event, OpenData, Worker};

/// Changes to make to the open data, and to store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// Comes back in [`Event::Corrected`].
    pub number: u64,
    pub data: DataId,
    pub changes: Vec<Change>,
    pub on_conflict: OnConflict,
}

impl Worker {
    pub(super) fn correct(&mut self, correction: &Correction) {
        let mut undo = Vec::new();
        let outcome = self.session.data(correction.data).and_then(|_| {
            self.update_data(|data| {
                let dataset;
                (dataset, undo) =
                    data.dataset.with_changes(&correction.changes, correction.on_conflict)?;
                Ok((data.with(dataset), Vec::new()))
            })
        });
        if outcome.is_err() {
            // The interface then has the value that the correction conflicts with.
            self.refresh();
        }
        self.emit(Event::Corrected(correction.number, outcome.map(|()| undo)));
    }

    pub(super) fn refresh(&mut self) {
        _ = self.update_data(|data| Ok(data.refreshed()));
    }

    /// Replaces the open data by what `update` makes of it, and reports that with its warnings.
    fn update_data(
        &mut self,
        update: impl FnOnce(&Arc<OpenData>) -> Result<(Arc<OpenData>, Vec<String>)>,
    ) -> Result<()> {
        let Some(before) = self.session.data.clone() else { return Ok(()) };
        let (data, warnings) = match &self.session.host.server {
            Some(server) => server.update_data(&before, update)?,
            None => update(&before)?,
        };
        if !Arc::ptr_eq(&data, &before) {
            let info = Box::new(data.info());
            self.session.data = Some(data);
            let mut shared = self.shared.lock();
            shared.data.clone_from(&self.session.data);
            self.emit(Event::DataChanged(info, warnings));
        }
        Ok(())
    }
}
