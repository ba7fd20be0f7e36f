//! FutureCap's calibration loss, a form of distillation: where the student gives the true word a
//! low probability, it learns from the frozen teacher instead.
//!
//! `L = [α·(L_KL + β·L_IA) − (1 − α)·Σ_S ln p − Σ_rest ln p] / targets`
//!
//! `S` is the set of masked tokens. `L_KL` is the KL divergence from the teacher's distribution
//! there, and `L_IA` the squared distance between the two decoders' last hidden states. `α` falls
//! from 1 to 0 over the stage.

use boustro_ops::{Axis, Function, Tensor, kl_divergence, log_softmax};
use rand::seq::index::sample;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{CrossEntropy, TokenLosses};
use crate::{
    Model, Regions, Result,
    confidence::{DEFAULT_THRESHOLD, Strategy, score_targets},
    model::{Pair, Pass},
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Calibration {
    /// The share of the run's steps, at its end, that calibrate.
    pub share: f32,
    pub strategy: Strategy,
    /// ε: a word with at most this probability is unconfident.
    pub threshold: f32,
    /// Unless it is 0, at most this many of the tokens that `strategy` picks in a sentence are
    /// masked, chosen at random. The teacher then keeps most of its context.
    pub max_masks: usize,
    /// The weight of `L_KL`.
    pub divergence: f32,
    /// The weight of `L_IA`, which is a mean over the sampled units unless `sum_units` is set.
    pub alignment: f32,
    pub sum_units: bool,
    /// The share of the top layer's units that is sampled at each step.
    pub units: f32,
    /// Whether `α` falls to 0. Otherwise it stays 1.
    pub anneal: bool,
    pub anneal_to: AnnealTarget,
}

/// What takes the teacher's place as `α` falls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AnnealTarget {
    /// The true words of the masked positions, as in the equation above.
    CrossEntropy,
    /// The sentence-level reward, as in the paper: `α·L(α = 1) + (1 − α)·L_self-critical`.
    Reward,
}

impl Default for Calibration {
    fn default() -> Self {
        Self {
            share: 0.0,
            strategy: Strategy::Threshold,
            threshold: DEFAULT_THRESHOLD,
            max_masks: 0,
            divergence: 1.0,
            alignment: 1.0,
            sum_units: false,
            units: 0.5,
            anneal: true,
            anneal_to: AnnealTarget::CrossEntropy,
        }
    }
}

impl Calibration {
    /// `α` after `done` of the stage's `length` steps.
    pub fn teacher_weight(self, done: u64, length: u64) -> f32 {
        if self.anneal { 1.0 - done as f32 / length.max(1) as f32 } else { 1.0 }
    }

    pub fn anneals_to_reward(self) -> bool {
        self.share > 0.0 && self.anneal && self.anneal_to == AnnealTarget::Reward
    }

    /// Mixes the calibration loss at `α = 1` with the self-critical loss. The student's
    /// cross-entropy is still what is logged, together with the mean reward.
    pub fn anneal_to_reward(
        alpha: f32,
        (calibration, loss): (Tensor, TokenLosses),
        (self_critical, TokenLosses { reward, .. }): (Tensor, TokenLosses),
    ) -> Result<(Tensor, TokenLosses)> {
        Ok((
            calibration.scale(alpha)?.add_scaled(1.0 - alpha, &self_critical)?,
            TokenLosses { reward, ..loss },
        ))
    }

    /// The calibration loss. What is logged is the student's plain cross-entropy, so
    /// that its curve continues from the joint stage.
    pub fn evaluate(
        self,
        (plain, alpha): (CrossEntropy, f32),
        model: &Model,
        images: &[Regions],
        pairs: &[Pair],
        pass: &mut Pass,
        random: &mut ChaCha8Rng,
    ) -> Result<(Tensor, TokenLosses)> {
        let memory = model.encode_for_training(images, pass)?;
        let student = model.teacher_force(&memory, pairs, pass)?;
        let losses = plain.token_losses(&student)?;

        let scores = score_targets(&student)?;
        let (mut masked_sentences, mut masked, mut first) = (Vec::new(), Vec::new(), 0);
        for pair in pairs {
            let rows = first..first + pair.sentences[0].len() + 1;
            let mut mask = self.strategy.mask(&scores[rows.clone()], self.threshold, random);
            self.limit_masks(&mut mask, random);
            masked_sentences.extend(self.strategy.masked_sentences(
                pair.image,
                &student.targets[rows.clone()],
                &mask,
            ));
            first = rows.end;
            masked.extend(
                rows.zip(mask).filter(|(_, is_masked)| *is_masked).map(|(row, _)| row as u32),
            );
        }

        let mut weights = vec![1.0; student.targets.len()];
        masked.iter().for_each(|&row| weights[row as usize] = 1.0 - alpha);
        let mut total = losses.rescale(Axis::Rows, weights)?.scaled_sum(1.0)?;
        if !masked.is_empty() {
            let no_dropout = &mut Pass::without_dropout();
            let memory = model.encode_for_teacher(images, &memory, no_dropout)?;
            let teacher = model.predict_masked(&memory, &masked_sentences, no_dropout)?;
            let of_masked = |rows: &Tensor| rows.select_rows(masked.iter().copied());
            let divergences =
                kl_divergence(&log_softmax(&teacher.logits)?, &of_masked(&student.logits)?)?;
            let differences = of_masked(&student.states)?.add_scaled(-1.0, &teacher.states)?;
            let unit_weights = self.unit_weights(differences.columns(), random);
            let alignment =
                differences.map(Function::Square)?.rescale(Axis::Columns, unit_weights)?;
            let taught =
                divergences.scaled_sum(self.divergence)?.add(&alignment.scaled_sum(1.0)?)?;
            total = total.add_scaled(alpha, &taught)?;
        }
        let mean = total.scale(1.0 / student.targets.len() as f32)?;
        Ok((
            plain.add_guidance(mean, model, images, &memory, &student)?,
            TokenLosses::of_pairs(&losses, pairs),
        ))
    }

    /// Unmasks random tokens until at most `max_masks` are left.
    pub(super) fn limit_masks(self, mask: &mut [bool], random: &mut ChaCha8Rng) {
        let masked: Vec<_> = (0..mask.len()).filter(|&position| mask[position]).collect();
        if self.max_masks > 0 && masked.len() > self.max_masks {
            for index in sample(random, masked.len(), masked.len() - self.max_masks) {
                mask[masked[index]] = false;
            }
        }
    }

    /// `β` for each sampled unit, and 0 for the others.
    pub(super) fn unit_weights(self, width: usize, random: &mut ChaCha8Rng) -> Vec<f32> {
        let count = ((self.units * width as f32).round() as usize).clamp(1, width);
        let beta = self.alignment / if self.sum_units { 1.0 } else { count as f32 };
        let mut weights = vec![0.0; width];
        sample(random, width, count).into_iter().for_each(|unit| weights[unit] = beta);
        weights
    }
}
