//! Queries for writing captions by hand: the model's offers to complete one, whether the files have
//! changed elsewhere, and the corrections as a table.

use std::path::PathBuf;

use boustro_core::{
    Direction,
    data::TableKind,
    decode::{Job, trace::reading_order},
    text::plain_words,
};
use serde::{Deserialize, Serialize};

use super::Search;
use crate::{DataId, Lane, Need, Query, Reply, Worker};

/// The rest of a caption, if `typed` is its opening and if it is its ending.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Complete {
    pub search: Search,
    pub typed: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Completion {
    /// What L2R writes after it. Empty if that is nothing, or the model lacks the flow.
    pub after: String,
    /// What R2L writes before it.
    pub before: String,
}

impl Query for Complete {
    type Answer = Completion;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Completion> {
        let image = self.search.encode(worker)?;
        let card = image.captioner.card();
        // A word that the model does not know is read as UNK, and stays in the text as it was typed.
        let tokens =
            Vec::from_iter(plain_words(&self.typed).filter_map(|it| card.vocabulary.token(&it)));
        let mut completion = Completion::default();
        if tokens.is_empty() || tokens.len() >= card.max_length {
            return Ok(completion);
        }
        let directions = card.architecture.flows.directions();
        let job = |(flow, direction): (usize, &Direction)| {
            let mut pinned = [Vec::new(), Vec::new()];
            pinned[flow] = direction.reorder(tokens.iter().copied());
            Job { pinned: Some(pinned), ..Job::default() }
        };
        let jobs: Vec<_> = directions.iter().enumerate().map(job).collect();
        let traces = image.captioner.decode(&image.encoded, &jobs, &self.search.options, false)?;
        for (flow, (trace, &direction)) in traces.iter().zip(directions).enumerate() {
            let rest = trace.caption.finalists[flow].words.get(tokens.len()..).unwrap_or_default();
            match direction {
                Direction::L2r => completion.after = reading_order(direction, rest),
                Direction::R2l => completion.before = reading_order(direction, rest),
            }
        }
        Ok(completion)
    }
}

/// A file of captions or corrections that another program has changed since the data was opened.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FindChangedFile {
    pub data: DataId,
    /// The interface raises this whenever it wants a fresh look.
    pub revision: u64,
}

impl Query for FindChangedFile {
    type Answer = Option<PathBuf>;
    /// The lane that makes changes, so that one that is half made is not taken for another program's.
    const LANE: Lane = Lane::Background;
    const ANSWERS_KEPT: usize = 1;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        Ok(worker.session.data(self.data)?.dataset.changed_file().map(PathBuf::from))
    }
}

/// The corrected captions, or else the tags and held-out images, as the text of a CSV file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CorrectionsTable {
    pub data: DataId,
    pub of_captions: bool,
    /// Tags are not part of a [`DataId`], so each export has a new number.
    pub revision: u64,
}

impl Query for CorrectionsTable {
    type Answer = String;
    const LANE: Lane = Lane::Background;
    const ANSWERS_KEPT: usize = 1;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<String> {
        let kind = if self.of_captions { TableKind::Captions } else { TableKind::Labels };
        Ok(worker.session.data(self.data)?.dataset.corrections_as_text(kind))
    }
}
