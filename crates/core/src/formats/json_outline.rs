//! Recognises the kind of a JSON file from its top-level keys, in a streaming pass that keeps
//! little of it.
//!
//! The file is parsed only as far as it takes: COCO's object annotations are 450 MB, and the first
//! of them shows that they are not captions. Nothing is kept but keys, so any size and order will do.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{
    FileKind,
    captions::{Author, Columns},
    text,
};
use crate::Result;

/// An object with more keys than this is keyed by image, and its other keys say nothing new.
const MOST_KEYS: usize = 64;

/// The key under which a file that is itself a list has its first item.
const TOP_LEVEL: &str = "";

#[derive(Default)]
struct Outline {
    /// The keys of the top-level object.
    keys: Vec<Cow<'static, str>>,
    /// The first item of each top-level list, and each top-level string, by key.
    firsts: BTreeMap<String, Value>,
    /// Whether parsing was ended on purpose, because the kind is certain.
    is_decided: bool,
}

pub fn kind(bytes: &[u8]) -> Result<FileKind> {
    // Strict JSON in UTF-8 is parsed in place. A fault is left to the reader, which names its line.
    let (outline, is_valid) = Outline::of(bytes);
    if is_valid {
        return Ok(outline.kind());
    }
    let decoded = text::decode_json(bytes).map(|json| Outline::of(json.as_bytes()).0);
    Ok(decoded.unwrap_or(outline).kind())
}

impl Outline {
    /// The outline as far as the JSON is valid, and whether that was far enough.
    fn of(json: &[u8]) -> (Self, bool) {
        let mut outline = Self::default();
        let outcome = serde_json::Deserializer::from_slice(json).deserialize_any(&mut outline);
        let is_valid = outcome.is_ok() || outline.is_decided;
        (outline, is_valid)
    }

    fn first_has(&self, list: &str, key: &str) -> bool {
        self.firsts.get(list).is_some_and(|item| item.get(key).is_some())
    }

    fn columns_of(&self, list: &str) -> Option<Columns> {
        let keys = self.firsts.get(list)?.as_object()?.keys();
        Columns::find(&Vec::from_iter(keys.map(Cow::from)), Author::People)
    }

    /// The kind, once no later key can change it.
    fn certain_kind(&self) -> Option<FileKind> {
        let has_sentence_objects = || self.firsts["images"]["sentences"][0].as_str().is_none();
        if self.firsts.get("format").is_some_and(|format| format == "boustro-trace") {
            Some(FileKind::Trace)
        } else if self.keys.iter().any(|key| key == "ix_to_word") {
            Some(FileKind::TalkVocabulary)
        } else if self.first_has("images", "sentences") && has_sentence_objects() {
            Some(FileKind::KarpathyCaptions)
        } else if ["image_id", "caption"].iter().all(|key| self.first_has("annotations", key)) {
            Some(FileKind::CocoCaptions)
        } else if ["category_id", "bbox", "segmentation", "segments_info"]
            .iter()
            .any(|key| self.first_has("annotations", key))
            && !self.columns_of("annotations").is_some_and(|columns| columns.is_complete())
        {
            Some(FileKind::CocoObjects)
        } else {
            None
        }
    }

    fn kind(&self) -> FileKind {
        if let Some(kind) = self.certain_kind() {
            return kind;
        }
        let is_record = |columns: Columns| columns.is_complete() && !columns.is_id_vague;
        let has_record_list =
            self.firsts.keys().any(|list| self.columns_of(list).is_some_and(is_record));
        let has_other_lists = self.firsts.keys().any(|list| {
            list != "images" && self.columns_of(list).is_some_and(|columns| !columns.is_id_vague)
        });
        let has_image_keys = ["id", "cocoid", "file_name", "filename", "file_path"]
            .iter()
            .any(|key| self.first_has("images", key));
        let has_one_caption = || self.firsts[TOP_LEVEL]["caption"][1].is_null();
        if ["image_id", "caption"].iter().all(|key| self.first_has(TOP_LEVEL, key))
            && !self.first_has(TOP_LEVEL, "image")
            && has_one_caption()
        {
            FileKind::Results
        } else if has_record_list
            || Columns::find(&self.keys, Author::People).is_some_and(is_record)
        {
            FileKind::CaptionRecords
        } else if has_image_keys
            && !has_other_lists
            && self.columns_of("images").is_some_and(|columns| !columns.has_captions())
        {
            FileKind::ImageList
        } else {
            FileKind::Json
        }
    }

    /// serde has no other way to stop a parser early than an error.
    fn stop<E: Error>(&mut self) -> Result<(), E> {
        self.is_decided = true;
        Err(E::custom("the kind is known"))
    }
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.firsts.extend(items.next_element()?.map(|first| (TOP_LEVEL.to_owned(), first)));
        self.stop()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            self.keys.push(key.clone().into());
            if self.certain_kind().is_some() || self.keys.len() > MOST_KEYS {
                return self.stop();
            }
            entries.next_value_seed(Member { outline: self, key })?;
        }
        Ok(())
    }
}

/// The value under a top-level key.
struct Member<'a> {
    outline: &'a mut Outline,
    key: String,
}

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.outline.firsts.extend(items.next_element()?.map(|first| (self.key, first)));
        if self.outline.certain_kind().is_some() {
            return self.outline.stop();
        }
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        IgnoredAny.visit_map(entries).map(drop)
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.outline.firsts.insert(self.key, text.into());
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
