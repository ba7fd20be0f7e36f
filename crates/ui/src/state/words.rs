//! The pattern that each image's caption is written around, and the queries about single words.

use std::sync::Arc;

use boustro_core::{
    DecodeOptions, Trace,
    decode::{Edits, Pattern, trace::Node},
};
use boustro_engine::{
    NoAnswer, Reply,
    queries::{Alternatives, Evidence, Fill, Filled, Search, WordConfidences},
};
use rustc_hash::FxHashMap;

use super::Decoding;

/// Up to this many words without `...` are taken as words to write around. More are a sentence.
const MOST_LOOSE_WORDS: usize = 3;

/// As typed, by the image's id. A pattern is made of any words, so it outlasts the model.
#[derive(Default)]
pub struct Patterns(FxHashMap<String, String>);

/// The pattern that `typed` stands for.
fn as_pattern(typed: &str) -> String {
    let has_gap = typed.contains("...") || typed.contains('…');
    match has_gap || typed.split_whitespace().count() > MOST_LOOSE_WORDS {
        true => typed.trim().to_owned(),
        // One or two dots at either end are a gap that is still being typed.
        false => Pattern::around(typed.trim().trim_matches('.')),
    }
}

impl Decoding<'_> {
    /// The open image's pattern, once its id is known.
    pub fn pattern_mut(&mut self) -> Option<&mut String> {
        let id = self.record()?.id.to_string();
        Some(self.patterns.0.entry(id).or_default())
    }

    /// The search on the open image, with only what the score of a given sentence depends on. So
    /// such a score is not asked for again while λ moves.
    fn scoring_search(&self) -> Reply<Search> {
        let mut search = self.search().ok_or(NoAnswer::Pending)?;
        let edits = Edits { hidden: search.options.edits.hidden, ..Edits::default() };
        search.options = DecodeOptions { edits, ..DecodeOptions::default() };
        Ok(search)
    }

    /// [`Self::scoring_search`] with the beam size and the bans. A pattern takes the place of pins.
    fn writing_search(&self) -> Reply<Search> {
        let mut search = self.search().ok_or(NoAnswer::Pending)?;
        (search.options.lambda, search.options.activation) = (None, None);
        search.options.edits.pinned = Default::default();
        Ok(search)
    }

    /// The open image's caption around `typed`. While that is typed, the answer may be a key behind.
    pub fn filled(&mut self, typed: &str) -> Reply<Filled> {
        let mut search = self.writing_search()?;
        search.options.fill = Some(as_pattern(typed));
        self.engine.ask_or_earlier(Fill(search), |Fill(a), Fill(b)| {
            a.image.is_same(b.image) && a.model == b.model
        })
    }

    pub fn alternatives(&mut self, caption: &str, index: usize) -> Reply<Vec<(String, f32)>> {
        let search = self.writing_search()?;
        self.engine.ask(Alternatives { search, caption: caption.to_owned(), index })
    }

    /// For each word of the caption of the open image's `trace`. It is empty until that is known.
    pub fn word_confidences(&mut self, trace: &Trace) -> Vec<f32> {
        let (Ok(search), None) = (self.scoring_search(), self.saved_trace) else {
            return trace.caption.confidence.clone();
        };
        let winner = trace.caption.winner();
        let words = winner.direction.reorder(winner.words.iter().cloned());
        self.engine.ask(WordConfidences { search, words }).unwrap_or_default()
    }

    /// How much each region causes the word of `node`. A finalist's word is judged within its whole
    /// sentence by both flows, and any other by its own flow, after the words before it.
    pub fn evidence(&mut self, trace: &Trace, node: Node) -> Reply<Vec<f32>> {
        let finalist = Vec::from_iter(trace.finalist_nodes(node.flow));
        let (nodes, flow) = match finalist.contains(&node) {
            true => (finalist, None),
            false => (trace.lineage(node), Some(node.flow)),
        };
        let nodes = trace.flows[node.flow].direction.reorder(nodes);
        let words = Vec::from_iter(nodes.iter().map(|&node| trace.candidate(node).word.clone()));
        // The pieces of a byte-pair encoding count as one word.
        let before = nodes.iter().take_while(|&&other| other != node).count();
        let index = words[..before].iter().filter(|piece| !piece.ends_with("@@")).count();
        let search = self.scoring_search()?;
        let rows: Arc<[Vec<f32>]> = self.engine.ask(Evidence { search, words, flow })?;
        Ok(rows.get(index).cloned().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_loose_words_are_written_around() {
        for (typed, pattern) in [
            ("Rex ball", "... Rex ... ball ..."),
            ("a dog ..", "... a ... dog ..."),
            ("a dog ... snow ", "a dog ... snow"),
            ("a dog in the snow", "a dog in the snow"),
        ] {
            assert_eq!(as_pattern(typed), pattern);
        }
    }
}
