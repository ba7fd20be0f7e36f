//! The training losses: cross-entropy, FutureCap's calibration, self-critical training and the
//! tandem stage. Each returns a tensor to differentiate, and the [`TokenLosses`] to log.

mod calibration;
mod cross_entropy;
mod self_critical;
mod tandem;
#[cfg(test)]
mod tests;

use boustro_ops::Tensor;
pub use calibration::Calibration;
pub use cross_entropy::CrossEntropy;
#[cfg(test)]
pub use self_critical::Advantage;
pub use self_critical::SelfCritical;
pub use tandem::Tandem;

use crate::model::{DecoderInput, Pair};

/// The losses that are logged for a batch, as means over its target tokens.
pub struct Loss {
    pub total: f32,
    pub by_flow: Vec<f32>,
    /// The mean reward of the samples, in self-critical training.
    pub reward: Option<f32>,
}

/// A batch's losses while they are still on the device. They are read only after the update, so
/// that a GPU is waited for once in a step.
pub struct TokenLosses {
    /// The tokens of consecutive sentences of `lengths`, which cycle through the `flows`.
    pub tensor: Tensor,
    lengths: Vec<usize>,
    flows: usize,
    reward: Option<f32>,
}

impl TokenLosses {
    fn of_pairs(losses: &Tensor, pairs: &[Pair]) -> Self {
        let lengths = pairs.iter().flat_map(|pair| &pair.sentences).map(|words| words.len() + 1);
        let flows = pairs[0].sentences.len();
        Self { tensor: losses.detach(), lengths: lengths.collect(), flows, reward: None }
    }

    fn of_inputs(losses: &Tensor, inputs: &[DecoderInput]) -> Self {
        let lengths = inputs.iter().flat_map(|input| &input.flows).map(|flow| flow.targets.len());
        let flows = inputs[0].flows.len();
        Self { tensor: losses.detach(), lengths: lengths.collect(), flows, reward: None }
    }

    /// `values` are those of the tensor.
    pub fn means(&self, values: &[f32]) -> Loss {
        let mut losses = values.iter().copied().map(f64::from);
        let mut sums = vec![(0.0, 0.0); self.flows];
        for (flow, &length) in (0..self.flows).cycle().zip(&self.lengths) {
            sums[flow].0 += losses.by_ref().take(length).sum::<f64>();
            sums[flow].1 += length as f64;
        }
        let mean = |(sum, count): (f64, f64)| (sum / count) as f32;
        let total =
            mean(sums.iter().fold((0.0, 0.0), |all, flow| (all.0 + flow.0, all.1 + flow.1)));
        Loss { total, by_flow: sums.into_iter().map(mean).collect(), reward: self.reward }
    }
}
