//! The form in which a model's card lists the images that it was trained on.
//!
//! A model may be published, so its card has no photo's name. An image is its number in COCO, or
//! else `sha256:NAME#CAPTION`, with digests of its name and of its first caption.

use sha2::{Digest, Sha256};

use crate::ImageId;

const PREFIX: &str = "sha256:";

/// The hash that replaces a photo's name in a key.
pub fn of_name(name: &str) -> String {
    format!("{PREFIX}{:.16x}", Sha256::digest(name))
}

/// Converts the keys of older cards, `NAME#CAPTION` or a plain id. Any other key stays as it is.
pub fn without_name(key: &ImageId) -> ImageId {
    let ImageId::Name(text) = key else { return key.clone() };
    let is_digest = |text: &str| {
        matches!(text.len(), 0 | 8) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    ImageId::Name(match text.rsplit_once('#') {
        _ if text.starts_with(PREFIX) => text.clone(),
        Some((name, caption)) if is_digest(caption) => format!("{}#{caption}", of_name(name)),
        _ => of_name(text),
    })
}
