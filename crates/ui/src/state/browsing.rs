//! [`Browsing`], the part of the state that every view is given.

use boustro_engine::{
    Opened,
    queries::{ImageDescription, Scope},
};

use super::{
    Action, Connection, Correcting, Decoding, Editing, Extraction, ImageCache, ImageList, Listing,
    Loading, Notices, Ratings, Review, ScreenImage, SearchSettings, SearchState,
    statistics::Statistics,
};

/// The open images and models, and the engine that answers queries about them. A view cannot change
/// what is open, and asks for that with an [`Action`].
pub struct Browsing<'a> {
    pub engine: &'a mut Connection,
    pub opened: &'a Opened,
    pub loading: &'a Loading,
    pub list: &'a mut ImageList,
    pub images: &'a mut ImageCache,
    pub extraction: &'a mut Extraction,
    pub statistics: &'a mut Statistics,
    pub notices: &'a mut Notices,
    pub actions: &'a mut Vec<Action>,
    /// It is false while the connection to a server is lost.
    pub is_connected: bool,
    pub is_presenting: bool,
}

impl Browsing<'_> {
    /// The open image's id and references, once they are here.
    pub fn record(&self) -> Option<&ImageDescription> {
        self.engine.description(self.opened.image_at(self.list.image?)?)
    }

    /// The open image's photo, or its thumbnail until that arrives.
    pub fn photo(&self) -> Option<&ScreenImage> {
        self.images.photo(self.list.image?)
    }

    /// The split that the gallery shows, as a statistic names it.
    pub fn scope(&self) -> Option<Scope> {
        self.list.scope(self.engine, self.opened)
    }

    pub fn decoding<'a>(&'a mut self, search: &'a mut SearchState) -> Decoding<'a> {
        search.decoding(self.engine, self.opened, self.list.image)
    }

    pub fn editing<'a>(&'a mut self, search: &'a mut SearchState) -> Editing<'a> {
        self.decoding(search).edits
    }

    pub fn listing<'a>(
        &'a mut self,
        settings: &'a SearchSettings,
        ratings: &'a Ratings,
    ) -> Listing<'a> {
        let Self { list, engine, opened, notices, .. } = self;
        Listing { list, engine, opened, settings, ratings, notices }
    }

    pub fn correcting<'a>(&'a mut self, review: &'a mut Review) -> Correcting<'a> {
        let may_send = self.is_connected && !self.loading.is_opening();
        review.correcting(self.engine, self.opened, self.notices, &mut self.list.image, may_send)
    }
}
