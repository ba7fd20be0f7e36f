//! The tandem stage, which teaches the two flows of a trained CBTrans to write one sentence
//! together. Only the partner projections learn.
//!
//! λ is drawn for each image, and is also the chance that both flows get the same sentence. So one
//! model covers the whole range, from two independent writers to two that agree.
//!
//! The sentences are the model's own, from a search at λ = 0, because references as targets would
//! undo its self-critical training. They are of two kinds:
//!
//! - Both flows write freely, and the sentence with the highest reward is the target. That teaches
//!   them to agree, and on what.
//! - One flow, the *leader*, is given the first words of a reference and completes it. That teaches
//!   the other to follow words that it would not have chosen.

use boustro_ops::{Tensor, cross_entropy};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::TokenLosses;
use crate::{
    Direction, Model, Regions, Result,
    decode::complete_alone,
    metrics::Reward,
    model::{Coupling, DecoderInput, Pair, Pass},
    train::examples::Batch,
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tandem {
    /// A leader is given from one to this many words of a reference.
    pub given_words: usize,
}

impl Default for Tandem {
    fn default() -> Self {
        Self { given_words: 4 }
    }
}

impl Tandem {
    /// One free example for each image of `batch`, and one with each flow as the leader for each of
    /// its pairs of references.
    pub fn examples(
        self,
        frozen: &Model,
        reward: &Reward,
        batch: &Batch,
        random: &mut ChaCha8Rng,
    ) -> Result<Vec<DecoderInput>> {
        let (card, images) = (frozen.card(), &batch.images);
        // The gradient of the partner's term grows with λ, so λ is drawn with the density 2λ.
        let lambdas = Vec::from_iter(images.iter().map(|_| (1.0 - random.random::<f32>()).sqrt()));
        let free = (0..images.len()).map(|image| (image, Default::default()));
        let led = batch.pairs.iter().map(|pair| {
            let count = random.random_range(1..=self.given_words as u32) as usize;
            let opening = |flow: usize| {
                let words = pair.sentences[flow].iter().copied().take(count);
                Vec::from_iter(words.take_while(|&token| card.vocabulary.is_word(token)))
            };
            (pair.image, [0, 1].map(opening))
        });
        let openings = Vec::from_iter(free.chain(led));
        let found = complete_alone(frozen, images, &openings)?;

        let mut examples = Vec::new();
        for (index, ((image, given), found)) in openings.into_iter().zip(found).enumerate() {
            let coupling = Coupling { lambda: lambdas[image], ..card.architecture.coupling() };
            let leaders = match index < images.len() {
                true => vec![best_rewarded(reward, batch.examples[image], &found)],
                false => vec![(0, &found[0][0]), (1, &found[1][0])],
            };
            for (leader, sentence) in leaders {
                let mut sentences = vec![found[0][0].clone(), found[1][0].clone()];
                // The positions that a flow does not learn, because it did not choose those words.
                let mut unlearnt = given.each_ref().map(Vec::len);
                if random.random::<f32>() < coupling.lambda {
                    sentences[leader].clone_from(sentence);
                    sentences[1 - leader] = sentence.iter().rev().copied().collect();
                    // The follower writes its first word before it has seen any that was given.
                    unlearnt[1 - leader] = unlearnt[leader].min(1);
                }
                let mut example = Pair { image, sentences, coupling }.decoder_input(card);
                for (flow, unlearnt) in example.flows.iter_mut().zip(unlearnt) {
                    flow.targets.retain(|&(position, _)| position >= unlearnt);
                }
                examples.push(example);
            }
        }
        Ok(examples)
    }

    /// The cross-entropy of `examples`.
    pub fn evaluate(
        model: &Model,
        images: &[Regions],
        examples: &[DecoderInput],
        label_smoothing: f32,
        pass: &mut Pass,
    ) -> Result<(Tensor, TokenLosses)> {
        let output = model.forward(&model.encode_for_training(images, pass)?, examples, pass)?;
        let losses = cross_entropy(&output.logits, output.targets, label_smoothing)?;
        Ok((losses.mean()?, TokenLosses::of_inputs(&losses, examples)))
    }
}

/// The sentence with the highest reward among those that each flow `found`, and its flow.
fn best_rewarded<'a>(
    reward: &Reward,
    example: usize,
    found: &'a [Vec<Vec<u32>>],
) -> (usize, &'a Vec<u32>) {
    let of_flow = |flow: usize| found[flow].iter().map(move |sentence| (flow, sentence));
    let scored = (0..2).flat_map(of_flow).map(|(flow, sentence)| {
        let words = [Direction::L2r, Direction::R2l][flow].reorder(sentence.iter().copied());
        (reward.score(example, Direction::L2r, 0.0, [(&words[..], true)])[0], (flow, sentence))
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a search finishes a sentence").1
}
