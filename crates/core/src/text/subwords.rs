//! The tokeniser of a pretrained model, whose tokens are [pieces](super::pieces) of words.

use std::fmt;

use super::JOINER;
use crate::Result;

/// Turns text into tokens and back. No text ever becomes a special token.
pub trait Tokeniser: Send + Sync {
    fn encode(&self, text: &str) -> Result<Vec<u32>>;
    fn decode(&self, tokens: &[u32]) -> String;
}

/// What a [`super::Vocabulary`] of pieces has besides its table.
pub struct Subwords {
    pub tokeniser: Box<dyn Tokeniser>,
    /// The last token of the chat template, after which the model writes.
    pub start: u32,
    pub end: u32,
    /// The special tokens other than `end`, sorted.
    pub special: Vec<u32>,
}

impl Subwords {
    /// The piece for a token's text, in which a leading space starts a word.
    pub fn piece(text: &str) -> String {
        match text.strip_prefix(' ') {
            _ if text.starts_with(char::is_whitespace) && text.trim().is_empty() => text.to_owned(),
            Some(word) => word.to_owned(),
            None => format!("{JOINER}{text}"),
        }
    }

    /// The inverse of [`Self::piece`].
    pub(super) fn text(piece: &str) -> String {
        match piece.strip_prefix(JOINER) {
            Some(rest) => rest.to_owned(),
            None if piece.trim().is_empty() => piece.to_owned(),
            None => format!(" {piece}"),
        }
    }

    /// Repairs the `pieces` of `tokens` where one character's bytes are spread over several tokens:
    /// the first of those pieces gets the whole character, and the others become empty.
    pub(super) fn join_bytes(&self, tokens: &[u32], pieces: &mut [String]) {
        let is_partial = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
        for start in 0..tokens.len() {
            if !is_partial(&pieces[start]) {
                continue;
            }
            let mut texts = (start + 2..=tokens.len())
                .map(|end| (end, self.tokeniser.decode(&tokens[start..end])));
            if let Some((end, text)) = texts.find(|(_, text)| !is_partial(text)) {
                pieces[start] = Self::piece(&text);
                pieces[start + 1..end].fill(JOINER.to_string());
            }
        }
    }
}

impl fmt::Debug for Subwords {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Subwords").finish_non_exhaustive()
    }
}
