//! What a server shares when it is given no `--root`.

use std::path::{Path, PathBuf};

use boustro_core::{
    DataPaths, Dataset, Result,
    checkpoint::{Checkpoint, find_infos, is_model_name},
    data::box_folder,
    files::{files_in, roots::is_table},
    pretrained::Files,
};

use super::Config;

impl Config {
    /// Shares the data, the model and the runs' folder. A file is shared without its folder, but with
    /// the files beside it that belong to it.
    pub fn share_only_what_is_named(&mut self) -> Result<()> {
        let data = Vec::from_iter(self.data.iter().flat_map(DataPaths::all).cloned());
        let boxes = Vec::from_iter(data.iter().filter_map(|path| box_folder(path)));
        let model = Some(self.model.clone()).filter(|model| !is_model_name(model));
        self.companions = self.data.as_ref().map_or(Ok(Vec::new()), companions_of)?;
        if self.model.extension().is_some_and(|extension| extension == "pth") {
            self.companions.extend(find_infos(&self.model));
        }
        self.roots = [data, boxes, Vec::from_iter(model), vec![self.runs_folder.clone()]].concat();
        self.roots.sort();
        self.roots.dedup();
        Ok(())
    }

    /// The folder and the files of the served model's pretrained weights. Those in Hugging Face's
    /// cache are links that lead out of their folder.
    pub(super) fn pretrained_files(&self) -> Result<Vec<PathBuf>> {
        let Some(base) = Checkpoint::open(&self.model)?.card.pretrained else {
            return Ok(Vec::new());
        };
        let folder = Files::find(base.source.as_ref())?.folder;
        let files = files_in(&folder)?.into_iter().filter(|path| path.is_file());
        Ok(files.chain([folder]).collect())
    }
}

/// The sidecars of the photos that are named, and what is read along with another named file, such
/// as the labels beside `cocotalk.json`.
fn companions_of(paths: &DataPaths) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::from_iter(paths.all().filter(|it| it.is_file()).map(|it| it.parent()));
    folders.dedup();
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    let dataset = Dataset::open(paths)?;
    let read = dataset.files().used.iter().map(|(file, _)| file.clone());
    let sidecars = (0..dataset.len()).filter_map(dataset.corrected().sidecar_paths());
    let belongs = |file: &Path| {
        folders.contains(&file.parent()) && !is_table(file) && !file.is_dir() && !file.is_symlink()
    };
    Ok(read.chain(sidecars).filter(|file| belongs(file)).collect())
}
