//! Decodes a file's bytes as text, and parses text as JSON with errors that a user can act on.

use std::borrow::Cow;

use serde::Deserialize;

use super::limits;
use crate::{Error, Result};

/// Decodes UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    limits::TEXT_BYTES.check(bytes.len())?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return Err(Error::new(
            format!("line {line} is not UTF-8 text"),
            "Save the file as UTF-8; in Excel, choose the type \"CSV UTF-8\"",
        ));
    }
    Ok(text)
}

/// [`decode`] for JSON. Python writes `NaN` and `Infinity`, which JSON lacks; they become `null`.
pub fn decode_json(bytes: &[u8]) -> Result<Cow<'_, str>> {
    const CONSTANTS: [&str; 3] = ["NaN", "-Infinity", "Infinity"];
    let text = decode(bytes)?;
    let occurs = |word: &str| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    if !occurs("NaN") && !occurs("Infinity") {
        return Ok(text);
    }
    let mut json = String::with_capacity(text.len());
    let (mut rest, mut in_string) = (&*text, false);
    while let Some(character) = rest.chars().next() {
        if !in_string && let Some(after) = CONSTANTS.iter().find_map(|word| rest.strip_prefix(word))
        {
            json.push_str("null");
            rest = after;
            continue;
        }
        // A backslash takes the next character with it, so that `\"` ends no string.
        let length =
            rest.chars().take(1 + usize::from(character == '\\')).map(char::len_utf8).sum();
        in_string ^= character == '"';
        json.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    Ok(json.into())
}

/// Parses a file as JSON of type `T`. `expected` names the layout in an error, such as "a list of
/// results".
pub fn json<'a, T: Deserialize<'a>>(text: &'a str, expected: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| json_error(error, expected))
}

/// JSON that ends early is a damaged file. Any other fault is in the layout.
pub fn json_error(error: serde_json::Error, expected: &str) -> Error {
    if error.is_eof() {
        Error::damaged(error)
    } else {
        Error::new(format!("this is not {expected} ({error})"), "Correct the JSON at that place")
    }
}

pub fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}
