//! Scripts that put no spaces between words, such as Chinese, Japanese and Thai.
//!
//! Both tokenisers split at spaces, so such a caption is one word to them. Without a dictionary,
//! the usual remedy is to treat each character as a word.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// Han and kana, where a character is about a syllable.
fn is_syllabic(character: char) -> bool {
    matches!(character, '\u{3005}'..='\u{3007}' | '\u{3041}'..='\u{30fa}' | '\u{30fc}'..='\u{30ff}')
        || matches!(character, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
        || matches!(character, '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// Those, and Thai, Lao, Myanmar and Khmer.
fn is_unspaced_script(character: char) -> bool {
    is_syllabic(character)
        || matches!(character, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

pub fn is_combining_mark(character: char) -> bool {
    !character.is_ascii() && character.general_category_group() == GeneralCategoryGroup::Mark
}

/// Whether a caption is mostly in such a script, and has not been split into words.
pub fn is_unspaced(caption: &str) -> bool {
    if caption.is_ascii() {
        return false;
    }
    // A syllabic character counts as 3 letters. Few words have more than 12 on that scale.
    let letters = |c| if is_syllabic(c) { 3 } else { usize::from(is_unspaced_script(c)) };
    let total: usize = caption.chars().map(letters).sum();
    total > 12 * caption.split_whitespace().count()
}

/// The text with spaces around each character of those scripts. A combining mark stays with its
/// character, words in other scripts stay whole, and those scripts' punctuation is dropped.
pub fn split(text: &str) -> String {
    let mut spaced = String::with_capacity(2 * text.len());
    let mut after_unspaced = false;
    for character in text.chars() {
        if is_combining_mark(character) {
            spaced.push(character);
            continue;
        }
        let is_unspaced = is_unspaced_script(character);
        if is_unspaced || after_unspaced {
            spaced.push(' ');
        }
        let is_wide_punctuation = (is_unspaced || character >= '\u{3000}')
            && character.general_category_group() == GeneralCategoryGroup::Punctuation;
        spaced.push(if is_wide_punctuation { ' ' } else { character });
        after_unspaced = is_unspaced;
    }
    spaced.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_captions_that_are_not_split_into_words_are_unspaced() {
        for caption in ["一只狗在草地上跑。", "犬が芝生を走る", "สุนัขสีน้ำตาลกำลังวิ่งบนหญ้า"]
        {
            assert!(is_unspaced(caption) && !is_unspaced(&split(caption)), "{caption}");
        }
        for caption in
            ["一只 狗 在 草地 上 跑", "สุนัข สีน้ำตาล กำลัง วิ่ง", "a sign that says 出口", "ein Bär"]
        {
            assert!(!is_unspaced(caption), "{caption}");
        }
    }

    #[test]
    fn marks_and_latin_words_stay_whole() {
        assert_eq!(split("两个iPhone，在桌上。"), "两 个 iPhone 在 桌 上");
        assert_eq!(split("วิ่ง a dog's"), "วิ่ ง a dog's");
    }
}
