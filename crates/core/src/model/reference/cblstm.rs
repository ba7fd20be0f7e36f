//! CBLSTM (Song, Zhou et al.): the Up-Down captioner, run once for each flow with shared weights.

use candle_core::{Result, Tensor};
use candle_nn::{
    VarBuilder,
    ops::{sigmoid, softmax},
};

use super::layers::*;
use crate::model::{Architecture, FlowInput};

/// One step of an LSTM: `c′ = σ(f)⊙c + σ(i)⊙tanh(g)` and `h′ = σ(o)⊙tanh(c′)`.
fn lstm(inputs: &[&Tensor], [h, c]: &[Tensor; 2], weights: VarBuilder<'_>) -> Result<[Tensor; 2]> {
    let z = (linear(&Tensor::cat(inputs, 1)?, weights.pp("input"))?
        + linear(h, weights.pp("hidden"))?)?;
    let [i, f, g, o] = &z.chunk(4, 1)?[..] else { unreachable!() };
    let c = ((sigmoid(f)? * c)? + (sigmoid(i)? * g.tanh()?)?)?;
    Ok([(sigmoid(o)? * c.tanh()?)?, c])
}

/// Each flow's logits, `[positions, vocabulary]`. The two flows have inputs of equal length.
pub fn logits(
    features: &Tensor,
    flows: &[FlowInput],
    shape: &Architecture,
    weights: &VarBuilder<'_>,
) -> Result<Vec<Tensor>> {
    let (features, decoder) = (standardise(features, weights)?, weights.pp("decoder"));
    let regions = linear(&features, weights.pp("encoder.projection"))?.relu()?;
    let global = linear(&features.mean_keepdim(0)?, weights.pp("encoder.global"))?.relu()?;
    let (keys, w) = (linear(&regions, decoder.pp("key"))?, decoder.get_unchecked("score")?);

    // The second LSTM's state `h²` at each position of a flow.
    let states = |flow: &FlowInput| {
        let zeros = global.zeros_like()?;
        let (mut first, mut second) = ([zeros.clone(), zeros.clone()], [zeros.clone(), zeros]);
        let mut states = Vec::new();
        for &token in &flow.tokens {
            let word = embed(&[token], &decoder, "embedding")?.relu()?;
            first = lstm(&[&second[0], &global, &word], &first, decoder.pp("attention_cell"))?;
            // α = softmax(w·tanh(Wᵥ·vᵢ + Wₕ·h¹))
            let mixed = keys.broadcast_add(&linear(&first[0], decoder.pp("query"))?)?.tanh()?;
            let attended = softmax(&w.matmul(&mixed.t()?)?, 1)?.matmul(&regions)?;
            second = lstm(&[&attended, &first[0]], &second, decoder.pp("language_cell"))?;
            states.push(second[0].clone());
        }
        Tensor::cat(&states, 0)
    };
    let h = [states(&flows[0])?, states(&flows[1])?];

    // The only place where the flows interact: o = h² + λ·act(partner's h²)
    let output = |flow: usize| {
        let o = (&h[flow] + coupled(&h[1 - flow], shape.lambda, shape.activation)?)?;
        linear(&o, decoder.pp("output"))
    };
    (0..2).map(output).collect()
}
