//! The interface for step-by-step decoding, which beam search and sampling use with every family.

use boustro_ops::Tensor;

use super::{AttentionMaps, Coupling};
use crate::Result;

/// The state that a network keeps between decoding steps, such as a key-value cache. One session
/// serves a whole batch of searches.
pub trait Session {
    /// Predicts the next token of every prefix. Each prefix is a start token, or extends a prefix
    /// of the previous call by one token. Only a recurrent network depends on that.
    fn step(&mut self, inputs: &[StepInput<'_>], with_attention: bool) -> Result<StepOutput>;
}

/// One hypothesis of each flow. They are each other's partners in this step.
pub struct StepInput<'a> {
    /// Identifies the search, which keeps to one image and coupling. Cached state is shared only
    /// within a search.
    pub search: usize,
    /// The index of the image in the [`super::Memory`].
    pub image: usize,
    pub coupling: Coupling,
    /// For each flow, the start token and the tokens so far. All have the same length.
    pub prefixes: Vec<&'a [u32]>,
}

/// The predictions of one step. There is a row for each prefix: by input, and then by flow.
pub struct StepOutput {
    /// `[rows, vocabulary]`
    pub log_probabilities: Tensor,
    /// Only if attention was asked for.
    pub attention: Option<AttentionMaps>,
}
