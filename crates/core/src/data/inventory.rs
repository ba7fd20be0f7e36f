//! The first step of opening a data set: walks the paths that the user gave, and sorts the files
//! into features, captions and photos by their content.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rustc_hash::FxHashSet;

use super::{DataPaths, TableKind, file_log::FileLog, splits::SplitList};
use crate::{
    Error, InFile, Result,
    files::{Bytes, disk, folder_of, is_file, name_of, roots},
    formats::{FileKind, Source, limits, recognise_source},
    images::image_id::without_photo_extension,
};

/// The three parts of a data set.
#[derive(Clone, Copy, PartialEq)]
pub enum DataPart {
    Features,
    Captions,
    Photos,
}

/// A file whose kind is known.
#[derive(Clone)]
pub struct FoundFile {
    pub path: PathBuf,
    pub kind: FileKind,
    pub source: Source,
    /// The user named this very file, so a fault in it is an error and not a warning.
    pub named: bool,
}

/// A photo, NumPy file or sidecar. There may be 100,000 of them, so they are recognised by name and
/// opened only when needed.
pub struct ListedFile {
    pub path: PathBuf,
    /// The path from the folder that was named, with `/` between its parts.
    pub relative: String,
}

/// The files under the user's paths, sorted by what they hold.
#[derive(Default)]
pub struct Inventory {
    pub features: Vec<FoundFile>,
    /// NumPy files, one for each image, by folder.
    pub arrays: BTreeMap<PathBuf, Vec<PathBuf>>,
    pub captions: Vec<FoundFile>,
    /// `.txt` files: a photo's captions, a table of captions, a split's images, or something else.
    pub texts: Vec<ListedFile>,
    /// Files that may list a split's images, in folders whose captions are not wanted.
    pub possible_lists: Vec<FoundFile>,
    pub photos: Vec<ListedFile>,
    /// Whether a folder has a table of captions that were written in Boustro.
    pub has_corrections: bool,
    pub log: FileLog,
    seen: FxHashSet<PathBuf>,
}

impl Inventory {
    pub fn of(paths: &DataPaths) -> Result<Self> {
        let mut inventory = Self::default();
        let parts = [
            (&paths.features, DataPart::Features),
            (&paths.captions, DataPart::Captions),
            (&paths.images, DataPart::Photos),
        ];
        // A part that is named replaces what the folders hold of it.
        let open: Vec<_> =
            parts.iter().filter(|(path, _)| path.is_none()).map(|(_, part)| *part).collect();
        for (path, part) in parts {
            let Some(path) = path else { continue };
            // With no other folder to look in, the photos' folder may hold the rest.
            let also =
                if part == DataPart::Photos && paths.data.is_empty() { &open[..] } else { &[] };
            inventory.add_path(path, &[&[part], also].concat(), Some(part))?;
            if !inventory.has(part) {
                return Err(inventory.log.nothing_found(plural(Some(part))).in_file(path));
            }
        }
        for path in &paths.data {
            inventory.add_path(path, &open, None)?;
        }
        Ok(Self { seen: FxHashSet::default(), ..inventory })
    }

    pub fn of_memory(files: &[(PathBuf, Bytes)]) -> Result<Self> {
        let mut inventory = Self::default();
        for (path, bytes) in files {
            let source = Source::Memory(bytes.clone());
            let kind = recognise_source(&source).in_file(path)?;
            inventory.add_found(FoundFile { path: path.clone(), kind, source, named: true }, path);
        }
        Ok(inventory)
    }

    fn has(&self, part: DataPart) -> bool {
        match part {
            DataPart::Features => !self.features.is_empty() || !self.arrays.is_empty(),
            DataPart::Captions => {
                !self.captions.is_empty() || !self.texts.is_empty() || self.has_corrections
            }
            DataPart::Photos => !self.photos.is_empty(),
        }
    }

    /// Adds a file, or the `wanted` parts of a folder. A file that was `given_as` one part, as with
    /// `--captions`, must hold that part.
    fn add_path(
        &mut self,
        path: &Path,
        wanted: &[DataPart],
        given_as: Option<DataPart>,
    ) -> Result<()> {
        roots::check(path)?;
        if !is_file(path) && fs::metadata(path).in_file(path)?.is_dir() {
            self.add_folder(path, wanted)?;
        } else {
            let found = FoundFile::new(path, true)?;
            if matches!(found.kind, FileKind::CocoObjects | FileKind::Video) && given_as.is_none() {
                // Objects are read only to count invented ones, and clips come with a phone's photos.
                self.log.ignore(path, found.kind);
                return Ok(());
            }
            // A list of records looks like results, and is taken for captions only on request.
            let requested = given_as
                .filter(|&part| part == DataPart::Captions && found.kind == FileKind::Results);
            if DataPart::of(found.kind)
                .or(requested)
                .is_none_or(|part| given_as.is_some_and(|given| given != part))
            {
                return Err(found.kind.instead_of(plural(given_as)).in_file(path));
            }
            if self.seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())) {
                self.add_found(found, path.file_name().map_or(path, Path::new));
            }
        }
        if let Some(boxes) = box_folder(path).filter(|_| wanted.contains(&DataPart::Features)) {
            self.add_folder(&boxes, &[DataPart::Features])?;
        }
        Ok(())
    }

    fn add_folder(&mut self, root: &Path, wanted: &[DataPart]) -> Result<()> {
        let walk = disk::Walk::new(root, |entry| {
            entry.depth() == 0 || !is_system_file(&entry.file_name().to_string_lossy())
        })?;
        let real_root = fs::canonicalize(root).in_file(root)?;
        for entry in walk {
            let Some(entry) = self.log.tolerate(entry, false)? else { continue };
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            limits::FOLDER_DEPTH.check(entry.depth()).in_file(path)?;
            let is_companion =
                ["lock.mdb", ".lmdb-lock", ".lineidx"].iter().any(|end| name.ends_with(end))
                    || name.starts_with("events.out.tfevents.");
            // Those tables are read last, over whatever the other files say.
            let is_corrections = TableKind::ALL.iter().any(|kind| name == kind.file_name())
                || name == super::Snapshot::FILE_NAME;
            self.has_corrections |= name == TableKind::Captions.file_name();
            if !entry.file_type().is_file() || is_companion || is_corrections {
                continue;
            }
            let relative = path.strip_prefix(root).unwrap_or(path);
            let (kind, found) = match kind_by_name(&name) {
                Some(kind) => (kind, None),
                None => match FoundFile::new(path, false) {
                    Ok(found) => (found.kind, Some(found)),
                    Err(error) => {
                        self.log.skip(error);
                        continue;
                    }
                },
            };
            match DataPart::of(kind) {
                None => self.log.ignore(path, kind),
                Some(part)
                    if wanted.contains(&part) && self.seen.insert(real_root.join(relative)) =>
                {
                    match found {
                        Some(found) => self.add_found(found, relative),
                        None => self.add_listed(kind, path, relative),
                    }
                }
                Some(DataPart::Captions) if SplitList::is_worth_trying(path) => {
                    self.possible_lists.extend(found.or_else(|| FoundFile::new(path, false).ok()));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn add_found(&mut self, found: FoundFile, relative: &Path) {
        match found.kind {
            FileKind::Photo | FileKind::NumpyArray => {
                self.add_listed(found.kind, &found.path, relative)
            }
            kind if DataPart::of(kind) == Some(DataPart::Features) => self.features.push(found),
            _ => self.captions.push(found),
        }
    }

    fn add_listed(&mut self, kind: FileKind, path: &Path, relative: &Path) {
        let listed = || ListedFile {
            path: path.to_owned(),
            relative: relative.to_string_lossy().replace('\\', "/"),
        };
        match kind {
            FileKind::Photo => self.photos.push(listed()),
            FileKind::Text => self.texts.push(listed()),
            _ => self.arrays.entry(folder_of(path).to_owned()).or_default().push(path.to_owned()),
        }
    }
}

/// The folder that has the boxes for a folder of features, as `cocobu_box` has for `cocobu_att`.
pub fn box_folder(features: &Path) -> Option<PathBuf> {
    let name = features.file_name()?.to_str().filter(|name| name.contains("_att"))?;
    Some(features.with_file_name(name.replace("_att", "_box"))).filter(|boxes| boxes.exists())
}

/// The kinds that are recognised by extension alone. Their content is checked when they are read.
fn kind_by_name(name: &str) -> Option<FileKind> {
    match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        _ if without_photo_extension(name) != name => Some(FileKind::Photo),
        "npz" | "npy" => Some(FileKind::NumpyArray),
        "txt" | "caption" | "captions" => Some(FileKind::Text),
        "mov" | "mp4" | "m4v" | "avi" | "mkv" | "webm" | "mts" | "3gp" => Some(FileKind::Video),
        _ => None,
    }
}

/// Hidden files, and the thumbnails, snapshots, recycle bins and lock files of Synology, QNAP,
/// NetApp, Windows, macOS and Office.
fn is_system_file(name: &str) -> bool {
    const NAMES: [&str; 18] = [
        "@eaDir",
        "@tmp",
        "@sharebin",
        "#recycle",
        "#snapshot",
        "@Recycle",
        "@Recently-Snapshot",
        "@__thumb",
        "@Transcode",
        "~snapshot",
        "$RECYCLE.BIN",
        "RECYCLER",
        "System Volume Information",
        "Thumbs.db",
        "desktop.ini",
        "__MACOSX",
        "Network Trash Folder",
        "lost+found",
    ];
    name.starts_with('.')
        || name.starts_with("~$")
        || NAMES.iter().any(|it| name.eq_ignore_ascii_case(it))
}

/// Most cameras' raw files are TIFFs whose first picture is a thumbnail, so only the name tells.
fn is_camera_raw(path: &Path) -> bool {
    const EXTENSIONS: [&str; 10] =
        ["dng", "cr2", "cr3", "nef", "nrw", "arw", "orf", "rw2", "raf", "pef"];
    path.extension().is_some_and(|end| EXTENSIONS.iter().any(|it| end.eq_ignore_ascii_case(it)))
}

/// The absolute path as a name, with `/` between its parts.
pub fn full_name(path: &Path) -> String {
    let absolute = path.is_relative().then(|| std::path::absolute(path).ok()).flatten();
    absolute.as_deref().unwrap_or(path).to_string_lossy().replace('\\', "/")
}

impl FoundFile {
    pub fn new(path: &Path, named: bool) -> Result<Self> {
        let source = Source::open(path)?;
        if is_camera_raw(path) {
            return Err(
                Error::new("this is a camera's raw file", "Export it as a JPEG").in_file(path)
            );
        }
        let kind = recognise_source(&source).in_file(path)?;
        Ok(Self { path: path.to_owned(), kind, source, named })
    }

    pub fn name(&self) -> String {
        name_of(&self.path).into_owned()
    }

    /// The files of the given kinds in this file's folder. Only paths that pass `likely` are
    /// opened.
    pub fn neighbours(&self, kinds: &[FileKind], likely: fn(&Path) -> bool) -> Vec<Self> {
        let Source::Disk { path, .. } = &self.source else { return Vec::new() };
        let is_wanted = |path: &Path| {
            kind_by_name(&name_of(path)).is_none_or(|kind| kinds.contains(&kind))
                && likely(path)
                && path.is_file()
        };
        let paths = disk::files_beside(path, is_wanted).unwrap_or_default();
        let files = paths.iter().filter_map(|path| Self::new(path, false).ok());
        files.filter(|found| kinds.contains(&found.kind)).collect()
    }
}

impl DataPart {
    pub fn of(kind: FileKind) -> Option<Self> {
        use FileKind::*;
        match kind {
            RegionPack | NumpyArray | Lmdb | Hdf5 | FeatureTsv => Some(Self::Features),
            KarpathyCaptions | TalkVocabulary | TalkLabels | CocoCaptions | CaptionRecords
            | Text | ImageList | Json | Workbook | Parquet => Some(Self::Captions),
            Photo => Some(Self::Photos),
            Checkpoint | TorchCheckpoint | Pickle | Safetensors | Results | Trace | CocoObjects
            | Video => None,
        }
    }
}

fn plural(part: Option<DataPart>) -> &'static str {
    match part {
        None => ANY_PART,
        Some(DataPart::Features) => "features",
        Some(DataPart::Captions) => "captions",
        Some(DataPart::Photos) => "photos",
    }
}

pub const ANY_PART: &str = "features, captions or photos";
