//! Assigns images to train, val or test, from split lists, folder names and file names.
//!
//! Explicit splits count first: a captions file's own `split`, and split lists. The names of the
//! captions file and of the folders count next. If two sources of the same rank disagree, the later
//! split (val or test) wins, so that the image is never trained on.

use std::path::{Path, PathBuf};

use super::{
    ImageRecord, Split,
    file_log::FileLog,
    identity::{ImageTable, Indexes, Key, Match, Numbers},
    inventory::FoundFile,
};
use crate::{
    ImageId, InFile, Result,
    files::name_of,
    formats::{
        FileKind,
        captions::{split_list, split_list::SplitEntries},
        listing,
    },
};

/// The size limit of a split list, in bytes. A larger file is not opened to see whether it is one.
const LARGEST_LIST: u64 = 64 << 20;

/// A file that lists the images of one or more splits, such as `val.txt`.
pub struct SplitList {
    path: PathBuf,
    kind: FileKind,
    /// The user named this very file.
    named: bool,
    listing: SplitEntries,
}

impl SplitList {
    /// Whether a file could be a split list, from its name and size alone. This avoids parsing
    /// COCO's `instances_train2014.json`.
    pub fn is_worth_trying(path: &Path) -> bool {
        Self::has_likely_name(&name_of(path))
            && path.metadata().is_ok_and(|file| file.len() < LARGEST_LIST)
    }

    fn has_likely_name(name: &str) -> bool {
        Split::in_name(name).is_some() || name.to_lowercase().contains("split")
    }

    /// Reads a split list. Returns `None` if the file is not one, and an error if it may be one but
    /// is not text.
    pub fn read(found: &FoundFile) -> Result<Option<Self>> {
        let name = found.name();
        let folder = found.path.parent().and_then(Path::file_name).and_then(|name| name.to_str());
        let implied = Split::in_name(&name).or_else(|| Split::parse(folder?));
        let could_be_list = matches!(found.kind, FileKind::Text | FileKind::Json)
            && (implied.is_some() || Self::has_likely_name(&name))
            && found.source.size() < LARGEST_LIST;
        if !could_be_list {
            return Ok(None);
        }
        let FoundFile { path, kind, named, source } = found;
        let listing = split_list::read(&source.bytes()?, implied).in_file(path)?;
        Ok(listing.map(|listing| Self { path: path.clone(), kind: *kind, named: *named, listing }))
    }
}

/// Gives the listed images their splits, in place of those that names implied. `stated` has the
/// splits that the captions files state, as far as images have such a file.
pub fn apply_lists(
    lists: Vec<SplitList>,
    images: &mut [ImageRecord],
    mut stated: Vec<Option<Split>>,
    log: &mut FileLog,
) -> Result<()> {
    let indexes = Indexes::default();
    stated.resize(images.len(), None);
    for list in lists {
        let SplitList { path, kind, named, listing: SplitEntries { entries, unknown_splits } } =
            list;
        let keys: Vec<_> =
            entries.iter().map(|(id, split)| Key { id, split: Some(*split) }).collect();
        let table = ImageTable { images, indexes: &indexes, photos_have_names: true };
        let resolution = table.resolve(&keys, Numbers::Unspecified).in_file(&path)?;
        let (mut unknown, mut ambiguous, mut disputed) = (Vec::new(), Vec::new(), Vec::new());
        for ((id, listed), found) in entries.iter().zip(resolution.matches) {
            match found {
                Match::Image(image) => {
                    let split = &mut stated[image];
                    disputed.extend(split.is_some_and(|split| split != *listed).then_some(id));
                    *split = (*split).max(Some(*listed));
                    images[image].split = *split;
                }
                Match::Unknown => unknown.push(id),
                Match::Ambiguous => ambiguous.push(id),
            }
        }
        // A file such as `test.txt` that holds only sentences is notes, not a list of images.
        let is_prose = entries.iter().all(|(id, _)| id.to_string().contains(' '));
        if unknown.len() == entries.len() && is_prose && unknown_splits.is_empty() && !named {
            log.ignore(&path, kind);
            continue;
        }
        let warnings = [
            resolution.note,
            listing(
                "these splits are not train, val or test, so their rows are skipped",
                unknown_splits,
            ),
            listing("these images are not in the data", unknown),
            listing("these names fit several images, and put none in a split", ambiguous),
            listing("these images are in two splits, and are held out of training", disputed),
        ];
        log.use_file(&path, kind, warnings.into_iter().flatten().collect());
        log.split_lists.push(path);
    }
    Ok(())
}

/// The split that a folder's name gives.
#[derive(Clone, Copy)]
pub struct FolderSplit {
    pub split: Split,
    /// Whether the folder is called just `val`, and not `val2014` or `val_photos`.
    pub is_exact: bool,
}

/// For each path, the split of its outermost folder that has one. Folders that all the paths share
/// do not count, since the whole data set may lie in a folder called `test`.
pub fn by_folder(paths: &[Option<&str>]) -> Vec<Option<FolderSplit>> {
    let folders = paths
        .iter()
        .map(|path| path.map(|path| path.rfind(['/', '\\']).map_or("", |slash| &path[..slash])));
    let folders: Vec<_> = folders.collect();
    let mut distinct: Vec<_> = folders.iter().flatten().copied().collect();
    distinct.dedup();
    distinct.sort_unstable();
    distinct.dedup();
    let parts: Vec<Vec<_>> =
        distinct.iter().map(|folder| folder.split(['/', '\\']).collect()).collect();
    let shared_with_first =
        |other: &Vec<&str>| parts[0].iter().zip(other).take_while(|(a, b)| a == b).count();
    let shared = parts.iter().map(shared_with_first).min().unwrap_or(0);
    let split_of = |name: &&str| {
        Some(FolderSplit { split: Split::in_name(name)?, is_exact: Split::parse(name).is_some() })
    };
    let mut splits: Vec<_> =
        parts.iter().map(|parts| parts[shared..].iter().find_map(split_of)).collect();
    // One folder `test shots` among holidays is no split. With a `train shots` beside it, it is.
    let first = splits.iter().flatten().next().map(|found| found.split);
    if splits.iter().flatten().all(|found| Some(found.split) == first) {
        splits.iter_mut().for_each(|found| *found = found.filter(|found| found.is_exact));
    }
    folders.iter().map(|folder| splits[distinct.binary_search(&(*folder)?).ok()?]).collect()
}

/// Gives the images that have no stated split the one that names imply. `by_captions` has the split
/// that each image's captions file is named or filed under, as far as images have such a file.
pub fn apply_names(images: &mut [ImageRecord], by_captions: &[Option<Split>]) {
    if images.iter().all(|image| image.split.is_some()) {
        return;
    }
    // COCO's `val2014` holds training images of Karpathy's split, so such a name is weak evidence.
    let has_stated = images.iter().any(|image| image.split.is_some());
    let photos: Vec<_> = images.iter().map(|image| image.photo.as_ref()?.to_str()).collect();
    let files: Vec<_> = images.iter().map(|image| image.aliases.file.as_deref()).collect();
    let ids = images.iter().map(|image| match &image.id {
        ImageId::Name(name) => Some(name.as_str()),
        ImageId::Number(_) => None,
    });
    let sources = [by_folder(&photos), by_folder(&files), by_folder(&ids.collect::<Vec<_>>())];
    for (index, image) in images.iter_mut().enumerate().filter(|(_, image)| image.split.is_none()) {
        let folders = || sources.iter().filter_map(|source| source[index]);
        let exact = folders().filter(|found| found.is_exact).map(|found| found.split).max();
        let loose = folders().map(|found| found.split).max().filter(|_| !has_stated);
        image.split = exact.max(by_captions.get(index).copied().flatten()).or(loose);
    }
}
