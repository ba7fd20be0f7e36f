//! `boustro get`: public data sets and the extractor.

use std::path::PathBuf;

use boustro_core::{
    Result, extract::sources::ModelFiles, net::collections::COLLECTIONS, outputs::check_folder,
    process::terminal::note,
};
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::{
    extract::{extractor_notice, with_progress},
    output::emit,
};

/// Download a public data set or the extractor. Run it again to continue after an interruption.
#[derive(clap::Args)]
pub struct Args {
    /// What to download.
    #[arg(value_parser = names())]
    name: String,
    /// Where to put it [default: Boustro's cache, or Hugging Face's for the extractor].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn names() -> PossibleValuesParser {
    let collections = COLLECTIONS.iter().map(|it| PossibleValue::new(it.name).help(it.description));
    let extractor =
        PossibleValue::new("extractor").help("The networks that turn photos into regions");
    PossibleValuesParser::new(collections.chain([extractor]))
}

/// Prints where the download is, for scripts.
pub fn run(args: Args) -> Result<()> {
    args.out.iter().try_for_each(|out| check_folder(out))?;
    let Some(collection) = COLLECTIONS.iter().find(|collection| collection.name == args.name)
    else {
        let notice = Some(extractor_notice());
        let files =
            with_progress(notice, |watcher| ModelFiles::download(args.out.as_deref(), watcher))?;
        return emit(None, format!("{}\n{}", files.detr.display(), files.siglip.display()));
    };
    let folder = args.out.map_or_else(|| collection.default_folder(), Ok)?;
    note!("{}", collection.notice());
    with_progress(None, |watcher| collection.fetch(&folder, watcher))?;
    note!("Done. Open this folder with `boustro explore`:");
    emit(None, folder.display())
}
