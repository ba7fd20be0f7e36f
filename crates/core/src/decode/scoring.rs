//! Scores whole sentences by every flow of a model: the best way to fill a pattern, the confidence
//! of each word, and the words that could stand in its place.
//!
//! The flows score independently, at λ = 0, because coupled flows could copy the sentence from each
//! other. L2R gives a word's probability after the words to its left, and R2L before those to its
//! right. A word's *confidence* is the geometric mean of the two.

use boustro_ops::{Tensor, best_tokens, choices, log_softmax, on_worker, pick};

use super::{
    Caption, Captioner, DecodeOptions, Encoded, Job, Sentence, Trace,
    pattern::typed_token,
    search::{EnsembleMember, average},
    trace::FlowTrace,
};
use crate::{
    Direction, Error, Result,
    model::{Coupling, MAX_LENGTH, Pair, Pass},
    text::{EOS, Vocabulary, is_content_word, is_repeat},
};

/// A content word with a lower confidence is doubted.
pub const DOUBT_THRESHOLD: f32 = 0.1;

/// Whether a caption's word, which has this confidence, is marked as doubtful. Function words are
/// not, since it matters little which of them was chosen.
pub fn is_doubted(word: &str, confidence: f32) -> bool {
    confidence < DOUBT_THRESHOLD && is_content_word(&word.to_lowercase())
}

/// The lowest of the `confidences` of a caption's content words, or 1 if it has none.
pub fn least_confidence(caption: &str, confidences: &[f32]) -> f32 {
    let words = caption.split_whitespace().zip(confidences);
    words.filter(|(word, _)| is_content_word(word)).fold(1.0, |least, (_, it)| it.min(least))
}

/// One flow's log-probabilities for a sentence.
pub(super) struct FlowScore {
    /// In reading order.
    pub tokens: Vec<f32>,
    pub end: f32,
}

/// A caption's tokens in reading order, and the word of the caption that each belongs to.
#[derive(Default)]
pub(super) struct Tokenised {
    pub tokens: Vec<u32>,
    words: Vec<usize>,
}

impl Tokenised {
    /// Each of `pieces` is a word, or with `@@` at its end a part of one (byte-pair encoding).
    pub fn new<'a>(
        vocabulary: &Vocabulary,
        pieces: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let (mut tokenised, mut word) = (Self::default(), 0);
        for piece in pieces {
            tokenised.tokens.push(typed_token(vocabulary, piece)?);
            tokenised.words.push(word);
            word += usize::from(!piece.ends_with("@@"));
        }
        Error::unless_within("the number of words", tokenised.tokens.len(), 0..=MAX_LENGTH)?;
        Ok(tokenised)
    }

    /// The words of `caption.text`, which may be fewer than the winner's if it was trimmed.
    pub fn of_caption(vocabulary: &Vocabulary, caption: &Caption) -> Result<Self> {
        let (direction, words) = (caption.winner().direction, &caption.winner().words);
        let kept = words[..caption.kept_words()].iter().map(String::as_str);
        Self::new(vocabulary, direction.reorder(kept))
    }

    /// For each word, the index of its first token.
    pub fn word_starts(&self) -> impl Iterator<Item = usize> {
        (0..self.words.len()).filter(|&at| at == 0 || self.words[at - 1] != self.words[at])
    }

    /// Each word's confidence, by the scores of some `flows`.
    pub fn confidence(&self, flows: &[FlowScore]) -> Vec<f32> {
        let mut logps = vec![0.0; self.words.last().map_or(0, |last| last + 1)];
        for flow in flows {
            self.words.iter().zip(&flow.tokens).for_each(|(&word, logp)| logps[word] += logp);
        }
        logps.into_iter().map(|sum: f32| (sum / flows.len() as f32).exp()).collect()
    }
}

/// An image of the members' memories, and a sentence's tokens in reading order.
pub(super) type Scored<'a> = (usize, &'a [u32]);

/// The ensemble's log-probabilities, `[targets, vocabulary]`. The rows go by sentence, then flow,
/// then step, with the EOS as each flow's last.
fn log_probabilities(members: &[EnsembleMember<'_>], sentences: &[Scored<'_>]) -> Result<Tensor> {
    let directions = members[0].directions();
    let pairs = Vec::from_iter(sentences.iter().map(|&(image, tokens)| Pair {
        image,
        sentences: directions.iter().map(|it| it.reorder(tokens.iter().copied())).collect(),
        coupling: Coupling::INDEPENDENT,
    }));
    let each = members.iter().map(|EnsembleMember { model, memory, .. }| {
        log_softmax(&model.teacher_force(memory, &pairs, &mut Pass::without_dropout())?.logits)
    });
    average(members, each.collect::<Result<Vec<_>>>()?.into_iter())
}

/// Every flow's score for each sentence.
pub(super) fn score(
    members: &[EnsembleMember<'_>],
    sentences: &[Scored<'_>],
) -> Result<Vec<Vec<FlowScore>>> {
    let directions = members[0].directions();
    let mut targets = Vec::new();
    for (_, tokens) in sentences {
        for direction in directions {
            targets.extend(direction.reorder(tokens.iter().copied()).into_iter().chain([EOS]));
        }
    }
    let picked = pick(&log_probabilities(members, sentences)?, &targets)?.download()?;
    let mut logps = choices(&picked).into_iter().map(|(_, logp)| logp);
    let mut next = |direction: &Direction, count: usize| FlowScore {
        tokens: direction.reorder(Vec::from_iter(logps.by_ref().take(count))),
        end: logps.next().unwrap_or_default(),
    };
    let by_flow =
        |(_, tokens): &Scored<'_>| directions.iter().map(|it| next(it, tokens.len())).collect();
    Ok(sentences.iter().map(by_flow).collect())
}

/// The log-probability of a whole sentence with its EOS, averaged over the flows, less the repeat
/// penalty.
fn joint_log_probability(flows: &[FlowScore], words: &[String], penalty: f32) -> f32 {
    let sum: f32 = flows.iter().flat_map(|flow| flow.tokens.iter().chain([&flow.end])).sum();
    let repeats = (0..words.len()).filter(|&index| is_repeat(words, index)).count();
    sum / flows.len() as f32 - penalty * repeats as f32
}

/// How many of each flow's sentences all flows judge, or the beam size if that is more.
const RANKED_SENTENCES: usize = 5;

/// Fills in the confidence of each job's caption.
pub(super) fn add_confidence(
    members: &[EnsembleMember<'_>],
    jobs: &[Job],
    traces: &mut [Trace],
) -> Result<()> {
    let vocabulary = &members[0].model.card().vocabulary;
    let captions = traces.iter().map(|trace| Tokenised::of_caption(vocabulary, &trace.caption));
    let captions: Vec<_> = captions.collect::<Result<_>>()?;
    let sentences = jobs.iter().zip(&captions).map(|(job, it)| (job.image, &it.tokens[..]));
    let scores = score(members, &Vec::from_iter(sentences))?;
    for ((trace, caption), flows) in traces.iter_mut().zip(&captions).zip(scores) {
        trace.caption.confidence = caption.confidence(&flows);
    }
    Ok(())
}

/// Each flow's best sentence by the judgement of all flows, with that as its `choice_score`.
///
/// A flow writes the words before a pattern's word without knowing that it comes, as in "a
/// airplanes". The other flow meets them after that word, and notices.
pub(super) fn rank_by_all_flows(
    members: &[EnsembleMember<'_>],
    job: &Job,
    flows: &[FlowTrace],
    options: &DecodeOptions,
) -> Result<Vec<Sentence>> {
    let card = members[0].model.card();
    let best_of = |flow: &FlowTrace| {
        let candidates =
            &flow.finished[..flow.finished.len().min(options.slots().max(RANKED_SENTENCES))];
        let tokenised = candidates.iter().map(|sentence| {
            let words = flow.direction.reorder(sentence.words.iter().map(String::as_str));
            Tokenised::new(&card.vocabulary, words)
        });
        let tokenised: Vec<_> = tokenised.collect::<Result<_>>()?;
        let sentences = Vec::from_iter(tokenised.iter().map(|it| (job.image, &it.tokens[..])));
        let ranked =
            candidates.iter().zip(score(members, &sentences)?).map(|(sentence, scores)| {
                // A mean over the words would reward padding around an unlikely word of the pattern.
                let choice_score =
                    joint_log_probability(&scores, &sentence.words, options.penalty(card));
                Sentence { choice_score, ..sentence.clone() }
            });
        let best =
            ranked.reduce(|best, it| if it.choice_score > best.choice_score { it } else { best });
        Ok(best.expect("a search finishes at least one sentence"))
    };
    flows.iter().map(best_of).collect()
}

/// How many words are tried in the place of another.
const TRIED_WORDS: usize = 16;

impl Captioner {
    /// The confidence of each of `words`, which are in reading order, for the first image.
    #[doc(hidden)]
    pub fn confidence(&self, encoded: &Encoded, words: &[String]) -> Result<Vec<f32>> {
        let sentence = Tokenised::new(&self.card().vocabulary, words.iter().map(String::as_str))?;
        let scores = on_worker(|| score(&self.scorers(encoded), &[(0, &sentence.tokens)]))?;
        Ok(sentence.confidence(&scores[0]))
    }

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
        let (members, vocabulary) = (&self.scorers(encoded), &self.card().vocabulary);
        let words = Vec::from_iter(caption.split_whitespace().map(str::to_owned));
        Error::unless_within("the word's number", index + 1, 1..=words.len())?;
        let tokens = Tokenised::new(vocabulary, words.iter().map(String::as_str))?.tokens;

        // Each flow proposes from its own side, and then whole sentences are scored.
        let logps = on_worker(|| log_probabilities(members, &[(0, &tokens)]))?.download()?;
        let mut sums = vec![0.0; vocabulary.size()];
        for (flow, direction) in members[0].directions().iter().enumerate() {
            let step = direction.reorder(0..tokens.len())[index];
            let row = &logps[(flow * (tokens.len() + 1) + step) * sums.len()..];
            sums.iter_mut().zip(row).for_each(|(sum, logp)| *sum += logp);
        }
        let is_other = |&token: &u32| {
            let is_banned = options.edits.banned.iter().any(|word| word == vocabulary.word(token));
            token != tokens[index] && vocabulary.is_word(token) && !is_banned
        };
        let others =
            best_tokens(&sums, TRIED_WORDS.min(sums.len())).into_iter().map(|(token, _)| token);
        let mut tried = vec![(words.clone(), tokens.clone())];
        for token in others.filter(is_other) {
            let (mut words, mut tokens) = (words.clone(), tokens.clone());
            (words[index], tokens[index]) = (vocabulary.word(token).to_owned(), token);
            tried.push((words, tokens));
        }
        let sentences = Vec::from_iter(tried.iter().map(|(_, tokens)| (0, &tokens[..])));
        let (scores, penalty) =
            (on_worker(|| score(members, &sentences))?, options.penalty(self.card()));
        let mut ranked = Vec::from_iter(tried.iter().zip(scores).map(|((words, _), flows)| {
            (words[index].clone(), joint_log_probability(&flows, words, penalty))
        }));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let best = ranked[0].1;
        let total: f32 = ranked.iter().map(|(_, logp)| (logp - best).exp()).sum();
        Ok(ranked.into_iter().map(|(word, logp)| (word, (logp - best).exp() / total)).collect())
    }
}
