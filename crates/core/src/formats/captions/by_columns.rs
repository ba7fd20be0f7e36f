//! JSON that stores a table by columns, as pandas and Hugging Face's `datasets` write it.

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{
    columns::is_image_column,
    records::{Object, parse, scalar},
    rows::could_be_name,
};
use crate::images::image_id::has_photo_extension;

/// The table's rows, each as the text of a JSON record. `None` if `object` is no such table.
pub fn records(object: &Object) -> Option<Vec<String>> {
    with_header(object).or_else(|| of_lists(object)).or_else(|| of_objects(object))
}

fn record<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let fields = fields.map(|(name, value)| format!("{}:{value}", quoted(name)));
    format!("{{{}}}", Vec::from_iter(fields).join(","))
}

/// Names are matched without their digits, but `img_001` is a key of JSON by image.
fn names_images(key: &str) -> bool {
    is_image_column(key) && !could_be_name(key)
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// `{"columns": ["image", "caption"], "data": [["dog.jpg", "a dog"]]}`
fn with_header(object: &Object) -> Option<Vec<String>> {
    let member = |name: &str| Some(object.values[object.keys.iter().position(|it| it == name)?]);
    let names: Vec<String> = parse(member("columns")?)?;
    let rows: Vec<Vec<&RawValue>> = parse(member("data")?)?;
    let fields = |row: &Vec<&RawValue>| {
        record(names.iter().map(String::as_str).zip(row.iter().map(|value| value.get())))
    };
    Some(rows.iter().map(fields).collect())
}

/// `{"image": ["dog.jpg"], "caption": ["a dog"]}`
fn of_lists(object: &Object) -> Option<Vec<String>> {
    let image = object.keys.iter().position(|key| key == "images" || names_images(key))?;
    let columns: Vec<Vec<&RawValue>> =
        object.values.iter().map(|value| parse(value)).collect::<Option<_>>()?;
    let count = columns[image].len();
    // COCO's `images` is a list of records.
    let has_records = object.keys[image] == "images" && scalar(columns[image].first()?).is_none();
    let names = || object.keys.iter().map(|key| if key == "images" { "image" } else { key });
    let row = |row: usize| record(names().zip(columns.iter().map(|column| column[row].get())));
    (!has_records && columns.iter().all(|column| column.len() == count))
        .then(|| (0..count).map(row).collect())
}

/// `{"image": {"0": "dog.jpg"}, "caption": {"0": "a dog"}}`, or `{"caption": {"dog.jpg": "a dog"}}`
fn of_objects(object: &Object) -> Option<Vec<String>> {
    let image = object.keys.iter().position(|key| names_images(key));
    let labels = parse::<Object>(object.values.get(image.unwrap_or_default())?)?.keys;
    let has_image_column = image.is_some();
    if !has_image_column && !has_photo_extension(labels.first()?) {
        return None;
    }
    let columns: Vec<FxHashMap<String, &RawValue>> =
        object.values.iter().map(|value| parse(value)).collect::<Option<_>>()?;
    let row = |label: &str| {
        let cells = columns.iter().map(|column| column.get(label).map_or("null", |it| it.get()));
        let image = quoted(label);
        let fields = object.keys.iter().map(|key| &**key).zip(cells);
        record(fields.chain((!has_image_column).then_some(("image", &*image))))
    };
    // The objects of other layouts have different keys.
    let is_shared =
        |column: &FxHashMap<String, _>| labels.iter().any(|label| column.contains_key(&**label));
    columns.iter().all(is_shared).then(|| labels.iter().map(|label| row(label)).collect())
}
