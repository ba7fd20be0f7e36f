//! CBLSTM: the Up-Down captioner, run for each flow. The flows meet only before the output map.
//!
//! ```text
//! (h¹, c¹) ← LSTM₁([h²; g; e], h¹, c¹)
//! α = softmax(w·tanh(Wᵥ·vᵢ + Wₕ·h¹))
//! (h², c²) ← LSTM₂([Σ αᵢ·vᵢ; h¹], h², c²)
//! o = h² + λ·act(partner's h²)
//! ```

mod forcing;
mod session;

use std::{ops::Range, sync::Arc};

use candle_core::{DType, Result, Tensor};
pub(super) use session::Session;

use super::{
    Coupling, Memory, ModelCard, Pass,
    features::Standardiser,
    parameters::{fan_in, linear_from, normal},
};
use crate::model::parameters::Parameters;
use crate::{
    Activation, Regions,
    ops::{Linear, additive_attention, dropped, lstm_gates},
};

pub(super) struct Lstm {
    width: usize,
    features: Standardiser,
    projection: Linear,
    global: Linear,
    key: Linear,
    embedding: Tensor,
    attention_cell: Cell,
    query: Linear,
    /// `w`. A bias beside it would cancel in the softmax.
    score: Tensor,
    language_cell: Cell,
    output: Linear,
}

struct Cell {
    input: Linear,
    hidden: Linear,
}

impl Cell {
    fn new(inputs: usize, width: usize, source: &Parameters<'_>) -> Result<Self> {
        let map =
            |inputs, name| linear_from([fan_in(width); 2], inputs, 4 * width, &source.pp(name));
        Ok(Self { input: map(inputs, "input")?, hidden: map(width, "hidden")? })
    }

    fn forward(&self, parts: &[&Tensor], h: &Tensor, c: &Tensor) -> Result<[Tensor; 2]> {
        lstm_gates(&(self.input.forward(&Tensor::cat(parts, 1)?)? + self.hidden.forward(h)?)?, c)
    }
}

/// `h¹, c¹, h², c²`, each `[rows, H]`.
struct State([Tensor; 4]);

impl State {
    fn hidden(&self) -> &Tensor {
        &self.0[2]
    }

    fn map(&self, change: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let [a, b, c, d] = self.0.each_ref().map(change);
        Ok(Self([a?, b?, c?, d?]))
    }
}

fn select(table: &Tensor, rows: impl IntoIterator<Item = u32>) -> Result<Tensor> {
    table.index_select(&Tensor::from_iter(rows, table.device())?, 0)
}

impl Lstm {
    pub fn new(card: &ModelCard, source: &Parameters<'_>) -> Result<Self> {
        let (shape, features, tokens) =
            (&card.architecture, card.feature_width, card.vocabulary.size());
        let (h, e, a) = (shape.width, shape.embedding_width, shape.attention_width);
        let map = |inputs, outputs, name| {
            linear_from([fan_in(inputs); 2], inputs, outputs, &source.pp(name))
        };
        Ok(Self {
            width: h,
            features: Standardiser::new(features, source)?,
            projection: map(features, h, "encoder.projection")?,
            global: map(features, h, "encoder.global")?,
            key: map(h, a, "decoder.key")?,
            embedding: source.get((tokens, e), "decoder.embedding", normal(1.0))?,
            attention_cell: Cell::new(2 * h + e, h, &source.pp("decoder.attention_cell"))?,
            query: map(h, a, "decoder.query")?,
            score: source.get((1, a), "decoder.score", fan_in(a))?,
            language_cell: Cell::new(2 * h, h, &source.pp("decoder.language_cell"))?,
            output: map(h, tokens, "decoder.output")?,
        })
    }

    /// `vᵢ = Drop(relu(W·rᵢ))`, and `g` likewise from the mean of the unprojected regions.
    pub fn encode(&self, images: &[Regions], pass: &mut Pass) -> Result<Memory> {
        let (features, rows) = self.features.stack(images)?;
        let means =
            rows.iter().map(|rows| features.narrow(0, rows.start, rows.len())?.mean_keepdim(0));
        let means = Tensor::cat(&means.collect::<Result<Vec<_>>>()?, 0)?;
        let encoded = self.global.forward_relu(&means, pass.noise.mask(pass.rates.regions))?;
        let values =
            self.projection.forward_relu(&features, pass.noise.mask(pass.rates.regions))?;
        let keys_values = vec![Tensor::cat(&[&self.key.forward(&values)?, &values], 1)?];
        Ok(Memory { encoded, keys_values, rows })
    }

    fn start(&self, rows: usize) -> Result<State> {
        let zeros = Tensor::zeros((rows, self.width), DType::F32, self.embedding.device())?;
        Ok(State(std::array::from_fn(|_| zeros.clone())))
    }

    /// Each row reads a token about an image. Also returns the queries `Wₕ·h¹`.
    fn step(
        &self,
        memory: &Memory,
        images: &[usize],
        tokens: Vec<u32>,
        State([h1, c1, h2, c2]): &State,
        pass: &mut Pass,
    ) -> Result<(State, Tensor)> {
        let global = select(&memory.encoded, images.iter().map(|&image| image as u32))?;
        let words = dropped(
            &select(&self.embedding, tokens)?.relu()?,
            pass.noise.mask(pass.rates.embedding),
        )?;
        let [h1, c1] = self.attention_cell.forward(&[h2, &global, &words], h1, c1)?;
        let queries = self.query.forward(&h1)?;
        let regions: Arc<[Range<usize>]> =
            images.iter().map(|&image| memory.rows[image].clone()).collect();
        let attended = additive_attention(&queries, &memory.keys_values[0], &self.score, regions)?;
        let [h2, c2] = self.language_cell.forward(&[&attended, &h1], h2, c2)?;
        Ok((State([h1, c1, h2, c2]), queries))
    }

    /// The interaction module, on the rows of `hidden` that `readings` name. They share an activation.
    fn fuse(hidden: &Tensor, readings: &[Reading]) -> Result<Tensor> {
        let own = select(hidden, readings.iter().map(|reading| reading.own))?;
        let weight = |reading: &Reading| reading.partner.map_or(0.0, |_| reading.coupling.lambda);
        if readings.iter().all(|reading| weight(reading) == 0.0) {
            return Ok(own);
        }
        let partners =
            select(hidden, readings.iter().map(|reading| reading.partner.unwrap_or(reading.own)))?;
        let activated = match readings[0].coupling.activation {
            Activation::Relu => partners.relu()?,
            Activation::Tanh => partners.tanh()?,
        };
        let lambdas = Tensor::from_iter(readings.iter().map(weight), hidden.device())?;
        own + activated.broadcast_mul(&lambdas.unsqueeze(1)?)?
    }
}

/// The rows of `h²` that make one output.
struct Reading {
    own: u32,
    partner: Option<u32>,
    coupling: Coupling,
}
