//! SmolVLM (Marafioti et al., 2025), and any other model of the Idefics3 architecture.
//!
//! Its vision tower is an [extractor](crate::extract), whose regions are a grid of image tokens.
//! This is the rest: a Llama decoder, which reads one sequence,
//!
//! ```text
//! <|im_start|>User:<image tokens>PROMPT<end_of_utterance>\nAssistant: CAPTION<end_of_utterance>
//! ```
//!
//! The weights stay in Hugging Face's files. A checkpoint holds only LoRA adapters, if any.

#[cfg(not(target_arch = "wasm32"))]
mod card;
#[cfg(not(target_arch = "wasm32"))]
mod chat;
#[cfg(not(target_arch = "wasm32"))]
mod llama;
#[cfg(not(target_arch = "wasm32"))]
mod network;
#[cfg(not(target_arch = "wasm32"))]
mod peft;
#[cfg(not(target_arch = "wasm32"))]
mod weights;

#[cfg(not(target_arch = "wasm32"))]
pub use self::{card::pretrained_card, peft::peft_adapter};
use super::{
    Architecture, Flows, ModelCard,
    network::{Capabilities, Network, NetworkConfig, NetworkSize},
    parameters::Parameters,
};
use crate::{Error, Result};

pub(super) struct SmolvlmConfig(pub Architecture);

impl NetworkConfig for SmolvlmConfig {
    fn validate(&self) -> Result<()> {
        match self.0.flows {
            Flows::L2r => Ok(()),
            _ => Err(Error::new("SmolVLM writes only left to right", "Set flows to l2r")),
        }
    }

    fn describe(&self) -> String {
        let Architecture { width, decoder_layers, adapter_rank, .. } = self.0;
        let adapters = (adapter_rank > 0).then(|| format!(", adapters of rank {adapter_rank}"));
        format!("SmolVLM, width {width}, {decoder_layers} layers{}", adapters.unwrap_or_default())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            attention_layers: self.0.decoder_layers,
            attention_heads: self.0.heads,
            default_beam: 1,
            pads_after_end: false,
            saves_attention: false,
            is_recurrent: false,
            has_teacher: false,
            pseudo_regions: None,
        }
    }

    /// Only the adapters are trained. An image token passes through the layers as a word does.
    fn size(&self, _: usize, _: usize) -> NetworkSize {
        let Architecture { width, feed_forward, decoder_layers, adapter_rank, .. } = self.0;
        let activations = decoder_layers * (20 * width + 5 * feed_forward);
        NetworkSize {
            weights: (decoder_layers * adapter_rank * (11 * width + 3 * feed_forward)) as f64,
            activations_per_token: activations,
            activations_per_region: activations,
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn build(&self, card: &ModelCard, parameters: &Parameters<'_>) -> Result<Box<dyn Network>> {
        Ok(Box::new(network::Smolvlm::new(card, parameters)?))
    }

    #[cfg(target_arch = "wasm32")]
    fn build(&self, _: &ModelCard, _: &Parameters<'_>) -> Result<Box<dyn Network>> {
        Err(Error::new("a web page cannot run a pretrained model", "Use the desktop program"))
    }
}
