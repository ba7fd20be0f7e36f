//! A split's scores at several values of λ.

use boustro_core::{
    Caption, DecodeOptions, Error, Result,
    decode::Job,
    evaluate::{CatalogScorer, win_shares},
    metrics::{Interval, Scores},
};
use serde::{Deserialize, Serialize};

use super::{Scope, Statistic};
use crate::{ModelId, OpenData, PIECE, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LambdaSweep {
    pub scope: Scope,
    pub model: ModelId,
    pub options: DecodeOptions,
    pub lambdas: Vec<f32>,
    /// The one of them that the others are compared with.
    pub baseline: f32,
}

#[derive(Serialize, Deserialize)]
pub struct ScoresAtLambda {
    pub lambda: f32,
    pub scores: Option<Scores>,
    /// The gain over the baseline in each headline score, once the sweep is complete.
    pub gains: Option<[Interval; 3]>,
    /// For each flow, the share of the captions that it gave.
    pub wins: Vec<f64>,
}

pub struct SweepSoFar {
    scorer: CatalogScorer,
    images: Vec<usize>,
    /// `[lambda][image]`
    captions: Vec<Vec<Caption>>,
}

impl Statistic for LambdaSweep {
    type Value = Vec<ScoresAtLambda>;
    type Accumulator = SweepSoFar;

    const IMAGES_PER_PIECE: usize = PIECE.div_ceil(4);

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        vec![self.model]
    }

    fn start(&self, _: &Worker, data: &OpenData) -> Result<(SweepSoFar, Vec<usize>)> {
        Error::unless_within("the number of values of λ", self.lambdas.len(), 1..=32)?;
        let images = self.scope.images(data);
        let scorer = CatalogScorer::new(data.catalog(), images.clone());
        let captions = vec![Vec::new(); self.lambdas.len()];
        Ok((SweepSoFar { scorer, images: Vec::new(), captions }, images))
    }

    fn add(
        &self,
        sum: &mut SweepSoFar,
        worker: &mut Worker,
        data: &OpenData,
        images: &[usize],
    ) -> Result<usize> {
        let (images, regions) = worker.readable(data, self.model, images)?;
        if images.is_empty() {
            return Ok(0);
        }
        let mut jobs = Vec::new();
        for &lambda in &self.lambdas {
            let job = |image| Job { image, lambda: Some(lambda), ..Job::default() };
            jobs.extend((0..images.len()).map(job));
        }
        let captioner = worker.session.captioner(self.model)?;
        let traces = captioner.decode(&captioner.encode(&regions)?, &jobs, &self.options, false)?;
        for (index, trace) in traces.into_iter().enumerate() {
            sum.captions[index / images.len()].push(trace.caption);
        }
        sum.images.extend(&images);
        Ok(images.len())
    }

    fn value(&self, sum: &mut SweepSoFar, is_complete: bool) -> Self::Value {
        let baseline = self.lambdas.iter().position(|lambda| *lambda == self.baseline);
        let baseline = baseline.map(|at| &sum.captions[at]).filter(|_| is_complete);
        let scores = |(&lambda, captions): (&f32, &Vec<Caption>)| {
            let texts = captions.iter().map(|caption| caption.text.as_str());
            let scores = sum.scorer.overall(sum.images.iter().copied().zip(texts));
            let gains = baseline.filter(|_| scores.is_some()).map(|baseline| {
                let pairs = baseline.iter().zip(captions).map(|(a, b)| [&*a.text, &*b.text]);
                sum.scorer.gains(sum.images.iter().copied().zip(pairs))
            });
            ScoresAtLambda { lambda, scores, gains, wins: win_shares(captions) }
        };
        self.lambdas.iter().zip(&sum.captions).map(scores).collect()
    }
}
