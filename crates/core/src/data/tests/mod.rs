//! Tests of opening data sets, and the helpers that build their files.

mod corruption;
mod features;
mod folders;
mod identity;
mod splits;

use std::fs;

use boustro_ops::testing::project;
use tempfile::TempDir;

use super::*;
use crate::{ImageId, formats::pack, images::regions::Place};

fn fixture(name: &str) -> PathBuf {
    project("tests/fixtures").join(name)
}

fn try_open(path: impl Into<PathBuf>) -> Result<Dataset> {
    Dataset::open(&DataPaths::at(path))
}

#[track_caller]
pub fn open(path: impl Into<PathBuf>) -> Dataset {
    try_open(path).unwrap()
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A folder of these files. Those without content are photos, 32 pixels wide and 16 high.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let (folder, photo) =
        (TempDir::new().unwrap(), fs::read(fixture("made/lossless.webp")).unwrap());
    for (name, content) in files {
        write(
            &folder.path().join(name),
            if content.is_empty() { &photo } else { content.as_bytes() },
        );
    }
    folder
}

/// A pack in which each image's one feature is its position.
fn pack_of(ids: &[ImageId], extractor: &str) -> Vec<u8> {
    let regions = (0_u8..).map(|position| Regions {
        features: vec![position.into()],
        width: 1,
        places: vec![Place::default()],
    });
    let mut bytes = Vec::new();
    pack::write(&mut bytes, Some(extractor), &ids.iter().cloned().zip(regions).collect::<Vec<_>>())
        .unwrap();
    bytes
}

fn regions_of(dataset: &Dataset, id: &str) -> Regions {
    dataset.regions(dataset.catalog().position(&ImageId::parse(id)).expect(id)).unwrap()
}

#[track_caller]
fn assert_warns(dataset: &Dataset, words: &str) {
    let warnings = &dataset.catalog().warnings;
    assert!(warnings.iter().any(|warning| warning.contains(words)), "{warnings:?}");
}
