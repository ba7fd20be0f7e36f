//! The layers of a Llama decoder, with LoRA adapters (Hu et al., 2021). Each layer computes
//!
//! ```text
//! h = RMSNorm(x)        x ← x + Wₒ·Attention(rotate(W_q·h), rotate(Wₖ·h), Wᵥ·h)
//! h = RMSNorm(x)        x ← x + W_down·(SiLU(W_gate·h) ⊙ W_up·h)
//! ```
//!
//! where `rotate` is the rotary position embedding. An adapter makes each `W` into `W + B·A`.
//!
//! Several query heads share one head of keys and values. To run that on ordinary attention, the
//! queries are regrouped from `[rows, key heads · group · size]` to `[group · rows, key heads · size]`:
//! the same rows once for each member of a group.

use std::sync::Arc;

use boustro_ops::{
    Axis, Epilogue, Heads, Linear, Mask, Rotary, Span, Spans, Tensor, concatenate, swiglu,
};

use super::weights::{PROJECTIONS, Weights, layer_name, projection_shapes};
use crate::{
    Result,
    model::parameters::{Init, Parameters, fan_in},
    pretrained::Files,
};

/// An index into [`PROJECTIONS`].
#[derive(Clone, Copy)]
enum Projection {
    Query,
    Key,
    Value,
    Output,
    Gate,
    Up,
    Down,
}

pub struct Llama {
    pub weights: Arc<Weights>,
    /// `A` and `B` for each layer and projection, or none at all.
    adapters: Vec<Vec<[Linear; 2]>>,
    /// The number and size of the key-value heads.
    heads: Heads,
    /// The number of query heads that share one key-value head.
    group: usize,
    rope_theta: f32,
}

/// The rows of one pass.
pub struct Rows {
    /// `[rows, width]`
    pub embeddings: Tensor,
    pub positions: Vec<u32>,
    pub spans: Vec<Span>,
}

/// One layer's queries, keys and values, saved to recompute attention maps.
pub struct AttentionInputs {
    /// Regrouped as the module's header describes.
    queries: Tensor,
    pub keys_values: Tensor,
}

impl Llama {
    /// `B` starts at 0, so a new adapter changes nothing.
    pub fn new(
        files: &Files,
        digest: &str,
        rank: usize,
        parameters: &Parameters<'_>,
    ) -> Result<Self> {
        let text = &files.config.text_config;
        let adapters_of = |layer: usize| {
            let adapter = |(name, [outputs, inputs]): (&str, [usize; 2])| {
                let source = parameters.at(layer_name(layer)).at(name);
                let a = source.get(&[rank, inputs], "lora_A.weight", fan_in(inputs))?;
                let b = source.get(&[outputs, rank], "lora_B.weight", Init::Const(0.0))?;
                Ok([Linear::without_bias(a)?, Linear::without_bias(b)?])
            };
            PROJECTIONS.into_iter().zip(projection_shapes(files)).map(adapter).collect()
        };
        let adapted = if rank > 0 { text.num_hidden_layers } else { 0 };
        Ok(Self {
            adapters: (0..adapted).map(adapters_of).collect::<Result<_>>()?,
            weights: Weights::shared(files, digest, parameters.device)?,
            heads: Heads { count: text.num_key_value_heads, size: text.head_dim },
            group: text.num_attention_heads / text.num_key_value_heads,
            rope_theta: text.rope_theta,
        })
    }

    pub fn query_heads(&self) -> usize {
        self.group * self.heads.count
    }

    /// `residual + (W + B·A)·x`
    fn project(
        &self,
        (layer, projection): (usize, Projection),
        x: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let weight = &self.weights.layers[layer].projections[projection as usize];
        let y = weight.forward_with(x, Epilogue { residual, ..Epilogue::NONE })?;
        let Some(adapters) = self.adapters.get(layer) else { return Ok(y) };
        let [a, b] = &adapters[projection as usize];
        b.forward_with(&a.forward(x)?, Epilogue::NONE.with_residual(&y))
    }

    /// Runs all layers, and returns the hidden states before the final norm. `with_earlier` gets a
    /// layer's new keys and values, and returns all that the spans refer to.
    pub fn forward(
        &self,
        Rows { embeddings: mut x, positions, spans }: Rows,
        mut with_earlier: impl FnMut(usize, Tensor) -> Result<Tensor>,
    ) -> Result<(Tensor, Vec<AttentionInputs>)> {
        use Projection::*;
        let (rows, Heads { count, size }) = (x.rows(), self.heads);
        let rotary = Rotary::new(&positions, size, self.rope_theta, &self.weights.device)?;
        let spans = self.for_each_member(&spans, rows);
        let [regrouped, restored] = self.regrouping(rows);
        let reorder = |x: Tensor, order: &[u32], heads: usize| {
            x.with_columns(size)?.select_rows(order.iter().copied())?.with_columns(heads * size)
        };
        let mut read = Vec::new();
        for (layer, weights) in self.weights.layers.iter().enumerate() {
            let h = weights.attention_norm.forward(&x)?;
            let [queries, keys, values] =
                [Query, Key, Value].map(|it| self.project((layer, it), &h, None));
            let queries = reorder(rotary.rotate(&queries?)?, &regrouped, count)?;
            let new = concatenate(Axis::Columns, &[&rotary.rotate(&keys?)?, &values?])?;
            let keys_values = with_earlier(layer, new)?;
            let attended = self.heads.attend(&queries, &keys_values, &spans, Mask::KEEP_ALL)?;
            let attended = reorder(attended, &restored, self.query_heads())?;
            x = self.project((layer, Output), &attended, Some(&x))?;

            let h = weights.mlp_norm.forward(&x)?;
            let [gate, up] = [Gate, Up].map(|it| self.project((layer, it), &h, None));
            x = self.project((layer, Down), &swiglu(&gate?, &up?)?, Some(&x))?;
            read.push(AttentionInputs { queries, keys_values });
        }
        Ok((x, read))
    }

    /// For a pass of `rows`, with a row for each head of each: the order that regroups them, and
    /// the order that undoes it.
    fn regrouping(&self, rows: usize) -> [Vec<u32>; 2] {
        let (heads, mut regrouped) = (self.query_heads(), Vec::new());
        let mut restored = vec![0; rows * heads];
        for member in 0..self.group {
            for row in 0..rows {
                for head in (member..heads).step_by(self.group) {
                    restored[row * heads + head] = regrouped.len() as u32;
                    regrouped.push((row * heads + head) as u32);
                }
            }
        }
        [regrouped, restored]
    }

    /// The `spans` of a pass of `rows`, for its regrouped queries.
    fn for_each_member(&self, spans: &[Span], rows: usize) -> Arc<Spans> {
        let shifted = |offset: usize| {
            spans.iter().map(move |span| Span {
                queries: span.queries.start + offset..span.queries.end + offset,
                ..span.clone()
            })
        };
        Spans::new((0..self.group).flat_map(|member| shifted(member * rows)).collect())
    }

    /// For each layer, the softmax weights of `spans`, which have one query each: `[span, head · keys]`,
    /// padded with zeros to the most keys.
    pub fn attention_weights(
        &self,
        layers: &[AttentionInputs],
        spans: &[Span],
    ) -> Result<Vec<Tensor>> {
        let all = self.for_each_member(spans, layers[0].queries.rows() / self.group);
        let [_, restored] = self.regrouping(spans.len());
        let of_layer = |layer: &AttentionInputs| {
            let weights = self.heads.weights(&layer.queries, &layer.keys_values, &all)?;
            let weights = weights.with_columns(all.max_keys)?.select_rows(restored.clone())?;
            weights.with_columns(self.query_heads() * all.max_keys)
        };
        layers.iter().map(of_layer).collect()
    }
}
