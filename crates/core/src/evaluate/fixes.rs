//! Computes a caption under each fix for bad endings, and the reward that a dangling word earns
//! with and without the end token.

use serde::{Deserialize, Serialize};

use crate::{
    Caption, Captioner, DecodeOptions, Direction, Endings, Regions, Result,
    data::{Catalog, Reference},
    decode::{Job, StepWatcher, trace::reading_order},
    metrics::{Reward, RewardKind},
    text::{
        Vocabulary,
        endings::{WordLists, dangles, opens_with_fragment},
        plain_words, ptb, special_tokens,
    },
};

/// Raw, trimmed, blocked and retrained. A fix that cannot be applied is `None`.
pub type Versions = [Option<Version>; 4];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// One for each flow.
    pub lines: Vec<FlowCaption>,
    pub chosen: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlowCaption {
    /// Unknown for another system's caption, which may then dangle at either end.
    pub direction: Option<Direction>,
    /// In reading order.
    pub text: String,
    /// For each word. It is empty where that is not known.
    pub confidence: Vec<f32>,
}

impl FlowCaption {
    fn new(direction: Option<Direction>, text: String) -> Self {
        Self { direction, text, confidence: Vec::new() }
    }

    fn ends(&self) -> impl Iterator<Item = Direction> {
        [Direction::L2r, Direction::R2l]
            .into_iter()
            .filter(|&end| self.direction.is_none_or(|own| own == end))
    }

    /// How many words dangle where a flow of `direction` would have stopped.
    pub fn dangling(&self, direction: Direction) -> usize {
        let written = direction.reorder(self.text.split_whitespace());
        let mut count = written.iter().rev().take_while(|word| dangles(direction, word)).count();
        if direction == Direction::R2l && count == 0 && opens_with_fragment(&self.text) {
            count = 2;
        }
        if self.ends().any(|end| end == direction) { count } else { 0 }
    }

    pub fn is_bad(&self) -> bool {
        self.ends().any(|end| self.dangling(end) > 0)
    }

    fn trimmed(&self, lists: &WordLists) -> Self {
        let words = Vec::from_iter(self.text.split_whitespace().map(str::to_owned));
        let mut kept = 0..words.len();
        for end in self.ends() {
            let count = lists.trim(end, &end.reorder(words[kept.clone()].to_vec())).len();
            match end {
                Direction::L2r => kept.end = kept.start + count,
                Direction::R2l => kept.start = kept.end - count,
            }
        }
        let confidence = self.confidence.get(kept.clone()).unwrap_or_default().to_vec();
        Self { direction: self.direction, text: words[kept].join(" "), confidence }
    }
}

impl Version {
    /// Another system's caption, as the scorer tokenises it.
    pub fn of_text(text: &str) -> Self {
        let mut tokens = ptb::tokenize(&special_tokens::removed(text));
        // The tokeniser takes a last "a." for an initial, which it is only in "the letter A."
        let is_initial = text.trim_end().ends_with("A.") && text.contains(char::is_lowercase);
        if tokens.ends_with(" a.") && !is_initial {
            tokens.pop();
        }
        Self { lines: vec![FlowCaption::new(None, tokens)], chosen: 0 }
    }

    pub fn of(caption: &Caption) -> Self {
        let finalists = caption.finalists.iter();
        let lines = finalists.map(|it| FlowCaption::new(Some(it.direction), it.text()));
        Self { lines: lines.collect(), chosen: caption.chosen }
    }

    pub fn trimmed(&self, lists: &WordLists) -> Self {
        Self {
            lines: self.lines.iter().map(|line| line.trimmed(lists)).collect(),
            chosen: self.chosen,
        }
    }
}

/// Only trimming works without the model.
pub fn versions_of_text(text: &str, lists: &WordLists) -> Versions {
    let raw = Version::of_text(text);
    let trimmed = raw.trimmed(lists);
    [Some(raw), Some(trimmed), None, None]
}

/// An image's versions, with the confidence of their words. The retrained one is that of `cured`.
pub fn versions_of_image(
    faulty: &Captioner,
    cured: Option<&Captioner>,
    image: &Regions,
    lists: &WordLists,
    on_step: Option<StepWatcher>,
) -> Result<Versions> {
    let write = |captioner: &Captioner, endings| -> Result<Version> {
        let options = DecodeOptions {
            endings,
            dangling_words: lists.clone(),
            ..DecodeOptions::for_model(captioner.card())
        };
        let encoded = captioner.encode(std::slice::from_ref(image))?;
        let job = Job { on_step: on_step.clone(), ..Job::default() };
        let trace = captioner.decode(&encoded, &[job], &options, false)?.remove(0);
        let mut version = Version::of(&trace.caption);
        for (line, sentence) in version.lines.iter_mut().zip(trace.caption.finalists) {
            let words = sentence.direction.reorder(sentence.words);
            line.confidence = captioner.confidence(&encoded, &options, &words)?;
        }
        Ok(version)
    };
    let retrained = cured.map(|it| write(it, Endings::Keep)).transpose()?;
    let raw = write(faulty, Endings::Keep)?;
    let trimmed = raw.trimmed(lists);
    Ok([Some(raw), Some(trimmed), Some(write(faulty, Endings::Block)?), retrained])
}

/// What a flow would earn by stopping before a dangling word, or after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EndingRewards {
    pub direction: Direction,
    pub dangling: String,
    /// Whether the flow wrote those words. If not, one is added for the comparison.
    pub is_written: bool,
    /// The authors' reward and the corrected one, each without the words and with them.
    pub rewards: [[f64; 2]; 2],
}

/// Both self-critical rewards, with the document frequencies of some images.
pub struct RewardScorer {
    vocabulary: Vocabulary,
    rewards: [Reward; 2],
}

impl RewardScorer {
    /// The published limit, at which a reference is cut and loses its end token.
    const MOST_WORDS: usize = 16;

    pub fn new(catalog: &Catalog, images: &[usize]) -> Self {
        let references = || images.iter().map(|&image| &catalog.images[image].references);
        let vocabulary =
            Vocabulary::from_corpus(references().flatten().flat_map(Reference::words), 1);
        let tokens = |reference: &Reference| {
            reference.words().filter_map(|word| vocabulary.token(&word)).collect()
        };
        let captions: Vec<Vec<Vec<u32>>> =
            references().map(|references| references.iter().map(tokens).collect()).collect();
        let captions: Vec<_> = captions.iter().map(Vec::as_slice).collect();
        let rewards = [RewardKind::Upstream, RewardKind::Corrected]
            .map(|kind| Reward::new(kind, &captions, Self::MOST_WORDS));
        Self { vocabulary, rewards }
    }

    /// `position` is the image's among those that it was made with.
    pub fn ending_rewards(&self, position: usize, line: &FlowCaption) -> EndingRewards {
        let guess = if line.dangling(Direction::R2l) > 0 { Direction::R2l } else { Direction::L2r };
        let direction = line.direction.unwrap_or(guess);
        let mut words = direction.reorder(plain_words(&line.text));
        let clean = words.len().saturating_sub(line.dangling(direction));
        let is_written = clean < words.len();
        if !is_written {
            words.push(if direction == Direction::L2r { "with" } else { "of" }.to_owned());
        }
        let tokens: Vec<_> = words.iter().filter_map(|word| self.vocabulary.token(word)).collect();
        let rewards = self.rewards.each_ref().map(|reward| {
            let paid = reward.score(
                position,
                direction,
                0.0,
                [(&tokens[..clean], true), (&tokens[..], true)],
            );
            [paid[0], paid[1]]
        });
        EndingRewards {
            direction,
            dangling: reading_order(direction, &words[clean..]),
            is_written,
            rewards,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_systems_caption_is_trimmed_at_both_ends() {
        let [raw, trimmed, blocked, _] =
            versions_of_text("Of a dog on the sofa with.", &WordLists::default());
        let raw = &raw.unwrap().lines[0];
        assert_eq!([Direction::R2l, Direction::L2r].map(|end| raw.dangling(end)), [1, 1]);
        assert_eq!((&trimmed.unwrap().lines[0].text[..], blocked), ("a dog on the sofa", None));
        let r2l = |text: &str| FlowCaption::new(Some(Direction::R2l), text.into());
        assert_eq!(r2l("is of a man sitting").dangling(Direction::R2l), 2);
        assert!(
            r2l("a of a dog").is_bad()
                && !r2l("a close up of a dog").is_bad()
                && !r2l("man on a horse").is_bad()
        );
        assert!(!FlowCaption::new(Some(Direction::L2r), "in a car".into()).is_bad());
    }

    #[test]
    fn the_words_that_trimming_leaves_keep_their_confidence() {
        let line = FlowCaption::new(None, "of a dog with".into());
        let line = FlowCaption { confidence: vec![0.1, 0.2, 0.3, 0.4], ..line };
        assert_eq!(line.trimmed(&WordLists::default()).confidence, [0.2, 0.3]);
    }

    #[test]
    fn a_full_stop_or_an_end_token_does_not_hide_a_bad_ending() {
        let is_bad = |text| Version::of_text(text).lines[0].is_bad();
        assert!(["A man standing in a.", "A MAN IN A.", "a man with</s>"].into_iter().all(is_bad));
        assert!(!is_bad("A sign with the letter A."));
    }
}
