//! What a run would do, worked out before it starts.

use serde::{Deserialize, Serialize};

use super::{
    RunConfig,
    data::TrainingData,
    examples::{build_vocabulary, training_images},
    validation::val_images,
};
use crate::{Dataset, Result, checkpoint::Checkpoint};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub training_images: usize,
    pub val_images: usize,
    pub steps: u64,
    /// The words that the starting model will gain, in the order of their first use.
    pub new_words: Vec<String>,
}

impl Plan {
    /// `dataset` is the one that `config` names.
    pub fn of(config: &RunConfig, mut dataset: Dataset) -> Result<Self> {
        let run = &config.recipe.run;
        if run.by_characters {
            dataset.split_into_characters()?;
        }
        let data = TrainingData::from(dataset);
        let (images, _) = training_images(&data)?;
        let mut new_words = Vec::new();
        if let Some(from) = config.from.as_ref().filter(|_| run.add_words) {
            let known = Checkpoint::open(from)?.card.vocabulary;
            let all =
                known.extended_by(&build_vocabulary(data.catalog(), &images, run.min_word_count)?);
            new_words
                .extend((known.size()..all.size()).map(|token| all.word(token as u32).to_owned()));
        }
        let batches = images.len().div_ceil(config.recipe.batch.images) as u64;
        Ok(Self {
            training_images: images.len(),
            val_images: val_images(&data).len(),
            steps: if run.steps > 0 {
                run.steps
            } else {
                run.epochs * batches.max(run.min_epoch_steps)
            },
            new_words,
        })
    }
}
