//! The state that the views share. Nothing here draws.
//!
//! [`Workspace`] holds the parts, and only the application sees it whole. A view is given [`Browsing`],
//! and those of [`SearchState`], [`Review`] and [`Runs`] that it uses. A panel is given the parts that
//! it uses, or one of the four types that borrow several for one job: [`Decoding`], [`Editing`],
//! [`Listing`] and [`Correcting`].

mod actions;
mod browsing;
mod connection;
mod corrections;
mod decoding;
mod edits;
mod events;
mod exports;
mod extraction;
mod image_list;
mod images;
mod loading;
mod model_choice;
mod notices;
mod ratings;
mod runs;
pub mod saving;
mod slot;
mod sources;
mod statistics;
mod words;
mod workspace;

pub use self::{
    actions::{Action, Subject, View},
    browsing::Browsing,
    connection::Connection,
    corrections::{Correcting, Review},
    decoding::{Decoding, LAMBDA_STEPS, SavedTrace, SearchSettings, SearchState, lambda_at},
    edits::{EditKey, Editing},
    exports::{Artefact, CaptionChoices, FigureFormat, Panel, TableSubject},
    extraction::{Consent, Extraction},
    image_list::{ImageFilter, ImageList, Listing},
    images::{ImageCache, ScreenImage},
    loading::{JustOpened, Loading, Purpose, Reconnection},
    model_choice::{ModelChoice, Offered},
    notices::Notices,
    ratings::{Ratings, caption_query},
    runs::{Run, Runs},
    sources::{Source, SystemChoice},
    words::MOST_PATTERN_CHARACTERS,
    workspace::{Parts, Workspace},
};
