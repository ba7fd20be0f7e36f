//! For each word of one sentence: the student's and the teacher's probability, top alternatives and
//! attention.

use boustro_ops::{best_tokens, log_softmax, random::generator};
use serde::{Deserialize, Serialize};

use super::{DEFAULT_THRESHOLD, Strategy, score_targets};
use crate::{
    Error, Model, Regions, Result,
    images::regions::Place,
    model::{DecoderOutput, Memory, Pair, Pass},
};

const TOP_WORDS: usize = 5;

/// Which words to mask for the teacher. The end token is never masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Masking {
    pub strategy: Strategy,
    /// ε
    pub threshold: f32,
    /// Positions that are masked, or not, whatever the strategy says. The last entry for one counts.
    pub overrides: Vec<(usize, bool)>,
}

impl Default for Masking {
    fn default() -> Self {
        Self { strategy: Strategy::Threshold, threshold: DEFAULT_THRESHOLD, overrides: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SentenceConfidence {
    pub words: Vec<Word>,
    pub places: Vec<Place>,
    /// Whether each word was masked alone, so that the teacher saw all the others.
    pub masks_one_at_a_time: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Word {
    pub text: String,
    /// A word outside the vocabulary is read as `UNK`.
    pub is_known: bool,
    pub student: WordPrediction,
    /// Only for a masked word, with `KL(teacher ‖ student)` in nats.
    pub teacher: Option<(WordPrediction, f32)>,
}

/// What the student or the teacher predicted at one position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WordPrediction {
    /// The probability of the sentence's own word.
    pub probability: f32,
    pub top_words: Vec<(String, f32)>,
    /// Attention to the regions, in the layer that points best, averaged over its heads.
    pub regions: Vec<f32>,
    /// Attention to the decoder's inputs, averaged over all layers and heads. The student's are
    /// the start token and the earlier words; the teacher's are all words and the end token.
    pub inputs: Vec<f32>,
}

impl SentenceConfidence {
    pub fn new(model: &Model, regions: &Regions, text: &str, masking: &Masking) -> Result<Self> {
        Error::unless_within("ε", masking.threshold, 0.0..=1.0)?;
        let (card, pass) = (model.card(), &mut Pass::without_dropout());
        let (words, tokens) = card.tokenise(text)?;
        let images = std::slice::from_ref(regions);
        let memory = model.encode(images)?;
        let teachers_memory = model.encode_for_teacher(images, &memory, pass)?;

        let pair = Pair {
            image: 0,
            sentences: vec![tokens.clone()],
            coupling: card.architecture.coupling(),
        };
        let output = model.teacher_force(&memory, &[pair], pass)?;
        let scores = &score_targets(&output)?[..words.len()];
        let mut mask = masking.strategy.mask(scores, masking.threshold, &mut generator(0, text, 0));
        for &(position, is_masked) in
            masking.overrides.iter().filter(|(position, _)| *position < words.len())
        {
            mask[position] = is_masked;
        }
        mask.push(false);

        let masked_sentences = masking.strategy.masked_sentences(0, &output.targets, &mask);
        let mut teachers = Vec::new();
        if !masked_sentences.is_empty() {
            let filled = model.predict_masked(&teachers_memory, &masked_sentences, pass)?;
            teachers = predictions(model, &teachers_memory, &filled)?;
        }
        let mut teachers = teachers.into_iter();
        let students = predictions(model, &memory, &output)?;
        let mut scored = Vec::new();
        for (position, (text, (student, log_p))) in words.into_iter().zip(students).enumerate() {
            let teacher =
                mask[position].then(|| teachers.next()).flatten().map(|(teacher, log_q)| {
                    (teacher, log_q.iter().zip(&log_p).map(|(q, p)| q.exp() * (q - p)).sum())
                });
            let is_known = Some(tokens[position]) != card.vocabulary.unknown();
            scored.push(Word { text, is_known, student, teacher });
        }
        Ok(Self {
            words: scored,
            places: card.places(regions),
            masks_one_at_a_time: masking.strategy == Strategy::OnlyOne,
        })
    }

    /// An explanation, if some words are outside the vocabulary.
    pub fn note_on_unknown_words(&self) -> Option<String> {
        let unknown: Vec<_> = self
            .words
            .iter()
            .filter(|word| !word.is_known)
            .map(|word| format!("“{}”", word.text))
            .collect();
        (!unknown.is_empty()).then(|| {
            format!(
                "the model does not know {}, and reads UNK there: its token for any rare word",
                unknown.join(", ")
            )
        })
    }
}

/// For each target, its prediction and its whole row of log-probabilities.
fn predictions(
    model: &Model,
    memory: &Memory,
    output: &DecoderOutput,
) -> Result<Vec<(WordPrediction, Vec<f32>)>> {
    let (card, logps) = (model.card(), log_softmax(&output.logits)?.download()?);
    let (layers, heads) = card.architecture.attention_shape();
    let attention = output.attention(memory)?;
    let prediction = |(target, logps): (usize, &[f32])| {
        let attention = &attention[target];
        let pointing =
            attention.regions.chunks(attention.regions.len() / layers).nth(card.attention_layer());
        let top = best_tokens(logps, TOP_WORDS).into_iter();
        let prediction = WordPrediction {
            probability: logps[output.targets[target] as usize].exp(),
            top_words: top
                .map(|(token, logp)| (card.vocabulary.word(token).to_owned(), logp.exp()))
                .collect(),
            regions: mean_row(pointing.unwrap_or_default(), heads),
            inputs: mean_row(&attention.own, layers * heads),
        };
        (prediction, logps.to_vec())
    };
    Ok(logps.chunks(card.vocabulary.size()).enumerate().map(prediction).collect())
}

fn mean_row(matrix: &[f32], rows: usize) -> Vec<f32> {
    let columns = matrix.len() / rows;
    (0..columns)
        .map(|column| matrix[column..].iter().step_by(columns).sum::<f32>() / rows as f32)
        .collect()
}
