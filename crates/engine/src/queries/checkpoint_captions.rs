//! The Train view's query: the captions that a run's model gives at one step. A run keeps no older
//! checkpoints, so the window asks after each save.

use std::path::PathBuf;

use boustro_core::{
    Captioner, DecodeOptions, Error, ImageId,
    decode::{Searches, open_model},
    extract::ExtractorKind,
};
use serde::{Deserialize, Serialize};

use super::ModelText;
use crate::{DataId, Lane, Need, Query, Reply, Worker};

/// A pretrained model captions only this many, since each takes a second from the training.
const PRETRAINED_IMAGES: usize = 4;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckpointCaptions {
    /// The starting model at step 0, and later the run's last checkpoint.
    pub model: PathBuf,
    pub step: u64,
    pub data: DataId,
    /// The first must have regions. Others that have none are left out.
    pub images: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CaptionsAtStep {
    /// Of the checkpoint that was there, which may be newer than the one that was asked for.
    pub step: u64,
    pub captions: Vec<(ImageId, ModelText)>,
}

impl Query for CheckpointCaptions {
    type Answer = CaptionsAtStep;
    const LANE: Lane = Lane::Captions;
    const ANSWERS_KEPT: usize = 1;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<CaptionsAtStep> {
        Error::unless_within("the number of images", self.images.len(), 0..=64)?;
        let data = worker.session.data(self.data)?;
        let captioner =
            Captioner::from(open_model(Searches::One, &self.model, &worker.session.devices)?);
        let kind = ExtractorKind::of(captioner.card());
        if let Some(&first) = self.images.first() {
            // The lane of extraction knows only the towers of open models.
            if worker.session.owner_of_tower(kind.name()).is_none() {
                worker.run_tower(&data, &kind, first);
            }
            data.regions(&kind, first)?;
        }
        let read = |&image: &usize| Some((image, data.regions(&kind, image).ok()?));
        let most = if kind.is_tower() { PRETRAINED_IMAGES } else { self.images.len() };
        let (images, regions): (Vec<_>, Vec<_>) =
            self.images.iter().filter_map(read).take(most).unzip();
        let step = match captioner.card().history.last() {
            Some(stage) if self.step > 0 => stage.steps,
            _ => self.step,
        };
        let options =
            DecodeOptions { confidence: true, ..DecodeOptions::for_model(captioner.card()) };
        let captions = worker.caption_all(&captioner.into(), &regions, &options, false)?;
        let ids = images.iter().map(|&image| data.catalog().images[image].id.clone());
        let captions = ids.zip(captions.into_iter().map(ModelText::from)).collect();
        Ok(CaptionsAtStep { step, captions })
    }
}
