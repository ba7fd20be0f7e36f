//! [`Captioner`], the entry point for decoding: it encodes images and runs searches with one model
//! or an ensemble.

use std::{borrow::Cow, ops::ControlFlow, sync::Arc};

use boustro_ops::{on_spinning_workers, on_worker};

use super::{
    Caption, DecodeOptions, Trace,
    search::{EnsembleMember, search},
};
use crate::{
    Error, Model, Regions, Result, advice,
    images::regions::Place,
    model::{DecodedClusters, Familiarity, Memory, ModelCard},
};

/// How the models of an ensemble are combined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Ensemble {
    /// Average their probabilities at every step.
    #[default]
    Word,
    /// Let each write alone, and take the likeliest sentence.
    Sentence,
}

/// Writes captions with a model or an ensemble.
pub struct Captioner {
    members: Vec<(Model, f32)>,
    ensemble: Ensemble,
    max_beam: usize,
    /// What the first model's training photos are like.
    photo_clusters: Option<DecodedClusters>,
}

/// A batch of images, encoded by each model of the ensemble. It can be decoded with any options.
pub struct Encoded {
    memories: Vec<Memory>,
    places: Vec<Vec<Place>>,
    familiarities: Vec<Option<Familiarity>>,
}

/// One search in a batch.
#[derive(Default)]
pub struct Job {
    /// The index of the image in [`Encoded`].
    pub image: usize,
    /// Overrides the options, so that one batch can try many values.
    pub lambda: Option<f32>,
    /// Seeds this job's sampling, which is then the same in any batch or shard.
    pub name: String,
    /// For each flow, the tokens that it must write first. Overrides the options' pinned words.
    pub pinned: Option<[Vec<u32>; 2]>,
    pub on_step: Option<StepWatcher>,
}

impl Job {
    /// A plain search for each of `count` images.
    pub(crate) fn for_images(count: usize) -> Vec<Self> {
        (0..count).map(|image| Self { image, ..Self::default() }).collect()
    }
}

/// Gets the first flow's best text so far after each step, and can abandon the search.
pub type StepWatcher = Arc<dyn Fn(&str) -> ControlFlow<()> + Send + Sync>;

impl From<Model> for Captioner {
    fn from(model: Model) -> Self {
        Self::new(vec![(model, 1.0)], Ensemble::Word)
    }
}

impl Captioner {
    fn new(members: Vec<(Model, f32)>, ensemble: Ensemble) -> Self {
        let photo_clusters = members[0].0.card().photo_clusters.as_ref().and_then(|it| it.decode());
        Self { members, ensemble, max_beam: usize::MAX, photo_clusters }
    }

    /// An ensemble of models with positive weights. The weights count only at the word level.
    #[doc(hidden)]
    pub fn ensemble(members: Vec<(Model, f32)>, ensemble: Ensemble) -> Result<Self> {
        let first = members[0].0.card();
        for (model, weight) in &members {
            Error::unless_within("an ensemble weight", *weight, 1e-6..=1e6)?;
            let card = model.card();
            let agrees = card.vocabulary == first.vocabulary
                && card.architecture.flows == first.architecture.flows;
            if ensemble == Ensemble::Word && !agrees {
                return Err(Error::new(
                    "the models differ in vocabulary or flows, so they cannot vote word by word",
                    advice::USE_SENTENCE_ENSEMBLE,
                ));
            }
        }
        Ok(Self::new(members, ensemble))
    }

    /// Refuses any search with a larger beam.
    #[doc(hidden)]
    pub fn with_max_beam(self, max_beam: usize) -> Self {
        Self { max_beam, ..self }
    }

    /// The card of the first member.
    #[doc(hidden)]
    pub fn card(&self) -> &ModelCard {
        self.model().card()
    }

    /// The first model of the ensemble.
    #[doc(hidden)]
    pub fn model(&self) -> &Model {
        &self.members[0].0
    }

    #[doc(hidden)]
    pub fn cards(&self) -> impl Iterator<Item = &ModelCard> {
        self.members.iter().map(|(model, _)| model.card())
    }

    /// Captions one image.
    pub fn caption(&self, regions: &Regions, options: &DecodeOptions) -> Result<Caption> {
        Ok(self.decode_one(regions, options, false)?.caption)
    }

    /// Captions one image, and records every step.
    pub fn trace(&self, regions: &Regions, options: &DecodeOptions) -> Result<Trace> {
        self.decode_one(regions, options, true)
    }

    fn decode_one(
        &self,
        regions: &Regions,
        options: &DecodeOptions,
        record: bool,
    ) -> Result<Trace> {
        let images = std::slice::from_ref(regions);
        Ok(self.decode_images(images, &[Job::default()], options, record)?.remove(0))
    }

    /// [`Self::encode`] and [`Self::decode`], with the options that need the regions themselves:
    /// hiding some, and evidence.
    #[doc(hidden)]
    pub fn decode_images(
        &self,
        images: &[Regions],
        jobs: &[Job],
        options: &DecodeOptions,
        record: bool,
    ) -> Result<Vec<Trace>> {
        let (hidden, record) = (&options.edits.hidden, record || options.evidence);
        let visible: Cow<'_, _> = match hidden.is_empty() {
            true => images.into(),
            false => images.iter().map(|it| it.without(hidden)).collect::<Result<_>>()?,
        };
        let mut traces = self.decode(&self.encode(&visible)?, jobs, options, record)?;
        for (trace, job) in traces.iter_mut().zip(jobs) {
            if options.evidence {
                self.explain(&visible[job.image], options, trace)?;
            }
            if record && !hidden.is_empty() {
                trace.restore_hidden(&images[job.image].places);
            }
        }
        Ok(traces)
    }

    #[doc(hidden)]
    pub fn encode(&self, images: &[Regions]) -> Result<Encoded> {
        Ok(Encoded {
            memories: self.encode_only(images)?.memories,
            places: images.iter().map(|regions| self.card().places(regions)).collect(),
            familiarities: images
                .iter()
                .map(|it| Some(self.photo_clusters.as_ref()?.familiarity(it)))
                .collect(),
        })
    }

    /// An encoding that can only be scored, since it describes neither the regions nor the photos.
    pub(super) fn encode_only(&self, images: &[Regions]) -> Result<Encoded> {
        let encode = |(model, _): &(Model, f32)| model.encode(images);
        let memories = on_worker(|| self.members.iter().map(encode).collect::<Result<_>>())?;
        Ok(Encoded { memories, places: Vec::new(), familiarities: Vec::new() })
    }

    /// Each model, with its encoding of the images and of the prompt.
    fn members(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
    ) -> Result<Vec<EnsembleMember<'_>>> {
        let members =
            self.members.iter().zip(&encoded.memories).map(|((model, weight), memory)| {
                let memory = model.with_prompt(memory.clone(), options.prompt.as_deref())?;
                Ok(EnsembleMember { model, memory, weight: *weight })
            });
        members.collect()
    }

    /// The models that score a given sentence: all that vote word by word, or else the first.
    pub(super) fn scorers(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
    ) -> Result<Vec<EnsembleMember<'_>>> {
        let mut members = self.members(encoded, options)?;
        members.truncate(if self.ensemble == Ensemble::Word { members.len() } else { 1 });
        Ok(members)
    }

    /// The caption of the first encoded image.
    pub(super) fn caption_encoded(
        &self,
        encoded: &Encoded,
        options: &DecodeOptions,
    ) -> Result<Caption> {
        Ok(self.decode(encoded, &[Job::default()], options, false)?.remove(0).caption)
    }

    /// Runs the jobs as one batch. Without `record`, the traces hold results but no steps.
    #[doc(hidden)]
    pub fn decode(
        &self,
        encoded: &Encoded,
        jobs: &[Job],
        options: &DecodeOptions,
        record: bool,
    ) -> Result<Vec<Trace>> {
        options.validate()?;
        Error::unless_within("the beam size", options.beam, 1..=self.max_beam)?;
        let wanted = options.flow.directions();
        let has_wanted_flow =
            |member: &EnsembleMember<'_>| member.directions().iter().any(|it| wanted.contains(it));
        let mut members = self.members(encoded, options)?;
        members.retain(has_wanted_flow);
        if members.is_empty() {
            let cause = format!("the model has no {} flow", wanted[0]);
            return Err(Error::new(cause, advice::ALLOW_BOTH_FLOWS));
        }

        let group = if self.ensemble == Ensemble::Word { members.len() } else { 1 };
        let run = |members| {
            let work = || search(members, jobs, options, record);
            if jobs.len() == 1 { on_spinning_workers(work) } else { on_worker(work) }
        };
        let mut best = run(&members[..group])?;
        for rivals in members[group..].chunks(1) {
            for (best, rival) in best.iter_mut().zip(run(rivals)?) {
                if rival.caption.winner().choice_score > best.caption.winner().choice_score {
                    *best = rival;
                }
            }
        }
        for (trace, job) in best.iter_mut().zip(jobs) {
            trace.caption.familiarity = encoded.familiarities[job.image];
            if record {
                trace.regions = encoded.places[job.image].clone();
            }
        }
        Ok(best)
    }
}
