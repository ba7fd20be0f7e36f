//! `boustro convert`

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{
    options::DataOptions,
    output::{progress_bar, warn},
};
use crate::{
    Dataset, Error, Result,
    checkpoint::{Checkpoint, Precision},
    data::Findings,
    error::InFile,
    files::write_atomically,
    formats::pack::Writer,
    ops::Device,
};

/// Turn a checkpoint, or features in any format, into Boustro's own format.
#[derive(clap::Args)]
pub struct Args {
    /// A .safetensors file, or for features a new folder to fill with region packs.
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// How numbers are stored. Only f32 loses nothing; int8 is for checkpoints.
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    // A checkpoint is named as DATA. Photos or captions give the sizes that boxes in pixels need.
    #[command(flatten)]
    data: DataOptions,
}

/// The numbers in each pack of a folder: 256 MB at 32 bits.
const PACK_FEATURES: usize = 64 << 20;

pub fn run(Args { out, precision, data }: Args) -> Result<()> {
    let paths = data.required()?;
    if let [path] = &paths.data[..]
        && Checkpoint::is_at(path)
    {
        refuse_overwriting([path], &out)?;
        Checkpoint::open(path)?.into_model(&Device::CPU).in_file(path)?;
        Checkpoint::open(path)?.save(&out, precision)?;
        eprintln!("wrote {}", out.display());
        return Ok(());
    }
    if precision == Precision::Int8 {
        return Err(Error::new(
            "only checkpoints are stored as int8",
            "Use --precision f16 or f32 for features",
        ));
    }
    let is_folder = out.extension().is_none_or(|extension| extension != "safetensors");
    if is_folder
        && (out.is_file() || fs::read_dir(&out).is_ok_and(|mut entries| entries.next().is_some()))
    {
        return Err(
            Error::new("something is there already", "Name a new or empty folder").in_file(&out)
        );
    }
    let dataset = Dataset::open(&paths)?;
    refuse_overwriting(dataset.files_used().iter().map(|(path, _)| path), &out)?;
    let mut warnings = dataset.catalog().warnings.clone();
    let mut findings = Findings::default();
    let written =
        write_packs(&dataset, &out, is_folder, precision == Precision::F32, &mut findings);
    findings.add_warnings(&mut warnings, true);
    warnings.iter().for_each(warn);
    eprintln!("wrote the features of {} images to {}", written?, out.display());
    Ok(())
}

fn refuse_overwriting<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>, out: &Path) -> Result<()> {
    let real = |path: &Path| fs::canonicalize(path).ok();
    if real(out)
        .is_some_and(|out| inputs.into_iter().any(|input| real(input).as_ref() == Some(&out)))
    {
        return Err(Error::new(
            "this would overwrite what is being converted",
            "Choose another --out",
        )
        .in_file(out));
    }
    Ok(())
}

/// Works in a hidden folder beside `out`, and renames the result, so that it is whole or absent.
fn write_packs(
    dataset: &Dataset,
    out: &Path,
    is_folder: bool,
    exact: bool,
    findings: &mut Findings,
) -> Result<usize> {
    let images = &dataset.catalog().images;
    let indices: Vec<_> = (0..images.len()).filter(|&index| images[index].has_regions).collect();
    let absolute = std::path::absolute(out).in_file(out)?;
    let parent = absolute.parent().unwrap_or(&absolute);
    fs::create_dir_all(parent).in_file(parent)?;
    let staging = tempfile::Builder::new()
        .prefix(".boustro-")
        .suffix(".part")
        .tempdir_in(parent)
        .in_file(out)?;
    let packs = staging.path().join("packs");
    let pack = |number: usize| packs.join(format!("regions-{number:04}.safetensors"));

    let progress = progress_bar(indices.len(), "images");
    let mut readable = progress
        .wrap_iter(indices.iter())
        .filter_map(|&index| Some((&images[index].id, dataset.examine_regions(index, findings)?)))
        .peekable();
    let (mut written, mut number) = (0, 0);
    while readable.peek().is_some() {
        let spool: File = tempfile::tempfile_in(staging.path()).in_file(out)?;
        let (mut writer, mut features) = (Writer::new(spool, exact), 0);
        while let Some((id, regions)) = readable.next_if(|_| !is_folder || features < PACK_FEATURES)
        {
            writer.add(id, &regions).in_file(out)?;
            features += regions.features.len();
            written += 1;
        }
        write_atomically(&pack(number), |file| writer.finish(file, dataset.extractor()))?;
        number += 1;
    }
    progress.finish_and_clear();
    if written == 0 {
        return Err(Error::new(
            "there are no features to convert",
            "Name features or a checkpoint; `boustro extract` makes features from photos",
        ));
    }
    fs::rename(if is_folder { packs.clone() } else { pack(0) }, out).in_file(out)?;
    Ok(written)
}
