//! CBTrans: a pre-norm transformer whose one decoder writes both flows. With a single flow it is
//! the paper's Transformer baseline.
//!
//! In every self-attention layer, a flow also attends to its partner's keys and values `K′, V′`:
//!
//! ```text
//! H = A(Q, K, V) + λ · act(A(Q, K′, V′))
//! ```
//!
//! With a `partner-width`, that term has projections of its own: see `transformer/partner.rs`.
//!
//! Where the paper and its authors' program differ, this follows the program, so that their
//! checkpoints give the same numbers.

use boustro_ops::NormKind;

use super::{
    Architecture, ModelCard, Tensors,
    network::{Capabilities, Network, NetworkConfig, NetworkSize},
    parameters::Parameters,
    transformer::{
        EmbeddingStyle, NormPosition, Transformer, TransformerConfig, initialise_copy_head,
    },
};
use crate::Result;

pub(super) struct CbtransConfig(TransformerConfig);

impl CbtransConfig {
    pub fn new(architecture: &Architecture) -> Self {
        Self(TransformerConfig {
            width: architecture.width,
            feed_forward: architecture.feed_forward,
            heads: architecture.heads,
            encoder_layers: architecture.encoder_layers,
            decoder_layers: architecture.decoder_layers,
            norm: NormKind::SampleDeviation,
            norm_position: NormPosition::Pre,
            embedding: EmbeddingStyle::Scaled,
            first_position: 0,
            output_bias: true,
            partner_width: architecture.partner_width,
            memory_slots: 0,
            pseudo_regions: None,
        })
    }
}

impl NetworkConfig for CbtransConfig {
    fn validate(&self) -> Result<()> {
        self.0.validate()
    }

    fn describe(&self) -> String {
        format!("CBTrans, {}", self.0.describe())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            attention_layers: self.0.decoder_layers,
            attention_heads: self.0.heads,
            default_beam: 2,
            pads_after_end: self.0.partner_width > 0,
            saves_attention: true,
            is_recurrent: false,
            has_teacher: false,
            pseudo_regions: None,
        }
    }

    fn size(&self, feature_width: usize, vocabulary_size: usize) -> NetworkSize {
        self.0.size(feature_width, vocabulary_size)
    }

    fn build(&self, card: &ModelCard, parameters: &Parameters<'_>) -> Result<Box<dyn Network>> {
        Ok(Box::new(Transformer::new(&self.0, card, parameters)?))
    }

    fn adjust_initial_tensors(&self, tensors: &mut Tensors) -> Result<()> {
        initialise_copy_head(tensors)
    }
}
