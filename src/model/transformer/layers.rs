//! The pieces that the encoder and the decoder share.

use std::sync::Arc;

use candle_core::{Result, Tensor};
use candle_nn::Init;

use crate::model::parameters::Parameters;
use crate::{
    model::{
        Architecture, Family, Pass,
        parameters::{fan_in, linear_from, xavier},
    },
    ops::{Heads, Linear, Norm, NormKind, Span, add_dropped},
};

pub(super) fn linear(inputs: usize, outputs: usize, source: &Parameters<'_>) -> Result<Linear> {
    linear_from([xavier(inputs, outputs), fan_in(inputs)], inputs, outputs, source)
}

pub(super) fn norm(architecture: &Architecture, source: &Parameters<'_>) -> Result<Norm> {
    let gain = source.get(architecture.width, "gain", Init::Const(1.0))?;
    let shift = source.get(architecture.width, "shift", Init::Const(0.0))?;
    let kind = match architecture.family {
        Family::Futurecap => NormKind::Standard { epsilon: 1e-5 },
        _ => NormKind::SampleDeviation,
    };
    Ok(Norm::new(kind, gain, shift))
}

/// The connection around a sublayer `F`.
enum Residual {
    /// CBTrans: `x + Drop(F(LN(x)))`
    PreNorm(Norm),
    /// FutureCap: `LN(x + Drop(F(x)))`
    PostNorm(Norm),
}

impl Residual {
    fn new(architecture: &Architecture, source: &Parameters<'_>) -> Result<Self> {
        let norm = norm(architecture, &source.pp("norm"))?;
        Ok(if architecture.family == Family::Futurecap {
            Self::PostNorm(norm)
        } else {
            Self::PreNorm(norm)
        })
    }

    fn enter(&self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::PreNorm(norm) => norm.forward(x),
            Self::PostNorm(_) => Ok(x.clone()),
        }
    }

    fn leave(&self, x: &Tensor, branch: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let sum = add_dropped(x, branch, pass.noise.mask(pass.rates.residual))?;
        match self {
            Self::PreNorm(_) => Ok(sum),
            Self::PostNorm(norm) => norm.forward(&sum),
        }
    }
}

/// The sublayer `W·H`, where `H` is multi-head attention.
pub(super) struct AttentionLayer {
    heads: Heads,
    residual: Residual,
    query: Linear,
    /// `[2d, d]`: the key map above the value map.
    key_value: Linear,
    output: Linear,
}

impl AttentionLayer {
    pub fn new(architecture: &Architecture, source: &Parameters<'_>) -> Result<Self> {
        let d = architecture.width;
        Ok(Self {
            heads: architecture.head_layout(),
            residual: Residual::new(architecture, source)?,
            query: linear(d, d, &source.pp("query"))?,
            key_value: linear_from([xavier(d, d), fan_in(d)], d, 2 * d, &source.pp("key_value"))?,
            output: linear(d, d, &source.pp("output"))?,
        })
    }

    /// `[rows, d]` to `[rows, 2d]`.
    pub fn keys_values(&self, x: &Tensor) -> Result<Tensor> {
        self.key_value.forward(x)
    }

    /// `keys_values` receives the sublayer's input and returns what `spans` index. Also returns the queries.
    pub fn forward(
        &self,
        x: &Tensor,
        keys_values: impl FnOnce(&Tensor) -> Result<Tensor>,
        spans: &Arc<[Span]>,
        pass: &mut Pass,
    ) -> Result<(Tensor, Tensor)> {
        let input = self.residual.enter(x)?;
        let queries = self.query.forward(&input)?;
        let mask = pass.noise.mask(pass.rates.attention);
        let mixed = self.heads.attend(&queries, &keys_values(&input)?, spans, mask)?;
        Ok((self.residual.leave(x, &self.output.forward(&mixed)?, pass)?, queries))
    }
}

/// The sublayer `W₂·Drop(relu(W₁·x))`.
pub(super) struct FeedForward {
    residual: Residual,
    expand: Linear,
    contract: Linear,
}

impl FeedForward {
    pub fn new(architecture: &Architecture, source: &Parameters<'_>) -> Result<Self> {
        let (d, hidden) = (architecture.width, architecture.feed_forward);
        Ok(Self {
            residual: Residual::new(architecture, source)?,
            expand: linear(d, hidden, &source.pp("expand"))?,
            contract: linear(hidden, d, &source.pp("contract"))?,
        })
    }

    pub fn forward(&self, x: &Tensor, pass: &mut Pass) -> Result<Tensor> {
        let mask = pass.noise.mask(pass.rates.feed_forward);
        let hidden = self.expand.forward_relu(&self.residual.enter(x)?, mask)?;
        self.residual.leave(x, &self.contract.forward(&hidden)?, pass)
    }
}
