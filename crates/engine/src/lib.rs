//! The engine: everything that the explorer needs which is slow or touches a file.
//!
//! The interface reaches it only through a [`Transport`], which carries [`Request`]s in and
//! [`Event`]s out. A request is either a [`Command`], which has an effect and runs once, or a list of
//! [`Query`]s, which have none and hold everything that their answers depend on.
//!
//! A [`Worker`] does the work, one short piece at a time. The desktop has a thread with a worker for
//! each [`Lane`] (`lanes`, `threads`), and so has each client of a server, which it reaches through
//! `remote`. A static web site has a single web worker for all lanes (`web`).

#![deny(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod column_choice;
mod correcting;
mod export;
mod extraction;
#[cfg(not(target_arch = "wasm32"))]
mod lanes;
mod mailbox;
mod open_data;
mod opening;
mod protocol;
pub mod queries;
mod query;
pub mod remote;
mod resources;
mod runs;
#[cfg(not(target_arch = "wasm32"))]
pub mod server;
mod session;
#[allow(clippy::disallowed_methods, reason = "a server stores no settings")]
mod settings;
pub mod site;
mod slow_models;
#[cfg(all(feature = "gui", not(target_arch = "wasm32")))]
mod svg_conversion;
#[cfg(not(target_arch = "wasm32"))]
mod threads;
mod towers;
#[cfg(target_arch = "wasm32")]
mod web;
mod worker;

pub use column_choice::ColumnChoice;
pub use correcting::Correction;
pub use export::{Export, ExportContent, SvgDocument};
pub use extraction::{Extract, Extracted, Transfer, WantedRegions};
#[cfg(not(target_arch = "wasm32"))]
pub use lanes::Lanes;
pub use open_data::{DataId, DataInfo, DataSource, Image};
pub use opening::{Open, OpenOutcome};
pub use protocol::{
    Capabilities, Command, Event, Lane, PretrainedModel, Request, ServerInfo, Transport,
};
pub use query::{AnyAnswer, AnyQuery, NoAnswer, Query, QueryKind, Reply};
pub use resources::Resources;
#[cfg(not(target_arch = "wasm32"))]
pub use runs::SharedRuns;
pub use runs::{RunCommand, RunEvent, RunState};
pub use session::{CaptionSource, Host, ModelId, ModelInfo, ModelSource, Opened, System};
pub use settings::{Recent, Settings};
#[cfg(not(target_arch = "wasm32"))]
pub use threads::Threads;
#[cfg(target_arch = "wasm32")]
pub use web::WebWorker;
pub use worker::EventSink;

use self::{open_data::OpenData, query::Need, session::Session, worker::Worker};

/// How many searches make one piece of background work. It is small in a browser, where a change of
/// λ has to wait for the piece in progress.
const PIECE: usize = if cfg!(target_arch = "wasm32") { 3 } else { 12 };
