//! [`Workspace`], which holds the parts of the state and does what takes several of them.

use boustro_core::{Result, data::Rating};
use boustro_engine::{
    CaptionSource, Command, Open, Opened, Request, System, Transport,
    queries::{AttentionChoice, ImageDescription, Scope},
};

use super::{
    Action, CaptionChoices, Connection, Correcting, Decoding, Editing, Extraction, ImageCache,
    ImageFilter, ImageList, Listing, Loading, ModelChoice, Notices, Purpose, Ratings, Reconnection,
    Runs, SavedTrace, ScreenImage, SearchSettings, View, caption_query,
    corrections::Corrections,
    edits::EditHistories,
    ratings::{Judged, no_caption},
    saving::Saving,
    statistics::Statistics,
    words::Patterns,
};

pub struct Workspace {
    pub engine: Connection,
    pub opened: Opened,
    pub loading: Loading,
    pub reconnection: Reconnection,
    pub corrections: Corrections,
    pub saving: Saving,
    pub ratings: Ratings,
    pub extraction: Extraction,
    pub model_choice: ModelChoice,
    pub list: ImageList,
    pub images: ImageCache,
    pub settings: SearchSettings,
    /// The layer and head that the Flows view shows, once it has chosen.
    pub attention: Option<AttentionChoice>,
    edits: EditHistories,
    pub patterns: Patterns,
    /// While there is one, the Flows view shows it in place of a search.
    pub saved_trace: Option<SavedTrace>,
    pub statistics: Statistics,
    pub runs: Runs,
    /// The view that this frame draws.
    view: View,
    pub notices: Notices,
    pub export_choices: CaptionChoices,
    /// Whether the explorer fills the screen, in large type, for an audience.
    pub is_presenting: bool,
    /// What a panel wants the application to do at the end of the frame.
    pub action: Option<Action>,
}

impl Workspace {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self {
            engine: Connection::new(transport),
            opened: Opened::default(),
            loading: Default::default(),
            reconnection: Default::default(),
            corrections: Default::default(),
            saving: Default::default(),
            ratings: Default::default(),
            extraction: Default::default(),
            model_choice: Default::default(),
            list: Default::default(),
            view: View::default(),
            images: Default::default(),
            settings: SearchSettings::default(),
            attention: None,
            edits: Default::default(),
            patterns: Default::default(),
            saved_trace: None,
            statistics: Default::default(),
            runs: Runs::default(),
            notices: Notices::default(),
            export_choices: CaptionChoices::default(),
            is_presenting: false,
            action: None,
        }
    }

    pub fn decoding(&mut self) -> Decoding<'_> {
        Decoding {
            engine: &mut self.engine,
            opened: &self.opened,
            image: self.list.image,
            settings: &mut self.settings,
            saved_trace: self.saved_trace.as_ref(),
            edits: self.edits.of(&self.opened, self.list.image),
            attention: self.attention,
            patterns: &mut self.patterns,
        }
    }

    pub fn editing(&mut self) -> Editing<'_> {
        self.decoding().edits
    }

    pub fn listing(&mut self) -> Listing<'_> {
        Listing {
            list: &mut self.list,
            engine: &mut self.engine,
            opened: &self.opened,
            settings: &self.settings,
            ratings: &self.ratings,
            notices: &mut self.notices,
        }
    }

    pub fn correcting(&mut self) -> Correcting<'_> {
        Correcting {
            may_send: self.reconnection.loss.is_none() && !self.loading.is_opening(),
            corrections: &mut self.corrections,
            saving: &mut self.saving,
            ratings: &mut self.ratings,
            engine: &mut self.engine,
            opened: &self.opened,
            notices: &mut self.notices,
            image: &mut self.list.image,
        }
    }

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
        self.list.scope(&self.engine, &self.opened)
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
        self.ratings.turn_to(data, system);
        // Elsewhere nothing depends on them, and dragging λ would caption them all again and again.
        let is_filtered =
            self.list.filter.as_ref().is_some_and(|it| *it != ImageFilter::Uncaptioned);
        if self.view == View::Gallery || is_filtered {
            self.ratings.ask_for_captions(&mut self.engine, &self.opened, self.list.image);
        }
        if !self.correcting().is_saving() {
            self.ratings.announce_changes(&labels, &mut self.notices);
        }
        let in_flows = self.list.image.zip(self.caption_in_flows());
        self.ratings.update_tags(labels, in_flows);
    }

    /// Brings up to date what follows from the answers and choices, before `view` is drawn. While
    /// `awaits_image`, a link is about to open an image, so none is chosen here.
    pub fn begin_frame(&mut self, view: View, awaits_image: bool) {
        self.view = view;
        // A saved trace belongs to one image, and to the Flows view.
        self.saved_trace.take_if(|saved| view != View::Flows || saved.image != self.list.image);
        if view != View::Gallery {
            self.list.followed = None;
        }
        self.correcting().update();
        self.update_ratings();
        self.listing().update();
        self.runs.watch_sought(&mut self.engine);
        self.runs.update_captions(&mut self.engine, &self.opened, &self.list, view == View::Train);
        let awaits_image = awaits_image || self.corrections.seeks_image();
        if self.list.image.is_none() && self.saved_trace.is_none() && !awaits_image {
            self.list.image = self.list.first_image(&self.opened);
        }
    }

    /// Requests what `view` has asked for while it was drawn. Returns whether anything was sent.
    pub fn end_frame(&mut self, view: View) -> bool {
        self.edits.apply_abandoned();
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
