//! Small matchers that the tokeniser's rules are built from. Each matches at the start of a text,
//! and returns the rest.

pub fn one(text: &str, class: impl Fn(char) -> bool) -> Option<&str> {
    text.strip_prefix(class)
}

pub fn one_of<'a>(text: &'a str, characters: &str) -> Option<&'a str> {
    one(text, |character| characters.contains(character))
}

pub fn zero_or_more(text: &str, class: impl Fn(char) -> bool) -> &str {
    text.trim_start_matches(class)
}

pub fn one_or_more(text: &str, class: impl Fn(char) -> bool) -> Option<&str> {
    Some(zero_or_more(one(text, &class)?, class))
}

/// At least `fewest` and at most `most` matches of `step`.
pub fn repeated<'a>(
    mut text: &'a str,
    fewest: usize,
    most: usize,
    step: impl Fn(&'a str) -> Option<&'a str>,
) -> Option<&'a str> {
    for count in 0..most {
        match step(text) {
            Some(rest) => text = rest,
            None => return (count >= fewest).then_some(text),
        }
    }
    Some(text)
}

pub fn digits(text: &str, fewest: usize, most: usize) -> Option<&str> {
    repeated(text, fewest, most, |text| one(text, is_digit))
}

/// `word` in any case. Its `'` stands for any apostrophe.
pub fn literal<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    word.chars().try_fold(text, |text, wanted| {
        one(text, |found| {
            found.eq_ignore_ascii_case(&wanted) || (wanted == '\'' && is_apostrophe(found))
        })
    })
}

/// The longest of some literals.
pub fn any_literal<'a>(text: &'a str, words: &[&str]) -> Option<&'a str> {
    words.iter().filter_map(|word| literal(text, word)).min_by_key(|rest| rest.len())
}

pub fn is_apostrophe(character: char) -> bool {
    matches!(character, '\'' | '’' | '\u{92}')
}

/// Inside a word, people type opening quotes for apostrophes too.
pub fn is_loose_apostrophe(character: char) -> bool {
    is_apostrophe(character) || matches!(character, '`' | '‘' | '‛' | '\u{91}')
}

pub fn is_letter(character: char) -> bool {
    character.is_alphabetic() && !character.is_numeric() && character <= '\u{ffff}'
}

/// An accent, vowel sign, virama or tone mark. The marks that decorate symbols and emoji are not.
pub fn is_word_mark(character: char) -> bool {
    crate::text::characters::is_combining_mark(character)
        && !matches!(character, '\u{20d0}'..='\u{20ff}' | '\u{fe00}'..='\u{fe0f}' | '\u{10000}'..)
}

pub fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
        || matches!(character, '٠'..='٩' | '۰'..='۹' | '०'..='९' | '０'..='９')
}

pub fn is_alphanumeric(character: char) -> bool {
    is_letter(character) || is_digit(character)
}
