//! Writing the text files beside photos: a person's references, and a model's captions.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashMap;

use super::{
    CorrectedCatalog, Table, TableKind, generated::GeneratedTexts, lock::FolderLock, parent,
};
use crate::{
    Error, InFile, Result,
    data::Catalog,
    files::{Bytes, disk, name_of, write_atomically, write_without_sync},
    formats::{captions::sidecar, text},
};

/// The captions in a sidecar. The list is empty if there is no such file.
pub fn read(file: &Path) -> Result<Vec<String>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    Ok(sidecar::split(&text::decode(&Bytes::open(file)?).in_file(file)?))
}

/// Writes the captions to a sidecar, or deletes it if there are none.
pub fn write(file: &Path, lines: &[String]) -> Result<()> {
    if lines.is_empty() {
        return if file.exists() { disk::remove_file(file) } else { Ok(()) };
    }
    write_atomically(file, |file| Ok(writeln!(file, "{}", sidecar::join(lines))?))?;
    // A coarse clock may give a person's new text the time of a model's with the same words.
    if let (Some(known), [line]) = (GeneratedTexts::in_cache(), lines) {
        known.remove(file, line);
    }
    Ok(())
}

/// For each of `images` that has a photo: `dog.txt`, or `dog.jpg.txt` if there is also a `dog.png`.
pub fn usual_paths(catalog: &Catalog, images: &[usize]) -> FxHashMap<usize, PathBuf> {
    let mut stems = FxHashMap::<_, usize>::default();
    let photos = catalog.images.iter().filter_map(|image| image.photo.as_ref());
    for photo in photos.take_while(|_| !images.is_empty()) {
        *stems.entry(photo.with_extension("")).or_default() += 1;
    }
    let path = |photo: &PathBuf| match stems[&photo.with_extension("")] {
        1 => photo.with_extension("txt"),
        _ => photo.with_added_extension("txt"),
    };
    images.iter().filter_map(|&it| Some((it, path(catalog.images[it].photo.as_ref()?)))).collect()
}

impl CorrectedCatalog {
    /// Each photo's sidecar: the one that it has, or else the usual one.
    pub fn sidecar_paths(&self) -> impl Fn(usize) -> Option<PathBuf> {
        let usual = usual_paths(&self.catalog, &Vec::from_iter(0..self.catalog.images.len()));
        move |image| self.corrections.sidecars.get(&image).or(usual.get(&image)).cloned()
    }

    pub fn check_takes_sidecars(&self) -> Result<()> {
        if self.stores_changes() && self.catalog.images.iter().any(|image| image.photo.is_some()) {
            return Ok(());
        }
        let cause = format!("{} has no photos on a disk to write beside", self.catalog.name);
        Err(Error::new(cause, "Open a folder of photos, or write one file instead"))
    }

    /// Writes a model's caption beside each photo that has no sidecar yet. Returns how many it wrote.
    pub fn write_generated_sidecars(
        &self,
        captions: &[(usize, String)],
        model: &str,
    ) -> Result<usize> {
        self.check_takes_sidecars()?;
        let (sidecar_of, mut by_folder) = (self.sidecar_paths(), BTreeMap::<_, Vec<_>>::new());
        for (image, caption) in captions.iter().filter(|(_, caption)| !caption.trim().is_empty()) {
            let Some((photo, file)) =
                self.catalog.images[*image].photo.as_ref().zip(sidecar_of(*image))
            else {
                continue;
            };
            let others = [photo.with_added_extension("txt"), photo.with_extension("caption")];
            // A text would take the place of the captions in a JSON file beside the photo.
            let has_json_captions = !self.catalog.images[*image].references.is_empty()
                && [photo.with_extension("json"), photo.with_added_extension("json")]
                    .iter()
                    .any(|it| it.exists());
            if !has_json_captions
                && others.iter().chain([&file]).all(|file| file.symlink_metadata().is_err())
            {
                by_folder.entry(parent(photo)).or_default().push((*image, photo, file, caption));
            }
        }
        let known = GeneratedTexts::in_cache();
        for (folder, entries) in &by_folder {
            let _lock = FolderLock::take(folder)?;
            // The table comes first, so that no interruption leaves a text that passes for a person's.
            let mut table = Table::read(TableKind::Generated, folder, &self.catalog)?;
            for (image, photo, _, caption) in entries {
                let name = name_of(photo).into_owned();
                table.set_rows(*image, &[name, String::new()], &[vec![caption, model]]);
            }
            table.write()?;
            for (_, _, file, caption) in entries {
                // Written whole or not at all: a repeat would skip the photo of an empty text.
                write_without_sync(file, format!("{caption}\n").as_bytes())?;
                known.iter().for_each(|known| known.add(file, caption));
            }
        }
        Ok(by_folder.values().map(Vec::len).sum())
    }
}
