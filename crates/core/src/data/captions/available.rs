//! An index of the photos and features that were found. It tells which of them a captions file
//! describes.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::DescribedImage;
use crate::{
    ImageId, Split,
    data::{
        inventory::{FoundFile, ListedFile, full_name},
        moved::{self, Place},
        names,
        names::NameIndex,
        splits,
    },
    files::folder_of,
};

/// A photo's position, or `None` where several photos have the same key.
type Unique<Key> = FxHashMap<Key, Option<usize>>;

fn unique<Key: Eq + std::hash::Hash>(pairs: impl Iterator<Item = (Key, usize)>) -> Unique<Key> {
    let mut map = Unique::default();
    for (key, photo) in pairs {
        map.entry(key)
            .and_modify(|known| *known = known.filter(|&at| at == photo))
            .or_insert(Some(photo));
    }
    map
}

/// The photos and feature ids of a data set, indexed by path, split and stem.
pub struct AvailableImages<'a> {
    pub photos: &'a [ListedFile],
    features: &'a [&'a ImageId],
    full_names: Vec<String>,
    /// By whole path, and by path from the named folder.
    by_path: Unique<String>,
    /// The photos in split folders, by split and file name.
    by_split: OnceCell<Unique<(Split, String)>>,
    /// The stems of the features, as they are spelled.
    feature_stems: OnceCell<FxHashSet<String>>,
}

impl<'a> AvailableImages<'a> {
    pub fn new(photos: &'a [ListedFile], features: &'a [&'a ImageId]) -> Self {
        let full_names: Vec<_> = photos.iter().map(|photo| full_name(&photo.path)).collect();
        let relative = photos.iter().map(|photo| photo.relative.clone()).zip(0..);
        let by_path = unique(full_names.iter().cloned().zip(0..).chain(relative));
        let (by_split, feature_stems) = Default::default();
        Self { photos, features, full_names, by_path, by_split, feature_stems }
    }

    /// Gives each image the photo that lies just where its captions file says, or in its split's
    /// folder, so that no photo of the same name elsewhere can be taken for it.
    pub fn locate_photos(&self, found: &FoundFile, images: &mut [DescribedImage]) {
        let folder = full_name(folder_of(&found.path));
        for described in images.iter_mut().filter(|_| !self.photos.is_empty()) {
            let file = described.file_or_id().replace('\\', "/");
            let file = file.trim_start_matches("./");
            let beside = format!("{}/{file}", folder.trim_end_matches('/'));
            let at_path = [&beside, file].into_iter().find_map(|name| *self.by_path.get(name)?);
            described.photo = at_path.or_else(|| {
                let split = described.split().filter(|_| !file.contains('/'))?;
                *self.by_split().get(&(split, names::fold(file)))?
            });
        }
    }

    fn by_split(&self) -> &Unique<(Split, String)> {
        self.by_split.get_or_init(|| {
            let paths: Vec<_> = self.full_names.iter().map(|name| Some(name.as_str())).collect();
            let splits = splits::by_folder(&paths).into_iter().zip(&self.full_names).zip(0..);
            unique(splits.filter_map(|((folder, path), photo)| {
                Some(((folder?.split, names::fold(path.rsplit('/').next()?)), photo))
            }))
        })
    }

    /// Whether features are stored under exactly this file's stem or name.
    pub fn has_features_for(&self, file: &str) -> bool {
        let stems = self.feature_stems.get_or_init(|| {
            self.features.iter().map(|id| names::stem(&id.to_string()).to_owned()).collect()
        });
        stems.contains(names::stem(file))
    }

    /// Whether a photo of any of the images is there under another folder or extension.
    pub fn has_moved_photos(&self, images: &[DescribedImage]) -> bool {
        let named = Vec::from_iter(images.iter().map(|it| Place::new(&it.file_or_id(), false)));
        let photos = Vec::from_iter(self.full_names.iter().map(|name| Place::new(name, false)));
        !moved::pairs(&named, &photos).is_empty()
    }

    /// Whether any of the images has a photo or features. Always true for data that has neither.
    pub fn has_any(&self, images: &[DescribedImage]) -> bool {
        if self.photos.is_empty() && self.features.is_empty()
            || images.iter().any(|image| image.photo.is_some())
        {
            return true;
        }
        let photos: Vec<_> = self.full_names.iter().cloned().map(ImageId::Name).collect();
        let names: Vec<_> = photos.iter().chain(self.features.iter().copied()).collect();
        let index = NameIndex::new(names.iter().copied());
        let is_present =
            |id: &ImageId| !index.candidates(id, |position| names[position]).is_empty();
        images.iter().any(|DescribedImage { image, .. }| {
            let file = image.aliases.file.clone().map(ImageId::Name);
            let number = image.id.number().map(ImageId::Number);
            let ids =
                [Some(&image.id), number.as_ref(), file.as_ref(), image.aliases.imgid.as_ref()];
            ids.into_iter().flatten().any(is_present)
        })
    }
}
