//! The tandem stage, which teaches the two flows of a trained CBTrans to write one sentence
//! together. Only the partner projections learn.
//!
//! λ is drawn for each image, and is also the chance that both flows get the same sentence. So one
//! model covers the whole range, from two independent writers to two that agree.
//!
//! The sentences are the model's own. One flow, the *leader*, is given the first few words of a
//! reference and completes it alone. The given words bring the variety that the other flow needs in
//! order to learn to follow. References as targets would undo self-critical training instead.

use boustro_ops::{Tensor, cross_entropy};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::TokenLosses;
use crate::{
    Model, Regions, Result,
    decode::complete_alone,
    model::{Coupling, DecoderInput, Pair, Pass},
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tandem {
    /// A leader is given from none to this many words of a reference.
    pub given_words: usize,
}

impl Default for Tandem {
    fn default() -> Self {
        Self { given_words: 4 }
    }
}

impl Tandem {
    /// Two training examples for each pair of `references`, one for each flow as the leader.
    pub fn examples(
        self,
        frozen: &Model,
        images: &[Regions],
        references: &[Pair],
        random: &mut ChaCha8Rng,
    ) -> Result<Vec<DecoderInput>> {
        let card = frozen.card();
        // The gradient of the partner's term grows with λ, so λ is drawn with the density 2λ.
        let lambdas = Vec::from_iter(images.iter().map(|_| (1.0 - random.random::<f32>()).sqrt()));
        let openings = Vec::from_iter(references.iter().map(|pair| {
            let count = random.random_range(0..=self.given_words as u32) as usize;
            let opening = |flow: usize| {
                let words = pair.sentences[flow].iter().copied().take(count);
                Vec::from_iter(words.take_while(|&token| card.vocabulary.is_word(token)))
            };
            (pair.image, [0, 1].map(opening))
        }));
        let completed = complete_alone(frozen, images, &openings)?;

        let mut examples = Vec::new();
        for ((image, given), alone) in openings.into_iter().zip(completed) {
            let coupling = Coupling { lambda: lambdas[image], ..card.architecture.coupling() };
            for leader in 0..2 {
                let (mut sentences, mut given) = (alone.clone(), given.each_ref().map(Vec::len));
                if random.random::<f32>() < coupling.lambda {
                    sentences[1 - leader] = alone[leader].iter().rev().copied().collect();
                    given[1 - leader] = 0;
                }
                let mut example = Pair { image, sentences, coupling }.decoder_input(card);
                // A flow did not choose its given words, so it does not learn them.
                for (flow, given) in example.flows.iter_mut().zip(given) {
                    flow.targets.retain(|&(position, _)| position >= given);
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
        let output = model.forward(&model.encode(images, pass)?, examples, pass)?;
        let losses = cross_entropy(&output.logits, output.targets, label_smoothing)?;
        Ok((losses.mean()?, TokenLosses::of_inputs(&losses, examples)))
    }
}
