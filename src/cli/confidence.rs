//! `boustro confidence`: FutureCap's word probabilities for one sentence, or their statistics over
//! a split.

use std::path::PathBuf;

use boustro_core::{
    Captioner, Dataset, DecodeOptions, Error, ImageId, InFile, Named, Regions, Result, Split,
    checkpoint::FUTURECAP,
    confidence::{BIN_NAMES, DEFAULT_THRESHOLD, Masking, Pilot, SentenceConfidence, Strategy},
    decode::{Searches, open_model},
    evaluate::{images_in, images_per_batch},
};
use boustro_ops::on_worker;
use serde_json::{Value, json};

use super::{
    flags::one_of,
    get::obtain_model,
    options::{ComputeOptions, DataOptions},
    output::{emit, progress_bar, short, warn},
    regions::RegionSource,
};

/// Show which words FutureCap doubts, and what its teacher makes of them.
#[derive(clap::Args)]
pub struct Args {
    /// The image, by id or file name. It may be left out if DATA is one image.
    #[arg(long, value_name = "ID")]
    image: Option<String>,
    /// A FutureCap model or a pretrained one; with --split, any model.
    #[arg(long, value_name = "MODEL", default_value = FUTURECAP)]
    model: PathBuf,
    /// The sentence to read [default: the model's own caption].
    #[arg(long)]
    text: Option<String>,
    /// The instruction for a pretrained captioner [default: the model's].
    #[arg(long, value_name = "TEXT", conflicts_with = "split")]
    prompt: Option<String>,
    /// Words with at most this probability are masked.
    #[arg(long, value_name = "E", default_value_t = DEFAULT_THRESHOLD, allow_negative_numbers = true)]
    epsilon: f32,
    /// How the masked words are chosen.
    #[arg(long, value_parser = one_of::<Strategy>(), default_value = Strategy::default().spelling())]
    strategy: Strategy,
    /// Instead of one sentence, gather statistics over this split's references.
    #[arg(long, value_parser = one_of::<Split>(), conflicts_with_all = ["image", "text", "strategy"])]
    split: Option<Split>,
    /// Print one JSON object.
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
    let devices = args.compute.apply()?;
    Error::unless_within("ε", args.epsilon, 0.0..=1.0)?;
    let captioner =
        Captioner::from(open_model(Searches::One, obtain_model(&args.model)?, devices)?);
    let dataset = args.paths.open_or_bundled()?;
    dataset.catalog().warnings.iter().for_each(warn);
    match args.split {
        Some(split) => report_split(&args, &captioner, &dataset, split),
        None => read(&args, &captioner, &dataset),
    }
}

fn read(args: &Args, captioner: &Captioner, dataset: &Dataset) -> Result<()> {
    let is_pretrained = captioner.card().pretrained.is_some();
    if !is_pretrained {
        captioner.model().check_teacher().in_file(&args.model)?;
    }
    let image = match &args.image {
        Some(id) => dataset.catalog().find(&ImageId::from_untyped(id))?,
        None if dataset.len() == 1 => 0,
        None => {
            let remedy = "Name one with --image, or a split with --split";
            return Err(Error::new("no image was chosen", remedy));
        }
    };
    let mut source = RegionSource::new(dataset, captioner, args.extractor.as_deref(), &[image])?;
    let regions = source.regions(image, &indicatif::ProgressBar::hidden())??;
    let options =
        DecodeOptions { prompt: args.prompt.clone(), ..DecodeOptions::for_model(captioner.card()) };
    let text = match &args.text {
        Some(text) => text.clone(),
        None => captioner.caption(&regions, &options)?.text,
    };
    if is_pretrained {
        return read_without_teacher(args, captioner, regions, &options, &text);
    }
    let masking =
        Masking { strategy: args.strategy, threshold: args.epsilon, overrides: Vec::new() };
    let reading = SentenceConfidence::new(captioner.model(), &regions, &text, &masking)?;
    reading.note_on_unknown_words().into_iter().for_each(warn);

    if args.json {
        let words = reading.words.iter().map(|word| json!({
            "word": word.text,
            "probability": short(word.student.probability),
            "masked": word.teacher.is_some(),
            "teacher_probability": word.teacher.as_ref().map(|(teacher, _)| short(teacher.probability)),
        }));
        return emit(None, json!({ "words": words.collect::<Vec<_>>() }));
    }
    let mut table =
        format!("{:<16}{:>8}{:>9}{:>7}  teacher's choice", "word", "student", "teacher", "KL");
    for word in &reading.words {
        table += &format!("\n{:<16}{:>8.3}", word.text, word.student.probability);
        if let Some((teacher, divergence)) = &word.teacher {
            let choice = &teacher.top_words[0].0;
            table += &format!("{:>9.3}{divergence:>7.2}  {choice}", teacher.probability);
        }
    }
    emit(None, table)
}

/// A pretrained model has no teacher. For a masked word, its candidates are ranked by how likely they
/// make the rest of the sentence.
fn read_without_teacher(
    args: &Args,
    captioner: &Captioner,
    regions: Regions,
    options: &DecodeOptions,
    text: &str,
) -> Result<()> {
    if args.strategy != Strategy::Threshold {
        return Err(Error::new("--strategy is for FutureCap", "Choose the words with --epsilon"));
    }
    let encoded = captioner.encode(&[regions])?;
    let words = Vec::from_iter(text.split_whitespace().map(str::to_owned));
    let probabilities = captioner.confidence(&encoded, options, &words)?;
    let mut table =
        format!("{:<16}{:>12}  best for the rest of the sentence", "word", "probability");
    let mut entries = Vec::new();
    for (index, (word, probability)) in words.iter().zip(probabilities).enumerate() {
        let is_masked = probability <= args.epsilon;
        let candidates = is_masked.then(|| captioner.masked_word(&encoded, options, text, index));
        let candidates = candidates.transpose()?.unwrap_or_default();
        let best = Vec::from_iter(candidates.iter().take(3).map(|it| it.word.as_str())).join(", ");
        table += format!("\n{word:<16}{probability:>12.3}  {best}").trim_end();
        let candidates = Vec::from_iter(candidates.iter().map(|it| {
            json!({ "word": it.word, "probability": short(it.from_left), "rest_logp": short(it.rest) })
        }));
        entries.push(json!({
            "word": word,
            "probability": short(probability),
            "masked": is_masked,
            "candidates": candidates,
        }));
    }
    if args.json { emit(None, json!({ "words": entries })) } else { emit(None, table) }
}

fn report_split(args: &Args, captioner: &Captioner, dataset: &Dataset, split: Split) -> Result<()> {
    let catalog = dataset.catalog();
    let mut images = images_in(catalog, Some(split));
    images.retain(|&image| !catalog.images[image].references.is_empty());
    if images.is_empty() {
        let cause = format!("{} has no {split} images with captions", catalog.name);
        return Err(Error::new(cause, "Choose another --split; `boustro inspect` lists them"));
    }
    let mut source = RegionSource::new(dataset, captioner, args.extractor.as_deref(), &images)?;
    let (mut pilot, bar) =
        (Pilot::new(captioner.card(), args.epsilon), progress_bar(images.len(), "images"));
    for batch in images.chunks(images_per_batch(captioner.card(), 5, 16)) {
        let regions =
            batch.iter().map(|&image| source.regions(image, &bar)?).collect::<Result<Vec<_>>>()?;
        let references: Vec<_> =
            batch.iter().map(|&image| &catalog.images[image].references[..]).collect();
        on_worker(|| pilot.add(captioner.model(), &regions, &references))?;
        bar.inc(batch.len() as u64);
    }
    bar.finish_and_clear();

    let [student, teacher] = pilot.masked.map(|mean| mean.value());
    if args.json {
        let flows = pilot.flows.iter().map(|flow| {
            json!({ "direction": flow.direction, "shares": flow.shares(), "by_position": flow.by_position.map(|mean| mean.value()) })
        });
        let masked = json!({ "words": pilot.masked[0].count, "probability": student, "teacher_probability": teacher });
        let flows = Value::from_iter(flows);
        return emit(None, json!({ "images": images.len(), "flows": flows, "masked": masked }));
    }
    let mut text = format!("{} {split} images of {}", images.len(), catalog.name);
    text += "\n\nShare of tokens, by probability\n   ";
    text.extend(BIN_NAMES.map(|name| format!("{name:>9}")));
    for flow in &pilot.flows {
        let shares = flow.shares().map(|share| format!("{:>8.1}%", 100.0 * share));
        text += &format!("\n{}{}", flow.direction, shares.concat());
    }
    text += "\n\nMean probability, by tenth of the sentence";
    for flow in &pilot.flows {
        let means = flow
            .by_position
            .map(|mean| mean.value().map_or(format!("{:>6}", "-"), |mean| format!("{mean:>6.2}")));
        text += &format!("\n{}{}", flow.direction, means.concat());
    }
    if let Some((student, teacher)) = student.zip(teacher) {
        let count = pilot.masked[0].count;
        text += &format!(
            "\n\nMean probability of the {count} masked words: student {student:.3}, teacher {teacher:.3}"
        );
    }
    emit(None, text)
}
