//! Captions in JSON of any layout but COCO's and Karpathy's.
//!
//! A *record* is an object with a key for the image and a key for the caption. A file is records on
//! lines, a list of records, an object that holds such lists, an object keyed by image,
//! or a table by columns.

use std::{borrow::Cow, fmt};

use rustc_hash::FxHashMap;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Aliases, Author, Captions, Columns, Reference, Split, Wanted, by_columns,
    choice::{Choice, Content, SAMPLE_ROWS, is_output, unsettled},
    columns::{no_caption, no_columns},
    list_cell,
    rows::{Fields, RowCollector, RowLocation, cell_id, could_be_name, text_id, unfit},
};
use crate::{Error, ImageId, Result, formats::text, images::image_id::has_photo_extension};

/// A JSON object in the order of the file, with its values not yet parsed.
#[derive(Default, Clone)]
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
pub(super) fn scalar(value: &RawValue) -> Option<Cow<'_, str>> {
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
            item = columns.captions.columns.first().map_or(item, |&column| inner.values[column]);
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
        // Hugging Face writes an image as `{"bytes": …, "path": …}`.
        let path = || {
            let inner: Object = parse(self.values[column])?;
            scalar(inner.values[Columns::find(&inner.keys, Author::People)?.file?])
        };
        scalar(self.values[column])
            .or_else(path)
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

pub fn read(json: &str, wanted: Wanted) -> Result<Captions> {
    let mut reader = Reader::new(wanted);
    if json.trim_start().starts_with('[') {
        let records: Vec<&RawValue> = text::json(json, "a list of records")?;
        reader.add_list(&records, "")?;
        return Ok(reader.collector.finish());
    }
    let values = || serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
    reader.examine(&mut values().map_while(Result::ok).filter_map(parse));
    let mut stream = values();
    let (mut line, mut counted) = (1, 0);
    while let Some(value) = stream.next() {
        let value = value.map_err(|error| text::json_error(error, "JSON or JSON Lines"))?;
        let start = stream.byte_offset() - value.get().len();
        line += json[counted..start].matches('\n').count();
        counted = start;
        let place = RowLocation::Line(line);
        let object = reader.record_at(place, value)?;
        reader.add_top_level(place, &object)?;
    }
    Ok(reader.collector.finish())
}

/// The captions in a JSON file that describes one photo, and need not name it.
pub fn read_lone(json: &str, column: Option<&str>) -> Result<Vec<Reference>> {
    let (record, choice) = lone_record(json, column);
    if !choice.candidates.is_empty() {
        return Err(unsettled(&choice.candidates, Author::People));
    }
    let mut references = Vec::new();
    for &column in &choice.columns {
        let place = RowLocation::Key(&record.keys[column]);
        for caption in record.captions(column).map_err(|found| unfit(place, &found))? {
            references.push(Reference::untokenised(caption.trim())?);
        }
    }
    references.retain(|reference| !reference.text().is_empty());
    Ok(references)
}

/// The keys among which the user has to choose before [`read_lone`] reads the file.
pub fn lone_candidates(json: &str) -> Vec<String> {
    lone_record(json, None).1.candidates
}

fn lone_record<'a>(json: &'a str, column: Option<&str>) -> (Object<'a>, Choice) {
    let record: Object = serde_json::from_str(json).unwrap_or_default();
    let mut reader = Reader::new(Wanted { author: Author::People, column });
    reader.examine(&mut std::iter::once(record.clone()));
    reader.find_columns(&record);
    let mut choice = reader.columns.captions;
    // Many programs keep notes of their own in such a file, so an unknown key is not assumed.
    if choice.is_guess && choice.candidates.is_empty() {
        choice.candidates.push(record.keys[choice.columns[0]].to_string());
    }
    (record, choice)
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

/// An object with more keys than this is not a record.
const MOST_KEYS: usize = 200;

#[derive(Default)]
struct Reader<'a> {
    wanted: Wanted<'a>,
    collector: RowCollector,
    /// What the first records hold under each key.
    contents: FxHashMap<String, Content>,
    /// Those keys that hold a model's output.
    outputs: Vec<String>,
    /// The last record's keys and their columns. Most files have the same keys throughout.
    keys: Vec<String>,
    columns: Columns,
}

impl<'a> Reader<'a> {
    fn new(wanted: Wanted<'a>) -> Self {
        Self { wanted, collector: RowCollector::new(wanted.author), ..Self::default() }
    }

    /// Sets `self.contents` from the records that are about to be added.
    fn examine(&mut self, records: &mut dyn Iterator<Item = Object>) {
        let mut cells = FxHashMap::<String, Vec<Cow<str>>>::default();
        for record in records.take(SAMPLE_ROWS).filter(|record| record.keys.len() <= MOST_KEYS) {
            for (key, value) in record.keys.iter().zip(record.values) {
                let first = items(value).first().and_then(|&item| scalar(item));
                cells.entry(key.to_string()).or_default().push(first.unwrap_or_default());
            }
        }
        self.contents = cells.into_iter().map(|(key, cells)| (key, Content::of(&cells))).collect();
        self.outputs = self.contents.keys().filter(|key| is_output(key)).cloned().collect();
        (self.keys, self.columns) = Default::default();
    }

    /// Parses a record. If other records have a key for a model's output and this one does not, the
    /// key is added as `null`, so that the prompt or the reference is not mistaken for the output.
    fn record_at<'b>(&self, place: RowLocation, value: &'b RawValue) -> Result<Object<'b>> {
        let mut record = object_at(place, value)?;
        for key in &self.outputs {
            if !record.keys.iter().any(|own| own == key) {
                record.keys.push(key.clone().into());
                record.values.push(RawValue::NULL);
            }
        }
        Ok(record)
    }

    /// Sets `self.columns`. Returns whether they differ from the last record's.
    fn find_columns(&mut self, record: &Object) -> bool {
        if self.keys.iter().eq(&record.keys) {
            return false;
        }
        let content = |column: usize| {
            self.contents.get(&*record.keys[column]).copied().unwrap_or(Content::Other)
        };
        self.columns = Columns::choose(&record.keys, &content, self.wanted);
        self.keys = record.keys.iter().map(|key| key.to_string()).collect();
        true
    }

    /// [`Self::find_columns`] for an object that is known to be a record.
    fn choose_columns(&mut self, record: &Object) {
        if self.find_columns(record) {
            self.collector.note_choice(&self.columns.captions, &record.keys);
        }
    }

    /// `name` is the key that holds the list. It may name a split, as in `{"train": […]}`.
    fn add_list(&mut self, records: &[&RawValue], name: &str) -> Result<()> {
        self.examine(&mut records.iter().filter_map(|record| parse(record)));
        for (record, number) in records.iter().zip(1..) {
            let place = RowLocation::Record(number);
            let record = self.record_at(place, record)?;
            self.choose_columns(&record);
            let mut columns = Cow::Borrowed(&self.columns);
            // In `images`, `id` is the image's own, and the captions may be in another list.
            if name == "images" && columns.id.is_none() {
                let columns = columns.to_mut();
                columns.id = columns.plain_id.take();
            }
            if !(is_record(&columns, &record) || name == "images" && columns.has_image()) {
                return Err(no_columns(place, &record.keys, self.wanted));
            }
            let image = self.collector.add(place, &columns, &record)?;
            // The later split is the more strictly held out.
            image.split = image.split.max(Split::parse(name));
        }
        Ok(())
    }

    fn add_top_level(&mut self, place: RowLocation, object: &Object) -> Result<()> {
        let has_new_keys = self.find_columns(object);
        if is_record(&self.columns, object) && object.text(self.columns.image()).is_ok() {
            if has_new_keys {
                self.collector.note_choice(&self.columns.captions, &object.keys);
            }
            return self.collector.add(place, &self.columns, object).map(drop);
        }
        if let Some(records) = by_columns::records(object) {
            let json = format!("[{}]", records.join(","));
            return self.add_list(&text::json::<Vec<_>>(&json, "a table")?, "");
        }
        let author = self.wanted.author;
        if Columns::find(&object.keys, author).is_none() && is_keyed_by_image(object, author) {
            let records = object.values.iter().flat_map(|value| items(value));
            self.examine(&mut records.filter_map(parse));
            let mut entries = object.keys.iter().zip(&object.values);
            return entries.try_for_each(|(key, value)| self.add_keyed(key, value));
        }
        let lists = record_lists(object, author);
        if lists.is_empty() {
            return Err(no_columns(place, &object.keys, self.wanted));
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
            let record = self.record_at(place, item)?;
            self.choose_columns(&record);
            if !self.columns.has_captions() {
                return Err(no_caption(place, &record.keys, self.wanted));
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

/// Whether an object has an image and a caption. Many objects have an `id` and some prose, so if
/// both columns are guesses, the image must be a photo's file name.
fn is_record(columns: &Columns, object: &Object) -> bool {
    let names_photo = || object.text(columns.image()).is_ok_and(|name| has_photo_extension(&name));
    columns.is_complete() && (!columns.captions.is_guess || !columns.is_id_vague || names_photo())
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
    let (images, others): (Vec<_>, Vec<_>) = lists.partition(|(name, _)| *name == "images");
    [images, others].concat()
}
