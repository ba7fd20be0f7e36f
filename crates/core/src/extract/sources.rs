//! Locates or downloads the weights of the extractor's two networks.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use super::{
    Watcher,
    progress::{Checksum, HubFile},
};
#[cfg(not(target_arch = "wasm32"))]
use crate::net::hub::Hub;
use crate::{Error, Result};

const DETR: HubFile<'_> = HubFile {
    repository: "facebook/detr-resnet-50",
    revision: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    name: "model.safetensors",
    bytes: 166_587_896,
    checksum: Checksum::Sha256("830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"),
};
const DETR_CONFIG: HubFile<'_> = HubFile {
    name: "config.json",
    bytes: 4592,
    checksum: Checksum::Git("8e72455267269939d4666a169a4240311bd02ab7"),
    ..DETR
};
const SIGLIP: HubFile<'_> = HubFile {
    repository: "google/siglip-base-patch16-224",
    revision: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    name: "model.safetensors",
    bytes: 812_672_320,
    checksum: Checksum::Sha256("2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"),
};
/// The bytes of [`SIGLIP`] that are downloaded, each stretch with its SHA-256: the header, the vision
/// tower up to its pooling head, and the final layer norm.
const SIGLIP_PARTS: [(Range<u64>, &str); 3] = [
    (0..48_440, "e5616e023b256b912f3fd3fb2bf6f62aba5edabd74f333f57e315b6af47aba05"),
    (441_135_424..784_317_760, "512fadb784b74759851c4462f326b82720f5d2efe02aa2043f3ca8adad1e3cf8"),
    (812_666_176..812_672_320, "1d9283767950ff520cb5a12476d3f1a4afd37d27be65fd848386ee28591a7bce"),
];
/// The file that those make up. It is read where the whole one is absent.
const VISION_TOWER: &str = "vision.safetensors";

pub const DOWNLOAD_BYTES: u64 = {
    let [(header, _), (tower, _), (norm, _)] = SIGLIP_PARTS;
    DETR_CONFIG.bytes
        + DETR.bytes
        + header.end
        + (tower.end - tower.start)
        + (norm.end - norm.start)
};

/// The three files in a folder of the user's.
fn paths_in(folder: &Path) -> [PathBuf; 3] {
    let whole = SIGLIP.under(folder);
    let siglip = if whole.is_file() { whole } else { whole.with_file_name(VISION_TOWER) };
    [DETR_CONFIG.under(folder), DETR.under(folder), siglip]
}

/// SigLIP's file in the Hugging Face cache: the whole one if that is there.
#[cfg(not(target_arch = "wasm32"))]
fn cached_siglip(hub: &Hub) -> PathBuf {
    hub.cached(&SIGLIP).unwrap_or_else(|| hub.own_folder(&SIGLIP).join(VISION_TOWER))
}

pub struct ModelFiles {
    pub detr_config: PathBuf,
    pub detr: PathBuf,
    pub siglip: PathBuf,
}

impl ModelFiles {
    pub fn are_present(folder: Option<&Path>) -> bool {
        match named(folder) {
            Some(folder) => paths_in(&folder).iter().all(|path| path.is_file()),
            None => is_cached(),
        }
    }

    pub fn obtain(folder: Option<&Path>, watcher: Watcher<'_>) -> Result<Self> {
        let Some(folder) = named(folder) else { return Self::download(None, watcher) };
        let paths = paths_in(&folder);
        if let Some(missing) = paths.iter().find(|path| !path.is_file()) {
            let remedy = format!(
                "Check the folder, or fill it with `boustro get extractor --out {}`",
                crate::process::terminal::quote_path(&folder)
            );
            return Err(
                Error::new("this file of the extractor is missing", remedy).in_file(missing)
            );
        }
        let [detr_config, detr, siglip] = paths;
        Ok(Self { detr_config, detr, siglip })
    }

    /// Completes `folder`, or else the Hugging Face cache.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn download(folder: Option<&Path>, watcher: Watcher<'_>) -> Result<Self> {
        let hub = Hub::from_environment()?;
        crate::files::roots::unconfined(|| {
            let mut fetch = |file: HubFile<'_>| match folder {
                Some(folder) => hub.fetch_to(&file, &file.under(folder), watcher),
                None => hub.fetch(&file, watcher),
            };
            let (detr_config, detr) = (fetch(DETR_CONFIG)?, fetch(DETR)?);
            let siglip = match folder {
                Some(folder) => paths_in(folder)[2].clone(),
                None => {
                    hub.add_snapshot(&SIGLIP);
                    cached_siglip(&hub)
                }
            };
            super::siglip_download::download(&hub, &SIGLIP, &SIGLIP_PARTS, &siglip, watcher)?;
            Ok(Self { detr_config, detr, siglip })
        })
    }

    #[cfg(target_arch = "wasm32")]
    fn download(_: Option<&Path>, _: Watcher<'_>) -> Result<Self> {
        Err(Error::new(
            "the extractor cannot be downloaded in a browser",
            "Use the desktop program",
        ))
    }
}

fn named(folder: Option<&Path>) -> Option<PathBuf> {
    let variable = || std::env::var_os("BOUSTRO_EXTRACTOR").filter(|path| !path.is_empty());
    folder.map(Path::to_owned).or_else(|| variable().map(PathBuf::from))
}

fn is_cached() -> bool {
    #[cfg(not(target_arch = "wasm32"))]
    return Hub::from_environment().is_ok_and(|hub| {
        [DETR_CONFIG, DETR].iter().all(|file| hub.cached(file).is_some())
            && cached_siglip(&hub).is_file()
    });
    #[cfg(target_arch = "wasm32")]
    false
}
