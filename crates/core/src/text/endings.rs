//! Bad endings: a flow that stops after a dangling word, as in "a man with" or "of a man".

use serde::{Deserialize, Serialize};

use super::Direction;

/// The words that the CBTrans authors trim from the end of either flow.
pub const TRIMMED: [&str; 5] = ["with", "in", "on", "of", "and"];

/// The further last words that their toolkit counts as bad. These may well open a caption.
const BAD_LAST_WORDS: [&str; 13] =
    ["a", "an", "the", "for", "at", "before", "after", "upon", "near", "to", "is", "are", "am"];

/// The words that a flow should not stop after. Rates always count these.
pub fn dangling_words(direction: Direction) -> impl Iterator<Item = &'static str> {
    TRIMMED
        .into_iter()
        .chain(BAD_LAST_WORDS.into_iter().filter(move |_| direction == Direction::L2r))
}

pub fn dangles(direction: Direction, word: &str) -> bool {
    dangling_words(direction).any(|listed| listed == word)
}

/// Whether a caption, in reading order, dangles where a flow of `direction` stops.
pub fn is_bad_for(direction: Direction, caption: &str) -> bool {
    let mut words = caption.split_whitespace();
    let last = if direction == Direction::L2r { words.next_back() } else { words.next() };
    last.is_some_and(|word| dangles(direction, word))
}

/// What R2L writes in front of a dangling word when it may not stop there.
const FILLERS: [&str; 12] =
    ["a", "an", "the", "is", "are", "up", "out", "top", "front", "close", "sitting", "standing"];

/// Whether a caption opens with a dangling word behind a filler, as in "is of a man". The usual
/// count misses these, so blocking would seem to cure every caption.
pub fn opens_with_fragment(caption: &str) -> bool {
    let mut words = caption.split_whitespace();
    words.next().is_some_and(|first| FILLERS.contains(&first))
        && words.next().is_some_and(|second| TRIMMED.contains(&second))
}

/// Whether a caption dangles at either end.
pub fn is_bad(caption: &str) -> bool {
    is_bad_for(Direction::L2r, caption) || is_bad_for(Direction::R2l, caption)
}

/// For each direction, the user's list of words that a flow must not stop after. Without a list,
/// trimming uses [`TRIMMED`], and blocking uses [`dangling_words`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WordLists(pub [Option<Vec<String>>; 2]);

impl WordLists {
    fn listed(&self, direction: Direction, word: &str) -> Option<bool> {
        Some(self.0[direction as usize].as_ref()?.iter().any(|listed| listed == word))
    }

    pub fn blocks(&self, direction: Direction, word: &str) -> bool {
        self.listed(direction, word).unwrap_or_else(|| dangles(direction, word))
    }

    /// The words that blocking does not let a flow of `direction` stop after, each once.
    pub fn blocked(&self, direction: Direction) -> Vec<&str> {
        let mut words: Vec<&str> = match &self.0[direction as usize] {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => dangling_words(direction).map(|word| word as &str).collect(),
        };
        words.sort_unstable();
        words.dedup();
        words
    }

    /// The authors' fix, on words in generation order. A sentence of listed words is left alone.
    pub fn trim<'a>(&self, direction: Direction, words: &'a [String]) -> &'a [String] {
        let goes = |word: &str| self.listed(direction, word).unwrap_or(TRIMMED.contains(&word));
        words.iter().rposition(|word| !goes(word)).map_or(words, |last| &words[..=last])
    }

    /// Reads a list as people type it: words between commas or spaces, in any case.
    pub fn parse(text: &str) -> Vec<String> {
        super::plain_words(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_article_may_open_a_caption_but_not_close_it() {
        assert!(!is_bad("a dog") && !is_bad(""));
        assert!(is_bad("of a dog") && is_bad("a dog on a"));
    }

    #[test]
    fn trimming_repeats_but_never_empties_a_sentence() {
        let (words, usual) = (["dog", "a", "of", "and"].map(String::from), WordLists::default());
        assert_eq!(usual.trim(Direction::L2r, &words), &words[..2]);
        assert_eq!(usual.trim(Direction::L2r, &words[2..]), &words[2..]);

        let edited = WordLists([Some(WordLists::parse("And, of a")), None]);
        assert_eq!(edited.trim(Direction::L2r, &words), &words[..1]);
        assert_eq!(edited.trim(Direction::R2l, &words), &words[..2]);
        assert!(!edited.blocks(Direction::L2r, "with") && edited.blocks(Direction::R2l, "with"));
    }
}
