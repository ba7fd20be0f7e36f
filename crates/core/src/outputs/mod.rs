//! The one rule for outputs, which every command checks before it starts its work: an output can be
//! written, is neither one of the command's inputs nor one of a run's own files, and replaces only a
//! file of its own kind.

mod kind;

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{self, Path, PathBuf},
    sync::OnceLock,
};

pub use self::kind::{FIGURE_MARK, OutputKind};
use crate::{
    DataPaths, Dataset, Error, InFile, Result,
    checkpoint::{BEST, CONFIG, EVENTS, LAST, is_bundled},
    files::{Destination, disk, files_in, folder_of, temporary},
    formats::FileKind,
};

/// The files that a command reads.
#[derive(Default)]
pub struct Inputs {
    files: Vec<PathBuf>,
    /// The regular ones among them by length, so that few have to be opened to compare them.
    by_length: OnceLock<HashMap<u64, Vec<PathBuf>>>,
}

impl Inputs {
    pub fn files(mut self, files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.files.extend(files.into_iter().map(Into::into));
        Self { files: self.files, by_length: OnceLock::new() }
    }

    /// Adds the paths that name a data set, but not the files inside their folders.
    pub fn data_paths(self, paths: &DataPaths) -> Self {
        self.files(paths.all())
    }

    /// Adds a data set's captions, features and photos, also those that lost to a better file.
    pub fn dataset(self, dataset: &Dataset) -> Self {
        let could_be_output = |kind| {
            use FileKind::*;
            matches!(kind, Results | Trace | CaptionRecords | Json | Text)
        };
        let ignored = dataset.files().ignored.iter().filter(|(_, kind)| !could_be_output(*kind));
        let found = dataset.files().used.iter().chain(ignored).flat_map(|(path, _)| {
            // A folder stands for its NumPy files.
            let mut arrays = files_in(path).unwrap_or_default();
            arrays.retain(|file| has_extension(file, &["npy", "npz"]));
            arrays.into_iter().chain([path.clone()])
        });
        let photos = dataset.catalog().images.iter().flat_map(|image| &image.photo);
        self.files(found)
            .files(&dataset.files().sidecars)
            .files(dataset.corrected().caption_files())
            .files(photos)
    }

    /// Adds what `--model` names: a file, or the checkpoints in a folder. The authors' checkpoints
    /// come with a `.pkl` beside them.
    pub fn model(self, source: &Path) -> Self {
        if is_bundled(source) {
            return self;
        }
        let is_folder = source.is_dir();
        let mut beside =
            files_in(if is_folder { source } else { folder_of(source) }).unwrap_or_default();
        beside.retain(|file| has_extension(file, &["pkl", "pth"]));
        self.files([source.to_owned(), source.join(BEST), source.join(LAST)]).files(beside)
    }

    /// Adds the networks in the folder that `--extractor` names.
    pub fn extractor(self, folder: Option<&Path>) -> Self {
        let networks = folder.into_iter().flat_map(files_in).flatten();
        self.files(networks.flat_map(|network| files_in(&network)).flatten())
    }

    /// Checks an output file, and deletes what a killed attempt to write it has left.
    pub fn check_file(&self, out: &Path, kind: OutputKind) -> Result<()> {
        let Destination::Disk(target) = Destination::of(out)? else {
            // The shell may have opened an input there, as in `--out /dev/stdout >> INPUT`.
            return self.check_not_among(out);
        };
        self.check_not_among(&target).map_err(|_| overwrites_input().in_file(out))?;
        if is_run_file(out) || is_run_file(&target) {
            let cause = "this would overwrite one of a training run's own files";
            return Err(Error::new(cause, "Choose another name").in_file(out));
        }
        if target.is_dir() || out.to_string_lossy().ends_with(path::is_separator) {
            return Err(io::Error::from(ErrorKind::IsADirectory)).in_file(out);
        }
        kind.check_replaces(&target).in_file(out)?;
        if target.exists() {
            disk::open_with(File::options().write(true), out)?;
        }
        check_writable(folder_of(&target)).in_file(out)?;
        temporary::remove_leftovers(folder_of(&target), &target);
        Ok(())
    }

    /// Checks one of many files in a folder that [`check_folder`] has passed.
    pub fn check_file_in_folder(&self, out: &Path, kind: OutputKind) -> Result<()> {
        self.check_not_among(out).and_then(|()| kind.check_replaces(out)).in_file(out)
    }

    /// Fails if `out` is the same file as an input, through any link or spelling.
    pub fn check_not_among(&self, out: &Path) -> Result<()> {
        let length =
            |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| it.len());
        let Some(out_length) = length(out) else { return Ok(()) };
        let by_length = self.by_length.get_or_init(|| {
            let mut by_length = HashMap::<_, Vec<_>>::new();
            for (length, file) in self.files.iter().filter_map(|it| Some((length(it)?, it))) {
                by_length.entry(length).or_default().push(file.clone());
            }
            by_length
        });
        let mut candidates = by_length.get(&out_length).into_iter().flatten();
        match candidates.any(|input| same_file::is_same_file(input, out).unwrap_or(false)) {
            true => Err(overwrites_input().in_file(out)),
            false => Ok(()),
        }
    }
}

/// Whether `path` is one of the four files of a run, or would become one.
fn is_run_file(path: &Path) -> bool {
    let is_beside = |name: &&str| path.with_file_name(name).exists();
    let names = [CONFIG, EVENTS, LAST, BEST];
    names.iter().any(|name| has_name(path, name))
        && (is_beside(&EVENTS) || names.into_iter().filter(is_beside).count() >= 2)
}

/// Ignores case, as Windows and macOS do.
fn has_name(file: &Path, name: &str) -> bool {
    file.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

fn overwrites_input() -> Error {
    Error::new("this would overwrite one of the inputs", "Write to another place")
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|other| own == *other))
}

/// Checks that files can be written in `out`, or that it can be made. It creates nothing.
pub fn check_folder(out: &Path) -> Result<()> {
    let target = match Destination::of(out)? {
        Destination::Disk(target) if !target.is_file() => target,
        _ => return Err(Error::new("this is a file", "Name a folder").in_file(out)),
    };
    if is_run_file(&target) {
        let cause = "this name belongs to one of a training run's own files";
        return Err(Error::new(cause, "Choose another name").in_file(out));
    }
    check_writable(&target).in_file(out)
}

/// Makes a nameless file in `folder`, or in the nearest folder above it that exists.
fn check_writable(folder: &Path) -> io::Result<()> {
    let absolute = path::absolute(folder)?;
    let existing = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
    if !existing.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    // tempfile's own message would name a random path.
    tempfile::tempfile_in(existing).map(drop).map_err(|error| error.kind().into())
}
