//! The process that Boustro runs in: its terminal, and the signals that stop it.

#[cfg(not(target_arch = "wasm32"))]
pub mod signals;
pub mod terminal;
