//! Writes a model's captions, in forms that are never mistaken for references.
//!
//! COCO's result format is known by its layout. JSON Lines and CSV name the model in `generated_by`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::spreadsheet;

/// The field that says who wrote a caption.
pub const MARK: &str = "generated_by";
/// A column of the list that "Find failures" exports.
const FAILURES_MARK: &str = "lambda_sensitivity";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CaptionFormat {
    CocoJson,
    JsonLines,
    Csv,
}

impl CaptionFormat {
    /// By its extension. Any other name is COCO's format.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jsonl") => Self::JsonLines,
            Some("csv") => Self::Csv,
            _ => Self::CocoJson,
        }
    }

    /// Each result is an object with an `image_id`, a `caption` and perhaps details. Of a detail
    /// that is an object, CSV has only the caption. The text ends without a line break.
    pub fn write(self, mut results: Vec<Value>, model: &str) -> String {
        if self != Self::CocoJson {
            let unmarked = results.iter_mut().filter(|result| result.get(MARK).is_none());
            unmarked.for_each(|result| result[MARK] = model.into());
        }
        self.write_records(&results)
    }

    /// Writes the objects as they are, without naming a model.
    pub fn write_records(self, results: &[Value]) -> String {
        let lines = || results.iter().map(Value::to_string);
        match self {
            Self::CocoJson => {
                format!("[{}\n]", Vec::from_iter(lines().map(|line| format!("\n{line}"))).join(","))
            }
            Self::JsonLines => Vec::from_iter(lines()).join("\n"),
            Self::Csv => {
                let first = ["image_id", "caption", MARK].map(String::from);
                let keys =
                    results.first().and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
                let header = Vec::from_iter(
                    first.iter().chain(keys.filter(|key| !first.contains(key))).cloned(),
                );
                let cell = |value: &Value| match value.get("caption").unwrap_or(value) {
                    Value::String(text) => text.clone(),
                    other => other.to_string(),
                };
                let row = |result: &Value| header.iter().map(|key| cell(&result[key])).collect();
                let rows: Vec<Vec<_>> = results.iter().map(row).collect();
                spreadsheet::to_text([&header].into_iter().chain(&rows), b',').trim_end().to_owned()
            }
        }
    }
}

/// Whether a text's first line has a column or a key that only a model's captions have.
pub fn is_marked(text: &str) -> bool {
    let line = text.trim_start().lines().next().unwrap_or_default();
    let mut names = line.split([',', ';', '\t', '|', '"']).map(str::trim);
    names.any(|name| name == MARK || name == FAILURES_MARK)
}

/// With a capital and a full stop.
pub fn as_sentence(caption: &str) -> String {
    let mut letters = caption.chars();
    let Some(first) = letters.next() else { return String::new() };
    let stop = if caption.ends_with(['.', '!', '?', '。']) { "" } else { "." };
    format!("{}{}{stop}", first.to_uppercase(), letters.as_str())
}
