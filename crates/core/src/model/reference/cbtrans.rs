//! CBTrans (Song, Zhou et al.): a pre-norm transformer whose one decoder writes both flows.

use candle_core::{D, Result, Tensor};
use candle_nn::VarBuilder;

use super::layers::*;
use crate::model::{Architecture, FlowInput};

/// The authors' layer norm, `gain ⊙ (x − μ) / (σ + 10⁻⁶) + shift`, where `σ²` divides by `d − 1`.
fn norm(x: &Tensor, weights: &VarBuilder<'_>) -> Result<Tensor> {
    let deviation = (x.var_keepdim(D::Minus1)?.sqrt()? + 1e-6)?;
    let normalised = x.broadcast_sub(&x.mean_keepdim(D::Minus1)?)?.broadcast_div(&deviation)?;
    normalised
        .broadcast_mul(&weights.get_unchecked("norm.gain")?)?
        .broadcast_add(&weights.get_unchecked("norm.shift")?)
}

fn encode(features: &Tensor, shape: &Architecture, weights: &VarBuilder<'_>) -> Result<Tensor> {
    let encoder = weights.pp("encoder");
    let mut x = linear(&standardise(features, weights)?, encoder.pp("projection"))?.relu()?;
    for layer in 0..shape.encoder_layers {
        let [regions, dense] = ["regions", "feed_forward"].map(|name| encoder.pp(layer).pp(name));
        let u = norm(&x, &regions)?;
        x = (x + attend(&u, &u, shape.heads, None, &regions)?)?;
        x = (&x + feed_forward(&norm(&x, &dense)?, &dense)?)?;
    }
    norm(&x, &encoder)
}

/// Each flow's logits, `[positions, vocabulary]`. The two flows have inputs of equal length.
pub fn logits(
    features: &Tensor,
    flows: &[FlowInput],
    shape: &Architecture,
    weights: &VarBuilder<'_>,
) -> Result<Vec<Tensor>> {
    let Architecture { width: d, heads, lambda, activation, .. } = *shape;
    let (memory, decoder) = (encode(features, shape, weights)?, weights.pp("decoder"));
    let (mut x, mut masks, length) = (Vec::new(), Vec::new(), flows[0].tokens.len());
    for flow in flows {
        let words = (embed(&flow.tokens, &decoder, "embedding")? * (d as f64).sqrt())?;
        x.push((words + sinusoids(0..length, d)?)?);
        masks.push(causal_mask(length, flow.visible)?);
    }

    for layer in 0..shape.decoder_layers {
        let [words, partner, regions, dense] =
            ["words", "partner", "regions", "feed_forward"].map(|name| decoder.pp(layer).pp(name));
        let u = [norm(&x[0], &words)?, norm(&x[1], &words)?];
        for (flow, x) in x.iter_mut().enumerate() {
            // Attention to the words of flow `source`, with some `weights`.
            let read = |source: usize, weights: &VarBuilder<'_>| {
                let queries = linear(&u[flow], weights.pp("query"))?;
                attention(&queries, &keys_values(&u[source], weights)?, heads, Some(&masks[flow]))
            };
            let own = read(flow, &words)?;
            *x = if shape.partner_width == 0 {
                // The paper: H = A(Q, K, V) + λ · act(A(Q, K′, V′))
                let h = (own + coupled(&read(1 - flow, &words)?, lambda, activation)?)?;
                (&*x + linear(&h, words.pp("output"))?)?
            } else {
                // Our extension: the partner's term has projections of its own.
                let other = coupled(&read(1 - flow, &partner)?, lambda, activation)?;
                (&*x + linear(&own, words.pp("output"))? + linear(&other, partner.pp("output"))?)?
            };
            *x = (&*x + attend(&norm(x, &regions)?, &memory, heads, None, &regions)?)?;
            *x = (&*x + feed_forward(&norm(x, &dense)?, &dense)?)?;
        }
    }

    let h = [norm(&x[0], &decoder)?, norm(&x[1], &decoder)?];
    let output = |flow: usize| {
        if shape.partner_width == 0 {
            return linear(&h[flow], decoder.pp("output"));
        }
        // Our extension: one head copies the output weights of one of the partner's words, or none.
        let (head, words) = (decoder.pp("partner"), &flows[1 - flow].tokens);
        let values = (embed(words, &decoder, "output.weight")? * (d as f64).sqrt())?;
        let values = values.narrow(0, 1, length - 1)?.pad_with_zeros(0, 1, 0)?;
        let (queries, keys) =
            (linear(&h[flow], head.pp("query"))?, linear(&h[1 - flow], head.pp("key"))?);
        let copied =
            (attention(&queries, &[keys, values], 1, Some(&masks[flow]))? * f64::from(lambda))?;
        linear(&(&h[flow] + linear(&copied, head.pp("output"))?)?, decoder.pp("output"))
    };
    (0..2).map(output).collect()
}
