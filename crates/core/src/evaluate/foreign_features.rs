//! Notices features that have the right width, and seem to come from another extractor.

use crate::{Dataset, model::ModelCard};

/// How many evenly spaced images are looked at.
const SAMPLE: usize = 32;
/// The share of them that must be unfamiliar. Of photos like the training photos, 5% are.
const NEARLY_ALL: f64 = 0.9;

/// A warning, if the data's stored features name no extractor, and nearly all of them are unlike
/// those that the model was trained on.
pub fn foreign_features_warning(dataset: &Dataset, card: &ModelCard) -> Option<String> {
    if dataset.extractor().is_some() || dataset.feature_width() != Some(card.feature_width) {
        return None;
    }
    let clusters = card.photo_clusters.as_ref()?.decode()?;
    let mut images = Vec::from_iter(0..dataset.len());
    images.retain(|&image| dataset.catalog().images[image].has_regions);
    let spaced = images.iter().step_by(images.len().div_ceil(SAMPLE).max(1));
    let sample = Vec::from_iter(spaced.filter_map(|&image| dataset.regions(image).ok()));
    let unfamiliar = sample.iter().filter(|it| clusters.familiarity(it).is_unfamiliar).count();
    (unfamiliar > 0 && unfamiliar as f64 >= NEARLY_ALL * sample.len() as f64).then(|| {
        format!(
            "{unfamiliar} of {} sampled images have features unlike any that the model was trained \
             on. If they come from another extractor than {}, its captions are nonsense",
            sample.len(),
            card.extractor.as_deref().unwrap_or("the model's"),
        )
    })
}
