//! Every caption of a split with its symptoms, cached on disk.
//!
//! A cache file belongs to one version of the program, one model and one set of options, and is
//! named by their hash. Within it, an image goes by the hash of its features.

use std::{path::PathBuf, sync::Arc};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Findings, Loaded, OpenData, Role, Tally};
use crate::{
    Captioner, DecodeOptions, Regions, Result,
    evaluate::audit::{Symptoms, examine},
    files::write_atomically,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Audited {
    pub image: usize,
    pub cider: Option<f64>,
    pub symptoms: Symptoms,
}

pub struct Audit {
    captioner: Arc<Captioner>,
    options: DecodeOptions,
    audited: Vec<Audited>,
    cache: FxHashMap<String, Symptoms>,
    cache_file: Option<PathBuf>,
    has_news: bool,
}

fn hash(bytes: impl AsRef<[u8]>) -> String {
    format!("{:.32x}", Sha256::digest(bytes))
}

fn key(regions: &Regions) -> String {
    hash(bytemuck::cast_slice::<_, u8>(&regions.features))
}

impl Audit {
    pub fn new(loaded: &Loaded, options: &DecodeOptions) -> Result<Self> {
        let model = loaded.model.as_ref().map(|model| &model.info.fingerprint);
        let name = hash(json!([env!("CARGO_PKG_VERSION"), model, options]).to_string());
        let cache_file =
            loaded.cache.as_ref().map(|folder| folder.join("captions-1").join(name + ".json"));
        // A file that cannot be read is a miss.
        let cache = cache_file
            .as_ref()
            .and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok())
            .unwrap_or_default();
        Ok(Self {
            captioner: loaded.cast(Role::Open)?,
            options: options.clone(),
            audited: Vec::new(),
            cache,
            cache_file,
            has_news: false,
        })
    }
}

impl Tally for Audit {
    fn add(&mut self, data: &OpenData, images: &[usize]) -> Result<usize> {
        let (images, regions) = data.readable(images);
        let keys: Vec<_> = regions.iter().map(key).collect();
        let (new_keys, new): (Vec<_>, Vec<_>) = keys
            .iter()
            .cloned()
            .zip(regions)
            .filter(|(key, _)| !self.cache.contains_key(key))
            .unzip();
        if !new.is_empty() {
            self.cache.extend(new_keys.into_iter().zip(examine(
                &self.captioner,
                &new,
                &self.options,
            )?));
            self.has_news = true;
        }
        for (&image, key) in images.iter().zip(&keys) {
            let symptoms = self.cache[key].clone();
            data.note_caption(image, &symptoms.caption);
            self.audited.push(Audited {
                image,
                cider: data.cider(image, &symptoms.caption),
                symptoms,
            });
        }
        Ok(images.len())
    }

    fn findings(&mut self) -> Findings {
        if let Some(file) = self.cache_file.as_ref().filter(|_| std::mem::take(&mut self.has_news))
        {
            // Without a cache, the work is only done again.
            _ = write_atomically(file, |file| {
                Ok(serde_json::to_writer(file, &self.cache).map_err(std::io::Error::from)?)
            });
        }
        Findings::Audit(self.audited.clone())
    }
}
