//! Captions in a text file beside each photo: `dog.txt`, `dog.caption` or `dog.jpg.txt` for `dog.jpg`.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::{
    InFile,
    data::{
        ImageRecord,
        file_log::FileLog,
        inventory::{FoundFile, Inventory, ListedFile},
        names,
    },
    files::Bytes,
    formats::{captions::read_lines, listing},
    images::image_id::without_photo_extension,
};

/// Each photo's text file.
pub struct Sidecars(FxHashMap<PathBuf, PathBuf>);

impl Sidecars {
    /// Takes the `.txt` files that are named after a photo, and hands the rest on as captions files.
    /// If the texts have a folder `apart`, it mirrors the photos' folder.
    pub fn claim(inventory: &mut Inventory, apart: bool) -> Self {
        let mut texts = std::mem::take(&mut inventory.texts);
        // Beside a `.caption`, the `.txt` holds tags.
        texts.sort_by_key(|text| text.relative.to_lowercase().ends_with(".txt"));
        let name = |file: &ListedFile| {
            if apart { file.relative.clone() } else { file.path.to_string_lossy().into_owned() }
        };
        // Photos by their path, with and without the extension: as it is spelled, and folded.
        let mut owners: [FxHashMap<String, Vec<&Path>>; 2] = Default::default();
        for photo in inventory.photos.iter().filter(|_| !texts.is_empty()) {
            let name = name(photo);
            let stem = Some(without_photo_extension(&name).to_owned()).filter(|stem| *stem != name);
            for name in stem.into_iter().chain([name]) {
                owners[1].entry(names::fold(&name)).or_default().push(&photo.path);
                owners[0].entry(name).or_default().push(&photo.path);
            }
        }
        let (mut sidecars, mut ambiguous) = (FxHashMap::default(), Vec::new());
        for text in texts {
            let name = name(&text);
            let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
            let photos = owners[0].get(stem).or_else(|| owners[1].get(&names::fold(stem)));
            match photos.map(Vec::as_slice) {
                Some(&[photo]) if !sidecars.contains_key(photo) => {
                    drop(sidecars.insert(photo.to_owned(), text.path))
                }
                Some(_) => ambiguous.push(text.path.display().to_string()),
                None => match FoundFile::new(&text.path, false) {
                    Ok(found) => inventory.captions.push(found),
                    Err(error) => inventory.log.skip(error),
                },
            }
        }
        inventory.log.warn(listing("these texts are not read, because each photo needs exactly one (name them like dog.jpg.txt)", ambiguous));
        Self(sidecars)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the file of each image that takes its references from one.
    pub fn read_into(
        self,
        images: &mut [ImageRecord],
        log: &mut FileLog,
    ) -> FxHashMap<usize, PathBuf> {
        let (mut overruled, mut files) = (Vec::new(), FxHashMap::default());
        for (index, image) in images.iter_mut().enumerate() {
            let Some(text) = image.photo.as_ref().and_then(|photo| self.0.get(photo)) else {
                continue;
            };
            log.sidecars.push(text.clone());
            if !image.references.is_empty() {
                overruled.push(text.display());
                continue;
            }
            files.insert(index, text.clone());
            match Bytes::open(text).and_then(|bytes| read_lines(&bytes)).in_file(text) {
                Ok(references) => image.references = references,
                Err(error) => log.skip(error),
            }
        }
        log.warn(listing(
            "these texts are not read, because a captions file covers their photos",
            overruled,
        ));
        files
    }
}
