//! The explorer. It draws what the engine has answered, and touches neither tensors nor files.
//!
//! Its layers, each using only those before it:
//!
//! - `scene`: the geometry of beam trees and heat maps, and SVG.
//! - `state`: what is open and chosen, and the engine's answers. It draws nothing.
//! - `widgets`: what several views draw.
//! - `views`: a folder for each of the six views.
//! - the files here: the application around the views, with `desktop` and `web` to run it.

#![cfg(feature = "gui")]
#![deny(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod app;
mod caption_export;
#[cfg(not(target_arch = "wasm32"))]
pub mod desktop;
mod export;
mod figures;
#[cfg(any(test, target_arch = "wasm32"))]
mod given_files;
mod help;
mod key_pacing;
mod launch;
mod link;
mod navigation;
mod path_dialog;
mod presenter;
mod scene;
mod state;
#[cfg(test)]
mod tests;
mod theme;
mod top_bar;
mod tour;
mod views;
#[cfg(target_arch = "wasm32")]
mod web;
mod widgets;

pub use launch::Launch;
pub use link::Link;
pub use state::{Artefact, Panel, SearchSettings, View};
pub use views::flows::Mark;
