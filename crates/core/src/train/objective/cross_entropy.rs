//! The cross-entropy loss on reference captions. For FutureCap it is mixed with the teacher's
//! masked-word loss. An optional *guidance* term supervises the attention with the detector's
//! labels.

use boustro_ops::{Function, Tensor, cross_entropy};
use rand::{Rng, seq::index::sample};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::TokenLosses;
use crate::{
    Model, Regions, Result,
    model::{DecoderOutput, MaskedSentence, Memory, Pair, Pass},
    text::{EOS, names},
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CrossEntropy {
    pub label_smoothing: f32,
    /// The weight of `−ln(share of the last layer's attention on the regions that a word names)`,
    /// for the words that name a detected object. The labels are used only in this loss: they are
    /// never an input of the model.
    pub guidance: f32,
    /// The number of steps before guidance starts.
    pub guide_after: u64,
    /// The limit of CBLSTM's scheduled-sampling probability, which grows by `sampling_rise` every
    /// `sampling_epochs`.
    pub scheduled_sampling: f32,
    pub sampling_rise: f32,
    pub sampling_epochs: u64,
    /// FutureCap's joint loss is `aic_weight·L_AIC + (1 − aic_weight)·L_NAIC`.
    pub aic_weight: f32,
    /// The probability that a token is masked for `L_NAIC`. At 0, the number of masked tokens is
    /// drawn uniformly instead.
    pub mask_rate: f32,
}

impl Default for CrossEntropy {
    fn default() -> Self {
        Self {
            label_smoothing: 0.0,
            guidance: 0.0,
            guide_after: 0,
            scheduled_sampling: 0.25,
            sampling_rise: 0.05,
            sampling_epochs: 5,
            aic_weight: 0.7,
            mask_rate: 0.0,
        }
    }
}

impl CrossEntropy {
    pub fn at_step(self, step: u64) -> Self {
        Self { guidance: if step > self.guide_after { self.guidance } else { 0.0 }, ..self }
    }

    pub fn sampling_rate(self, epoch: u64) -> f32 {
        self.scheduled_sampling.min(self.sampling_rise * (epoch / self.sampling_epochs) as f32)
    }

    pub fn evaluate(
        self,
        model: &Model,
        images: &[Regions],
        pairs: &[Pair],
        pass: &mut Pass,
        random: &mut ChaCha8Rng,
    ) -> Result<(Tensor, TokenLosses)> {
        let memory = model.encode_for_training(images, pass)?;
        let output = model.teacher_force(&memory, pairs, pass)?;
        let losses = self.token_losses(&output)?;
        let mut objective = self.add_guidance(losses.mean()?, model, images, &memory, &output)?;
        if model.card().architecture.has_teacher() {
            let masked_sentences: Vec<_> =
                pairs.iter().map(|pair| self.mask_at_random(pair, random)).collect();
            let memory = model.encode_for_teacher(images, &memory, pass)?;
            let teacher_output = model.predict_masked(&memory, &masked_sentences, pass)?;
            let mean = self.token_losses(&teacher_output)?.mean()?;
            let teachers = self.add_guidance(mean, model, images, &memory, &teacher_output)?;
            let teacher_weight = (1.0 - f64::from(self.aic_weight)) as f32;
            objective = objective.scale(self.aic_weight)?.add_scaled(teacher_weight, &teachers)?;
        }
        Ok((objective, TokenLosses::of_pairs(&losses, pairs)))
    }

    /// [`Self::evaluate`] without dropout. `seed` decides the teacher's masks.
    #[cfg(test)]
    pub fn evaluate_seeded(
        self,
        model: &Model,
        images: &[Regions],
        pairs: &[Pair],
        seed: u64,
    ) -> Result<(Tensor, TokenLosses)> {
        let random = &mut boustro_ops::random::generator(seed, "", 0);
        self.evaluate(model, images, pairs, &mut Pass::without_dropout(), random)
    }

    pub(super) fn token_losses(self, output: &DecoderOutput) -> Result<Tensor> {
        cross_entropy(&output.logits, output.targets.clone(), self.label_smoothing)
    }

    /// Adds the guidance term to a mean over targets.
    pub(super) fn add_guidance(
        self,
        mean: Tensor,
        model: &Model,
        images: &[Regions],
        memory: &Memory,
        output: &DecoderOutput,
    ) -> Result<Tensor> {
        let network = model.card().architecture.capabilities();
        let is_guided =
            self.guidance > 0.0 && network.saves_attention && network.pseudo_regions.is_none();
        let named = if is_guided { named_regions(model, images, output) } else { Vec::new() };
        if named.is_empty() {
            return Ok(mean);
        }
        let shares = output.attention_share(memory, &named)?;
        let weight = self.guidance / output.targets.len() as f32;
        mean.add(&shares.map(Function::Log { offset: 1e-6 })?.scaled_sum(-weight)?)
    }

    /// Masks random tokens of the pair's sentence, at least one, for the teacher to predict.
    pub(super) fn mask_at_random(self, pair: &Pair, random: &mut ChaCha8Rng) -> MaskedSentence {
        let tokens = [&pair.sentences[0][..], &[EOS]].concat();
        let count = match self.mask_rate {
            0.0 => random.random_range(1..=tokens.len() as u32) as usize,
            rate => tokens.iter().filter(|_| random.random::<f32>() < rate).count().max(1),
        };
        let mut masked = vec![false; tokens.len()];
        sample(random, tokens.len(), count)
            .into_iter()
            .for_each(|position| masked[position] = true);
        MaskedSentence { image: pair.image, tokens, masked }
    }
}

/// The targets that name a detected object, each with the regions that it names.
pub(super) fn named_regions(
    model: &Model,
    images: &[Regions],
    output: &DecoderOutput,
) -> Vec<(usize, Vec<bool>)> {
    let marks = output.targets.iter().zip(&output.images).map(|(&token, &image)| {
        let word = model.card().vocabulary.word(token);
        let places = images[image].places.iter();
        places
            .map(|place| place.label.as_deref().is_some_and(|label| names(word, label)))
            .collect::<Vec<_>>()
    });
    marks.enumerate().filter(|(_, marks)| marks.contains(&true)).collect()
}
