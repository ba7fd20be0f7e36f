//! What the name of a pretrained model means: a short name, a folder, or a name on the Hub.

use std::path::{Path, PathBuf};

use super::{CONFIG, Known, WEIGHTS, read_json};
use crate::files::roots;

/// `runs/first` is a path, even where there is no folder `runs`.
const USUAL_FOLDERS: [&str; 8] =
    ["checkpoints", "data", "model", "models", "out", "run", "runs", "weights"];
const MODEL_EXTENSIONS: [&str; 7] = ["bin", "ckpt", "json", "pkl", "pt", "pth", "safetensors"];

pub(super) enum Source {
    Known(&'static Known),
    Folder(PathBuf),
    /// `OWNER/NAME`
    Hub(String),
}

impl Source {
    /// A folder comes before a model of the same name, so that a local copy can stand in for it.
    pub fn of(source: &Path) -> Option<Self> {
        let is_there = exists(source);
        if is_there && is_model_folder(source) {
            return Some(Self::Folder(source.canonicalize().ok()?));
        }
        let name = source.to_str()?;
        match Known::named(name) {
            Some(known) => Some(Self::Known(known)),
            None => (!is_there && is_hub_name(name)).then(|| Self::Hub(name.to_owned())),
        }
    }
}

/// Whether `OWNER/NAME` is more likely a mistyped path, which must not be sent to the Hub.
pub(super) fn looks_like_path(name: &str) -> bool {
    let (owner, _) = name.split_once('/').unwrap_or_default();
    USUAL_FOLDERS.contains(&owner) || exists(Path::new(owner))
}

/// A server does not tell what exists outside its roots.
fn exists(path: &Path) -> bool {
    roots::check(path).is_ok() && path.exists()
}

/// Other programs also call a file `config.json`. A damaged one counts if weights lie beside it.
fn is_model_folder(folder: &Path) -> bool {
    let config = folder.join(CONFIG);
    config.is_file()
        && (folder.join(WEIGHTS).is_file()
            || read_json(&config).is_ok_and(|json| json["model_type"].is_string()))
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
            && !part.contains("--")
            && !part.contains("..")
    };
    let is_file = name.rsplit_once('.').is_some_and(|(_, end)| MODEL_EXTENSIONS.contains(&end));
    !is_file && name.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
