//! Pieces: tokens that are parts of words, and how they join.
//!
//! A pretrained model writes "giraffe." as `gir`, `affe` and `.`, and each piece that continues a
//! word starts with [`JOINER`]. In the CBTrans authors' byte-pair encoding, a piece that the next
//! one continues ends in `@@` instead. For other models every piece is a word.

use std::ops::Range;

/// Unicode's word joiner, which is invisible.
pub const JOINER: char = '\u{2060}';

/// The words of `pieces`, which are in reading order, each with the range of its pieces. A piece of
/// white space belongs to the word after it.
pub fn join_pieces(pieces: &[impl AsRef<str>]) -> Vec<(String, Range<usize>)> {
    let mut words: Vec<(String, Range<usize>)> = Vec::new();
    let mut is_open = false;
    for (index, piece) in pieces.iter().map(AsRef::as_ref).enumerate() {
        let continuation = piece.strip_prefix(JOINER);
        let unfinished = piece.strip_suffix("@@").filter(|stem| !stem.is_empty());
        let text = continuation.or(unfinished).unwrap_or(piece).trim().trim_end_matches(JOINER);
        match words.last_mut() {
            Some((word, range)) if range.end == index && (is_open || continuation.is_some()) => {
                word.push_str(text);
                range.end += 1;
            }
            _ if text.is_empty() => {}
            last => {
                let start = last.map_or(0, |(_, range)| range.end);
                words.push((text.to_owned(), start..index + 1));
            }
        }
        is_open = continuation.is_none() && unfinished.is_some();
    }
    words
}

/// A piece as it is labelled on its own: `-affe` for the rest of a word, and a sign for white space.
pub fn shown_piece(piece: &str) -> String {
    match piece.strip_prefix(JOINER) {
        Some(rest) if rest.is_empty() || rest.starts_with(char::is_alphanumeric) => {
            format!("-{rest}")
        }
        Some(punctuation) => punctuation.to_owned(),
        None if piece.contains('\n') => "¶".to_owned(),
        None if piece.trim().is_empty() => "_".to_owned(),
        None => piece.to_owned(),
    }
}

/// Whether the piece `next` would start another sentence after the word `last`. A full stop after a
/// capitalised word may close an abbreviation, as in "St. Louis".
pub fn starts_sentence(last: &str, next: &str) -> bool {
    last.ends_with(['.', '!', '?'])
        && last.starts_with(char::is_lowercase)
        && next.starts_with(|first: char| first.is_uppercase() || first == '\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(pieces: &str) -> Vec<(String, Range<usize>)> {
        join_pieces(&Vec::from_iter(pieces.replace('+', "\u{2060}").split('|')))
    }

    #[test]
    fn a_sentence_starts_after_a_full_stop_but_not_in_a_name_or_a_number() {
        assert!(starts_sentence("ground.", "In") && starts_sentence("sky!", "\n"));
        for (last, next) in [("St.", "Louis"), ("v2.", "\u{2060}5"), ("etc.", "on"), ("in", "Rome")]
        {
            assert!(!starts_sentence(last, next), "{last} {next}");
        }
    }

    #[test]
    fn pieces_join_into_words_under_either_mark() {
        let expected = |words: &[(&str, Range<usize>)]| {
            Vec::from_iter(words.iter().map(|(word, range)| (word.to_string(), range.clone())))
        };
        assert_eq!(joined("a|gir|+affe|+."), expected(&[("a", 0..1), ("giraffe.", 1..4)]));
        assert_eq!(
            joined("a|gir@@|affe|b@@"),
            expected(&[("a", 0..1), ("giraffe", 1..3), ("b", 3..4)])
        );
        assert_eq!(
            joined("+A| |+4|+2|\n|+B|\n"),
            expected(&[("A", 0..1), ("42", 1..4), ("B", 4..6)])
        );
        assert_eq!(joined("a|+@@|@@|b+"), expected(&[("a@@", 0..2), ("@@", 2..3), ("b", 3..4)]));
    }
}
