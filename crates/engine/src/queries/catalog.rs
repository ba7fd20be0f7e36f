//! Queries for entries of the catalog. The interface asks only for the images that it shows, so a
//! large catalog never crosses the transport.

use std::sync::Arc;

use boustro_core::{ImageId, Split};
use serde::{Deserialize, Serialize};

use crate::{DataId, Image, Lane, ModelSource, Need, Query, Reply, Worker};

/// An image's id, split and references.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DescribeImage {
    pub image: Image,
    /// The model whose training images are looked through.
    pub model: Option<ModelSource>,
}

#[derive(Serialize, Deserialize)]
pub struct ImageDescription {
    pub id: ImageId,
    pub split: Option<Split>,
    pub references: Vec<String>,
    pub was_trained_on: bool,
}

impl Query for DescribeImage {
    type Answer = Arc<ImageDescription>;
    const LANE: Lane = Lane::Interactive;
    const BATCH: usize = 64;
    const ANSWERS_KEPT: usize = 512;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let data = worker.session.data(self.image.data)?;
        let record = data.record(self.image.index)?;
        let model = self.model.and_then(|source| worker.session.open_model(source));
        let was_trained_on = model.is_some_and(|model| {
            data.catalog().was_trained_on(self.image.index, &model.captioner.card().training_images)
        });
        Ok(Arc::new(ImageDescription {
            id: record.id.clone(),
            split: record.split,
            references: record.texts().into_iter().map(String::from).collect(),
            was_trained_on,
        }))
    }
}

/// The image that an id or a file name means, as a person typed it or a link holds it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LocateImage {
    pub data: DataId,
    pub id: ImageId,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LocatedImage {
    pub index: usize,
    pub split: Option<Split>,
}

impl Query for LocateImage {
    type Answer = LocatedImage;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<LocatedImage> {
        let data = worker.session.data(self.data)?;
        let index = data.catalog().find(&self.id)?;
        Ok(LocatedImage { index, split: data.record(index)?.split })
    }
}

/// The ids under which results for these images are written, each with its image's split.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ResultIds {
    pub data: DataId,
    pub images: Vec<usize>,
}

impl Query for ResultIds {
    type Answer = Arc<[(ImageId, Option<Split>)]>;
    const LANE: Lane = Lane::Files;
    const ANSWERS_KEPT: usize = 1;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        Vec::new()
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let data = worker.session.data(self.data)?;
        let splits = self.images.iter().map(|&image| Ok(data.record(image)?.split));
        let splits = splits.collect::<Reply<Vec<_>>>()?;
        Ok(data.catalog().result_ids(&self.images).into_iter().cloned().zip(splits).collect())
    }
}
