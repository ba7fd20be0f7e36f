//! Scores each word of a sentence twice, with the partner flow and without it (λ = 0), to show what
//! the partner contributes.

use boustro_ops::{choices, pick};
use serde::{Deserialize, Serialize};

use super::{Captioner, DecodeOptions, Encoded, Sentence};
use crate::{
    Direction, Result,
    model::{Coupling, Pair},
    text::is_repeat,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rescored {
    pub direction: Direction,
    /// In reading order, each with its probability at the chosen λ and at 0.
    pub words: Vec<(String, [f32; 2])>,
}

impl Captioner {
    /// Scores each flow's finalist for the first image, or a `typed` sentence that both flows write together.
    #[doc(hidden)]
    pub fn rescore(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
        typed: Option<&str>,
    ) -> Result<Vec<Rescored>> {
        let (card, trained) = (self.card(), self.card().architecture.coupling());
        let directions = card.architecture.flows.directions();
        if card.vocabulary.subwords().is_some() {
            return self.rescore_pieces(encoded, options, typed);
        }
        let memory = &self.scorers(encoded, options)?[0].memory;
        let force = |sentences: &[Vec<String>], lambda: f32| -> Result<Vec<Vec<f32>>> {
            let tokens = |words: &Vec<String>| {
                words.iter().filter_map(|word| card.vocabulary.token(word)).collect()
            };
            let coupling =
                Coupling { lambda, activation: options.activation.unwrap_or(trained.activation) };
            let pair =
                Pair { image: 0, sentences: sentences.iter().map(tokens).collect(), coupling };
            let (logps, targets) = self.model().score(memory, &[pair])?;
            let picked = pick(&logps, &targets)?.download()?;
            let mut each = choices(&picked).into_iter().map(|(_, logp)| logp);
            Ok(sentences
                .iter()
                .map(|words| each.by_ref().take(words.len() + 1).collect())
                .collect())
        };

        let (sentences, coupled): (Vec<_>, Vec<_>) = match typed {
            Some(text) => {
                let (words, _) = card.tokenise(text)?;
                let sentences: Vec<_> =
                    directions.iter().map(|direction| direction.reorder(words.clone())).collect();
                let coupled = force(&sentences, options.lambda.unwrap_or(trained.lambda))?;
                (sentences, coupled)
            }
            // During beam search a finalist had changing partners, so its coupled scores must come
            // from the search.
            None => {
                let caption = self.caption_encoded(encoded, options)?;
                let unpenalised = |Sentence { words, mut logps, .. }| {
                    for index in (0..words.len()).filter(|&index| is_repeat(&words, index)) {
                        logps[index] += options.penalty(card);
                    }
                    (words, logps)
                };
                caption.finalists.into_iter().map(unpenalised).unzip()
            }
        };
        let alone = force(&sentences, 0.0)?;
        let flows = directions.iter().zip(sentences).zip(coupled.iter().zip(&alone));
        let rescored = flows.map(|((&direction, words), (coupled, alone))| {
            let probabilities =
                coupled.iter().zip(alone).map(|(coupled, alone)| [coupled.exp(), alone.exp()]);
            Rescored { direction, words: direction.reorder(words.into_iter().zip(probabilities)) }
        });
        Ok(rescored.collect())
    }

    /// A model that writes pieces has no partner, so a word's two probabilities are the same.
    fn rescore_pieces(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
        typed: Option<&str>,
    ) -> Result<Vec<Rescored>> {
        let text = match typed {
            Some(text) => text.to_owned(),
            None => self.caption_encoded(encoded, options)?.text,
        };
        let words = Vec::from_iter(text.split_whitespace().map(str::to_owned));
        let probabilities = self.confidence(encoded, options, &words)?;
        let words = words.into_iter().zip(probabilities).map(|(word, it)| (word, [it; 2]));
        Ok(vec![Rescored { direction: Direction::L2r, words: words.collect() }])
    }
}
