//! The transformer decoder, which all flows share. Each layer has self-attention over the words
//! (with the partner flow's term), cross-attention over the regions, and a feed-forward sublayer.

use std::ops::Range;

use boustro_ops::{Heads, LayerNorm, Linear, Partner, RowCache, Span, Spans, Tensor, dropout};

use super::{
    EmbeddingStyle, NormPosition, TransformerConfig,
    attention_maps::SavedLayer,
    layers::{AttentionLayer, FeedForward, linear, norm},
    partner::{CopyHead, PARTNER, PartnerAttention, PartnerRows},
};
use crate::{
    Result,
    model::{
        Coupling, MAX_LENGTH, Memory, Pass,
        parameters::{Parameters, linear_without_bias, normal, xavier},
    },
};

impl Coupling {
    /// The partner's term of self-attention, over its key rows `keys`. `None` at λ = 0.
    pub(super) fn partner(self, keys: impl IntoIterator<Item = u32>) -> Option<Partner> {
        let Self { lambda, activation } = self;
        (lambda != 0.0).then(|| Partner { keys: keys.into_iter().collect(), lambda, activation })
    }
}

/// The input of one decoder pass: the tokens of all sentences, concatenated without padding, and
/// the rows that each may attend to.
#[derive(Default)]
pub struct DecoderRows {
    pub tokens: Vec<u32>,
    pub positions: Vec<u32>,
    /// For self-attention. With a cache, the keys are rows of the cache, after the new rows have
    /// been appended.
    pub word_spans: Vec<Span>,
    /// For cross-attention. The keys are rows of the [`Memory`].
    pub region_spans: Vec<Span>,
    /// The rows for which logits are computed.
    pub outputs: Vec<u32>,
}

/// The result of one decoder pass.
pub struct DecoderActivations {
    /// `[outputs, vocabulary]`
    pub logits: Tensor,
    /// The hidden states from which the logits were computed: `[outputs, d]`.
    pub states: Tensor,
    pub layers: Vec<SavedLayer>,
}

/// The keys and values of the words so far. Rows are only ever appended.
pub struct DecoderCache {
    /// For each layer, those of self-attention.
    own: Vec<RowCache>,
    /// Those of each layer's partner projections and of the copy head, in the same rows. They stay
    /// empty in a model without these.
    partner: Vec<RowCache>,
    copy: RowCache,
}

impl DecoderCache {
    /// It grows by `expected_rows` at a time.
    pub fn new(layers: usize, expected_rows: usize) -> Self {
        let empty = RowCache::new(expected_rows);
        Self { own: vec![empty.clone(); layers], partner: vec![empty.clone(); layers], copy: empty }
    }

    pub fn rows(&self) -> usize {
        self.own[0].rows()
    }
}

struct DecoderLayer {
    self_attention: AttentionLayer,
    partner_attention: Option<PartnerAttention>,
    cross_attention: AttentionLayer,
    feed_forward: FeedForward,
}

pub struct Decoder {
    heads: Heads,
    embedding: Tensor,
    embedding_scale: f32,
    sinusoids: Tensor,
    layers: Vec<DecoderLayer>,
    /// The final layer norm of a pre-norm decoder.
    norm: Option<LayerNorm>,
    copy_head: Option<CopyHead>,
    output: Linear,
}

impl Decoder {
    /// The embedding has `inputs` rows, and the logits have `outputs` columns.
    pub(in crate::model) fn new(
        config: &TransformerConfig,
        inputs: usize,
        outputs: usize,
        source: &Parameters<'_>,
    ) -> Result<Self> {
        let d = config.width;
        let layer = |index: usize| {
            let source = source.at(index);
            Ok(DecoderLayer {
                self_attention: AttentionLayer::new(config, &source.at("words"))?,
                partner_attention: (config.partner_width > 0)
                    .then(|| PartnerAttention::new(config, &source.at(PARTNER)))
                    .transpose()?,
                cross_attention: AttentionLayer::new(config, &source.at("regions"))?,
                feed_forward: FeedForward::new(config, &source.at("feed_forward"))?,
            })
        };
        let layers = (0..config.decoder_layers).map(layer).collect::<Result<_>>()?;
        let (embedding_init, embedding_scale) = match config.embedding {
            EmbeddingStyle::Scaled => (xavier(d, outputs), (d as f32).sqrt()),
            EmbeddingStyle::Unscaled => (normal(0.7), 1.0),
        };
        let embedding = source.get(&[inputs, d], "embedding", embedding_init)?;
        let norm = match config.norm_position {
            NormPosition::Pre => Some(norm(config, &source.at("norm"))?),
            NormPosition::Post => None,
        };
        let output = if config.output_bias {
            linear(d, outputs, &source.at("output"))?
        } else {
            linear_without_bias(xavier(d, outputs), d, outputs, &source.at("output"))?
        };
        let copy_head = (config.partner_width > 0).then(|| {
            let words = source.get(&[outputs, d], "output.weight", xavier(d, outputs))?;
            CopyHead::new(words, &source.at(PARTNER))
        });
        let copy_head = copy_head.transpose()?;
        let sinusoids = Tensor::new(sinusoids(d, config.first_position), d, source.device)?;
        let heads = config.head_layout();
        Ok(Self { heads, embedding, embedding_scale, sinusoids, layers, norm, copy_head, output })
    }

    /// Projects the encoder's output to every layer's cross-attention keys and values.
    pub fn cross_attention_kv(&self, encoded: Tensor, rows: Vec<Range<usize>>) -> Result<Memory> {
        let keys_values =
            self.layers.iter().map(|layer| layer.cross_attention.keys_values(&encoded));
        Ok(Memory {
            keys_values: keys_values.collect::<Result<_>>()?,
            encoded,
            rows,
            prompt: Vec::new(),
        })
    }

    /// With a `cache`, the new keys and values are appended to it.
    pub fn forward(
        &self,
        mut rows: DecoderRows,
        memory: &Memory,
        mut cache: Option<&mut DecoderCache>,
        pass: &mut Pass,
    ) -> Result<DecoderActivations> {
        let partner_rows = (self.layers[0].partner_attention.as_ref())
            .and_then(|_| PartnerRows::take_from(&mut rows.word_spans));
        let (word_spans, region_spans) =
            (Spans::new(rows.word_spans), Spans::new(rows.region_spans));

        // x = Drop(scale·E[token] + P[position])
        let words = self.embedding.select_rows(rows.tokens.clone())?;
        let x = self
            .sinusoids
            .select_rows(rows.positions.clone())?
            .add_scaled(self.embedding_scale, &words)?;
        let mut x = dropout(&x, pass.rng.mask(pass.rates.embedding))?;

        let mut layers = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let input = layer.self_attention.input(&x)?;
            let self_queries = layer.self_attention.queries(&input)?;
            let mut self_keys_values = layer.self_attention.keys_values(&input)?;
            if let Some(cache) = &mut cache {
                self_keys_values = cache.own[index].append(&self_keys_values)?;
            }
            x = layer.self_attention.forward(
                &x,
                &self_queries,
                &self_keys_values,
                &word_spans,
                pass,
            )?;

            // Step-by-step decoding projects at λ = 0 too, for the attention maps.
            let mut partner = None;
            if let Some(attention) = &layer.partner_attention
                && (partner_rows.is_some() || cache.is_some())
            {
                let projected =
                    attention.project(&input, cache.as_mut().map(|it| &mut it.partner[index]))?;
                if let Some(rows) = &partner_rows {
                    x = attention.forward(&x, &projected, rows)?;
                }
                partner = Some(projected);
            }

            let cross_queries = layer.cross_attention.queries(&layer.cross_attention.input(&x)?)?;
            let regions = &memory.keys_values[index];
            x = layer.cross_attention.forward(&x, &cross_queries, regions, &region_spans, pass)?;

            x = layer.feed_forward.forward(&x, pass)?;
            layers.push(SavedLayer {
                heads: self.heads,
                self_queries,
                cross_queries,
                self_keys_values,
                partner,
            });
        }
        let normalised =
            |x: Tensor| self.norm.as_ref().map_or(Ok(x.clone()), |norm| norm.forward(&x));
        let selected = |x: Tensor| {
            if rows.outputs.len() < x.rows() { x.select_rows(rows.outputs) } else { Ok(x) }
        };
        // The copy head needs the final state of every row, and the logits only those of the outputs.
        if let Some(head) =
            self.copy_head.as_ref().filter(|_| partner_rows.is_some() || cache.is_some())
        {
            x = normalised(x)?;
            let mut keys_values = head.keys_values(&x, &rows.tokens, &rows.positions)?;
            if let Some(cache) = cache {
                keys_values = cache.copy.append(&keys_values)?;
            }
            if let Some(rows) = &partner_rows {
                x = head.forward(&x, &keys_values, rows)?;
            }
            x = selected(x)?;
        } else {
            x = normalised(selected(x)?)?;
        }
        Ok(DecoderActivations { logits: self.output.forward(&x)?, states: x, layers })
    }
}

/// The frequency of the positional encoding's columns `2i` and `2i + 1`: `ωᵢ = 10000^(−2i/d)`.
pub fn frequency(column: usize, d: usize) -> f64 {
    10_000_f64.powf(-((column & !1) as f64) / d as f64)
}

/// The positional encodings from position `first` on, in rows of `d`: `P[t, 2i] = sin(t·ωᵢ)` and
/// `P[t, 2i+1] = cos(t·ωᵢ)`.
pub fn sinusoids(d: usize, first: usize) -> Vec<f32> {
    let rates: Vec<f64> = (0..d).map(|column| frequency(column, d)).collect();
    let values = (first..=first + MAX_LENGTH).flat_map(|t| {
        let angles = rates.iter().map(move |rate| t as f64 * rate).enumerate();
        angles.map(|(i, angle)| if i % 2 == 0 { angle.sin() } else { angle.cos() } as f32)
    });
    values.collect()
}
