//! The pattern that each image's caption is written around, and the queries about single words.

use boustro_core::{
    DecodeOptions, ImageId, Trace,
    decode::{Edits, Pattern, WordCandidate, trace::Node},
};
use boustro_engine::{
    NoAnswer, Reply,
    queries::{Alternatives, Evidence, Fill, Filled, Search, WordConfidences},
};
use rustc_hash::FxHashMap;

use super::Decoding;
use crate::scene::words::{sentence_through, words_of};

/// Up to this many words without `...` are taken as words to write around. More are a sentence.
const MOST_LOOSE_WORDS: usize = 3;

pub const MOST_PATTERN_CHARACTERS: usize = 1000;

/// As typed, by the image's id. A pattern is made of any words, so it outlasts the model.
#[derive(Default)]
pub struct Patterns(FxHashMap<String, String>);

impl Patterns {
    #[cfg(any(test, target_arch = "wasm32"))]
    pub fn of(&self, image: &ImageId) -> Option<String> {
        self.0.get(&image.to_string()).filter(|it| !it.trim().is_empty()).cloned()
    }

    pub fn set(&mut self, image: &ImageId, pattern: String) {
        self.0.insert(image.to_string(), pattern);
    }
}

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
        let prompt = search.options.prompt;
        search.options = DecodeOptions { edits, prompt, ..DecodeOptions::default() };
        search.image.data.revision = 0;
        Ok(search)
    }

    /// [`Self::scoring_search`] with the beam size and the bans. A pattern takes the place of pins.
    fn writing_search(&self) -> Reply<Search> {
        let mut search = self.search().ok_or(NoAnswer::Pending)?;
        (search.options.lambda, search.options.activation) = (None, None);
        search.options.edits.pinned = Default::default();
        search.image.data.revision = 0;
        Ok(search)
    }

    fn fill_query(&self, typed: &str) -> Reply<Fill> {
        let mut search = self.writing_search()?;
        search.options.fill = Some(as_pattern(typed));
        Ok(Fill(search))
    }

    /// The open image's caption around `typed`. A small model's may be a key behind.
    pub fn filled(&mut self, typed: &str) -> Reply<Filled> {
        let is_quick = self.opened.pretrained().is_none();
        self.engine.ask_or_earlier(self.fill_query(typed)?, |Fill(a), Fill(b)| {
            is_quick && a.image.is_same(b.image) && a.model == b.model
        })
    }

    pub fn filled_so_far(&mut self, typed: &str) -> Option<String> {
        self.engine.words_so_far(self.fill_query(typed).ok()?)
    }

    pub fn alternatives(&mut self, caption: &str, index: usize) -> Reply<Vec<WordCandidate>> {
        let search = self.writing_search()?;
        self.engine.ask(Alternatives { search, caption: caption.to_owned(), index })
    }

    /// For each word of a finalist of the open image's `trace`. It is empty until that is known.
    pub fn word_confidences(&mut self, trace: &Trace, flow: usize) -> Vec<f32> {
        if flow == trace.caption.chosen && !trace.caption.confidence.is_empty() {
            return trace.caption.confidence.clone();
        } else if self.saved_trace.is_some() {
            return Vec::new();
        }
        let finalist = &trace.caption.finalists[flow];
        self.confidences(finalist.direction.reorder(finalist.words.iter().cloned()))
    }

    /// The same for any text whose words the open model can read.
    pub fn text_confidences(&mut self, text: &str) -> Vec<f32> {
        let words = Vec::from_iter(text.split_whitespace().map(str::to_owned));
        let is_known = words.iter().all(|word| self.knows(word));
        if is_known { self.confidences(words) } else { Vec::new() }
    }

    pub fn knows(&self, word: &str) -> bool {
        self.opened.card().is_some_and(|card| {
            card.pretrained.is_some() || card.vocabulary.token(word) != card.vocabulary.unknown()
        })
    }

    fn confidences(&mut self, words: Vec<String>) -> Vec<f32> {
        let query = self.scoring_search().map(|search| WordConfidences { search, words });
        query.and_then(|query| self.engine.ask(query)).unwrap_or_default()
    }

    /// How much each region causes the word of `node`. A finalist's word is judged within its whole
    /// sentence by both flows, and any other by its own flow, after the words before it.
    /// Also returns the share of the work that is done.
    pub fn evidence(&mut self, trace: &Trace, node: Node) -> Reply<(Vec<f32>, f32)> {
        let (nodes, is_finalist) = sentence_through(trace, node);
        let index = words_of(trace, &nodes).iter().position(|word| word.nodes.contains(&node));
        let words = Vec::from_iter(nodes.iter().map(|&node| trace.candidate(node).word.clone()));
        let (search, flow) = (self.scoring_search()?, (!is_finalist).then_some(node.flow));
        let evidence = self.engine.ask(Evidence { search, words, flow })?;
        let weights = index.and_then(|index| evidence.weights.get(index));
        Ok((weights.cloned().unwrap_or_default(), evidence.progress))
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
