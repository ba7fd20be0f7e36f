//! FutureCap (Fei et al.): two post-norm decoders over one encoder with memory slots. The student
//! (AIC) reads the words to the left. The teacher (NAIC) reads all, some of which are masked.

use candle_core::{Result, Tensor};
use candle_nn::{VarBuilder, ops::layer_norm_slow};

use super::layers::*;
use crate::model::Architecture;

fn norm(x: &Tensor, weights: &VarBuilder<'_>) -> Result<Tensor> {
    layer_norm_slow(
        x,
        &weights.get_unchecked("norm.gain")?,
        &weights.get_unchecked("norm.shift")?,
        1e-5,
    )
}

/// The encoder. Each layer also attends to `m` learnt keys `√dₖ·Mₖ` and values `√m·Mᵥ`.
pub fn encode(features: &Tensor, shape: &Architecture, weights: &VarBuilder<'_>) -> Result<Tensor> {
    let encoder = weights.pp("encoder");
    let mut x = norm(
        &linear(&standardise(features, weights)?, encoder.pp("projection"))?.relu()?,
        &encoder,
    )?;
    for layer in 0..shape.encoder_layers {
        let [regions, slots, dense] =
            ["regions", "slots", "feed_forward"].map(|name| encoder.pp(layer).pp(name));
        let with_slots = |own: Tensor, name: &str, size: usize| {
            Tensor::cat(&[own, (slots.get_unchecked(name)? * (size as f64).sqrt())?], 0)
        };
        let [keys, values] = keys_values(&x, &regions)?;
        let all = [
            with_slots(keys, "keys", shape.width / shape.heads)?,
            with_slots(values, "values", shape.memory_slots)?,
        ];
        let attended = attention(&linear(&x, regions.pp("query"))?, &all, shape.heads, None)?;
        x = norm(&(x + linear(&attended, regions.pp("output"))?)?, &regions)?;
        x = norm(&(&x + feed_forward(&x, &dense)?)?, &dense)?;
    }
    Ok(x)
}

/// The student's logits for the word after each of `tokens`, `[positions, vocabulary]`.
pub fn student(
    memory: &Tensor,
    tokens: &[u32],
    shape: &Architecture,
    weights: &VarBuilder<'_>,
) -> Result<Tensor> {
    let mask = causal_mask(tokens.len(), tokens.len())?;
    decode(memory, tokens, Some(&mask), shape, &weights.pp("decoder"))
}

/// The teacher's logits for the word at each of `tokens`, where some are the mask token.
pub fn teacher(
    memory: &Tensor,
    tokens: &[u32],
    shape: &Architecture,
    weights: &VarBuilder<'_>,
) -> Result<Tensor> {
    decode(memory, tokens, None, shape, &weights.pp("teacher.decoder"))
}

fn decode(
    memory: &Tensor,
    tokens: &[u32],
    mask: Option<&Tensor>,
    shape: &Architecture,
    decoder: &VarBuilder<'_>,
) -> Result<Tensor> {
    let mut x =
        (embed(tokens, decoder, "embedding")? + sinusoids(1..tokens.len() + 1, shape.width)?)?;
    for layer in 0..shape.decoder_layers {
        let [words, regions, dense] =
            ["words", "regions", "feed_forward"].map(|name| decoder.pp(layer).pp(name));
        x = norm(&(&x + attend(&x, &x, shape.heads, mask, &words)?)?, &words)?;
        x = norm(&(&x + attend(&x, memory, shape.heads, None, &regions)?)?, &regions)?;
        x = norm(&(&x + feed_forward(&x, &dense)?)?, &dense)?;
    }
    linear(&x, decoder.pp("output"))
}
