//! [`Workspace`], which holds the parts of the state and does what takes several of them.

use boustro_core::{Result, data::Rating};
use boustro_engine::{
    CaptionSource, Command, Open, Opened, Request, System, Transport, queries::ImageDescription,
};

use super::{
    Action, Browsing, CaptionChoices, Connection, Correcting, Decoding, Extraction, ImageCache,
    ImageFilter, ImageList, Listing, Loading, ModelChoice, Notices, Purpose, Reconnection, Review,
    Runs, SearchState, View, caption_query,
    ratings::{Judged, no_caption},
    statistics::Statistics,
};

pub struct Workspace {
    pub engine: Connection,
    pub opened: Opened,
    pub loading: Loading,
    pub reconnection: Reconnection,
    pub review: Review,
    pub extraction: Extraction,
    pub model_choice: ModelChoice,
    pub list: ImageList,
    pub images: ImageCache,
    pub search: SearchState,
    pub statistics: Statistics,
    pub runs: Runs,
    /// The view that this frame draws.
    view: View,
    pub notices: Notices,
    pub export_choices: CaptionChoices,
    /// Whether the explorer fills the screen, in large type, for an audience.
    pub is_presenting: bool,
    /// What the panels want the application to do at the end of the frame.
    pub actions: Vec<Action>,
}

/// The workspace, divided for handing to views.
pub struct Parts<'a> {
    pub browsing: Browsing<'a>,
    pub search: &'a mut SearchState,
    pub review: &'a mut Review,
    pub runs: &'a mut Runs,
    pub export_choices: &'a mut CaptionChoices,
}

impl Workspace {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self {
            engine: Connection::new(transport),
            opened: Opened::default(),
            loading: Default::default(),
            reconnection: Default::default(),
            review: Default::default(),
            extraction: Default::default(),
            model_choice: Default::default(),
            list: Default::default(),
            view: View::default(),
            images: Default::default(),
            search: Default::default(),
            statistics: Default::default(),
            runs: Runs::default(),
            notices: Notices::default(),
            export_choices: CaptionChoices::default(),
            is_presenting: false,
            actions: Vec::new(),
        }
    }

    pub fn parts(&mut self) -> Parts<'_> {
        let browsing = Browsing {
            engine: &mut self.engine,
            opened: &self.opened,
            loading: &self.loading,
            list: &mut self.list,
            images: &mut self.images,
            extraction: &mut self.extraction,
            statistics: &mut self.statistics,
            notices: &mut self.notices,
            actions: &mut self.actions,
            is_connected: self.reconnection.loss.is_none(),
            is_presenting: self.is_presenting,
        };
        let Self { search, review, runs, export_choices, .. } = self;
        Parts { browsing, search, review, runs, export_choices }
    }

    pub fn decoding(&mut self) -> Decoding<'_> {
        self.search.decoding(&mut self.engine, &self.opened, self.list.image)
    }

    pub fn listing(&mut self) -> Listing<'_> {
        let Self { list, engine, opened, notices, search, review, .. } = self;
        let (settings, ratings) = (&search.settings, &review.ratings);
        Listing { list, engine, opened, settings, ratings, notices }
    }

    pub fn correcting(&mut self) -> Correcting<'_> {
        let may_send = self.reconnection.loss.is_none() && !self.loading.is_opening();
        let Self { review, engine, opened, notices, list, .. } = self;
        review.correcting(engine, opened, notices, &mut list.image, may_send)
    }

    /// The open image's id and references, once they are here.
    pub fn record(&self) -> Option<&ImageDescription> {
        self.engine.description(self.opened.image_at(self.list.image?)?)
    }

    pub fn open(&mut self, request: Open) {
        if request.is_local && self.engine.is_read_only() {
            let cause = "this server is read-only, and takes no uploads";
            return self
                .notices
                .error(boustro_core::Error::new(cause, "Open one of its own files"));
        }
        if self.awaits_download(&request) {
            return;
        }
        let request = self.loading.begin(request);
        self.engine.command(Command::Open(request));
    }

    pub fn open_for(&mut self, purpose: Purpose, request: Open) {
        self.open(request);
        self.loading.purpose = (self.loading.requested, purpose);
    }

    /// Tries a web page's failed downloads again.
    pub fn retry_downloads(&mut self) {
        self.engine.send(Request::RetryDownloads);
        if let Some((rest, _)) = self.loading.interrupted.take() {
            self.open_for(Purpose::Restore, rest);
        }
    }

    /// Reads the open data's files again.
    pub fn reload_data(&mut self) {
        let Some(data) = self.opened.data() else { return };
        let (earlier_data, data) = (Some((data.id, data.digest)), Some(data.source.clone()));
        self.open(Open { data, earlier_data, is_reload: true, ..Open::default() });
    }

    /// Gives the open image a tag or its caption a rating, or takes that away.
    pub fn toggle_tag(&mut self, tag: &str) {
        let outcome = match Rating::parse(tag) {
            Some(rating) => {
                self.caption_to_rate().map(|it| self.correcting().toggle_rating(rating, it))
            }
            None => self.correcting().toggle_tag(tag),
        };
        outcome.unwrap_or_else(|error| self.notices.error(error));
    }

    /// The open image's caption in the view that is shown.
    fn caption_to_rate(&mut self) -> Result<Judged> {
        let image = self.list.image.ok_or_else(no_caption)?;
        let (shown, system) = if self.view == View::Flows {
            let search = self.decoding().search().ok_or_else(no_caption)?;
            let source = CaptionSource::Model(search.model);
            (self.caption_in_flows(), Some(System { source, options: search.options }))
        } else {
            let mut listing = self.listing();
            (listing.caption(image).ok().map(|caption| caption.text), listing.system())
        };
        Judged::new(shown, system.and_then(|system| caption_query(&self.opened, image, system)))
    }

    fn caption_in_flows(&mut self) -> Option<String> {
        let trace = (self.view == View::Flows).then(|| self.decoding().current_trace())?;
        Some(trace.ok()?.caption.text.clone())
    }

    fn update_ratings(&mut self) {
        let system = self.listing().system();
        let Some(data) = self.opened.data() else { return };
        let labels = data.labels.clone();
        self.review.ratings.turn_to(data, system);
        // Elsewhere nothing depends on them, and dragging λ would caption them all again and again.
        let is_filtered =
            self.list.filter.as_ref().is_some_and(|it| *it != ImageFilter::Uncaptioned);
        if self.view == View::Gallery || is_filtered {
            self.review.ratings.ask_for_captions(&mut self.engine, &self.opened, self.list.image);
        }
        if !self.correcting().is_saving() {
            self.review.ratings.announce_changes(&labels, &mut self.notices);
        }
        let in_flows = self.list.image.zip(self.caption_in_flows());
        self.review.ratings.update_tags(labels, in_flows);
    }

    /// Brings up to date what follows from the answers and choices, before `view` is drawn. While
    /// `awaits_image`, a link is about to open an image, so none is chosen here.
    pub fn begin_frame(&mut self, view: View, awaits_image: bool) {
        self.view = view;
        // A saved trace belongs to one image, and to the Flows view.
        self.search
            .saved_trace
            .take_if(|saved| view != View::Flows || saved.image != self.list.image);
        if view != View::Gallery {
            self.list.followed = None;
        }
        self.correcting().update();
        self.update_ratings();
        self.listing().update();
        self.runs.watch_sought(&mut self.engine);
        self.runs.update_captions(&mut self.engine, &self.opened, &self.list, view == View::Train);
        let awaits_image = awaits_image || self.review.corrections.seeks_image();
        if self.list.image.is_none() && self.search.saved_trace.is_none() && !awaits_image {
            self.list.image = self.list.first_image(&self.opened);
        }
    }

    /// Requests what `view` has asked for while it was drawn. Returns whether anything was sent.
    pub fn end_frame(&mut self, view: View) -> bool {
        self.search.edits.apply_abandoned();
        if let Some(image) = self.list.image {
            self.engine.describe_image(&self.opened, image);
        }
        let large = self.list.image.filter(|_| view != View::Gallery);
        let visible = self.images.request(&mut self.engine, &self.opened, large);
        let sent_extraction =
            self.extraction.request(&mut self.engine, &self.opened, large, visible);
        self.engine.send_queries() | sent_extraction
    }
}
