//! What the interface knows of the catalog: the entries of the images that it shows.

use std::sync::Arc;

use boustro_core::ImageId;
use boustro_engine::{
    NoAnswer, Reply,
    queries::{DescribeImage, ImageDescription, LocateImage, LocatedImage},
};

use super::Workspace;

impl Workspace {
    fn description_query(&self, image: usize) -> Option<DescribeImage> {
        let model = self.opened.model.as_ref().map(|model| model.source);
        Some(DescribeImage { image: self.image_at(image)?, model })
    }

    /// An image's id and references. The engine is asked for them if they are missing.
    pub fn describe_image(&mut self, image: usize) -> Option<Arc<ImageDescription>> {
        let query = self.description_query(image)?;
        self.engine.ask_or_earlier(query, |a, b| a.image.is_same(b.image)).ok()
    }

    /// The open image's id and references, once they are here.
    pub fn record(&self) -> Option<&ImageDescription> {
        let image = self.image_at(self.image?)?;
        self.engine.latest(|query: &DescribeImage| query.image.is_same(image)).map(Arc::as_ref)
    }

    /// Whether the open model was, as far as [`Self::describe_image`] has found out.
    pub fn was_trained_on(&self, image: usize) -> bool {
        let wanted = self.description_query(image);
        let known = self.engine.latest(|query: &DescribeImage| {
            wanted
                .as_ref()
                .is_some_and(|it| it.model == query.model && it.image.is_same(query.image))
        });
        known.is_some_and(|description| description.was_trained_on)
    }

    pub fn locate(&mut self, id: ImageId) -> Reply<LocatedImage> {
        let data = self.data_id().ok_or(NoAnswer::Pending)?;
        self.engine.ask(LocateImage { data, id })
    }
}
