//! Validation during training: captions the val split greedily, and scores the captions.

use super::data::TrainingData;
use crate::{
    Captioner, DecodeOptions, Endings, Model, Result, Split,
    evaluate::{Batcher, Pointing, PointingScores, bad_ending_rates, images_in, scorer_for},
    metrics::{Scorer, Scores},
};

/// With fewer val images, their score cannot tell which checkpoint is best.
pub const FEWEST_TO_CHOOSE: usize = 10;

pub struct Validation {
    images: Vec<usize>,
    scorer: Scorer,
}

pub struct ValidationScores {
    pub scores: Scores,
    pub pointing: Option<PointingScores>,
    /// The rate of bad endings of each flow.
    pub bad_endings: Vec<f64>,
}

/// The val images that have both features and captions.
pub fn val_images(data: &TrainingData) -> Vec<usize> {
    let catalog = data.catalog();
    let mut images = images_in(catalog, Some(Split::Val));
    images.retain(|&index| data.has_regions(index) && !catalog.images[index].references.is_empty());
    images
}

impl Validation {
    /// `None` if no val image has both features and captions.
    pub fn new(data: &TrainingData) -> Result<Option<Self>> {
        let catalog = data.catalog();
        let images = val_images(data);
        // A damaged file should stop the run now, not at its first validation.
        images.iter().try_for_each(|&index| data.regions(index).map(drop))?;
        Ok((!images.is_empty()).then(|| Self { scorer: scorer_for(catalog, &images), images }))
    }

    /// The val images, as positions in the catalog.
    pub fn images(&self) -> &[usize] {
        &self.images
    }

    pub fn score(&self, data: &TrainingData, model: Model) -> Result<ValidationScores> {
        let _span = tracing::info_span!("validation").entered();
        // Bad endings are left in, so that their rate can be watched.
        let options =
            &DecodeOptions { beam: 1, endings: Endings::Keep, ..DecodeOptions::default() };
        let (captioner, catalog) = (&Captioner::from(model), data.catalog());
        let (mut captions, mut pointing) = (Vec::new(), Pointing::default());
        let regions = self.images.iter().map(|&index| Ok((index, data.regions(index)?)));
        Batcher { captioner, catalog, options, record: true }.run(regions, |_, trace| {
            pointing.add(&trace);
            captions.push(trace.caption);
            Ok(())
        })?;
        let candidates: Vec<_> =
            captions.iter().map(|caption| caption.text.as_str()).enumerate().collect();
        Ok(ValidationScores {
            scores: self.scorer.score(&candidates).0,
            pointing: pointing.scores(),
            bad_endings: bad_ending_rates(&captions),
        })
    }
}
