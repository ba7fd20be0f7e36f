//! Builds a model on the device that decodes fastest with it.

use std::path::{Path, PathBuf};

use super::{Captioner, DecodeOptions, Ensemble, Job};
use crate::{
    InFile, Model, Result,
    checkpoint::Checkpoint,
    devices::{Devices, Work},
    model::{ModelCard, Tensors, remove_added_words},
};

/// The sizes of the search that is timed: those of an ordinary photo and caption.
const REGIONS: usize = 20;
const STEPS: usize = 12;

/// How many searches run together. A GPU gains far more from a batch than the CPU does.
#[derive(Clone, Copy)]
pub enum Searches {
    One = 1,
    Batch = 32,
}

pub fn model_for(
    searches: Searches,
    card: ModelCard,
    tensors: &Tensors,
    devices: &Devices,
) -> Result<Model> {
    let count = searches as usize;
    let (network, tokens) = (card.architecture.describe(), card.vocabulary.size());
    let description = format!("decoding {count} at a time with {network}, {tokens} tokens");
    let work = Work { description: &description, items: count, fits_cpu: true };
    let device = devices.fastest_for(work, |device| {
        let captioner = Captioner::from(Model::new(card.clone(), tensors, device)?);
        let images = card.random_images(count, REGIONS);
        let jobs = Job::for_images(count);
        let options = DecodeOptions {
            beam: card.architecture.beam(),
            max_length: Some(STEPS),
            run_all_steps: true,
            ..DecodeOptions::default()
        };
        Ok(move |count: usize| {
            let encoded = captioner.encode(&images[..count])?;
            captioner.decode(&encoded, &jobs[..count], &options, false).map(drop)
        })
    });
    devices.build_on(device, |device| Model::new(card.clone(), tensors, device))
}

pub fn open_model(searches: Searches, source: &Path, devices: &Devices) -> Result<Model> {
    let Checkpoint { card, tensors, .. } = Checkpoint::open(source)?;
    model_for(searches, card, &tensors, devices).in_file(source)
}

/// Opens an ensemble's models, all on the device that suits the first. To vote word by word they
/// need one vocabulary, so words that some have learnt since a shared start are left out.
pub fn open_models(
    searches: Searches,
    sources: &[PathBuf],
    ensemble: Ensemble,
    devices: &Devices,
) -> Result<Vec<Model>> {
    let checkpoints: Vec<_> =
        sources.iter().map(|it| Checkpoint::open(it)).collect::<Result<_>>()?;
    let shortest = checkpoints.iter().map(|it| &it.card.vocabulary).min_by_key(|it| it.size());
    let shared = shortest.filter(|_| ensemble == Ensemble::Word).cloned();
    let mut models: Vec<Model> = Vec::new();
    for (source, Checkpoint { mut card, mut tensors, .. }) in sources.iter().zip(checkpoints) {
        if let Some(shared) = &shared {
            remove_added_words(&mut card, &mut tensors, shared).in_file(source)?;
        }
        let model = match models.first() {
            None => model_for(searches, card, &tensors, devices),
            Some(first) => Model::new(card, &tensors, first.device()),
        };
        models.push(model.in_file(source)?);
    }
    Ok(models)
}
