//! COCO's annotations, Karpathy's `dataset_*.json` and `cocotalk.json`. Each has a list `images`.
//!
//! These files are the large ones, so they have a reader with fixed keys, which is the fastest.

use std::io::{BufReader, Read};

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::{Aliases, Author, CaptionedImage, Captions, Reference, Split, rows::flagged_note};
use crate::{
    Error, ImageId, Result,
    formats::{listing, text},
};

#[derive(Deserialize)]
pub struct Document {
    #[serde(default)]
    images: Vec<Image>,
    annotations: Option<Vec<Annotation>>,
    #[serde(default)]
    ix_to_word: FxHashMap<u32, String>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: ImageId,
    /// Text, a list of texts, or null.
    #[serde(default)]
    caption: Value,
    #[serde(default)]
    is_precanned: Flag,
    #[serde(default)]
    is_rejected: Flag,
}

/// `true` or `1`.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
struct Flag(bool);

impl From<Value> for Flag {
    fn from(value: Value) -> Self {
        Self(value == true || value.as_f64() == Some(1.0))
    }
}

/// Made compact while the file is read, because Karpathy's has seven million tokens.
#[derive(Deserialize)]
#[serde(try_from = "Record")]
struct Image(CaptionedImage);

#[derive(Deserialize)]
struct Record {
    #[serde(alias = "image_id")]
    id: Option<ImageId>,
    cocoid: Option<ImageId>,
    imgid: Option<ImageId>,
    filepath: Option<String>,
    #[serde(alias = "filename", alias = "file_path")]
    file_name: Option<String>,
    split: Option<String>,
    /// A number, or a number as text.
    width: Option<Value>,
    height: Option<Value>,
    sentences: Option<Vec<Sentence>>,
}

#[derive(Deserialize)]
struct Sentence {
    raw: Option<String>,
    tokens: Option<Vec<String>>,
}

impl TryFrom<Record> for Image {
    type Error = String;

    fn try_from(mut record: Record) -> Result<Self, String> {
        let id = record.cocoid.or_else(|| record.id.take());
        let id = id.or_else(|| record.file_name.as_deref().map(ImageId::from_untyped));
        let id = id.or_else(|| record.imgid.take());
        let split = record.split.filter(|word| !word.is_empty()).map(|word| {
            Split::parse(&word)
                .ok_or_else(|| format!("the split `{word}` is not train, restval, val or test"))
        });
        let sentences = record.sentences.into_iter().flatten();
        let references = sentences.filter_map(|Sentence { raw, tokens }| {
            let text = raw.or_else(|| Some(tokens.as_ref()?.join(" ")))?;
            let reference = Reference::new(&text, &tokens.unwrap_or_default());
            Some(reference.map_err(|error| error.cause().to_owned()))
        });
        let pixels = |side: Option<Value>| {
            let side = side?;
            side.as_f64()
                .or_else(|| side.as_str()?.parse().ok())
                .map(|side| side as u32)
                .filter(|&side| side > 0)
        };
        let file = record.file_name.map(|name| match record.filepath {
            Some(folder) if !folder.is_empty() => format!("{folder}/{name}"),
            _ => name,
        });
        Ok(Self(CaptionedImage {
            id: id
                .ok_or("an image has none of the keys `id`, `cocoid`, `imgid` and `file_name`")?,
            aliases: Aliases { file, id: record.id, imgid: record.imgid, ..Aliases::default() },
            split: split.transpose()?,
            size: pixels(record.width).zip(pixels(record.height)).map(Into::into),
            references: references.collect::<Result<_, _>>()?,
        }))
    }
}

pub fn parse(json: &str) -> Result<Document> {
    text::json(json, "a captions file")
}

/// Slower, but it never holds the text, which for all of COCO is larger than its captions.
pub fn parse_stream(utf8: impl Read) -> serde_json::Result<Document> {
    serde_json::from_reader(BufReader::with_capacity(1 << 16, utf8))
}

/// Gives each annotation to its image.
pub fn gather(document: Document, author: Author) -> Result<Captions> {
    let (mut images, mut positions) = without_repeats(document.images)?;
    // An annotation may spell its image's id another way: `"7"` for 7.
    for (position, image) in images.iter().enumerate() {
        if let ImageId::Name(_) = image.id {
            positions.entry(image.id.canonical()).or_insert(position);
        }
    }
    let (mut flagged, mut blank) = (0, Vec::new());
    for Annotation { image_id, caption, is_precanned, is_rejected } in
        document.annotations.into_iter().flatten()
    {
        let known = positions.get(&image_id).or_else(|| positions.get(&image_id.canonical()));
        let position = known.copied().unwrap_or_else(|| {
            positions.insert(image_id.clone(), images.len());
            images.push(image_id.into());
            images.len() - 1
        });
        let image = &mut images[position];
        for caption in caption.as_array().map_or(std::slice::from_ref(&caption), Vec::as_slice) {
            match caption {
                _ if is_precanned.0 || is_rejected.0 => flagged += 1,
                Value::String(text) => image.references.push(Reference::untokenised(text)?),
                Value::Null if author == Author::Model => {
                    image.references.push(Reference::untokenised("")?);
                }
                Value::Null => blank.push(position),
                _ => {
                    let cause = format!("a caption of image {} is not text", image.id);
                    return Err(Error::new(cause, "Put it in quotation marks"));
                }
            }
        }
    }
    let has_empty = |&position: &usize| {
        images[position].references.iter().any(|reference| reference.text().trim().is_empty())
    };
    blank.extend((0..images.len()).filter(|_| author == Author::People).filter(has_empty));
    blank.sort_unstable();
    blank.dedup();
    let blank = blank.iter().map(|&position| &images[position].id);
    let warnings = [listing("these images have an empty caption", blank), flagged_note(flagged)];
    let warnings = warnings.into_iter().flatten().collect();
    Ok(Captions { images, vocabulary: document.ix_to_word, warnings, ..Captions::default() })
}

/// The images, each once, and their positions by id. Some writers repeat an image's entry for each
/// of its captions, which is harmless. Two entries that differ are not.
fn without_repeats(listed: Vec<Image>) -> Result<(Vec<CaptionedImage>, FxHashMap<ImageId, usize>)> {
    let mut images: Vec<CaptionedImage> = Vec::with_capacity(listed.len());
    let mut positions = FxHashMap::default();
    for Image(image) in listed {
        let position = *positions.entry(image.id.clone()).or_insert(images.len());
        match images.get_mut(position) {
            None => images.push(image),
            Some(known) if *known == image => {}
            Some(known)
                if (&known.aliases.file, known.split) == (&image.aliases.file, image.split) =>
            {
                known.references.extend(image.references);
            }
            Some(_) => {
                let cause = format!(
                    "image {} is listed twice in `images`, with different files or splits",
                    image.id
                );
                return Err(Error::new(cause, "Give each image its own id"));
            }
        }
    }
    Ok((images, positions))
}
