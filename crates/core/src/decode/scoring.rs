//! Scores whole sentences by every flow of a model, for the best way to fill a pattern and for the
//! confidence of each word.
//!
//! The flows score independently, at λ = 0, because coupled flows could copy the sentence from each
//! other. L2R gives a word's probability after the words to its left, and R2L before those to its
//! right. A word's *confidence* is the geometric mean of the two.

use std::ops::Range;

use boustro_ops::{Tensor, choices, on_worker, pick};

use super::{
    Captioner, DecodeOptions, Encoded, Job, LengthPenalty, Sentence, Trace,
    search::{EnsembleMember, average},
    trace::FlowTrace,
};
use crate::{
    Direction, Error, Result,
    model::{Coupling, MAX_LENGTH, Pair},
    text::{Vocabulary, is_content_word, is_repeat, join_pieces},
};

/// A content word with a lower confidence is doubted.
pub const DOUBT_THRESHOLD: f32 = 0.1;

/// Whether a caption's word, which has this confidence, is marked as doubtful. Function words are
/// not, since it matters little which of them was chosen.
pub fn is_doubted(word: &str, confidence: f32) -> bool {
    confidence < DOUBT_THRESHOLD && is_content_word(word)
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

/// A caption's tokens in reading order.
#[derive(Clone, Default)]
pub(super) struct Tokenised {
    pub tokens: Vec<u32>,
    /// The tokens of each word.
    pub words: Vec<Range<usize>>,
}

impl Tokenised {
    /// `pieces` are words, or [parts of them](crate::text::join_pieces), in reading order.
    pub fn new(vocabulary: &Vocabulary, pieces: &[impl AsRef<str>]) -> Result<Self> {
        let (mut tokenised, words) = (Self::default(), join_pieces(pieces));
        Error::unless_within("the number of words", words.len(), 0..=MAX_LENGTH)?;
        for (_, range) in words {
            let start = tokenised.tokens.len();
            for piece in &pieces[range] {
                tokenised.tokens.extend(vocabulary.typed_tokens(piece.as_ref())?);
            }
            tokenised.words.push(start..tokenised.tokens.len());
        }
        // A word may be spelt in more tokens here than the model took to write it.
        let most = if vocabulary.subwords().is_some() { 4 * MAX_LENGTH } else { MAX_LENGTH };
        Error::unless_within("the number of tokens", tokenised.tokens.len(), 0..=most)?;
        Ok(tokenised)
    }

    /// Each word's confidence, by the scores of some `flows`.
    pub fn confidence(&self, flows: &[FlowScore]) -> Vec<f32> {
        let of_word = |word: &Range<usize>| {
            let sum: f32 = flows.iter().flat_map(|flow| &flow.tokens[word.clone()]).sum();
            (sum / flows.len() as f32).exp()
        };
        self.words.iter().map(of_word).collect()
    }
}

/// An image of the members' memories, and a sentence's tokens in reading order.
pub(super) type Scored<'a> = (usize, &'a [u32]);

/// The ensemble's log-probabilities, `[targets, vocabulary]`. The rows go by sentence, then flow,
/// then step, with the EOS as each flow's last.
pub(super) fn log_probabilities(
    members: &[EnsembleMember<'_>],
    sentences: &[Scored<'_>],
) -> Result<Tensor> {
    let directions = members[0].directions();
    let pairs = Vec::from_iter(sentences.iter().map(|&(image, tokens)| Pair {
        image,
        sentences: directions.iter().map(|it| it.reorder(tokens.iter().copied())).collect(),
        coupling: Coupling::INDEPENDENT,
    }));
    let each = members.iter().map(|it| Ok(it.model.score(&it.memory, &pairs)?.0));
    average(members, each.collect::<Result<Vec<_>>>()?.into_iter())
}

/// Every flow's score for each sentence.
pub(super) fn score(
    members: &[EnsembleMember<'_>],
    sentences: &[Scored<'_>],
) -> Result<Vec<Vec<FlowScore>>> {
    let (directions, end) = (members[0].directions(), members[0].model.card().vocabulary.end());
    let mut targets = Vec::new();
    for (_, tokens) in sentences {
        for direction in directions {
            targets.extend(direction.reorder(tokens.iter().copied()).into_iter().chain([end]));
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
pub(super) fn joint_log_probability(flows: &[FlowScore], words: &[String], penalty: f32) -> f32 {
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
    let captions = traces.iter().map(|trace| Tokenised::new(vocabulary, &trace.caption.pieces()));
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
    // The search has ranked a single flow's sentences in just this way.
    if let ([flow], LengthPenalty::None) = (flows, options.length_penalty) {
        let best = &flow.finished[0];
        return Ok(vec![Sentence { choice_score: best.beam_score, ..best.clone() }]);
    }
    let card = members[0].model.card();
    let best_of = |flow: &FlowTrace| {
        let candidates =
            &flow.finished[..flow.finished.len().min(options.slots().max(RANKED_SENTENCES))];
        let tokenised = candidates
            .iter()
            .map(|it| Tokenised::new(&card.vocabulary, &flow.direction.reorder(&it.words)));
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

impl Captioner {
    /// The confidence of each word of `pieces`, which are in reading order, for the first image.
    #[doc(hidden)]
    pub fn confidence(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
        pieces: &[String],
    ) -> Result<Vec<f32>> {
        let (sentence, members) =
            (Tokenised::new(&self.card().vocabulary, pieces)?, self.scorers(encoded, options)?);
        let scores = on_worker(|| score(&members, &[(0, &sentence.tokens)]))?;
        Ok(sentence.confidence(&scores[0]))
    }
}
