//! Invented objects: those that a caption names and the image lacks.
//!
//! This is CHAIR (Rohrbach et al., 2018). An image has the objects that its references name, and
//! those of its instance annotations. Without annotations, its detections take their place.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::images_of_entries;
use crate::{
    Dataset, InFile, Regions, Result,
    data::Catalog,
    files::Bytes,
    formats::{FileKind, instances, results::Results},
    text::objects::{class_of, mentions},
};

/// A file with fewer of the 80 classes, such as COCO's keypoints, cannot say that one is absent.
const FEWEST_CLASSES: usize = 40;

/// One bit for each class.
type ObjectSet = u128;

/// What the objects of an image are known from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Evidence {
    Annotations,
    ReferencesAndDetections,
    References,
    Detections,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Annotations => "instance annotations and references",
            Self::ReferencesAndDetections => "references and detections",
            Self::References => "references alone",
            Self::Detections => "detections alone",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ObjectCheck {
    /// How many times the caption names an object.
    pub mentions: usize,
    /// The words of those mentions whose object the image lacks.
    pub invented: Vec<String>,
    pub evidence: Evidence,
}

/// The annotated objects of a data set's images.
#[derive(Default)]
pub struct KnownObjects {
    by_image: FxHashMap<usize, ObjectSet>,
    /// About the files that could not be used.
    pub warnings: Vec<String>,
}

impl KnownObjects {
    /// Reads the instance annotations among the data's files.
    pub fn of(dataset: &Dataset) -> Self {
        let mut known = Self::default();
        let files =
            dataset.files().ignored.iter().filter(|(_, kind)| *kind == FileKind::CocoObjects);
        for (path, _) in files {
            if let Err(error) = known.add_file(path, dataset.catalog()).in_file(path) {
                known.warnings.push(error.to_string());
            }
        }
        known
    }

    fn add_file(&mut self, path: &Path, catalog: &Catalog) -> Result<()> {
        let file = instances::read(&Bytes::open(path)?)?;
        let classes = file.categories.iter().filter_map(|it| Some((&it.id, class_of(&it.name)?)));
        let classes: FxHashMap<_, _> = classes.collect();
        let mut by_id = FxHashMap::<_, ObjectSet>::default();
        for annotation in &file.annotations {
            if let Some(class) = annotation.category_id.as_ref().and_then(|id| classes.get(id)) {
                *by_id.entry(&annotation.image_id).or_default() |= 1 << class;
            }
        }
        if classes.len() < FEWEST_CLASSES || by_id.is_empty() {
            return Ok(());
        }
        // Its images are found as those of a results file are.
        let names: Option<_> = file.images.iter().map(|image| image.file_name.clone()).collect();
        let entries = file.images.iter().map(|image| (image.id.clone(), String::new())).collect();
        let listed = Results { entries, files: names.unwrap_or_default(), ..Results::default() };
        for (record, image) in file.images.iter().zip(images_of_entries(catalog, &listed)?) {
            if let Some(image) = image {
                *self.by_image.entry(image).or_default() |= by_id.get(&record.id).unwrap_or(&0);
            }
        }
        Ok(())
    }

    /// Whether the image's objects are known without its detections.
    pub fn is_annotated(&self, image: usize) -> bool {
        self.by_image.contains_key(&image)
    }

    /// `None` if nothing is known about the image's objects.
    pub fn check(
        &self,
        catalog: &Catalog,
        image: usize,
        regions: Option<&Regions>,
        caption: &str,
    ) -> Option<ObjectCheck> {
        let references = catalog.images[image].texts();
        let places = regions.into_iter().flat_map(|regions| &regions.places);
        let labels: Vec<_> = places.filter_map(|place| place.label.as_deref()).collect();
        let detected = labels
            .iter()
            .filter_map(|label| class_of(label))
            .fold(0, |set, class| set | 1 << class);
        let (seen, evidence) = match (self.by_image.get(&image), &references[..], &labels[..]) {
            (Some(&annotated), ..) => (annotated, Evidence::Annotations),
            (None, [], []) => return None,
            (None, _, []) => (0, Evidence::References),
            (None, [], _) => (detected, Evidence::Detections),
            (None, ..) => (detected, Evidence::ReferencesAndDetections),
        };
        let present = references
            .into_iter()
            .flat_map(mentions)
            .fold(seen, |set, (class, _)| set | 1 << class);
        let named = mentions(caption);
        let invented = named.iter().filter(|(class, _)| present & 1 << class == 0);
        let invented = invented.map(|(_, words)| words.clone()).collect();
        Some(ObjectCheck { mentions: named.len(), invented, evidence })
    }
}
