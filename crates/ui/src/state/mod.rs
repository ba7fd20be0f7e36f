//! The state that the views share. Nothing here draws.

mod actions;
mod catalog;
mod connection;
mod corrections;
mod decoding;
mod edits;
mod events;
mod exports;
mod extraction;
mod image_list;
mod images;
mod notices;
mod ratings;
mod reconnection;
mod runs;
pub mod saving;
mod slot;
mod sources;
mod statistics;
mod words;

use std::{path::Path, sync::Arc};

use boustro_core::model::ModelCard;
use boustro_engine::{
    Command, DataId, DataInfo, DataSource, Image, Open, Opened, Request, RunCommand, Transport,
    queries::AttentionChoice,
};

pub use self::{
    actions::{Action, Subject, View},
    connection::Connection,
    decoding::{LAMBDA_STEPS, SavedTrace, SearchSettings},
    edits::EditKey,
    events::{JustOpened, Purpose},
    exports::{Artefact, CaptionChoices, FigureFormat, Panel, TableSubject},
    extraction::Consent,
    image_list::ImageFilter,
    images::ScreenImage,
    notices::Notices,
    runs::{Run, Runs},
    sources::{Source, SystemChoice},
};

/// The parts of the state. Each has a file here, with the methods that concern it.
pub struct Workspace {
    pub engine: Connection,
    pub opened: Opened,
    pub loading: events::Loading,
    pub reconnection: reconnection::Reconnection,
    pub corrections: corrections::Corrections,
    pub saving: saving::Saving,
    pub ratings: ratings::Ratings,
    pub extraction: extraction::Extraction,
    pub list: image_list::ImageList,
    /// The open image, as an index into the catalog.
    pub image: Option<usize>,
    pub images: images::ImageCache,
    pub settings: SearchSettings,
    /// The layer and head that the Flows view shows, once it has chosen.
    pub attention: Option<AttentionChoice>,
    edits: edits::EditHistories,
    patterns: words::Patterns,
    /// While there is one, the Flows view shows it in place of a search.
    pub saved_trace: Option<SavedTrace>,
    pub statistics: statistics::Statistics,
    pub runs: Runs,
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
            list: Default::default(),
            image: None,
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

    pub fn data_id(&self) -> Option<DataId> {
        self.opened.data.as_ref().map(|data| data.id)
    }

    pub fn data(&self) -> Option<&DataInfo> {
        self.opened.data.as_ref()
    }

    pub fn shows_bundled_data(&self) -> bool {
        self.opened.data.as_ref().is_some_and(|data| data.source == DataSource::Bundled)
    }

    /// What a score should say about the features.
    pub fn features(&self) -> &str {
        self.opened.data.as_ref().map_or("", |data| &data.features)
    }

    pub fn card(&self) -> Option<&Arc<ModelCard>> {
        self.opened.model.as_ref().map(|model| &model.card)
    }

    /// An image of the open data, as a query names it.
    pub fn image_at(&self, index: usize) -> Option<Image> {
        Some(Image { data: self.data_id()?, index })
    }

    pub fn can_caption(&self) -> bool {
        self.opened.model.is_some() && self.opened.mismatch.is_none()
    }

    pub fn open(&mut self, request: Open) {
        if request.is_local && self.engine.is_read_only() {
            let cause = "this server is read-only, and takes no uploads";
            return self
                .notices
                .error(boustro_core::Error::new(cause, "Open one of its own files"));
        }
        let request = self.loading.begin(request);
        self.engine.command(Command::Open(request));
    }

    /// Sends a command about a run, and lists that run if it is new.
    pub fn command_run(&mut self, command: RunCommand) {
        self.runs.prepare_for(&command);
        self.engine.send(Request::Run(command));
    }

    /// Lists a run, or all the runs in a folder. A run goes by its absolute path, which this
    /// computer cannot tell for a server's run.
    pub fn watch_runs(&mut self, folder: &Path) {
        let absolute = std::path::absolute(folder).ok().filter(|_| !self.engine.is_remote());
        self.runs.seek(absolute.unwrap_or_else(|| folder.to_owned()));
    }

    /// Brings up to date what follows from the answers and choices, before `view` is drawn. While
    /// `awaits_image`, a link is about to open an image, so none is chosen here.
    pub fn begin_frame(&mut self, view: View, awaits_image: bool) {
        // A saved trace belongs to one image, and to the Flows view.
        self.saved_trace.take_if(|saved| view != View::Flows || saved.image != self.image);
        if view != View::Gallery {
            self.list.followed = None;
        }
        self.update_corrections(view);
        self.update_list();
        self.watch_sought_runs();
        self.update_checkpoint_captions(view == View::Train);
        let awaits_image = awaits_image || self.corrections.seeks_image();
        if self.image.is_none() && self.saved_trace.is_none() && !awaits_image {
            self.image = self.first_image();
        }
    }

    /// Requests what `view` has asked for while it was drawn. Returns whether anything was sent.
    pub fn end_frame(&mut self, view: View) -> bool {
        self.edits.apply_abandoned();
        if let Some(image) = self.image {
            self.describe_image(image);
        }
        let large = self.image.filter(|_| view != View::Gallery);
        let visible = self.request_images(large);
        let sent_extraction = self.request_extraction(large.into_iter().chain(visible).collect());
        self.engine.send_queries() | sent_extraction
    }
}
