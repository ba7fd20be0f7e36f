//! The inputs and outputs of teacher forcing, where the decoder is given whole sentences and
//! predicts all of their positions in one pass.

use boustro_ops::Tensor;

use super::{Coupling, ModelCard, transformer::SavedAttention};

/// One training example: an image, and a caption for each flow of the model.
pub struct Pair {
    /// The index of the image in the [`super::Memory`].
    pub image: usize,
    /// For each flow, the words in generation order, without start token or EOS.
    pub sentences: Vec<Vec<u32>>,
    pub coupling: Coupling,
}

/// The decoder's input tokens and targets for one image. Coupled flows have inputs of equal length.
pub struct DecoderInput {
    pub image: usize,
    pub coupling: Coupling,
    pub flows: Vec<FlowInput>,
}

/// One flow's part of a [`DecoderInput`].
pub struct FlowInput {
    /// The start token, the words, and any padding.
    pub tokens: Vec<u32>,
    /// This flow attends only to the first `visible` tokens, both its own and its partner's.
    pub visible: usize,
    /// The positions that need an output, each with the token that it should predict.
    pub targets: Vec<(usize, u32)>,
}

/// The input of a masked decoder. Its row `t` predicts `tokens[t]`, as the student's row `t` does.
pub struct MaskedSentence {
    pub image: usize,
    /// The words and the EOS.
    pub tokens: Vec<u32>,
    /// For each token, whether it is replaced by the mask token and predicted.
    pub masked: Vec<bool>,
}

impl Pair {
    /// Puts the start token before each sentence. If the flows are coupled, the shorter one is
    /// padded with EOS, because the longer one attends to those positions.
    pub fn decoder_input(&self, card: &ModelCard) -> DecoderInput {
        let longest = self.sentences.iter().map(Vec::len).max().unwrap_or(0);
        let end = card.vocabulary.end();
        let flow_input = |(flow, words): (usize, &Vec<u32>)| {
            let mut tokens = [&[card.start_token(flow)], &words[..]].concat();
            if self.coupling.lambda != 0.0 {
                tokens.resize(longest + 1, end);
            }
            let targets = words.iter().copied().chain([end]).enumerate().collect();
            FlowInput { tokens, visible: words.len() + 1, targets }
        };
        let flows = self.sentences.iter().enumerate().map(flow_input).collect();
        DecoderInput { image: self.image, coupling: self.coupling, flows }
    }
}

impl DecoderInput {
    pub(super) fn is_coupled(&self) -> bool {
        self.flows.len() == 2 && self.coupling.lambda != 0.0
    }
}

/// The decoder's predictions. There is a row for each target: by input, then flow, then position.
pub struct DecoderOutput {
    /// `[targets, vocabulary]`
    pub logits: Tensor,
    /// The hidden states from which the logits were computed: `[targets, width]`.
    pub states: Tensor,
    /// The token that each row should predict.
    pub targets: Vec<u32>,
    /// The image of each row.
    pub images: Vec<usize>,
    /// Queries and keys for recomputing attention maps, if the network saves them.
    pub(super) saved_attention: Option<SavedAttention>,
}

/// The `targets` and `images` of the [`DecoderOutput`] for `inputs`.
pub(super) fn targets_of(inputs: &[DecoderInput]) -> (Vec<u32>, Vec<usize>) {
    let each = inputs.iter().flat_map(|input| {
        let targets = input.flows.iter().flat_map(|flow| &flow.targets);
        targets.map(|&(_, token)| (token, input.image))
    });
    each.unzip()
}
