//! What is open: the data, models, results files and device, and the ids by which queries name them.
//!
//! An id always means the same content, so a query about something that has been replaced is another query
//! than one about its replacement.

use std::{path::PathBuf, sync::Arc};

use boustro_core::{
    Captioner, DecodeOptions, Error, Result, Split,
    checkpoint::bundled_names,
    decode::{Searches, open_model},
    devices::Devices,
    formats::results::Results,
    model::{ModelCard, Pretrained, Tensors},
};
use boustro_ops::{DeviceChoice, Graphics};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{DataId, DataInfo, OpenData, Resources, site::StoredModel, towers::Tower};

/// The folders and shared resources that the program gives to an engine.
#[derive(Clone, Default)]
pub struct Host {
    /// The folder in which the captions of a whole split are cached, if they are.
    pub cache: Option<PathBuf>,
    /// Where the extractor's weights are, if not in the usual cache.
    pub extractor: Option<PathBuf>,
    /// The device that draws the window.
    pub graphics: Option<Graphics>,
    /// Where changes to the settings are stored, if they are.
    pub settings_file: Option<PathBuf>,
    /// What this session shares with others, if it is a client's on a server.
    pub server: Option<Arc<Resources>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ModelSource {
    /// By its place in `bundled_names`. It is loaded when a query first needs it.
    Bundled(usize),
    /// A file, by a hash of its content. It keeps this id when it is opened again.
    File(u64),
}

impl ModelSource {
    pub fn bundled(name: &str) -> Option<Self> {
        bundled_names().position(|bundled| bundled == name).map(Self::Bundled)
    }
}

/// A model on a device. Devices round differently, so an answer depends on both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelId {
    pub source: ModelSource,
    pub device: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CaptionSource {
    Model(ModelId),
    /// An index into [`Opened::results`].
    Results(usize),
}

impl CaptionSource {
    pub fn model(self) -> Option<ModelId> {
        match self {
            Self::Model(model) => Some(model),
            Self::Results(_) => None,
        }
    }
}

/// What writes captions, such as one side of a comparison. A results file ignores the options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct System {
    pub source: CaptionSource,
    pub options: DecodeOptions,
}

/// What the interface is told about the session.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    pub data: Option<DataInfo>,
    pub device: DeviceInfo,
    pub model: Option<ModelInfo>,
    /// Models that were opened only to be compared. This list only grows.
    pub added_models: Vec<ModelInfo>,
    /// The names of the results files. This list only grows.
    pub results: Vec<String>,
    /// The paths of those files.
    pub results_paths: Vec<PathBuf>,
    /// The column that the user has chosen in each.
    pub results_columns: Vec<Option<String>>,
    /// The files that the last request could not open without a choice of column.
    pub column_choices: Vec<super::ColumnChoice>,
    /// Why the model cannot read this data.
    pub mismatch: Option<Error>,
}

impl Opened {
    pub fn is_pretrained(&self, id: ModelId) -> bool {
        let mut models = self.model.iter().chain(&self.added_models);
        models.any(|model| model.source == id.source && model.card.pretrained.is_some())
    }

    pub fn data(&self) -> Option<&DataInfo> {
        self.data.as_ref()
    }

    pub fn data_id(&self) -> Option<DataId> {
        self.data().map(|data| data.id)
    }

    pub fn shows_bundled_data(&self) -> bool {
        self.data().is_some_and(|data| data.source == super::DataSource::Bundled)
    }

    /// What a score of `model` should say about the features.
    pub fn features(&self, model: Option<ModelId>) -> &str {
        if model.is_some_and(|model| self.is_pretrained(model)) {
            return "features of its own tower";
        }
        self.data().map_or("", |data| &data.features)
    }

    /// An image of the open data, as a query names it.
    pub fn image_at(&self, index: usize) -> Option<super::Image> {
        Some(super::Image { data: self.data_id()?, index })
    }

    /// How many images a split has. `None` stands for all images.
    pub fn size_of(&self, split: Option<Split>) -> usize {
        let Some(data) = self.data() else { return 0 };
        let chosen = data.splits.iter().find(|(own, _)| Some(*own) == split);
        chosen.map_or(data.image_count, |(_, size)| *size)
    }

    /// `None` stands for all images, which any data has.
    pub fn has_split(&self, split: Option<Split>) -> bool {
        let mut splits = self.data.iter().flat_map(|data| &data.splits);
        split.is_none() || splits.any(|(own, _)| Some(*own) == split)
    }

    pub fn card(&self) -> Option<&Arc<ModelCard>> {
        self.model.as_ref().map(|model| &model.card)
    }

    pub fn can_caption(&self) -> bool {
        self.model.is_some() && self.mismatch.is_none()
    }

    pub fn has_partner(&self) -> bool {
        self.card().is_some_and(|card| card.architecture.has_partner())
    }

    /// Where the open model's weights are, and its prompt, if it is a pretrained one.
    pub fn pretrained(&self) -> Option<&Pretrained> {
        self.card()?.pretrained.as_ref()
    }

    pub fn trained_lambda(&self) -> f32 {
        self.card().map_or(0.0, |card| card.architecture.lambda)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub id: u64,
    /// What was asked for.
    pub choice: DeviceChoice,
    /// The name of what the open model computes on.
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelInfo {
    pub source: ModelSource,
    /// No other open model has this name, unless it is the same bundled one.
    pub name: String,
    /// What it was opened by: a bundled name or a path.
    pub path: PathBuf,
    /// Without its list of training images, which can be long.
    pub card: Arc<ModelCard>,
    pub training_image_count: usize,
}

#[derive(Clone)]
pub struct OpenModel {
    pub info: ModelInfo,
    pub fingerprint: String,
    pub captioner: Arc<Captioner>,
    /// Kept for a change of device, because a run rewrites its files. A bundled model needs none.
    pub tensors: Option<Tensors>,
    pub tower: Tower,
}

/// Captions from any system.
pub struct ResultsFile {
    pub path: PathBuf,
    pub column: Option<String>,
    pub results: Results,
}

/// The bundled models that queries have needed, by their index.
pub type BundledModels = Arc<Mutex<FxHashMap<usize, Arc<Captioner>>>>;

#[derive(Clone, Default)]
pub struct Session {
    pub host: Host,
    pub data: Option<Arc<OpenData>>,
    pub model: Option<OpenModel>,
    /// On a web site, this may stand in the place of `model`.
    pub stored_model: Option<Arc<StoredModel>>,
    pub added_models: Vec<OpenModel>,
    pub results: Vec<Arc<ResultsFile>>,
    /// The trace that was opened last.
    pub trace_file: Option<PathBuf>,
    pub bundled_models: BundledModels,
    pub kept_captions: Arc<super::slow_models::KeptCaptions>,
    pub devices: Devices,
    pub device_info: DeviceInfo,
    pub last_id: u64,
}

fn replaced() -> Error {
    Error::new("other files have been opened meanwhile", "Try again")
}

impl Session {
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new(host: Host) -> Self {
        let mut session = Self::default();
        if let Some(server) = &host.server {
            session.devices = server.devices.clone();
            session.device_info.choice = server.device_choice;
            session.bundled_models = server.bundled_models.clone();
            // A client that reconnects gets a new session, which must not reuse the old one's ids.
            session.last_id = getrandom::u64().unwrap_or_default() >> 1;
        }
        Self { host, ..session }
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// A query from before a correction gets the corrected data. Nobody waits for its answer, as the
    /// interface asks again under the new id.
    pub fn data(&self, id: DataId) -> Result<Arc<OpenData>> {
        self.data.clone().filter(|data| data.id.images == id.images).ok_or_else(replaced)
    }

    pub fn results(&self, index: usize) -> Result<Arc<ResultsFile>> {
        self.results.get(index).cloned().ok_or_else(replaced)
    }

    pub fn open_model(&self, source: ModelSource) -> Option<&OpenModel> {
        self.model.iter().chain(&self.added_models).find(|model| model.info.source == source)
    }

    pub fn captioner(&self, id: ModelId) -> Result<Arc<Captioner>> {
        if id.device != self.device_info.id {
            return Err(replaced());
        }
        if let Some(stored) = self.stored(id) {
            return Err(stored.cannot_run());
        }
        if let Some(model) = self.open_model(id.source) {
            return Ok(model.captioner.clone());
        }
        let ModelSource::Bundled(index) = id.source else { return Err(replaced()) };
        let loaded = || self.bundled_models.lock();
        if let Some(captioner) = loaded().get(&index) {
            return Ok(captioner.clone());
        }
        let name = bundled_names().nth(index).ok_or_else(replaced)?;
        let model = open_model(Searches::One, name.as_ref(), &self.devices)?;
        let captioner = Arc::new(match self.host.server {
            Some(_) => Resources::captioner(model),
            None => model.into(),
        });
        Ok(loaded().entry(index).or_insert(captioner).clone())
    }
}
