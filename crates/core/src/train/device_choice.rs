//! Chooses the device that trains fastest, by timing steps of the run's own model and batch size.

use boustro_ops::{Device, DropoutRng, random::generator};

use super::{CrossEntropy, Learner, Optimiser, Trained, recipe::BatchConfig};
use crate::{
    Regions, Result,
    devices::{Devices, Work},
    model::{DropoutRates, ModelCard, Pair, Pass, Tensors},
};

/// The length of an ordinary caption.
const WORDS: usize = 11;

/// Returns a function that takes one cross-entropy step, with dropout, on a given number of the
/// `images`. It trains a copy of `tensors`. The `pairs` are in the order of their images.
pub fn timed_step(
    card: &ModelCard,
    tensors: &Tensors,
    (images, pairs): (Vec<Regions>, Vec<Pair>),
    device: &Device,
) -> Result<impl FnMut(usize) -> Result<()> + use<>> {
    let (mut learner, mut step) =
        (Learner::new(card.clone(), tensors, None, Trained::StudentAndTeacher, device)?, 0);
    Ok(move |count: usize| {
        let (images, pairs) =
            (&images[..count], &pairs[..pairs.partition_point(|pair| pair.image < count)]);
        step += 1;
        let pass =
            &mut Pass::new(DropoutRng::new(generator(0, "dropout", step)), DropoutRates::default());
        let random = &mut generator(0, "objective", step);
        let gradients = learner.gradients(|model| {
            CrossEntropy::default().evaluate(model, images, pairs, pass, random)
        })?;
        learner.update(gradients, &Optimiser::default(), 1e-4, [step; 2]).map(drop)
    })
}

/// An image has at most `regions`. `fits_cpu` says whether main memory can hold the run.
pub fn training_device(
    card: &ModelCard,
    tensors: &Tensors,
    batch: &BatchConfig,
    regions: usize,
    fits_cpu: bool,
    devices: &Devices,
) -> Device {
    let BatchConfig { images, captions_per_image: captions, .. } = *batch;
    let (network, tokens) = (card.architecture.describe(), card.vocabulary.size());
    let description = format!(
        "training {network}, {tokens} tokens, on {images} images of {regions} regions with {captions} captions each"
    );
    let work = Work { description: &description, items: images, fits_cpu };
    devices.fastest_for(work, |device| {
        let batch =
            (card.random_images(images, regions), card.random_pairs(images, captions, WORDS));
        timed_step(card, tensors, batch, device)
    })
}
