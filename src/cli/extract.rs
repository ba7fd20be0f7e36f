//! `boustro extract`: photos to region packs.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use boustro_core::{
    Error, InFile, Result,
    checkpoint::Checkpoint,
    data::{DataPaths, Dataset},
    extract::{DOWNLOAD_BYTES, Extractor, ExtractorKind, Progress, Watcher, batch, batch::Status},
    formats::listing,
    outputs::check_folder,
    process::{signals, terminal::note},
};
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{
    get::obtain_model,
    options::{ComputeOptions, Shard, devices},
    output::{progress_bar, warn},
};

/// Turn photos into region features. Run it again to continue after an interruption.
#[derive(clap::Args)]
pub struct Args {
    /// Photos, or folders that hold them.
    #[arg(required = true)]
    photos: Vec<PathBuf>,
    /// The folder for the region packs.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Make the features that this model reads, such as smolvlm-256m [default: the bundled models'].
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// Take part I of N, counted from 0. The parts can run at once and share the folder.
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    /// A folder with the extractor's networks [default: $BOUSTRO_EXTRACTOR, or download them].
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub fn run(args: Args) -> Result<()> {
    args.compute.apply()?;
    check_folder(&args.out)?;
    let dataset = Dataset::open(&DataPaths { data: args.photos.clone(), ..DataPaths::default() })?;
    let images = &dataset.catalog().images;
    dataset.catalog().warnings.iter().for_each(warn);
    let photos: Vec<_> = (0..images.len()).filter(|&image| images[image].photo.is_some()).collect();
    if photos.is_empty() {
        let error = Error::new("no photos were found", "Name photos, or their folder");
        return Err(error.in_file(&args.photos[0]));
    }
    let mut kind = ExtractorKind::DetrSiglip;
    if let Some(model) = &args.model {
        let card = Checkpoint::open(obtain_model(model)?)?.card;
        kind = ExtractorKind::of(&card);
        card.check_features(kind.width(), Some(kind.name())).in_file(model)?;
    }
    let finished = batch::finished(&args.out, kind.name())?;
    let own = args.shard.part_of(&photos);
    let statuses: Vec<_> = own.par_iter().map(|&image| finished.status(&images[image])).collect();
    let having = |wanted: Status| {
        let all = own.iter().zip(&statuses);
        all.filter(move |(_, status)| **status == wanted).map(|(&image, _)| image)
    };
    let left: Vec<_> = having(Status::Missing).collect();
    let unverified = having(Status::DoneByNameOnly).map(|image| &images[image].id);
    let problem = "older packs there have these names, and do not record which photos they were \
                   (if they were other photos, choose a new folder)";
    listing(problem, unverified).into_iter().for_each(warn);

    let (extracted, skipped) =
        if left.is_empty() { (0, 0) } else { extract(&kind, &dataset, &left, &args)? };
    let (out, done_before) = (args.out.display(), own.len() - left.len());
    note!("{out}: {extracted} extracted, {done_before} there already, {skipped} skipped");
    if extracted + skipped < left.len() {
        return Err(Error::new("the run was interrupted", "Repeat the command to continue"));
    }
    if skipped == photos.len() {
        return Err(Error::new("no photo could be read", "See the warnings above"));
    }
    Ok(())
}

/// Returns how many photos were extracted and how many skipped.
fn extract(
    kind: &ExtractorKind,
    dataset: &Dataset,
    images: &[usize],
    args: &Args,
) -> Result<(usize, usize)> {
    let extractor = load_extractor(kind, args.extractor.as_deref())?;
    if !extractor.device().is_cpu() {
        note!("Extracting on {}.", extractor.device().name());
    }
    signals::catch();
    let (bar, mut extracted, mut skipped) = (progress_bar(images.len(), "photos"), 0, 0);
    let report = |bad_photo: Option<Error>| {
        match bad_photo {
            Some(error) => {
                bar.suspend(|| warn(format!("skipped {error}")));
                skipped += 1;
            }
            None => extracted += 1,
        }
        bar.inc(1);
        signals::control_flow()
    };
    let (resize, extract) = (|photo: &_| extractor.views(photo), |it: &_| extractor.regions(it));
    batch::run(dataset, images, &args.out, extractor.name(), resize, extract, report)?;
    bar.finish_and_clear();
    Ok((extracted, skipped))
}

/// Loads the extractor, and shows the download if it needs one.
pub fn load_extractor(kind: &ExtractorKind, folder: Option<&Path>) -> Result<Extractor> {
    with_progress(Some(extractor_notice()), |watcher| kind.load(folder, devices(), watcher))
}

pub fn extractor_notice() -> String {
    let size = DecimalBytes(DOWNLOAD_BYTES);
    format!("The extractor is DETR and SigLIP from Hugging Face: {size} to download, once.")
}

/// Runs a job under a bar, or with a line for each task where there is no terminal. `notice` is
/// printed before the first task, if there is one.
pub fn with_progress<T>(
    mut notice: Option<String>,
    job: impl FnOnce(Watcher<'_>) -> Result<T>,
) -> Result<T> {
    let template = "{msg}  {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let result = job(&mut |progress: &Progress| {
        if let Some(notice) = notice.take() {
            note!("{notice}");
        }
        bar.set_length(progress.total.unwrap_or(progress.done));
        bar.set_position(progress.done);
        if bar.message() != progress.task {
            bar.set_message(progress.task.clone());
            bar.reset_eta();
            if !std::io::stderr().is_terminal() {
                note!("{}", progress.task);
            }
        }
        signals::control_flow()
    });
    bar.finish_and_clear();
    result
}
