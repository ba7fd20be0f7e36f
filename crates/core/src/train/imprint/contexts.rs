//! Runs the starting model over the training captions, and collects its last hidden states.

use std::{collections::BTreeMap, ops::Range};

use boustro_ops::on_worker;

use super::log_sum_exp;
use crate::{
    Model, Result,
    model::{Coupling, Pair, Pass},
    train::{data::TrainingData, examples::Examples},
};

/// A caption is run if one of its new words has been in fewer than this many.
const CAPTIONS_PER_WORD: usize = 8;
/// The most captions in a [`Sample`].
const SAMPLED_CAPTIONS: usize = 400;
const CAPTIONS_PER_BATCH: usize = 16;

/// The decoder's output at one position of a caption, or its mean over several positions.
#[derive(Clone, Default)]
pub struct Context {
    /// The last hidden state, `[width]`.
    pub state: Vec<f32>,
    /// `ln Σ exp(logit)`
    pub log_total: f32,
}

/// One word's contexts, averaged over its occurrences.
pub struct WordContexts {
    /// Where it should be written.
    pub at: Context,
    /// One step later, when the decoder has just read it.
    pub after: Context,
}

/// The mean of the contexts that were added.
#[derive(Default)]
struct Mean {
    context: Context,
    count: f32,
}

impl Mean {
    fn add(&mut self, other: &Context) {
        let Context { state, log_total } = &mut self.context;
        self.count += 1.0;
        state.resize(other.state.len(), 0.0);
        let parts = state.iter_mut().zip(&other.state).chain([(log_total, &other.log_total)]);
        parts.for_each(|(mean, value)| *mean += (value - *mean) / self.count);
    }
}

/// The contexts in an evenly spaced sample of the training captions.
pub struct Sample {
    /// Every place in them, with the word that belongs there, or `None` at a sentence's end.
    pub places: Vec<(Context, Option<u32>)>,
    /// The number of sampled sentences, counting each flow, over the number of training captions.
    pub share: f32,
}

/// An image's index in the catalog, and one of its captions.
type Caption<'a> = (usize, &'a [u32]);

/// The training captions, cut as they are in training.
pub struct Captions<'a> {
    all: Vec<Caption<'a>>,
    data: &'a TrainingData,
    /// The tokens of the new words.
    new: Range<u32>,
}

impl<'a> Captions<'a> {
    pub fn new(
        examples: &'a Examples,
        data: &'a TrainingData,
        max_words: usize,
        new: Range<u32>,
    ) -> Self {
        let all = examples.images().flat_map(|(image, captions)| {
            captions.iter().map(move |words| (image, &words[..words.len().min(max_words)]))
        });
        Self { all: all.collect(), data, new }
    }

    /// For each new word that occurs, its token and its mean places.
    /// The decoder reads `stand_in`, if there is one, in place of the new words.
    pub fn of_new_words(
        &self,
        model: &Model,
        stand_in: Option<u32>,
    ) -> Result<BTreeMap<u32, WordContexts>> {
        let mut seen = BTreeMap::<u32, usize>::new();
        let mut chosen = self.all.clone();
        chosen.retain(|(_, words)| {
            words.iter().filter(|word| self.new.contains(word)).fold(false, |is_needed, &word| {
                let count = seen.entry(word).or_default();
                *count += 1;
                is_needed || *count <= CAPTIONS_PER_WORD
            })
        });
        let (mut means, mut previous) = (BTreeMap::<u32, [Mean; 2]>::new(), None);
        self.teacher_force(model, &chosen, stand_in, |context, target| {
            let word = target.filter(|word| self.new.contains(word));
            for (word, which) in [(word, 0), (previous, 1)] {
                if let Some(word) = word {
                    means.entry(word).or_default()[which].add(&context);
                }
            }
            previous = word;
        })?;
        let contexts =
            |[at, after]: [Mean; 2]| WordContexts { at: at.context, after: after.context };
        Ok(means.into_iter().map(|(word, means)| (word, contexts(means))).collect())
    }

    pub fn sample(&self, model: &Model) -> Result<Sample> {
        let spacing = self.all.len().div_ceil(SAMPLED_CAPTIONS);
        let spaced: Vec<_> = self.all.iter().copied().step_by(spacing).collect();
        let mut places = Vec::new();
        self.teacher_force(model, &spaced, None, |context, target| places.push((context, target)))?;
        let sentences = spaced.len() * model.card().architecture.flows.directions().len();
        Ok(Sample { places, share: sentences as f32 / self.all.len() as f32 })
    }

    /// Visits each place of `captions` in every flow, with the word that belongs there. λ is 0, so
    /// that no flow reads that word from its partner.
    fn teacher_force(
        &self,
        model: &Model,
        captions: &[Caption<'_>],
        stand_in: Option<u32>,
        mut visit: impl FnMut(Context, Option<u32>),
    ) -> Result<()> {
        let architecture = &model.card().architecture;
        let directions = architecture.flows.directions();
        let coupling = Coupling { lambda: 0.0, ..architecture.coupling() };
        let input = |&token: &u32| stand_in.filter(|_| self.new.contains(&token)).unwrap_or(token);
        for batch in captions.chunks(CAPTIONS_PER_BATCH) {
            let (mut images, mut pairs, mut targets) = (Vec::new(), Vec::new(), Vec::new());
            for (image, &(index, words)) in batch.iter().enumerate() {
                images.push(self.data.regions(index)?);
                let sentences = directions.iter().map(|it| it.reorder(words.iter().map(input)));
                pairs.push(Pair { image, sentences: sentences.collect(), coupling });
                for direction in directions {
                    // The last row of a sentence writes its end.
                    targets.extend(direction.reorder(words.iter().copied().map(Some)));
                    targets.push(None);
                }
            }
            let (states, logits) = on_worker(|| -> Result<_> {
                let pass = &mut Pass::without_dropout();
                let output = model.teacher_force(&model.encode(&images)?, &pairs, pass)?;
                Ok((output.states.download()?, output.logits.download()?))
            })?;
            let [states, logits] = [&states, &logits].map(|it| it.chunks(it.len() / targets.len()));
            for ((state, logits), target) in states.zip(logits).zip(targets) {
                visit(Context { state: state.to_vec(), log_total: log_sum_exp(logits) }, target);
            }
        }
        Ok(())
    }
}
