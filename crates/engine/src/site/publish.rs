//! Copying a finished site to its folder, in place of the files of an earlier one.

use std::{
    collections::BTreeSet,
    env,
    path::{Component, Path, PathBuf},
};

use boustro_core::{
    Error, InFile, Result,
    data::{BUNDLED_FOLDER, Layout, Listing},
    files::{disk, files_in, temporary, temporary::Staging, write_without_sync},
    outputs::{Inputs, check_folder},
};
use serde::de::DeserializeOwned;

use super::{FORMAT, MANIFEST, OWN_FOLDER, Site, trace_file};

/// The folder that a site is written to.
pub struct Target {
    folder: PathBuf,
    /// The models and data that Boustro wrote there before, relative to the folder.
    earlier: BTreeSet<PathBuf>,
    inputs: Inputs,
}

impl Target {
    /// Checks that the folder is new, empty or a site, and that no input would be replaced.
    pub fn open(folder: &Path, inputs: Inputs) -> Result<Self> {
        check_folder(folder)?;
        let site = read_json::<Site>(&folder.join(MANIFEST)).filter(|site| site.format == FORMAT);
        let entries = files_in(folder).unwrap_or_default();
        let is_hidden = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        if site.is_none() && !entries.iter().all(is_hidden) {
            let cause = "the folder holds other files than a Boustro site";
            return Err(Error::new(cause, "Choose an empty or a new folder").in_file(folder));
        }
        let earlier = site.map(|site| listed_files(folder, &site)).unwrap_or_default();
        earlier.iter().try_for_each(|file| inputs.check_not_among(&folder.join(file)))?;

        // Boustro 0.1 staged inside the site, and a kill left photos there for a host to serve.
        let folders: BTreeSet<_> = earlier.iter().filter_map(|file| file.parent()).collect();
        let inner = folders.iter().flat_map(|inner| files_in(&folder.join(inner))).flatten();
        for leftover in inner.chain(entries).filter(|path| temporary::is_temporary(path)) {
            temporary::remove(&leftover);
        }
        Ok(Self { folder: folder.to_owned(), earlier, inputs })
    }

    /// In the system's temporary folder, because a host may serve the site's parent as well.
    pub(super) fn staging(&self) -> Result<Staging> {
        Staging::new(&env::temp_dir(), &self.folder).in_file(env::temp_dir())
    }

    /// Deletes the earlier site's files that the `staged` one lacks, then copies that in.
    pub(super) fn publish(&self, staged: &Path) -> Result<()> {
        let mut files = BTreeSet::new();
        for entry in disk::Walk::new(staged, |_| true)? {
            let entry = entry?;
            let relative = entry.path().strip_prefix(staged).map(Path::to_owned);
            files.extend(relative.ok().filter(|_| entry.file_type().is_file()));
        }
        files.iter().try_for_each(|file| self.inputs.check_not_among(&self.folder.join(file)))?;

        // A list is deleted after its files and written before them. So after a kill at any point,
        // the next attempt still knows every file that is Boustro's.
        let (lists, others): (Vec<_>, Vec<_>) =
            self.earlier.difference(&files).partition(|file| is_list(file));
        for file in others.into_iter().chain(lists) {
            let path = self.folder.join(file);
            if path.is_file() {
                disk::remove_file(&path)?;
            }
            // This fails, as it should, on a folder that still holds something.
            for folder in file.ancestors().skip(1).filter(|folder| *folder != Path::new("")) {
                _ = disk::remove_dir(&self.folder.join(folder));
            }
        }
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|file| (file != Path::new(MANIFEST), !is_list(file)));
        files.iter().try_for_each(|file| {
            let bytes = disk::read(&staged.join(file))?;
            write_without_sync(&self.folder.join(file), &bytes)
        })
    }
}

/// `site.json` or a `catalog.json`.
fn is_list(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "json")
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&disk::read(path).ok()?).ok()
}

/// The files that a site's manifest and catalogs name.
fn listed_files(folder: &Path, site: &Site) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    files.extend(site.models.values().map(PathBuf::from));
    files.extend((0..site.traces).map(trace_file));
    for data in [BUNDLED_FOLDER, OWN_FOLDER] {
        let list = Layout::listing(data.as_ref());
        let Some(Listing { catalog, layout, .. }) = read_json(&folder.join(&list)) else {
            continue;
        };
        files.insert(list);
        for (number, image) in catalog.images.iter().enumerate() {
            files.insert(layout.pack(number));
            if image.photo.is_some() {
                files.extend([true, false].map(|is_thumbnail| layout.photo(number, is_thumbnail)));
            }
        }
    }
    // An edited list must not make Boustro delete anything outside the site.
    files.retain(|file| file.components().all(|part| matches!(part, Component::Normal(_))));
    files
}
