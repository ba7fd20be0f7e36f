//! An image's id, as one file spells it. `data::identity` decides which image an id means.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

/// An id as the data gives it, or else the photo's file name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum ImageId {
    /// A COCO-style id.
    Number(u64),
    /// A file name, or an id that the data writes as text, such as `"00001"`.
    Name(String),
}

impl ImageId {
    /// Reads any spelling: `42`, `000000000042.jpg` and `COCO_val2014_000000000042.jpg` are one id.
    /// Other names stay names, because `7.jpg`, `007.png` and `a/7.jpg` can be three photos.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        match whole_number(text).or_else(|| coco_number(text)) {
            Some(number) => Self::Number(number),
            None => Self::Name(text.replace('\\', "/")),
        }
    }

    /// An id from a place that has no types, such as a table cell or a file's stem. It is
    /// [`Self::parse`], except that `007` stays text, because a number would lose its zeros.
    #[doc(hidden)]
    pub fn from_untyped(text: &str) -> Self {
        let text = text.trim();
        let is_padded = text.starts_with('0') && !matches!(text, "0" | "0.0");
        match Self::parse(text) {
            Self::Number(_) if is_padded && coco_number(text).is_none() => Self::Name(text.into()),
            id => id,
        }
    }

    /// The number that the id is or spells in digits. A file name has none.
    #[doc(hidden)]
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Name(text) => whole_number(text.trim()),
        }
    }

    /// One form for `42`, `"042"` and COCO's file name for 42.
    #[doc(hidden)]
    pub fn canonical(&self) -> Self {
        match self {
            Self::Number(_) => self.clone(),
            Self::Name(text) => Self::parse(text),
        }
    }
}

/// Takes `42.0` too, which pandas writes in a column of whole numbers that has a gap.
#[doc(hidden)]
pub fn whole_number(text: &str) -> Option<u64> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The id in a file name that COCO gave: twelve digits that start with zeros, or follow its prefix.
#[doc(hidden)]
pub fn coco_number(file: &str) -> Option<u64> {
    let stem = file.strip_suffix(".jpg").unwrap_or(file);
    match stem.strip_prefix("COCO_").and_then(|rest| rest.split_once('_')) {
        Some((_, digits)) => whole_number(digits).filter(|_| !stem.contains(['/', '\\'])),
        None => whole_number(stem).filter(|_| stem.len() == 12 && stem.starts_with("000")),
    }
}

const WEB_EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "jpe", "jfif", "png", "webp"];
/// People often keep a converted copy beside such a photo.
const OTHER_EXTENSIONS: [&str; 8] = ["heic", "heif", "hif", "avif", "tif", "tiff", "bmp", "gif"];

fn without_extension<'a>(file: &'a str, known: &[&str]) -> Option<&'a str> {
    let (stem, extension) = file.rsplit_once('.')?;
    known.iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

#[doc(hidden)]
pub fn without_photo_extension(file: &str) -> &str {
    let stem = without_extension(file, &WEB_EXTENSIONS);
    stem.or_else(|| without_extension(file, &OTHER_EXTENSIONS)).unwrap_or(file)
}

/// Whether the name is that of a JPEG, PNG or WebP.
#[doc(hidden)]
pub fn has_web_extension(file: &str) -> bool {
    without_extension(file, &WEB_EXTENSIONS).is_some()
}

#[doc(hidden)]
pub fn has_photo_extension(file: &str) -> bool {
    without_photo_extension(file).len() < file.len()
}

impl fmt::Display for ImageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for ImageId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl serde::de::Visitor<'_> for Visitor {
            type Value = ImageId;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an image id: a whole number or a file name")
            }

            fn visit_u64<E>(self, number: u64) -> Result<ImageId, E> {
                Ok(ImageId::Number(number))
            }

            fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<ImageId, E> {
                // Beyond 2⁵³ a float no longer tells neighbouring ids apart.
                let is_exact = number.fract() == 0.0 && (0.0..9e15).contains(&number);
                let invalid = || E::invalid_value(serde::de::Unexpected::Float(number), &self);
                is_exact.then_some(ImageId::Number(number as u64)).ok_or_else(invalid)
            }

            fn visit_str<E>(self, text: &str) -> Result<ImageId, E> {
                Ok(ImageId::Name(text.to_owned()))
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
