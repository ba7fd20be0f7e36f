//! The table between words and token ids.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Direction, JOINER, Subwords};
use crate::{Error, Result};

/// The token that ends a sentence in a vocabulary of words. It also pads the shorter flow of a pair.
pub const EOS: u32 = 0;

pub const EOS_WORD: &str = "<eos>";
pub(super) const UNKNOWN_WORD: &str = "UNK";
const START_WORDS: [&str; 2] = ["<l2r>", "<r2l>"];

/// In a vocabulary of words, id 0 is [`EOS`]; then come the words, `UNK`, and the two start tokens.
/// A pretrained model's has the [pieces](super::pieces) of its own tokeniser, which is not
/// serialised with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Vocabulary {
    words: Vec<String>,
    ids: FxHashMap<String, u32>,
    subwords: Option<Arc<Subwords>>,
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        self.words == other.words
    }
}

impl Vocabulary {
    pub fn of_pieces(mut pieces: Vec<String>, subwords: Subwords) -> Self {
        pieces[subwords.end as usize] = EOS_WORD.to_owned();
        let ids = pieces.iter().cloned().zip(0..).collect();
        Self { words: pieces, ids, subwords: Some(Arc::new(subwords)) }
    }

    /// The tokeniser, if the tokens are pieces of words.
    pub fn subwords(&self) -> Option<&Subwords> {
        self.subwords.as_deref()
    }

    /// The token that ends a sentence.
    pub fn end(&self) -> u32 {
        self.subwords().map_or(EOS, |subwords| subwords.end)
    }

    /// The piece of each of a sentence's `tokens`.
    pub fn pieces(&self, tokens: &[u32]) -> Vec<String> {
        let mut pieces = Vec::from_iter(tokens.iter().map(|&token| self.word(token).to_owned()));
        self.subwords().inspect(|subwords| subwords.join_bytes(tokens, &mut pieces));
        pieces
    }

    /// The tokens whose pieces continue a word with a text that `selects` accepts.
    pub fn continuations(&self, selects: impl Fn(&str) -> bool) -> Vec<u32> {
        let continues = |piece: &String| piece.strip_prefix(JOINER).is_some_and(&selects);
        self.words.iter().zip(0..).filter(|(piece, _)| continues(piece)).map(|it| it.1).collect()
    }

    /// `words` take the ids from 1 on.
    pub fn new(words: impl IntoIterator<Item = String>) -> Self {
        std::iter::once(EOS_WORD.to_owned()).chain(words).collect::<Vec<_>>().into()
    }

    /// Keeps the words that occur at least `min_count` times, in order of first appearance.
    pub fn from_corpus(corpus: impl IntoIterator<Item = String>, min_count: usize) -> Self {
        let (mut words, mut counts) = (Vec::new(), FxHashMap::<String, usize>::default());
        for word in corpus {
            *counts.entry(word).or_insert_with_key(|word| {
                words.push(word.clone());
                0
            }) += 1;
        }
        words.retain(|word| counts[word] >= min_count && !is_special(word));
        let special = [UNKNOWN_WORD, START_WORDS[0], START_WORDS[1]];
        Self::new(words.into_iter().chain(special.map(String::from)))
    }

    /// Appends the words of `other` that are missing here. Every token keeps its id.
    pub fn extended_by(&self, other: &Self) -> Self {
        let is_new = |word: &&String| !self.ids.contains_key(*word) && !is_special(word);
        self.words
            .iter()
            .chain(other.words.iter().filter(is_new))
            .cloned()
            .collect::<Vec<_>>()
            .into()
    }

    /// Whether this is `earlier` with more words after it, as [`Self::extended_by`] makes.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.size() > earlier.size() && self.words.starts_with(&earlier.words)
    }

    /// The number of tokens, special ones included.
    pub fn size(&self) -> usize {
        self.words.len()
    }

    pub fn word(&self, token: u32) -> &str {
        &self.words[token as usize]
    }

    /// The id of `word`, or that of `UNK`.
    pub fn token(&self, word: &str) -> Option<u32> {
        self.ids.get(word).copied().or_else(|| self.unknown())
    }

    /// The tokens for a piece, or for a word as people type it, with any capitals and punctuation. A
    /// vocabulary of words has one, which may be `UNK`, and fails for an unknown word if it has no `UNK`.
    pub fn typed_tokens(&self, typed: &str) -> Result<Vec<u32>> {
        if let Some(subwords) = self.subwords() {
            return subwords.tokeniser.encode(&Subwords::text(typed));
        }
        let known = |word: &str| self.ids.get(word).copied().filter(|&token| self.is_word(token));
        let plain = || known(&plain_words(typed).collect::<String>());
        let unknown =
            || Error::new(format!("the model does not know “{typed}”"), "Use another word");
        Ok(vec![known(typed).or_else(plain).or_else(|| self.unknown()).ok_or_else(unknown)?])
    }

    /// Whether `token` is a word, or the start of one: not the EOS, `UNK` or another special token.
    pub fn is_word(&self, token: u32) -> bool {
        let piece = self.word(token);
        token != self.end()
            && match self.subwords() {
                Some(subwords) => {
                    piece.starts_with(|it: char| it != JOINER && !it.is_whitespace())
                        && subwords.special.binary_search(&token).is_err()
                }
                None => !is_special(piece),
            }
    }

    pub fn unknown(&self) -> Option<u32> {
        self.ids.get(UNKNOWN_WORD).copied().filter(|_| self.subwords.is_none())
    }

    /// The tokens that are only inputs, and never output: the start tokens, or a chat's markers.
    pub fn input_tokens(&self) -> impl Iterator<Item = u32> {
        let starts = START_WORDS.into_iter().filter_map(|word| self.ids.get(word).copied());
        starts.chain(self.subwords().into_iter().flat_map(|it| it.special.iter().copied()))
    }

    /// The first input of a flow. The authors' one-flow models have no start tokens, and use 0.
    pub fn start(&self, direction: Direction) -> u32 {
        let own = || self.ids.get(START_WORDS[direction as usize]).copied().unwrap_or(EOS);
        self.subwords().map_or_else(own, |subwords| subwords.start)
    }
}

fn is_special(word: &str) -> bool {
    [EOS_WORD, UNKNOWN_WORD].contains(&word) || START_WORDS.contains(&word)
}

impl From<Vec<String>> for Vocabulary {
    fn from(words: Vec<String>) -> Self {
        Self { ids: words.iter().cloned().zip(0..).skip(1).collect(), words, subwords: None }
    }
}

impl From<Vocabulary> for Vec<String> {
    fn from(vocabulary: Vocabulary) -> Self {
        vocabulary.words
    }
}

/// The words that a model learns from a raw caption: lower-cased runs of letters and digits.
/// An apostrophe does not split a word, and is left out.
pub fn plain_words(caption: &str) -> impl Iterator<Item = String> {
    const APOSTROPHES: [char; 2] = ['\'', '’'];
    // Outside ASCII, marks and joiners belong to their word, so only known punctuation splits.
    let splits = |c: char| match c.is_ascii() {
        true => !c.is_alphanumeric() && c != '\'',
        false => c.is_whitespace() || "“”‘„«»–—…¿¡、。，！？".contains(c),
    };
    let words = caption.split(splits).map(|word| word.replace(APOSTROPHES, "").to_lowercase());
    words.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_frequent_words_in_order_of_first_appearance() {
        let vocabulary =
            Vocabulary::from_corpus(plain_words("A dog, a CAT; the cat's cat dog."), 2);
        let words = Vec::from(vocabulary.clone());
        assert_eq!(words, ["<eos>", "a", "dog", "cat", "UNK", "<l2r>", "<r2l>"]);
        assert_eq!(vocabulary.token("the"), Some(4));
        assert_eq!(vocabulary.token("<eos>"), Some(4));
        assert_eq!(vocabulary.start(Direction::R2l), 6);
    }

    #[test]
    fn words_of_other_scripts_stay_whole() {
        let words: Vec<_> = plain_words("«Ein Bär» — बिल्ली").collect();
        assert_eq!(words, ["ein", "bär", "बिल्ली"]);
    }
}
