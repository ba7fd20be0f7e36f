//! Readers for files of reference captions and image lists, in JSON, tables and `cocotalk`'s HDF5.

mod cells;
mod columns;
mod json;
mod labels;
mod list_cell;
mod records;
mod rows;
pub mod split_list;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;

pub(super) use columns::Columns;
pub use labels::read_labels;
use serde::{Deserialize, Serialize};

use super::{FileKind, Source, limits, text};
use crate::{Error, ImageId, Result};

/// The part of a data set that an image belongs to.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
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

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Train => "train",
            Self::Val => "val",
            Self::Test => "test",
        })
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
            Some(tokens) => Box::new(tokens.map(str::to_owned)),
            None => Box::new(crate::text::plain_words(self.text())),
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
    /// The path of the photo that was found, from the folder that was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub photo: Option<String>,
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
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// References. A blank is no caption.
    People,
    /// Results. A blank is an empty caption, which scores nothing.
    Model,
}

/// The images and captions of one file. No id occurs twice.
#[derive(Default)]
pub struct Captions {
    pub images: Vec<CaptionedImage>,
    /// cocotalk's words by id, which its label file needs.
    pub vocabulary: rustc_hash::FxHashMap<u32, String>,
    pub warnings: Vec<String>,
}

/// Reads a file of reference captions, or a list of images without any.
pub fn read(source: &Source, kind: FileKind) -> Result<Captions> {
    let mut captions = read_by(Author::People, source, kind)?;
    if kind == FileKind::Results && super::generated::is_marked(&text::decode(&source.bytes()?)?) {
        captions.warnings.push("a model wrote these captions, and they are used as references only because you named the file".into());
    }
    if captions.images.is_empty() {
        return Err(Error::new("the file lists no images", "Name a file with captions in it"));
    }
    Ok(captions)
}

pub(super) fn read_by(author: Author, source: &Source, kind: FileKind) -> Result<Captions> {
    use FileKind::*;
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
            table::read(&text::decode(&bytes)?, author)
        }
        CaptionRecords | Results | Json => records::read(&text::decode_json(&bytes)?, author),
        Text => table::read(&text::decode(&bytes)?, author),
        _ if author == Author::Model => Err(kind.instead_of("a results file")),
        _ => Err(kind.instead_of("a captions file")),
    }
}

/// The text file beside a photo: a caption on each line.
pub fn read_lines(bytes: &[u8]) -> Result<Vec<Reference>> {
    let text = text::decode(bytes)?;
    if !text.contains(char::is_alphabetic) {
        return Err(Error::new("the file holds no words", "Write a caption on each line"));
    }
    lines(&text).map(Reference::untokenised).collect()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}
