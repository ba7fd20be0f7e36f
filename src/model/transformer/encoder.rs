//! Region features to one vector for each region.

use std::{ops::Range, sync::Arc};

use candle_core::{Result, Tensor};

use super::layers::{AttentionLayer, FeedForward, norm};
use crate::model::parameters::Parameters;
use crate::{
    Regions,
    model::{
        Architecture, Family, ModelCard, Pass,
        features::Standardiser,
        parameters::{fan_in, linear_from, normal},
    },
    ops::{Linear, Norm, Span},
};

pub(super) struct Encoder {
    features: Standardiser,
    /// Maps an image's one vector to this many pseudo-regions.
    expansion: Option<(usize, Linear)>,
    projection: Linear,
    layers: Vec<(AttentionLayer, Option<MemorySlots>, FeedForward)>,
    /// FutureCap has it after the projection, and CBTrans after the last layer.
    norm: Norm,
    norms_first: bool,
    slot_count: usize,
}

/// Learnt keys and values, `[m, d]`, that every region may attend to.
struct MemorySlots {
    keys: Tensor,
    values: Tensor,
    head_size: usize,
}

impl MemorySlots {
    fn new(architecture: &Architecture, source: &Parameters<'_>) -> Result<Self> {
        let (m, head_size) = (architecture.memory_slots, architecture.head_layout().size);
        let table = |name, size: usize| {
            source.get((m, architecture.width), name, normal(1.0 / size as f64))
        };
        Ok(Self { keys: table("keys", head_size)?, values: table("values", m)?, head_size })
    }

    /// Appends `√dₖ·Mₖ` and `√m·Mᵥ` to projected keys and values.
    fn append_to(&self, keys_values: &Tensor) -> Result<Tensor> {
        let keys = (&self.keys * (self.head_size as f64).sqrt())?;
        let values = (&self.values * (self.values.dim(0)? as f64).sqrt())?;
        Tensor::cat(&[keys_values, &Tensor::cat(&[keys, values], 1)?], 0)
    }
}

impl Encoder {
    pub fn new(card: &ModelCard, source: &Parameters<'_>) -> Result<Self> {
        let (architecture, width) = (&card.architecture, card.feature_width);
        let is_futurecap = architecture.family == Family::Futurecap;
        let slot_count = if is_futurecap { architecture.memory_slots } else { 0 };
        let layer = |index: usize| {
            let source = source.pp(index);
            Ok((
                AttentionLayer::new(architecture, &source.pp("regions"))?,
                (slot_count > 0)
                    .then(|| MemorySlots::new(architecture, &source.pp("slots")))
                    .transpose()?,
                FeedForward::new(architecture, &source.pp("feed_forward"))?,
            ))
        };
        let map = |outputs, name| linear_from([fan_in(width); 2], width, outputs, &source.pp(name));
        let expansion = architecture
            .expansion()
            .map(|count| map(count * width, "expansion").map(|map| (count, map)));
        Ok(Self {
            features: Standardiser::new(width, source)?,
            expansion: expansion.transpose()?,
            projection: map(architecture.width, "projection")?,
            layers: (0..architecture.encoder_layers).map(layer).collect::<Result<_>>()?,
            norm: norm(architecture, &source.pp("norm"))?,
            norms_first: is_futurecap,
            slot_count,
        })
    }

    /// Returns `[all regions, d]` and the rows of each image.
    pub fn forward(
        &self,
        images: &[Regions],
        pass: &mut Pass,
    ) -> Result<(Tensor, Vec<Range<usize>>)> {
        let (mut features, mut rows) = self.features.stack(images)?;
        if let Some((count, expansion)) = &self.expansion {
            features = expansion.forward(&features)?.reshape((images.len() * count, ()))?;
            rows = (0..images.len()).map(|image| image * count..(image + 1) * count).collect();
        }
        let slots = features.dim(0)?..features.dim(0)? + self.slot_count;
        let spans: Arc<[Span]> = rows
            .iter()
            .map(|rows| Span::full(rows.clone(), rows.clone().chain(slots.clone())))
            .collect();

        let mut x = self.projection.forward_relu(&features, pass.noise.mask(pass.rates.regions))?;
        if self.norms_first {
            x = self.norm.forward(&x)?;
        }
        for (attention, slots, feed_forward) in &self.layers {
            let keys_values = |input: &Tensor| match slots {
                Some(slots) => slots.append_to(&attention.keys_values(input)?),
                None => attention.keys_values(input),
            };
            (x, _) = attention.forward(&x, keys_values, &spans, pass)?;
            x = feed_forward.forward(&x, pass)?;
        }
        Ok((if self.norms_first { x } else { self.norm.forward(&x)? }, rows))
    }
}
