//! Tiny random models and images, for tests.

use boustro_ops::{Device, log_softmax, random::generator};
use rand::Rng;

use super::{
    Architecture, DropoutRates, Family, Flows, Model, ModelCard, Pair, Pass, Tensors,
    initial_tensors,
};
use crate::{Activation, Regions, images::regions::Place, text::Vocabulary};

pub const FEATURE_WIDTH: usize = 6;
pub const NO_DROPOUT: DropoutRates = DropoutRates {
    regions: 0.0,
    embedding: 0.0,
    residual: 0.0,
    attention: 0.0,
    feed_forward: 0.0,
    output: 0.0,
};

pub fn card(family: Family, flows: Flows, words: &str) -> ModelCard {
    let shape = Architecture {
        family,
        flows,
        width: 16,
        feed_forward: 24,
        heads: 2,
        encoder_layers: 1,
        decoder_layers: 3,
        embedding_width: 10,
        attention_width: 12,
        memory_slots: 3,
        ..Default::default()
    };
    ModelCard::new(
        shape,
        FEATURE_WIDTH,
        Vocabulary::from_corpus(words.split(' ').map(String::from), 1),
    )
}

pub fn model(card: ModelCard, seed: u64) -> Model {
    model_of(&card, &initial_tensors(&card, seed).unwrap())
}

pub fn model_of(card: &ModelCard, tensors: &Tensors) -> Model {
    Model::new(card.clone(), tensors, &Device::Cpu).unwrap()
}

/// The log-probability of each target of `pairs`, by teacher forcing.
pub fn target_logps(model: &Model, images: &[Regions], pairs: &[Pair]) -> Vec<f32> {
    let (memory, pass) = (model.encode(images).unwrap(), &mut Pass::without_dropout());
    let output = model.teacher_force(&memory, pairs, pass).unwrap();
    let logps = log_softmax(&output.logits).unwrap().download().unwrap();
    let rows = logps.chunks(model.card().vocabulary.size()).zip(output.targets);
    rows.map(|(row, target)| row[target as usize]).collect()
}

/// A CBTrans with partner projections. Unlike new ones, they have an effect.
pub fn tandem(words: &str, seed: u64) -> (ModelCard, Tensors) {
    let mut card = card(Family::Cbtrans, Flows::Both, words);
    let Architecture { partner_width, lambda, activation, .. } = &mut card.architecture;
    (*partner_width, *lambda, *activation) = (8, 0.7, Activation::Tanh);
    let mut tensors = initial_tensors(&card, seed).unwrap();
    for layer in 0..card.architecture.decoder_layers {
        let name = |part: &str| format!("decoder.{layer}.partner.{part}.weight");
        let random = tensors[&name("query")].t().unwrap().contiguous().unwrap();
        tensors.insert(name("output"), random);
    }
    (card, tensors)
}

/// [`regions`] that fit a [`card`].
pub fn image(seed: u64) -> Regions {
    regions(FEATURE_WIDTH, seed)
}

/// Three regions without boxes.
pub fn regions(width: usize, seed: u64) -> Regions {
    let random = &mut generator(seed, "regions", 0);
    let features = (0..3 * width).map(|_| random.random_range(-1.0..1.0)).collect();
    Regions { features, width, places: vec![Place::default(); 3] }
}
