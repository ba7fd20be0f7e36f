//! Chooses the device that trains fastest, by timing steps of the run's own model and batch size.

use boustro_ops::{Device, DropoutRng, random::generator};

use super::{CrossEntropy, Learner, Optimiser, Trained, recipe::BatchConfig};
use crate::{
    Regions, Result,
    devices::Devices,
    model::{DropoutRates, ModelCard, Pair, Pass, Tensors},
};

/// The length of an ordinary caption.
const WORDS: usize = 11;

/// Returns a function that takes one cross-entropy step on a fixed batch, with dropout. It trains a
/// copy of `tensors`.
pub fn timed_step(
    card: &ModelCard,
    tensors: &Tensors,
    (images, pairs): (Vec<Regions>, Vec<Pair>),
    device: &Device,
) -> Result<impl FnMut() -> Result<()> + use<>> {
    let (mut learner, mut step) =
        (Learner::new(card.clone(), tensors, None, Trained::StudentAndTeacher, device)?, 0);
    Ok(move || {
        step += 1;
        let pass =
            &mut Pass::new(DropoutRng::new(generator(0, "dropout", step)), DropoutRates::default());
        let random = &mut generator(0, "objective", step);
        let gradients = learner.gradients(|model| {
            CrossEntropy::default().evaluate(model, &images, &pairs, pass, random)
        })?;
        learner.update(gradients, &Optimiser::default(), 1e-4, [step; 2]).map(drop)
    })
}

/// An image has at most `regions`.
pub fn training_device(
    card: &ModelCard,
    tensors: &Tensors,
    batch: &BatchConfig,
    regions: usize,
    devices: &Devices,
) -> Device {
    let BatchConfig { images, captions_per_image: captions, .. } = *batch;
    let (network, tokens) = (card.architecture.describe(), card.vocabulary.size());
    let description = format!(
        "training {network}, {tokens} tokens, on {images} images of {regions} regions with {captions} captions each"
    );
    devices.fastest_for(&description, |device| {
        let batch =
            (card.random_images(images, regions), card.random_pairs(images, captions, WORDS));
        timed_step(card, tensors, batch, device)
    })
}
