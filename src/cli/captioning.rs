//! What `caption` and `evaluate` share: the models, the search settings, and the loop over images.

use std::path::{Path, PathBuf};

use boustro_core::{
    Activation, Caption, Captioner, Dataset, DecodeOptions, Direction, Endings, Error, Flows,
    ImageId, LengthPenalty, Named, Result, Split, Trace,
    checkpoint::DEFAULT_MODEL,
    decode::{Edits, Ensemble, Searches, open_models},
    evaluate::{Batcher, Interaction, images_in},
    extract::ExtractorKind,
    files::write_atomically,
    formats::listing,
    outputs::{Inputs, OutputKind, check_folder},
    text::{endings::WordLists, plain_words},
};
use serde_json::{Value, json};

use super::{
    flags::one_of,
    get::obtain_model,
    options::{ComputeOptions, Shard, devices},
    output::{progress_bar, short, warn},
    regions::RegionSource,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Captioning")]
pub struct CaptionOptions {
    /// A bundled name, a pretrained model such as smolvlm-256m, a checkpoint, a run folder or the authors' .pth. Repeat it for an ensemble.
    #[arg(long = "model", value_name = "MODEL", default_value = DEFAULT_MODEL)]
    models: Vec<PathBuf>,
    /// One weight for each model of a word-level ensemble.
    #[arg(long, value_name = "W,W", value_delimiter = ',')]
    weights: Vec<f32>,
    /// How several models agree.
    #[arg(long, value_parser = one_of::<Ensemble>(), default_value = Ensemble::default().spelling())]
    ensemble: Ensemble,
    /// Only the images of this split.
    #[arg(long, value_parser = one_of::<Split>())]
    pub split: Option<Split>,
    /// Hypotheses for each flow; 1 is greedy [default: 2; 5 for FutureCap].
    #[arg(long, value_name = "K")]
    beam: Option<usize>,
    /// How strongly each flow reads the other [default: the model's].
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    pub lambda: Option<f32>,
    /// What is applied to that reading [default: the model's].
    #[arg(long, value_parser = one_of::<Activation>())]
    activation: Option<Activation>,
    /// The most steps for a flow [default: the model's; 40 for an ensemble].
    #[arg(long, value_name = "T")]
    max_length: Option<usize>,
    /// Which flow's sentence may become the caption.
    #[arg(long, value_parser = one_of::<Flows>(), default_value = Flows::default().spelling())]
    flow: Flows,
    /// What to do about dangling words, as in "of a man".
    #[arg(long, value_parser = one_of::<Endings>(), default_value = Endings::default().spelling())]
    endings: Endings,
    /// The words that L2R may not end on, for --endings [default: the authors' lists].
    #[arg(long, value_name = "W,W")]
    l2r_words: Option<String>,
    /// The words that R2L may not open with.
    #[arg(long, value_name = "W,W")]
    r2l_words: Option<String>,
    /// Ranks finished hypotheses: none, avg, or wu_ and an exponent.
    #[arg(long, value_name = "P", default_value = "none")]
    length_penalty: LengthPenalty,
    /// Taken from the log-probability of a content word that the sentence has already [default: the model's].
    #[arg(long, value_name = "P")]
    repeat_penalty: Option<f32>,
    /// The instruction for a pretrained captioner [default: the model's].
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Words that the caption must have, in order, as in "a dog ... in the snow". `...` is any words or none.
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    fill: Option<String>,
    /// The words that L2R must write first.
    #[arg(long, value_name = "TEXT")]
    opening: Option<String>,
    /// The words that R2L must end its sentence with.
    #[arg(long, value_name = "TEXT")]
    ending: Option<String>,
    /// Words that neither flow may choose.
    #[arg(long, value_name = "W,W", value_delimiter = ',')]
    ban: Vec<String>,
    /// Leave out these regions of each image, counted from 0.
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    hide: Vec<usize>,
    /// Draw each word at random instead of searching.
    #[arg(long)]
    sample: bool,
    /// Seeds --sample.
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Add each word's confidence, each flow's sentence and scores, and whether the photo is unlike the training photos.
    #[arg(long, default_value_if("evidence", "true", "true"))]
    pub details: bool,
    /// Add the details, and for each word the evidence of each region and the attention to it.
    #[arg(long)]
    evidence: bool,
    /// Write each image's whole search to this folder, as JSON.
    #[arg(long, value_name = "DIR")]
    trace: Option<PathBuf>,
    /// Only every Nth image, starting at I, counted from 0.
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Write the result here instead of to standard output.
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// A folder with the photo extractor's weights, instead of downloading them.
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    #[command(flatten)]
    pub compute: ComputeOptions,
}

impl CaptionOptions {
    pub fn decoding(&self, captioner: &Captioner) -> DecodeOptions {
        // A pretrained model writes capitals and punctuation too.
        let words = |text: &String| match captioner.card().pretrained {
            Some(_) => Vec::from_iter(text.split_whitespace().map(String::from)),
            None => plain_words(text).collect(),
        };
        let mut edits = Edits {
            banned: self.ban.iter().flat_map(words).collect(),
            hidden: self.hide.clone(),
            ..Edits::default()
        };
        let directions = captioner.card().architecture.flows.directions();
        for (pinned, direction) in edits.pinned.iter_mut().zip(directions) {
            let text = if *direction == Direction::L2r { &self.opening } else { &self.ending };
            *pinned = direction.reorder(text.iter().flat_map(words));
        }
        // Only the pinned flow's sentence is sure to have the words, so it gives the caption.
        let flow = match (self.flow, &self.opening, &self.ending) {
            (Flows::Both, Some(_), None) => Flows::L2r,
            (Flows::Both, None, Some(_)) => Flows::R2l,
            (flow, ..) => flow,
        };
        DecodeOptions {
            beam: self.beam.unwrap_or(captioner.card().architecture.beam()),
            lambda: self.lambda,
            activation: self.activation,
            max_length: self.max_length,
            flow,
            edits,
            endings: self.endings,
            dangling_words: WordLists(
                [&self.l2r_words, &self.r2l_words]
                    .map(|list| list.as_deref().map(WordLists::parse)),
            ),
            length_penalty: self.length_penalty,
            sample: self.sample.then_some(self.seed),
            repeat_penalty: self.repeat_penalty,
            prompt: self.prompt.clone(),
            fill: self.fill.clone(),
            confidence: self.details,
            evidence: self.evidence,
            ..DecodeOptions::default()
        }
    }

    pub fn open_captioner(&self, searches: Searches) -> Result<Captioner> {
        let count = self.models.len();
        if !self.weights.is_empty()
            && (self.weights.len() != count || self.ensemble != Ensemble::Word)
        {
            return Err(Error::new(
                "--weights needs one weight for each --model of a word-level ensemble",
                format!("Give {count} weights, or leave out --weights"),
            ));
        }
        self.models.iter().try_for_each(|model| obtain_model(model).map(drop))?;
        let weights = self.weights.iter().copied().chain(std::iter::repeat(1.0));
        let models = open_models(searches, &self.models, self.ensemble, devices())?;
        let captioner =
            Captioner::ensemble(models.into_iter().zip(weights).collect(), self.ensemble)?;
        let directions = captioner.card().architecture.flows.directions();
        for (text, flag, direction) in [
            (&self.opening, "--opening", Direction::L2r),
            (&self.ending, "--ending", Direction::R2l),
        ] {
            if text.is_some() && !directions.contains(&direction) {
                let cause = format!("the model has no {direction} flow");
                return Err(Error::new(cause, format!("Leave out {flag}")));
            }
        }
        let options = self.decoding(&captioner);
        options.validate()?;
        options.edits.check()?;
        options.edits.check_words(captioner.card())?;
        Ok(captioner)
    }

    pub fn model_names(&self) -> Vec<String> {
        self.models.iter().map(|model| model.display().to_string()).collect()
    }

    /// What was scored, for a JSON report: the models as they were named, and how several agree.
    pub fn describe_models(&self, report: &mut Value) {
        let names = self.model_names();
        report["models"] = json!(names);
        if names.len() > 1 {
            report["ensemble"] = json!(self.ensemble.spelling());
        }
        if !self.weights.is_empty() {
            report["weights"] = self.weights.iter().copied().map(short).collect();
        }
    }

    /// Checks `--out` and `--trace`, against the models, the data and any `other` inputs.
    pub fn check_outputs(&self, kind: OutputKind, dataset: &Dataset, other: Inputs) -> Result<()> {
        let inputs = other.dataset(dataset).extractor(self.extractor.as_deref());
        let inputs = self.models.iter().fold(inputs, |inputs, model| inputs.model(model));
        self.out.iter().try_for_each(|out| inputs.check_file(out, kind))?;
        let Some(folder) = &self.trace else { return Ok(()) };
        check_folder(folder)?;
        let mut images = dataset.catalog().images.iter();
        images.try_for_each(|image| {
            inputs.check_file_in_folder(&trace_path(folder, &image.id), OutputKind::Trace)
        })
    }

    /// The images of the chosen split, before sharding.
    pub fn images(&self, dataset: &Dataset) -> Result<Vec<usize>> {
        let catalog = dataset.catalog();
        catalog.warnings.iter().for_each(warn);
        let images = images_in(catalog, self.split);
        match self.split {
            Some(split) if images.is_empty() => Err(Error::new(
                format!("{} has no {split} images", catalog.name),
                "Choose another --split, or leave it out; `boustro inspect` lists the splits",
            )),
            _ => Ok(images),
        }
    }

    /// Captions this shard's part of `images`. One that cannot be read is reported and skipped,
    /// unless none can be. Returns how many were skipped.
    pub fn caption_each(
        &self,
        captioner: &Captioner,
        dataset: &Dataset,
        images: &[usize],
        record: bool,
        receive: &mut dyn FnMut(usize, Trace),
    ) -> Result<usize> {
        let catalog = dataset.catalog();
        let images = self.shard.map_or_else(|| images.to_vec(), |shard| shard.part_of(images));
        let mut source = RegionSource::new(dataset, captioner, self.extractor.as_deref(), &images)?;
        let bar = progress_bar(images.len(), "images");
        let (mut failures, mut captioned, mut cut) = (Vec::new(), 0, Vec::new());
        let regions = images.iter().filter_map(|&index| match source.regions(index, &bar) {
            Ok(Ok(regions)) => Some(Ok((index, regions))),
            Ok(Err(failure)) => {
                failures.push(failure);
                None
            }
            Err(fatal) => Some(Err(fatal)),
        });
        let (options, record) = (&self.decoding(captioner), record || self.trace.is_some());
        Batcher { captioner, catalog, options, record }.run(regions, |index, trace| {
            if let Some(folder) = &self.trace {
                write_trace(folder, &catalog.images[index].id, &trace)?;
            }
            if is_cut(captioner, &trace.caption) == Some(true) {
                cut.push(&catalog.images[index].id);
            }
            receive(index, trace);
            captioned += 1;
            bar.inc(1);
            Ok(())
        })?;
        bar.finish_and_clear();
        listing("these captions are cut short by --max-length", cut).into_iter().for_each(warn);
        match &failures[..] {
            [] => return Ok(0),
            [first, ..] if captioned == 0 => return Err(first.clone()),
            _ => failures.iter().take(20).for_each(warn),
        }
        let skipped = failures.len();
        warn(format!("{skipped} of {} images could not be read and are left out", images.len()));
        Ok(skipped)
    }

    /// How the two flows influence each other, given the `captions` that `images` have just got.
    pub fn interaction(
        &self,
        captioner: &Captioner,
        dataset: &Dataset,
        images: &[usize],
        captions: &[Caption],
    ) -> Result<Option<Interaction>> {
        let kind = ExtractorKind::of(captioner.card());
        let mut source = RegionSource::unchecked(dataset, kind, self.extractor.as_deref());
        let bar = progress_bar(images.len(), "images with R2L pinned");
        let each = images.iter().zip(captions).map(|(&index, caption)| {
            bar.inc(1);
            let references = &dataset.catalog().images[index].references[..];
            Ok((source.regions(index, &bar)??, references, caption))
        });
        let interaction = Interaction::measure(captioner, &self.decoding(captioner), each);
        bar.finish_and_clear();
        interaction
    }

    /// One entry of COCO's result format.
    pub fn result(&self, id: &ImageId, caption: &Caption) -> Value {
        let mut result = json!({ "image_id": id, "caption": caption.text });
        let numbers = |values: &[f32]| Value::from_iter(values.iter().copied().map(short));
        if self.evidence {
            result["evidence"] = caption.evidence.iter().map(|row| numbers(row)).collect();
            result["attention"] = caption.attention.iter().map(|row| numbers(row)).collect();
        }
        if self.details {
            result["confidence"] = numbers(&caption.confidence);
            if let Some(familiarity) = caption.familiarity {
                result["similarity"] = json!(short(familiarity.similarity));
                result["unlike_training"] = json!(familiarity.is_unfamiliar);
            }
            result["chosen"] = json!(caption.winner().direction);
            for sentence in &caption.finalists {
                let mut key = sentence.direction.to_string().to_lowercase();
                if result.get(&key).is_some() {
                    key += "_second";
                }
                result[key] = json!({
                    "caption": sentence.text(),
                    "logps": numbers(&sentence.logps),
                    "choice_score": short(sentence.choice_score),
                    "beam_score": short(sentence.beam_score),
                });
            }
        }
        result
    }
}

/// Whether the limit on steps ended the caption. It is reported only for a pretrained model: the
/// others have learnt to write within their limit.
pub fn is_cut(captioner: &Captioner, caption: &Caption) -> Option<bool> {
    captioner.card().pretrained.as_ref().map(|_| caption.is_cut())
}

/// `<id>.json`, with the characters that are unsafe in a file name percent-encoded.
fn trace_path(folder: &Path, id: &ImageId) -> PathBuf {
    let escape = |c: char| match c.is_ascii_control() || r#"%/\:*?"<>|"#.contains(c) {
        true => format!("%{:02X}", c as u32),
        false => c.to_string(),
    };
    let name: String = id.to_string().chars().map(escape).collect();
    folder.join(name + ".json")
}

fn write_trace(folder: &Path, id: &ImageId, trace: &Trace) -> Result<()> {
    write_atomically(&trace_path(folder, id), |file| {
        Ok(serde_json::to_writer(file, trace).map_err(std::io::Error::from)?)
    })
}
