//! `boustro get`: public data sets, the extractor and pretrained models.

use std::path::{Path, PathBuf};

use boustro_core::{
    Error, Result,
    extract::sources::ModelFiles,
    net::collections::COLLECTIONS,
    outputs::check_folder,
    pretrained::{self, Files, KNOWN, Known},
    process::terminal::note,
};
use indicatif::DecimalBytes;

use super::{
    extract::{extractor_notice, with_progress},
    output::emit,
};

const EXTRACTOR: &str = "extractor";

/// Download a public data set, the extractor or a pretrained model. Run it again to continue after an interruption.
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = help(), value_parser = parse_name)]
    name: String,
    /// Where to put a data set or the extractor [default: Boustro's cache, or Hugging Face's].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Each name, and what it is.
fn choices() -> impl Iterator<Item = (&'static str, &'static str)> {
    let collections = COLLECTIONS.iter().map(|it| (it.name, it.description));
    collections
        .chain([(EXTRACTOR, "The networks that turn photos into regions")])
        .chain(KNOWN.iter().map(|it| (it.name, it.description)))
        .chain([("OWNER/NAME", "Another SmolVLM on Hugging Face")])
}

fn help() -> String {
    let lines = choices().map(|(name, description)| format!("\n- {name}: {description}"));
    format!("What to download:{}", String::from_iter(lines))
}

fn parse_name(name: &str) -> Result<String, String> {
    if choices().any(|(known, _)| known == name) || pretrained::is_named(name.as_ref()) {
        return Ok(name.to_owned());
    }
    Err(format!("name one of {}", Vec::from_iter(choices().map(|(name, _)| name)).join(", ")))
}

/// Prints where the download is, for scripts.
pub fn run(Args { name, out }: Args) -> Result<()> {
    out.iter().try_for_each(|out| check_folder(out))?;
    if name == EXTRACTOR {
        let notice = Some(extractor_notice());
        let files = with_progress(notice, |watcher| ModelFiles::download(out.as_deref(), watcher))?;
        return emit(None, format!("{}\n{}", files.detr.display(), files.siglip.display()));
    }
    let Some(collection) = COLLECTIONS.iter().find(|collection| collection.name == name) else {
        if out.is_some() {
            let cause = "a model goes into Hugging Face's cache, not into --out";
            return Err(Error::new(cause, "To keep it elsewhere, set HF_HOME"));
        }
        return emit(None, download_model(name.as_ref())?.folder.display());
    };
    let folder = out.map_or_else(|| collection.default_folder(), Ok)?;
    note!("{}", collection.notice());
    with_progress(None, |watcher| collection.fetch(&folder, watcher))?;
    note!("Done. Open this folder with `boustro explore`:");
    emit(None, folder.display())
}

/// Downloads `source` if it names a pretrained model that is not downloaded yet. Returns `source`.
pub fn obtain_model(source: &Path) -> Result<&Path> {
    if pretrained::is_named(source) && !pretrained::is_downloaded(source) {
        download_model(source)?;
    }
    Ok(source)
}

fn download_model(source: &Path) -> Result<Files> {
    let notice = source.to_str().and_then(Known::named).map(|known| {
        let (name, size) = (known.name, DecimalBytes(known.download_bytes()));
        format!("{name} is {} from Hugging Face: {size} to download, once.", known.repository)
    });
    with_progress(notice, |watcher| Files::obtain(source, watcher))
}
