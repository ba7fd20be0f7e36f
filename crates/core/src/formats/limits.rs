//! Limits on the sizes that an input file may declare. Each is checked before memory is allocated.

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Limit {
    pub most: usize,
    unit: &'static str,
}

pub const REGIONS: Limit = Limit { most: 4096, unit: "regions in one image" };
pub const WIDTH: Limit = Limit { most: 16_384, unit: "numbers in one region" };
pub const IMAGE_BYTES: Limit = Limit { most: 1 << 27, unit: "bytes of features for one image" };
pub const LINE_BYTES: Limit = Limit { most: 1 << 26, unit: "bytes in one row of a feature TSV" };
pub const IMAGES: Limit = Limit { most: 20_000_000, unit: "images" };
pub const HEADER_BYTES: Limit = Limit { most: 100_000_000, unit: "bytes in a header" };
pub const TEXT_BYTES: Limit = Limit { most: 1 << 31, unit: "bytes of text" };
pub const CAPTION_BYTES: Limit = Limit { most: 20_000, unit: "bytes in one caption" };
pub const LABEL_WORDS: Limit = Limit { most: 1 << 27, unit: "word ids in a label file" };
pub const PHOTO_SIDE: Limit = Limit { most: 32_768, unit: "pixels on one side of a photo" };
pub const PHOTO_PIXELS: Limit = Limit { most: 250_000_000, unit: "pixels in a photo" };
pub const PICKLE_BYTES: Limit = Limit { most: 1 << 28, unit: "bytes in a pickle" };
pub const PICKLE_STEPS: Limit = Limit { most: 4_000_000, unit: "instructions in a pickle" };
pub const STORAGE_BYTES: Limit = Limit { most: 1 << 31, unit: "bytes in one tensor" };
pub const FOLDER_DEPTH: Limit = Limit { most: 32, unit: "levels of folders" };

impl Limit {
    pub fn check(self, amount: impl TryInto<u64>) -> Result<usize> {
        let (Self { most, unit }, amount) = (self, amount.try_into().unwrap_or(u64::MAX));
        usize::try_from(amount).ok().filter(|&amount| amount <= most).ok_or_else(|| {
            Error::new(
                format!("there are {amount} {unit}, and the limit is {most}"),
                "Check that the file is intact, or use a smaller one",
            )
        })
    }
}
