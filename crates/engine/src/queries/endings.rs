//! The Endings view's query: one caption under each fix for bad endings.

use std::{collections::hash_map::Entry, sync::Arc};

use boustro_core::{
    Error, ImageId, Result,
    evaluate::{
        fixes::{EndingRewards, Versions, versions_of_image, versions_of_text},
        images_of_entries,
    },
    text::endings::WordLists,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{CaptionSource, DataId, Image, Lane, ModelId, Need, OpenData, Query, Reply, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EndingFixes {
    pub data: DataId,
    pub source: CaptionSource,
    /// An image, or an entry of a results file.
    pub item: usize,
    /// The source's counterpart that was trained with the corrected reward, if it has one.
    pub retrained: Option<ModelId>,
    pub lists: WordLists,
}

#[derive(Serialize, Deserialize)]
pub struct FixedCaption {
    pub id: ImageId,
    /// `None` for an entry of a results file whose image is not in the open data.
    pub image: Option<usize>,
    pub versions: Versions,
    /// By version and flow; empty if the image has no references.
    pub ciders: [Vec<f64>; 4],
    /// For each flow of the raw version; empty if the image has no references.
    pub ending_rewards: Vec<EndingRewards>,
}

/// The image of each entry, by results file. What an id means depends on the whole file.
#[derive(Default)]
struct EntryImages(FxHashMap<usize, Vec<Option<usize>>>);

/// The image of each entry of a results file, if it is in the open data.
pub(super) fn entry_images<'a>(
    worker: &'a mut Worker,
    data: &OpenData,
    results: usize,
) -> Result<&'a [Option<usize>]> {
    let file = worker.session.results(results)?;
    Ok(match worker.memo::<EntryImages>().0.entry(results) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(images_of_entries(data.catalog(), &file.results)?),
    })
}

impl Query for EndingFixes {
    type Answer = Arc<FixedCaption>;
    const LANE: Lane = Lane::Interactive;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        match self.source {
            CaptionSource::Results(_) => Vec::new(),
            CaptionSource::Model(model) => {
                let models = [model].into_iter().chain(self.retrained).map(Need::Model);
                models.chain([Need::Regions(Image { data: self.data, index: self.item })]).collect()
            }
        }
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let data = worker.session.data(self.data)?;
        let (id, image, versions) = match self.source {
            CaptionSource::Results(index) => {
                let file = worker.session.results(index)?;
                let missing = || Error::new("the file has no such entry", "Choose another");
                let (id, text) = file.results.entries.get(self.item).ok_or_else(missing)?;
                let image = entry_images(worker, &data, index)?[self.item];
                (id.clone(), image, versions_of_text(text, &self.lists))
            }
            CaptionSource::Model(model) => {
                let session = &worker.session;
                let regions = data.regions(&session.extractor_of(model), self.item)?;
                let model = session.captioner(model)?;
                let retrained = self.retrained.map(|it| session.captioner(it)).transpose()?;
                let versions = versions_of_image(
                    &model,
                    retrained.as_deref(),
                    &regions,
                    &self.lists,
                    worker.watcher(&model, true),
                )?;
                (data.catalog().images[self.item].id.clone(), Some(self.item), versions)
            }
        };
        let lines = |version: usize| versions[version].iter().flat_map(|version| &version.lines);
        let ciders = std::array::from_fn(|version| {
            lines(version).filter_map(|line| data.cider(image?, &line.text)).collect()
        });
        let ending_rewards =
            lines(0).filter_map(|line| data.ending_rewards(image?, line)).collect();
        Ok(Arc::new(FixedCaption { id, image, versions, ciders, ending_rewards }))
    }
}
