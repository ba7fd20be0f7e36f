//! The catalog: a data set's list of images with their ids, splits and references. It is plain
//! serialisable data, without features or open files.

use std::{path::PathBuf, sync::OnceLock};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{
    Reference, Split,
    identity::{ImageTable, Indexes},
};
use crate::{
    Error, ImageId, Result,
    formats::captions::{Aliases, CaptionedImage},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    pub name: String,
    /// The images, in the captions file's order. Those that have only features or a photo follow.
    pub images: Vec<ImageRecord>,
    pub warnings: Vec<String>,
    /// Whether the photos' paths are names of their images. A web site numbers its photos instead.
    #[serde(default, rename = "photos-have-names")]
    pub(super) photos_have_names: bool,
    #[serde(skip)]
    indexes: Indexes,
    #[serde(skip)]
    pub(super) has_coco_ids: OnceLock<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageRecord {
    /// The image's id, unique within the catalog.
    pub id: ImageId,
    #[serde(default, skip_serializing_if = "Aliases::is_empty")]
    pub aliases: Aliases,
    pub split: Option<Split>,
    pub references: Vec<Reference>,
    /// The path of the photo, if one was found.
    pub photo: Option<PathBuf>,
    pub has_regions: bool,
    /// The width and height in pixels that the captions file states.
    pub size: Option<[u32; 2]>,
}

impl From<CaptionedImage> for ImageRecord {
    fn from(CaptionedImage { id, aliases, split, size, references }: CaptionedImage) -> Self {
        Self { id, aliases, split, references, photo: None, has_regions: false, size }
    }
}

impl ImageRecord {
    /// The id that its own captions file gives it, which another file may give to another image.
    pub fn stated_id(&self) -> &ImageId {
        self.aliases.shared_id.as_ref().unwrap_or(&self.id)
    }

    /// Whether its photo has the name that COCO gave it, which no other photo has.
    pub fn has_coco_photo(&self) -> bool {
        let path = self.photo.as_ref().and_then(|photo| photo.to_str());
        path.and_then(super::names::coco_number_in).is_some()
    }

    /// Its aliases without the folders, which could give away local paths.
    pub fn aliases_to_publish(&self) -> Aliases {
        let found = || Some(self.photo.as_ref()?.file_name()?.to_string_lossy().into_owned());
        let stated = self.aliases.file.as_ref().and_then(|path| path.rsplit(['/', '\\']).next());
        let file = stated.map(str::to_owned).or_else(found);
        Aliases { file: file.filter(|file| *file != self.id.to_string()), ..self.aliases.clone() }
    }

    pub fn texts(&self) -> Vec<&str> {
        self.references.iter().map(Reference::text).collect()
    }
}

impl Catalog {
    pub fn new(name: String, images: Vec<ImageRecord>, warnings: Vec<String>) -> Self {
        Self { name, images, warnings, ..Self::default() }
    }

    /// The table through which every other file's ids and names are resolved.
    pub fn table(&self) -> ImageTable<'_> {
        let (images, photos_have_names) = (&self.images, self.photos_have_names);
        ImageTable { images, indexes: &self.indexes, photos_have_names }
    }

    /// The ids under which the results for these images are written: those of the captions files,
    /// so that other scorers accept them, unless two of the images would then have the same id.
    pub fn result_ids(&self, images: &[usize]) -> Vec<&ImageId> {
        let records = || images.iter().map(|&index| &self.images[index]);
        let mut seen = FxHashSet::default();
        let are_distinct = records().all(|image| seen.insert(image.stated_id()));
        records().map(|image| if are_distinct { image.stated_id() } else { &image.id }).collect()
    }

    /// [`Self::position`], for an id that a person typed.
    pub fn find(&self, id: &ImageId) -> Result<usize> {
        let cause = || format!("{} has no image {id}", self.name);
        self.position(id).ok_or_else(|| Error::new(cause(), "Check the id, or search the gallery"))
    }

    /// Finds an id in any spelling that fits one image only, such as `7` for `photos/7.jpg`.
    pub fn position(&self, id: &ImageId) -> Option<usize> {
        self.table().position(id)
    }
}
