//! The word-by-word difference between two captions.

use boustro_core::text::plain_words;
pub use similar::ChangeTag;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The words of both in order, each marked as common, only in `before`, or only in `after`.
/// Capitals and punctuation make no difference, as in scoring. A common word is spelt as in `after`.
pub fn words<'a>(before: &'a str, after: &'a str) -> Vec<(ChangeTag, &'a str)> {
    let [(old, old_keys), (new, new_keys)] = [before, after].map(split);
    let mut words = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            words.extend(new[new_range].iter().map(|&word| (ChangeTag::Equal, word)));
        } else {
            words.extend(old[old_range].iter().map(|&word| (ChangeTag::Delete, word)));
            words.extend(new[new_range].iter().map(|&word| (ChangeTag::Insert, word)));
        }
    }
    words
}

/// The words as they are spelt, and as they are compared. Bare punctuation is dropped.
fn split(text: &str) -> (Vec<&str>, Vec<String>) {
    let keyed = text.split_whitespace().map(|word| (word, plain_words(word).collect::<String>()));
    keyed.filter(|(_, key)| !key.is_empty()).unzip()
}

#[cfg(test)]
mod tests {
    use super::{ChangeTag::*, words};

    #[test]
    fn capitals_and_full_stops_are_no_change() {
        assert_eq!(words("A dog .", "a Dog."), [(Equal, "a"), (Equal, "Dog.")]);
    }

    #[test]
    fn a_replaced_word_is_a_deletion_and_an_insertion() {
        let expected = [(Equal, "a"), (Delete, "dog"), (Insert, "cat"), (Equal, "sits")];
        assert_eq!(words("a dog sits", "a cat sits"), expected);
    }
}
