//! Chooses the column of captions in a table or in JSON records, by its name and its content.
//!
//! A column of prose under an unknown name may be a model's output beside the truth, or an answer
//! beside its question. Where the names do not settle which is meant, the user has to choose.

use super::{Author, Wanted, columns::plain};
use crate::{Error, advice, images::image_id::has_photo_extension, text::characters};

/// The number of rows whose content is examined.
pub const SAMPLE_ROWS: usize = 100;

// Names are compared in the form that `plain` gives.
/// Earlier ones are preferred.
const CAPTION: &[&str] = &[
    "caption",
    "captions",
    "captiontext",
    "captionstr",
    "sentence",
    "sentences",
    "raw",
    "text",
    "comment",
    "description",
    "descriptions",
    "paragraph",
    "reference",
    "references",
];
const PREDICTION: &[&str] =
    &["prediction", "pred", "predictedcaption", "generatedcaption", "generatedtext", "hypothesis"];
const ANSWER: &[&str] = &["response", "answer", "output", "completion"];
const TRUTH: &[&str] = &["gt", "gts", "gold", "target", "targets", "ref", "refs"];
/// Prose that is not a caption. TextCaps repeats its captions in `reference_strs`.
const OTHER_PROSE: &[&str] = &[
    "attribution",
    "author",
    "category",
    "comments",
    "copyright",
    "credit",
    "errormessage",
    "input",
    "instruction",
    "inventedobjects",
    "keywords",
    "label",
    "labels",
    "licence",
    "license",
    "location",
    "negativeprompt",
    "note",
    "notes",
    "otherfinalist",
    "query",
    "question",
    "referencestrs",
    "remark",
    "remarks",
    "source",
    "system",
    "systemprompt",
    "tags",
    "title",
];

/// What a column's name says about it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A usual name for captions, with its position in [`CAPTION`].
    Caption(usize),
    /// A model's output. A `caption` beside it is the truth.
    Prediction,
    /// The text that an image was generated from, or a question if there is an answer beside it.
    Prompt,
    Answer,
    /// What results are compared with.
    Truth,
    Unknown,
    NoCaption,
}

impl Role {
    fn of(name: &str, author: Author) -> Self {
        let word = &*plain(name);
        let has = |parts: &[&str]| parts.iter().any(|part| word.contains(part));
        let is_truth = TRUTH.contains(&word)
            || has(&["reference", "truth", "human", "gtcap", "refcap", "goldcap", "truecap"]);
        match CAPTION.iter().position(|&known| known == word) {
            _ if is_untitled(name) || OTHER_PROSE.contains(&word) => Self::NoCaption,
            _ if has_photo_extension(name) => Self::NoCaption,
            Some(rank) if author == Author::People || !is_truth => Self::Caption(rank),
            _ if is_truth => Self::Truth,
            _ if word == "prompt" => Self::Prompt,
            _ if ANSWER.contains(&word) => Self::Answer,
            _ if word.starts_with("pred")
                || word.ends_with("pred")
                || has(&["predict", "generated", "hypothes"]) =>
            {
                Self::Prediction
            }
            _ => Self::Unknown,
        }
    }
}

/// Whether a column is named as a model's output is.
pub fn is_output(name: &str) -> bool {
    matches!(Role::of(name, Author::Model), Role::Prediction | Role::Answer)
}

/// pandas calls a column without a title `Unnamed: 2`.
pub fn is_untitled(name: &str) -> bool {
    name.trim().is_empty() || name.starts_with("Unnamed: ")
}

/// What most of a column's cells hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Numbers,
    Prose,
    Other,
}

impl Content {
    pub fn of(cells: &[impl AsRef<str>]) -> Self {
        let count = |test: fn(&str) -> bool| cells.iter().filter(|it| test(it.as_ref())).count();
        let filled = count(|cell| !cell.trim().is_empty());
        if 2 * count(|cell| cell.trim().parse::<f64>().is_ok()) > cells.len() {
            Self::Numbers
        } else if filled > 0 && 4 * filled >= cells.len() && 2 * count(is_prose) >= filled {
            Self::Prose
        } else {
            Self::Other
        }
    }
}

/// Whether a text is a sentence, and not a name, a date, a path, markup or a list of tags.
pub fn is_prose(text: &str) -> bool {
    let text = text.trim();
    let words = || text.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
    let is_small = |word: &&str| word.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase());
    let count = words().count();
    let is_sentence = count >= 5 || count >= 3 && words().filter(is_small).count() >= 2;
    (is_sentence && 2 * text.matches(',').count() < count || characters::is_unspaced(text))
        && !has_photo_extension(text)
        && !text.starts_with('{')
        && !text.starts_with("<?")
}

/// The chosen caption columns, as positions among a header's cells or a record's keys.
#[derive(Default, Clone)]
pub struct Choice {
    /// Several if they are numbered, as `caption_1` to `caption_5`.
    pub columns: Vec<usize>,
    /// The names that the user has to choose among. Empty if the choice is settled.
    pub candidates: Vec<String>,
    /// Whether the column is chosen by its content alone.
    pub is_guess: bool,
    /// Columns that could be captions too, under a less likely name.
    pub passed_over: Vec<usize>,
}

impl Choice {
    /// `content` is `None` for a column that has another meaning, such as the image's name.
    pub fn new(names: &[&str], content: &dyn Fn(usize) -> Option<Content>, wanted: Wanted) -> Self {
        if let Some(name) = wanted.column {
            return Self { columns: named(names, name), ..Self::default() };
        }
        let roles: Vec<_> = names.iter().map(|name| Role::of(name, wanted.author)).collect();
        let with = |is_fit: &dyn Fn(Role) -> bool| -> Vec<usize> {
            let is_text = |column| content(column).is_some_and(|it| it != Content::Numbers);
            (0..names.len()).filter(|&column| is_fit(roles[column]) && is_text(column)).collect()
        };
        let is_prose = |&column: &usize| content(column) == Some(Content::Prose);
        let is_comment = |&column: &usize| plain(names[column]) == "comment";

        let of_rank = |rank| with(&|role| role == Role::Caption(rank));
        let known: Vec<_> = (0..CAPTION.len()).flat_map(of_rank).collect();
        let (answers, prompts) = (with(&|it| it == Role::Answer), with(&|it| it == Role::Prompt));
        let mut unknown = with(&|role| match role {
            Role::Unknown | Role::Answer => true,
            Role::Truth => wanted.author == Author::People,
            _ => false,
        });
        // Boustro's own output has each flow's sentence beside the caption.
        let is_own_output = names.contains(&"generated_by");
        unknown.retain(|column| is_prose(column) && !is_own_output);
        let mut predictions = with(&|role| role == Role::Prediction);
        predictions.retain(|&at| is_prose(&at) || PREDICTION.contains(&&*plain(names[at])));

        // The column that the names suggest, and those that make it doubtful.
        let answer = answers.first().filter(|_| !prompts.is_empty());
        let (suggested, rivals) = match wanted.author {
            Author::People => (known.first().or(answer).or(prompts.first()), unknown.clone()),
            Author::Model if predictions.is_empty() => {
                let others = known.iter().copied().filter(|it| is_prose(it) && !is_comment(it));
                (known.first().or(answer), others.chain(unknown.clone()).collect())
            }
            Author::Model => {
                let rivals = predictions.iter().copied().filter(is_prose).collect();
                (predictions.iter().find(|it| is_prose(it)).or(predictions.first()), rivals)
            }
        };
        let Some(&first) = suggested.or(rivals.first()) else { return Self::default() };

        // References may be spread over numbered columns. Results never are.
        let is_same = |one: usize, other: usize| match (wanted.author, roles[one]) {
            (Author::Model, _) => one == other,
            (_, Role::Caption(_)) => roles[one] == roles[other],
            _ => unnumbered(names[one]).eq_ignore_ascii_case(unnumbered(names[other])),
        };
        let mut columns = with(&|_| true);
        columns.retain(|&column| is_same(first, column));
        let mut candidates = Vec::new();
        for &column in [first].iter().chain(&rivals) {
            let is_numbered = (0..names.len()).any(|at| at != column && is_same(column, at));
            let name = if is_numbered { unnumbered(names[column]) } else { names[column] };
            if !(column != first && is_same(first, column) || candidates.contains(&name)) {
                candidates.push(name);
            }
        }
        if candidates.len() == 1 {
            candidates.clear();
        }
        let mut passed_over = [known.as_slice(), &unknown].concat();
        passed_over.retain(|column| !columns.contains(column));
        Self {
            candidates: candidates.into_iter().map(String::from).collect(),
            is_guess: roles[first] == Role::Unknown && !plain(names[first]).contains("caption"),
            columns,
            passed_over,
        }
    }
}

/// `caption` for `caption_2`.
fn unnumbered(name: &str) -> &str {
    Some(name.trim_end_matches(|c: char| !c.is_alphabetic()))
        .filter(|it| !it.is_empty())
        .unwrap_or(name)
}

/// The column with this name, or else those that add a number to it, or else the one with this
/// number, counted from 1.
fn named(names: &[&str], wanted: &str) -> Vec<usize> {
    let wanted = wanted.trim();
    let tests: [&dyn Fn(usize) -> bool; 4] = [
        &|column| names[column] == wanted,
        &|column| names[column].to_lowercase() == wanted.to_lowercase(),
        &|column| unnumbered(names[column]).eq_ignore_ascii_case(wanted),
        &|column| wanted.parse() == Ok(column + 1),
    ];
    let mut found =
        tests.iter().map(|fits| Vec::from_iter((0..names.len()).filter(|&at| fits(at))));
    found.find(|columns| !columns.is_empty()).unwrap_or_default()
}

/// The refusal of a file in which any of `candidates` could be the captions.
pub fn unsettled(candidates: &[String], author: Author) -> Error {
    let names = Vec::from_iter(candidates.iter().map(|name| format!("`{name:.40}`")));
    let noun = if author == Author::Model { "results" } else { "captions" };
    Error::new(format!("the {noun} could be in the column {}", names.join(" or ")), remedy(author))
}

fn remedy(author: Author) -> &'static str {
    match author {
        Author::People => advice::CHOOSE_CAPTION_COLUMN,
        Author::Model => advice::CHOOSE_RESULTS_COLUMN,
    }
}

/// Whether `error` is that of [`unsettled`], and for whose captions.
pub fn asks_for_column(error: &Error) -> Option<Author> {
    [Author::People, Author::Model].into_iter().find(|&author| remedy(author) == error.remedy())
}
