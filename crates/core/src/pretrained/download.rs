//! Downloads a pretrained model's files into Hugging Face's cache.

use super::{CONFIG, Config, INDEX, TOKENIZER, WEIGHTS, read_json, shard_names};
use crate::{
    Error, InFile, Result,
    net::{
        hub::Hub,
        progress::{HubFile, Watcher},
    },
};

/// These are downloaded if the repository has them.
const SETTINGS: [&str; 7] = [
    "chat_template.jinja",
    "chat_template.json",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
];

/// Fetches those of a repository's `files` that Boustro reads. Another architecture is refused
/// before any large file is requested.
pub(super) fn fetch(
    hub: &Hub,
    repository: &str,
    files: &[HubFile<'_>],
    watcher: Watcher<'_>,
) -> Result<()> {
    let has = |name: &str| files.iter().any(|file| file.name == name);
    let mut fetch = |name: &str| match files.iter().find(|file| file.name == name) {
        Some(file) => hub.fetch(file, watcher),
        None => Err(Error::new(
            format!("this repository has no {name}"),
            "Name a whole model that `transformers` has saved as safetensors",
        )
        .in_file(repository)),
    };
    Config::parse(read_json(&fetch(CONFIG)?)?).in_file(repository)?;
    for name in SETTINGS.into_iter().filter(|name| has(name)).chain([TOKENIZER]) {
        fetch(name)?;
    }
    if has(WEIGHTS) || !has(INDEX) {
        return fetch(WEIGHTS).map(drop);
    }
    shard_names(&fetch(INDEX)?)?.iter().try_for_each(|name| fetch(name).map(drop))
}
