//! CBLSTM's layers, its encoder, and one time step of its decoder.

use boustro_ops::{
    Axis, Epilogue, Function, Linear, RegionRanges, Tensor, additive_attention, additive_weights,
    concatenate, dropout, lstm_gates,
};

use super::{CblstmConfig, forward::forward, session::CblstmSession};
use crate::{
    Activation, Regions, Result,
    model::{
        AttentionMaps, Coupling, DecoderInput, DecoderOutput, Memory, ModelCard, Pass, Session,
        features::Standardiser,
        network::{Network, Trainable},
        parameters::{Parameters, fan_in, linear_from, normal},
    },
};

pub(super) struct Cblstm {
    width: usize,
    features: Standardiser,
    /// Projects each region's feature to `vᵢ`.
    projection: Linear,
    /// Projects an image's mean feature to `g`.
    global: Linear,
    key: Linear,
    embedding: Tensor,
    attention_cell: LstmCell,
    query: Linear,
    /// The vector `w` of the additive attention. It has no bias, which would cancel in the softmax.
    score: Tensor,
    language_cell: LstmCell,
    output: Linear,
}

struct LstmCell {
    input: Linear,
    hidden: Linear,
}

impl LstmCell {
    fn new(inputs: usize, width: usize, source: &Parameters<'_>) -> Result<Self> {
        let linear =
            |inputs, name| linear_from([fan_in(width); 2], inputs, 4 * width, &source.at(name));
        Ok(Self { input: linear(inputs, "input")?, hidden: linear(width, "hidden")? })
    }

    fn forward(&self, parts: &[&Tensor], h: &Tensor, c: &Tensor) -> Result<[Tensor; 2]> {
        let from_input = self.input.forward(&concatenate(Axis::Columns, parts)?)?;
        lstm_gates(&self.hidden.forward_with(h, Epilogue::NONE.with_residual(&from_input))?, c)
    }
}

/// The hidden and cell states of both LSTMs, `h¹, c¹, h², c²`, each `[rows, H]`.
pub(super) struct LstmState([Tensor; 4]);

impl LstmState {
    /// `h²`, from which the next word is predicted.
    pub fn hidden(&self) -> &Tensor {
        &self.0[2]
    }

    pub fn map(&self, change: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let [a, b, c, d] = self.0.each_ref().map(change);
        Ok(Self([a?, b?, c?, d?]))
    }
}

fn region_ranges(memory: &Memory, images: &[usize]) -> RegionRanges {
    images.iter().map(|&image| memory.rows[image].clone()).collect()
}

impl Cblstm {
    pub fn new(config: &CblstmConfig, card: &ModelCard, source: &Parameters<'_>) -> Result<Self> {
        let CblstmConfig { width: h, embedding_width: e, attention_width: a } = *config;
        let (features, tokens) = (card.feature_width, card.vocabulary.size());
        let linear = |inputs, outputs, name| {
            linear_from([fan_in(inputs); 2], inputs, outputs, &source.at(name))
        };
        Ok(Self {
            width: h,
            features: Standardiser::new(features, source)?,
            projection: linear(features, h, "encoder.projection")?,
            global: linear(features, h, "encoder.global")?,
            key: linear(h, a, "decoder.key")?,
            embedding: source.get(&[tokens, e], "decoder.embedding", normal(1.0))?,
            attention_cell: LstmCell::new(2 * h + e, h, &source.at("decoder.attention_cell"))?,
            query: linear(h, a, "decoder.query")?,
            score: source.get(&[1, a], "decoder.score", fan_in(a))?,
            language_cell: LstmCell::new(2 * h, h, &source.at("decoder.language_cell"))?,
            output: linear(h, tokens, "decoder.output")?,
        })
    }

    pub fn zero_state(&self, rows: usize) -> Result<LstmState> {
        let zeros = Tensor::zeros([rows, self.width], &self.embedding.device())?;
        Ok(LstmState(std::array::from_fn(|_| zeros.clone())))
    }

    /// One time step: row `i` reads `tokens[i]` and attends to `images[i]`. Returns the new state
    /// and the attention queries `Wₕ·h¹`.
    pub fn step(
        &self,
        memory: &Memory,
        images: &[usize],
        tokens: Vec<u32>,
        LstmState([h1, c1, h2, c2]): &LstmState,
        pass: &mut Pass,
    ) -> Result<(LstmState, Tensor)> {
        let global = memory.encoded.select_rows(images.iter().map(|&image| image as u32))?;
        let words = dropout(
            &self.embedding.select_rows(tokens)?.map(Function::Relu)?,
            pass.rng.mask(pass.rates.embedding),
        )?;
        let [h1, c1] = self.attention_cell.forward(&[h2, &global, &words], h1, c1)?;
        let queries = self.query.forward(&h1)?;
        let inputs = [&queries, &memory.keys_values[0], &self.score];
        let attended = additive_attention(inputs, region_ranges(memory, images))?;
        let [h2, c2] = self.language_cell.forward(&[&attended, &h1], h2, c2)?;
        Ok((LstmState([h1, c1, h2, c2]), queries))
    }

    /// The attention over the regions for each row of the `queries` that [`Self::step`] returned.
    pub fn attention_maps(
        &self,
        memory: &Memory,
        images: &[usize],
        queries: &Tensor,
    ) -> Result<AttentionMaps> {
        let inputs = [queries, &memory.keys_values[0], &self.score];
        Ok(AttentionMaps {
            heads: 1,
            regions: vec![additive_weights(inputs, region_ranges(memory, images))?],
            words: Vec::new(),
            partner_words: Vec::new(),
            has_partner: false,
            counts: images.iter().map(|&image| [memory.rows[image].len(), 0]).collect(),
        })
    }

    /// `[rows, H]` to `[rows, vocabulary]`.
    pub fn logits(&self, states: &Tensor) -> Result<Tensor> {
        self.output.forward(states)
    }
}

impl Network for Cblstm {
    fn encode(&self, images: &[Regions]) -> Result<Memory> {
        self.encode_for_training(images, &mut Pass::without_dropout())
    }

    fn session<'a>(&'a self, memory: &'a Memory, _: usize) -> Box<dyn Session + 'a> {
        Box::new(CblstmSession::new(self, memory))
    }

    fn trainable(&self) -> Option<&dyn Trainable> {
        Some(self)
    }
}

impl Trainable for Cblstm {
    /// `vᵢ = Drop(relu(W·rᵢ))`, and `g` likewise from the mean of the unprojected regions.
    fn encode_for_training(&self, images: &[Regions], pass: &mut Pass) -> Result<Memory> {
        let ((features, rows), width) = (self.features.stack(images), self.features.width());
        let mut means = vec![0.0; images.len() * width];
        for (mean, rows) in means.chunks_exact_mut(width).zip(&rows) {
            for region in features[rows.start * width..rows.end * width].chunks_exact(width) {
                mean.iter_mut().zip(region).for_each(|(sum, value)| *sum += value);
            }
            mean.iter_mut().for_each(|sum| *sum *= 1.0 / rows.len() as f32);
        }
        let mut project = |layer: &Linear, values: Vec<f32>| {
            let epilogue = Epilogue::RELU.with_dropout(pass.rng.mask(pass.rates.regions));
            layer.forward_with(&Tensor::new(values, width, &self.embedding.device())?, epilogue)
        };
        let encoded = project(&self.global, means)?;
        let values = project(&self.projection, features)?;
        let keys_values =
            vec![concatenate(Axis::Columns, &[&self.key.forward(&values)?, &values])?];
        Ok(Memory { encoded, keys_values, rows, prompt: Vec::new() })
    }

    fn forward(
        &self,
        memory: &Memory,
        inputs: &[DecoderInput],
        pass: &mut Pass,
    ) -> Result<DecoderOutput> {
        forward(self, memory, inputs, pass)
    }
}

/// The interaction of the flows, `h² + λ·act(partner's h²)`, for each of `rows`. They must all
/// have the same activation.
pub(super) fn interact(hidden: &Tensor, rows: &[OutputRow]) -> Result<Tensor> {
    let own = hidden.select_rows(rows.iter().map(|row| row.own))?;
    let weight = |row: &OutputRow| row.partner.map_or(0.0, |_| row.coupling.lambda);
    if rows.iter().all(|row| weight(row) == 0.0) {
        return Ok(own);
    }
    let partners = hidden.select_rows(rows.iter().map(|row| row.partner.unwrap_or(row.own)))?;
    let activated = match rows[0].coupling.activation {
        Activation::Relu => partners.map(Function::Relu)?,
        Activation::Tanh => partners.map(Function::Tanh)?,
    };
    own.add(&activated.rescale(Axis::Rows, rows.iter().map(weight).collect())?)
}

/// The rows of `h²` from which one output is computed.
pub(super) struct OutputRow {
    pub own: u32,
    pub partner: Option<u32>,
    pub coupling: Coupling,
}
