//! The words that could stand in the place of one word of a caption.
//!
//! Each flow proposes words from its own side, and then the whole sentence is scored with each of
//! them. So the words after the place count too, even for a model that only writes left to right.

use boustro_ops::{best_tokens, choices, on_worker, top_k};
use serde::{Deserialize, Serialize};

use super::{
    Captioner, DecodeOptions, Encoded,
    bans::Bans,
    scoring::{Tokenised, joint_log_probability, log_probabilities, score},
    search::EnsembleMember,
};
use crate::{
    Error, Result,
    model::{Coupling, StepInput},
    text::JOINER,
};

/// How many words are tried in the place of another.
const TRIED_WORDS: usize = 16;
/// The most pieces that a proposed word may have.
const WORD_PIECES: usize = 5;

/// A word in the place of another, as the first flow scores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WordCandidate {
    pub word: String,
    /// Its probability after the words before it.
    pub from_left: f32,
    /// The log-probability of the words after it and of the end token, given this word.
    pub rest: f32,
    /// Its share among the candidates, by the probability of the whole sentence in all flows.
    pub share: f32,
}

impl Captioner {
    /// The words that fit between both neighbours of word `index` of `caption`, for the first
    /// image. They come best first, with their shares of the probability, and that word is among them.
    #[doc(hidden)]
    pub fn alternatives(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
        caption: &str,
        index: usize,
    ) -> Result<Vec<(String, f32)>> {
        let mut candidates = self.masked_word(encoded, options, caption, index)?;
        candidates.sort_by(|a, b| b.share.total_cmp(&a.share));
        Ok(candidates.into_iter().map(|it| (it.word, it.share)).collect())
    }

    /// The same words, ranked by how likely they make the rest of the sentence.
    #[doc(hidden)]
    pub fn masked_word(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
        caption: &str,
        index: usize,
    ) -> Result<Vec<WordCandidate>> {
        let (members, vocabulary) = (&self.scorers(encoded, options)?, &self.card().vocabulary);
        let words = Vec::from_iter(caption.split_whitespace().map(str::to_owned));
        Error::unless_within("the word's number", index + 1, 1..=words.len())?;
        let sentence = Tokenised::new(vocabulary, &words)?;
        Error::unless_within("the word's number", index + 1, 1..=sentence.words.len())?;

        let mut proposed = on_worker(|| propose(members, options, &sentence, index))?;
        if vocabulary.subwords().is_some() {
            // A word keeps the punctuation after it.
            let bare = words[index].trim_end_matches(|it: char| it.is_ascii_punctuation());
            proposed.iter_mut().for_each(|word| word.push_str(&words[index][bare.len()..]));
        }
        let mut tried = vec![(words.clone(), sentence)];
        for word in proposed {
            let mut words = words.clone();
            words[index] = word;
            let other = Tokenised::new(vocabulary, &words)?;
            if tried.iter().all(|(_, earlier)| earlier.tokens != other.tokens) {
                tried.push((words, other));
            }
        }

        let sentences = Vec::from_iter(tried.iter().map(|(_, it)| (0, &it.tokens[..])));
        let scores = on_worker(|| score(members, &sentences))?;
        let joint = Vec::from_iter(tried.iter().zip(&scores).map(|((words, _), flows)| {
            joint_log_probability(flows, words, options.penalty(self.card()))
        }));
        let best = joint.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = joint.iter().map(|logp| (logp - best).exp()).sum();
        let mut candidates = Vec::new();
        for (((words, sentence), flows), logp) in tried.iter().zip(&scores).zip(joint) {
            let (own, first) = (sentence.words[index].clone(), &flows[0]);
            candidates.push(WordCandidate {
                word: words[index].clone(),
                rest: first.tokens[own.end..].iter().sum::<f32>() + first.end,
                from_left: first.tokens[own].iter().sum::<f32>().exp(),
                share: (logp - best).exp() / total,
            });
        }
        candidates.sort_by(|a, b| b.rest.total_cmp(&a.rest));
        Ok(candidates)
    }
}

/// The likeliest words at the place of word `index`, by the sum of the flows' log-probabilities.
fn propose(
    members: &[EnsembleMember<'_>],
    options: &DecodeOptions,
    sentence: &Tokenised,
    index: usize,
) -> Result<Vec<String>> {
    let (vocabulary, tokens) = (&members[0].model.card().vocabulary, &sentence.tokens);
    let (before, logps) =
        (&tokens[..sentence.words[index].start], log_probabilities(members, &[(0, tokens)])?);
    let (logps, mut sums) = (logps.download()?, vec![0.0; vocabulary.size()]);
    for (flow, direction) in members[0].directions().iter().enumerate() {
        let step = direction.reorder(0..tokens.len())[before.len()];
        let row = &logps[(flow * (tokens.len() + 1) + step) * sums.len()..];
        sums.iter_mut().zip(row).for_each(|(sum, logp)| *sum += logp);
    }
    let best = best_tokens(&sums, TRIED_WORDS.min(sums.len())).into_iter().map(|(token, _)| token);
    let mut words = Vec::from_iter(best.filter(|&it| vocabulary.is_word(it)).map(|it| vec![it]));
    if vocabulary.subwords().is_some() {
        complete_words(&members[0], before, &mut words)?;
    }
    let bans = Bans::new(vocabulary, &options.edits.banned)?;
    words.retain(|word| {
        word.split_last().is_some_and(|(last, start)| !bans.after(vocabulary, start).contains(last))
    });
    Ok(words.iter().map(|word| vocabulary.pieces(word).concat().replace(JOINER, "")).collect())
}

/// Extends each word's first piece for as long as the likeliest next token goes on spelling it.
fn complete_words(
    EnsembleMember { model, memory, .. }: &EnsembleMember<'_>,
    before: &[u32],
    words: &mut [Vec<u32>],
) -> Result<()> {
    let (card, mut session) = (model.card(), model.session(memory, 64));
    let mut open = Vec::from_iter(words);
    for _ in 1..WORD_PIECES {
        if open.is_empty() {
            break;
        }
        let prefix = |word: &[u32]| [&[card.start_token(0)], before, word].concat();
        let prefixes = Vec::from_iter(open.iter().map(|word| prefix(word)));
        let inputs = Vec::from_iter(prefixes.iter().map(|prefix| StepInput {
            search: 0,
            image: 0,
            coupling: Coupling::INDEPENDENT,
            prefixes: vec![prefix],
        }));
        let next = top_k(&session.step(&inputs, false)?.log_probabilities, 1)?.download()?;
        let mut next = choices(&next).into_iter();
        open.retain_mut(|word| {
            let goes_on = next.next().map(|(token, _)| token).filter(|&token| {
                let rest = card.vocabulary.word(token).strip_prefix(JOINER);
                rest.is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
            });
            word.extend(goes_on);
            goes_on.is_some()
        });
    }
    Ok(())
}
