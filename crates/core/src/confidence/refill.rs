//! Iterative mask-predict: the teacher replaces a sentence's unconfident words, round by round.

use boustro_ops::{best_tokens, log_softmax};
use serde::{Deserialize, Serialize};

use super::{Masking, SentenceConfidence, Strategy};
use crate::{Model, Regions, Result, model::Pass, text::EOS};

const MAX_ROUNDS: usize = 6;

/// A sentence after one round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub words: Vec<String>,
    /// The words that the teacher wrote in this round, whether or not they changed.
    pub refilled: Vec<bool>,
}

impl SentenceConfidence {
    /// The first round replaces the words that are masked in `self`. Each new word takes the
    /// teacher's probability, and is masked again while that is at most ε. It stops when a round
    /// would change nothing.
    pub fn refill(
        &self,
        model: &Model,
        regions: &Regions,
        masking: &Masking,
    ) -> Result<Vec<Round>> {
        let (vocabulary, pass) = (&model.card().vocabulary, &mut Pass::without_dropout());
        let images = std::slice::from_ref(regions);
        let memory = model.encode_for_teacher(images, &model.encode(images)?, pass)?;
        let mut words: Vec<_> = self.words.iter().map(|word| word.text.clone()).collect();
        let mut mask: Vec<_> = self.words.iter().map(|word| word.teacher.is_some()).collect();
        let (mut strategy, mut rounds) = (masking.strategy, Vec::new());

        while rounds.len() < MAX_ROUNDS && mask.contains(&true) {
            let tokens: Vec<_> =
                words.iter().filter_map(|word| vocabulary.token(word)).chain([EOS]).collect();
            let masked_sentences =
                strategy.masked_sentences(0, &tokens, &[&mask[..], &[false]].concat());
            let logps =
                log_softmax(&model.predict_masked(&memory, &masked_sentences, pass)?.logits)?
                    .download()?;
            let (before, refilled) = (words.clone(), mask.clone());
            let masked_positions = (0..words.len()).filter(|&position| refilled[position]);
            for (position, logps) in masked_positions.zip(logps.chunks(vocabulary.size())) {
                // At most four tokens are not words.
                let mut choices = best_tokens(logps, 5).into_iter();
                let Some((token, logp)) = choices.find(|&(token, _)| vocabulary.is_word(token))
                else {
                    continue;
                };
                words[position] = vocabulary.word(token).to_owned();
                mask[position] = logp.exp() <= masking.threshold;
            }
            if words == before && mask == refilled && !rounds.is_empty() {
                break;
            }
            rounds.push(Round { words: words.clone(), refilled });
            strategy = Strategy::Threshold;
        }
        Ok(rounds)
    }
}
