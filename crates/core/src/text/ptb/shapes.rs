//! The Penn Treebank tokeniser's rules, one for each shape of token: words, clitics, numbers,
//! addresses, abbreviations and symbols. The longest match wins.

use super::{
    scan::*,
    words::{self, Abbreviation},
};

/// How a token is spelled in the output.
#[derive(Clone, Copy)]
pub enum TokenKind {
    Word,
    /// `'s` or `n't`, whose apostrophe is straightened.
    Clitic,
    /// May hold spaces and brackets, as `1 1/2` and `:)` do.
    Compound,
    Quotes,
    Symbol,
    Nothing,
}

pub struct Token {
    /// The token's length in bytes.
    pub length: usize,
    pub kind: TokenKind,
}

/// The text after a token, and the text after the lookahead that its rule matched.
type Rests<'a> = (&'a str, &'a str);

const MANY: usize = usize::MAX;

/// The greatest length of a token. Without a limit, a caption such as "a,a,a,…" would take
/// quadratic time.
const LOOKAHEAD: usize = 1024;

/// The token at the start of a text that is not empty. The first shape wins a tie.
pub fn longest(text: &str) -> Token {
    let text = &text[..text.floor_char_boundary(LOOKAHEAD)];
    let shapes = [
        (plain(markup(text)), TokenKind::Compound),
        (fused(text), TokenKind::Word),
        (before_clitic(text), TokenKind::Word),
        (before_negation(text), TokenKind::Word),
        (plain(word(text)), TokenKind::Word),
        (plain(elided(text)), TokenKind::Word),
        (you_all(text), TokenKind::Word),
        (plain(address(text)), TokenKind::Word),
        (plain(handle(text)), TokenKind::Word),
        (lone_clitic(text), TokenKind::Clitic),
        (plain(date(text)), TokenKind::Word),
        (plain(number(text)), TokenKind::Word),
        (plain(fraction(text)), TokenKind::Compound),
        (plain(telephone(text)), TokenKind::Compound),
        (plain(slashed(text)), TokenKind::Word),
        (plain(literal(zero_or_more(text, |c| c.is_ascii_uppercase()), "$")), TokenKind::Word),
        (plain(any_literal(text, &["c++", "c#", "f#"])), TokenKind::Word),
        (abbreviation(text), TokenKind::Word),
        (initials(text), TokenKind::Word),
        (before_inner_punctuation(text), TokenKind::Word),
        (plain(hyphenated(text)), TokenKind::Word),
        (plain(joined(text)), TokenKind::Word),
        (plain(company(text)), TokenKind::Word),
        (file_name(text), TokenKind::Word),
        (plain(entity(text)), TokenKind::Word),
        (plain(face(text)), TokenKind::Word),
        (year(text), TokenKind::Word),
        (smiley(text), TokenKind::Compound),
        (plain(any_literal(text, &words::BRACKET_NAMES)), TokenKind::Word),
        (plain(quotes(text)), TokenKind::Quotes),
        (plain(ignored(text)), TokenKind::Nothing),
        (plain(symbol(text)), TokenKind::Symbol),
        (plain(one(text, |_| true)), TokenKind::Nothing),
    ];
    let matches = shapes.into_iter().filter_map(|(rests, kind)| Some((rests?, kind)));
    let best = matches.min_by_key(|((_, after_context), _)| after_context.len());
    let ((rest, _), kind) = best.expect("the last shape matches any character");
    Token { length: text.len() - rest.len(), kind }
}

fn plain(rest: Option<&str>) -> Option<Rests<'_>> {
    rest.map(|rest| (rest, rest))
}

/// One character of context, which the end of the caption also provides.
fn followed_by(rest: &str, class: impl Fn(char) -> bool) -> Option<Rests<'_>> {
    let after = if rest.is_empty() && class(' ') { rest } else { one(rest, class)? };
    Some((rest, after))
}

fn ascii_letter(text: &str) -> Option<&str> {
    one(text, |c| c.is_ascii_alphabetic())
}

fn ascii_word(text: &str) -> Option<&str> {
    one_or_more(text, |c| c.is_ascii_alphanumeric())
}

/// `street`, `a4`, `table.and`
fn word(text: &str) -> Option<&str> {
    fn part(text: &str) -> Option<&str> {
        let letter = |c| is_letter(c) || c == '\u{ad}' || is_word_mark(c);
        Some(zero_or_more(one(text, letter)?, |c| letter(c) || is_digit(c)))
    }
    repeated(part(text)?, 0, MANY, |text| part(one_of(text, ".!?")?))
}

/// `can|not`, `'t|was`
fn fused(text: &str) -> Option<Rests<'_>> {
    match any_literal(text, &words::FUSED) {
        Some(after) => Some((&text[3..], after)),
        None => {
            let rest = literal(text.strip_prefix('\'')?, "t")?;
            Some((rest, any_literal(rest, &["is", "was"])?))
        }
    }
}

fn clitic(text: &str) -> Option<&str> {
    any_literal(text, &["'s", "'m", "'d", "'re", "'ve", "'ll"])
}

fn negation(text: &str) -> Option<&str> {
    literal(one(literal(text, "n")?, is_loose_apostrophe)?, "t")
}

/// `man|'s`
fn before_clitic(text: &str) -> Option<Rests<'_>> {
    let rest = word(text)?;
    Some((rest, clitic(rest)?))
}

/// `do|n't`
fn before_negation(text: &str) -> Option<Rests<'_>> {
    let letters = text.len() - ascii_letter(text).map(|_| after_letters(text))?.len();
    let (stem, rest) = text.split_at(letters - 1);
    (!stem.is_empty() && !stem.ends_with(['n', 'N'])).then_some((rest, negation(rest)?))
}

fn after_letters(text: &str) -> &str {
    zero_or_more(text, |c| c.is_ascii_alphabetic())
}

fn lone_clitic(text: &str) -> Option<Rests<'_>> {
    let rest = clitic(text).or_else(|| negation(text))?;
    // A straight apostrophe before more letters opens a quotation: 'stop'.
    followed_by(rest, |c| !c.is_ascii_alphabetic())
        .or_else(|| (!text.starts_with('\'')).then_some((rest, rest)))
}

/// `'em`, `'60s`, `l'`, `O'Connor`, `ma'am`
fn elided(text: &str) -> Option<&str> {
    let decade = || literal(one_of(one(text, is_apostrophe)?, "23456789")?, "0s");
    let name = || {
        let rest = one(text, |c| (c.is_ascii_uppercase() && c != 'I' && c != 'Y') || c == 'n')?;
        one_or_more(one(one(rest, is_loose_apostrophe)?, is_letter)?, is_letter)
    };
    let between_vowels = || {
        let rest = one_or_more(one(text, is_letter)?, is_letter)?;
        text[..text.len() - rest.len()].strip_suffix(|c| "aeiouyAEIOUY".contains(c))?;
        let vowel = |c: char| "aeiou".contains(c) || c.is_ascii_uppercase();
        Some(zero_or_more(one(one(rest, is_loose_apostrophe)?, vowel)?, is_letter))
    };
    let listed = any_literal(text, &words::ELIDED).filter(|rest| {
        // Unless it stands alone, a straight 'n opens a quotation: 'no parking'.
        text.len() - rest.len() > 2 || followed_by(rest, char::is_whitespace).is_some()
    });
    let article = any_literal(text, &["l'", "d'", "j'"]);
    let rests = [listed, article, decade(), name(), between_vowels()];
    rests.into_iter().flatten().min_by_key(|rest| rest.len())
}

/// `y'|all`
fn you_all(text: &str) -> Option<Rests<'_>> {
    followed_by(literal(text, "y'")?, is_letter)
}

/// `'99`
fn year(text: &str) -> Option<Rests<'_>> {
    followed_by(digits(one(text, is_apostrophe)?, 2, 2)?, char::is_whitespace)
}

/// Web and mail addresses.
fn address(text: &str) -> Option<&str> {
    let inside = |c: char| !c.is_whitespace() && !"\"<>|()".contains(c);
    let run = &text[..text.len() - zero_or_more(text, inside).len()];
    let host = run.split('/').next()?.to_ascii_lowercase();
    let is_site = host.len() < run.len()
        && ascii_word(&host).is_some()
        && (host.starts_with("www.")
            || [".com", ".net", ".org", ".edu"].iter().any(|ending| host.ends_with(ending)));
    if is_site || any_literal(run, &["http://", "https://"]).is_some() {
        return Some(&text[run.trim_end_matches(|c| ".!?{},-".contains(c)).len()..]);
    }
    let mail = run.trim_end_matches('.');
    let is_mail = ascii_word(mail).is_some() && mail.trim_end_matches('@').contains('@');
    is_mail.then(|| &text[mail.len()..])
}

/// `@name`, `#topic`
fn handle(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix('#') {
        return one_or_more(rest, is_letter);
    }
    let rest = one(text.strip_prefix('@')?, |c| c.is_ascii_alphabetic() || c == '_')?;
    Some(zero_or_more(rest, |c| c.is_ascii_alphanumeric() || c == '_'))
}

/// `<unk>`, `</b>`, `<br />`
fn markup(text: &str) -> Option<&str> {
    fn name(text: &str) -> Option<&str> {
        Some(zero_or_more(ascii_letter(text)?, |c| c.is_ascii_alphanumeric() || "_:.-".contains(c)))
    }
    fn attribute(text: &str) -> Option<&str> {
        let rest = name(one_or_more(text, |c| c == ' ')?)?;
        let value = |opening, quote| Some(rest.strip_prefix(opening)?.split_once(quote)?.1);
        value("=\"", '"').or_else(|| value("='", '\'')).or(Some(rest))
    }
    let spaces = |text| zero_or_more(text, |c| c == ' ');
    let rest = text.strip_prefix('<')?;
    let rest = name(rest.strip_prefix('/').unwrap_or(rest))?;
    let rest = spaces(repeated(rest, 0, MANY, attribute)?);
    spaces(rest.strip_prefix('/').unwrap_or(rest)).strip_prefix('>')
}

/// `12/25/2026`
fn date(text: &str) -> Option<&str> {
    let rest = repeated(text, 2, 2, |text| one_of(digits(text, 1, 2)?, "-/"))?;
    digits(rest, 2, 4)
}

/// `-3`, `1,000.5`, `10:30`
fn number(text: &str) -> Option<&str> {
    let unsigned = one_of(text, "+-").unwrap_or(text);
    let rest = zero_or_more(unsigned, is_digit);
    let rest = repeated(rest, 0, MANY, |text| digits(one_of(text, ".:,")?, 1, MANY))?;
    (rest.len() < unsigned.len()).then_some(rest)
}

/// `1/2`, `22 3/4`
fn fraction(text: &str) -> Option<&str> {
    let rest = digits(text, 1, 4)?;
    let rest = one_of(rest, "- \u{a0}").and_then(|rest| digits(rest, 1, 4)).unwrap_or(rest);
    digits(one_of(rest, "/⁄")?, 1, 4)
}

/// `(555) 123-4567`, `555 123 4567`
fn telephone(text: &str) -> Option<&str> {
    let group = |text| one_of(digits(text, 2, 4)?, "- \u{a0}");
    let local = |text| {
        let spaced = || digits(one_of(digits(text, 3, 4)?, "- \u{a0}")?, 3, 5);
        spaced().or_else(|| digits(text, 6, 9))
    };
    if let Some(rest) = text.strip_prefix('(') {
        let rest = digits(rest, 2, 3)?.strip_prefix(')')?;
        return local(rest.strip_prefix(' ').unwrap_or(rest));
    }
    let rest = group(text.strip_prefix('+').unwrap_or(text))?;
    group(rest).and_then(local).or_else(|| local(rest))
}

/// `and/or`, `cathedral/clock-tower`
fn slashed(text: &str) -> Option<&str> {
    fn part(text: &str) -> Option<&str> {
        let suffix = |text| ascii_letter(literal(text, "-")?).map(after_letters);
        repeated(ascii_word(text)?, 0, 2, suffix)
    }
    repeated(part(text)?, 1, 2, |text| part(text.strip_prefix('/')?))
}

/// `St.`, `etc.`, `no.| 5`
fn abbreviation(text: &str) -> Option<Rests<'_>> {
    let mut stops = (0..text.len().min(8)).rev().filter(|&index| text.as_bytes()[index] == b'.');
    stops.find_map(|stop| {
        let rest = &text[stop + 1..];
        match words::abbreviation(&text[..stop].to_ascii_lowercase())? {
            Abbreviation::Leading => Some((rest, rest)),
            Abbreviation::State if text.starts_with(char::is_lowercase) => None,
            Abbreviation::Trailing | Abbreviation::State => {
                Some((rest, repeated(rest, 0, 2, |text| one(text, |_| true))?))
            }
            Abbreviation::Counting => {
                Some((rest, one(one(rest, char::is_whitespace).unwrap_or(rest), is_digit)?))
            }
        }
    })
}

fn acronym(text: &str, fewest: usize) -> Option<&str> {
    repeated(text, fewest, MANY, |text| ascii_letter(text)?.strip_prefix('.'))
}

/// `u.s.`, `B.`
fn initials(text: &str) -> Option<Rests<'_>> {
    let rest = acronym(text, 1)?;
    let opens_sentence = rest.starts_with(char::is_whitespace) && words::opens_sentence(rest);
    (text.len() - rest.len() > 2 || !opens_sentence).then_some((rest, rest))
}

/// `kitchen.|;`
fn before_inner_punctuation(text: &str) -> Option<Rests<'_>> {
    let mut stems =
        [word(text), hyphenated(text), joined(text), company(text)].into_iter().flatten();
    stems.find_map(|rest| followed_by(rest.strip_prefix('.')?, |c| ",;:、".contains(c)))
}

/// `3.5-inch`, `red,white-striped`, `non-U.S.`
fn hyphenated(text: &str) -> Option<&str> {
    let rest = zero_or_more(ascii_word(text)?, |c| c.is_ascii_alphanumeric() || ".,".contains(c));
    repeated(rest, 1, MANY, |text| {
        let text = text.strip_prefix('-')?;
        acronym(text, 2).or_else(|| ascii_word(text))
    })
}

/// `9am`, `o'clock`, `café-bar`, `snake_case`
fn joined(text: &str) -> Option<&str> {
    fn part(text: &str) -> Option<&str> {
        let elided = || {
            let rest = one(one_of(text, "dDoOlL")?, is_loose_apostrophe)?;
            one_or_more(one(rest, is_alphanumeric)?, is_alphanumeric)
        };
        elided().or_else(|| one_or_more(text, is_alphanumeric))
    }
    repeated(part(text)?, 0, MANY, |text| part(one_of(text, "-_‐‑")?))
}

/// `AT&T`
fn company(text: &str) -> Option<&str> {
    let capitals = |text| one_or_more(text, |c| c.is_ascii_uppercase());
    repeated(capitals(text)?, 1, MANY, |text| capitals(any_literal(text, &["+", "&", "&amp;"])?))
}

/// `:-)`
fn smiley(text: &str) -> Option<Rests<'_>> {
    let rest = one_of(one_of(text, "<>").unwrap_or(text), ":;=")?;
    let rest = one_of(one_of(rest, "-o*'").unwrap_or(rest), "()DPdpO\\{@|[]")?;
    followed_by(rest, |c| !c.is_ascii_alphanumeric())
}

/// `^_^`
fn face(text: &str) -> Option<&str> {
    let eye = |text| one_of(text, "-^x=~<>'");
    eye(eye(text)?.strip_prefix('_')?)
}

/// `1.jpg`
fn file_name(text: &str) -> Option<Rests<'_>> {
    let rest = repeated(text, 1, MANY, |text| ascii_word(text)?.strip_prefix('.'))?;
    followed_by(any_literal(rest, &words::EXTENSIONS)?, |c| c.is_whitespace() || ".?!,".contains(c))
}

/// `&#39;`, `&eacute;`
fn entity(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('&')?;
    let accented = || any_literal(one_of(rest, "aeiouAEIOU")?, &["acute", "grave", "uml"]);
    accented().or_else(|| digits(rest.strip_prefix('#')?, 1, MANY))?.strip_prefix(';')
}

fn quotes(text: &str) -> Option<&str> {
    repeated(text, 1, 2, |text| one_of(text, "`‘’‚‛“”„‹›«»"))
}

/// Straight quotes, dashes and ellipses.
fn ignored(text: &str) -> Option<&str> {
    let hyphens = repeated(text, 1, 4, |text| text.strip_prefix('-'));
    let dots = repeated(text, 3, MANY, |text| text.strip_prefix('.'));
    let listed = || any_literal(text, &["&quot;", "&apos;", "&nbsp;", "&mdash;", "&ndash;"]);
    let single = || one_of(text, "\"'‐‑‒–—―…");
    hyphens.or(dots).or_else(|| text.strip_prefix("''")).or_else(listed).or_else(single)
}

/// A run such as `?!`, or one visible character. Emoji are dropped.
fn symbol(text: &str) -> Option<&str> {
    let mut runs = ["?!", "*", "#", "@", "_", "-"].into_iter();
    let known = |c| {
        matches!(c, '!'..='~' | '\u{80}' | '¡'..='÷' | '‖'..='‣' | '‰'..='‸' | '※' | '⁄')
            || matches!(c, '⁰'..='₎' | '₠' | '₤' | '€' | '℀'..='⅏' | '⅓'..='⅞' | '←'..='\u{2bff}')
            || matches!(c, '、' | '。' | '・' | '！'..='･' | '।' | '،' | '؛' | '؟')
    };
    runs.find_map(|run| one_or_more(text, |c| run.contains(c)))
        .or_else(|| any_literal(text, &["&amp;", "&lt;", "&gt;", "<<", ">>"]))
        .or_else(|| one(text, known))
}
