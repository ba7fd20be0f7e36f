//! Queries about the words of one caption: a pattern filled in, each word's confidence and
//! evidence, and the words that could replace it.

use std::sync::Arc;

use boustro_core::{
    DecodeOptions, Flows,
    decode::{Job, with_zeros_at},
};
use serde::{Deserialize, Serialize};

use super::Search;
use crate::{Lane, Need, Query, Reply, Worker};

/// A search whose options have a pattern to fill.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fill(pub Search);

#[derive(Clone, Serialize, Deserialize)]
pub struct Filled {
    pub pattern: String,
    pub text: String,
    /// For each word of `text`.
    pub confidence: Vec<f32>,
    /// What L2R writes without the other flow's judgement, if there is another flow.
    pub alone: Option<String>,
}

impl Query for Fill {
    type Answer = Filled;
    const LANE: Lane = Lane::Interactive;
    const ANSWERS_KEPT: usize = 16;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.0.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Filled> {
        let image = self.0.encode(worker)?;
        let options = DecodeOptions { confidence: true, ..self.0.options.clone() };
        let trace =
            image.captioner.decode(&image.encoded, &[Job::default()], &options, false)?.remove(0);
        let has_both = image.captioner.card().architecture.flows == Flows::Both;
        Ok(Filled {
            pattern: options.fill.unwrap_or_default(),
            alone: has_both.then(|| trace.flows[0].finished[0].text()),
            text: trace.caption.text,
            confidence: trace.caption.confidence,
        })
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

/// The words that fit in the place of word `index` of `caption`, best first, with their shares.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Alternatives {
    pub search: Search,
    pub caption: String,
    pub index: usize,
}

impl Query for Alternatives {
    type Answer = Vec<(String, f32)>;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let (image, options) = (self.search.encode(worker)?, &self.search.options);
        Ok(image.captioner.alternatives(&image.encoded, options, &self.caption, self.index)?)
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

impl Query for Evidence {
    /// `[word][region]`, with 0 for the hidden regions.
    type Answer = Arc<[Vec<f32>]>;
    const LANE: Lane = Lane::Background;
    const ANSWERS_KEPT: usize = 32;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        self.search.needs()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let Search { image, model, options } = &self.search;
        let (regions, hidden) = (worker.session.regions(*image, *model)?, &options.edits.hidden);
        let captioner = worker.session.captioner(*model)?;
        let evidence =
            captioner.evidence(&regions.without(hidden)?, options, &self.words, self.flow)?;
        Ok(evidence.iter().map(|row| with_zeros_at(hidden, row, regions.count())).collect())
    }
}
