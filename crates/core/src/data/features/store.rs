//! One feature file, or one folder of NumPy files, whatever its format.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::index_cache::load_or_build;
use crate::{
    Error, ImageId, InFile, Result, Split,
    data::{changes, inventory::FoundFile},
    formats::{
        FileKind, Source,
        features::{Entry, Index, Stored, detections, detections::Detections, lmdb, numpy, tsv},
        limits,
        pack::{Pack, PhotoDigest},
    },
};

pub enum Candidate {
    File(FoundFile),
    Arrays(PathBuf, Vec<PathBuf>),
}

impl Candidate {
    pub fn path(&self) -> &Path {
        match self {
            Self::File(FoundFile { path, .. }) | Self::Arrays(path, _) => path,
        }
    }

    pub fn kind(&self) -> FileKind {
        match self {
            Self::File(found) => found.kind,
            Self::Arrays(..) => FileKind::NumpyArray,
        }
    }

    pub fn is_named(&self) -> bool {
        matches!(self, Self::File(FoundFile { named: true, .. }))
    }

    pub fn open(self) -> Result<Store> {
        match self {
            Self::File(found) => Store::of_file(&found),
            Self::Arrays(folder, files) => Ok(Store::of_arrays(&folder, files)),
        }
    }
}

/// An image, its pack, and its position there.
pub type PackEntry = Entry<(PathBuf, usize)>;

pub struct Store {
    pub path: PathBuf,
    pub kind: FileKind,
    pub named: bool,
    /// The split of its folder, such as `features/val/`.
    pub folder_split: Option<Split>,
    pub entries: Vec<Entry<()>>,
    pub extractor: Option<String>,
    /// For each entry, the photo that it was extracted from. Empty if the store does not say.
    pub photos: Vec<Option<PhotoDigest>>,
    pub warnings: Vec<String>,
    /// The store's one file, or `None` if its images are in many files.
    pub source: Option<Source>,
    /// For each entry, its NumPy file. Empty for the other formats.
    files: Vec<PathBuf>,
    read: Box<dyn Fn(usize) -> Result<Stored> + Send + Sync>,
}

impl Store {
    fn of_file(found: &FoundFile) -> Result<Self> {
        let (FoundFile { path, kind, .. }, source) = (found, found.source.clone());
        let store = match kind {
            FileKind::RegionPack => {
                let (mut pack, entries) = Pack::open(source).in_file(path)?;
                let index = Index { entries, warnings: Vec::new() };
                let (extractor, photos) = (pack.extractor.take(), std::mem::take(&mut pack.photos));
                Self {
                    extractor,
                    photos,
                    ..Self::new(path, *kind, index, move |rows| pack.read(rows))
                }
            }
            FileKind::Lmdb => {
                let index = load_or_build(&source, lmdb::index).in_file(path)?;
                Self::new(path, *kind, index, move |location| lmdb::read(&source, location))
            }
            FileKind::Hdf5 => {
                let index = load_or_build(&source, detections::index).in_file(path)?;
                let file = Detections::new(source);
                Self::new(path, *kind, index, move |location| file.read(location))
            }
            _ => {
                let index = load_or_build(&source, tsv::index).in_file(path)?;
                Self::new(path, *kind, index, move |location| tsv::read(&source, location))
            }
        };
        Ok(Self { named: found.named, source: Some(found.source.clone()), ..store })
    }

    /// A store of NumPy files, each named after its image.
    fn of_arrays(folder: &Path, files: Vec<PathBuf>) -> Self {
        let entries = files.iter().map(|file| Entry {
            id: ImageId::from_untyped(&file.file_stem().unwrap_or_default().to_string_lossy()),
            count: None,
            location: file.clone(),
        });
        let read = |file: &PathBuf| {
            let source = Source::open(file)?;
            numpy::read(&source.reader()?.read_range(0, limits::IMAGE_BYTES.check(source.size())?)?)
        };
        let index = Index { entries: entries.collect(), warnings: Vec::new() };
        let store =
            Self::new(folder, FileKind::NumpyArray, index, move |file| read(file).in_file(file));
        Self { files, ..store }
    }

    /// Region packs that are opened only when they are read.
    pub fn of_packs(folder: &Path, entries: Vec<PackEntry>) -> Self {
        let read = |(file, position): &(PathBuf, usize)| {
            let (pack, entries) = Pack::open(Source::open(file)?)?;
            let entry = entries.get(*position).ok_or_else(|| Error::damaged("an image is missing"));
            pack.read(&entry?.location)
        };
        let index = Index { entries, warnings: Vec::new() };
        Self::new(folder, FileKind::RegionPack, index, move |location| {
            read(location).in_file(&location.0)
        })
    }

    fn new<Location: Send + Sync + 'static>(
        path: &Path,
        kind: FileKind,
        Index { entries, warnings }: Index<Location>,
        read: impl Fn(&Location) -> Result<Stored> + Send + Sync + 'static,
    ) -> Self {
        let (entries, locations): (_, Vec<_>) = entries
            .into_iter()
            .map(|Entry { id, count, location }| (Entry { id, count, location: () }, location))
            .unzip();
        let read = Box::new(move |entry: usize| read(&locations[entry]));
        Self {
            path: path.to_owned(),
            kind,
            named: false,
            folder_split: None,
            entries,
            extractor: None,
            photos: Vec::new(),
            warnings,
            source: None,
            files: Vec::new(),
            read,
        }
    }

    /// The split that the store's folder or name implies. It is needed because each split may have
    /// its own image 1.
    pub fn split(&self) -> Option<Split> {
        self.folder_split.or_else(|| Split::in_name(self.path.file_name()?.to_str()?))
    }

    pub fn photo(&self, entry: usize) -> Option<PhotoDigest> {
        self.photos.get(entry).copied().flatten()
    }

    pub fn read(&self, entry: usize) -> Result<Stored> {
        (self.read)(entry).map_err(|error| self.blame(entry, error))
    }

    pub fn check_unchanged(&self, entry: usize, opened: Option<SystemTime>) -> Result<()> {
        match (&self.source, self.files.get(entry)) {
            (Some(source), _) => source.reader().map(drop).in_file(&self.path),
            (None, Some(file)) => changes::check_file(file, opened),
            (None, None) => Ok(()),
        }
    }

    /// Adds the file and the image to an error. The image is left out if it has a file of its own.
    pub fn blame(&self, entry: usize, error: Error) -> Error {
        error.in_file(format!("{}, image {}", self.path.display(), self.entries[entry].id))
    }

    /// The first image of the usual width, among the first few that can be read.
    pub fn sample(&self) -> Result<Stored> {
        let mut samples: Vec<_> =
            (0..self.entries.len().min(100)).flat_map(|entry| self.read(entry)).take(3).collect();
        let usual = usize::from(
            matches!(&samples[..], [_, second, third] if second.features.width == third.features.width),
        );
        match (samples.is_empty(), self.entries.is_empty()) {
            (false, _) => Ok(samples.swap_remove(usual)),
            (true, false) => self.read(0),
            (true, true) => {
                Err(Error::new("the file holds no images", "Extract the features again")
                    .in_file(&self.path))
            }
        }
    }
}
