//! The tokens that a hypothesis may not write next, because they would spell a banned word.
//!
//! With a vocabulary of words that is one token for each. A model that writes pieces could spell
//! "dog" as `dog`, `Dog` or `do` and `g`, so each token that would complete the word is banned.

use crate::{
    Error, Result,
    text::{EOS_WORD, JOINER, Vocabulary, join_pieces},
};

#[derive(Default)]
pub struct Bans {
    always: Vec<u32>,
    /// The start of a banned word in lower case, and a token that would complete it.
    completions: Vec<(String, u32)>,
}

impl Bans {
    pub fn new(vocabulary: &Vocabulary, words: &[String]) -> Result<Self> {
        let mut bans = Self::default();
        for word in words {
            match vocabulary.subwords() {
                Some(_) if word != EOS_WORD => bans.add_spellings(vocabulary, word),
                _ => bans.always.push(exact_token(vocabulary, word)?),
            }
        }
        Ok(bans)
    }

    /// Capitals do not matter, and nor does the punctuation around a word.
    fn add_spellings(&mut self, vocabulary: &Vocabulary, typed: &str) {
        let bare = typed.trim_matches(|it: char| !it.is_alphanumeric());
        let word = if bare.is_empty() { typed.trim_matches(JOINER) } else { bare }.to_lowercase();
        for token in 0..vocabulary.size() as u32 {
            let piece = vocabulary.word(token).to_lowercase();
            match piece.strip_prefix(JOINER).map(|rest| word.strip_suffix(rest)) {
                None if piece == word => self.always.push(token),
                Some(Some("")) if bare.is_empty() => self.always.push(token),
                Some(Some(start)) => self.completions.push((start.to_owned(), token)),
                _ => {}
            }
        }
    }

    /// The tokens that may not follow those `written`.
    pub fn after(&self, vocabulary: &Vocabulary, written: &[u32]) -> Vec<u32> {
        let mut banned = self.always.clone();
        if self.completions.is_empty() {
            return banned;
        }
        let last = join_pieces(&vocabulary.pieces(written)).pop();
        let open = last.filter(|(_, pieces)| pieces.end == written.len());
        let open = open.map_or(String::new(), |(word, _)| word.to_lowercase());
        let is_begun = |start: &str| {
            open.strip_suffix(start).is_some_and(|before| !before.ends_with(char::is_alphanumeric))
        };
        banned.extend(self.completions.iter().filter(|(start, _)| is_begun(start)).map(|it| it.1));
        banned
    }
}

/// The token that is spelt exactly as `word`. An unknown word is an error, and not `UNK`.
pub fn exact_token(vocabulary: &Vocabulary, word: &str) -> Result<u32> {
    match vocabulary.token(word) {
        _ if word == EOS_WORD => Ok(vocabulary.end()),
        Some(token) if vocabulary.word(token) == word => Ok(token),
        _ => Err(Error::new(format!("the model does not know “{word}”"), "Use another word")),
    }
}
