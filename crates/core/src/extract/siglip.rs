//! The vision tower of SigLIP (Zhai et al., 2023), as in `google/siglip-base-patch16-224`, without
//! its pooling head.

use std::sync::Arc;

use boustro_ops::{Convolution, Epilogue, LayerNorm, SlidingWindow, Spans, Tensor};
use fast_image_resize::FilterType;
use image::RgbImage;

use super::{
    WIDTH,
    layers::{Mlp, MultiHeadAttention, all_to_all},
    resize::ResizedPhoto,
    weights::Weights,
};
use crate::Result;

/// Patches along each side of the photo.
pub const PATCHES: usize = 14;
const PATCH: SlidingWindow = SlidingWindow { size: 16, stride: 16, padding: 0 };
const HIDDEN: usize = 3072;
const HEADS: usize = 12;
const LAYERS: usize = 12;
const EPSILON: f32 = 1e-6;

pub struct Siglip {
    embedding: Convolution,
    positions: Tensor,
    spans: Arc<Spans>,
    layers: Vec<SiglipLayer>,
    norm: LayerNorm,
}

impl Siglip {
    pub fn new(weights: &Weights<'_>) -> Result<Self> {
        let model = weights.at("vision_model");
        let embeddings = model.at("embeddings");
        let layers =
            (0..LAYERS).map(|index| SiglipLayer::new(&model.at("encoder.layers").at(index)));
        Ok(Self {
            embedding: embeddings.convolution("patch_embedding", [3, WIDTH], PATCH)?,
            positions: embeddings
                .tensor("position_embedding.weight", &[PATCHES * PATCHES, WIDTH])?,
            spans: all_to_all(PATCHES * PATCHES, PATCHES * PATCHES),
            layers: layers.collect::<Result<_>>()?,
            norm: model.norm("post_layernorm", WIDTH, EPSILON)?,
        })
    }

    /// Resizes a photo to the network's input. Catmull-Rom is Pillow's bicubic filter.
    pub fn resize(photo: &RgbImage) -> Result<ResizedPhoto> {
        ResizedPhoto::new(photo, PATCHES * PATCH.size, FilterType::CatmullRom)
    }

    /// The feature of every patch, row by row: `[14 · 14, 768]`.
    pub fn patches(&self, photo: &ResizedPhoto) -> Result<Vec<f32>> {
        let pixels = photo.normalised([0.5; 3], [0.5; 3], &self.positions.device())?;
        let x = self.embedding.forward(&pixels, Epilogue::NONE)?.add(&self.positions)?;
        let x = self.layers.iter().try_fold(x, |x, layer| layer.forward(&x, &self.spans))?;
        self.norm.forward(&x)?.download()
    }
}

/// A pre-norm transformer layer.
struct SiglipLayer {
    attention: (LayerNorm, MultiHeadAttention),
    feed_forward: (LayerNorm, Mlp),
}

impl SiglipLayer {
    fn new(weights: &Weights<'_>) -> Result<Self> {
        let norm = |name| weights.norm(name, WIDTH, EPSILON);
        Ok(Self {
            attention: (
                norm("layer_norm1")?,
                MultiHeadAttention::new(&weights.at("self_attn"), WIDTH, HEADS)?,
            ),
            feed_forward: (norm("layer_norm2")?, Mlp::new(&weights.at("mlp"), WIDTH, HIDDEN)?),
        })
    }

    fn forward(&self, x: &Tensor, spans: &Arc<Spans>) -> Result<Tensor> {
        let (norm, attention) = &self.attention;
        let x = attention.forward([&norm.forward(x)?; 3], spans, x)?;
        let (norm, feed_forward) = &self.feed_forward;
        feed_forward.forward(&norm.forward(&x)?, Epilogue::GELU, &x)
    }
}
