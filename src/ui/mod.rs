//! The explorer. It draws what the engine has answered, and never touches a tensor.
//!
//! Each view has a folder. `workspace` holds what they share, and `app` puts them together.

mod app;
mod chart;
mod commands;
mod compare;
mod confidence;
#[cfg(not(target_arch = "wasm32"))]
pub mod desktop;
mod downloads;
mod endings;
mod export;
mod filmstrip;
mod flows;
mod gallery;
mod heat_map;
mod help;
mod launch;
mod link;
mod notices;
mod page;
mod path_dialog;
mod path_field;
mod pictures;
mod settings;
mod surveys;
#[cfg(test)]
mod tests;
mod theme;
mod top_bar;
mod tour;
mod train;
#[cfg(target_arch = "wasm32")]
mod web;
mod widgets;
mod workspace;

use commands::Command;
pub use export::Artefact;
pub use flows::Mark;
pub use launch::{Launch, View};
pub use link::Link;
pub use settings::Settings;
