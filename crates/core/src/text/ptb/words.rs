//! The words and symbols that Stanford's tokeniser 3.4.1 was observed to treat specially.

/// Two words written as one. Each splits after its third letter.
pub const FUSED: [&str; 6] = ["cannot", "gimme", "gonna", "gotta", "lemme", "wanna"];

/// Words that keep their apostrophe.
pub const ELIDED: [&str; 18] = [
    "'cause",
    "'em",
    "'n",
    "'n'",
    "'til",
    "'till",
    "c'mon",
    "cont'd.",
    "dunkin'",
    "e'er",
    "ev'ry",
    "li'l",
    "nat'l",
    "nor'easter",
    "o'o",
    "ol'",
    "s'mores",
    "somethin'",
];

/// Captions that were tokenised before hold these in place of brackets.
pub const BRACKET_NAMES: [&str; 6] = ["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"];

pub const EXTENSIONS: [&str; 12] =
    ["bmp", "doc", "gif", "html", "jpeg", "jpg", "mov", "mp3", "pdf", "png", "txt", "zip"];

/// When an abbreviation keeps its full stop.
#[derive(Clone, Copy, PartialEq)]
pub enum Abbreviation {
    /// Always, as a title does.
    Leading,
    /// Always, and a single letter after the stop begins a new token.
    Trailing,
    /// As `Trailing` if capitalised; otherwise it is an ordinary word, such as "wash".
    State,
    /// Before a number.
    Counting,
}

#[rustfmt::skip]
pub fn abbreviation(lower_case: &str) -> Option<Abbreviation> {
    Some(match lower_case {
        "a.k.a" | "adj" | "adm" | "adv" | "alex" | "assoc" | "asst" | "atty" | "attys" | "ave"
        | "brig" | "capt" | "cf" | "cie" | "cmdr" | "col" | "comdr" | "cpl" | "dept" | "det" | "dr"
        | "drs" | "elec" | "ens" | "ft" | "gen" | "gov" | "govs" | "hon" | "insp" | "invt" | "jos"
        | "lieut" | "lt" | "maj" | "messrs" | "mfg" | "mlle" | "mme" | "mr" | "mrs" | "ms" | "msgr"
        | "mt" | "mtg" | "natl" | "pfc" | "ph" | "pres" | "prof" | "profs" | "pvt" | "rep" | "reps"
        | "rev" | "sen" | "sens" | "sfc" | "sgt" | "spc" | "st" | "ste" | "supt" | "supts"
        | "treas" | "vs" | "wm" => Abbreviation::Leading,
        "al" | "ala" | "apr" | "ariz" | "assn" | "aug" | "bancorp" | "bhd" | "bldg" | "blvd"
        | "bros" | "calif" | "co" | "colo" | "conn" | "corp" | "cos" | "ct" | "dak" | "dec" | "ed.d"
        | "esq" | "est" | "etc" | "ext" | "feb" | "fla" | "fri" | "ga" | "inc" | "ind" | "intl"
        | "jan" | "jr" | "jul" | "jun" | "kan" | "kans" | "ky" | "ltd" | "mar" | "md" | "mich"
        | "minn" | "mo" | "mon" | "mont" | "neb" | "nev" | "nov" | "oct" | "okla" | "penn" | "ph.d"
        | "plc" | "ppte" | "pptes" | "ppty" | "pptys" | "pte" | "ptes" | "pty" | "ptys" | "rd"
        | "rt" | "sep" | "sept" | "seq" | "sq" | "sr" | "sys" | "tel" | "tenn" | "thu" | "thurs"
        | "tue" | "tues" | "univ" | "va" | "vt" | "wed" | "wis" | "wisc" | "wyo" => {
            Abbreviation::Trailing
        }
        "ark" | "az" | "del" | "ill" | "la" | "mass" | "miss" | "ore" | "pa" | "tex" | "wash" => {
            Abbreviation::State
        }
        "art" | "ca" | "fig" | "figs" | "no" | "nos" | "op" | "pp" | "prop" => Abbreviation::Counting,
        _ => return None,
    })
}

/// Whether a text's first word shows that the full stop of an initial before it ended a sentence.
pub fn opens_sentence(text: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default();
    word.starts_with(char::is_uppercase)
        && SENTENCE_OPENERS.iter().any(|opener| opener.eq_ignore_ascii_case(word))
}

#[rustfmt::skip]
const SENTENCE_OPENERS: [&str; 46] = [
    "a", "about", "according", "additionally", "after", "an", "as", "at", "but", "earlier", "he",
    "her", "here", "however", "if", "in", "it", "last", "many", "more", "mr.", "ms.", "now", "once",
    "one", "other", "our", "she", "since", "so", "some", "such", "that", "the", "their", "then",
    "there", "these", "they", "this", "we", "what", "when", "while", "yet", "you",
];

/// The Treebank's spelling of a symbol, where it has its own.
pub fn symbol_name(symbol: &str) -> Option<&'static str> {
    Some(match symbol {
        "(" => "-lrb-",
        ")" => "-rrb-",
        "[" => "-lsb-",
        "]" => "-rsb-",
        "{" => "-lcb-",
        "}" => "-rcb-",
        "&amp;" => "&",
        "&lt;" => "<",
        "&gt;" => ">",
        "¢" => "cents",
        "£" => "#",
        "€" | "¤" | "₠" | "\u{80}" => "$",
        "¼" => "1/4",
        "½" => "1/2",
        "¾" => "3/4",
        "⅓" => "1/3",
        "⅔" => "2/3",
        _ => return None,
    })
}
