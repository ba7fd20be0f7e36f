//! FutureCap's word confidence: which words of a sentence its student gives a low probability, and
//! what its teacher (the masked decoder) predicts when they are masked.

mod pilot;
mod refill;
mod sentence;
mod strategy;
#[cfg(test)]
mod tests;

pub use pilot::{BIN_NAMES, FlowStatistics, Pilot};
pub use refill::Round;
pub use sentence::{Masking, SentenceConfidence, Word, WordPrediction};
pub use strategy::{Strategy, TargetScore, score_targets};

/// FutureCap's ε: a word with at most this probability is *unconfident*.
pub const DEFAULT_THRESHOLD: f32 = 0.2;
