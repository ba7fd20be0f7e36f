//! Content words, which carry a caption's meaning, and repeats of them.

/// English words that a good caption may well have twice: articles, prepositions, conjunctions,
/// pronouns and auxiliary verbs. It is sorted.
const FUNCTION_WORDS: &[&str] = &[
    "a", "an", "and", "another", "are", "as", "at", "be", "been", "being", "but", "by", "down",
    "each", "for", "from", "had", "has", "have", "he", "her", "him", "his", "in", "into", "is",
    "it", "its", "near", "next", "of", "off", "on", "one", "onto", "or", "other", "out", "over",
    "s", "she", "some", "that", "the", "their", "them", "there", "these", "they", "this", "to",
    "under", "up", "was", "were", "which", "while", "who", "with",
];

pub fn is_content_word(word: &str) -> bool {
    FUNCTION_WORDS.binary_search(&word).is_err()
}

/// Whether the word at `index` is a content word that stands before it too.
pub fn is_repeat<W: AsRef<str> + PartialEq>(words: &[W], index: usize) -> bool {
    is_content_word(words[index].as_ref()) && words[..index].contains(&words[index])
}

/// Whether a sentence has some content word twice.
pub fn has_repeat<W: AsRef<str> + PartialEq>(words: &[W]) -> bool {
    (0..words.len()).any(|index| is_repeat(words, index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_content_word_counts_as_a_repeat() {
        assert!(FUNCTION_WORDS.is_sorted());
        let repeats = |text: &str| has_repeat(&Vec::from_iter(text.split(' ')));
        assert!(repeats("a bridge over a bridge"));
        assert!(!repeats("a cup of tea on top of a table and a chair and a lamp"));
    }
}
