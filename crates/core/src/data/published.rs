//! Reads a data set from a static web site, where it is split into small files that a page can
//! download one at a time.
//!
//! ```text
//! catalog.json   regions/PACK.safetensors   photos/IMAGE.jpg   thumbnails/IMAGE.jpg
//! ```

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Catalog, features::Features};
use crate::{
    InFile, Result,
    files::Bytes,
    formats::{features::Entry, text},
};

/// Where a site has the bundled photos.
pub const BUNDLED_FOLDER: &str = "data/bundled";

/// `catalog.json`. Every image has regions.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Listing {
    pub catalog: Catalog,
    pub width: usize,
    pub extractor: Option<String>,
    pub layout: Layout,
}

/// Files are named by number, so no text of the user's gets into a path.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Layout {
    pub folder: PathBuf,
    pub images_per_pack: std::num::NonZeroUsize,
}

impl Layout {
    pub fn listing(folder: &Path) -> PathBuf {
        format!("{}/catalog.json", folder.display()).into()
    }

    pub fn pack(&self, image: usize) -> PathBuf {
        format!("{}/regions/{}.safetensors", self.folder.display(), image / self.images_per_pack)
            .into()
    }

    pub fn photo(&self, image: usize, is_thumbnail: bool) -> PathBuf {
        format!(
            "{}/{}/{image}.jpg",
            self.folder.display(),
            if is_thumbnail { "thumbnails" } else { "photos" }
        )
        .into()
    }
}

impl Listing {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = &Layout::listing(folder);
        text::json(&text::decode(&Bytes::open(path)?).in_file(path)?, "a site's catalog")
            .in_file(path)
    }

    /// The features of all images, in their order. Nothing is downloaded yet.
    pub(super) fn features(&self, folder: &Path) -> Features {
        let entry = |(image, record): (usize, &super::ImageRecord)| Entry {
            id: record.id.clone(),
            count: None,
            location: (self.layout.pack(image), image % self.layout.images_per_pack),
        };
        let entries = self.catalog.images.iter().enumerate().map(entry).collect();
        Features::of_packs(folder, entries, self.width, self.extractor.clone())
    }
}
