//! CBLSTM: the Up-Down captioner (two LSTMs and additive attention), run once for each flow with
//! shared weights. With a single flow it is the paper's Up-Down baseline.
//!
//! ```text
//! (h¹, c¹) ← LSTM₁([h²; g; e], h¹, c¹)          g: the image's mean feature; e: the last word
//! α = softmax(w·tanh(Wᵥ·vᵢ + Wₕ·h¹))            vᵢ: region i
//! (h², c²) ← LSTM₂([Σ αᵢ·vᵢ; h¹], h², c²)
//! o = h² + λ·act(partner's h²)                  the only place where the flows interact
//! ```

mod forward;
mod network;
mod session;

use self::network::Cblstm;
use super::{
    Architecture, ModelCard,
    network::{Capabilities, Network, NetworkConfig, NetworkSize},
    parameters::Parameters,
};
use crate::Result;

pub(super) struct CblstmConfig {
    /// The width of the hidden states and the projected regions.
    width: usize,
    embedding_width: usize,
    /// The width of the keys and queries of the additive attention.
    attention_width: usize,
}

impl CblstmConfig {
    pub fn new(architecture: &Architecture) -> Self {
        let Architecture { width, embedding_width, attention_width, .. } = *architecture;
        Self { width, embedding_width, attention_width }
    }
}

impl NetworkConfig for CblstmConfig {
    fn describe(&self) -> String {
        format!("CBLSTM, width {}", self.width)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            attention_layers: 1,
            attention_heads: 1,
            default_beam: 2,
            pads_after_end: true,
            saves_attention: false,
            is_recurrent: true,
            has_teacher: false,
            pseudo_regions: None,
        }
    }

    fn size(&self, feature_width: usize, vocabulary_size: usize) -> NetworkSize {
        let Self { width, embedding_width, attention_width } = *self;
        let [d, e, a] = [width, embedding_width, attention_width].map(|size| size as f64);
        let encoder = 2.0 * feature_width as f64 * d;
        let cells = 4.0 * d * (6.0 * d + e);
        NetworkSize {
            weights: encoder + 2.0 * a * d + cells + vocabulary_size as f64 * (e + d),
            activations_per_token: 40 * width + 4 * embedding_width,
            activations_per_region: 4 * (width + attention_width),
        }
    }

    fn build(&self, card: &ModelCard, parameters: &Parameters<'_>) -> Result<Box<dyn Network>> {
        Ok(Box::new(Cblstm::new(self, card, parameters)?))
    }
}
