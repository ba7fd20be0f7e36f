//! The query for what any system, a model or a results file, says about an image.

use serde::{Deserialize, Serialize};

use super::endings::entry_images;
use crate::{CaptionSource, Image, Lane, Need, Query, Reply, System, Worker};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CaptionOf {
    pub image: Image,
    pub system: System,
}

impl Query for CaptionOf {
    /// `None` if a results file has nothing for the image.
    type Answer = Option<String>;
    const LANE: Lane = Lane::Captions;
    const ANSWERS_KEPT: usize = 256;

    fn needs(&self, _: &Worker) -> Vec<Need> {
        match self.system.source {
            CaptionSource::Model(model) => vec![Need::Model(model), Need::Regions(self.image)],
            CaptionSource::Results(_) => Vec::new(),
        }
    }

    fn run(&self, worker: &mut Worker) -> Reply<Self::Answer> {
        let data = worker.session.data(self.image.data)?;
        match self.system.source {
            CaptionSource::Model(model) => {
                let captioner = worker.session.captioner(model)?;
                let regions = [worker.session.regions(self.image, model)?];
                let options = &self.system.options;
                let mut captions = worker.caption_all(&captioner, &regions, options, false)?;
                Ok(captions.pop().map(|caption| caption.text))
            }
            CaptionSource::Results(index) => {
                let file = worker.session.results(index)?;
                let images = entry_images(worker, &data, index)?;
                let entry = images.iter().position(|image| *image == Some(self.image.index));
                Ok(entry.map(|entry| file.results.entries[entry].1.clone()))
            }
        }
    }
}
