//! Detects captions in a script without spaces between words, such as Chinese, and splits them into
//! characters on request.

use super::{Catalog, ImageRecord};
use crate::{Result, advice, text::characters};

const PROBLEM: &str = "the captions are not split into words";

/// A warning if at least a tenth of the images have captions without spaces.
pub fn warning(images: &[ImageRecord]) -> Option<String> {
    let captions = || images.iter().filter_map(|image| image.references.first());
    let unspaced = captions().filter(|caption| characters::is_unspaced(caption.text())).count();
    let all = captions().count();
    (unspaced > 0 && 10 * unspaced >= all).then(|| {
        format!(
            "{PROBLEM} for {unspaced} of {all} images, so a whole sentence counts as one word and \
             scores mean nothing. {}",
            advice::COUNT_CHARACTERS
        )
    })
}

/// Makes each character of such captions a word.
pub fn split_into_characters(catalog: &mut Catalog) -> Result<()> {
    for reference in catalog.images.iter_mut().flat_map(|image| &mut image.references) {
        if !reference.text().is_ascii() {
            *reference = reference.split_into_characters()?;
        }
    }
    catalog.warnings.retain(|warning| !warning.starts_with(PROBLEM));
    Ok(())
}
