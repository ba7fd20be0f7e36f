//! The text file beside a photo: a caption on each line, or one description of several lines.

use super::Reference;
use crate::{Error, Result, formats::text};

/// Marks each caption where plain lines would pass for one description.
const BULLET: &str = "- ";
/// Few captions have more words.
const LONG_LINE_WORDS: usize = 30;
/// Programs wrap text at more characters than this.
const SHORTEST_WRAP: usize = 50;
const CONTINUATIONS: [&str; 4] = ["Overall,", "Additionally,", "In addition,", "In summary,"];

pub fn read(bytes: &[u8]) -> Result<Vec<Reference>> {
    let text = text::decode(bytes)?;
    if !text.contains(char::is_alphabetic) {
        return Err(Error::new("the file holds no words", "Write a caption on each line"));
    }
    split(&text).iter().map(|caption| Reference::untokenised(caption)).collect()
}

/// The captions in a file's text. A description keeps its line breaks.
pub fn split(text: &str) -> Vec<String> {
    let text = text.trim().replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<_> = super::lines(&text).collect();
    let items =
        lines.iter().map(|line| line.strip_prefix(BULLET).filter(|it| !it.starts_with("**")));
    if let Some(items) = items.collect::<Option<Vec<_>>>().filter(|items| items.len() > 1) {
        return items.into_iter().map(String::from).collect();
    }
    let has_blank_line = text.lines().count() > lines.len();
    if lines.len() > 1 && is_one_description(&lines, has_blank_line) {
        return vec![text];
    }
    lines.into_iter().map(String::from).collect()
}

/// The text that [`split`] reads as these captions.
pub fn join(captions: &[String]) -> String {
    let plain = captions.join("\n");
    if split(&plain) == captions {
        return plain;
    }
    let bullet = if captions.len() > 1 { BULLET } else { "" };
    let line = |caption: &String| {
        format!("{bullet}{}", Vec::from_iter(caption.split_whitespace()).join(" "))
    };
    Vec::from_iter(captions.iter().map(line)).join("\n")
}

fn is_one_description(lines: &[&str], has_blank_line: bool) -> bool {
    let count = |test: fn(&str) -> bool| lines.iter().filter(|line| test(line)).count();
    let has_layout = count(is_heading_or_rule) > 0 || (1..lines.len()).contains(&count(is_item));
    let continues =
        lines[1..].iter().any(|line| CONTINUATIONS.iter().any(|it| line.starts_with(it)));
    // One long caption among several short ones does not make them paragraphs.
    let has_paragraphs = count(is_paragraph) * if has_blank_line { 3 } else { 2 } >= lines.len();
    has_layout || continues || has_paragraphs || is_wrapped(lines)
}

/// As Markdown writes them, or a line that introduces the next.
fn is_heading_or_rule(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
        || line.contains("**")
        || line.ends_with([':', '：'])
        || line.len() >= 3 && line.chars().all(|c| "-*_=".contains(c))
}

fn is_item(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    ["- ", "* ", "• "].iter().any(|mark| line.starts_with(mark))
        || after_number.len() < line.len()
            && [". ", ") "].iter().any(|it| after_number.starts_with(it))
}

/// Whether a line is long, or has several sentences.
fn is_paragraph(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    // A short word with a capital or a digit is an abbreviation or a number, as in "St. Louis".
    let ends_sentence = |pair: &[&str]| {
        pair[0].ends_with(['.', '!', '?'])
            && (pair[0].len() > 4 || pair[0].starts_with(char::is_lowercase))
            && pair[1].starts_with(char::is_uppercase)
    };
    words.len() > LONG_LINE_WORDS
        || words.windows(2).any(ends_sentence)
        || line.trim_end_matches('。').contains('。')
}

/// Whether the lines are sentences that were broken to fit one width.
fn is_wrapped(lines: &[&str]) -> bool {
    let width = lines.iter().map(|line| line.len()).max().unwrap_or_default();
    let is_broken = |pair: &&[&str]| {
        let next_word = pair[1].split(' ').next().unwrap_or_default();
        !pair[0].ends_with(['.', '!', '?']) && pair[0].len() + 1 + next_word.len() > width
    };
    let starts_small = lines.iter().filter(|line| line.starts_with(char::is_lowercase)).count();
    width >= SHORTEST_WRAP
        && lines.len() > 2
        && lines[0].starts_with(char::is_uppercase)
        && lines[lines.len() - 1].ends_with(['.', '!', '?'])
        && 2 * starts_small >= lines.len() - 1
        && 2 * lines.windows(2).filter(is_broken).count() >= lines.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_one_caption_however_it_is_laid_out() {
        for text in [
            "A dog runs. The light is soft.\n\nBehind it is a wall.\n\nThe mood is calm.",
            "A dog runs. The light is soft.\nBehind it is a wall. It is blurred.",
            "A dog runs on a lawn.\nOverall, the mood is calm.",
            "Here is a description:\n\na dog\n\na lawn",
            "### Subject\na dog",
            "- **Subject:** a dog\n- **Place:** a lawn",
            "The photo shows two things\n1. a dog\n2. a lawn",
            "一只狗在跑。光线柔和。\n\n背景是一面墙。",
            "A brown dog with a red collar runs across a wide green\n\
             field towards a low stone wall, behind which some tall\n\
             trees stand in the soft light of the evening.",
        ] {
            assert_eq!(split(&text.replace('\n', "\r\n")), [text]);
            assert_eq!(join(&split(text)), text);
        }
    }

    #[test]
    fn short_captions_on_their_own_lines_stay_several() {
        for (text, count) in [
            ("a dog\nit runs", 2),
            ("A dog runs.\n\nA wet dog.\n\nA pup on a lawn.", 3),
            ("The arch of St. Louis.\nMr. Smith looks at an arch.", 2),
            ("A dog. It runs.\nA wet dog.\nA pup.\na dog on a lawn\nA brown dog.", 5),
            ("1. A dog runs.\n2. A wet dog.", 2),
            ("- a dog\n- a pup", 2),
        ] {
            assert_eq!(split(text).len(), count, "{text}");
        }
    }

    #[test]
    fn several_long_captions_are_written_so_that_they_stay_several() {
        let captions = ["A dog runs. It is wet.", "A pup jumps. The sun shines."].map(String::from);
        assert_eq!(split(&join(&captions)), captions);
        assert_eq!(join(&["a dog".into(), "a pup".into()]), "a dog\na pup");
    }
}
