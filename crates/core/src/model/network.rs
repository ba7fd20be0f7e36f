//! The traits that a family of captioners implements: [`NetworkConfig`] for what is known before
//! any weight is loaded, [`Network`] for decoding, and [`Trainable`] if it can also be trained.
//!
//! Decoding and training reach them through [`super::Model`], and go by a family's [`Capabilities`]
//! and its vocabulary, never by its name. Nothing here says how an image reaches the decoder: a
//! [`Memory`] may be read by cross-attention, or be the start of its key-value cache.

use std::ops::Range;

use boustro_ops::Tensor;

use super::{
    DecoderInput, DecoderOutput, MaskedSentence, ModelCard, Pass, Session, Tensors,
    parameters::Parameters,
};
use crate::{Error, Regions, Result};

/// A family's own settings, taken from the stored [`super::Architecture`].
pub(super) trait NetworkConfig {
    /// Refuses settings that are each in range but do not fit together.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// The family and its main sizes, such as "CBLSTM, width 256".
    fn describe(&self) -> String;

    fn capabilities(&self) -> Capabilities;

    /// For features of `feature_width` and a vocabulary of `vocabulary_size` tokens.
    fn size(&self, feature_width: usize, vocabulary_size: usize) -> NetworkSize;

    /// Creates the layers, which take their tensors from `parameters` by name.
    fn build(&self, card: &ModelCard, parameters: &Parameters<'_>) -> Result<Box<dyn Network>>;

    /// Changes the random tensors of an untrained model, where independent draws are not enough.
    fn adjust_initial_tensors(&self, _tensors: &mut Tensors) -> Result<()> {
        Ok(())
    }
}

/// The ways in which families differ, as far as decoding and training are concerned.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// The number of decoder layers that attend to the regions.
    pub attention_layers: usize,
    /// The number of heads in each of those layers.
    pub attention_heads: usize,
    /// The beam size that the family's paper uses.
    pub default_beam: usize,
    /// In greedy decoding and sampling, whether a flow that has ended emits only end tokens.
    /// Otherwise it goes on generating words, which its partner reads.
    pub pads_after_end: bool,
    /// Whether [`Trainable::forward`] fills in [`DecoderOutput::saved_attention`].
    pub saves_attention: bool,
    /// Whether the hidden state is carried from step to step, and so changes little in one.
    pub is_recurrent: bool,
    /// Whether [`Network::teacher`] returns one.
    pub has_teacher: bool,
    /// If the network takes one feature vector for an image: how many regions it expands that to.
    pub pseudo_regions: Option<usize>,
}

/// Counts of floats, from which the peak memory of training is estimated.
pub struct NetworkSize {
    /// The elements of all weight matrices. Biases and norms add less than 1%.
    pub weights: f64,
    /// The activations kept for the backward pass for each token, without the logits.
    pub activations_per_token: usize,
    /// The same for each region, without its input features.
    pub activations_per_region: usize,
}

/// A captioning network with its weights. This is all that decoding needs.
pub(super) trait Network: Send + Sync {
    /// Runs the encoder: everything about the images that does not depend on the words.
    fn encode(&self, images: &[Regions]) -> Result<Memory>;

    /// Starts step-by-step decoding. `expected_rows` is a hint for the size of a key-value cache.
    fn session<'a>(&'a self, memory: &'a Memory, expected_rows: usize) -> Box<dyn Session + 'a>;

    /// The tokens that give the network this instruction, for [`Memory::prompt`].
    fn prompt(&self, _instruction: &str) -> Result<Vec<u32>> {
        Err(Error::new("this model takes no prompt", "Use a pretrained one, such as smolvlm-256m"))
    }

    /// The masked decoder that calibrates this network in training, if it has one.
    fn teacher(&self) -> Option<&dyn MaskedDecoder> {
        None
    }

    fn trainable(&self) -> Option<&dyn Trainable> {
        None
    }
}

/// The passes that training differentiates. `pass` holds their dropout rates and random state.
pub(super) trait Trainable {
    /// [`Network::encode`], with dropout.
    fn encode_for_training(&self, images: &[Regions], pass: &mut Pass) -> Result<Memory>;

    /// Runs the decoder over all positions of given sentences (teacher forcing).
    fn forward(
        &self,
        memory: &Memory,
        inputs: &[DecoderInput],
        pass: &mut Pass,
    ) -> Result<DecoderOutput>;
}

/// A decoder that predicts the masked tokens of a sentence from all the others, as BERT does.
pub(super) trait MaskedDecoder {
    /// Encodes `images` for this decoder. With a shared encoder it reuses the `student`'s output.
    fn encode(&self, images: &[Regions], student: &Memory, pass: &mut Pass) -> Result<Memory>;

    /// Returns one output row for each masked token. There must be at least one.
    fn predict_masked(
        &self,
        memory: &Memory,
        sentences: &[MaskedSentence],
        pass: &mut Pass,
    ) -> Result<DecoderOutput>;
}

/// The encoder's output for a batch of images, which the decoder attends to.
#[derive(Clone)]
pub struct Memory {
    /// `[all regions, d]` in a transformer. In CBLSTM, the global features, `[images, d]`.
    pub(super) encoded: Tensor,
    /// The regions' keys and values in each decoder layer: `[all regions, key + value]`.
    pub(super) keys_values: Vec<Tensor>,
    /// For each image, the rows of its regions.
    pub(super) rows: Vec<Range<usize>>,
    /// The tokens that a pretrained decoder reads after the image and before the start token.
    #[cfg_attr(
        target_arch = "wasm32",
        expect(dead_code, reason = "a browser runs no such decoder")
    )]
    pub(super) prompt: Vec<u32>,
}
