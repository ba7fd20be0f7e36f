//! Tests of the Penn Treebank tokeniser against the output of Stanford's.

use proptest::prelude::*;

use super::{tokenize, tokenize_before};

/// Each result is what pycocoevalcap 1.2 gives.
#[test]
fn captions_split_as_in_the_reference_tokeniser() {
    for (caption, tokens) in [
        ("A man's dog  doesn't sit.\n", "a man 's dog does n't sit"),
        ("The boys' \"one-way\" sign; 'no parking'.", "the boys one-way sign no parking"),
        ("red,white and/or blue--maybe...", "red white and/or blue maybe"),
        ("Main St. at 9:00pm (or 5 o'clock)!!", "main st. at 9:00 pm -lrb- or 5 o'clock -rrb- !!"),
        ("You cannot pay $2.50 for 1 1/2 M&Ms", "you can not pay $ 2.50 for 1\u{a0}1/2 m&m s"),
        ("A café’s “menu” — in the U.S.", "a café 's menu in the u.s."),
        ("a <unk> on a\ntable.and", "a <unk> on a table.and"),
        ("a -lrb- b -RRB- c-lrb-d", "a -lrb- b -rrb- c-lrb-d"),
        ("বাচ্চা புல்வெளி สีน้ำตาล שָׁלוֹם", "বাচ্চা புல்வெளி สีน้ำตาล שָׁלוֹם"),
        (" . ", ""),
    ] {
        assert_eq!(tokenize(caption), tokens, "{caption}");
    }
}

/// pycocoevalcap cuts these words at their marks, and drops the marks.
#[test]
fn marks_stay_inside_words_in_scripts_that_the_reference_tokeniser_does_not_know() {
    for word in ["ಕನ್ನಡ", "සිංහල", "ខ្មែរ", "မြန်မာ"] {
        assert_eq!(tokenize(word), word);
    }
}

#[test]
fn a_final_initial_depends_on_the_next_caption() {
    assert_eq!(tokenize_before("The letter B.", "A sign."), "the letter b");
    assert_eq!(tokenize_before("The letter B.", "Two signs."), "the letter b.");
    assert_eq!(tokenize_before("In the U.S.", "A sign."), "in the u.s.");
}

proptest! {
    #[test]
    fn any_text_gives_single_spaces(caption in "([a-dnst0-2 '’.,/<>@&()-]|\\PC){0,40}") {
        let tokens = tokenize(&caption);
        prop_assert!(tokens.is_empty() || tokens.split(' ').all(|token| !token.is_empty()));
    }
}
