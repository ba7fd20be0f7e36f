//! `boustro inspect`: describes a data set, model or other file, and lists its faults.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use boustro_core::{
    DataPaths, Dataset, Error, InFile, Result, Trace,
    checkpoint::{BEST, Checkpoint, LAST},
    data::{ImageRecord, ReadProblems},
    formats::{FileKind, Source, captions, recognise_source, results, text, torch},
};
use boustro_ops::Device;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::output::{emit, progress_bar};

/// Say what a file or folder is, and what is wrong with it.
#[derive(clap::Args)]
pub struct Args {
    /// Data, a checkpoint, a run folder, a bundled model, results or a trace.
    path: PathBuf,
    /// Read every image's features and photo, not a sample of a large set.
    #[arg(long)]
    all: bool,
    /// The column or key of the captions, where several could be.
    #[arg(long, value_name = "NAME")]
    caption_column: Option<String>,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

/// Up to this many features are all read, which takes about a second.
const ALL_FEATURES: usize = 250_000_000;
const ALL_PHOTOS: usize = 1000;
const SAMPLE: usize = 100;

const FIRST_SHOWN: [&str; 9] = [
    "images",
    "splits",
    "captions",
    "photos",
    "with_features",
    "regions",
    "width",
    "extractor",
    "used",
];

struct Inspection {
    kind: Value,
    description: &'static str,
    facts: Value,
    warnings: Vec<String>,
}

impl Inspection {
    fn new(kind: FileKind, facts: Value) -> Self {
        Self { kind: json!(kind), description: kind.description(), facts, warnings: Vec::new() }
    }
}

pub fn run(args: Args) -> Result<()> {
    let Inspection { kind, description, facts, warnings } = inspect(&args).in_file(&args.path)?;
    let warnings = Vec::from_iter(warnings.into_iter().map(super::flags::with_flags));
    let mut facts = if let Value::Object(facts) = facts { facts } else { Map::new() };
    facts.retain(|_, fact| !fact.is_null());
    if args.json {
        let mut report = Value::Object(facts);
        report["kind"] = kind;
        report["description"] = json!(description);
        report["warnings"] = json!(warnings);
        return emit(None, format!("{report:#}"));
    }
    let mut lines = vec![format!("{}: {description}", args.path.display())];
    let first = FIRST_SHOWN.iter().filter_map(|name| facts.get_key_value(*name));
    let others = facts.iter().filter(|(name, _)| !FIRST_SHOWN.contains(&name.as_str()));
    for (name, fact) in first.chain(others) {
        let items = fact.as_array().map_or(std::slice::from_ref(fact), Vec::as_slice);
        for (index, item) in items.iter().take(12).enumerate() {
            let name = if index == 0 { name.replace('_', " ") } else { String::new() };
            lines.push(format!("  {name:<18}{}", plain(item)));
        }
        if items.len() > 12 {
            lines.push(format!("  {:<18}and {} more", "", items.len() - 12));
        }
    }
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(warnings.is_empty().then(|| "No faults were found.".to_owned()));
    // Names and captions from files must not steer the terminal.
    let lines = lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}"));
    emit(None, Vec::from_iter(lines).join("\n"))
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name} {}", plain(value)));
            Vec::from_iter(fields).join(", ")
        }
        // They were 32-bit numbers, and 0.1 should not show as 0.10000000149.
        Value::Number(number) if number.is_f64() => {
            (number.as_f64().unwrap_or_default() as f32).to_string()
        }
        other => other.to_string(),
    }
}

fn inspect(args: &Args) -> Result<Inspection> {
    let (path, column) = (&*args.path, args.caption_column.as_deref());
    if !path.is_file() && Checkpoint::is_at(path) {
        return models(path);
    }
    if path.is_dir() {
        return data(args);
    }
    let source = Source::open(path)?;
    let (kind, bytes) = (recognise_source(&source)?, source.bytes()?);
    let facts = match kind {
        FileKind::Checkpoint | FileKind::TorchCheckpoint => model(path)?,
        _ if kind == FileKind::Results
            || column.is_none() && results::is_results(&source, None) =>
        {
            return results_file(&source, kind, column);
        }
        FileKind::Trace => {
            let trace: Trace = text::json(&text::decode(&bytes)?, "a trace of this version")?;
            json!({"version": trace.version, "beam": trace.beam, "lambda": trace.lambda})
        }
        FileKind::Pickle => match torch::read_infos(&bytes) {
            Ok(infos) => {
                json!({"tokens": infos.vocabulary.len(), "iteration": infos.iteration, "model": infos.options.get("caption_model")})
            }
            Err(error) => return Ok(unusable(kind, &error)),
        },
        FileKind::Safetensors | FileKind::CocoObjects | FileKind::Video => {
            return Ok(unusable(kind, &kind.instead_of("a checkpoint, features or captions")));
        }
        _ => {
            // JSON that is keyed by image is known only by reading it.
            let kind = if kind == FileKind::Json { FileKind::CaptionRecords } else { kind };
            let (kind, description) = match kind {
                FileKind::Text => (json!("caption-table"), "a table of captions"),
                _ => (json!(kind), kind.description()),
            };
            return Ok(Inspection { kind, description, ..data(args)? });
        }
    };
    Ok(Inspection::new(kind, facts))
}

/// A list of `image_id` and `caption`. With several captions for an image, it holds references.
fn results_file(source: &Source, kind: FileKind, column: Option<&str>) -> Result<Inspection> {
    let (kind, images, captions, warnings) = match results::read_column(&source.bytes()?, column) {
        Ok(read) => (FileKind::Results, read.entries.len(), read.entries.len(), read.warnings),
        Err(error) => {
            let read = captions::read(source, kind, column).map_err(|_| error)?;
            let count = read.images.iter().map(|image| image.references.len()).sum();
            (FileKind::CaptionRecords, read.images.len(), count, read.warnings)
        }
    };
    let facts = json!({"images": images, "captions": captions});
    Ok(Inspection { warnings, ..Inspection::new(kind, facts) })
}

fn unusable(kind: FileKind, error: &Error) -> Inspection {
    let warnings = vec![format!("Boustro has no use for it: {}", error.cause())];
    Inspection { warnings, ..Inspection::new(kind, Value::Null) }
}

/// A checkpoint's summary. It fails if no model can be built from the checkpoint.
fn model(path: &Path) -> Result<Value> {
    let checkpoint = Checkpoint::open(path)?;
    let summary = checkpoint.summary();
    checkpoint.into_model(&Device::Cpu).in_file(path).map(|_| summary)
}

/// A bundled model, the authors' folder, or a run folder.
fn models(path: &Path) -> Result<Inspection> {
    let mut inspection = Inspection::new(FileKind::Checkpoint, model(path)?);
    if [BEST, LAST].iter().any(|name| path.join(name).is_file()) {
        let last = model(&path.join(LAST));
        inspection.facts["resumable"] =
            last.as_ref().map_or(json!(false), |last| last["resumable"].clone());
        let warning = last.err().map(|error| format!("the run cannot be resumed: {error}"));
        inspection.warnings.extend(warning);
        (inspection.kind, inspection.description) = (json!("run"), "a training run");
    } else if path.is_dir() {
        inspection = Inspection::new(FileKind::TorchCheckpoint, inspection.facts);
    }
    Ok(inspection)
}

fn data(args: &Args) -> Result<Inspection> {
    let (path, all, caption_column) = (&*args.path, args.all, args.caption_column.clone());
    let paths = DataPaths { data: vec![path.to_owned()], caption_column, ..DataPaths::default() };
    let dataset = Dataset::open(&paths)?;
    let images = &dataset.catalog().images;
    let having = |has: fn(&ImageRecord) -> bool| {
        (0..images.len()).filter(|&index| has(&images[index])).collect::<Vec<_>>()
    };
    let (with_regions, with_photo) =
        (having(|image| image.has_regions), having(|image| image.photo.is_some()));
    // Bottom-up features have 36 regions.
    let features = dataset.region_count().unwrap_or(with_regions.len() * 36)
        * dataset.feature_width().unwrap_or(0);
    let regions_read = sample(&with_regions, all || features <= ALL_FEATURES);
    let photos_read = sample(&with_photo, all || with_photo.len() <= ALL_PHOTOS);

    let progress = progress_bar(regions_read.len() + photos_read.len(), "read");
    let (regions, in_regions) = examine(&regions_read, &progress, &|index, problems| {
        problems.read_regions(&dataset, index).map_or(0, |regions| regions.count())
    });
    let (_, in_photos) = examine(&photos_read, &progress, &|index, problems| {
        problems.check_photo(&dataset, index);
        0
    });
    progress.finish_and_clear();
    let problems = in_regions.merge(in_photos);
    if let ([fault], 1) = (&problems.faults[..], images.len()) {
        return Err(fault.clone());
    }

    let mut splits = BTreeMap::<_, usize>::new();
    for split in images.iter().filter_map(|image| image.split) {
        *splits.entry(split).or_default() += 1;
    }
    let if_any = |count: usize| (count > 0).then_some(count);
    let describe = |(file, kind): &(PathBuf, FileKind)| {
        let inner = file.strip_prefix(path).ok().filter(|inner| *inner != Path::new(""));
        format!("{} ({})", inner.unwrap_or(file).display(), kind.description())
    };
    let files = |files: &[(PathBuf, FileKind)]| {
        let lines = Vec::from_iter(files.iter().map(describe));
        Some(lines).filter(|lines| !lines.is_empty() && (path.is_dir() || lines.len() > 1))
    };
    let read_all_regions = regions_read.len() == with_regions.len();
    let is_sample = !read_all_regions || photos_read.len() < with_photo.len();
    let facts = json!({
        "images": images.len(),
        "captions": if_any(images.iter().map(|image| image.references.len()).sum()),
        "photos": if_any(with_photo.len()),
        "with_features": if_any(with_regions.len()),
        "regions": if read_all_regions { if_any(regions) } else { dataset.region_count() },
        "width": dataset.feature_width(),
        "extractor": dataset.extractor(),
        "splits": (!splits.is_empty()).then_some(splits),
        "used": files(&dataset.files().used),
        "ignored": files(&dataset.files().ignored),
        "sample": is_sample.then(|| format!("the features of {} images and {} photos were read; --all reads the rest", regions_read.len(), photos_read.len())),
    });
    let mut warnings = dataset.catalog().warnings.clone();
    problems.add_warnings(&mut warnings, false);
    Ok(Inspection { kind: json!("dataset"), description: "a data set", facts, warnings })
}

/// All, or some spread evenly from the last backwards, since a cut file is wrong at its end.
fn sample(indices: &[usize], all: bool) -> Vec<usize> {
    let step = if all { 1 } else { indices.len().div_ceil(SAMPLE) };
    indices.iter().copied().rev().step_by(step.max(1)).rev().collect()
}

/// Calls `read` on the images in parallel. Returns the sum of its results, and the problems it found.
fn examine(
    indices: &[usize],
    progress: &ProgressBar,
    read: &(dyn Fn(usize, &mut ReadProblems) -> usize + Sync),
) -> (usize, ReadProblems) {
    let each = indices.par_iter().map(|&index| {
        let mut problems = ReadProblems::default();
        progress.inc(1);
        (read(index, &mut problems), problems)
    });
    each.reduce(Default::default, |left, right| (left.0 + right.0, left.1.merge(right.1)))
}
