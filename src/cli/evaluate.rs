//! `boustro evaluate`: captions a split and scores the captions against its references.

use boustro_core::{
    Caption, Captioner, Dataset, Direction, Error, Result, Trace,
    data::Catalog,
    decode::Searches,
    evaluate::{Interaction, Pointing, scorer_for},
    extract::ExtractorKind,
    metrics::{Scorer, Scores},
    outputs::{Inputs, OutputKind},
    text::{characters, counted, endings},
};
use serde_json::{Value, json};

use super::{
    captioning::CaptionOptions,
    java::{JavaScores, JavaTools},
    options::DataOptions,
    output::{emit, warn},
    score::{table, with_scores},
};

/// Caption a split and score the captions.
#[derive(clap::Args)]
#[group(id = "evaluation")]
pub struct Args {
    /// Print JSON, on pycocoevalcap's scale.
    #[arg(long)]
    pub json: bool,
    /// Count each Chinese, Japanese or Thai character as a word.
    #[arg(long)]
    by_characters: bool,
    #[command(flatten)]
    paths: DataOptions,
    #[command(flatten)]
    pub options: CaptionOptions,
    #[command(flatten)]
    java: JavaTools,
}

pub fn run(args: Args) -> Result<()> {
    let evaluation = Evaluation::prepare(args)?;
    let outcome = evaluation.run(true)?;
    let out = evaluation.args.options.out.as_deref();
    if evaluation.args.json {
        return emit(out, evaluation.report(&outcome)).and(outcome.java.status());
    }
    let mut text =
        format!("{}\n{}", evaluation.heading(&outcome), table(&outcome.overall, &outcome.java));
    text += &format!("\n{:<12}{:>6.1}%", "bad endings", 100.0 * outcome.bad_ending_rate());
    if let [Some(points), things] = evaluation.pointing(&outcome) {
        let things = things.map_or(String::new(), |share| format!("; {share:.2} without people"));
        let layer = evaluation.captioner.card().attention_layer() + 1;
        text += &format!("\n{:<12}{points:>6.2} (layer {layer}{things})", "pointing");
    }
    if let Some(interaction) = &outcome.interaction {
        if let Some(share) = interaction.following() {
            let (percent, count) = (100.0 * share, interaction.pinned);
            text +=
                &format!("\n{:<12}{percent:>6.1}% (of {})", "L2R follows", counted(count, "image"));
        }
        text += &format!("\n{:<12}{:>6.1}%", "flows agree", 100.0 * interaction.agreement());
    }
    emit(out, text).and(outcome.java.status())
}

/// The models, and the images with references that they are judged on.
pub struct Evaluation {
    pub args: Args,
    pub captioner: Captioner,
    dataset: Dataset,
    images: Vec<usize>,
    /// Images of the split that are left out for having no reference caption.
    without_references: usize,
    /// Its document frequencies are the whole split's, also for a shard.
    scorer: Scorer,
}

/// The captions and scores of one run of an [`Evaluation`].
pub struct Outcome {
    images: Vec<usize>,
    captions: Vec<Caption>,
    each: Vec<Scores>,
    pub overall: Scores,
    pub java: JavaScores,
    /// Images that could not be read.
    skipped: usize,
    pointing: Pointing,
    interaction: Option<Interaction>,
}

impl Outcome {
    fn share(&self, counts: impl Fn(&Caption) -> bool) -> f64 {
        self.captions.iter().filter(|caption| counts(caption)).count() as f64
            / self.captions.len() as f64
    }

    pub fn bad_ending_rate(&self) -> f64 {
        self.share(|caption| endings::is_bad(&caption.text))
    }

    pub fn wins(&self, direction: Direction) -> f64 {
        self.share(|caption| caption.winner().direction == direction)
    }
}

/// How many of `images` any of the models was trained on.
fn trained_on(catalog: &Catalog, captioner: &Captioner, images: &[usize]) -> usize {
    let keys = Vec::from_iter(captioner.cards().map(|card| &card.training_images[..]));
    catalog.count_trained_on(images, &keys)
}

pub fn warn_if_trained_on(catalog: &Catalog, captioner: &Captioner, images: &[usize]) {
    let (seen, count) = (trained_on(catalog, captioner, images), images.len());
    if seen > 0 {
        warn(format!(
            "the model was trained on {seen} of these {count} images, so the scores flatter it"
        ));
    }
}

impl Evaluation {
    pub fn prepare(args: Args) -> Result<Self> {
        args.java.check()?;
        args.options.compute.apply()?;
        let captioner = args.options.open_captioner(Searches::Batch)?;
        let mut dataset = Dataset::open(&args.paths.required()?)?;
        let jars = Inputs::default().files(args.java.jars());
        args.options.check_outputs(OutputKind::Scores, &dataset, jars)?;
        if args.by_characters {
            dataset.split_into_characters()?;
        }
        let catalog = dataset.catalog();
        let mut images = args.options.images(&dataset)?;
        let chosen = images.len();
        images.retain(|&index| !catalog.images[index].references.is_empty());
        let without_references = chosen - images.len();
        if images.is_empty() {
            let cause =
                format!("none of the chosen images of {} has a reference caption", catalog.name);
            return Err(Error::new(cause, "Name the references with --captions"));
        }
        if without_references > 0 {
            let count = counted(without_references, "image");
            warn(format!("left out, with no reference caption: {count}"));
        }
        if images.len() == 1 {
            warn(
                "CIDEr weighs words by their rarity among the images, so it is 0 for a single image",
            );
        }
        let scorer = scorer_for(catalog, &images);
        warn_if_trained_on(catalog, &captioner, &images);
        Ok(Self { args, captioner, dataset, images, without_references, scorer })
    }

    /// Captions the images and scores the captions.
    pub fn run(&self, with_pointing: bool) -> Result<Outcome> {
        let (mut images, mut captions, mut pointing) =
            (Vec::new(), Vec::new(), Pointing::default());
        let mut receive = |index, trace: Trace| {
            if with_pointing {
                pointing.add(&trace);
            }
            images.push(index);
            captions.push(trace.caption);
        };
        let (options, captioner, dataset) = (&self.args.options, &self.captioner, &self.dataset);
        let skipped =
            options.caption_each(captioner, dataset, &self.images, with_pointing, &mut receive)?;
        if captions.is_empty() {
            return Err(Error::new("this shard has no image", "Use fewer shards"));
        }
        let as_scored = |caption: &Caption| match self.args.by_characters {
            true => characters::split(&caption.text),
            false => caption.text.clone(),
        };
        let scored: Vec<_> = captions.iter().map(as_scored).collect();
        let texts = || images.iter().zip(scored.iter().map(String::as_str));
        let candidates =
            texts().map(|(index, text)| (self.images.partition_point(|other| other < index), text));
        let (overall, each) = self.scorer.score(&candidates.collect::<Vec<_>>());
        let references = |index: usize| dataset.catalog().images[index].texts();
        let java = self.args.java.score(texts().map(|(&index, text)| (text, references(index))));
        let interaction = if with_pointing {
            options.interaction(captioner, dataset, &images, &captions)?
        } else {
            None
        };
        Ok(Outcome { images, captions, each, overall, java, skipped, pointing, interaction })
    }

    fn beam(&self) -> usize {
        self.args.options.decoding(&self.captioner).slots()
    }

    pub fn heading(&self, outcome: &Outcome) -> String {
        let split = self.args.options.split.map_or(String::new(), |split| format!("{split} "));
        format!(
            "{} of {}, beam {}, {}",
            counted(outcome.images.len(), &format!("{split}image")),
            self.dataset.catalog().name,
            self.beam(),
            ExtractorKind::of(self.captioner.card()).describe(&self.dataset)
        )
    }

    /// In the model's default layer: with the words for people, and without.
    fn pointing(&self, outcome: &Outcome) -> [Option<f64>; 2] {
        let Some(scores) = outcome.pointing.scores() else { return [None; 2] };
        [scores.by_layer, scores.by_layer_without_person]
            .map(|shares| shares.get(self.captioner.card().attention_layer()).copied())
    }

    pub fn report(&self, outcome: &Outcome) -> Value {
        let (options, [pointing, without_person]) = (&self.args.options, self.pointing(outcome));
        let report = json!({
            "images": outcome.images.len(),
            "skipped": outcome.skipped,
            "without_references": self.without_references,
            "split": options.split,
            "beam": self.beam(),
            "features": ExtractorKind::of(self.captioner.card()).describe(&self.dataset),
            "trained_on": trained_on(self.dataset.catalog(), &self.captioner, &outcome.images),
            "bad_ending_rate": outcome.bad_ending_rate(),
            "l2r_wins": outcome.wins(Direction::L2r),
            "r2l_wins": outcome.wins(Direction::R2l),
            "following": outcome.interaction.as_ref().and_then(Interaction::following),
            "agreement": outcome.interaction.as_ref().map(Interaction::agreement),
            "pointing": pointing,
            "pointing_without_person": without_person,
            "pointing_by_layer": outcome.pointing.scores().map(|scores| scores.by_layer),
        });
        let mut report = with_scores(report, &outcome.overall, &outcome.java);
        options.describe_models(&mut report);
        if options.details {
            let ids = self.dataset.catalog().result_ids(&self.images);
            let results = outcome.images.iter().zip(&outcome.captions).map(|(index, caption)| {
                options.result(ids[self.images.partition_point(|other| other < index)], caption)
            });
            report["results"] = results
                .zip(&outcome.each)
                .map(|(result, scores)| with_scores(result, scores, &JavaScores::default()))
                .collect();
        }
        report
    }
}
