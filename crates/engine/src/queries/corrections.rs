//! Queries for writing captions by hand: the model's offers to complete one, and the corrections as
//! a table.

use boustro_core::{
    DecodeOptions, Direction,
    data::TableKind,
    decode::{Job, Pattern, trace::reading_order},
    formats::generated::CaptionFormat,
    text::plain_words,
};
use serde::{Deserialize, Serialize};

use super::Search;
use crate::{DataId, Lane, Need, Query, Reply, Worker};

/// Up to this many words without a gap between them are taken as words to write around.
const MOST_KEYWORDS: usize = 5;

/// Captions that the model makes of `typed`, taken as an opening, as an ending, and as single words.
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
    /// A whole caption that has the words in their order, or that fits the typed pattern.
    pub around: String,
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
        let has_gaps = self.typed.contains("...") || self.typed.contains('…');
        if has_gaps || self.typed.split_whitespace().count() <= MOST_KEYWORDS {
            let fill =
                Some(if has_gaps { self.typed.clone() } else { Pattern::around(&self.typed) });
            let options =
                DecodeOptions { fill, edits: Default::default(), ..self.search.options.clone() };
            let mut traces =
                image.captioner.decode(&image.encoded, &[Job::default()], &options, false)?;
            completion.around = traces.remove(0).caption.text;
        }
        if has_gaps {
            return Ok(completion);
        }
        let options = DecodeOptions { fill: None, ..self.search.options.clone() };
        let directions = card.architecture.flows.directions();
        let job = |(flow, direction): (usize, &Direction)| {
            let mut pinned = [Vec::new(), Vec::new()];
            pinned[flow] = direction.reorder(tokens.iter().copied());
            Job { pinned: Some(pinned), ..Job::default() }
        };
        let jobs: Vec<_> = directions.iter().enumerate().map(job).collect();
        let traces = image.captioner.decode(&image.encoded, &jobs, &options, false)?;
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

/// The corrected captions, or else the tags and held-out images, as the text of a file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CorrectionsTable {
    pub data: DataId,
    pub of_captions: bool,
    pub format: CaptionFormat,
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
        Ok(worker
            .session
            .data(self.data)?
            .dataset
            .corrected()
            .corrections_as_text(kind, self.format))
    }
}
