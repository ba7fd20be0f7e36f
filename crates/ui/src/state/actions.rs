//! What menus, buttons and keys ask of the application, and the views and files that they name.

use std::path::PathBuf;

use boustro_engine::{DataSource, Open};
use egui::{Context, Key, Modifiers};

use super::{Artefact, FigureFormat, Offered, Purpose};

#[derive(Clone)]
pub enum Action {
    Show(View),
    /// Shows the dialog that asks for a path.
    Choose(Subject),
    Open(Box<Open>, Purpose),
    /// Opens a model of the menu, by its name.
    PickModel(String),
    /// Answers the question which model should caption a folder of photos.
    AcceptOffer(Offered),
    /// Asks whether to download a model, if that is needed.
    OfferModel(PathBuf),
    /// Asks whether to download a public data set, by its index.
    OfferCollection(usize),
    RetryDownloads,
    ReloadData,
    ToggleTag(String),
    Export(Artefact),
    /// Writes the model's captions beside the photos.
    ExportSidecars,
    WriteCaptions,
    SwitchTheme,
    /// Begins or ends presenter mode.
    Present,
    Help,
    Tour,
}

impl Action {
    pub fn open(request: Open) -> Self {
        Self::Open(request.into(), Purpose::Show)
    }

    pub fn open_data(source: DataSource) -> Self {
        Self::open(Open { data: Some(source), ..Open::default() })
    }

    /// The action whose key has just been pressed. Plain letters belong to a text field that has the focus.
    pub fn pressed(context: &Context) -> Option<Self> {
        let is_typing = context.text_edit_focused();
        let letters = View::ALL.map(|(view, _, key)| (key, Self::Show(view)));
        let letters = letters.into_iter().chain([
            (Key::T, Self::SwitchTheme),
            (Key::P, Self::Present),
            (Key::Questionmark, Self::Help),
        ]);
        let letters =
            letters.filter(|_| !is_typing).map(|(key, action)| (Modifiers::NONE, key, action));
        let others = [
            (Modifiers::COMMAND, Key::O, Self::Choose(Subject::Data)),
            (Modifiers::COMMAND, Key::S, Self::Export(Artefact::View(FigureFormat::Svg))),
            (Modifiers::NONE, Key::F5, Self::Present),
            (Modifiers::NONE, Key::F1, Self::Help),
        ];
        // In a browser, F5 reloads the page.
        let others =
            others.into_iter().filter(|it| !(cfg!(target_arch = "wasm32") && it.1 == Key::F5));
        let mut shortcuts = others.chain(letters);
        shortcuts
            .find(|&(modifiers, key, _)| {
                context.input_mut(|input| input.consume_key(modifiers, key))
            })
            .map(|(.., action)| action)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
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

/// What a file dialog is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Data,
    Model,
    /// A model to compare with.
    AddedModel,
    Results,
    Trace,
    /// A run to watch.
    Run,
    /// A file of this device, to send to a server.
    Upload,
    Save(Artefact),
}
