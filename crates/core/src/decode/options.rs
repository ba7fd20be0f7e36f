//! The options of decoding: beam size, λ, length penalty, sampling and the handling of bad endings.

use std::str::FromStr;

use boustro_ops::Activation;
use serde::{Deserialize, Serialize};

use super::{Edits, Pattern};
use crate::{
    Error, Result,
    model::{Flows, MAX_LENGTH, ModelCard},
    text::endings::WordLists,
};

/// How to decode. What is `None` is taken from the model. Start from [`Default`], since a later
/// release may add fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DecodeOptions {
    /// Hypotheses kept for each flow; 1 is greedy.
    pub beam: usize,
    /// λ, the weight of the interaction between the flows.
    pub lambda: Option<f32>,
    /// The activation function of that interaction.
    pub activation: Option<Activation>,
    /// The most steps to take.
    pub max_length: Option<usize>,
    /// The flows whose sentence may become the caption. All of a model's flows run regardless.
    pub flow: Flows,
    /// What to do about a caption that ends on a dangling word, such as "with".
    pub endings: Endings,
    #[doc(hidden)]
    pub dangling_words: WordLists,
    /// How a flow's finished hypotheses are ranked.
    pub length_penalty: LengthPenalty,
    /// Draws each word at random, with this seed, instead of searching.
    pub sample: Option<u64>,
    /// Taken from the log-probability of a content word that the sentence has already.
    pub repeat_penalty: Option<f32>,
    /// A pattern that the caption must fit, such as `"a dog ... in the snow"`. It has these words,
    /// as they are typed and in this order, and `...` stands for any words or none. The flows then
    /// write independently, whatever λ is, and both score every sentence that either found.
    pub fill: Option<String>,
    /// The instruction for a pretrained captioner, such as `"What colour is the car?"`.
    pub prompt: Option<String>,
    /// Whether to fill in [`Caption::confidence`](super::Caption::confidence).
    pub confidence: bool,
    /// Whether to fill in [`Caption::evidence`](super::Caption::evidence) and
    /// [`Caption::attention`](super::Caption::attention).
    pub evidence: bool,
    #[doc(hidden)]
    pub edits: Edits,
    /// Takes every step, even when the result can no longer change.
    #[doc(hidden)]
    pub run_all_steps: bool,
}

impl Default for DecodeOptions {
    fn default() -> Self {
        Self {
            beam: 2,
            lambda: None,
            activation: None,
            max_length: None,
            flow: Flows::Both,
            endings: Endings::Auto,
            dangling_words: WordLists::default(),
            length_penalty: LengthPenalty::None,
            sample: None,
            repeat_penalty: None,
            fill: None,
            prompt: None,
            confidence: false,
            evidence: false,
            edits: Edits::default(),
            run_all_steps: false,
        }
    }
}

impl DecodeOptions {
    /// The defaults, with the beam size of the model's paper.
    #[doc(hidden)]
    pub fn for_model(card: &ModelCard) -> Self {
        Self { beam: card.architecture.beam(), ..Self::default() }
    }

    /// The papers' search, whatever a model's card asks for.
    #[doc(hidden)]
    pub fn plain() -> Self {
        Self { endings: Endings::Keep, repeat_penalty: Some(0.0), ..Self::default() }
    }

    /// The repeat penalty in force.
    #[doc(hidden)]
    pub fn penalty(&self, card: &ModelCard) -> f32 {
        self.repeat_penalty.unwrap_or(card.decoding.repeat_penalty)
    }

    /// Whether a flow may not stop after a dangling word.
    pub(super) fn blocks_stops(&self, card: &ModelCard) -> bool {
        self.endings == Endings::Block || self.blocks_starts(card)
    }

    /// Whether it may not start with one either: R2L's first word is the caption's last.
    pub(super) fn blocks_starts(&self, card: &ModelCard) -> bool {
        self.endings == Endings::Auto && card.decoding.block_endings
    }

    /// The pattern to fill, unless it asks for no word.
    pub(super) fn pattern(&self) -> Result<Option<Pattern>> {
        let pattern = self.fill.as_deref().map(Pattern::parse).transpose()?;
        let Some(pattern) = pattern.filter(|it| !it.words.is_empty()) else { return Ok(None) };
        if self.edits.pinned.iter().any(|words| !words.is_empty()) {
            return Err(Error::new(
                "a pattern cannot be combined with a pinned opening or ending",
                "Put those words into the pattern, as in: a dog ... in the snow",
            ));
        }
        if let Some(limit) = self.max_length.filter(|&limit| limit < pattern.words.len()) {
            let cause = format!("the pattern has more words than the maximum length, {limit}");
            return Err(Error::new(cause, "Shorten it, or raise that limit"));
        }
        Ok(Some(pattern))
    }

    #[doc(hidden)]
    pub fn validate(&self) -> Result<()> {
        self.pattern()?;
        Error::unless_within(
            "the repeat penalty",
            self.repeat_penalty.unwrap_or(0.0),
            0.0..=100.0,
        )?;
        Error::unless_within("the beam size", self.beam, 1..=1000)?;
        Error::unless_within("λ", self.lambda.unwrap_or(0.0), -100.0..=100.0)?;
        Error::unless_within("the maximum length", self.max_length.unwrap_or(1), 1..=MAX_LENGTH)
    }

    /// The number of hypotheses for each flow: the beam size, or 1 when sampling.
    #[doc(hidden)]
    pub fn slots(&self) -> usize {
        if self.sample.is_some() { 1 } else { self.beam }
    }
}

/// What to do about a flow that stops after a dangling word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Endings {
    /// As the model's card says: the default model allows none at either end, and others keep them.
    #[default]
    Auto,
    /// Leave the caption as written.
    Keep,
    /// Remove "with", "in", "on", "of" and "and" from where the flow stopped, as the authors do.
    Trim,
    /// Do not let a flow stop after a dangling word.
    Block,
}

/// What the summed log-probability of a finished hypothesis of `ℓ` tokens is divided by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LengthPenalty {
    /// 1
    #[default]
    None,
    /// `((5 + ℓ) / 6)^α`, from Wu et al.
    Wu(f32),
    /// `ℓ`
    Average,
}

impl LengthPenalty {
    pub(super) fn divisor(self, length: usize) -> f32 {
        match self {
            Self::None => 1.0,
            Self::Wu(alpha) => ((5 + length) as f32 / 6.0).powf(alpha),
            Self::Average => length as f32,
        }
    }
}

/// Reads the spellings of the authors' program: `avg`, `wu_0.7` and so on.
impl FromStr for LengthPenalty {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, alpha) = text.split_once('_').unwrap_or((text, ""));
        match (name, alpha.parse::<f32>()) {
            ("" | "none", _) if alpha.is_empty() => Ok(Self::None),
            ("avg", number) if alpha.is_empty() || number.is_ok() => Ok(Self::Average),
            ("wu", Ok(alpha)) if alpha.abs() <= 10.0 => Ok(Self::Wu(alpha)),
            _ => Err(Error::new(
                format!("{text:?} is not a length penalty"),
                "Write none, avg, or wu_ and an exponent up to 10, such as wu_0.7",
            )),
        }
    }
}
