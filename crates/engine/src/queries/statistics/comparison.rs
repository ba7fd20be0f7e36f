//! Two systems' scores on the images of a split that both have.

use boustro_core::{
    InFile, Result,
    evaluate::{CatalogScorer, match_results},
    metrics::{Interval, Scores},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Scope, Statistic};
use crate::{CaptionSource, ModelId, OpenData, System, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Compare {
    pub scope: Scope,
    /// A and B.
    pub systems: [System; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    /// From B's largest loss in CIDEr to its largest win.
    pub images: Vec<ComparedImage>,
    /// A's and B's.
    pub scores: Option<[Scores; 2]>,
    /// B's gain in each headline score. The bootstrap is costly, so it runs once, at the end.
    pub gains: Option<[Interval; 3]>,
    /// For each side that is a results file, which of its entries are not compared, and why.
    pub notes: [Vec<String>; 2],
    /// How many of the images each model was trained on.
    pub trained_on: [usize; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ComparedImage {
    pub image: usize,
    pub captions: [String; 2],
    pub ciders: [f64; 2],
}

impl ComparedImage {
    /// B's CIDEr less A's.
    pub fn gain(&self) -> f64 {
        self.ciders[1] - self.ciders[0]
    }
}

pub struct ComparisonSoFar {
    /// For each side that is a results file, its captions by image.
    results: [FxHashMap<usize, String>; 2],
    scorer: CatalogScorer,
    images: Vec<ComparedImage>,
    notes: [Vec<String>; 2],
    trained_on: [usize; 2],
}

impl Statistic for Compare {
    type Value = Comparison;
    type Accumulator = ComparisonSoFar;

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        self.systems.iter().filter_map(|system| system.source.model()).collect()
    }

    fn start(&self, worker: &Worker, data: &OpenData) -> Result<(ComparisonSoFar, Vec<usize>)> {
        let catalog = data.catalog();
        let mut images = self.scope.images(data);
        let mut results: [FxHashMap<usize, String>; 2] = Default::default();
        let mut notes: [Vec<String>; 2] = Default::default();
        for (side, system) in self.systems.iter().enumerate() {
            let CaptionSource::Results(index) = system.source else { continue };
            let file = worker.session.results(index)?;
            let matched =
                match_results(catalog, &file.results, self.scope.split).in_file(&file.path)?;
            notes[side].extend(matched.left_out.describe());
            notes[side].extend(matched.notes);
            results[side].extend(matched.captions);
            images.retain(|image| results[side].contains_key(image));
        }
        // CIDEr's document frequencies come from exactly the images that are compared.
        let scorer = CatalogScorer::new(catalog, images);
        let images = scorer.images().to_vec();
        for (notes, results) in notes.iter_mut().zip(&results) {
            let unpaired = results.len().saturating_sub(images.len());
            if unpaired > 0 {
                notes.push(format!("the other file lacks {unpaired} of its images"));
            }
        }
        let sum =
            ComparisonSoFar { results, scorer, images: Vec::new(), notes, trained_on: [0; 2] };
        Ok((sum, images))
    }

    fn add(
        &self,
        sum: &mut ComparisonSoFar,
        worker: &mut Worker,
        data: &OpenData,
        images: &[usize],
    ) -> Result<usize> {
        let (images, regions) = worker.readable_by_all(data, &self.models(), images)?;
        let mut regions = regions.into_iter();
        let mut texts: [Vec<String>; 2] = Default::default();
        for (side, system) in self.systems.iter().enumerate() {
            texts[side] = match system.source {
                CaptionSource::Results(_) => {
                    images.iter().map(|image| sum.results[side][image].clone()).collect()
                }
                CaptionSource::Model(model) => {
                    let regions = regions.next().unwrap_or_default();
                    if let Some(stored) = worker.session.stored(model) {
                        let text = |&image: &usize| stored.text(data, image, &system.options);
                        texts[side] = images.iter().map(text).collect::<Result<_>>()?;
                        continue;
                    }
                    let captioner = worker.session.captioner(model)?;
                    let training_images = &captioner.card().training_images;
                    let is_seen =
                        |image: &&usize| data.catalog().was_trained_on(**image, training_images);
                    sum.trained_on[side] += images.iter().filter(is_seen).count();
                    let captions =
                        worker.caption_all(&captioner, &regions, &system.options, false)?;
                    captions.into_iter().map(|caption| caption.text).collect()
                }
            };
        }
        let before = sum.images.len();
        let [of_a, of_b] = texts;
        for (image, (a, b)) in images.into_iter().zip(of_a.into_iter().zip(of_b)) {
            if let Some(ciders) = sum.scorer.cider(image, &a).zip(sum.scorer.cider(image, &b)) {
                sum.images.push(ComparedImage { image, captions: [a, b], ciders: ciders.into() });
            }
        }
        Ok(sum.images.len() - before)
    }

    fn value(&self, sum: &mut ComparisonSoFar, is_complete: bool) -> Comparison {
        let [a, b] = [0, 1].map(|side| {
            sum.scorer.overall(sum.images.iter().map(|it| (it.image, it.captions[side].as_str())))
        });
        let scores = a.zip(b).map(<[Scores; 2]>::from);
        let texts =
            sum.images.iter().map(|it| (it.image, it.captions.each_ref().map(String::as_str)));
        let gains = (is_complete && scores.is_some()).then(|| sum.scorer.gains(texts));
        let mut images = sum.images.clone();
        images.sort_by(|a, b| a.gain().total_cmp(&b.gain()));
        Comparison { images, scores, gains, notes: sum.notes.clone(), trained_on: sum.trained_on }
    }
}
