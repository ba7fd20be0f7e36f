//! The messages between the interface and the engine. All of them are serialisable.

use std::path::PathBuf;

use boustro_core::{Error, Result, data::Change, extract::Progress};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{
    AnyAnswer, Correction, DataId, DataInfo, Export, Extract, Extracted, Open, OpenOutcome,
    QueryKind, RunCommand, RunEvent, Settings, Transfer, query::AnyQuery,
};

/// A connection to an engine. The program chooses one when it starts the explorer.
pub trait Transport {
    fn send(&self, request: Request);

    /// The next event, without waiting. The first is always [`Event::Capabilities`].
    fn receive(&self) -> Option<Event>;

    /// Whether every request has been dealt with, though its events may not have been received.
    /// A training run does not count.
    fn is_idle(&self) -> bool;
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    /// The queries of one kind that are wanted now, the most urgent first. They replace the earlier
    /// ones of that kind, so an empty list cancels.
    Queries(QueryKind, Vec<AnyQuery>),
    Command(Box<Command>),
    Run(RunCommand),
    /// Files that a visitor has given to a web page. Later requests can name these paths.
    AddFiles(Vec<(PathBuf, ByteBuf)>),
    /// Tries a web page's failed downloads again.
    RetryDownloads,
}

/// Work that has an effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "only on Windows, whose paths are larger")]
pub enum Command {
    Open(Open),
    Correct(Correction),
    /// Takes in the corrections that others have stored. The engine gives this command to itself.
    Refresh,
    Export(Export),
    /// Writes captions beside their photos. No text of a person's is replaced.
    WriteSidecars {
        data: DataId,
        model: String,
        captions: Vec<(usize, String)>,
        /// The images that get the user's own captions.
        #[serde(default)]
        own: Vec<usize>,
    },
    /// Stores what has changed from the first settings to the second.
    SaveSettings(Settings, Settings),
    Extract(Extract),
    /// Downloads the public data set or the pretrained model of this name.
    Download(String),
    Cancel(Transfer),
}

impl Command {
    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn is_correction(&self) -> bool {
        matches!(self, Self::Correct(_))
    }

    pub(super) fn lane(&self) -> Lane {
        match self {
            Self::Open(_) | Self::Correct(_) | Self::Refresh => Lane::Background,
            Self::Export(_) | Self::WriteSidecars { .. } | Self::SaveSettings(..) => Lane::Files,
            Self::Extract(_) | Self::Cancel(Transfer::Extractor) => Lane::Extraction,
            Self::Download(_) | Self::Cancel(Transfer::Collection) => Lane::Network,
        }
    }
}

/// Work in one lane never waits for work in another, except in a browser.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lane {
    /// What the user is waiting for. Training pauses while this lane is busy.
    Interactive,
    /// Opening, saving corrections, and photos.
    Background,
    /// A model's work that nothing else waits for: the gallery's captions, and evidence.
    Captions,
    /// Work over a whole split.
    Statistics,
    /// Exports, settings, and questions about paths.
    Files,
    Extraction,
    Network,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Capabilities(Capabilities),
    Answer(Box<AnyAnswer>),
    /// The words that a slow model has written so far, for a query that has no answer yet.
    Writing(AnyQuery, String),
    Opened(Box<OpenOutcome>),
    /// A web page could not download what this request names. Sending it again tries again.
    OpenInterrupted(Box<Open>, Error),
    /// The open data has other corrections now, and these warnings about their files.
    DataChanged(Box<DataInfo>, Vec<String>),
    /// The number of a [`Correction`], and the changes that undo it or why it is not saved.
    Corrected(u64, Result<Vec<Change>>),
    Exported(PathBuf),
    /// This many captions were written beside their photos, of that many.
    WroteSidecars(usize, usize),
    /// The name and content of an export, from an engine that has no file system.
    ExportedBytes(PathBuf, ByteBuf),
    Extracted(DataId, Extracted),
    ExtractorMissing,
    /// `None` when the transfer is over, whatever its outcome.
    Transferring(Transfer, Option<Progress>),
    /// A public data set is now in this folder.
    Downloaded(PathBuf),
    /// The pretrained model of this name can be opened now, or else its download has stopped.
    ModelDownloadEnded {
        name: String,
        is_complete: bool,
    },
    /// What a web page is downloading from its site, and what it could not.
    Fetching {
        progress: Option<Progress>,
        failure: Option<Error>,
    },
    Run(PathBuf, RunEvent),
    /// The connection to a server is gone. Unless `is_final`, the transport keeps trying.
    Disconnected {
        error: Error,
        is_final: bool,
    },
    /// The connection is back, to a new session in which nothing is open.
    Reconnected,
    Failed(Error),
}

/// What an engine can do. The interface looks at this, and never at the platform.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    pub can_train: bool,
    pub can_extract: bool,
    /// Whether `detr-siglip-1` was downloaded when a desktop's engine started.
    pub has_extractor: bool,
    pub can_change_device: bool,
    /// Where a dialog proposes to save. `None` in a browser.
    pub working_folder: Option<PathBuf>,
    /// The public data sets that it can download: each one's name, and the notice to show first.
    pub collections: Vec<(String, String)>,
    /// The pretrained models that it has, or can download.
    pub pretrained: Vec<PretrainedModel>,
    /// The name of a web site's or a server's own data, if it has any.
    pub published_data: Option<String>,
    /// The name of a web site's or a server's own model, if it has one.
    pub published_model: Option<String>,
    /// Present if the engine is a server's. Paths then name the server's files, except in exports.
    pub server: Option<ServerInfo>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PretrainedModel {
    pub name: String,
    /// Its name on Hugging Face.
    pub repository: String,
    pub bytes: u64,
    pub is_downloaded: bool,
}

#[cfg(not(target_arch = "wasm32"))]
impl PretrainedModel {
    /// Those with short names, the best last.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        boustro_core::pretrained::KNOWN.iter().map(|known| Self {
            name: known.name.to_owned(),
            repository: known.repository.to_owned(),
            bytes: known.download_bytes(),
            is_downloaded: boustro_core::pretrained::is_downloaded(known.name.as_ref()),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServerInfo {
    /// The model that a client opens first: a bundled name or a path.
    pub model: PathBuf,
    /// Where the Train view proposes to put new runs.
    pub runs_folder: PathBuf,
    /// Whether it refuses training, uploads and downloads.
    pub is_read_only: bool,
}
