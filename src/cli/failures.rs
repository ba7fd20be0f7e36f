//! `boustro failures`: a system's captions from the worst on, each with its symptoms.

use std::path::{Path, PathBuf};

use boustro_core::{
    Captioner, Dataset, DecodeOptions, Error, ImageId, InFile, Result, Split,
    checkpoint::DEFAULT_MODEL,
    decode::{Searches, open_model},
    evaluate::{
        CatalogScorer,
        failures::{
            Arrangement, CIDER_BINS, ExaminedImage, FailureSummary, Filter, Order, Written,
            captions_in, table,
        },
        images_in, images_per_batch,
        invented::KnownObjects,
        symptoms::{Symptoms, examine},
    },
    extract::ExtractorKind,
    files::Bytes,
    formats::{
        results,
        table::{Cell, Table, TableFormat},
    },
    outputs::{Inputs, OutputKind},
    process::terminal::note,
    text::counted,
};
use serde_json::{Value, json};

use super::{
    evaluate::warn_if_trained_on,
    flags::one_of,
    get::obtain_model,
    options::{ComputeOptions, DataOptions},
    output::{emit, progress_bar, short, warn},
    regions::RegionSource,
};

const IMAGES_PER_BATCH: usize = 16;
/// How many images are printed where there is no `--out`.
const SHOWN: usize = 20;

/// Find a model's or a results file's worst captions, and count the objects that it invents.
/// Without DATA, on the bundled photos.
#[derive(clap::Args)]
pub struct Args {
    /// A bundled name, a pretrained model such as smolvlm-256m, a checkpoint, a run folder or the authors' .pth.
    #[arg(long, value_name = "MODEL", default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// Captions from any system, in place of a model.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "beam", "lambda"])]
    results: Option<PathBuf>,
    /// The column or key of the results, where several could be.
    #[arg(long, value_name = "NAME", requires = "results")]
    results_column: Option<String>,
    /// Only the images of this split.
    #[arg(long, value_parser = one_of::<Split>())]
    split: Option<Split>,
    /// Hypotheses for each flow [default: 2; 5 for FutureCap].
    #[arg(long, value_name = "K")]
    beam: Option<usize>,
    /// How strongly each flow reads the other [default: the model's].
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    lambda: Option<f32>,
    /// The instruction for a pretrained captioner [default: the model's].
    #[arg(long, value_name = "TEXT", conflicts_with = "results")]
    prompt: Option<String>,
    /// What counts as worst.
    #[arg(long, value_parser = one_of::<Order>(), default_value = "cider")]
    sort: Order,
    /// Only the captions with all these symptoms.
    #[arg(long, value_parser = one_of::<Filter>(), value_name = "SYMPTOM", value_delimiter = ',')]
    only: Vec<Filter>,
    /// Write the whole list to a .csv or a .json file.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the overall figures and the whole list as JSON, on pycocoevalcap's scale.
    #[arg(long)]
    json: bool,
    /// A folder with the photo extractor's weights, instead of downloading them.
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    #[command(flatten)]
    paths: DataOptions,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub fn run(args: Args) -> Result<()> {
    let writes_csv = args.out.as_deref().map(is_csv).transpose()?;
    if args.results.is_some()
        && (args.sort.needs_search() || args.only.iter().any(|it| it.needs_search()))
    {
        let cause = "a results file has no flows, probabilities or λ to sort or filter by";
        let remedy = "Use the score, invented objects, bad endings or repetition";
        return Err(Error::new(cause, remedy));
    }
    let dataset = args.paths.open_or_bundled()?;
    let catalog = dataset.catalog();
    let inputs = Inputs::default().dataset(&dataset).model(&args.model).files(&args.results);
    args.out.iter().try_for_each(|out| inputs.check_file(out, OutputKind::Captions))?;
    catalog.warnings.iter().for_each(warn);

    let examined = args.examine(&dataset)?;
    let summary = FailureSummary::of(&examined);
    let arrangement =
        Arrangement { order: Some(args.sort), filters: args.only.clone(), is_reversed: false };
    let listed = arrangement.apply(examined.iter().collect());
    let ids = catalog.result_ids(&Vec::from_iter(listed.iter().map(|row| row.image)));
    let rows =
        || ids.iter().zip(&listed).map(|(&id, &row)| (id, catalog.images[row.image].split, row));
    let entries = || rows().map(entry).collect::<Value>();
    match writes_csv {
        Some(true) => emit(args.out.as_deref(), table(rows()).write(TableFormat::Csv).trim_end())?,
        Some(false) => emit(args.out.as_deref(), entries())?,
        None => {}
    }
    if args.json {
        let report = json!({
            "images": examined.len(),
            "CIDEr": summary.cider,
            "CIDEr_histogram": summary.cider_histogram,
            "CHAIRs": summary.chair.as_ref().map(|chair| chair.sentences),
            "CHAIRi": summary.chair.as_ref().map(|chair| chair.instances),
            "objects_judged_by": summary.chair.as_ref().map(|chair| &chair.judged_by),
            "results": entries(),
        });
        return emit(None, report);
    }
    let mut text = overview(&summary, examined.len());
    if args.out.is_none() {
        let cells = rows().take(SHOWN).map(|(id, _, row)| {
            let score = Cell::number(row.cider.map(|cider| 100.0 * cider), 0);
            let loser = row.search.as_ref().and_then(|it| it.loser.as_ref());
            let caption = match loser.filter(|_| args.sort == Order::Disagreement) {
                Some(loser) => format!("{} / {loser}", row.caption),
                None => row.caption.clone(),
            };
            vec![Cell::text(id), score, Cell::Text(row.invented().join(", ")), Cell::Text(caption)]
        });
        let worst = Table::new(["image", "CIDEr", "invented", "caption"], cells.collect());
        text += &format!("\n\n{}", worst.aligned());
    }
    emit(None, text)?;
    if args.out.is_none() && listed.len() > SHOWN {
        note!("These are the first {SHOWN} of {}. --out writes them all.", listed.len());
    }
    Ok(())
}

fn is_csv(out: &Path) -> Result<bool> {
    match out.extension().and_then(|it| it.to_str()).map(str::to_ascii_lowercase).as_deref() {
        Some("csv") => Ok(true),
        Some("json") => Ok(false),
        _ => {
            let cause = "the name does not say which format to write";
            Err(Error::new(cause, "End it in .csv or .json").in_file(out))
        }
    }
}

impl Args {
    fn examine(&self, dataset: &Dataset) -> Result<Vec<ExaminedImage>> {
        let (catalog, objects) = (dataset.catalog(), KnownObjects::of(dataset));
        objects.warnings.iter().for_each(warn);
        let images = images_in(catalog, self.split);
        if let Some(split) = self.split.filter(|_| images.is_empty()) {
            let remedy = "Choose another --split, or leave it out";
            return Err(Error::new(format!("{} has no {split} images", catalog.name), remedy));
        }
        let mut rows = Vec::new();
        let mut add = |image, regions: Option<&_>, written: Written| {
            let check = objects.check(catalog, image, regions, written.caption());
            rows.push(ExaminedImage::new(image, written, None, check));
        };
        let devices = self.compute.apply()?;
        if let Some(path) = &self.results {
            let file = results::read_column(&Bytes::open(path)?, self.results_column.as_deref())
                .in_file(path)?;
            let (captions, notes) = captions_in(catalog, &file, self.split).in_file(path)?;
            notes.iter().for_each(|note| warn(format!("{}: {note}", path.display())));
            if captions.is_empty() {
                let cause =
                    format!("none of its images is among the chosen ones of {}", catalog.name);
                return Err(
                    Error::new(cause, "Name its own data, or another --split").in_file(path)
                );
            }
            // The photos' detections count here as they do for a model's captions.
            let (kind, folder) = (ExtractorKind::DetrSiglip, self.extractor.as_deref());
            let mut source = Some(RegionSource::unchecked(dataset, kind, folder));
            let bar = progress_bar(captions.len(), "images");
            for (image, text) in captions {
                let wanted = source.as_mut().filter(|_| !objects.is_annotated(image));
                let regions = wanted.map(|it| it.regions(image, &bar)).transpose().unwrap_or_else(|error| {
                    bar.suspend(|| warn(format!("the detector's labels are left out, so more objects count as invented: {error}")));
                    source = None;
                    None
                });
                add(image, regions.and_then(Result::ok).as_ref(), Written::Text(text));
                bar.inc(1);
            }
            bar.finish_and_clear();
        } else {
            let captioner =
                Captioner::from(open_model(Searches::Batch, obtain_model(&self.model)?, devices)?);
            let usual = DecodeOptions::for_model(captioner.card());
            let options = DecodeOptions {
                beam: self.beam.unwrap_or(usual.beam),
                lambda: self.lambda,
                prompt: self.prompt.clone(),
                ..usual
            };
            options.validate()?;
            warn_if_trained_on(catalog, &captioner, &images);
            let mut source =
                RegionSource::new(dataset, &captioner, self.extractor.as_deref(), &images)?;
            let (bar, mut faults) = (progress_bar(images.len(), "images"), Vec::new());
            let size = images_per_batch(captioner.card(), options.beam, IMAGES_PER_BATCH);
            for batch in images.chunks(size) {
                let (mut readable, mut regions) = (Vec::new(), Vec::new());
                for &image in batch {
                    match source.regions(image, &bar)? {
                        Ok(found) => {
                            readable.push(image);
                            regions.push(found);
                        }
                        Err(fault) => faults.push(fault),
                    }
                }
                let symptoms = examine(&captioner, &regions, &options)?;
                for ((image, regions), symptoms) in readable.into_iter().zip(&regions).zip(symptoms)
                {
                    // A tower detects nothing, but the data may have a detector's labels.
                    let is_tower = ExtractorKind::of(captioner.card()).is_tower();
                    let stored = is_tower.then(|| dataset.regions(image).ok()).flatten();
                    add(image, stored.as_ref().or(Some(regions)), Written::Search(symptoms));
                }
                bar.inc(batch.len() as u64);
            }
            bar.finish_and_clear();
            match &faults[..] {
                [] => {}
                [first, ..] if faults.len() == images.len() => return Err(first.clone()),
                [first, ..] => warn(format!(
                    "{} could not be read, the first because of {first}",
                    counted(faults.len(), "image")
                )),
            }
        }
        let scorer = CatalogScorer::new(catalog, rows.iter().map(|row| row.image).collect());
        for row in &mut rows {
            row.cider = scorer.cider(row.image, &row.caption);
        }
        Ok(rows)
    }
}

fn overview(summary: &FailureSummary, count: usize) -> String {
    let mut lines = vec![counted(count, "image")];
    lines.extend(summary.chair.as_ref().map(|chair| chair.describe()));
    if let Some(cider) = summary.cider {
        lines.push(format!("CIDEr {:.1}, distributed as:", 100.0 * cider));
        let counts =
            [Cell::text("images")].into_iter().chain(summary.cider_histogram.map(Cell::count));
        lines.push(
            Table::new(["from"].into_iter().chain(CIDER_BINS), vec![counts.collect()]).aligned(),
        );
    }
    lines.join("\n")
}

/// One entry of COCO's result format, with the symptoms added.
fn entry((id, split, row): (&ImageId, Option<Split>, &ExaminedImage)) -> Value {
    let search = row.search.as_ref();
    let share = |of: fn(&Symptoms) -> f32| search.and_then(|it| short(of(it)));
    json!({
        "image_id": id,
        "split": split,
        "caption": row.caption,
        "CIDEr": row.cider,
        "invented_objects": row.objects.as_ref().map(|check| &check.invented),
        "bad_ending": row.has_bad_ending,
        "repetition": short(row.repetition),
        "winner": search.map(|it| it.winner),
        "other_finalist": search.and_then(|it| it.loser.as_ref()),
        "disagreement": share(|it| it.disagreement),
        "confidence": share(|it| it.confidence),
        "lambda_sensitivity": share(|it| it.sensitivity),
    })
}
