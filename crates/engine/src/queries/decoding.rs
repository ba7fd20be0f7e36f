//! Queries that run a model on one image: its search, its caption, and the scores of a sentence.

use std::sync::Arc;

use boustro_core::{
    Captioner, DecodeOptions, Direction, Regions, Split, Trace,
    decode::{Edits, Encoded, Job, Rescored, Standing},
    images::regions::Place,
    model::ModelCard,
};
use serde::{Deserialize, Serialize};

use crate::{Image, Lane, ModelId, Need, PIECE, Query, Reply, Worker};

/// The inputs of one beam search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub image: Image,
    pub model: ModelId,
    pub options: DecodeOptions,
}

/// The image that was searched last, encoded once, so that moving λ only decodes.
pub(super) struct EncodedImage {
    /// The last part lists the hidden regions.
    key: (Image, ModelId, Vec<usize>),
    pub captioner: Arc<Captioner>,
    pub encoded: Encoded,
    /// All regions, the hidden ones included.
    places: Vec<Place>,
}

impl Search {
    pub(super) fn needs(&self) -> Vec<Need> {
        vec![Need::Model(self.model), Need::Regions(self.image)]
    }

    fn with_options(&self, change: impl FnOnce(&mut DecodeOptions)) -> Self {
        let mut search = self.clone();
        change(&mut search.options);
        search
    }

    /// The same search, whatever corrections the data has. It reads no reference.
    fn uncorrected(&self) -> Self {
        let mut search = self.clone();
        search.image.data.revision = 0;
        search
    }

    /// Whether both are one search, perhaps before and after a correction.
    pub fn is_same(&self, other: &Self) -> bool {
        self.uncorrected() == other.uncorrected()
    }

    /// Searches the image with other `options`. The interface gets a slow model's words as they come.
    pub(super) fn run(
        &self,
        worker: &mut Worker,
        options: &DecodeOptions,
        record: bool,
    ) -> Reply<Trace> {
        let on_step = worker.watcher(&*worker.session.captioner(self.model)?, true);
        let (image, job) = (self.encode(worker)?, Job { on_step, ..Job::default() });
        Ok(image.captioner.decode(&image.encoded, &[job], options, record)?.remove(0))
    }

    /// The search with every step recorded, and all its attention.
    fn trace(&self, worker: &mut Worker) -> Reply<Trace> {
        let mut trace = self.run(worker, &self.options, true)?;
        if !self.options.edits.hidden.is_empty() {
            trace.restore_hidden(&self.encode(worker)?.places);
        }
        if worker.session.is_slow(self.model) {
            let (captioner, regions) = self.visible_regions(worker)?;
            let caption = trace.caption.clone();
            worker.session.kept_captions.add(&captioner, &regions, &self.options, caption);
        }
        Ok(trace)
    }

    /// The model, and the regions that are not hidden from it.
    pub(super) fn visible_regions(&self, worker: &Worker) -> Reply<(Arc<Captioner>, Regions)> {
        let captioner = worker.session.captioner(self.model)?;
        let regions = worker.session.regions(self.image, self.model)?;
        Ok((captioner, regions.without(&self.options.edits.hidden)?))
    }

    pub(super) fn encode<'a>(&self, worker: &'a mut Worker) -> Reply<&'a EncodedImage> {
        let key = (self.uncorrected().image, self.model, self.options.edits.hidden.clone());
        let known = worker.memo::<Option<EncodedImage>>().take().filter(|known| known.key == key);
        let image = match known {
            Some(image) => image,
            None => {
                let captioner = worker.session.captioner(self.model)?;
                let regions = worker.session.regions(self.image, self.model)?;
                let places = captioner.card().places(&regions);
                let encoded =
                    captioner.encode(&[regions.only(|region| !key.2.contains(region))])?;
                EncodedImage { key, captioner, encoded, places }
            }
        };
        Ok(worker.memo::<Option<EncodedImage>>().insert(image))
    }

    /// The caption at each λ, where `None` is that of the options.
    fn captions_at(&self, worker: &mut Worker, lambdas: &[Option<f32>]) -> Reply<Vec<String>> {
        let image = self.encode(worker)?;
        let jobs: Vec<_> = lambdas.iter().map(|&lambda| Job { lambda, ..Job::default() }).collect();
        let traces = image.captioner.decode(&image.encoded, &jobs, &self.options, false)?;
        Ok(traces.into_iter().map(|trace| trace.caption.text).collect())
    }

    fn caption(&self, worker: &mut Worker) -> Reply<String> {
        if !worker.session.is_slow(self.model) {
            return Ok(self.captions_at(worker, &[None])?.remove(0));
        }
        let (captioner, regions) = self.visible_regions(worker)?;
        Ok(worker.caption_all(&captioner, &[regions], &self.options, false)?.remove(0).text)
    }
}

/// Runs `work` on each stretch of a batch whose queries are `alike`. An error goes to all of them.
fn in_groups<Q, T: Clone>(
    batch: &[Q],
    alike: impl FnMut(&Q, &Q) -> bool,
    mut work: impl FnMut(&[Q]) -> Reply<Vec<Reply<T>>>,
) -> Vec<Reply<T>> {
    let groups = batch.chunk_by(alike);
    groups.flat_map(|group| work(group).unwrap_or_else(|why| vec![Err(why); group.len()])).collect()
}

/// A search with every step recorded, for the Flows view.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Decode {
    pub search: Search,
    /// The only attention that is wanted. All of it if `None`.
    pub attention: Option<AttentionChoice>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AttentionChoice {
    pub layer: usize,
    /// The mean over the heads if `None`.
    pub head: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decoded {
    pub trace: Arc<Trace>,
    /// Of each finalist, if the image has references.
    pub ciders: Vec<f64>,
    /// The caption at the λ that the model was trained with.
    pub trained_caption: String,
    /// The caption without the edits, if there are any.
    pub unedited_caption: Option<String>,
}

/// The last search at the trained λ, and its caption.
#[derive(Default)]
struct TrainedCaption(Option<(Search, String)>);

/// The last search that was asked for with only some of its attention. Another layer or head then
/// needs no new search.
#[derive(Default)]
struct WholeTrace(Option<(Search, Trace)>);

impl Query for Decode {
    type Answer = Decoded;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Decoded> {
        let search = &self.search;
        let data = worker.session.data(search.image.data)?;
        let mut unedited_caption = None;
        if !search.options.edits.is_empty() {
            let unedited = search.with_options(|options| options.edits = Edits::default());
            unedited_caption = Some(unedited.caption(worker)?);
        }

        let known = worker.memo::<WholeTrace>().0.take().filter(|it| it.0.is_same(search));
        let mut trace = match known {
            Some((_, trace)) => trace,
            None => search.trace(worker)?,
        };
        trace.image = Some(data.catalog().images[search.image.index].id.clone());
        if let Some(AttentionChoice { layer, head }) = self.attention {
            worker.memo::<WholeTrace>().0 = Some((search.clone(), trace.clone()));
            trace.keep_attention(layer, head);
        }
        trace.model = worker.session.open_model(search.model.source).map(|it| it.info.name.clone());

        let as_trained = search.with_options(|options| options.lambda = None);
        let trained_caption = match worker.memo::<TrainedCaption>().0.take() {
            _ if as_trained == *search => trace.caption.text.clone(),
            Some((known, caption)) if known == as_trained => caption,
            _ => as_trained.caption(worker)?,
        };
        worker.memo::<TrainedCaption>().0 = Some((as_trained, trained_caption.clone()));

        let finalists = trace.caption.finalists.iter();
        let ciders =
            finalists.filter_map(|line| data.cider(search.image.index, &line.text())).collect();
        Ok(Decoded { ciders, trace: Arc::new(trace), trained_caption, unedited_caption })
    }
}

/// The probability of each word of the finalists, or of a typed sentence, with and without λ.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Rescore {
    pub search: Search,
    pub typed: Option<String>,
}

impl Query for Rescore {
    type Answer = Vec<Rescored>;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        // A slow model has one flow, whose finalist is known already.
        let typed = match &self.typed {
            None if worker.session.is_slow(self.search.model) => Some(self.search.caption(worker)?),
            typed => typed.clone(),
        };
        let image = self.search.encode(worker)?;
        Ok(image.captioner.rescore(&image.encoded, &self.search.options, typed.as_deref())?)
    }
}

/// How a sentence stands against the finalists of a search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RankSentence {
    pub search: Search,
    pub text: String,
}

impl Query for RankSentence {
    type Answer = Standing;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Standing> {
        let image = self.search.encode(worker)?;
        Ok(image.captioner.standing(&image.encoded, &self.search.options, &self.text)?)
    }
}

/// A recorded search for a heat map, without the scores of [`Decode`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attend(pub Search);

#[derive(Clone, Serialize, Deserialize)]
pub struct Attended {
    pub trace: Arc<Trace>,
    /// The model's layer whose attention points best at objects.
    pub layer: usize,
}

impl Query for Attend {
    type Answer = Attended;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.0.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Attended> {
        let captioner = worker.session.captioner(self.0.model)?;
        let options = &DecodeOptions { confidence: true, ..self.0.options.clone() };
        let mut trace = self.0.run(worker, options, true)?;
        let layer = captioner.card().attention_layer();
        trace.keep_attention(layer, None);
        Ok(Attended { trace: Arc::new(trace), layer })
    }
}

/// The caption at one point of the λ slider's track.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CaptionAtLambda {
    pub lambda: f32,
    pub search: Search,
}

impl Query for CaptionAtLambda {
    type Answer = String;
    const LANE: Lane = Lane::Captions;
    const BATCH: usize = PIECE;
    const ANSWERS_KEPT: usize = 256;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<String> {
        Self::run_batch(std::slice::from_ref(self), worker).remove(0)
    }

    fn run_batch(batch: &[Self], worker: &mut Worker) -> Vec<Reply<String>> {
        let alike = |a: &Self, b: &Self| a.search == b.search;
        in_groups(batch, alike, |group| {
            let lambdas: Vec<_> = group.iter().map(|query| Some(query.lambda)).collect();
            Ok(group[0].search.captions_at(worker, &lambdas)?.into_iter().map(Ok).collect())
        })
    }
}

/// The caption on a card of the gallery.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Caption(pub Search);

#[derive(Clone, Serialize, Deserialize)]
pub struct ScoredCaption {
    pub text: String,
    /// For each word. A caption from a results file has none.
    pub confidence: Vec<f32>,
    /// `None` for a caption from a results file.
    pub winner: Option<Direction>,
    pub cider: Option<f64>,
    /// Whether the length limit ended it.
    pub is_cut: bool,
    /// Whether the image is unlike those that the model was trained on.
    pub is_unfamiliar: bool,
    /// The image's split.
    pub split: Option<Split>,
}

impl Query for Caption {
    type Answer = ScoredCaption;
    const LANE: Lane = Lane::Captions;
    const BATCH: usize = PIECE;
    const ANSWERS_KEPT: usize = 4000;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.0.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<ScoredCaption> {
        Self::run_batch(std::slice::from_ref(self), worker).remove(0)
    }

    fn run_batch(batch: &[Self], worker: &mut Worker) -> Vec<Reply<ScoredCaption>> {
        let alike = |Self(a): &Self, Self(b): &Self| {
            (a.image.data, a.model, &a.options) == (b.image.data, b.model, &b.options)
        };
        in_groups(batch, alike, |group| {
            let Search { image, model, options } = &group[0].0;
            let data = worker.session.data(image.data)?;
            let captioner = worker.session.captioner(*model)?;
            // For each query, its place among the images that can be read.
            let mut regions = Vec::new();
            let mut rows = Vec::new();
            for Self(search) in group {
                rows.push(worker.session.regions(search.image, *model).map(|found| {
                    regions.push(found);
                    regions.len() - 1
                }));
            }
            let options = &DecodeOptions { confidence: true, ..options.clone() };
            let captions = worker.caption_all(&captioner, &regions, options, true)?;
            let scored = group.iter().zip(rows).map(|(Self(search), row)| {
                let caption = &captions[row?];
                Ok(ScoredCaption {
                    text: caption.text.clone(),
                    confidence: caption.confidence.clone(),
                    winner: Some(caption.winner().direction),
                    cider: data.cider(search.image.index, &caption.text),
                    is_cut: caption.is_cut(),
                    is_unfamiliar: caption.familiarity.is_some_and(|it| it.is_unfamiliar),
                    split: data.record(search.image.index)?.split,
                })
            });
            Ok(scored.collect())
        })
    }
}

/// What a view must know about a model that is not the open one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DescribeModel(pub ModelId);

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelDescription {
    /// Whether it has two flows that read each other, and so a λ.
    pub has_partner: bool,
    /// The beam size of its paper.
    pub beam: usize,
    pub has_induced_endings: bool,
    /// A pretrained model's usual prompt.
    pub prompt: Option<String>,
}

impl ModelDescription {
    pub(crate) fn of(card: &ModelCard) -> Self {
        Self {
            has_partner: card.architecture.has_partner(),
            beam: DecodeOptions::for_model(card).beam,
            has_induced_endings: card.has_induced_endings(),
            prompt: card.pretrained.as_ref().map(|it| it.prompt.clone()),
        }
    }
}

impl Query for DescribeModel {
    type Answer = ModelDescription;
    const LANE: Lane = Lane::Interactive;
    const ANSWERS_KEPT: usize = 32;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        vec![Need::Model(self.0)]
    }

    fn run(&self, worker: &mut Worker) -> Reply<ModelDescription> {
        Ok(ModelDescription::of(worker.session.captioner(self.0)?.card()))
    }
}
