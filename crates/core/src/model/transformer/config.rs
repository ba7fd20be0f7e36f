//! The sizes of a transformer, and the design choices in which CBTrans and FutureCap differ.

use boustro_ops::{Heads, NormKind};

use crate::{Error, Result, model::network::NetworkSize};

pub struct TransformerConfig {
    /// `d`, the width of every sublayer's input and output.
    pub width: usize,
    /// The hidden width of the feed-forward sublayers.
    pub feed_forward: usize,
    pub heads: usize,
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    pub norm: NormKind,
    pub norm_position: NormPosition,
    pub embedding: EmbeddingStyle,
    /// The position whose sinusoids are added to a sentence's first token.
    pub first_position: usize,
    /// Whether the linear layer that gives the logits has a bias.
    pub output_bias: bool,
    /// The width of the decoder's separate attention to the partner flow, or 0 if it has none.
    pub partner_width: usize,
    /// The number of learnt keys and values that each encoder layer attends to beside the regions.
    pub memory_slots: usize,
    /// If an image is one feature vector: the number of regions that a linear layer expands it to.
    pub pseudo_regions: Option<usize>,
}

/// Where layer normalisation stands around a sublayer `F`.
#[derive(Clone, Copy, PartialEq)]
pub enum NormPosition {
    /// `x + Drop(F(LN(x)))`. The encoder and the decoder each end with one more norm.
    Pre,
    /// `LN(x + Drop(F(x)))`. The encoder starts with one more norm.
    Post,
}

/// How word embeddings reach the scale of the positional sinusoids.
#[derive(Clone, Copy)]
pub enum EmbeddingStyle {
    /// They start small (Xavier), and are multiplied by `√d` when they are looked up.
    Scaled,
    /// They start at that scale, and are used as they are.
    Unscaled,
}

impl TransformerConfig {
    pub fn head_layout(&self) -> Heads {
        Heads { count: self.heads, size: self.width / self.heads }
    }

    pub fn validate(&self) -> Result<()> {
        for (name, width) in [("width", self.width), ("partner-width", self.partner_width)] {
            if !width.is_multiple_of(self.heads) {
                let cause = format!("{name} {width} cannot be split among {} heads", self.heads);
                return Err(Error::new(cause, "Use a width that is a multiple of the head count"));
            }
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let Self { width, encoder_layers, decoder_layers, .. } = self;
        format!("width {width}, {encoder_layers} encoder and {decoder_layers} decoder layers")
    }

    /// The size of one encoder and one decoder.
    pub fn size(&self, feature_width: usize, vocabulary_size: usize) -> NetworkSize {
        let Self { width: d, feed_forward: hidden, encoder_layers, decoder_layers, .. } = *self;
        NetworkSize {
            weights: self.encoder_weights(feature_width) + self.decoder_weights(vocabulary_size),
            activations_per_token: 6 * d
                + decoder_layers * (17 * d + hidden + 6 * self.partner_width),
            activations_per_region: encoder_layers * (10 * d + hidden) + 4 * decoder_layers * d,
        }
    }

    fn encoder_weights(&self, feature_width: usize) -> f64 {
        let [d, hidden, features] =
            [self.width, self.feed_forward, feature_width].map(|n| n as f64);
        let expansion = self.pseudo_regions.unwrap_or(0) as f64 * features * features;
        expansion + features * d + self.encoder_layers as f64 * d * (4.0 * d + 2.0 * hidden)
    }

    pub fn decoder_weights(&self, vocabulary_size: usize) -> f64 {
        let [d, hidden, tokens] =
            [self.width, self.feed_forward, vocabulary_size].map(|n| n as f64);
        let partner = 4.0 * self.partner_width as f64;
        let copy_head = if self.partner_width > 0 { 3.0 * d * d } else { 0.0 };
        copy_head
            + 2.0 * tokens * d
            + self.decoder_layers as f64 * d * (8.0 * d + 2.0 * hidden + partner)
    }
}
