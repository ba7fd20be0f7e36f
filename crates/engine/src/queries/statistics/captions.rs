//! A caption for every image of a split, for exporting.

use std::{collections::BTreeMap, sync::Arc};

use boustro_core::{DecodeOptions, ImageId, Result, data::Catalog};
use serde::{Deserialize, Serialize};

use super::{Scope, Statistic};
use crate::{ModelId, OpenData, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AllCaptions {
    pub scope: Scope,
    pub model: ModelId,
    pub options: DecodeOptions,
    /// Whether an image that has a caption of the user's own gets that, and not the model's.
    pub prefers_own: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ExportedCaption {
    pub image: usize,
    /// The id that its result is written under.
    pub id: ImageId,
    pub text: String,
    pub is_own: bool,
}

impl Statistic for AllCaptions {
    /// Empty until complete.
    type Value = Vec<ExportedCaption>;
    /// Each image's caption, and whether that is the user's own.
    type Accumulator = (Arc<Catalog>, BTreeMap<usize, (String, bool)>);

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        vec![self.model]
    }

    fn start(&self, _: &Worker, data: &OpenData) -> Result<(Self::Accumulator, Vec<usize>)> {
        let mut images = self.scope.images(data);
        let mut own = BTreeMap::new();
        for &image in images.iter().filter(|_| self.prefers_own) {
            let first = data.dataset.corrected().own_captions(image).into_iter().next();
            own.extend(first.map(|text| (image, (text, true))));
        }
        images.retain(|image| !own.contains_key(image));
        Ok(((data.dataset.catalog().clone(), own), images))
    }

    fn add(
        &self,
        (_, all): &mut Self::Accumulator,
        worker: &mut Worker,
        data: &OpenData,
        images: &[usize],
    ) -> Result<usize> {
        if let Some(stored) = worker.session.stored(self.model) {
            for &image in images {
                all.insert(image, (stored.text(data, image, &self.options)?, false));
            }
            return Ok(images.len());
        }
        let (images, regions) = worker.readable(data, self.model, images)?;
        let captioner = worker.session.captioner(self.model)?;
        let captions = worker.caption_all(&captioner, &regions, &self.options, false)?;
        all.extend(images.iter().zip(captions).map(|(&image, it)| (image, (it.text, false))));
        Ok(images.len())
    }

    fn value(&self, (catalog, all): &mut Self::Accumulator, is_complete: bool) -> Self::Value {
        if !is_complete {
            return Vec::new();
        }
        let ids = catalog.result_ids(&Vec::from_iter(all.keys().copied()));
        let captions = all.clone().into_iter().zip(ids.into_iter().cloned());
        captions
            .map(|((image, (text, is_own)), id)| ExportedCaption { image, id, text, is_own })
            .collect()
    }
}
