//! Queries about the words of one caption: a pattern filled in, each word's confidence and
//! evidence, and the words that could replace it.

use std::sync::Arc;

use boustro_core::{
    Caption, DecodeOptions, Flows,
    decode::{EvidenceEstimate, WordCandidate, with_zeros_at},
};
use serde::{Deserialize, Serialize};

use super::Search;
use crate::{Lane, Need, Query, Reply, Worker};

/// A caption that a model has written.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelText {
    pub text: String,
    /// For each word.
    pub confidence: Vec<f32>,
    /// Whether the length limit ended it.
    pub is_cut: bool,
}

impl ModelText {
    /// Sets the confidence of the words that the user has typed to 1.
    pub(super) fn trust(&mut self, is_typed: Vec<bool>) {
        let typed = self.confidence.iter_mut().zip(is_typed).filter(|(_, is_typed)| *is_typed);
        typed.for_each(|(confidence, _)| *confidence = 1.0);
    }
}

impl From<Caption> for ModelText {
    fn from(caption: Caption) -> Self {
        Self { is_cut: caption.is_cut(), text: caption.text, confidence: caption.confidence }
    }
}

/// A search whose options have a pattern to fill.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fill(pub Search);

#[derive(Clone, Serialize, Deserialize)]
pub struct Filled {
    pub pattern: String,
    pub caption: ModelText,
    /// What L2R writes without the other flow's judgement, if there is another flow.
    pub alone: Option<ModelText>,
}

impl Query for Fill {
    type Answer = Filled;
    const LANE: Lane = Lane::Interactive;
    const ANSWERS_KEPT: usize = 16;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.0.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Filled> {
        let options = DecodeOptions { confidence: true, ..self.0.options.clone() };
        let trace = self.0.run(worker, &options, false)?;
        let image = self.0.encode(worker)?;
        let has_both = image.captioner.card().architecture.flows == Flows::Both;
        let mut alone = None;
        if has_both {
            let sentence = &trace.flows[0].finished[0];
            let confidence =
                image.captioner.confidence(&image.encoded, &options, &sentence.words)?;
            alone = Some(ModelText { text: sentence.text(), confidence, is_cut: false });
        }
        let pattern = options.fill.unwrap_or_default();
        Ok(Filled { pattern, caption: trace.caption.into(), alone })
    }
}

/// The confidence of each of `words`, which are in reading order.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WordConfidences {
    pub search: Search,
    pub words: Vec<String>,
}

impl Query for WordConfidences {
    type Answer = Vec<f32>;
    const LANE: Lane = Lane::Interactive;
    const ANSWERS_KEPT: usize = 32;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Vec<f32>> {
        let image = self.search.encode(worker)?;
        Ok(image.captioner.confidence(&image.encoded, &self.search.options, &self.words)?)
    }
}

/// The words that could stand in the place of word `index` of `caption`, by how likely they make the
/// words after it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Alternatives {
    pub search: Search,
    pub caption: String,
    pub index: usize,
}

impl Query for Alternatives {
    type Answer = Vec<WordCandidate>;
    const LANE: Lane = Lane::Interactive;
    const ANSWERS_KEPT: usize = 32;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let (image, options) = (self.search.encode(worker)?, &self.search.options);
        Ok(image.captioner.masked_word(&image.encoded, options, &self.caption, self.index)?)
    }
}

/// How much each region causes each of `words`, which are in reading order.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub search: Search,
    pub words: Vec<String>,
    /// The only flow that scores them, if they are not a whole sentence.
    pub flow: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct EvidenceSoFar {
    /// `[word][region]`, with 0 for the hidden regions.
    pub weights: Vec<Vec<f32>>,
    /// The share of the work that is done. A pretrained model takes several rounds.
    pub progress: f32,
}

/// The estimates that can be refined further, the latest first.
#[derive(Default)]
struct Estimates(Vec<(Evidence, EvidenceEstimate)>);

impl Query for Evidence {
    type Answer = Arc<EvidenceSoFar>;
    const LANE: Lane = Lane::Captions;
    const ANSWERS_KEPT: usize = 32;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let options = &self.search.options;
        let (captioner, regions) = self.search.visible_regions(worker)?;
        let known = worker.memo::<Estimates>().0.extract_if(.., |(query, _)| query == self).next();
        let mut estimate = match known {
            Some((_, estimate)) => estimate,
            None => captioner.start_evidence(&regions, options, &self.words, self.flow)?,
        };
        captioner.refine_evidence(&mut estimate)?;
        let (hidden, progress) = (&options.edits.hidden, estimate.progress());
        let with_hidden = |row: &Vec<f32>| with_zeros_at(hidden, row, row.len() + hidden.len());
        let weights = estimate.weights().iter().map(with_hidden).collect();
        if !estimate.is_complete() {
            let all = &mut worker.memo::<Estimates>().0;
            all.insert(0, (self.clone(), estimate));
            all.truncate(Self::ANSWERS_KEPT);
        }
        Ok(Arc::new(EvidenceSoFar { weights, progress }))
    }

    fn is_complete(answer: &Self::Answer) -> bool {
        answer.progress >= 1.0
    }
}
