//! What a search tells about a poor caption, by which the gallery's *Find failures* ranks and filters images.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, capture_diff_slices, get_diff_ratio};

use crate::{
    Captioner, DecodeOptions, Direction, Regions, Result, decode::Job, text::endings::is_bad_for,
};

/// The values of λ that a caption is compared at.
pub const OTHER_LAMBDAS: [f32; 2] = [0.0, 0.5];

/// Measures of one caption's search that hint at a poor caption. Shares are from 0 to 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Symptoms {
    pub caption: String,
    pub winner: Direction,
    /// The other flow's finalist.
    pub loser: Option<String>,
    /// The share of words in which the finalists differ.
    pub disagreement: f32,
    /// Whether either flow's finalist stops after a dangling word.
    pub has_bad_ending: bool,
    /// The geometric mean of the words' probabilities.
    pub confidence: f32,
    /// For each word, as both flows judge it: see [`crate::Caption::confidence`].
    pub word_confidences: Vec<f32>,
    /// The mean share of words that change at the other values of λ.
    pub sensitivity: f32,
    /// Whether the image is unlike those that the model was trained on.
    pub is_unfamiliar: bool,
    /// Whether the length limit ended the caption.
    pub is_cut: bool,
}

pub fn examine(
    captioner: &Captioner,
    images: &[Regions],
    options: &DecodeOptions,
) -> Result<Vec<Symptoms>> {
    if images.is_empty() {
        return Ok(Vec::new());
    }
    let others =
        OTHER_LAMBDAS.map(Some).into_iter().filter(|_| captioner.card().architecture.has_partner());
    let lambdas: Vec<_> = std::iter::once(None).chain(others).collect();
    let jobs = (0..images.len()).flat_map(|image| {
        lambdas.iter().map(move |&lambda| Job { image, lambda, ..Job::default() })
    });
    let options = &DecodeOptions { confidence: true, ..options.clone() };
    let traces =
        captioner.decode(&captioner.encode(images)?, &jobs.collect::<Vec<_>>(), options, false)?;
    let symptoms = traces.chunks(lambdas.len()).map(|traces| {
        let caption = &traces[0].caption;
        let changes = traces[1..].iter().map(|other| distance(&caption.text, &other.caption.text));
        Symptoms {
            caption: caption.text.clone(),
            winner: caption.winner().direction,
            loser: caption.finalists.get(1 - caption.chosen).map(|sentence| sentence.text()),
            disagreement: distance(
                &caption.finalists[0].text(),
                &caption.finalists[caption.finalists.len() - 1].text(),
            ),
            has_bad_ending: caption
                .finalists
                .iter()
                .any(|sentence| is_bad_for(sentence.direction, &sentence.text())),
            is_unfamiliar: caption.familiarity.is_some_and(|it| it.is_unfamiliar),
            is_cut: caption.is_cut(),
            confidence: caption.winner().choice_score.exp(),
            word_confidences: caption.confidence.clone(),
            sensitivity: changes.fold(0.0, |sum, change| sum + change) / OTHER_LAMBDAS.len() as f32,
        }
    });
    Ok(symptoms.collect())
}

/// The share of both sentences' words that is outside their longest common subsequence.
fn distance(a: &str, b: &str) -> f32 {
    let [a, b] = [a, b].map(|text| text.split_whitespace().collect::<Vec<_>>());
    1.0 - get_diff_ratio(&capture_diff_slices(Algorithm::Myers, &a, &b), a.len(), b.len())
}

/// The share of a text's phrases that it has used before. A phrase is two words, and longer in a
/// text of over 20 words, since any long text repeats pairs such as "in the".
pub fn repetition(text: &str) -> f32 {
    let words: Vec<_> = text.split_whitespace().collect();
    let phrases = || words.windows(words.len().div_ceil(10).clamp(2, 10));
    let (all, distinct) = (phrases().len(), phrases().collect::<FxHashSet<_>>().len());
    (all - distinct) as f32 / all.max(1) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distance_and_repetition_are_shares() {
        assert_eq!(
            [distance("a dog", "a dog"), distance("a dog", "a cat"), distance("dog", "a cat")],
            [0.0, 0.5, 1.0]
        );
        assert_eq!(
            [repetition("a dog and a dog"), repetition("a dog and a cat"), repetition("")],
            [0.25, 0.0, 0.0]
        );
    }

    #[test]
    fn a_long_caption_repeats_itself_only_with_a_long_phrase() {
        let long = "a dog runs in the park in the morning while a man in the shade of the trees \
                    reads one of the papers that lie on the bench";
        assert_eq!(repetition(long), 0.0);
        assert!(repetition(&format!("{long} {long}")) > 0.4);
    }
}
