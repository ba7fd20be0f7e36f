//! The transport to an engine in `boustro serve`, over a WebSocket.
//!
//! `wire` defines the messages. `client` is the state of a connection, without any input or output.
//! `desktop` and `web` each drive it with their own kind of socket.

mod client;
#[cfg(not(target_arch = "wasm32"))]
mod desktop;
#[cfg(target_arch = "wasm32")]
mod web;
pub mod wire;

#[cfg(not(target_arch = "wasm32"))]
pub use desktop::Remote;
#[cfg(target_arch = "wasm32")]
pub use web::Remote;
