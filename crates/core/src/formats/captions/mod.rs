//! Readers for files of reference captions and image lists, in JSON, tables, workbooks, Parquet and `cocotalk`'s HDF5.

mod by_columns;
mod cells;
mod choice;
mod columns;
mod json;
mod labels;
mod list_cell;
#[cfg(not(target_arch = "wasm32"))]
mod parquet;
mod records;
mod rows;
pub mod sidecar;
pub mod split_list;
mod table;
#[cfg(test)]
mod tests;
#[cfg(not(target_arch = "wasm32"))]
mod workbook;

pub use choice::{asks_for_column, is_prose};
pub(super) use columns::Columns;
pub use labels::read_labels;
pub use records::read_lone;
use serde::{Deserialize, Serialize};

use super::{FileKind, Source, limits, text};
use crate::{Error, ImageId, Result, text::special_tokens};

/// The part of a data set that an image belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Split {
    /// For training. Karpathy's `restval` counts as this.
    Train,
    /// For choosing among models.
    Val,
    /// For the final score.
    Test,
}

impl Split {
    /// Reads the words that data sets use, in any case.
    pub fn parse(word: &str) -> Option<Self> {
        match word.trim().to_ascii_lowercase().as_str() {
            "train" | "training" | "restval" => Some(Self::Train),
            "val" | "valid" | "validation" | "dev" => Some(Self::Val),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    /// The split that a name such as `captions_val2017.json` or `trainImages.txt` speaks of.
    pub fn in_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let words = name.split(|letter: char| !letter.is_alphabetic());
        let splits = words.filter_map(|word| {
            let suffixes = ["images", "imgs", "ids", "list", "set", "split"];
            Self::parse(suffixes.iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word))
        });
        // `train_val.txt` speaks of two, and so of none.
        splits.map(Some).reduce(|one, other| one.filter(|_| one == other))?
    }
}

/// A caption that a person wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// The text and then its tokens, each after a space. One allocation, as there are millions.
    content: Box<str>,
    text_length: u32,
}

impl Reference {
    /// A pretrained model reads a caption as it was written, with its capitals and punctuation.
    pub(crate) fn token_ids(&self, vocabulary: &crate::text::Vocabulary) -> Vec<u32> {
        if vocabulary.subwords().is_none() {
            return self.words().filter_map(|word| vocabulary.token(&word)).collect();
        }
        let text = crate::text::special_tokens::removed(self.text());
        text.split_whitespace().flat_map(|word| vocabulary.typed_tokens(word)).flatten().collect()
    }

    pub fn new(text: &str, tokens: &[impl AsRef<str>]) -> Result<Self> {
        let text_length = limits::CAPTION_BYTES.check(text.len())? as u32;
        let token_length = tokens.iter().map(|token| 1 + token.as_ref().len()).sum::<usize>();
        let mut content =
            String::with_capacity(text.len() + limits::CAPTION_BYTES.check(token_length)?);
        content.push_str(text);
        content.extend(tokens.iter().flat_map(|token| [" ", token.as_ref()]));
        Ok(Self { content: content.into(), text_length })
    }

    pub fn untokenised(text: &str) -> Result<Self> {
        Self::new(text, &[""; 0])
    }

    /// The caption with each character of a script without spaces as a word.
    pub fn split_into_characters(&self) -> Result<Self> {
        Self::untokenised(&crate::text::characters::split(self.text()))
    }

    /// The caption as it was written.
    pub fn text(&self) -> &str {
        &self.content[..self.text_length as usize]
    }

    /// The words that a model reads: the file's own tokens where it has them.
    pub fn words(&self) -> Box<dyn Iterator<Item = String> + '_> {
        match self.tokens() {
            Some(tokens) => Box::new(tokens.filter_map(special_tokens::as_word).map(str::to_owned)),
            None => Box::new(special_tokens::training_words(self.text())),
        }
    }

    /// The file's own tokens, if it has them.
    pub fn tokens(&self) -> Option<impl Iterator<Item = &str>> {
        let tokens = &self.content[self.text_length as usize..];
        (!tokens.is_empty()).then(|| tokens.split_ascii_whitespace())
    }
}

/// An image's names besides its id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Aliases {
    /// The photo's name or path, as the captions file gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The id that the captions file gives, if another file gives that id to another image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_id: Option<ImageId>,
    /// The value of `id`, if a more specific key, such as `cocoid`, identifies the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ImageId>,
    /// Karpathy's running number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imgid: Option<ImageId>,
}

impl Aliases {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// One image, as one captions file describes it.
#[derive(Debug, PartialEq)]
pub struct CaptionedImage {
    pub id: ImageId,
    pub aliases: Aliases,
    pub split: Option<Split>,
    /// Width and height in pixels.
    pub size: Option<[u32; 2]>,
    pub references: Vec<Reference>,
}

impl From<ImageId> for CaptionedImage {
    fn from(id: ImageId) -> Self {
        Self { id, aliases: Aliases::default(), split: None, size: None, references: Vec::new() }
    }
}

/// Whether a file is read as references or as a model's results. This decides between a table's
/// columns, and what a blank means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Author {
    /// References. A blank is no caption.
    #[default]
    People,
    /// Results. A blank is an empty caption, which scores nothing.
    Model,
}

/// Which captions to read from a file.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub author: Author,
    /// The column or key that the user has named.
    pub column: Option<&'a str>,
}

impl From<Author> for Wanted<'_> {
    fn from(author: Author) -> Self {
        Self { author, column: None }
    }
}

/// The images and captions of one file. No id occurs twice.
#[derive(Default)]
pub struct Captions {
    pub images: Vec<CaptionedImage>,
    /// cocotalk's words by id, which its label file needs.
    pub vocabulary: rustc_hash::FxHashMap<u32, String>,
    pub warnings: Vec<String>,
    /// The columns that could equally hold the captions. If there are any, `images` is a guess.
    candidates: Vec<String>,
}

/// Reads a file of reference captions, or a list of images without any.
pub fn read(source: &Source, kind: FileKind, column: Option<&str>) -> Result<Captions> {
    let mut captions = read_by(Wanted { author: Author::People, column }, source, kind)?;
    if kind == FileKind::Results && super::generated::is_marked(&text::decode(&source.bytes()?)?) {
        captions.warnings.push("a model wrote these captions, and they are used as references only because you named the file".into());
    }
    if captions.images.is_empty() {
        return Err(Error::new("the file lists no images", "Name a file with captions in it"));
    }
    Ok(captions)
}

pub(super) fn read_by(wanted: Wanted, source: &Source, kind: FileKind) -> Result<Captions> {
    let captions = read_unchecked(wanted, source, kind)?;
    match captions.candidates.is_empty() {
        true => Ok(captions),
        false => Err(choice::unsettled(&captions.candidates, wanted.author)),
    }
}

/// The columns among which the user has to choose before a file can be read.
pub fn candidate_columns(source: &Source, author: Author) -> Result<Vec<String>> {
    match read_unchecked(author.into(), source, super::recognise_source(source)?) {
        Ok(captions) => Ok(captions.candidates),
        // A JSON file beside a photo names no image.
        Err(_) => Ok(records::lone_candidates(&text::decode_json(&source.bytes()?)?)),
    }
}

/// [`read_by`], but a doubtful choice of column is no error.
fn read_unchecked(wanted: Wanted, source: &Source, kind: FileKind) -> Result<Captions> {
    use FileKind::*;
    let author = wanted.author;
    // The reader for COCO's layout knows only one key for captions.
    let names_other_key = wanted.column.is_some_and(|name| name != "caption");
    let kind = if kind == CocoCaptions && names_other_key { CaptionRecords } else { kind };
    let is_large = limits::TEXT_BYTES.check(source.size())? > 64 << 20;
    let has_image_list =
        matches!(kind, KarpathyCaptions | TalkVocabulary | CocoCaptions | ImageList);
    // Only strict JSON in UTF-8 can be streamed. Anything else is read whole, below.
    if is_large
        && has_image_list
        && let Ok(document) = json::parse_stream(source.reader()?)
    {
        return json::gather(document, author);
    }
    let bytes = source.bytes()?;
    match kind {
        _ if has_image_list => json::gather(json::parse(&text::decode_json(&bytes)?)?, author),
        Results if !text::decode(&bytes)?.trim_start().starts_with(['[', '{']) => {
            table::read(&text::decode(&bytes)?, wanted)
        }
        CaptionRecords | Results | Json => records::read(&text::decode_json(&bytes)?, wanted),
        Text => table::read(&text::decode(&bytes)?, wanted),
        #[cfg(not(target_arch = "wasm32"))]
        Workbook => workbook::read(&bytes, wanted),
        #[cfg(not(target_arch = "wasm32"))]
        Parquet => parquet::read(&bytes, wanted),
        #[cfg(target_arch = "wasm32")]
        Workbook | Parquet => Err(Error::new(
            format!("a web page cannot read {}", kind.description()),
            "Save it as \"CSV UTF-8\", or use the desktop program",
        )),
        _ if author == Author::Model => Err(kind.instead_of("a results file")),
        _ => Err(kind.instead_of("a captions file")),
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}
