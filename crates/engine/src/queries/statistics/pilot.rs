//! FutureCap's pilot study: the probabilities that some models give to a split's references.

use boustro_core::{
    Result,
    confidence::{DEFAULT_THRESHOLD, Pilot},
};
use serde::{Deserialize, Serialize};

use super::{Scope, Statistic};
use crate::{ModelId, OpenData, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PilotStudy {
    pub scope: Scope,
    pub models: Vec<ModelId>,
}

impl Statistic for PilotStudy {
    /// One for each model, which is `None` if that model cannot read the features.
    type Value = Vec<Option<Pilot>>;
    type Accumulator = Self::Value;

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        self.models.clone()
    }

    fn start(&self, worker: &Worker, data: &OpenData) -> Result<(Self::Value, Vec<usize>)> {
        let mut pilots = Vec::new();
        for &model in &self.models {
            pilots
                .push(Some(Pilot::new(worker.session.captioner(model)?.card(), DEFAULT_THRESHOLD)));
        }
        Ok((pilots, self.scope.images(data)))
    }

    fn add(
        &self,
        pilots: &mut Self::Value,
        worker: &mut Worker,
        data: &OpenData,
        images: &[usize],
    ) -> Result<usize> {
        let references = |image: usize| &data.catalog().images[image].references[..];
        let captioned: Vec<_> =
            images.iter().copied().filter(|&image| !references(image).is_empty()).collect();
        let (images, regions) = worker.readable_by_all(data, &self.models, &captioned)?;
        let references: Vec<_> = images.iter().map(|&image| references(image)).collect();
        for ((&model, pilot), regions) in self.models.iter().zip(pilots).zip(regions) {
            let captioner = worker.session.captioner(model)?;
            if regions.iter().any(|regions| captioner.card().check_regions(regions).is_err()) {
                *pilot = None;
            }
            if let Some(pilot) = pilot {
                pilot.add(captioner.model(), &regions, &references)?;
            }
        }
        Ok(images.len())
    }

    fn value(&self, pilots: &mut Self::Value, _: bool) -> Self::Value {
        pilots.clone()
    }
}
