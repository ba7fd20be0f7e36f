//! The sublayers of a transformer: multi-head attention and feed-forward, each with its residual
//! connection, dropout and layer norm.

use std::sync::Arc;

use boustro_ops::{Epilogue, Heads, LayerNorm, Linear, Spans, Tensor};

use super::{NormPosition, TransformerConfig};
use crate::{
    Result,
    model::{
        Pass,
        parameters::{Init, Parameters, fan_in, linear_from, xavier},
    },
};

pub(super) fn linear(inputs: usize, outputs: usize, source: &Parameters<'_>) -> Result<Linear> {
    linear_from([xavier(inputs, outputs), fan_in(inputs)], inputs, outputs, source)
}

pub(super) fn norm(config: &TransformerConfig, source: &Parameters<'_>) -> Result<LayerNorm> {
    let gain = source.get(&[config.width], "gain", Init::Const(1.0))?;
    let shift = source.get(&[config.width], "shift", Init::Const(0.0))?;
    Ok(LayerNorm::new(config.norm, gain, shift))
}

/// The residual connection around a sublayer, with its dropout and layer norm.
struct Residual {
    norm: LayerNorm,
    position: NormPosition,
}

impl Residual {
    fn new(config: &TransformerConfig, source: &Parameters<'_>) -> Result<Self> {
        Ok(Self { norm: norm(config, &source.at("norm"))?, position: config.norm_position })
    }

    /// What the sublayer receives.
    fn input(&self, x: &Tensor) -> Result<Tensor> {
        match self.position {
            NormPosition::Pre => self.norm.forward(x),
            NormPosition::Post => Ok(x.clone()),
        }
    }

    /// `x + Drop(last(hidden))`, where `last` is the sublayer's last linear layer.
    fn add(&self, x: &Tensor, last: &Linear, hidden: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let mask = pass.rng.mask(pass.rates.residual);
        let sum = last.forward_with(hidden, Epilogue::NONE.with_dropout(mask).with_residual(x))?;
        match self.position {
            NormPosition::Pre => Ok(sum),
            NormPosition::Post => self.norm.forward(&sum),
        }
    }
}

/// A multi-head attention sublayer. The caller supplies the keys and values, which may come from
/// the sublayer's own input, a cache or the encoder.
pub(super) struct AttentionLayer {
    heads: Heads,
    residual: Residual,
    query: Linear,
    /// The key and value projections in one weight, `[2d, d]`, keys first.
    key_value: Linear,
    output: Linear,
}

impl AttentionLayer {
    pub fn new(config: &TransformerConfig, source: &Parameters<'_>) -> Result<Self> {
        let d = config.width;
        Ok(Self {
            heads: config.head_layout(),
            residual: Residual::new(config, source)?,
            query: linear(d, d, &source.at("query"))?,
            key_value: linear_from([xavier(d, d), fan_in(d)], d, 2 * d, &source.at("key_value"))?,
            output: linear(d, d, &source.at("output"))?,
        })
    }

    /// What the queries, and in self-attention also the keys and values, are projected from.
    pub fn input(&self, x: &Tensor) -> Result<Tensor> {
        self.residual.input(x)
    }

    /// `[rows, d]` to `[rows, d]`.
    pub fn queries(&self, input: &Tensor) -> Result<Tensor> {
        self.query.forward(input)
    }

    /// `[rows, d]` to `[rows, 2d]`.
    pub fn keys_values(&self, input: &Tensor) -> Result<Tensor> {
        self.key_value.forward(input)
    }

    /// Attends, applies the output projection, and adds the result to `x`. `spans` say which rows
    /// of `keys_values` each query may see.
    pub fn forward(
        &self,
        x: &Tensor,
        queries: &Tensor,
        keys_values: &Tensor,
        spans: &Arc<Spans>,
        pass: &mut Pass,
    ) -> Result<Tensor> {
        let mask = pass.rng.mask(pass.rates.attention);
        let attended = self.heads.attend(queries, keys_values, spans, mask)?;
        self.residual.add(x, &self.output, &attended, pass)
    }
}

/// The feed-forward sublayer, `W₂·Drop(relu(W₁·x))`.
pub(super) struct FeedForward {
    residual: Residual,
    expand: Linear,
    contract: Linear,
}

impl FeedForward {
    pub fn new(config: &TransformerConfig, source: &Parameters<'_>) -> Result<Self> {
        let (d, hidden) = (config.width, config.feed_forward);
        Ok(Self {
            residual: Residual::new(config, source)?,
            expand: linear(d, hidden, &source.at("expand"))?,
            contract: linear(hidden, d, &source.at("contract"))?,
        })
    }

    pub fn forward(&self, x: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let mask = pass.rng.mask(pass.rates.feed_forward);
        let hidden = self
            .expand
            .forward_with(&self.residual.input(x)?, Epilogue::RELU.with_dropout(mask))?;
        self.residual.add(x, &self.contract, &hidden, pass)
    }
}
