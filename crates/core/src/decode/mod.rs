//! Decoding: beam search and sampling, the same for every model and ensemble. A search can record
//! each of its steps as a [`Trace`].

mod alternatives;
mod bans;
mod beam;
mod captioner;
mod device_choice;
#[cfg(test)]
mod device_tests;
mod edits;
mod evidence;
mod options;
mod pattern;
mod predictions;
#[cfg(test)]
mod pretrained_tests;
mod rescore;
mod rollout;
mod saved;
mod scoring;
mod search;
mod standing;
#[cfg(test)]
mod tests;
pub mod trace;
#[cfg(test)]
mod word_tests;

pub use alternatives::WordCandidate;
pub use captioner::{Captioner, Encoded, Ensemble, Job, StepWatcher};
pub use device_choice::{Searches, model_for, open_model, open_models};
pub use edits::{Edits, with_zeros_at};
pub use evidence::EvidenceEstimate;
pub use options::{DecodeOptions, Endings, LengthPenalty};
pub use pattern::Pattern;
pub use rescore::Rescored;
pub use rollout::{Rollout, Sampling, complete_alone};
pub use scoring::{DOUBT_THRESHOLD, is_doubted, least_confidence};
pub use standing::{Standing, Verdict};
pub use trace::{Caption, Sentence, Trace};
