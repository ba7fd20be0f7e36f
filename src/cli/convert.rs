//! `boustro convert`: rewrites features as region packs, or a checkpoint in Boustro's format.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use boustro_core::{
    Dataset, Error, InFile, Named, Regions, Result,
    checkpoint::{Checkpoint, Precision},
    data::ReadProblems,
    files::{
        Destination, files_in, folder_of, rename, temporary, temporary::Staging, write_atomically,
    },
    formats::pack::Writer,
    model::peft_adapter,
    outputs::{Inputs, OutputKind, check_folder},
    process::{signals, terminal::note},
    text::counted,
};
use boustro_ops::Device;
use indicatif::ProgressBar;

use super::{
    flags::one_of,
    options::DataOptions,
    output::{progress_bar, warn},
};

/// Turn a checkpoint, or features in any format, into Boustro's own format, or a fine-tuned
/// pretrained model into a PEFT adapter.
#[derive(clap::Args)]
pub struct Args {
    /// A .safetensors file, or a new folder for region packs or an adapter.
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// How numbers are stored. Only f32 loses nothing; int8 is for checkpoints.
    #[arg(long, value_parser = one_of::<Precision>(), default_value = Precision::default().spelling())]
    precision: Precision,
    // A checkpoint is named as DATA. Photos or captions give the sizes that boxes in pixels need.
    #[command(flatten)]
    data: DataOptions,
}

/// The numbers in each pack of a folder: 256 MB at 32 bits.
const PACK_FEATURES: usize = 64 << 20;

pub fn run(Args { out, precision, data }: Args) -> Result<()> {
    let paths = data.required()?;
    let is_one_file = out.extension().is_some_and(|extension| extension == "safetensors");
    if let [path] = &paths.data[..]
        && Checkpoint::is_at(path)
    {
        if Checkpoint::is_pretrained(path) && !is_one_file {
            return write_adapter(path, &out);
        }
        Inputs::default().model(path).check_file(&out, OutputKind::Checkpoint)?;
        Checkpoint::open(path)?.into_model(&Device::Cpu).in_file(path)?;
        Checkpoint::open(path)?.save(&out, precision)?;
        note!("wrote {}", out.display());
        return Ok(());
    }
    if precision == Precision::Int8 {
        let remedy = "Use --precision f16 or f32 for features";
        return Err(Error::new("only checkpoints are stored as int8", remedy));
    }
    let destination = Destination::of(&out)?;
    let folder = match &destination {
        Destination::Disk(folder) if !is_one_file => Some(folder),
        _ => None,
    };
    folder.into_iter().try_for_each(|folder| check_empty(folder))?;
    let dataset = Dataset::open(&paths)?;
    if folder.is_none() {
        Inputs::default().dataset(&dataset).check_file(&out, OutputKind::RegionPack)?;
    }

    // A signal now ends the command with an error, which deletes its temporary files.
    signals::catch();
    let mut converter = Converter::new(&dataset, precision)?;
    let outcome = match (folder, &destination) {
        (Some(folder), _) => converter.write_folder(folder),
        (None, Destination::Disk(file)) => converter.write_pack(&out, folder_of(file), usize::MAX),
        (None, Destination::Stream) => converter.write_pack(&out, &env::temp_dir(), usize::MAX),
    };
    converter.progress.finish_and_clear();
    let mut warnings = dataset.catalog().warnings.clone();
    converter.problems.add_warnings(&mut warnings, true);
    warnings.iter().for_each(warn);
    outcome?;
    note!("wrote the features of {} to {}", counted(converter.written, "image"), out.display());
    Ok(())
}

/// Writes a fine-tuned pretrained model as a folder that PEFT loads.
fn write_adapter(run: &Path, folder: &Path) -> Result<()> {
    let Checkpoint { card, tensors, .. } = Checkpoint::open(run)?;
    let files = peft_adapter(&card, &tensors).in_file(run)?;
    check_empty(folder)?;
    for (name, content) in files {
        write_atomically(&folder.join(name), |file| Ok(file.write_all(&content)?))?;
    }
    let prompt = card.pretrained.map(|it| it.prompt).unwrap_or_default();
    note!("wrote a PEFT adapter to {}; it was trained with the prompt: {prompt}", folder.display());
    Ok(())
}

fn check_empty(folder: &Path) -> Result<()> {
    let entries = files_in(folder).unwrap_or_default();
    if folder.is_file() || !entries.iter().all(|entry| temporary::is_temporary(entry)) {
        let error = Error::new("something is there already", "Name a new or empty folder");
        return Err(error.in_file(folder));
    }
    check_folder(folder)
}

/// Copies a data set's features into region packs. Unreadable images are left out.
struct Converter<'a> {
    dataset: &'a Dataset,
    /// Whether features keep 32 bits.
    is_exact: bool,
    /// The images that have not been read yet.
    unread: std::vec::IntoIter<usize>,
    /// The next readable image, which is read ahead so that no pack is empty.
    next: Option<(usize, Regions)>,
    written: usize,
    problems: ReadProblems,
    progress: ProgressBar,
}

impl<'a> Converter<'a> {
    fn new(dataset: &'a Dataset, precision: Precision) -> Result<Self> {
        let images = &dataset.catalog().images;
        let unread: Vec<_> = (0..images.len()).filter(|&index| images[index].has_regions).collect();
        let mut converter = Self {
            dataset,
            is_exact: precision == Precision::F32,
            progress: progress_bar(unread.len(), "images"),
            unread: unread.into_iter(),
            next: None,
            written: 0,
            problems: ReadProblems::default(),
        };
        converter.read_next()?;
        Ok(converter)
    }

    /// Skips damaged images, but fails if their file has changed since it was opened.
    fn read_next(&mut self) -> Result<()> {
        for index in self.unread.by_ref() {
            self.progress.inc(1);
            if let Some(regions) = self.problems.read_regions(self.dataset, index) {
                self.next = Some((index, regions));
                break;
            }
            self.dataset.check_unchanged(index)?;
        }
        Ok(())
    }

    /// Writes the next images to one pack, until it has `most_values` numbers. They wait in a
    /// nameless file in `scratch`, which the system deletes however the process ends.
    fn write_pack(&mut self, path: &Path, scratch: &Path, most_values: usize) -> Result<()> {
        if self.next.is_none() {
            return Err(Error::new(
                "there are no features to convert",
                "Name features or a checkpoint; `boustro extract` makes features from photos",
            ));
        }
        let spool = fs::create_dir_all(scratch).and_then(|()| tempfile::tempfile_in(scratch));
        let (mut writer, mut values) = (Writer::new(spool.in_file(scratch)?, self.is_exact), 0);
        while let Some((index, regions)) = self.next.take_if(|_| values < most_values) {
            signals::check()?;
            let id = &self.dataset.catalog().images[index].id;
            writer.add_from_photo(id, &regions, self.dataset.source_photo(index)).in_file(path)?;
            values += regions.features.len();
            self.written += 1;
            self.read_next()?;
        }
        write_atomically(path, |file| writer.finish(file, self.dataset.extractor()))
    }

    /// The packs appear in `folder` only when all of them are written.
    fn write_folder(&mut self, folder: &Path) -> Result<()> {
        // A folder that exists is kept, because it may be a mount point or have its own permissions.
        let exists = folder.is_dir();
        let parent = if exists { folder } else { folder_of(folder) };
        let staging = Staging::new(parent, folder).in_file(folder)?;
        let mut names = Vec::new();
        while names.is_empty() || self.next.is_some() {
            let name = format!("regions-{:04}.safetensors", names.len());
            self.write_pack(&staging.path().join(&name), &staging.path(), PACK_FEATURES)?;
            names.push(name);
        }
        if !exists {
            return rename(&staging.path(), folder).in_file(folder);
        }
        let move_in = |name| rename(&staging.path().join(name), &folder.join(name));
        names.iter().try_for_each(move_in).in_file(folder)
    }
}
