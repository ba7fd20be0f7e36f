//! The transformer encoder: projects an image's region features to width `d`, and applies
//! self-attention among them.

use std::ops::Range;

use boustro_ops::{Axis, Device, Epilogue, LayerNorm, Linear, Span, Spans, Tensor, concatenate};

use super::{
    NormPosition, TransformerConfig,
    layers::{AttentionLayer, FeedForward, norm},
};
use crate::{
    Regions, Result,
    model::{
        Pass,
        features::Standardiser,
        parameters::{Parameters, fan_in, linear_from, normal},
    },
};

pub struct Encoder {
    features: Standardiser,
    /// If an image is one feature vector: the number of pseudo-regions, and the layer that makes
    /// them.
    expansion: Option<(usize, Linear)>,
    projection: Linear,
    layers: Vec<(AttentionLayer, Option<MemorySlots>, FeedForward)>,
    /// Applied after the projection in a post-norm encoder, and after the last layer in a pre-norm
    /// one.
    norm: LayerNorm,
    norm_position: NormPosition,
    slot_count: usize,
    device: Device,
}

/// Learnt keys and values, `[m, d]`, that every region may attend to.
struct MemorySlots {
    keys: Tensor,
    values: Tensor,
    head_size: usize,
}

impl MemorySlots {
    fn new(config: &TransformerConfig, source: &Parameters<'_>) -> Result<Self> {
        let (m, head_size) = (config.memory_slots, config.head_layout().size);
        let table =
            |name, size: usize| source.get(&[m, config.width], name, normal(1.0 / size as f64));
        Ok(Self { keys: table("keys", head_size)?, values: table("values", m)?, head_size })
    }

    /// Appends `√dₖ·Mₖ` and `√m·Mᵥ` to projected keys and values.
    fn append_to(&self, keys_values: &Tensor) -> Result<Tensor> {
        let keys = self.keys.scale((self.head_size as f32).sqrt())?;
        let values = self.values.scale((self.values.rows() as f32).sqrt())?;
        concatenate(Axis::Rows, &[keys_values, &concatenate(Axis::Columns, &[&keys, &values])?])
    }
}

impl Encoder {
    /// For region features of `width`.
    pub(in crate::model) fn new(
        config: &TransformerConfig,
        width: usize,
        source: &Parameters<'_>,
    ) -> Result<Self> {
        let slot_count = config.memory_slots;
        let layer = |index: usize| {
            let source = source.at(index);
            Ok((
                AttentionLayer::new(config, &source.at("regions"))?,
                (slot_count > 0)
                    .then(|| MemorySlots::new(config, &source.at("slots")))
                    .transpose()?,
                FeedForward::new(config, &source.at("feed_forward"))?,
            ))
        };
        let linear =
            |outputs, name| linear_from([fan_in(width); 2], width, outputs, &source.at(name));
        let expansion = config
            .pseudo_regions
            .map(|count| linear(count * width, "expansion").map(|layer| (count, layer)));
        Ok(Self {
            features: Standardiser::new(width, source)?,
            expansion: expansion.transpose()?,
            projection: linear(config.width, "projection")?,
            layers: (0..config.encoder_layers).map(layer).collect::<Result<_>>()?,
            norm: norm(config, &source.at("norm"))?,
            norm_position: config.norm_position,
            slot_count,
            device: source.device.clone(),
        })
    }

    /// Returns `[all regions, d]` and the rows of each image.
    pub fn forward(
        &self,
        images: &[Regions],
        pass: &mut Pass,
    ) -> Result<(Tensor, Vec<Range<usize>>)> {
        let (features, mut rows) = self.features.stack(images);
        let mut features = Tensor::new(features, self.features.width(), &self.device)?;
        if let Some((count, expansion)) = &self.expansion {
            features = expansion.forward(&features)?.with_columns(self.features.width())?;
            rows = (0..images.len()).map(|image| image * count..(image + 1) * count).collect();
        }
        let slots = features.rows()..features.rows() + self.slot_count;
        let span =
            |rows: &Range<usize>| Span::full(rows.clone(), rows.clone().chain(slots.clone()));
        let spans = Spans::new(rows.iter().map(span).collect());

        let epilogue = Epilogue::RELU.with_dropout(pass.rng.mask(pass.rates.regions));
        let mut x = self.projection.forward_with(&features, epilogue)?;
        if self.norm_position == NormPosition::Post {
            x = self.norm.forward(&x)?;
        }
        for (attention, slots, feed_forward) in &self.layers {
            let input = attention.input(&x)?;
            let queries = attention.queries(&input)?;
            let mut keys_values = attention.keys_values(&input)?;
            if let Some(slots) = slots {
                keys_values = slots.append_to(&keys_values)?;
            }
            x = attention.forward(&x, &queries, &keys_values, &spans, pass)?;
            x = feed_forward.forward(&x, pass)?;
        }
        if self.norm_position == NormPosition::Pre {
            x = self.norm.forward(&x)?;
        }
        Ok((x, rows))
    }
}
