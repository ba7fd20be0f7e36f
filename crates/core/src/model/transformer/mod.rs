//! The transformer encoder and decoder that CBTrans and FutureCap are built from.
//!
//! [`DecoderRows`] tells the decoder which tokens to compute and what each may attend to. Teacher
//! forcing, step-by-step decoding and FutureCap's masked decoder differ only in how they fill it.

mod attention_maps;
mod config;
mod decoder;
mod encoder;
mod forward;
mod layers;
mod partner;
mod session;

pub(super) use attention_maps::SavedAttention;
pub(super) use config::{EmbeddingStyle, NormPosition, TransformerConfig};
pub(super) use decoder::{Decoder, DecoderRows, frequency, sinusoids};
pub(super) use encoder::Encoder;
pub(super) use partner::initialise_copy_head;
pub use partner::is_partner_tensor;

use self::session::TransformerSession;
use super::{
    DecoderInput, DecoderOutput, Memory, ModelCard, Pass, Session,
    network::{Network, Trainable},
    parameters::Parameters,
};
use crate::{Regions, Result};

/// An encoder and an autoregressive decoder.
pub(super) struct Transformer {
    encoder: Encoder,
    decoder: Decoder,
}

impl Transformer {
    pub fn new(
        config: &TransformerConfig,
        card: &ModelCard,
        source: &Parameters<'_>,
    ) -> Result<Self> {
        let tokens = card.vocabulary.size();
        Ok(Self {
            encoder: Encoder::new(config, card.feature_width, &source.at("encoder"))?,
            decoder: Decoder::new(config, tokens, tokens, &source.at("decoder"))?,
        })
    }
}

impl Network for Transformer {
    fn encode(&self, images: &[Regions]) -> Result<Memory> {
        self.encode_for_training(images, &mut Pass::without_dropout())
    }

    fn session<'a>(&'a self, memory: &'a Memory, expected_rows: usize) -> Box<dyn Session + 'a> {
        Box::new(TransformerSession::new(&self.decoder, memory, expected_rows))
    }

    fn trainable(&self) -> Option<&dyn Trainable> {
        Some(self)
    }
}

impl Trainable for Transformer {
    fn encode_for_training(&self, images: &[Regions], pass: &mut Pass) -> Result<Memory> {
        let (encoded, rows) = self.encoder.forward(images, pass)?;
        self.decoder.cross_attention_kv(encoded, rows)
    }

    fn forward(
        &self,
        memory: &Memory,
        inputs: &[DecoderInput],
        pass: &mut Pass,
    ) -> Result<DecoderOutput> {
        forward::forward(&self.decoder, memory, inputs, pass)
    }
}
