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

use super::{ModelText, Search};
use crate::{DataId, Lane, Need, Query, Reply, Worker};

/// Up to this many words without a gap between them are taken as words to write around.
const MOST_KEYWORDS: usize = 5;

/// A caption in which the model has added words to `typed`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Complete {
    pub search: Search,
    pub typed: String,
    pub offer: Offer,
}

/// Where the model adds words to those that were typed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Offer {
    /// Between them and on both sides, or in the gaps of a typed pattern.
    Around,
    /// By L2R.
    After,
    /// By R2L.
    Before,
}

impl Query for Complete {
    /// The whole caption. `None` if the model adds nothing, or lacks the flow.
    type Answer = Option<ModelText>;
    const LANE: Lane = Lane::Interactive;
    const ANSWERS_KEPT: usize = 12;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let count = plain_words(&self.typed).count();
        if count == 0 || count >= self.search.encode(worker)?.captioner.card().max_length {
            return Ok(None);
        }
        let has_gaps = self.typed.contains("...") || self.typed.contains('…');
        let caption = match self.offer {
            Offer::Around if has_gaps => Some(self.fill(worker, self.typed.clone())?),
            Offer::Around if self.typed.split_whitespace().count() <= MOST_KEYWORDS => {
                Some(self.fill(worker, Pattern::around(&self.typed))?)
            }
            Offer::After if !has_gaps && worker.session.is_slow(self.search.model) => {
                Some(self.continue_text(worker)?)
            }
            Offer::After if !has_gaps => self.continue_in(worker, Direction::L2r)?,
            Offer::Before if !has_gaps => self.continue_in(worker, Direction::R2l)?,
            _ => None,
        };
        Ok(caption.filter(|caption| caption.text.trim() != self.typed))
    }
}

impl Complete {
    fn fill(&self, worker: &mut Worker, pattern: String) -> Reply<ModelText> {
        let options = DecodeOptions {
            fill: Some(pattern),
            edits: Default::default(),
            confidence: true,
            ..self.search.options.clone()
        };
        let mut caption = ModelText::from(self.search.run(worker, &options, false)?.caption);
        let pattern = Pattern::parse(options.fill.as_deref().unwrap_or_default())?;
        let is_typed = pattern.find_in(&caption.text).unwrap_or_default();
        caption.trust(is_typed);
        Ok(caption)
    }

    /// The typed words, with those that a pretrained model writes next.
    fn continue_text(&self, worker: &mut Worker) -> Reply<ModelText> {
        let mut options = DecodeOptions { confidence: true, ..self.search.options.clone() };
        let words = Vec::from_iter(self.typed.split_whitespace().map(str::to_owned));
        let is_typed = vec![true; words.len()];
        (options.fill, options.edits.pinned) = (None, [words, Vec::new()]);
        let mut caption = ModelText::from(self.search.run(worker, &options, false)?.caption);
        caption.trust(is_typed);
        Ok(caption)
    }

    /// The typed words, with those that the flow of `direction` writes next.
    fn continue_in(&self, worker: &mut Worker, direction: Direction) -> Reply<Option<ModelText>> {
        let image = self.search.encode(worker)?;
        let card = image.captioner.card();
        let directions = card.architecture.flows.directions();
        let Some(flow) = directions.iter().position(|it| *it == direction) else { return Ok(None) };
        // A word that the model does not know is read as UNK, and stays in the text as it was typed.
        let tokens = plain_words(&self.typed).filter_map(|it| card.vocabulary.token(&it));
        let mut pinned = [Vec::new(), Vec::new()];
        pinned[flow] = direction.reorder(Vec::from_iter(tokens));
        let (count, job) = (pinned[flow].len(), Job { pinned: Some(pinned), ..Job::default() });
        let options = DecodeOptions { fill: None, ..self.search.options.clone() };
        let trace = image.captioner.decode(&image.encoded, &[job], &options, false)?.remove(0);

        let words = &trace.caption.finalists[flow].words;
        let added = reading_order(direction, words.get(count..).unwrap_or_default());
        let in_reading_order = direction.reorder(words.clone());
        let all = image.captioner.confidence(&image.encoded, &options, &in_reading_order)?;
        let of_added = direction.reorder(all).into_iter().skip(count);
        // The user's own words are not doubted.
        let of_typed = self.typed.split_whitespace().map(|_| 1.0);
        Ok(Some(ModelText {
            text: direction.reorder([&*self.typed, &*added]).join(" ").trim().to_owned(),
            confidence: direction.reorder(Vec::from_iter(of_typed.chain(of_added))),
            is_cut: false,
        }))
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
        let data = worker.session.data(self.data)?;
        Ok(data.dataset.corrected().corrections_as_text(kind, self.format))
    }
}
