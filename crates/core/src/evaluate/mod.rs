//! Evaluation: captions many images in batches, and scores the captions and their attention.

mod catalog_scorer;
pub mod failures;
pub mod fixes;
mod foreign_features;
mod interaction;
pub mod invented;
mod pointing;
mod results;
pub mod symptoms;

pub use catalog_scorer::CatalogScorer;
pub use foreign_features::foreign_features_warning;
pub use interaction::Interaction;
pub use pointing::{Pointing, PointingScores};
use rayon::prelude::*;
pub use results::{
    FEWEST_FOR_FREQUENCIES, Matched, images_of_entries, match_results, whole_splits,
};

use crate::{
    Caption, Captioner, DecodeOptions, Regions, Result, Trace,
    data::{Catalog, Split},
    decode::Job,
    metrics::Scorer,
    model::ModelCard,
    text::endings::is_bad_for,
};

/// Hypotheses for each flow in one batch: enough to keep the matrix products busy.
const BATCH_HYPOTHESES: usize = 64;
/// The same for a pretrained model, which keeps megabytes of keys and values for each.
const PRETRAINED_HYPOTHESES: usize = 8;

/// How many images to give a model at once: `usual`, or fewer if that would take too much memory.
pub fn images_per_batch(card: &ModelCard, hypotheses: usize, usual: usize) -> usize {
    match card.pretrained {
        Some(_) => usual.min(PRETRAINED_HYPOTHESES.div_ceil(hypotheses)),
        None => usual,
    }
}

/// The images of a split, or all of them, as indices into the catalog.
pub fn images_in(catalog: &Catalog, split: Option<Split>) -> Vec<usize> {
    let is_in = |&index: &usize| split.is_none() || catalog.images[index].split == split;
    (0..catalog.images.len()).filter(is_in).collect()
}

/// A scorer whose document frequencies come from `images`, and which numbers them in that order.
pub fn scorer_for(catalog: &Catalog, images: &[usize]) -> Scorer {
    Scorer::new(&images.iter().map(|&index| catalog.images[index].texts()).collect::<Vec<_>>())
}

/// For each flow, the share of the captions that it gave.
pub fn win_shares(captions: &[Caption]) -> Vec<f64> {
    by_flow(captions, |caption, flow| caption.chosen == flow)
}

/// For each flow, the share of its finalists that stop after a dangling word.
pub fn bad_ending_rates(captions: &[Caption]) -> Vec<f64> {
    by_flow(captions, |caption, flow| {
        caption
            .finalists
            .get(flow)
            .is_some_and(|sentence| is_bad_for(sentence.direction, &sentence.text()))
    })
}

fn by_flow(captions: &[Caption], counts: impl Fn(&Caption, usize) -> bool) -> Vec<f64> {
    let share = |flow| {
        captions.iter().filter(|caption| counts(caption, flow)).count() as f64
            / captions.len() as f64
    };
    (0..captions.first().map_or(0, |caption| caption.finalists.len())).map(share).collect()
}

/// Captions a stream of catalog images in batches.
pub struct Batcher<'a> {
    pub captioner: &'a Captioner,
    pub catalog: &'a Catalog,
    pub options: &'a DecodeOptions,
    pub record: bool,
}

impl Batcher<'_> {
    /// Hands `receive` each image's index and trace, in order.
    pub fn run(
        &self,
        images: impl Iterator<Item = Result<(usize, Regions)>>,
        mut receive: impl FnMut(usize, Trace) -> Result<()>,
    ) -> Result<()> {
        self.options.validate()?;
        let slots = self.options.slots();
        let size = BATCH_HYPOTHESES.div_ceil(slots);
        let at_once =
            images_per_batch(self.captioner.card(), slots, size * rayon::current_num_threads());
        let mut images = images.peekable();
        while images.peek().is_some() {
            // Each thread takes a batch of its own, so that the steps between products run in parallel too.
            let round: Vec<_> = images.by_ref().take(at_once).collect::<Result<_>>()?;
            let (indices, regions): (Vec<_>, Vec<_>) = round.into_iter().unzip();
            let batches = indices.par_chunks(size).zip(regions.par_chunks(size));
            let traces: Vec<_> = batches
                .map(|(indices, regions)| self.caption(indices, regions))
                .collect::<Result<_>>()?;
            for (index, trace) in indices.into_iter().zip(traces.into_iter().flatten()) {
                receive(
                    index,
                    Trace { image: Some(self.catalog.images[index].id.clone()), ..trace },
                )?;
            }
        }
        Ok(())
    }

    fn caption(&self, indices: &[usize], regions: &[Regions]) -> Result<Vec<Trace>> {
        let job = |(image, &index): (usize, &usize)| Job {
            image,
            name: self.catalog.images[index].id.to_string(),
            ..Job::default()
        };
        let jobs: Vec<_> = indices.iter().enumerate().map(job).collect();
        self.captioner.decode_images(regions, &jobs, self.options, self.record)
    }
}
