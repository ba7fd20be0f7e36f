//! The vision tower of SigLIP (Zhai et al., 2023), without its pooling head.

use std::sync::Arc;

use boustro_ops::{Convolution, Epilogue, LayerNorm, SlidingWindow, Spans, Tensor};

use super::{
    layers::{Mlp, MultiHeadAttention, all_to_all},
    weights::Weights,
};
use crate::Result;

#[derive(Clone, Copy)]
pub struct Shape {
    /// Patches along each side of the photo.
    pub patches: usize,
    /// Pixels along each side of a patch.
    pub patch_size: usize,
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub layers: usize,
    pub epsilon: f32,
}

/// That of `google/siglip-base-patch16-224`.
pub const BASE_224: Shape = Shape {
    patches: 14,
    patch_size: 16,
    width: 768,
    hidden: 3072,
    heads: 12,
    layers: 12,
    epsilon: 1e-6,
};

pub struct Siglip {
    embedding: Convolution,
    positions: Tensor,
    spans: Arc<Spans>,
    layers: Vec<SiglipLayer>,
    norm: LayerNorm,
}

impl Siglip {
    pub fn new(weights: &Weights<'_>, shape: Shape) -> Result<Self> {
        let Shape { patch_size: size, width, .. } = shape;
        let (model, patches) = (weights.at("vision_model"), shape.patches.pow(2));
        let embeddings = model.at("embeddings");
        let window = SlidingWindow { size, stride: size, padding: 0 };
        let layer = |index| SiglipLayer::new(&model.at("encoder.layers").at(index), shape);
        Ok(Self {
            embedding: embeddings.convolution("patch_embedding", [3, width], window)?,
            positions: embeddings.tensor("position_embedding.weight", &[patches, width])?,
            spans: all_to_all(patches, patches),
            layers: (0..shape.layers).map(layer).collect::<Result<_>>()?,
            norm: model.norm("post_layernorm", width, shape.epsilon)?,
        })
    }

    /// From `[pixels, 3]` to the feature of every patch, row by row: `[patches², width]`.
    pub fn patches(&self, pixels: &Tensor) -> Result<Tensor> {
        let x = self.embedding.forward(pixels, Epilogue::NONE)?.add(&self.positions)?;
        let x = self.layers.iter().try_fold(x, |x, layer| layer.forward(&x, &self.spans))?;
        self.norm.forward(&x)
    }
}

/// A pre-norm transformer layer.
struct SiglipLayer {
    attention: (LayerNorm, MultiHeadAttention),
    feed_forward: (LayerNorm, Mlp),
}

impl SiglipLayer {
    fn new(weights: &Weights<'_>, shape: Shape) -> Result<Self> {
        let Shape { width, hidden, heads, epsilon, .. } = shape;
        let norm = |name| weights.norm(name, width, epsilon);
        Ok(Self {
            attention: (
                norm("layer_norm1")?,
                MultiHeadAttention::new(&weights.at("self_attn"), width, heads)?,
            ),
            feed_forward: (norm("layer_norm2")?, Mlp::new(&weights.at("mlp"), width, hidden)?),
        })
    }

    fn forward(&self, x: &Tensor, spans: &Arc<Spans>) -> Result<Tensor> {
        let (norm, attention) = &self.attention;
        let x = attention.forward([&norm.forward(x)?; 3], spans, x)?;
        let (norm, feed_forward) = &self.feed_forward;
        feed_forward.forward(&norm.forward(&x)?, Epilogue::GELU, &x)
    }
}
