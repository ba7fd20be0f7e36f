//! A split's scores at many values of λ.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Findings, Loaded, OpenData, Role, Tally};
use crate::{
    Caption, Captioner, DecodeOptions, Result,
    data::Catalog,
    decode::Job,
    evaluate::{Judge, win_shares},
    metrics::Scores,
};

#[derive(Serialize, Deserialize)]
pub struct AtLambda {
    pub lambda: f32,
    pub scores: Option<Scores>,
    /// By flow.
    pub wins: Vec<f64>,
}

pub struct Lambdas {
    captioner: Arc<Captioner>,
    options: DecodeOptions,
    judge: Judge,
    images: Vec<usize>,
    /// Each λ, with a caption for each of `images`.
    captions: Vec<(f32, Vec<Caption>)>,
}

impl Lambdas {
    pub fn new(
        loaded: &Loaded,
        catalog: &Catalog,
        options: &DecodeOptions,
        lambdas: &[f32],
        images: &[usize],
    ) -> Result<Self> {
        Ok(Self {
            captioner: loaded.cast(Role::Open)?,
            options: options.clone(),
            judge: Judge::new(catalog, images.to_vec()),
            images: Vec::new(),
            captions: lambdas.iter().map(|&lambda| (lambda, Vec::new())).collect(),
        })
    }
}

impl Tally for Lambdas {
    fn add(&mut self, data: &OpenData, images: &[usize]) -> Result<usize> {
        let (images, regions) = data.readable(images);
        if images.is_empty() {
            return Ok(0);
        }
        let jobs = self.captions.iter().flat_map(|&(lambda, _)| {
            (0..images.len()).map(move |image| Job {
                image,
                lambda: Some(lambda),
                ..Job::default()
            })
        });
        let traces = self.captioner.decode(
            &self.captioner.encode(&regions)?,
            &jobs.collect::<Vec<_>>(),
            &self.options,
            false,
        )?;
        for (index, trace) in traces.into_iter().enumerate() {
            self.captions[index / images.len()].1.push(trace.caption);
        }
        self.images.extend(&images);
        Ok(images.len())
    }

    fn findings(&mut self) -> Findings {
        let at = |(lambda, captions): &(f32, Vec<Caption>)| AtLambda {
            lambda: *lambda,
            scores: self.judge.overall(
                self.images
                    .iter()
                    .copied()
                    .zip(captions.iter().map(|caption| caption.text.as_str())),
            ),
            wins: win_shares(captions),
        };
        Findings::Lambdas(self.captions.iter().map(at).collect())
    }
}
