//! Gives the words that a starting model has just gained their first weights, from the places where
//! the training captions use them. Gradient descent alone needs so many steps to teach a new word
//! that the model forgets much else meanwhile.
//!
//! Let `h` be the decoder's mean last hidden state where the word should be written, and `μ` its
//! mean over all positions.
//!
//! 1. The word's embedding and output weights become the mean of the old words', each weighted by
//!    its probability at `h`. So it behaves like the words that the model expected in its place.
//! 2. Its logit gains a term that is linear in the hidden state, along `h − μ`. The term is 0 halfway
//!    from `μ` to `h`. At `h` it lifts the word to the probability that the captions suggest. This
//!    is a form of weight imprinting (Qi, Brown and Lowe, 2018). In a transformer, that direction
//!    is first made orthogonal to the state just after the word, or the word would often be written
//!    twice in a row. An LSTM's state changes too little in one step to allow that.
//! 3. If the word would then often be written where the captions have other words, its logit is
//!    lowered everywhere.

mod contexts;
mod tables;

use std::ops::Range;

use self::{
    contexts::{Captions, Sample, WordContexts},
    tables::TokenTables,
};
use super::{data::TrainingData, examples::Examples};
use crate::{Model, Result, model::Tensors};

/// A word of `n` photos is trusted by `n / (n + PRIOR_PHOTOS)`, within [`TRUST`].
const PRIOR_PHOTOS: f32 = 2.0;
/// The lowest and the highest trust. The lowest is above one half, because a self-critical model
/// gives nearly all the remaining probability to one rival word, which would otherwise win.
const TRUST: [f32; 2] = [2.0 / 3.0, 0.75];
/// For each true use of a word, its probabilities at all other places may add up to this.
const WRONG_USES: f32 = 0.5;
/// `|h − μ|²` counts as at least this share of the states' variance. A word that is used everywhere,
/// such as an article of another language, would otherwise get huge weights.
const LEAST_DISTANCE: f32 = 0.1;

/// Returns `tensors`, which are those of `model`, with new rows for the last `count` tokens.
pub fn imprint_words(
    model: &Model,
    mut tensors: Tensors,
    count: usize,
    examples: &Examples,
    data: &TrainingData,
    max_words: usize,
) -> Result<Tensors> {
    let vocabulary = &model.card().vocabulary;
    let new = (vocabulary.size() - count) as u32..vocabulary.size() as u32;
    let captions = Captions::new(examples, data, max_words, new.clone());
    let mut tables = TokenTables::of(&tensors)?;

    // Step 1. The new words' embeddings mean nothing yet, so the decoder reads `UNK` for them.
    for (token, WordContexts { at: word, .. }) in
        captions.of_new_words(model, vocabulary.unknown())?
    {
        let logits = (0..new.start).map(|old| match vocabulary.is_word(old) {
            true => tables.logit(old, &word.state),
            false => f32::NEG_INFINITY,
        });
        let logits: Vec<_> = logits.collect();
        let total = log_sum_exp(&logits);
        tables.set_to_mean(token, &Vec::from_iter(logits.iter().map(|it| (it - total).exp())));
    }
    tables.write_to(&mut tensors)?;

    let model = &Model::new(model.card().clone(), &tensors, model.device())?;
    let Sample { places, share } = captions.sample(model)?;
    let (mut mean, mut mean_square) = (vec![0.0; places[0].0.state.len()], 0.0);
    for (context, _) in &places {
        add_scaled(&mut mean, 1.0 / places.len() as f32, &context.state);
        mean_square += dot(&context.state, &context.state) / places.len() as f32;
    }
    let least = (LEAST_DISTANCE * (mean_square - dot(&mean, &mean))).max(1e-6);
    let usages = Usage::count(examples, &new);
    for (token, WordContexts { at: word, after }) in captions.of_new_words(model, None)? {
        // Step 2.
        let usage = &usages[(token - new.start) as usize];
        let probability = usage.probability();
        let wanted = word.log_total + (probability / (1.0 - probability)).ln();
        let lift = (wanted - tables.logit(token, &word.state)).max(0.0);
        let [mut away, after] = [&word, &after]
            .map(|it| Vec::from_iter(it.state.iter().zip(&mean).map(|(own, mean)| own - mean)));
        if !model.card().architecture.capabilities().is_recurrent {
            let overlap = dot(&away, &after).max(0.0) / dot(&after, &after).max(least);
            add_scaled(&mut away, -overlap, &after);
        }
        let slope = 2.0 * lift / dot(&away, &away).max(least);
        add_scaled(tables.output_row(token), slope, &away);
        // For a model without a bias, `μ·state / μ·h` stands in for the constant 1.
        let product = dot(&mean, &word.state).max(least);
        let one: Vec<_> = mean.iter().map(|it| it / product).collect();
        tables.add_to_logit(token, lift - slope * dot(&away, &word.state), &one);

        // Step 3.
        let elsewhere = places.iter().filter(|(_, target)| *target != Some(token));
        let log_odds = elsewhere.map(|(it, _)| tables.logit(token, &it.state) - it.log_total);
        let allowed = WRONG_USES * usage.captions_with_it * share;
        tables.add_to_logit(token, -excess_log_odds(&Vec::from_iter(log_odds), allowed), &one);
    }
    tables.write_to(&mut tensors)?;
    Ok(tensors)
}

/// The least `x ≥ 0` for which `Σ sigmoid(log odds − x) ≤ allowed`, by bisection.
fn excess_log_odds(log_odds: &[f32], allowed: f32) -> f32 {
    let total = |x: f32| log_odds.iter().map(|it| 1.0 / (1.0 + (x - it).exp())).sum::<f32>();
    if total(0.0) <= allowed {
        return 0.0;
    }
    let (mut low, mut high) = (0.0, 32.0);
    for _ in 0..12 {
        let middle = 0.5 * (low + high);
        *(if total(middle) > allowed { &mut low } else { &mut high }) = middle;
    }
    high
}

/// How the training captions use a word.
#[derive(Clone, Default)]
struct Usage {
    photos: f32,
    /// All the captions of those photos.
    captions: f32,
    captions_with_it: f32,
}

impl Usage {
    fn count(examples: &Examples, new: &Range<u32>) -> Vec<Self> {
        let mut usages = vec![Self::default(); new.len()];
        for (_, captions) in examples.images() {
            let mut words: Vec<_> =
                captions.iter().flatten().filter(|it| new.contains(it)).collect();
            words.sort_unstable();
            words.dedup();
            for word in words {
                let usage = &mut usages[(word - new.start) as usize];
                usage.photos += 1.0;
                usage.captions += captions.len() as f32;
                usage.captions_with_it +=
                    captions.iter().filter(|it| it.contains(word)).count() as f32;
            }
        }
        usages
    }

    /// The share of its photos' captions that use it, times the trust in that share.
    fn probability(&self) -> f32 {
        let trust = (self.photos / (self.photos + PRIOR_PHOTOS)).clamp(TRUST[0], TRUST[1]);
        trust * self.captions_with_it / self.captions
    }
}

/// It keeps 16 partial sums, so that the compiler can use vector registers.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

fn add_scaled(sum: &mut [f32], scale: f32, values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let most = logits.iter().copied().fold(f32::MIN, f32::max);
    most + logits.iter().map(|logit| (logit - most).exp()).sum::<f32>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_odds_are_lowered_until_the_probabilities_fit() {
        // Four probabilities of 1/2 add up to 1 once each is 1/4, whose odds are 1/3.
        assert!((excess_log_odds(&[0.0; 4], 1.0) - 3_f32.ln()).abs() < 0.01);
        assert_eq!(excess_log_odds(&[0.0; 4], 2.5), 0.0);
    }
}
