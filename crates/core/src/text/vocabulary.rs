//! The table between words and token ids.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Direction;

/// The token that ends a sentence. It also pads the shorter flow of a pair.
pub const EOS: u32 = 0;

pub const EOS_WORD: &str = "<eos>";
pub(super) const UNKNOWN_WORD: &str = "UNK";
const START_WORDS: [&str; 2] = ["<l2r>", "<r2l>"];

/// Id 0 is [`EOS`]; then come the words, `UNK`, and the two start tokens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Vocabulary {
    words: Vec<String>,
    ids: FxHashMap<String, u32>,
}

impl Vocabulary {
    /// `words` take the ids from 1 on.
    pub fn new(words: impl IntoIterator<Item = String>) -> Self {
        std::iter::once(EOS_WORD.to_owned()).chain(words).collect::<Vec<_>>().into()
    }

    /// Keeps the words that occur at least `min_count` times, in order of first appearance.
    pub fn from_corpus(corpus: impl IntoIterator<Item = String>, min_count: usize) -> Self {
        let mut seen = FxHashMap::<String, (usize, usize)>::default();
        for (position, word) in corpus.into_iter().enumerate() {
            seen.entry(word).or_insert((position, 0)).1 += 1;
        }
        let special = [UNKNOWN_WORD, START_WORDS[0], START_WORDS[1]];
        seen.retain(|word, (_, count)| *count >= min_count && !is_special(word));
        let mut kept: Vec<_> = seen.into_iter().collect();
        kept.sort_by_key(|(_, (first, _))| *first);
        Self::new(kept.into_iter().map(|(word, _)| word).chain(special.map(String::from)))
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

    /// The token for a word as people type it, with any capitals and punctuation, or else `UNK`.
    pub fn typed_token(&self, typed: &str) -> Option<u32> {
        let known = |word: &str| self.ids.get(word).copied().filter(|&token| self.is_word(token));
        let plain = || known(&plain_words(typed).collect::<String>());
        known(typed).or_else(plain).or_else(|| self.unknown())
    }

    /// Whether `token` is neither the EOS, `UNK` nor a start token.
    pub fn is_word(&self, token: u32) -> bool {
        token != EOS && !is_special(self.word(token))
    }

    pub fn unknown(&self) -> Option<u32> {
        self.ids.get(UNKNOWN_WORD).copied()
    }

    /// Those of the two start tokens that the vocabulary has. They are inputs, and never output.
    pub fn start_tokens(&self) -> impl Iterator<Item = u32> {
        START_WORDS.into_iter().filter_map(|word| self.ids.get(word).copied())
    }

    /// The first input of a flow. The authors' one-flow models have no start tokens, and use 0.
    pub fn start(&self, direction: Direction) -> u32 {
        self.ids.get(START_WORDS[direction as usize]).copied().unwrap_or(EOS)
    }
}

fn is_special(word: &str) -> bool {
    [EOS_WORD, UNKNOWN_WORD].contains(&word) || START_WORDS.contains(&word)
}

impl From<Vec<String>> for Vocabulary {
    fn from(words: Vec<String>) -> Self {
        Self { ids: words.iter().cloned().zip(0..).skip(1).collect(), words }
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
