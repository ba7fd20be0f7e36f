//! Penn Treebank tokenising, as COCO's scorer applies it: lower case, without punctuation.
//!
//! At each position the shape that reaches furthest wins, as in any lexer. Most of a caption is
//! plain words between spaces, which skip that contest.

mod scan;
mod shapes;
#[cfg(test)]
mod tests;
mod words;

use scan::is_apostrophe;
use shapes::{Token, TokenKind};

/// The tokens that pycocoevalcap removes. It means to remove brackets too, but looks for them in
/// upper case, so `-lrb-` stays.
const PUNCTUATION: [&str; 13] =
    ["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"];

/// The tokens of a caption, joined by spaces, as pycocoevalcap's `PTBTokenizer` gives them.
pub fn tokenize(caption: &str) -> String {
    let mut tokens = String::with_capacity(caption.len() + 1);
    let mut rest = caption.trim_start();
    while !rest.is_empty() {
        let token = plain_word(rest).unwrap_or_else(|| shapes::longest(rest));
        let (text, after) = rest.split_at(token.length);
        let start = tokens.len();
        spell(text, token.kind, &mut tokens);
        let spelled = &tokens[start..];
        if spelled.is_empty() || (spelled.len() <= 3 && PUNCTUATION.contains(&spelled)) {
            tokens.truncate(start);
        } else {
            tokens.push(' ');
        }
        rest = after.trim_start();
    }
    tokens.pop();
    tokens
}

/// [`tokenize`] for a caption that another follows. pycocoevalcap reads all references as one text,
/// so "the letter B." keeps its full stop unless the next one plainly opens a sentence.
pub fn tokenize_before(caption: &str, next: &str) -> String {
    let mut tokens = tokenize(caption);
    let ends_in_initial =
        matches!(tokens.as_bytes(), [b'a'..=b'z', b'.'] | [.., b' ', b'a'..=b'z', b'.'])
            && caption
                .trim_end()
                .strip_suffix('.')
                .is_some_and(|text| text.ends_with(char::is_alphabetic));
    if ends_in_initial && words::opens_sentence(next) {
        tokens.pop();
    }
    tokens
}

fn plain_word(text: &str) -> Option<Token> {
    let length = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let (word, after) = text.split_at(length);
    let alone = after.is_empty() || after.starts_with(' ');
    let ends_caption = length > 7 && after.trim_end() == ".";
    let fused = words::FUSED.iter().any(|fused| fused.eq_ignore_ascii_case(word));
    (length > 0 && (alone || ends_caption) && !fused)
        .then_some(Token { length, kind: TokenKind::Word })
}

/// Appends the Treebank's spelling of a token.
fn spell(text: &str, kind: TokenKind, out: &mut String) {
    match kind {
        TokenKind::Word if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            let start = out.len();
            out.push_str(text);
            out[start..].make_ascii_lowercase();
        }
        TokenKind::Word => {
            out.push_str(&text.to_lowercase().replace('\u{ad}', "").replace("&amp;", "&"))
        }
        TokenKind::Clitic => {
            out.push_str(&text.to_lowercase().replace(is_apostrophe, "'").replace('‘', "`"));
        }
        TokenKind::Compound => {
            let text = text.to_lowercase().replace(' ', "\u{a0}");
            out.push_str(&text.replace('(', "-lrb-").replace(')', "-rrb-"));
        }
        TokenKind::Quotes => out.extend(text.chars().map(|quote| match quote {
            '`' | '‘' | '‛' | '‹' => "`",
            '\'' | '’' | '›' => "'",
            '“' | '«' => "``",
            '”' | '»' => "''",
            '„' => "„",
            _ => "‚",
        })),
        TokenKind::Symbol => out.push_str(words::symbol_name(text).unwrap_or(text)),
        TokenKind::Nothing => {}
    }
}
