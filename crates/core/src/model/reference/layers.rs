//! The layers that the reference networks share. Each takes its weights from a `VarBuilder`.

use candle_core::{D, Device, Module, Result, Tensor};
use candle_nn::{Embedding, Linear, VarBuilder, ops::softmax};

use crate::Activation;

/// `x·Wᵀ + b`, where the layer may have no `b`.
pub fn linear(x: &Tensor, weights: VarBuilder<'_>) -> Result<Tensor> {
    Linear::new(weights.get_unchecked("weight")?, weights.get_unchecked("bias").ok()).forward(x)
}

/// Standardises an image's region features, `[regions, feature width]`.
pub fn standardise(features: &Tensor, weights: &VarBuilder<'_>) -> Result<Tensor> {
    let centred = features.broadcast_sub(&weights.get_unchecked("encoder.feature_mean")?)?;
    centred.broadcast_mul(&weights.get_unchecked("encoder.feature_scale")?)
}

/// The rows of the table `name` for `tokens`.
pub fn embed(tokens: &[u32], weights: &VarBuilder<'_>, name: &str) -> Result<Tensor> {
    let table = weights.get_unchecked(name)?;
    let width = table.dim(1)?;
    Embedding::new(table, width).forward(&Tensor::new(tokens, &Device::Cpu)?)
}

/// `P[t, 2i] = sin(t / 10000^(2i/d))` and `P[t, 2i+1] = cos(t / 10000^(2i/d))`, for `t` in `positions`.
pub fn sinusoids(positions: std::ops::Range<usize>, d: usize) -> Result<Tensor> {
    let value = |t: usize, column: usize| {
        let angle = t as f64 / 10_000_f64.powf((column / 2 * 2) as f64 / d as f64);
        (if column.is_multiple_of(2) { angle.sin() } else { angle.cos() }) as f32
    };
    let rows = positions.map(|t| Vec::from_iter((0..d).map(|column| value(t, column))));
    Tensor::new(Vec::from_iter(rows), &Device::Cpu)
}

/// What is added to the attention scores of `length` words, so that each sees itself and those
/// before it, but only among the first `visible`.
pub fn causal_mask(length: usize, visible: usize) -> Result<Tensor> {
    let score =
        |query: usize, key: usize| if key <= query && key < visible { 0.0 } else { f32::MIN };
    let rows = (0..length).map(|query| Vec::from_iter((0..length).map(|key| score(query, key))));
    Tensor::new(Vec::from_iter(rows), &Device::Cpu)
}

/// The keys and the values of `x`, which are stored as one projection.
pub fn keys_values(x: &Tensor, weights: &VarBuilder<'_>) -> Result<[Tensor; 2]> {
    let both = linear(x, weights.pp("key_value"))?.chunk(2, D::Minus1)?;
    Ok([both[0].clone(), both[1].clone()])
}

/// `A(Q, K, V) = softmax(Q·Kᵀ/√dₖ + mask)·V` in each head, with the heads side by side.
pub fn attention(
    q: &Tensor,
    [k, v]: &[Tensor; 2],
    heads: usize,
    mask: Option<&Tensor>,
) -> Result<Tensor> {
    let split = |x: &Tensor| x.reshape((x.dim(0)?, heads, ()))?.transpose(0, 1)?.contiguous();
    let (q, k, v) = (split(q)?, split(k)?, split(v)?);
    let mut scores = (q.matmul(&k.t()?)? / (q.dim(2)? as f64).sqrt())?;
    if let Some(mask) = mask {
        scores = scores.broadcast_add(mask)?;
    }
    softmax(&scores, D::Minus1)?.matmul(&v)?.transpose(0, 1)?.flatten_from(1)
}

/// Multi-head attention of `x` to `source`, with its projections.
pub fn attend(
    x: &Tensor,
    source: &Tensor,
    heads: usize,
    mask: Option<&Tensor>,
    weights: &VarBuilder<'_>,
) -> Result<Tensor> {
    let queries = linear(x, weights.pp("query"))?;
    linear(&attention(&queries, &keys_values(source, weights)?, heads, mask)?, weights.pp("output"))
}

/// `W₂·relu(W₁·x)`
pub fn feed_forward(x: &Tensor, weights: &VarBuilder<'_>) -> Result<Tensor> {
    linear(&linear(x, weights.pp("expand"))?.relu()?, weights.pp("contract"))
}

/// `λ · act(x)`: what a flow takes from its partner.
pub fn coupled(x: &Tensor, lambda: f32, activation: Activation) -> Result<Tensor> {
    let activated = match activation {
        Activation::Relu => x.relu()?,
        Activation::Tanh => x.tanh()?,
    };
    activated * f64::from(lambda)
}
