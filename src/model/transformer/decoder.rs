//! One decoder for all flows. A layer attends to their words, then to the regions.

use std::{ops::Range, sync::Arc};

use candle_core::{Device, Result, Tensor};
use candle_nn::kv_cache::Cache;

use super::layers::{AttentionLayer, FeedForward, linear, norm};
use crate::model::parameters::Parameters;
use crate::{
    model::{
        Coupling, Family, MAX_LENGTH, Memory, ModelCard, Pass,
        parameters::{normal, xavier},
    },
    ops::{Linear, Norm, Partner, Span, dropped},
};

impl Coupling {
    /// The attention term for the partner's `keys`, unless it vanishes.
    pub(super) fn partner(self, keys: impl IntoIterator<Item = u32>) -> Option<Partner> {
        let Self { lambda, activation } = self;
        (lambda != 0.0).then(|| Partner { keys: keys.into_iter().collect(), lambda, activation })
    }
}

/// The tokens to compute, laid end to end, and what each may read.
#[derive(Default)]
pub(super) struct Rows {
    pub tokens: Vec<u32>,
    pub positions: Vec<u32>,
    /// These index the cache if there is one, with the new rows at its end.
    pub word_spans: Vec<Span>,
    pub region_spans: Vec<Span>,
    /// The rows whose next token is wanted.
    pub outputs: Vec<u32>,
}

pub(super) struct Decoded {
    /// `[outputs, vocabulary]`
    pub logits: Tensor,
    /// What the output map read: `[outputs, d]`.
    pub states: Tensor,
    pub layers: Vec<LayerRecord>,
}

/// What it takes to work out a layer's attention weights afterwards.
pub(super) struct LayerRecord {
    /// Queries, `[rows, d]`.
    pub to_words: Tensor,
    pub to_regions: Tensor,
    /// The keys and values that the word spans index.
    pub words: Tensor,
}

impl LayerRecord {
    /// Weights are worked out on the CPU, a row at a time.
    pub fn on_cpu(&self) -> Result<Self> {
        let [to_words, to_regions, words] = [&self.to_words, &self.to_regions, &self.words]
            .map(|tensor| tensor.to_device(&Device::Cpu));
        Ok(Self { to_words: to_words?, to_regions: to_regions?, words: words? })
    }
}

struct Layer {
    words: AttentionLayer,
    regions: AttentionLayer,
    feed_forward: FeedForward,
}

pub(super) struct Decoder {
    embedding: Tensor,
    embedding_scale: f64,
    sinusoids: Tensor,
    layers: Vec<Layer>,
    /// Closes a pre-norm stack.
    norm: Option<Norm>,
    output: Linear,
}

impl Decoder {
    /// It reads `inputs` kinds of token: the vocabulary's, and in the NAIC one more.
    pub fn new(card: &ModelCard, inputs: usize, source: &Parameters<'_>) -> Result<Self> {
        let architecture = &card.architecture;
        let (d, tokens) = (architecture.width, card.vocabulary.size());
        let layer = |index: usize| {
            let source = source.pp(index);
            Ok(Layer {
                words: AttentionLayer::new(architecture, &source.pp("words"))?,
                regions: AttentionLayer::new(architecture, &source.pp("regions"))?,
                feed_forward: FeedForward::new(architecture, &source.pp("feed_forward"))?,
            })
        };
        let layers = (0..architecture.decoder_layers).map(layer).collect::<Result<_>>()?;
        let embedding = |init| source.get((inputs, d), "embedding", init);
        if architecture.family == Family::Futurecap {
            let weight = source.get((tokens, d), "output.weight", xavier(d, tokens))?;
            return Ok(Self {
                embedding: embedding(normal(0.7))?,
                embedding_scale: 1.0,
                sinusoids: sinusoids(d, 1)?.to_device(source.device.tensors())?,
                layers,
                norm: None,
                output: Linear::without_bias(weight, source.device)?,
            });
        }
        Ok(Self {
            embedding: embedding(xavier(d, tokens))?,
            embedding_scale: (d as f64).sqrt(),
            sinusoids: sinusoids(d, 0)?.to_device(source.device.tensors())?,
            layers,
            norm: Some(norm(architecture, &source.pp("norm"))?),
            output: linear(d, tokens, &source.pp("output"))?,
        })
    }

    pub fn remember(&self, encoded: Tensor, rows: Vec<Range<usize>>) -> Result<Memory> {
        let keys_values = self.layers.iter().map(|layer| layer.regions.keys_values(&encoded));
        Ok(Memory { keys_values: keys_values.collect::<Result<_>>()?, encoded, rows })
    }

    /// With `caches`, one for each layer, the new keys and values are added to the earlier ones.
    pub fn forward(
        &self,
        rows: Rows,
        memory: &Memory,
        mut caches: Option<&mut [Cache]>,
        pass: &mut Pass,
    ) -> Result<Decoded> {
        let indices = |indices: Vec<u32>| Tensor::new(indices, self.embedding.device());
        let (word_spans, region_spans) = (Arc::from(rows.word_spans), Arc::from(rows.region_spans));

        // x = Drop(scale·E[token] + P[position])
        let words =
            (self.embedding.index_select(&indices(rows.tokens)?, 0)? * self.embedding_scale)?;
        let x = (words + self.sinusoids.index_select(&indices(rows.positions)?, 0)?)?;
        let mut x = dropped(&x, pass.noise.mask(pass.rates.embedding))?;

        let mut layers = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let mut words = x.clone();
            let read_words = |input: &Tensor| {
                words = layer.words.keys_values(input)?;
                if let Some(caches) = caches.as_deref_mut() {
                    caches[index].append(&words)?;
                    words = caches[index].all_data().clone().expect("rows were added");
                }
                Ok(words.clone())
            };
            let read_regions = |_: &Tensor| Ok(memory.keys_values[index].clone());
            let (y, to_words) = layer.words.forward(&x, read_words, &word_spans, pass)?;
            let (y, to_regions) = layer.regions.forward(&y, read_regions, &region_spans, pass)?;
            x = layer.feed_forward.forward(&y, pass)?;
            layers.push(LayerRecord { to_words, to_regions, words });
        }
        if rows.outputs.len() < x.dim(0)? {
            x = x.index_select(&indices(rows.outputs)?, 0)?;
        }
        if let Some(norm) = &self.norm {
            x = norm.forward(&x)?;
        }
        Ok(Decoded { logits: self.output.forward(&x)?, states: x, layers })
    }
}

/// `ωᵢ = 10000^(−2i/d)`, for the columns `2i` and `2i + 1`.
pub(super) fn frequency(column: usize, d: usize) -> f64 {
    10_000_f64.powf(-((column & !1) as f64) / d as f64)
}

/// `P[t, 2i] = sin(t·ωᵢ)` and `P[t, 2i+1] = cos(t·ωᵢ)`
pub(super) fn sinusoids(d: usize, first: usize) -> Result<Tensor> {
    let rates: Vec<f64> = (0..d).map(|column| frequency(column, d)).collect();
    let values = (first..=first + MAX_LENGTH).flat_map(|t| {
        let angles = rates.iter().map(move |rate| t as f64 * rate).enumerate();
        angles.map(|(i, angle)| if i % 2 == 0 { angle.sin() } else { angle.cos() } as f32)
    });
    Tensor::from_iter(values, &Device::Cpu)?.reshape(((), d))
}
