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

/// Whether `word` is not a function word, ignoring case and the punctuation around it. A piece that
/// continues a word is never a content word.
pub fn is_content_word(word: &str) -> bool {
    let bare = word.trim_matches(|it: char| it.is_ascii_punctuation() || it.is_whitespace());
    let lower_case = || bare.bytes().map(|byte| byte.to_ascii_lowercase());
    !bare.is_empty()
        && !word.starts_with(super::JOINER)
        && FUNCTION_WORDS.binary_search_by(|listed| listed.bytes().cmp(lower_case())).is_err()
}

/// Whether the word at `index` is a content word that also occurs earlier in `words`.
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
        assert!(!is_content_word("The") && !is_content_word("it.") && is_content_word("Rex,"));
        assert!(repeats("a bridge over a bridge"));
        assert!(!repeats("a cup of tea on top of a table and a chair and a lamp"));
    }
}
