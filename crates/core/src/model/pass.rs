//! Dropout rates and the random generator for one forward pass.

use boustro_ops::DropoutRng;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DropoutRates {
    /// After the projection of the region features.
    pub regions: f32,
    pub embedding: f32,
    /// On each sublayer's output.
    pub residual: f32,
    /// On attention weights.
    pub attention: f32,
    /// Between the two linear layers of a feed-forward sublayer.
    pub feed_forward: f32,
    /// Before CBLSTM's output layer.
    pub output: f32,
}

/// The published rates.
impl Default for DropoutRates {
    fn default() -> Self {
        Self {
            regions: 0.5,
            embedding: 0.1,
            residual: 0.1,
            attention: 0.1,
            feed_forward: 0.1,
            output: 0.5,
        }
    }
}

/// The random state of one forward pass. It takes the place of PyTorch's `train()` and `eval()`
/// modes.
pub struct Pass {
    pub rng: DropoutRng,
    pub rates: DropoutRates,
    /// The probability that CBLSTM reads a sample of its last prediction instead of the given word.
    pub scheduled_sampling: f32,
}

impl Pass {
    pub fn new(rng: DropoutRng, rates: DropoutRates) -> Self {
        Self { rng, rates, scheduled_sampling: 0.0 }
    }

    pub fn without_dropout() -> Self {
        Self::new(DropoutRng::off(), DropoutRates::default())
    }
}
