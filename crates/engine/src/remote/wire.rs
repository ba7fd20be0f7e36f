//! What a client and a server send each other.
//!
//! The client begins with a [`Hello`]. The server answers with its capabilities, or with a
//! [`Refusal`]. Those two are JSON text, and never change, so that any two versions can tell that
//! they differ. Everything else is CBOR.
//!
//! The server cuts each message into frames, whose first byte holds the flags [`LAST`] and
//! [`URGENT`]. The frames of an urgent message overtake those of any other, so a change of λ does
//! not wait for a long list. An empty frame is a heartbeat.

use std::time::Duration;

use boustro_core::{Error, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::{Event, Request};

/// The queries may change with every release, so both ends must be of the same one.
pub const PROTOCOL: &str = concat!("boustro ", env!("CARGO_PKG_VERSION"), ", protocol 4");

pub const MAX_REQUEST_BYTES: usize = 8 << 20;
pub const MAX_UPLOAD_BYTES: u64 = 512 << 20;
/// Of all that a server has stored.
pub const MAX_TOTAL_UPLOAD_BYTES: u64 = 4 << 30;
pub const MAX_UPLOADS: usize = 10_000;

pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// A client that hears nothing for this long takes the connection for lost.
pub const SILENCE: Duration = Duration::from_secs(15);

pub const LAST: u8 = 1;
pub const URGENT: u8 = 2;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub protocol: String,
    #[serde(default)]
    pub token: String,
    /// A random number that stays the same when the client reconnects. It names its uploads' folder.
    #[serde(default)]
    pub client: u64,
}

/// The server's last message before it closes a connection.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub error: Error,
    /// Whether connecting again is of no use.
    pub is_final: bool,
}

#[derive(Serialize, Deserialize)]
pub enum ToServer {
    Request(Request),
    Upload(UploadPiece),
}

/// The pieces of a file come in order, and one file after another.
#[derive(Serialize, Deserialize)]
pub struct UploadPiece {
    /// A relative path, with `/` between its parts.
    pub name: String,
    pub file_length: u64,
    pub offset: u64,
    pub bytes: ByteBuf,
}

#[derive(Serialize, Deserialize)]
pub enum ToClient {
    Event(Event),
    /// Nothing is left to do, after this many messages.
    Idle(u64),
    /// This many messages have arrived. It follows each that a client would otherwise send again.
    Received(u64),
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    // This fails for a path that is not Unicode.
    cbor4ii::serde::to_vec(Vec::new(), message)
        .map_err(|error| Error::new(format!("this cannot be sent ({error})"), "Rename the file"))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    cbor4ii::serde::from_slice(bytes)
        .map_err(|error| malformed(format_args!("{:.200}", error.to_string())))
}

pub fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("a message is malformed ({cause})"),
        "Use the same release of Boustro on both sides, with a web bundle built from it",
    )
}

pub fn check_upload_length(length: u64) -> Result<()> {
    if length > MAX_UPLOAD_BYTES {
        let cause = format!("an upload may have at most {} MiB", MAX_UPLOAD_BYTES >> 20);
        return Err(Error::new(
            cause,
            "Copy it to the server with scp or rsync, and open it there",
        ));
    }
    Ok(())
}
