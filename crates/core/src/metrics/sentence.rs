//! A tokenised caption as integer keys and n-gram counts, which BLEU, ROUGE-L and CIDEr-D all work
//! on.
//!
//! A word or an n-gram is known by a 64-bit hash, so threads share no vocabulary and unseen words
//! need no special case. Among ten million n-grams, the chance that any two collide is 3·10⁻⁶.

use std::hash::{DefaultHasher, Hasher};

use super::ORDERS;

pub type Key = u64;

pub struct Sentence {
    words: Box<[Key]>,
    /// Only where they differ from the words.
    tokens: Option<Box<[Key]>>,
}

/// The distinct n-grams of a sentence and how often each occurs.
pub struct Grams {
    /// In words.
    pub length: usize,
    /// For n = 1 to 4, sorted by key.
    pub counts: [Vec<(Key, u32)>; ORDERS],
}

impl Sentence {
    /// Takes tokenised text.
    pub fn new(text: &str) -> Self {
        let differ = text.is_empty() || text.contains('\u{a0}');
        Self {
            words: text.split_whitespace().map(word_key).collect(),
            tokens: differ.then(|| text.split(' ').map(word_key).collect()),
        }
    }

    pub fn from_keys(words: impl IntoIterator<Item = Key>) -> Self {
        Self { words: words.into_iter().collect(), tokens: None }
    }

    /// What ROUGE-L compares. pycocoevalcap splits only at plain spaces there, so "1 1/2", whose
    /// space does not break, is one token, and so is an empty caption.
    pub fn tokens(&self) -> &[Key] {
        self.tokens.as_ref().unwrap_or(&self.words)
    }

    /// The key of each run of `order + 1` words.
    pub fn keys(&self, order: usize) -> impl Iterator<Item = Key> {
        let extend = |key: Key, word: &Key| {
            let product = u128::from(key) * 0x9e37_79b9_7f4a_7c15;
            (product >> 64) as Key ^ product as Key ^ word
        };
        self.words.windows(order + 1).map(move |words| words.iter().fold(0, extend))
    }

    pub fn grams(&self) -> Grams {
        let counts = std::array::from_fn(|order| {
            let mut counts: Vec<_> = self.keys(order).map(|key| (key, 1)).collect();
            counts.sort_unstable();
            counts.dedup_by(|next, kept| {
                kept.1 += u32::from(next.0 == kept.0);
                next.0 == kept.0
            });
            counts
        });
        Grams { length: self.words.len(), counts }
    }
}

impl Grams {
    pub fn count(&self, order: usize, key: Key) -> u32 {
        let counts = &self.counts[order];
        counts.binary_search_by_key(&key, |&(key, _)| key).map_or(0, |index| counts[index].1)
    }
}

pub fn word_key(word: impl AsRef<[u8]>) -> Key {
    let mut hasher = DefaultHasher::new();
    hasher.write(word.as_ref());
    hasher.finish()
}
