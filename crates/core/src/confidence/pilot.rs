//! Statistics of the probabilities that a model gives to the words of the reference captions: a
//! histogram, and means by position. The FutureCap paper calls this its pilot study.

use serde::{Deserialize, Serialize};

use super::{Strategy, TargetScore, score_targets};
use crate::{
    Direction, Model, Regions, Result,
    data::Reference,
    model::{Coupling, ModelCard, Pair, Pass},
    text::EOS,
};

/// The paper's bins of probability.
pub const BIN_NAMES: [&str; 6] = ["0–0.1", "0.1–0.2", "0.2–0.3", "0.3–0.4", "0.4–0.5", "0.5–1"];
const POSITIONS: usize = 10;
/// References are cut here, as in training.
const MAX_WORDS: usize = 16;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    sum: f64,
    pub count: usize,
}

impl Mean {
    fn add(&mut self, value: f32) {
        self.sum += f64::from(value);
        self.count += 1;
    }

    pub fn value(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlowStatistics {
    pub direction: Direction,
    /// Tokens in each bin of probability, end tokens included.
    counts: [usize; BIN_NAMES.len()],
    /// The probability of the words in each tenth of a sentence, in reading order.
    pub by_position: [Mean; POSITIONS],
}

impl FlowStatistics {
    pub fn shares(&self) -> [f64; BIN_NAMES.len()] {
        self.counts.map(|count| count as f64 / self.counts.iter().sum::<usize>().max(1) as f64)
    }

    /// `tokens` are in generation order, and close with the end token.
    pub(super) fn add(&mut self, tokens: &[TargetScore]) {
        for token in tokens {
            self.counts[((10.0 * token.probability) as usize).min(BIN_NAMES.len() - 1)] += 1;
        }
        let words = self.direction.reorder(&tokens[..tokens.len() - 1]);
        for (position, word) in words.iter().enumerate() {
            self.by_position[POSITIONS * position / words.len()].add(word.probability);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pilot {
    threshold: f32,
    pub flows: Vec<FlowStatistics>,
    /// The mean probability that the student, and the teacher, give the words at or below ε. Empty
    /// without a teacher.
    pub masked: [Mean; 2],
}

impl Pilot {
    pub fn new(card: &ModelCard, threshold: f32) -> Self {
        let start = |&direction| FlowStatistics {
            direction,
            counts: Default::default(),
            by_position: Default::default(),
        };
        Self {
            threshold,
            flows: card.architecture.flows.directions().iter().map(start).collect(),
            masked: Default::default(),
        }
    }

    /// Teacher-forces each image's references, without dropout.
    pub fn add(
        &mut self,
        model: &Model,
        images: &[Regions],
        references: &[&[Reference]],
    ) -> Result<()> {
        let (card, pass) = (model.card(), &mut Pass::without_dropout());
        let pairs: Vec<_> = references
            .iter()
            .enumerate()
            .flat_map(|(image, references)| pairs(card, image, references))
            .collect();
        if pairs.is_empty() {
            return Ok(());
        }
        let memory = model.encode(images)?;
        let scores = score_targets(&model.teacher_force(&memory, &pairs, pass)?)?;
        let (mut rest, mut masked_sentences) = (&scores[..], Vec::new());
        for pair in &pairs {
            for (flow, words) in self.flows.iter_mut().zip(&pair.sentences) {
                let tokens;
                (tokens, rest) = rest.split_at(words.len() + 1);
                flow.add(tokens);
                if card.architecture.has_teacher() {
                    // The end token is never masked.
                    let mut mask = vec![false; tokens.len()];
                    for (position, word) in tokens[..words.len()].iter().enumerate() {
                        if word.probability <= self.threshold {
                            mask[position] = true;
                            self.masked[0].add(word.probability);
                        }
                    }
                    let ended = [words, &[EOS][..]].concat();
                    masked_sentences
                        .extend(Strategy::Threshold.masked_sentences(pair.image, &ended, &mask));
                }
            }
        }
        if !masked_sentences.is_empty() {
            let memory = model.encode_for_teacher(images, &memory, pass)?;
            let filled = model.predict_masked(&memory, &masked_sentences, pass)?;
            score_targets(&filled)?.iter().for_each(|token| self.masked[1].add(token.probability));
        }
        Ok(())
    }
}

/// Pairs the references as training does: a flow's partner gets another one, or λ is 0 if there is
/// no other.
fn pairs(card: &ModelCard, image: usize, references: &[Reference]) -> Vec<Pair> {
    let tokens = |reference: &Reference| {
        reference.token_ids(&card.vocabulary).into_iter().take(MAX_WORDS).collect()
    };
    let captions: Vec<Vec<u32>> =
        references.iter().map(tokens).filter(|caption: &Vec<u32>| !caption.is_empty()).collect();
    let pair = |(own, other): (&Vec<u32>, &Vec<u32>)| {
        let flows = card.architecture.flows.directions().iter().zip([own, other]);
        let trained = card.architecture.coupling();
        Pair {
            image,
            sentences: flows
                .map(|(direction, words)| direction.reorder(words.iter().copied()))
                .collect(),
            coupling: if own == other { Coupling { lambda: 0.0, ..trained } } else { trained },
        }
    };
    captions.iter().zip(captions.iter().cycle().skip(1)).map(pair).collect()
}
