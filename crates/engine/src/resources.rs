//! What the clients of one server share, so that it is in memory once: the served data, the device,
//! the models' weights and the extractor.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use boustro_core::{
    Captioner, DataPaths, Error, Model, Result,
    checkpoint::{Checkpoint, is_model_name},
    devices::Devices,
    extract::Extractor,
    files::{roots, roots::Roots},
    formats::{Source, Stamp},
};
use boustro_ops::DeviceChoice;
use parking_lot::Mutex;

use super::{
    DataSource, ModelSource, OpenData,
    opening::load_model,
    session::{BundledModels, OpenModel},
};

/// The largest beam that a client may ask for. It is the explorer's own limit.
pub const MAX_BEAM: usize = 8;
/// How many models to compare with, and how many results files, one client may have open.
pub const MAX_ADDED_FILES: usize = 32;

/// A model's file as it was when it was loaded. A model that goes by a name has no stamp.
type ModelKey = (PathBuf, Option<Stamp>);

pub struct Resources {
    pub roots: Roots,
    /// The roots that a client is shown. The folder of uploads is not among them.
    pub listed_roots: Vec<PathBuf>,
    /// `None` if the server takes no uploads.
    pub uploads_folder: Option<PathBuf>,
    pub(super) devices: Devices,
    #[cfg_attr(target_arch = "wasm32", expect(dead_code, reason = "a browser is no server"))]
    pub(super) device_choice: DeviceChoice,
    data: Mutex<Option<Arc<OpenData>>>,
    /// Held while `data` is replaced, which may wait for another process.
    updating: Mutex<()>,
    #[cfg_attr(target_arch = "wasm32", expect(dead_code, reason = "a browser is no server"))]
    pub(super) bundled_models: BundledModels,
    /// The first is the served model, which stays loaded. Others go once no client has them open.
    models: Mutex<Vec<(ModelKey, OpenModel)>>,
    extractor: Mutex<Weak<Extractor>>,
}

fn open_served(paths: DataPaths) -> Result<Arc<OpenData>> {
    let mut data = OpenData::open(&DataSource::Paths(paths), 0)?;
    // The id follows from the content, so a client keeps its place when the server restarts.
    data.id.images = data.digest;
    data.source = DataSource::Published;
    data.prepare_first_scores();
    Ok(Arc::new(data))
}

impl Resources {
    /// Opens the served data and model. Also returns the data's warnings.
    pub fn open(
        roots: Roots,
        (devices, device_choice): (Devices, DeviceChoice),
        paths: Option<DataPaths>,
        model: &Path,
    ) -> Result<(Self, Vec<String>)> {
        let data = roots.within(|| paths.map(open_served).transpose())?;
        let warnings = data.iter().flat_map(|data| data.catalog().warnings.clone()).collect();
        let resources = Self {
            roots,
            listed_roots: Vec::new(),
            uploads_folder: None,
            devices,
            device_choice,
            data: Mutex::new(data),
            updating: Mutex::default(),
            bundled_models: Arc::default(),
            models: Mutex::default(),
            extractor: Mutex::default(),
        };
        resources.roots.within(|| resources.model(model))?;
        Ok((resources, warnings))
    }

    pub fn data_name(&self) -> Option<String> {
        self.known_data().map(|data| data.catalog().name.clone())
    }

    fn known_data(&self) -> Option<Arc<OpenData>> {
        self.data.lock().clone()
    }

    /// The served data, with the latest corrections. For a reload, all its files are read again.
    pub(super) fn data(&self, is_reload: bool) -> Result<Arc<OpenData>> {
        let _updating = self.updating.lock();
        let none = || Error::new("the server was started without data", "Open a folder");
        let (mut data, _) = self.known_data().ok_or_else(none)?.refreshed();
        if is_reload
            || data.dataset.corrected().stale_path().is_some()
            || data.dataset.has_new_photos()
        {
            data = open_served(data.paths.clone())?;
        }
        *self.data.lock() = Some(data.clone());
        Ok(data)
    }

    /// Updates a client's data. If that is the served data, the clients go on sharing one copy.
    pub(super) fn update_data<T>(
        &self,
        own: &Arc<OpenData>,
        update: impl FnOnce(&Arc<OpenData>) -> Result<(Arc<OpenData>, T)>,
    ) -> Result<(Arc<OpenData>, T)> {
        let _updating = self.updating.lock();
        let Some(served) = self.known_data().filter(|it| it.is_same_opening(own)) else {
            return update(own);
        };
        let (data, value) = update(&served)?;
        *self.data.lock() = Some(data.clone());
        Ok((data, value))
    }

    pub(super) fn captioner(model: Model) -> Captioner {
        Captioner::from(model).with_max_beam(MAX_BEAM)
    }

    /// Loads a model, unless a client has the same file open and it has not changed since.
    pub(super) fn model(&self, path: &Path) -> Result<OpenModel> {
        let key = if is_model_name(path) {
            (path.to_owned(), None)
        } else {
            let config = path.join("config.json");
            let file = if roots::check(path).is_ok() && config.is_file() {
                config
            } else {
                Checkpoint::file_of(path)?
            };
            (file.canonicalize()?, Source::open(&file)?.stamp())
        };
        let models = || self.models.lock();
        let known = models().iter().find(|(known, _)| *known == key).map(|(_, it)| it.clone());
        let mut model = match known {
            Some(model) => model,
            // Not under the lock, so that a large model holds up no other client.
            None => {
                let model = load_model(path, &self.devices, Self::captioner)?;
                let model = OpenModel { tensors: None, ..model };
                let mut models = models();
                let served = models.len().min(1);
                let is_unused =
                    |(_, it): &mut (_, OpenModel)| Arc::strong_count(&it.captioner) == 1;
                models.extract_if(served.., is_unused).for_each(drop);
                models.push((key, model.clone()));
                model
            }
        };
        if let ModelSource::File(_) = model.info.source {
            model.info.path = path.to_owned();
        }
        Ok(model)
    }

    /// The extractor that another client is using, or else the one that `load` gives.
    pub(super) fn extractor(
        &self,
        load: impl FnOnce() -> Result<Option<Arc<Extractor>>>,
    ) -> Result<Option<Arc<Extractor>>> {
        let mut shared = self.extractor.lock();
        let extractor = shared.upgrade().map_or_else(load, |known| Ok(Some(known)))?;
        *shared = extractor.as_ref().map_or_else(Weak::new, Arc::downgrade);
        Ok(extractor)
    }
}

#[cfg(test)]
mod tests {
    use boustro_ops::testing::project;

    use super::*;

    #[test]
    fn a_model_is_loaded_once_until_its_file_changes_or_nobody_has_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("best.safetensors");
        let copy = |name: &str| std::fs::copy(project(name), &file).unwrap();
        let device = (Devices::default(), DeviceChoice::Cpu);
        let (shared, _) =
            Resources::open(Roots::default(), device, None, "cblstm".as_ref()).unwrap();

        copy("tests/fixtures/released/run/best.safetensors");
        let [first, by_folder] = [&file, folder.path()].map(|path| shared.model(path).unwrap());
        assert!(Arc::ptr_eq(&first.captioner, &by_folder.captioner));
        assert_eq!(by_folder.info.path, folder.path());

        let (old_source, old_weights) = (first.info.source, Arc::downgrade(&first.captioner));
        drop((first, by_folder));
        copy("tests/fixtures/released/run/last.safetensors");
        assert_ne!(shared.model(&file).unwrap().info.source, old_source);
        assert!(old_weights.upgrade().is_none());
    }
}
