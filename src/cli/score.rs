//! `boustro score`: scores a results file against reference captions, or compares two.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use boustro_core::{
    Error, InFile, Result, Split,
    data::{Catalog, open_references},
    evaluate::{FEWEST_FOR_FREQUENCIES, Matched, match_results, scorer_for, whole_splits},
    files::Bytes,
    formats,
    metrics::{Interval, Scores},
    outputs::{Inputs, OutputKind},
    text::{characters, counted},
};
use serde_json::{Value, json};

use super::{
    flags::one_of,
    java::{JavaScores, JavaTools},
    output::{emit, warn},
};

/// Score a results file against reference captions, as pycocoevalcap does.
#[derive(clap::Args)]
pub struct Args {
    /// One caption for each image: in COCO's result format, or any layout of references.
    #[arg(value_name = "RESULTS")]
    results: PathBuf,
    /// The reference captions.
    #[arg(long, value_name = "FILE")]
    captions: PathBuf,
    /// The column or key of the reference captions, where several could be.
    #[arg(long, value_name = "NAME")]
    caption_column: Option<String>,
    /// The column or key of the results. It also holds for --against, if that file has it.
    #[arg(long, value_name = "NAME")]
    results_column: Option<String>,
    /// Score only the images of this split.
    #[arg(long, value_parser = one_of::<Split>())]
    split: Option<Split>,
    /// Count each Chinese, Japanese or Thai character as a word.
    #[arg(long)]
    by_characters: bool,
    /// Another results file for the same images: adds the gains over it, with 95% intervals.
    #[arg(long, value_name = "RESULTS")]
    against: Option<PathBuf>,
    /// Which images CIDEr counts n-grams over [default: scored, but split for under 10 images].
    #[arg(long, value_enum)]
    frequencies: Option<Frequencies>,
    /// Print one JSON object, on pycocoevalcap's scale.
    #[arg(long)]
    json: bool,
    /// Add each image's scores to the JSON.
    #[arg(long, requires = "json")]
    details: bool,
    /// Write the scores here instead of to standard output.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    java: JavaTools,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Frequencies {
    /// The images that have a result, as in pycocoevalcap.
    Scored,
    /// All images in the splits of those.
    Split,
}

pub fn run(args: Args) -> Result<()> {
    args.java.check()?;
    let mut references = open_references(&args.captions, args.caption_column.clone())?;
    if args.by_characters {
        references.split_into_characters()?;
    }
    let named = [&args.results].into_iter().chain(&args.against).chain(args.java.jars());
    let inputs = Inputs::default().files(named).dataset(&references);
    args.out.iter().try_for_each(|out| inputs.check_file(out, OutputKind::Scores))?;
    let catalog = references.catalog();
    // Without any reference, a file that could not be read is the reason.
    if let Some(fault) = references.files().skipped.last()
        && catalog.images.iter().all(|image| image.references.is_empty())
    {
        return Err(fault.clone());
    }
    catalog.warnings.iter().for_each(warn);
    let Matched { captions: results, left_out, .. } = read_results(&args.results, catalog, &args)?;
    let images: Vec<_> = results.iter().map(|(image, _)| *image).collect();
    let corpus = corpus(catalog, &images, args.frequencies);
    let scorer = scorer_for(catalog, &corpus);
    let position = |image: usize| corpus.partition_point(|&other| other < image);
    let candidates = results.iter().map(|(image, text)| (position(*image), text.as_str()));
    let (overall, each) = scorer.score(&Vec::from_iter(candidates));
    let gain = args.against.as_ref().map(|path| -> Result<_> {
        let rival =
            in_order_of(&results, read_results(path, catalog, &args)?.captions).in_file(path)?;
        let pairs = results.iter().zip(&rival).map(|((image, ours), (_, theirs))| {
            (position(*image), [theirs.as_str(), ours.as_str()])
        });
        Ok(scorer.gains(&pairs.collect::<Vec<_>>()))
    });
    if gain.is_some() && results.len() < Interval::FEWEST_IMAGES {
        warn(format!(
            "with fewer than {} images the intervals are too narrow, and show no winner",
            Interval::FEWEST_IMAGES
        ));
    }
    let gains = Scores::HEADLINES.into_iter().zip(gain.transpose()?.into_iter().flatten());
    let texts = results.iter().map(|(image, text)| (text.as_str(), catalog.images[*image].texts()));
    let java = args.java.score(texts);

    if !args.json {
        let mut text = format!("{}\n{}", counted(results.len(), "image"), table(&overall, &java));
        for ((_, name), Interval { mean, low, high }) in gains {
            let [mean, low, high] = [mean, low, high].map(|value| 100.0 * value);
            text += &format!("\n{:<12}{mean:>+6.1}", format!("{name} gain"));
            if results.len() >= Interval::FEWEST_IMAGES {
                text += &format!(" (95% interval {low:+.1} to {high:+.1})");
            }
        }
        return emit(args.out.as_deref(), text).and(java.status());
    }
    let counts =
        json!({ "images": results.len(), "left_out": left_out.total(), "split": args.split });
    let mut report = with_scores(counts, &overall, &java);
    for ((key, _), gain) in gains {
        report[format!("{key}_gain")] = json!(gain);
    }
    if args.details {
        let entry = |((id, (_, caption)), scores)| {
            let entry = json!({ "image_id": id, "caption": caption });
            with_scores(entry, scores, &JavaScores::default())
        };
        let named = catalog.result_ids(&images).into_iter().zip(results);
        report["results"] = named.zip(&each).map(entry).collect();
    }
    emit(args.out.as_deref(), report).and(java.status())
}

/// Reads a results file, pairs it with the references, and says what it leaves out.
fn read_results(path: &Path, catalog: &Catalog, args: &Args) -> Result<Matched> {
    let bytes = Bytes::open(path)?;
    let results = match formats::results::read_column(&bytes, args.results_column.as_deref()) {
        Err(error) if path != args.results => formats::results::read(&bytes).or(Err(error)),
        results => results,
    };
    let results = results.in_file(path)?;
    let mut matched = match_results(catalog, &results, args.split).in_file(path)?;
    for note in matched.notes.iter().chain(&matched.left_out.describe()) {
        warn(format!("{}: {note}", path.display()));
    }
    if args.by_characters {
        matched.captions.iter_mut().for_each(|(_, text)| *text = characters::split(text));
    }
    Ok(matched)
}

/// The rival's captions for the images that are scored.
fn in_order_of(
    ours: &[(usize, String)],
    rival: Vec<(usize, String)>,
) -> Result<Vec<(usize, String)>> {
    let mut rival: HashMap<_, _> = rival.into_iter().collect();
    let paired: Vec<_> = ours.iter().filter_map(|(image, _)| rival.remove_entry(image)).collect();
    if paired.len() < ours.len() {
        let (lacking, all) = (ours.len() - paired.len(), ours.len());
        let cause = format!("it lacks {lacking} of the {all} images that are scored");
        return Err(Error::new(cause, "Caption the same images with both systems"));
    }
    Ok(paired)
}

/// The images that CIDEr counts n-grams over, in order.
fn corpus(catalog: &Catalog, scored: &[usize], chosen: Option<Frequencies>) -> Vec<usize> {
    let is_few = scored.len() < FEWEST_FOR_FREQUENCIES;
    let usual = if is_few { Frequencies::Split } else { Frequencies::Scored };
    if chosen.unwrap_or(usual) == Frequencies::Scored {
        return scored.to_vec();
    }
    let corpus = whole_splits(catalog, scored);
    if chosen.is_none() && corpus.len() > scored.len() {
        warn(format!(
            "with so few results, CIDEr counts n-grams over all {} images of their split; \
             --frequencies scored gives pycocoevalcap's figure",
            corpus.len()
        ));
    }
    corpus
}

/// Each score with pycocoevalcap's name for it, and the papers'.
fn named(scores: &Scores) -> [(&'static str, &'static str, f64); 6] {
    [
        ("Bleu_1", "BLEU-1", scores.bleu[0]),
        ("Bleu_2", "BLEU-2", scores.bleu[1]),
        ("Bleu_3", "BLEU-3", scores.bleu[2]),
        ("Bleu_4", "BLEU-4", scores.bleu[3]),
        ("ROUGE_L", "ROUGE-L", scores.rouge_l),
        ("CIDEr", "CIDEr", scores.cider),
    ]
}

/// Adds the scores to a JSON object, and under `errors` the Java tools that failed.
pub fn with_scores(mut object: Value, scores: &Scores, java: &JavaScores) -> Value {
    for (key, score) in named(scores).map(|(key, _, score)| (key, score)).iter().chain(&java.scores)
    {
        object[key] = (*score).into();
    }
    for (tool, error) in &java.failures {
        object["errors"][tool] = error.cause().into();
    }
    object
}

/// The scores on the papers' scale.
pub fn table(scores: &Scores, java: &JavaScores) -> String {
    let ours = named(scores).map(|(_, name, score)| (name, score));
    let all = ours.iter().chain(&java.scores);
    let lines = all.map(|(name, score)| format!("{name:<12}{:>6.1}", 100.0 * score));
    lines.collect::<Vec<_>>().join("\n")
}
