//! The rate of bad endings under one fix. Each fix is a query of its own, so editing a word list
//! recomputes only the fixes that use it.

use boustro_core::{
    DecodeOptions, Direction, Endings, Result,
    evaluate::{
        CatalogScorer,
        fixes::{FlowCaption, Version},
        images_of_entries,
    },
    text::endings::WordLists,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Scope, Statistic};
use crate::{CaptionSource, ModelId, OpenData, Worker, queries::endings::entry_images};

/// A results file is taken whole, whatever the split.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EndingRate {
    pub scope: Scope,
    pub source: CaptionSource,
    pub fix: Fix,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Fix {
    None,
    Trim(WordLists),
    /// Only for a model.
    Block(WordLists),
}

#[derive(Serialize, Deserialize)]
pub struct EndingRates {
    /// For L2R's sentences, for R2L's, and for the chosen ones.
    pub rates: [Option<Rate>; 3],
    /// The images, or the entries of a results file, that end badly in any flow. In order.
    pub offenders: Vec<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rate {
    /// The share of the sentences that end badly.
    pub bad: f64,
    pub cider: Option<f64>,
}

pub struct EndingsSoFar {
    scorer: CatalogScorer,
    /// Each item, its image if that is in the open data, and its sentences.
    items: Vec<(usize, Option<usize>, Version)>,
}

/// The sentences without any fix, by model and image. Trimming starts from these.
#[derive(Default)]
struct RawVersions(FxHashMap<(ModelId, usize), Version>);

impl Statistic for EndingRate {
    type Value = EndingRates;
    type Accumulator = EndingsSoFar;

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        self.source.model().into_iter().collect()
    }

    fn start(&self, worker: &Worker, data: &OpenData) -> Result<(EndingsSoFar, Vec<usize>)> {
        let (items, images) = match self.source {
            CaptionSource::Model(_) => (self.scope.images(data), self.scope.images(data)),
            CaptionSource::Results(index) => {
                let file = worker.session.results(index)?;
                let images = images_of_entries(data.catalog(), &file.results)?;
                ((0..images.len()).collect(), images.into_iter().flatten().collect())
            }
        };
        let scorer = CatalogScorer::new(data.catalog(), images);
        Ok((EndingsSoFar { scorer, items: Vec::new() }, items))
    }

    fn add(
        &self,
        sum: &mut EndingsSoFar,
        worker: &mut Worker,
        data: &OpenData,
        items: &[usize],
    ) -> Result<usize> {
        let mut new = match self.source {
            CaptionSource::Results(index) => {
                let file = worker.session.results(index)?;
                let entries = items.iter().map(|&item| {
                    let (_, text) = &file.results.entries[item];
                    Ok((item, entry_images(worker, data, index)?[item], Version::of_text(text)))
                });
                entries.collect::<Result<Vec<_>>>()?
            }
            CaptionSource::Model(model) => {
                let versions = match &self.fix {
                    Fix::Block(lists) => decode(worker, data, model, items, Some(lists))?,
                    Fix::None | Fix::Trim(_) => raw_versions(worker, data, model, items)?,
                };
                versions.into_iter().map(|(image, version)| (image, Some(image), version)).collect()
            }
        };
        if let Fix::Trim(lists) = &self.fix {
            for (.., version) in &mut new {
                *version = version.trimmed(lists);
            }
        }
        let count = new.len();
        sum.items.extend(new);
        Ok(count)
    }

    fn value(&self, sum: &mut EndingsSoFar, _: bool) -> EndingRates {
        let offenders =
            sum.items.iter().filter(|(.., version)| version.lines.iter().any(FlowCaption::is_bad));
        EndingRates {
            rates: [Some(Direction::L2r), Some(Direction::R2l), None].map(|flow| sum.rate(flow)),
            offenders: offenders.map(|(item, ..)| *item).collect(),
        }
    }
}

/// Decodes those of `images` that have regions, without a stop after a word of `blocked`.
fn decode(
    worker: &Worker,
    data: &OpenData,
    model: ModelId,
    images: &[usize],
    blocked: Option<&WordLists>,
) -> Result<Vec<(usize, Version)>> {
    let captioner = worker.session.captioner(model)?;
    let mut options =
        DecodeOptions { endings: Endings::Keep, ..DecodeOptions::for_model(captioner.card()) };
    if let Some(lists) = blocked {
        options.endings = Endings::Block;
        options.dangling_words = lists.clone();
    }
    let (images, regions) = worker.readable(data, model, images)?;
    let captions = worker.caption_all(&captioner, &regions, &options, false)?;
    Ok(images.into_iter().zip(captions.iter().map(Version::of)).collect())
}

fn raw_versions(
    worker: &mut Worker,
    data: &OpenData,
    model: ModelId,
    images: &[usize],
) -> Result<Vec<(usize, Version)>> {
    let mut missing = images.to_vec();
    missing.retain(|&image| !worker.memo::<RawVersions>().0.contains_key(&(model, image)));
    let decoded = decode(worker, data, model, &missing, None)?;
    let known = &mut worker.memo::<RawVersions>().0;
    known.extend(decoded.into_iter().map(|(image, version)| ((model, image), version)));
    let version = |&image: &usize| Some((image, known.get(&(model, image))?.clone()));
    Ok(images.iter().filter_map(version).collect())
}

impl EndingsSoFar {
    /// Of one flow's sentences, or of the chosen ones. `None` if there are none.
    fn rate(&self, flow: Option<Direction>) -> Option<Rate> {
        let mut lines = Vec::new();
        for (_, image, version) in &self.items {
            let line = match flow {
                Some(_) => version.lines.iter().find(|line| line.direction == flow)?,
                None => version.lines.get(version.chosen)?,
            };
            lines.push((*image, line));
        }
        if lines.is_empty() {
            return None;
        }
        let scorable = lines.iter().filter_map(|(image, line)| Some(((*image)?, &*line.text)));
        let bad = lines.iter().filter(|(_, line)| line.is_bad()).count();
        Some(Rate {
            bad: bad as f64 / lines.len() as f64,
            cider: self.scorer.overall(scorable).map(|scores| scores.cider),
        })
    }
}
