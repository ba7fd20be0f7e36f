//! A model's caption for every image of a split, for exporting.

use std::sync::Arc;

use boustro_core::{DecodeOptions, ImageId, Result, data::Catalog};
use serde::{Deserialize, Serialize};

use super::{Scope, Statistic};
use crate::{ModelId, OpenData, Worker, queries::caption_all};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AllCaptions {
    pub scope: Scope,
    pub model: ModelId,
    pub options: DecodeOptions,
}

impl Statistic for AllCaptions {
    /// Each image, the id that its result is written under, and its caption. Empty until complete.
    type Value = Vec<(usize, ImageId, String)>;
    type Accumulator = (Arc<Catalog>, Vec<(usize, String)>);

    fn scope(&self) -> Scope {
        self.scope
    }

    fn models(&self) -> Vec<ModelId> {
        vec![self.model]
    }

    fn start(&self, _: &Worker, data: &OpenData) -> Result<(Self::Accumulator, Vec<usize>)> {
        Ok(((data.dataset.catalog().clone(), Vec::new()), self.scope.images(data)))
    }

    fn add(
        &self,
        (_, all): &mut Self::Accumulator,
        worker: &mut Worker,
        data: &OpenData,
        images: &[usize],
    ) -> Result<usize> {
        let (images, regions) = data.readable(images)?;
        let captions =
            caption_all(&*worker.session.captioner(self.model)?, &regions, &self.options)?;
        all.extend(images.iter().copied().zip(captions.into_iter().map(|caption| caption.text)));
        Ok(images.len())
    }

    fn value(&self, (catalog, all): &mut Self::Accumulator, is_complete: bool) -> Self::Value {
        let all = if is_complete { &all[..] } else { &[] };
        let ids = catalog.result_ids(&Vec::from_iter(all.iter().map(|(image, _)| *image)));
        all.iter()
            .zip(ids)
            .map(|((image, caption), id)| (*image, id.clone(), caption.clone()))
            .collect()
    }
}
