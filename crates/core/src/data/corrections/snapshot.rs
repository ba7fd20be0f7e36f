//! The corrections at one moment, so that a training run can go on with those that it began with.
//!
//! It holds what people can change in the explorer: sidecars, corrected references and held-out
//! images. The annotation file, which may be large, is not copied.

use std::{io, path::Path, sync::Arc};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{CorrectedCatalog, references, stamp};
use crate::{
    Error, ImageId, InFile, Result, Split,
    files::{Bytes, write_atomically},
};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    version: u32,
    images: Vec<CorrectedImage>,
}

/// One image's corrections. A field is `None` if the annotation file's value holds.
#[derive(PartialEq, Serialize, Deserialize)]
struct CorrectedImage {
    id: ImageId,
    references: Option<Vec<String>>,
    split: Option<Split>,
}

impl Snapshot {
    pub const FILE_NAME: &str = "boustro-corrections.json";
    const VERSION: u32 = 1;

    /// `None` if the folder has none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE_NAME);
        if stamp(&path).is_none() {
            return Ok(None);
        }
        let file = serde_json::from_slice::<serde_json::Value>(&Bytes::open(&path)?);
        let file = file.map_err(Error::damaged).in_file(&path)?;
        if file["version"] != Self::VERSION {
            let cause = format!("it has format version {}", file["version"]);
            return Err(Error::new(cause, "Update Boustro").in_file(path));
        }
        serde_json::from_value(file).map_err(Error::damaged).in_file(path)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        write_atomically(&folder.join(Self::FILE_NAME), |file| {
            Ok(serde_json::to_writer(file, self).map_err(io::Error::from)?)
        })
    }
}

impl CorrectedCatalog {
    pub fn snapshot(&self) -> Snapshot {
        let own = &self.corrections;
        let images = self.catalog.images.iter().enumerate().filter_map(|(image, record)| {
            let has_own = own.has_own_references(image);
            let references =
                has_own.then(|| record.texts().into_iter().map(String::from).collect());
            let split = record.split.filter(|_| own.original_splits.contains_key(&image));
            (has_own || split.is_some()).then(|| CorrectedImage {
                id: record.id.clone(),
                references,
                split,
            })
        });
        Snapshot { version: Snapshot::VERSION, images: images.collect() }
    }

    /// Replaces the corrections with those of `snapshot`, in memory only.
    pub fn go_back_to(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (mut own, catalog) =
            (std::mem::take(&mut self.corrections), Arc::make_mut(&mut self.catalog));
        let saved = FxHashMap::from_iter(snapshot.images.iter().map(|image| (&image.id, image)));
        for image in 0..catalog.images.len() {
            own.take_back(image, catalog);
            let record = &mut catalog.images[image];
            record.references.retain(|_| !own.sidecars.contains_key(&image));
            if let Some(saved) = saved.get(&record.id) {
                record.split = saved.split.or(record.split);
                if let Some(texts) = &saved.references {
                    record.references = references(texts)?;
                }
            }
        }
        Ok(())
    }
}
