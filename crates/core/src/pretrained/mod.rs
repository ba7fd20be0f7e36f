//! The files of a pretrained captioner of SmolVLM's architecture, as Hugging Face stores them: in a
//! folder of the user's, or in the cache.

mod config;
mod download;
mod known;
mod source;
#[cfg(test)]
mod tests;
mod weights;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub use config::{Config, Preprocessing, TextConfig, VisionConfig};
pub use known::{KNOWN, Known};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
pub use weights::WeightFiles;

use self::source::{Source, looks_like_path};
use crate::{
    Error, InFile, Result,
    extract::TOWER_PREFIX,
    files::{disk, roots, roots::unconfined},
    formats::text,
    net::{hub::Hub, progress::Watcher},
};

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
/// Lists the files of weights that are split into several.
const INDEX: &str = "model.safetensors.index.json";

/// Whether `source` means a pretrained model: a short name, a folder with a Hugging Face
/// `config.json`, or `OWNER/NAME` that does not look like a path.
pub fn is_named(source: &Path) -> bool {
    match Source::of(source) {
        Some(Source::Hub(name)) => !looks_like_path(&name) || is_downloaded(source),
        other => other.is_some(),
    }
}

/// Whether [`Files::obtain`] has nothing to download.
pub fn is_downloaded(source: &Path) -> bool {
    let is_cached =
        |source| Hub::from_environment().is_ok_and(|hub| cached(&hub, source).is_some());
    Source::of(source).as_ref().is_some_and(|it| matches!(it, Source::Folder(_)) || is_cached(it))
}

#[derive(Debug, Clone)]
pub struct Files {
    /// The name by which [`Self::find`] finds the model: a short name, a Hub name or an absolute
    /// folder.
    pub source: String,
    pub config: Config,
    pub preprocessing: Preprocessing,
    /// For messages. On a server, only [`Self::read`] may read a file in the cache.
    pub tokenizer: PathBuf,
    pub folder: PathBuf,
    is_in_cache: bool,
    extractor_name: String,
}

impl Files {
    /// Finds a model's files in a folder or in the cache. It never downloads.
    pub fn find(source: &Path) -> Result<Self> {
        Self::locate(source, Hub::from_environment(), None)
    }

    /// [`Self::find`], after downloading the files that are missing.
    pub fn obtain(source: &Path, watcher: Watcher<'_>) -> Result<Self> {
        Self::locate(source, Hub::from_environment(), Some(watcher))
    }

    fn locate(given: &Path, hub: Result<Hub>, download: Option<Watcher<'_>>) -> Result<Self> {
        let unknown = || {
            let remedy = format!("Check the path, or name a model such as {}", KNOWN[0].name);
            Error::new("there is no pretrained model of this name", remedy).in_file(given)
        };
        let source = Source::of(given).ok_or_else(unknown)?;
        let name = match &source {
            Source::Folder(folder) => return Self::open(&folder.to_string_lossy(), folder, false),
            Source::Known(known) => known.name,
            Source::Hub(name) => name,
        };
        let hub = hub?;
        match (&source, download.filter(|_| cached(&hub, &source).is_none())) {
            (Source::Known(known), Some(watcher)) => {
                download::fetch(&hub, known.repository, &known.files(), watcher)?;
            }
            (_, Some(_)) if looks_like_path(name) => return Err(unknown()),
            (_, Some(watcher)) => {
                let listing = hub.list(name, watcher)?;
                download::fetch(&hub, name, &listing.files(), watcher)?;
                hub.set_main(&listing)?;
            }
            (_, None) => {}
        }
        let folder = cached(&hub, &source).ok_or_else(|| {
            let remedy = format!("Run `boustro get {name}`");
            Error::new("this model is not downloaded", remedy).in_file(name)
        })?;
        unconfined(|| Self::open(name, &folder, true))
    }

    fn open(source: &str, folder: &Path, is_in_cache: bool) -> Result<Self> {
        let path = folder.join(CONFIG);
        let config = Config::parse(read_json(&path)?).in_file(path)?;
        let preprocessing = read_preprocessing(folder, &config.vision_config)?;
        let shards = shards(folder)?;
        let tokenizer = folder.join(TOKENIZER);
        if let Some(missing) = shards.iter().chain([&tokenizer]).find(|path| !path.is_file()) {
            let remedy = "Save the model as safetensors, and its processor, with `save_pretrained`";
            return Err(Error::new("this file of the model is missing", remedy).in_file(missing));
        }
        let extractor_name = name_tower(&WeightFiles::open(&shards)?, &config, &preprocessing)?;
        let (source, folder) = (source.to_owned(), folder.to_owned());
        Ok(Self { source, config, preprocessing, tokenizer, folder, is_in_cache, extractor_name })
    }

    /// What packs, the cache and model cards call this model's image features. Copies of a model
    /// have the same name, and so have models of which only the decoders differ.
    pub fn extractor_name(&self) -> String {
        self.extractor_name.clone()
    }

    /// The text of one of the model's small files, if it has that.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.folder.join(name);
        let read = || Ok(text::decode(&disk::read(&path)?).in_file(&path)?.into_owned());
        path.is_file().then(|| self.with_access(read)).transpose()
    }

    pub fn weights(&self) -> Result<WeightFiles> {
        self.with_access(|| WeightFiles::open(&shards(&self.folder)?))
    }

    fn with_access<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_in_cache { unconfined(work) } else { work() }
    }
}

/// The model's folder in the cache, if all its files are there. A model without a short name may be
/// private, so on a server it is found only if that folder is shared.
fn cached(hub: &Hub, source: &Source) -> Option<PathBuf> {
    match source {
        Source::Known(known) => {
            let files = known.files();
            files.iter().all(|file| hub.cached(file).is_some()).then(|| hub.snapshot(&files[0]))
        }
        Source::Hub(name) => hub.main_snapshot(name).filter(|folder| {
            let has_weights =
                unconfined(|| shards(folder)).is_ok_and(|it| it.iter().all(|path| path.is_file()));
            has_weights
                && roots::check(folder).is_ok()
                && [CONFIG, TOKENIZER].iter().all(|name| folder.join(name).is_file())
        }),
        Source::Folder(_) => None,
    }
}

fn shards(folder: &Path) -> Result<Vec<PathBuf>> {
    let (whole, index) = (folder.join(WEIGHTS), folder.join(INDEX));
    if whole.is_file() || !index.is_file() {
        return Ok(vec![whole]);
    }
    Ok(shard_names(&index)?.iter().map(|name| folder.join(name)).collect())
}

fn shard_names(index: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let parsed = Index::deserialize(read_json(index)?).map_err(Error::damaged).in_file(index)?;
    let names: BTreeSet<_> = parsed.weight_map.into_values().collect();
    let is_plain = |name: &String| Path::new(name).file_name().is_some_and(|it| it == &**name);
    if names.is_empty() || !names.iter().all(is_plain) {
        return Err(Error::damaged("it must list files in its own folder").in_file(index));
    }
    Ok(names)
}

/// `transformers` 5 saves the image processor inside the processor's file, and 4 in its own.
fn read_preprocessing(folder: &Path, vision: &VisionConfig) -> Result<Preprocessing> {
    for (name, part) in
        [("processor_config.json", "/image_processor"), ("preprocessor_config.json", "")]
    {
        let path = folder.join(name);
        if path.is_file()
            && let Some(settings) = read_json(&path)?.pointer(part)
        {
            return Preprocessing::parse(settings, vision).in_file(path);
        }
    }
    Preprocessing::parse(&json!({}), vision)
}

/// The extractor's name: a hash of the vision tower's weights, its shape and the preprocessing.
fn name_tower(weights: &WeightFiles, config: &Config, input: &Preprocessing) -> Result<String> {
    let is_of_tower = |name: &str| name.contains("vision_model.") || name.contains("connector.");
    let mut hash = Sha256::new_with_prefix(weights.digest(is_of_tower)?);
    let vision = &config.vision_config;
    let shape = [config.scale_factor, vision.num_attention_heads, vision.num_hidden_layers];
    let pixels = (input.longest_edge, input.side, input.mean, input.deviation);
    hash.update(json!([shape, vision.layer_norm_eps, pixels]).to_string());
    Ok(format!("{TOWER_PREFIX}{:.12x}", hash.finalize()))
}

fn read_json(path: &Path) -> Result<Value> {
    text::json(&text::decode_json(&disk::read(path)?).in_file(path)?, "JSON").in_file(path)
}
