//! What the explorer opens on.

use std::path::PathBuf;

use egui::Key;

use super::{link::Link, settings::Settings};
use crate::{
    engine::{DataSource, Host},
    ops::DeviceChoice,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// Photos with their captions.
    #[default]
    Gallery,
    /// One search, step by step.
    Flows,
    /// FutureCap's unconfident words, and its teacher's opinion of them.
    Confidence,
    /// Bad endings and their fixes.
    Endings,
    /// Two systems side by side.
    Compare,
    /// Training in the background.
    Train,
}

impl View {
    /// Each view with its name and its key.
    pub const ALL: [(Self, &str, Key); 6] = [
        (Self::Gallery, "Gallery", Key::G),
        (Self::Flows, "Flows", Key::F),
        (Self::Confidence, "Confidence", Key::C),
        (Self::Endings, "Endings", Key::E),
        (Self::Compare, "Compare", Key::M),
        (Self::Train, "Train", Key::R),
    ];
}

/// The names of a web site's own data and model, if it has them.
#[derive(Default)]
pub struct Published {
    pub data: Option<String>,
    pub model: Option<String>,
}

#[derive(Default)]
pub struct Launch {
    /// The bundled photos if there is none.
    pub data: Option<DataSource>,
    pub model: Option<PathBuf>,
    pub link: Link,
    pub device: DeviceChoice,
    /// Runs to watch.
    pub runs: Vec<PathBuf>,
    /// Where the Train view proposes to put new ones.
    pub runs_folder: PathBuf,
    pub settings: Settings,
    /// Where changes to the settings are kept, if they are.
    pub settings_file: Option<PathBuf>,
    pub host: Host,
}
