//! Self-critical sequence training (REINFORCE with a CIDEr-D reward): the model samples captions,
//! and minimises `−Σ advantage·ln p(token) / counted tokens`. A sample's advantage is its reward
//! minus a baseline.

use boustro_ops::{Axis, Tensor, cross_entropy};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::TokenLosses;
use crate::{
    Model, Regions, Result,
    decode::{Rollout, Sampling},
    metrics::{Reward, RewardKind},
    model::{DecoderInput, FlowInput, ModelCard, Pass},
    text::EOS,
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SelfCritical {
    pub reward: RewardKind,
    pub bleu_weight: f32,
    /// The number of samples for each image.
    pub samples: usize,
    /// Divides the logits, both to sample and to learn.
    pub temperature: f32,
    /// Whether the samples are the results of a beam search, with their mean as the baseline, as in
    /// FutureCap.
    pub beams: bool,
    /// Whether to use the loss mask of the CBTrans authors, which also counts tokens after the EOS,
    /// wherever the token before is a word.
    pub count_after_end: bool,
    /// For this many steps, `induce_share` of the samples are forced into a bad ending, and count
    /// only if their advantage is positive. This is biased on purpose, to show the fault.
    pub induce_steps: u64,
    pub induce_share: f32,
}

impl Default for SelfCritical {
    fn default() -> Self {
        Self {
            reward: RewardKind::Corrected,
            bleu_weight: 0.0,
            samples: 5,
            temperature: 1.0,
            beams: false,
            count_after_end: false,
            induce_steps: 0,
            induce_share: 0.3,
        }
    }
}

/// The reward of one flow of one rollout, and that reward minus the baseline.
#[derive(Debug, Clone, Copy, Default)]
pub struct Advantage {
    pub reward: f32,
    pub advantage: f32,
}

impl SelfCritical {
    /// Samples for each image in turn, from a frozen copy of the model, without dropout.
    pub fn sample(
        self,
        frozen: &Model,
        images: &[Regions],
        step: u64,
        random: &mut ChaCha8Rng,
    ) -> Result<Vec<Rollout>> {
        let memory = frozen.encode(images)?;
        if self.beams {
            return Rollout::beams(frozen, &memory, images.len(), self.samples);
        }
        let share = if step <= self.induce_steps { self.induce_share } else { 0.0 };
        let start =
            |index| Rollout::start(frozen, index / self.samples, random.random::<f32>() < share);
        let mut rollouts: Vec<_> = (0..images.len() * self.samples).map(start).collect();
        let sampling =
            Sampling { temperature: self.temperature, runs_past_the_end: self.count_after_end };
        sampling.run(frozen, &memory, &mut rollouts, random)?;
        Ok(rollouts)
    }

    /// The advantages, by rollout and flow. Each flow has its own baseline: the mean reward of the
    /// image's other samples. `examples` gives each image's index in `reward`.
    pub fn advantages(
        self,
        card: &ModelCard,
        reward: &Reward,
        examples: &[usize],
        rollouts: &[Rollout],
    ) -> Vec<[Advantage; 2]> {
        let mut advantages = Vec::new();
        for group in rollouts.chunk_by(|a, b| a.image == b.image) {
            let first = advantages.len();
            advantages.resize(first + group.len(), [Advantage::default(); 2]);
            for (flow, &direction) in card.architecture.flows.directions().iter().enumerate() {
                let samples = group.iter().map(|rollout| rollout.sentence(flow));
                let rewards = reward.score(
                    examples[group[0].image],
                    direction,
                    self.bleu_weight.into(),
                    samples,
                );
                let (sum, count) = (rewards.iter().sum::<f64>(), rewards.len() as f64);
                for ((of_flows, rollout), reward) in
                    advantages[first..].iter_mut().zip(group).zip(rewards)
                {
                    let baseline =
                        if self.beams { sum / count } else { (sum - reward) / (count - 1.0) };
                    let floor = if rollout.forces_bad_ending { 0.0 } else { f64::MIN };
                    of_flows[flow] = Advantage {
                        reward: reward as f32,
                        advantage: (reward - baseline).max(floor) as f32,
                    };
                }
            }
        }
        advantages
    }

    /// A rollout as a teacher-forced input, masked as it was when it was sampled: every position
    /// sees all earlier positions of both flows.
    pub(super) fn decoder_input(self, card: &ModelCard, rollout: &Rollout) -> DecoderInput {
        let flow_input = |(flow, tokens): (usize, &Vec<u32>)| {
            let counts = |&(position, _): &(usize, u32)| match self.count_after_end {
                true => position == 0 || tokens[position] != EOS,
                false => position <= rollout.sentence(flow).0.len(),
            };
            let targets = tokens[1..].iter().copied().enumerate().filter(counts).collect();
            FlowInput {
                tokens: tokens[..tokens.len() - 1].to_vec(),
                visible: tokens.len() - 1,
                targets,
            }
        };
        DecoderInput {
            image: rollout.image,
            coupling: card.architecture.training_coupling(),
            flows: rollout.tokens.iter().enumerate().map(flow_input).collect(),
        }
    }

    pub fn evaluate(
        self,
        model: &Model,
        images: &[Regions],
        rollouts: &[Rollout],
        advantages: &[[Advantage; 2]],
        pass: &mut Pass,
    ) -> Result<(Tensor, TokenLosses)> {
        let inputs: Vec<_> =
            rollouts.iter().map(|rollout| self.decoder_input(model.card(), rollout)).collect();
        let output = model.forward(&model.encode_for_training(images, pass)?, &inputs, pass)?;
        let logits = output.logits.scale(1.0 / self.temperature)?;
        let flows = || {
            inputs
                .iter()
                .zip(advantages)
                .flat_map(|(input, of_flows)| input.flows.iter().zip(of_flows))
        };
        let weights = flows().flat_map(|(flow_input, earned)| {
            std::iter::repeat_n(earned.advantage, flow_input.targets.len())
        });
        let losses =
            cross_entropy(&logits, output.targets, 0.0)?.rescale(Axis::Rows, weights.collect())?;
        let reward = flows().map(|(_, earned)| earned.reward).sum::<f32>() / flows().count() as f32;
        let logged =
            TokenLosses { reward: Some(reward), ..TokenLosses::of_inputs(&losses, &inputs) };
        Ok((losses.mean()?, logged))
    }
}
