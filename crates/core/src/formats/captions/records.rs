//! Captions in JSON of any layout but COCO's and Karpathy's.
//!
//! A *record* is an object with a key for the image and a key for the caption. A file is records on
//! lines, a list of records, an object that holds such lists, or an object keyed by image.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Aliases, Author, Captions, Columns, Split,
    columns::{no_caption, no_columns},
    list_cell,
    rows::{Fields, RowCollector, RowLocation, cell_id, could_be_name, text_id, unfit},
};
use crate::{Error, ImageId, Result, formats::text};

/// A JSON object in the order of the file, with its values not yet parsed.
#[derive(Default)]
pub(super) struct Object<'a> {
    pub keys: Vec<Cow<'a, str>>,
    pub values: Vec<&'a RawValue>,
}

/// A JSON string, borrowed from the file unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut object = Object::default();
                while let Some((Text(key), value)) = map.next_entry()? {
                    object.keys.push(key);
                    object.values.push(value);
                }
                Ok(object)
            }
        }

        deserializer.deserialize_map(Entries)
    }
}

/// The value as a `T`, if it is one.
pub(super) fn parse<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

/// The items of a list, or else the value alone.
fn items(value: &RawValue) -> Vec<&RawValue> {
    let list = value.get().starts_with('[').then(|| parse(value)).flatten();
    list.unwrap_or_else(|| vec![value])
}

/// A string's text, or the spelling of a number or a truth value. `null` is blank.
fn scalar(value: &RawValue) -> Option<Cow<'_, str>> {
    match value.get().as_bytes()[0] {
        b'"' => parse(value).map(|Text(text)| text),
        b'n' => Some("".into()),
        b'[' | b'{' => None,
        _ => Some(value.get().into()),
    }
}

/// A caption, or a list of captions, each of which is text or an object with a caption key.
fn captions_in(value: &RawValue) -> Result<Vec<Cow<'_, str>>, String> {
    let mut captions = Vec::new();
    for mut item in items(value) {
        if item.get().starts_with('{') {
            let inner: Object = parse(item).unwrap_or_default();
            let columns = Columns::find(&inner.keys, Author::People).unwrap_or_default();
            item = columns.captions.first().map_or(item, |&column| inner.values[column]);
        }
        match item.get().as_bytes()[0] {
            b'"' | b'n' => captions.extend(list_cell::captions(scalar(item).unwrap_or_default())?),
            _ => return Err(format!("`{:.40}` in place of a caption", item.get())),
        }
    }
    Ok(captions)
}

impl Fields for Object<'_> {
    fn text(&self, column: usize) -> Result<Cow<'_, str>, String> {
        scalar(self.values[column])
            .ok_or_else(|| format!("a list or an object under `{}`", self.keys[column]))
    }

    fn id(&self, column: usize) -> Result<Option<ImageId>, String> {
        let text = self.text(column)?;
        Ok(match self.values[column].get().starts_with('"') {
            true => text_id(&text),
            false => (!text.is_empty()).then(|| cell_id(&text)),
        })
    }

    fn captions(&self, column: usize) -> Result<Vec<Cow<'_, str>>, String> {
        captions_in(self.values[column])
    }
}

pub fn read(json: &str, author: Author) -> Result<Captions> {
    let collector = RowCollector::new(author);
    let mut reader = Reader { author, collector, keys: Vec::new(), columns: Columns::default() };
    if json.trim_start().starts_with('[') {
        let records: Vec<&RawValue> = text::json(json, "a list of records")?;
        reader.add_list(&records, "")?;
        return Ok(reader.collector.finish());
    }
    let mut stream = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
    let (mut line, mut counted) = (1, 0);
    while let Some(value) = stream.next() {
        let value = value.map_err(|error| text::json_error(error, "JSON or JSON Lines"))?;
        let start = stream.byte_offset() - value.get().len();
        line += json[counted..start].matches('\n').count();
        counted = start;
        let place = RowLocation::Line(line);
        reader.add_top_level(place, &object_at(place, value)?)?;
    }
    Ok(reader.collector.finish())
}

fn object_at<'a>(place: RowLocation, value: &'a RawValue) -> Result<Object<'a>> {
    parse(value).ok_or_else(|| {
        Error::new(
            format!(
                r#"{place} is not a record such as {{"file_name": "dog.jpg", "text": "a dog"}}"#
            ),
            "Give each record an image and a caption",
        )
    })
}

struct Reader {
    author: Author,
    collector: RowCollector,
    /// The last record's keys and their columns. Most files have the same keys throughout.
    keys: Vec<String>,
    columns: Columns,
}

impl Reader {
    /// Sets `self.columns`. A key whose value is a number counts captions, whatever it is called.
    fn find_columns(&mut self, record: &Object) {
        if self.keys.iter().eq(&record.keys) {
            return;
        }
        let named = Columns::find(&record.keys, self.author).unwrap_or_default();
        let names = record.keys.iter().enumerate().map(|(column, key)| {
            let is_number = record.values[column].get().starts_with(|c: char| c.is_ascii_digit());
            if is_number && named.could_hold_captions(column) { "" } else { key }
        });
        self.columns = Columns::find(names, self.author).unwrap_or_default();
        self.keys = record.keys.iter().map(|key| key.to_string()).collect();
        self.collector.note_unread(self.columns.passed_over.iter().map(|&at| &*record.keys[at]));
    }

    /// `name` is the key that holds the list. It may name a split, as in `{"train": […]}`.
    fn add_list(&mut self, records: &[&RawValue], name: &str) -> Result<()> {
        for (record, number) in records.iter().zip(1..) {
            let place = RowLocation::Record(number);
            let record = object_at(place, record)?;
            self.find_columns(&record);
            let mut columns = Cow::Borrowed(&self.columns);
            // In `images`, `id` is the image's own, and the captions may be in another list.
            if name == "images" && columns.id.is_none() {
                let columns = columns.to_mut();
                columns.id = columns.plain_id.take();
            }
            if !(columns.is_complete() || name == "images" && columns.has_image()) {
                return Err(no_columns(place, &record.keys, self.author));
            }
            let image = self.collector.add(place, &columns, &record)?;
            // The later split is the more strictly held out.
            image.split = image.split.max(Split::parse(name));
        }
        Ok(())
    }

    fn add_top_level(&mut self, place: RowLocation, object: &Object) -> Result<()> {
        self.find_columns(object);
        if self.columns.is_complete() && object.text(self.columns.image()).is_ok() {
            return self.collector.add(place, &self.columns, object).map(drop);
        }
        let has_known_key = self.columns.has_image() || !self.columns.captions.is_empty();
        if !has_known_key && is_keyed_by_image(object, self.author) {
            let mut entries = object.keys.iter().zip(&object.values);
            return entries.try_for_each(|(key, value)| self.add_keyed(key, value));
        }
        let lists = record_lists(object, self.author);
        if lists.is_empty() {
            return Err(no_columns(place, &object.keys, self.author));
        }
        lists.iter().try_for_each(|(name, records)| self.add_list(records, name))
    }

    /// `"dog.jpg": …`, with a caption, an object that holds one, or a list of either.
    fn add_keyed(&mut self, key: &str, value: &RawValue) -> Result<()> {
        let (place, id) = (RowLocation::Key(key), cell_id(key));
        let items = items(value);
        if !items.first().is_some_and(|item| item.get().starts_with('{')) {
            let image = self.collector.image(place, id, Aliases::default())?;
            let captions = captions_in(value).map_err(|found| unfit(place, &found))?;
            return self.collector.add_captions(image, place, &captions);
        }
        for item in items {
            let record = object_at(place, item)?;
            self.find_columns(&record);
            if self.columns.captions.is_empty() {
                return Err(no_caption(place, &record.keys));
            }
            if self.columns.has_image() && !self.columns.is_id_vague {
                // The record names its image, so the key is a second id, or the row's number.
                let image = self.collector.add(place, &self.columns, &record)?;
                image.aliases.id = id.number().map(|_| id.clone());
            } else {
                let image = self.collector.image(place, id.clone(), Aliases::default())?;
                self.collector.add_to(image, place, &self.columns, &record)?;
            }
        }
        Ok(())
    }
}

/// Whether an object's keys are images. Keys that are plain words, such as `kitten`, count only if
/// their values are sentences, or else any file of settings would be captions.
fn is_keyed_by_image(object: &Object, author: Author) -> bool {
    let is_entry = |(key, value): &(&Cow<str>, &&RawValue)| {
        let is_sentence = |text: &Cow<str>| text.split(' ').count() > 2 || !text.is_ascii();
        let names_own_image = || {
            let first = items(value).first().and_then(|item| parse::<Object>(item));
            let columns = first.and_then(|record| Columns::find(&record.keys, author));
            columns.is_some_and(|columns| columns.has_image())
        };
        could_be_name(key)
            || !names_own_image() && captions_in(value).is_ok_and(|all| all.iter().any(is_sentence))
    };
    let head = || object.keys.iter().zip(&object.values).take(20);
    head().filter(is_entry).count() * 4 > head().count() * 3
}

/// The lists of records in an object such as `{"version": 1, "data": […]}`, with `images` first.
/// Lists of other things, such as `licenses`, have a vague id at most.
fn record_lists<'a>(object: &'a Object, author: Author) -> Vec<(&'a str, Vec<&'a RawValue>)> {
    let lists = object.keys.iter().zip(&object.values).filter_map(|(key, value)| {
        let records: Vec<&RawValue> = value.get().starts_with('[').then(|| parse(value))??;
        let columns = Columns::find(&parse::<Object>(records.first()?)?.keys, author)?;
        let is_about_images = key == "images" || !columns.is_id_vague || columns.is_complete();
        is_about_images.then_some((&**key, records))
    });
    let mut lists: Vec<_> = lists.collect();
    lists.sort_by_key(|(name, _)| *name != "images");
    lists
}
