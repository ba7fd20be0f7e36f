//! Checkpoints: loads a model from Boustro's format, the authors' format or the bundled weights,
//! and saves it in Boustro's format.

mod bundled;
mod native;
#[cfg(not(target_arch = "wasm32"))]
mod pretrained;
#[cfg(test)]
mod tests;
mod upstream;

use std::path::{Path, PathBuf};

use boustro_ops::{Device, with_values};
pub use bundled::{
    DEFAULT_MODEL, FAULTY_AND_CURED, FUTURECAP, bundled_names, find as bundled_file, is_bundled,
};
pub use native::{Precision, read_progress};
use serde_json::json;
pub use upstream::find_infos;
#[cfg(test)]
pub use upstream::tensor_sources;

use crate::{
    Error, InFile, Model, Result,
    files::{Bytes, is_file, roots, write_atomically},
    formats,
    formats::FileKind,
    model::{ModelCard, Tensors},
};

/// The files of a run folder.
pub const CONFIG: &str = "config.toml";
pub const EVENTS: &str = "events.jsonl";
pub const BEST: &str = "best.safetensors";
pub const LAST: &str = "last.safetensors";

pub struct Checkpoint {
    pub card: ModelCard,
    pub tensors: Tensors,
    /// The optimiser's and the schedule's state, in a run's last checkpoint.
    pub training: Option<TrainingState>,
}

pub struct TrainingState {
    pub progress: serde_json::Value,
    pub tensors: Tensors,
}

impl Checkpoint {
    /// Opens a bundled name, a Boustro checkpoint, a run folder, the authors' `.pth` or folder, or a
    /// pretrained model that has been downloaded.
    pub fn open(source: &Path) -> Result<Self> {
        if is_bundled(source) {
            // A web page has downloaded the file under that name.
            let bytes = bundled::find(source).map_or_else(|| Bytes::open(source), Ok)?;
            let mut checkpoint = native::read(&bytes).in_file(source)?;
            checkpoint.card.photo_clusters = bundled::photo_clusters();
            return Ok(checkpoint);
        }
        #[cfg(not(target_arch = "wasm32"))]
        if crate::pretrained::is_named(source) {
            return pretrained::open(source);
        }
        let path = &Self::file_of(source)?;
        let bytes = Bytes::open(path)?;
        match formats::recognise(&bytes).in_file(path)? {
            #[cfg(not(target_arch = "wasm32"))]
            FileKind::Checkpoint => native::read(&bytes).and_then(pretrained::attach),
            #[cfg(target_arch = "wasm32")]
            FileKind::Checkpoint => native::read(&bytes),
            FileKind::TorchCheckpoint => upstream::import(path, &bytes),
            other => Err(Error::new(
                format!("this is {}, not a model", other.description()),
                "Name a Boustro checkpoint, a run folder or a model-best.pth",
            )),
        }
        .in_file(path)
    }

    /// The file that [`Self::open`] reads for a path that is not a bundled name.
    pub fn file_of(source: &Path) -> Result<PathBuf> {
        roots::check(source)?;
        if !is_file(source) && !source.exists() {
            let names = bundled_names().collect::<Vec<_>>().join(", ");
            let remedy = format!(
                "Check the path, or name a bundled model: {names}; or a pretrained one, such as smolvlm-256m"
            );
            return Err(
                Error::new("there is no such file, folder or model", remedy).in_file(source)
            );
        }
        if source.is_dir() { choose_in_folder(source) } else { Ok(source.to_owned()) }
    }

    /// Whether `path` is meant as a model rather than as data, judging by its content.
    pub fn is_at(path: &Path) -> bool {
        #[cfg(not(target_arch = "wasm32"))]
        if crate::pretrained::is_named(path) {
            return true;
        }
        if path.is_dir() {
            return Self::file_of(path).is_ok();
        }
        let kind = Bytes::open(path).and_then(|bytes| formats::recognise(&bytes));
        bundled::find(path).is_some()
            || matches!(kind, Ok(FileKind::Checkpoint | FileKind::TorchCheckpoint))
    }

    /// Whether `source` is a pretrained model, or a checkpoint or run of adapters for one.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn is_pretrained(source: &Path) -> bool {
        let bytes = || Bytes::open(&Self::file_of(source)?);
        bundled::find(source).is_none()
            && (crate::pretrained::is_named(source)
                || bytes().is_ok_and(|it| native::has_adapters(&it)))
    }

    /// The training state is kept only at full precision, where resuming is exact.
    pub fn save(&self, path: &Path, precision: Precision) -> Result<()> {
        let bytes = self.to_bytes(precision).in_file(path)?;
        write_atomically(path, |file| Ok(file.write_all(&bytes)?))
    }

    pub fn to_bytes(&self, precision: Precision) -> Result<Vec<u8>> {
        native::write(self, precision)
    }

    /// A copy whose weights are rounded as if it had been saved at `precision` and opened again.
    pub fn rounded(&self, precision: Precision) -> Result<Self> {
        native::read(&self.to_bytes(precision)?)
    }

    /// A hash of everything that decoding depends on: the weights and the settings in the card.
    pub fn fingerprint(&self) -> Result<String> {
        use sha2::{Digest, Sha256};
        let card = &self.card;
        let mut hash = Sha256::new_with_prefix(
            json!([card.architecture, card.vocabulary, card.max_length, card.decoding]).to_string(),
        );
        if let Some(pretrained) = &card.pretrained {
            hash.update(json!([pretrained.digest, pretrained.prompt, card.extractor]).to_string());
        }
        for tensor in self.tensors.values() {
            with_values(tensor, |values| hash.update(bytemuck::cast_slice(values)))?;
        }
        Ok(format!("{:x}", hash.finalize()))
    }

    pub fn into_model(self, device: &Device) -> Result<Model> {
        Model::new(self.card, &self.tensors, device)
    }

    /// What `inspect` shows.
    pub fn summary(&self) -> serde_json::Value {
        let card = &self.card;
        json!({
            "architecture": card.architecture,
            "decoding": card.decoding,
            "parameters": self.tensors.values().map(|tensor| tensor.elem_count()).sum::<usize>(),
            "width": card.feature_width,
            "extractor": card.extractor,
            "tokens": card.vocabulary.size(),
            "training_images": card.training_images.len(),
            "history": card.history,
            "pretrained": card.pretrained,
            "resumable": self.training.is_some(),
        })
    }
}

impl Model {
    /// Opens a bundled model by name (`"cbtrans"`), a Boustro checkpoint, a run folder, or one of
    /// the CBTrans authors' `.pth` files with its `infos_*.pkl` beside it. It also opens a pretrained
    /// model (`"smolvlm-256m"`, a name on Hugging Face or a folder), but does not download one.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(source.as_ref(), &Device::Cpu)
    }

    #[doc(hidden)]
    pub fn open_on(source: &Path, device: &Device) -> Result<Self> {
        Checkpoint::open(source)?.into_model(device).in_file(source)
    }
}

/// Whether `source` is a bundled or a pretrained model's name, and so no path.
pub fn is_model_name(source: &Path) -> bool {
    #[cfg(not(target_arch = "wasm32"))]
    if crate::pretrained::is_named(source) && !source.is_dir() {
        return true;
    }
    is_bundled(source)
}

fn choose_in_folder(folder: &Path) -> Result<PathBuf> {
    let names = [BEST, LAST, "model-best.pth", "model.pth"];
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file()).ok_or_else(|| {
        let cause = format!("the folder holds no checkpoint ({})", names.join(", "));
        Error::new(cause, "Name a run folder, or the checkpoint itself").in_file(folder)
    })
}
