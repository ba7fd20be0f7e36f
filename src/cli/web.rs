//! `boustro web`: publishes the explorer as a static web site.

use std::path::PathBuf;

use boustro_core::{
    Captioner, Dataset, Error, Model, Regions, Result, Split,
    checkpoint::DEFAULT_MODEL,
    evaluate::images_in,
    extract::ExtractorKind,
    outputs::Inputs,
    process::{
        signals,
        terminal::{note, quote_path},
    },
};
use boustro_engine::site::{Bundle, OWN_FOLDER, StoredModel, Target, Writer};

use super::{
    flags::one_of,
    get::obtain_model,
    options::DataOptions,
    output::{progress_bar, warn},
    regions::RegionSource,
};

/// The command warns if a visitor has to download more than this before the first caption.
const BUDGET_BYTES: u64 = 13_000_000;

/// Write the explorer as a static web site. Without DATA, it shows the bundled photos.
#[derive(clap::Args)]
pub struct Args {
    /// A new folder, or an earlier site to replace.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The model to open on: a bundled name, a pretrained model such as smolvlm-256m, a checkpoint, a run folder or the authors' .pth.
    #[arg(long, value_name = "MODEL", default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// Publish only the images of this split.
    #[arg(long, value_parser = one_of::<Split>())]
    split: Option<Split>,
    /// Keep all 32 bits, in place of 8-bit weights and 16-bit features, which can change a caption.
    #[arg(long)]
    exact: bool,
    /// The folder that web/build wrote [default: web-bundle beside the program, or in target].
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// A folder with the photo extractor's weights, instead of downloading them.
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    #[command(flatten)]
    paths: DataOptions,
}

pub fn run(Args { out, model, split, exact, bundle, extractor, paths }: Args) -> Result<()> {
    let (bundle, captioner) =
        (Bundle::find(bundle.as_deref())?, Captioner::from(Model::open(obtain_model(&model)?)?));
    let paths = paths.paths();
    let dataset = paths.as_ref().map_or_else(Dataset::bundled, Dataset::open)?;
    let catalog = dataset.catalog();
    catalog.warnings.iter().for_each(warn);
    let mut images = images_in(catalog, split);
    if let Some(split) = split.filter(|_| images.is_empty()) {
        return Err(Error::new(format!("there are no {split} images"), "Leave out --split")
            .in_file(&catalog.name));
    }
    let mut source = RegionSource::new(&dataset, &captioner, extractor.as_deref(), &images)?;

    let inputs = Inputs::default().dataset(&dataset).model(&model);
    // A signal now ends the command with an error, which deletes its temporary files.
    signals::catch();
    let mut site = Writer::new(Target::open(&out, inputs)?, &bundle, exact)?;
    if captioner.card().pretrained.is_some() {
        // A site has all the bundled photos.
        let wanted =
            if paths.is_some() { std::mem::take(&mut images) } else { images_in(catalog, None) };
        let options = StoredModel::options(captioner.card());
        let bar = progress_bar(wanted.len(), "captions");
        let mut trace = |image| {
            signals::check()?;
            bar.inc(1);
            let Some(regions) = readable(&mut source, image, &bar)? else { return Ok(None) };
            images.push(image);
            Ok(Some((image, captioner.trace(&regions, &options)?)))
        };
        let traces = wanted.into_iter().filter_map(|image| trace(image).transpose());
        site.add_stored_model(&model, captioner.card(), &dataset, traces)?;
        bar.finish_and_clear();
        // The site's regions are for the bundled models, which a page can run.
        source = RegionSource::unchecked(&dataset, ExtractorKind::DetrSiglip, extractor.as_deref());
    } else {
        site.add_model(&model)?;
    }
    if paths.is_some() {
        let bar = progress_bar(images.len(), "images");
        let mut regions = |image| {
            signals::check()?;
            bar.inc(1);
            readable(&mut source, image, &bar)
        };
        let unreadable = site.add_data(&dataset, &images, &mut regions)?;
        bar.finish_and_clear();
        unreadable.iter().for_each(|error| warn(format!("published without its photo: {error}")));
        note!(
            "The photos, captions and features in {} will be public once the site is.",
            out.join(OWN_FOLDER).display()
        );
    }
    signals::check()?;
    let first_bytes = site.finish()?;
    if first_bytes > BUDGET_BYTES {
        warn(format!(
            "a visitor downloads {} MB before the first caption; a smaller model or --split lowers that",
            first_bytes / 1_000_000
        ));
    }
    let python = if cfg!(windows) { "py" } else { "python3" };
    let folder = quote_path(&out);
    note!("Wrote the site. To see it: {python} -m http.server --directory {folder}");
    Ok(())
}

/// `None`, after a warning, if the image cannot be read.
fn readable(
    source: &mut RegionSource<'_>,
    image: usize,
    bar: &indicatif::ProgressBar,
) -> Result<Option<Regions>> {
    let regions = source.regions(image, bar)?;
    Ok(regions.map_err(|error| bar.suspend(|| warn(format!("left out: {error}")))).ok())
}
