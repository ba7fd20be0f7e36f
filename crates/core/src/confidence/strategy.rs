//! The strategies for choosing which tokens of a sentence are masked for FutureCap's teacher.

use boustro_ops::{Choice, choices, download_all, log_softmax, pick, top_k};
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    model::{DecoderOutput, MaskedSentence},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Strategy {
    /// The words with a probability of at most ε.
    #[default]
    Threshold,
    /// As many words as that, at random.
    Random,
    /// The words that are not the student's first choice.
    Wrong,
    /// The words with a probability above ε.
    Highest,
    /// Every word, but each masked alone.
    OnlyOne,
}

/// How well a model predicted one target token.
#[derive(Clone, Copy)]
pub struct TargetScore {
    pub probability: f32,
    pub is_first_choice: bool,
}

pub fn score_targets(output: &DecoderOutput) -> Result<Vec<TargetScore>> {
    let logps = log_softmax(&output.logits)?;
    let chosen = download_all(&[pick(&logps, &output.targets)?, top_k(&logps, 1)?])?;
    let score = |((target, logp), (best, _)): (Choice, Choice)| TargetScore {
        probability: logp.exp(),
        is_first_choice: best == target,
    };
    Ok(choices(&chosen[0]).into_iter().zip(choices(&chosen[1])).map(score).collect())
}

impl Strategy {
    pub fn mask(
        self,
        tokens: &[TargetScore],
        threshold: f32,
        random: &mut ChaCha8Rng,
    ) -> Vec<bool> {
        let is_masked = |token: &TargetScore| match self {
            Self::Threshold | Self::Random => token.probability <= threshold,
            Self::Wrong => !token.is_first_choice,
            Self::Highest => token.probability > threshold,
            Self::OnlyOne => true,
        };
        let mut mask: Vec<_> = tokens.iter().map(is_masked).collect();
        if self == Self::Random {
            mask.shuffle(random);
        }
        mask
    }

    /// The teacher's inputs for one sentence: none if nothing is masked, one for each masked token
    /// under `OnlyOne`, and otherwise one.
    pub fn masked_sentences(
        self,
        image: usize,
        tokens: &[u32],
        mask: &[bool],
    ) -> Vec<MaskedSentence> {
        let sentence = |masked| MaskedSentence { image, tokens: tokens.to_vec(), masked };
        let positions = (0..mask.len()).filter(|&position| mask[position]);
        match self {
            Self::OnlyOne => positions
                .map(|masked| {
                    sentence((0..mask.len()).map(|position| position == masked).collect())
                })
                .collect(),
            _ => positions.take(1).map(|_| sentence(mask.to_vec())).collect(),
        }
    }
}
