//! The special tokens of other tokenisers, such as `<s>` and `<pad>`, which are often left in
//! captions by mistake.

use std::borrow::Cow;

use super::{plain_words, vocabulary::UNKNOWN_WORD};

/// The names of the special tokens, without their brackets.
const NAMES: [&str; 15] = [
    "s",
    "pad",
    "bos",
    "eos",
    "sos",
    "start",
    "end",
    "cls",
    "sep",
    "mask",
    "unk",
    "image",
    "l2r",
    "r2l",
    "end_of_turn",
];

/// The length of the special token that `text` starts with: `<s>`, `</s>`, `[PAD]` or `<|im_end|>`.
fn length_at(text: &str) -> Option<usize> {
    let close = if text.starts_with('<') { '>' } else { ']' };
    let (inner, _) = text.strip_prefix(['<', '['])?.split_once(close)?;
    let name = inner.trim_start_matches('/');
    let is_listed = NAMES.iter().any(|known| name.eq_ignore_ascii_case(known));
    let is_special = match close {
        '>' => is_listed || inner.starts_with('|') && inner.ends_with('|') && !inner.contains(' '),
        _ => is_listed && name.len() > 1 && !name.contains(char::is_lowercase),
    };
    is_special.then_some(inner.len() + 2)
}

/// The pieces of a text, each with the special token that follows it. The last has none.
fn pieces(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let mut starts = text.match_indices(['<', '[']).map(|(start, _)| start);
        let Some((start, length)) = starts.find_map(|at| Some((at, length_at(&text[at..])?)))
        else {
            return Some((text, ""));
        };
        rest = Some(&text[start + length..]);
        Some((&text[..start], &text[start..start + length]))
    })
}

/// The text with a space in place of each special token.
pub fn removed(text: &str) -> Cow<'_, str> {
    match pieces(text).count() {
        1 => text.into(),
        _ => Vec::from_iter(pieces(text).map(|(piece, _)| piece)).join(" ").into(),
    }
}

/// What a model learns for a token: itself, `UNK` for `<unk>`, and nothing for another special one.
pub fn as_word(token: &str) -> Option<&str> {
    match length_at(token) {
        Some(length) if length == token.len() => {
            token[1..length - 1].eq_ignore_ascii_case("unk").then_some(UNKNOWN_WORD)
        }
        _ => Some(token).filter(|token| !token.is_empty()),
    }
}

/// [`plain_words`], with each special token treated as in [`as_word`].
pub fn training_words(caption: &str) -> impl Iterator<Item = String> {
    pieces(caption)
        .flat_map(|(piece, token)| plain_words(piece).chain(as_word(token).map(String::from)))
}

#[cfg(test)]
mod tests {
    use crate::data::Reference;

    #[test]
    fn special_tokens_are_not_trained_as_words() {
        let words = |reference: Reference| Vec::from_iter(reference.words()).join(" ");
        for (caption, expected) in [
            ("<s>A dog's pad</s><pad><pad>", "a dogs pad"),
            ("[CLS] a <unk> dog [SEP] [PAD]", "a UNK dog"),
            ("<START> a dog<|endoftext|>", "a dog"),
            ("a sign: 1 < 2, [end] of <road>", "a sign 1 2 end of road"),
        ] {
            assert_eq!(words(Reference::untokenised(caption).unwrap()), expected);
        }
        assert_eq!(words(Reference::new("", &["<start>", "a", "dog", "<end>"]).unwrap()), "a dog");
    }
}
