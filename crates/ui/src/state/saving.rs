//! The corrections that are not on a disk yet.
//!
//! Each stays here until the engine has stored it, or the user discards it. So it outlasts a lost
//! connection, and a web page can keep it in the browser. Those of data that has no folder stay for
//! good, and are made again whenever that data is opened.

use boustro_core::{
    Error, ImageId,
    data::{Change, Edit, OnConflict},
};
use boustro_engine::{Command, Correction, DataInfo, DataSource};
use serde::{Deserialize, Serialize};

use super::{Connection, corrections::Step};

/// A server refuses a client with many more commands than this waiting.
const MOST_SENT: usize = 16;

/// A name for a data set that outlasts the page, the server, and photos being added.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DataKey {
    pub name: String,
    pub is_on_disk: bool,
}

impl DataKey {
    pub fn of(data: &DataInfo) -> Self {
        let name = match (&data.source, data.stores_changes) {
            (_, true) => Vec::from_iter(data.paths.all().map(|it| it.to_string_lossy())).join(", "),
            // Files that are given to a page have no lasting path.
            (DataSource::Paths(_), false) => format!("files {:x}", data.digest),
            (DataSource::Bundled | DataSource::Published, false) => data.name.clone(),
        };
        Self { name, is_on_disk: data.stores_changes }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub data: DataKey,
    pub changes: Vec<Change>,
    #[serde(skip)]
    pub number: u64,
    #[serde(skip)]
    pub state: State,
    #[serde(skip)]
    pub(super) step: Step,
    /// Whether the user has asked to save it again, knowing why it failed.
    #[serde(skip)]
    is_retry: bool,
}

#[derive(Default, PartialEq)]
pub enum State {
    #[default]
    Waiting,
    Sent,
    Failed(Error),
    /// Made, in data that has no folder.
    Kept,
}

#[derive(Default)]
pub struct Saving {
    /// The oldest first.
    pub records: Vec<Record>,
    last_number: u64,
    /// Whether a web page keeps the records in the browser.
    pub is_kept_by_browser: bool,
}

impl Saving {
    pub(super) fn add(&mut self, data: DataKey, changes: Vec<Change>, step: Step) -> &mut Record {
        self.last_number += 1;
        let (number, state) = (self.last_number, State::Waiting);
        self.records.push(Record { data, changes, number, state, step, is_retry: false });
        self.records.last_mut().expect("one has just been added")
    }

    /// Takes in a record from an earlier visit, and returns its number.
    #[cfg(any(test, target_arch = "wasm32"))]
    pub fn restore(&mut self, json: &str) -> Option<u64> {
        let Record { data, changes, .. } = serde_json::from_str(json).ok()?;
        let record = self.add(data, changes, Step::Do);
        if !record.data.is_on_disk {
            record.state = State::Kept;
        }
        Some(record.number)
    }

    pub fn unsaved(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.iter().filter(|record| record.state != State::Kept)
    }

    /// An image's edits that have not failed, and are not saved yet.
    pub fn edits_under_way<'a>(
        &'a self,
        data: Option<DataKey>,
        image: &'a ImageId,
    ) -> impl Iterator<Item = &'a Edit> {
        let records = self.unsaved().filter(move |record| {
            Some(&record.data) == data.as_ref() && !matches!(record.state, State::Failed(_))
        });
        records.flat_map(|record| &record.changes).filter_map(move |change| match change {
            Change::Image(id, edit) if id == image => Some(edit),
            _ => None,
        })
    }

    pub fn has_kept(&self, data: &DataKey) -> bool {
        self.records.iter().any(|record| record.state == State::Kept && record.data == *data)
    }

    /// The data has been read afresh, so it lacks the records that are only kept here.
    pub(super) fn make_again(&mut self, data: &DataKey) {
        for record in self.records.iter_mut().filter(|record| record.data == *data) {
            if record.state == State::Kept {
                (record.state, record.step) = (State::Waiting, Step::Do);
            }
        }
    }

    /// What was sent to a session that has ended may not have arrived.
    pub(super) fn send_again(&mut self) {
        let sent = self.records.iter_mut().filter(|record| record.state == State::Sent);
        sent.for_each(|record| record.state = State::Waiting);
    }

    /// Has a record made in `data`, which may be its own data in another place.
    pub fn retry(&mut self, number: u64, data: DataKey) {
        if let Some(Record { changes, step, .. }) = self.discard(number) {
            self.add(data, changes, step).is_retry = true;
        }
    }

    pub fn discard(&mut self, number: u64) -> Option<Record> {
        self.records.extract_if(.., |record| record.number == number).next()
    }

    /// Sends the records that wait for `data`.
    pub(super) fn send(&mut self, engine: &Connection, data: &DataInfo) {
        let (key, id) = (DataKey::of(data), data.id);
        // After a lost connection it is unknown which have arrived, and only the last can safely
        // be made twice.
        let most = match (engine.is_remote(), key.is_on_disk) {
            (true, true) => 1,
            (true, false) => MOST_SENT,
            (false, _) => usize::MAX,
        };
        let open = self.records.iter_mut().filter(|record| {
            record.data == key && matches!(record.state, State::Waiting | State::Sent)
        });
        for record in open.take(most).filter(|record| record.state == State::Waiting) {
            if engine.is_read_only() {
                record.state = State::Failed(super::corrections::read_only());
                continue;
            }
            record.state = State::Sent;
            engine.command(Command::Correct(Correction {
                number: record.number,
                data: id,
                changes: record.changes.clone(),
                on_conflict: if record.is_retry {
                    OnConflict::Override
                } else {
                    OnConflict::Refuse
                },
            }));
        }
    }
}
