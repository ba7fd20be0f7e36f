//! Opening data, models, results and traces. What fails to open leaves what was open as it was.

use std::{
    hash::BuildHasher,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use boustro_core::{
    Captioner, DataPaths, Error, InFile, Model, Result, Trace,
    checkpoint::{Checkpoint, bundled_file},
    decode::{Searches, model_for, open_model},
    devices::Devices,
    evaluate::foreign_features_warning,
    files::{Bytes, is_file},
    formats::{self, FileKind, Source, results},
    model::ModelCard,
};
use boustro_ops::DeviceChoice;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::{
    ColumnChoice, DataId, DataSource, Event, ModelInfo, ModelSource, OpenData, Opened, Session,
    Worker,
    resources::MAX_ADDED_FILES,
    session::{DeviceInfo, OpenModel, ResultsFile},
    site::StoredModel,
};

/// What to open. Whatever it does not name stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Open {
    /// Comes back in the [`OpenOutcome`].
    pub number: u64,
    /// The open models move to it.
    pub device: Option<DeviceChoice>,
    pub data: Option<DataSource>,
    pub model: Option<PathBuf>,
    /// Models to compare with.
    pub added_models: Vec<PathBuf>,
    pub results: Vec<PathBuf>,
    /// The column of captions in each of `results`. The last also holds for any further files.
    pub results_columns: Vec<Option<String>>,
    pub trace: Option<PathBuf>,
    /// Dropped files, which may be any of the above.
    pub unsorted: Vec<PathBuf>,
    /// Whether the paths are on the user's own device. For a server, the files are then uploaded.
    pub is_local: bool,
    /// Why those files could not be uploaded. It comes back as an error of the outcome.
    pub upload_error: Option<Box<Error>>,
    /// When data is opened again, the id and digest that it had. Its images keep their ids if they
    /// are the same ones.
    pub earlier_data: Option<(DataId, u64)>,
    /// Whether a server reads its own data again, as it must to find new photos.
    pub is_reload: bool,
}

#[derive(Serialize, Deserialize)]
pub struct OpenOutcome {
    /// The request, with its unsorted files sorted.
    pub request: Open,
    /// All that is open now.
    pub opened: Opened,
    /// The new entries of [`Opened::added_models`].
    pub new_models: Range<usize>,
    /// The new entries of [`Opened::results`].
    pub new_results: Range<usize>,
    pub trace: Option<Arc<Trace>>,
    /// The trace's image, if that is in the open data.
    pub trace_image: Option<usize>,
    /// Whether the data has been read afresh.
    pub has_read_data: bool,
    pub warnings: Vec<String>,
    pub errors: Vec<Error>,
}

impl Open {
    /// The request that opens only the data at `paths`.
    pub fn of_data(paths: DataPaths) -> Self {
        Self { data: Some(DataSource::Paths(paths)), ..Self::default() }
    }

    /// Every path that it names.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let data = match &mut self.data {
            Some(DataSource::Paths(paths)) => Some(paths.all_mut()),
            Some(DataSource::Bundled | DataSource::Published) | None => None,
        };
        let lists = [&mut self.added_models, &mut self.results, &mut self.unsorted];
        let single = self.model.iter_mut().chain(&mut self.trace);
        data.into_iter().flatten().chain(single).chain(lists.into_iter().flatten())
    }

    /// Moves each unsorted file to the field that fits its content. Models after the first are added
    /// for comparison.
    fn sort(&mut self, has_data: bool) {
        let (models, mut others): (Vec<_>, Vec<_>) = std::mem::take(&mut self.unsorted)
            .into_iter()
            .partition(|path| Checkpoint::is_at(path));
        // The authors' checkpoints are dropped together with their `infos_*.pkl`.
        others.retain(|path| models.is_empty() || path.extension().is_none_or(|end| end != "pkl"));
        let mut models = models.into_iter();
        if self.model.is_none() {
            self.model = models.next();
        }
        self.added_models.extend(models);

        if !others.is_empty() {
            self.data = Some(DataSource::Paths(DataPaths { data: others, ..DataPaths::default() }));
        }
        let Some(DataSource::Paths(paths)) = &mut self.data else { return };
        if let Some(trace) = paths.data.extract_if(.., |path| holds(path, FileKind::Trace)).last() {
            self.trace.get_or_insert(trace);
        }
        let column = self.results_columns.last().and_then(Option::as_deref);
        self.results.extend(paths.data.extract_if(.., |path| {
            is_file(path) && Source::open(path).is_ok_and(|file| results::is_results(&file, column))
        }));
        if paths.all().next().is_none() {
            self.data = (!has_data).then_some(DataSource::Bundled);
        }
    }
}

fn holds(path: &Path, kind: FileKind) -> bool {
    is_file(path)
        && Source::open(path).and_then(|file| formats::recognise_source(&file)) == Ok(kind)
}

impl Worker {
    pub(super) fn open(&mut self, mut request: Open) {
        request.sort(self.session.data.is_some());
        let outcome = self.session.open(request);
        // Under the lock, so that the interface hears of the change before any query fails by it.
        let mut shared = self.shared.lock();
        *shared = self.session.clone();
        self.emit(Event::Opened(Box::new(outcome)));
    }
}

/// The value, or else `None` with the error added to `errors`.
fn or_note<T>(outcome: Result<T>, errors: &mut Vec<Error>) -> Option<T> {
    outcome.map_err(|error| errors.push(error)).ok()
}

impl Session {
    fn open(&mut self, request: Open) -> OpenOutcome {
        let mut errors = Vec::from_iter(request.upload_error.as_deref().cloned());
        let mut warnings = Vec::new();
        // A server has one device for all its clients.
        if let Some(choice) = request.device.filter(|_| self.host.server.is_none()) {
            or_note(self.move_to(choice), &mut errors);
        }

        let id = self.new_id();
        let stored = request.model.as_deref().and_then(StoredModel::open);
        let model_path = request.model.as_deref().filter(|_| stored.is_none());
        let (data, model) = rayon::join(
            || request.data.as_ref().map(|source| self.open_data(source, id, &request)),
            || model_path.map(|path| self.load_model(path)),
        );
        let data = data.and_then(|data| or_note(data, &mut errors));
        let model = model.and_then(|model| or_note(model, &mut errors));
        let has_read_data = data.is_some();
        let has_new_pairing = has_read_data || model.is_some();
        let skipped =
            data.as_ref().map(|it| it.dataset.files().skipped.clone()).unwrap_or_default();
        if let Some(data) = data {
            warnings.extend(data.catalog().warnings.iter().cloned());
            self.data = Some(data);
        }
        if model.is_some() {
            (self.model, self.stored_model) = (model, None);
        }
        if let Some(stored) = stored.and_then(|stored| or_note(stored, &mut errors)) {
            (self.model, self.stored_model) = (None, Some(Arc::new(stored)));
        }

        let (models_before, results_before) = (self.added_models.len(), self.results.len());
        for path in &request.added_models {
            let model = self.check_room(self.added_models.len());
            let model = model.and_then(|()| self.load_model(path));
            self.added_models.extend(or_note(model, &mut errors));
        }
        for (index, path) in request.results.iter().enumerate() {
            let columns = &request.results_columns;
            let column = columns.get(index).or(columns.last()).cloned().flatten();
            let file =
                self.check_room(self.results.len()).and_then(|()| open_results(path, column));
            self.results.extend(or_note(file, &mut errors));
        }
        let trace = request.trace.as_ref().and_then(|path| or_note(open_trace(path), &mut errors));
        if trace.is_some() {
            self.trace_file.clone_from(&request.trace);
        }
        let trace_id = trace.as_ref().and_then(|trace| trace.image.as_ref());
        let trace_image = trace_id.and_then(|id| self.data.as_ref()?.catalog().position(id));
        self.name_models();

        let stored = self.stored_model.as_ref();
        let mut mismatch =
            stored.zip(self.data.as_ref()).and_then(|(it, data)| it.check_data(data).err());
        if let Some((data, model)) = self.data.as_ref().zip(self.model.as_ref()) {
            mismatch = data.check_suits(&model.info.card).err();
            if has_new_pairing {
                warnings.extend(foreign_features_warning(&data.dataset, model.captioner.card()));
            }
        }
        warnings.extend(self.devices.take_warnings());
        let device =
            self.model.as_ref().map_or(self.devices.named(), |it| it.captioner.model().device());
        let results: Vec<_> = self.results.iter().map(|file| (file.path.as_path(), 1)).collect();
        let opened = Opened {
            data: self.data.as_ref().map(|data| data.info()),
            device: DeviceInfo { name: device.name(), ..self.device_info.clone() },
            model: self.model.as_ref().map(|it| it.info.clone()).or(stored.map(|it| it.info())),
            added_models: self.added_models.iter().map(|model| model.info.clone()).collect(),
            results: distinct_names(&results),
            results_paths: results.iter().map(|(path, _)| path.into()).collect(),
            results_columns: self.results.iter().map(|file| file.column.clone()).collect(),
            column_choices: ColumnChoice::among(errors.iter().chain(&skipped), &request),
            mismatch,
        };
        OpenOutcome {
            request,
            opened,
            new_models: models_before..self.added_models.len(),
            new_results: results_before..self.results.len(),
            trace,
            trace_image,
            has_read_data,
            warnings,
            errors,
        }
    }

    fn open_data(&self, source: &DataSource, id: u64, request: &Open) -> Result<Arc<OpenData>> {
        if let (DataSource::Published, Some(server)) = (source, &self.host.server) {
            return server.data(request.is_reload);
        }
        let mut data = OpenData::open(source, id)?;
        if let Some((id, _)) = request.earlier_data.filter(|&(_, digest)| digest == data.digest) {
            data.id.images = id.images;
        }
        Ok(Arc::new(data))
    }

    fn load_model(&self, path: &Path) -> Result<OpenModel> {
        match &self.host.server {
            Some(server) => server.model(path),
            None => load_model(path, &self.devices, Captioner::from),
        }
    }

    /// Fails if a server's client already has as many files of one kind open as it may.
    fn check_room(&self, open: usize) -> Result<()> {
        if self.host.server.is_some() && open >= MAX_ADDED_FILES {
            let cause = format!("a client may compare at most {MAX_ADDED_FILES} files of one kind");
            return Err(Error::new(cause, "Open the explorer again"));
        }
        Ok(())
    }

    /// Builds the open models again on another device.
    fn move_to(&mut self, choice: DeviceChoice) -> Result<()> {
        let devices = Devices::open(choice, self.host.graphics.as_ref())?;
        let rebuild = |old: &OpenModel| {
            let model = match &old.tensors {
                Some(tensors) => {
                    model_for(Searches::One, old.captioner.card().clone(), tensors, &devices)
                }
                None => open_model(Searches::One, &old.info.path, &devices),
            };
            Ok(OpenModel {
                captioner: Arc::new(model?.into()),
                tower: Arc::default(),
                ..old.clone()
            })
        };
        let model = self.model.as_ref().map(rebuild).transpose()?;
        self.added_models = self.added_models.iter().map(rebuild).collect::<Result<_>>()?;
        self.model = model;
        self.bundled_models = Arc::default();
        self.device_info = DeviceInfo { id: self.new_id(), choice, name: String::new() };
        self.devices = devices;
        Ok(())
    }

    fn name_models(&mut self) {
        let models = self.added_models.iter_mut().chain(&mut self.model);
        let files: Vec<_> = models
            .map(|model| &mut model.info)
            .filter(|info| matches!(info.source, ModelSource::File(_)))
            .collect();
        // `best.safetensors` says little without its folder.
        let parts = |path: &Path| if path.is_file() { 2 } else { 1 };
        let paths: Vec<_> = files.iter().map(|info| (&*info.path, parts(&info.path))).collect();
        for (name, info) in distinct_names(&paths).into_iter().zip(files) {
            info.name = name;
        }
    }
}

/// A name for each path: its last parts, at least as many as given, and as many more as tell it
/// from the others. A path that occurs again is numbered.
fn distinct_names(paths: &[(&Path, usize)]) -> Vec<String> {
    let ending = |path: &Path, count: usize| {
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        parts[parts.len().saturating_sub(count)..].join("/")
    };
    let name = |(index, &(path, mut count)): (usize, &(&Path, usize))| {
        let is_ambiguous = |count| {
            let mut others = paths.iter().filter(|(other, _)| *other != path);
            others.any(|(other, _)| ending(other, count) == ending(path, count))
        };
        while count < path.iter().count() && is_ambiguous(count) {
            count += 1;
        }
        match paths[..index].iter().filter(|(earlier, _)| *earlier == path).count() {
            0 => ending(path, count),
            repeats => format!("{} ({})", ending(path, count), repeats + 1),
        }
    };
    paths.iter().enumerate().map(name).collect()
}

pub(super) fn load_model(
    path: &Path,
    devices: &Devices,
    into_captioner: fn(Model) -> Captioner,
) -> Result<OpenModel> {
    let checkpoint = Checkpoint::open(path)?;
    let fingerprint = checkpoint.fingerprint()?;
    let bundled = bundled_file(path).and_then(|_| ModelSource::bundled(path.to_str()?));
    let may_move = bundled.is_none() && !cfg!(target_arch = "wasm32");
    let tensors = may_move.then(|| checkpoint.tensors.clone());
    let model =
        model_for(Searches::One, checkpoint.card, &checkpoint.tensors, devices).in_file(path)?;
    let mut card = ModelCard { photo_clusters: None, ..model.card().clone() };
    let id = FxBuildHasher.hash_one((&fingerprint, card.pointing_layer, &card.training_images));
    let info = ModelInfo {
        source: bundled.unwrap_or(ModelSource::File(id)),
        name: path.display().to_string(),
        path: path.to_owned(),
        training_image_count: std::mem::take(&mut card.training_images).len(),
        card: Arc::new(card),
    };
    Ok(OpenModel {
        info,
        fingerprint,
        captioner: Arc::new(into_captioner(model)),
        tensors,
        tower: Arc::default(),
    })
}

fn open_results(path: &Path, column: Option<String>) -> Result<Arc<ResultsFile>> {
    let results = results::read_column(&Bytes::open(path)?, column.as_deref()).in_file(path)?;
    Ok(Arc::new(ResultsFile { path: path.to_owned(), column, results }))
}

fn open_trace(path: &Path) -> Result<Arc<Trace>> {
    Ok(Arc::new(Trace::read(&Bytes::open(path)?).in_file(path)?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn files_of_one_name_are_told_apart() {
        let paths = ["x/a/r.json", "x/b/r.json", "x/other.json", "x/b/r.json"];
        let names = super::distinct_names(&paths.map(|path| (path.as_ref(), 1)));
        assert_eq!(names, ["a/r.json", "b/r.json", "other.json", "b/r.json (2)"]);
    }
}
