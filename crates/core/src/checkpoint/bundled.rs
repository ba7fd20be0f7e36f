//! The pretrained models that are compiled into the program, from `weights/`.

use std::path::Path;

use boustro_weights::{MODELS, PHOTO_CLUSTERS};

use crate::{files::Bytes, model::PhotoClusters};

/// The bundled model whose flows read each other at any λ.
pub const DEFAULT_MODEL: &str = "cbtrans-tandem";

pub const FUTURECAP: &str = "futurecap";
/// The self-critical model that has bad endings, and the one trained with the corrected reward.
pub const FAULTY_AND_CURED: [&str; 2] = ["cbtrans-sc-upstream", "cbtrans-sc"];

pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    MODELS.iter().map(|&(name, _)| name)
}

/// A bare name means the bundled model, even if such a file exists; `./name` means the file.
pub fn is_bundled(source: &Path) -> bool {
    bundled_names().any(|name| source.as_os_str() == name)
}

/// A bundled model's file. `None` on a web page, which downloads the models instead.
pub fn find(source: &Path) -> Option<Bytes> {
    MODELS.iter().find(|&&(name, _)| source.as_os_str() == name)?.1.map(Bytes::new)
}

/// A description of the COCO photos that every bundled model was trained on. Some of the models
/// also saw other photos, which it leaves out.
pub fn photo_clusters() -> Option<PhotoClusters> {
    serde_json::from_str(PHOTO_CLUSTERS).expect("it is tested")
}
