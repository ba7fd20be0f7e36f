//! Attention to the partner flow through projections of its own. This is Boustro's extension of
//! CBTrans, in which the partner's term shares the projections of self-attention.
//!
//! With `u` the layer's normalised input and `u′` the partner's, each decoder layer adds
//!
//! ```text
//! λ · act(A(u·W_Q, u′·W_K, u′·W_V)) · W_O
//! ```
//!
//! to its self-attention's output. That is enough to agree on common words, but not to take over a
//! rare one, so a [`CopyHead`] follows the last layer. At λ = 0 the model is exactly the one without
//! these weights.

use std::sync::Arc;

use boustro_ops::{
    Axis, Epilogue, Function, Heads, HostTensor, Linear, Mask, RowCache, Span, Spans, Tensor,
    concatenate,
};

use super::{TransformerConfig, attention_maps::Projections, layers::linear};
use crate::{
    Activation, Result,
    model::parameters::{Init, Parameters, Tensors, linear_without_bias, xavier},
};

/// The part of a tensor's name that marks it as a partner projection.
pub(super) const PARTNER: &str = "partner";

/// Whether the tensor called `name` is one of the partner projections.
pub fn is_partner_tensor(name: &str) -> bool {
    name.split('.').any(|part| part == PARTNER)
}

/// Starts the copy head's `W_O`, if there is one, as a multiple of the identity, so that it copies
/// before it has learnt anything.
pub fn initialise_copy_head(tensors: &mut Tensors) -> Result<()> {
    if let Some(weight) = tensors.get_mut(&format!("decoder.{PARTNER}.output.weight")) {
        *weight = (HostTensor::eye(weight.dim(0)?, weight.dtype(), weight.device())? * 0.3)?;
    }
    Ok(())
}

/// Which of the partner's rows each query of a pass sees, and how strongly.
pub(super) struct PartnerRows {
    spans: Arc<Spans>,
    /// One for each query row.
    lambdas: Vec<f32>,
    /// All sentences of a pass have the same one.
    activation: Activation,
}

impl PartnerRows {
    /// Takes the partner's terms out of self-attention's `spans`. `None` if there are none.
    pub fn take_from(spans: &mut [Span]) -> Option<Self> {
        let activation = spans.iter().find_map(|span| span.partner.as_ref())?.activation;
        let mut lambdas = Vec::new();
        let spans = spans.iter_mut().map(|span| {
            // Every row needs some keys. A row without a partner reads its own, at λ = 0.
            let partner = span.partner.take().map(|partner| (partner.keys, partner.lambda));
            let (keys, lambda) = partner.unwrap_or_else(|| (span.keys.clone(), 0.0));
            lambdas.extend(span.queries.clone().map(|_| lambda));
            let Span { queries, first_visible, .. } = span;
            Span { queries: queries.clone(), keys, first_visible: *first_visible, partner: None }
        });
        Some(Self { spans: Spans::new(spans.collect()), lambdas, activation })
    }
}

pub(super) struct PartnerAttention {
    heads: Heads,
    query: Linear,
    /// The key and value projections in one weight, keys first.
    key_value: Linear,
    output: Linear,
}

impl PartnerAttention {
    /// `W_O` starts at zero, so that new projections leave a trained model unchanged.
    pub fn new(config: &TransformerConfig, source: &Parameters<'_>) -> Result<Self> {
        let (d, width) = (config.width, config.partner_width);
        let output = linear_without_bias(Init::Const(0.0), width, d, &source.at("output"))?;
        Ok(Self {
            heads: Heads { count: config.heads, size: width / config.heads },
            query: linear(d, width, &source.at("query"))?,
            key_value: linear(d, 2 * width, &source.at("key_value"))?,
            output,
        })
    }

    /// Projects `input`, `[rows, d]`. With a `cache`, the keys and values are appended to it.
    pub fn project(&self, input: &Tensor, cache: Option<&mut RowCache>) -> Result<Projections> {
        let mut keys_values = self.key_value.forward(input)?;
        if let Some(cache) = cache {
            keys_values = cache.append(&keys_values)?;
        }
        Ok(Projections { heads: self.heads, queries: self.query.forward(input)?, keys_values })
    }

    /// Adds the partner's term to `x`, `[rows, d]`.
    pub fn forward(&self, x: &Tensor, input: &Projections, rows: &PartnerRows) -> Result<Tensor> {
        let Projections { heads, queries, keys_values } = input;
        let attended = heads.attend(queries, keys_values, &rows.spans, Mask::KEEP_ALL)?;
        let activated = attended.map(match rows.activation {
            Activation::Relu => Function::Relu,
            Activation::Tanh => Function::Tanh,
        })?;
        let weighted = activated.rescale(Axis::Rows, rows.lambdas.clone())?;
        self.output.forward_with(&weighted, Epilogue::NONE.with_residual(x))
    }
}

/// Lets a flow point at one of its partner's words, and so raise that word's logit.
///
/// With `h` a final hidden state and `W` the output layer's weight, it is one head of attention
/// whose values are the rows of `W` for the partner's words:
///
/// ```text
/// h + λ · A(h·W_Q, h′·W_K, √d·W[partner's words]) · W_O
/// ```
///
/// The start token's value is zero, so attending to it copies nothing.
pub(super) struct CopyHead {
    query: Linear,
    key: Linear,
    /// `W`, `[vocabulary, d]`.
    words: Tensor,
    output: Linear,
}

impl CopyHead {
    pub fn new(words: Tensor, source: &Parameters<'_>) -> Result<Self> {
        let d = words.columns();
        Ok(Self {
            query: linear(d, d, &source.at("query"))?,
            key: linear_without_bias(xavier(d, d), d, d, &source.at("key"))?,
            words,
            output: linear_without_bias(Init::Const(0.0), d, d, &source.at("output"))?,
        })
    }

    /// The keys and values, `[rows, 2d]`, of the rows with these `states`, `tokens` and `positions`.
    pub fn keys_values(
        &self,
        states: &Tensor,
        tokens: &[u32],
        positions: &[u32],
    ) -> Result<Tensor> {
        let scale = (self.words.columns() as f32).sqrt();
        let scales = positions.iter().map(|&position| if position == 0 { 0.0 } else { scale });
        let values =
            self.words.select_rows(tokens.to_vec())?.rescale(Axis::Rows, scales.collect())?;
        concatenate(Axis::Columns, &[&self.key.forward(states)?, &values])
    }

    pub fn forward(
        &self,
        states: &Tensor,
        keys_values: &Tensor,
        rows: &PartnerRows,
    ) -> Result<Tensor> {
        let head = Heads { count: 1, size: states.columns() };
        let copied =
            head.attend(&self.query.forward(states)?, keys_values, &rows.spans, Mask::KEEP_ALL)?;
        let weighted = copied.rescale(Axis::Rows, rows.lambdas.clone())?;
        self.output.forward_with(&weighted, Epilogue::NONE.with_residual(states))
    }
}
