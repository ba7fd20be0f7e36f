//! The six views. Each keeps what only it needs, and shares the rest through the [`Workspace`].
//!
//! To add one:
//!
//! 1. Make a folder here. While it draws, the view calls `engine.ask(query)` and shows the answer, or
//!    that it is pending. It never copies an answer into its own state. `query.rs` in the engine says
//!    how to add a query.
//! 2. Add a variant to [`View`] and to `View::ALL`. The compiler then asks for its arms in this file.
//!
//! `tests/snapshots.rs` compares each view's labels and layout with a text file. After an intended
//! change, `UPDATE_SNAPSHOTS=1 cargo test --release snapshots` rewrites those files.

pub mod compare;
pub mod confidence;
pub mod endings;
pub mod flows;
pub mod gallery;
pub mod train;

use boustro_engine::{CaptionSource, System, queries::CaptionOf};
use egui::{RichText, Ui, UiBuilder};

use super::{
    state::{Notices, Source, View, Workspace},
    theme::{Palette, strong},
    widgets::{
        banners::banner,
        bidi,
        caption_editor::{self, CaptionEditor},
        filmstrip::Filmstrip,
        page::GAP,
        placeholder, review, sentence, shortened, soft,
    },
};

#[derive(Default)]
pub struct Views {
    pub gallery: gallery::Gallery,
    pub flows: flows::FlowsView,
    pub confidence: confidence::ConfidenceView,
    pub endings: endings::EndingsView,
    pub compare: compare::CompareView,
    pub train: train::TrainView,
    pub editor: CaptionEditor,
    filmstrip: Filmstrip,
}

impl Views {
    /// `has_keys` is false while a dialog or a text field takes the keyboard.
    pub fn show(&mut self, view: View, ui: &mut Ui, workspace: &mut Workspace, has_keys: bool) {
        workspace.notices.missing.take_if(|(linked, _)| *linked != view);
        if workspace.notices.missing.is_some() {
            return show_missing(ui, &mut workspace.notices);
        }
        if matches!(view, View::Gallery | View::Flows) && workspace.saved_trace.is_none() {
            if has_keys {
                review::take_keys(ui, workspace);
            }
            if self.editor.is_open {
                let panel = egui::Panel::bottom("caption editor")
                    .frame(egui::Frame::NONE)
                    .show_separator_line(false)
                    .resizable(false);
                panel.exact_size(caption_editor::HEIGHT + GAP).show(ui, |ui| {
                    let (_, rect) = ui.allocate_space(ui.available_size());
                    self.editor.show(ui, rect.with_min_y(rect.top() + GAP), workspace);
                });
            }
        }
        if view == View::Flows {
            show_caption_of_results(ui, workspace);
        }
        // Each view has its own scroll positions.
        let ui = &mut ui.new_child(UiBuilder::new().id_salt(view as usize));
        let filmstrip = &mut self.filmstrip;
        match view {
            View::Gallery => self.gallery.show(ui, workspace, has_keys),
            View::Flows => self.flows.show(ui, workspace, filmstrip, has_keys),
            View::Confidence => self.confidence.show(ui, workspace, filmstrip, has_keys),
            View::Endings => self.endings.show(ui, workspace, filmstrip, has_keys),
            View::Compare => self.compare.show(ui, workspace, has_keys),
            View::Train => self.train.show(ui, workspace, has_keys),
        }
    }

    /// The one model that a view shows. `None` where that is several, or a file.
    pub fn model_shown(&self, view: View, workspace: &Workspace) -> Option<Source> {
        let source = match view {
            View::Gallery => workspace.list.source(),
            View::Flows if workspace.saved_trace.is_some() => return None,
            View::Flows | View::Train => Source::OpenModel,
            View::Confidence if workspace.opened.pretrained().is_some() => Source::OpenModel,
            View::Confidence => Source::with_teacher(&workspace.opened),
            View::Endings => self.endings.source,
            View::Compare => return None,
        };
        source.model(&workspace.opened).map(|_| source)
    }
}

/// Takes the place of a view whose link names what is not open.
fn show_missing(ui: &mut Ui, notices: &mut Notices) {
    placeholder(ui, "This link needs what is not open here", |ui| {
        for phrase in notices.missing.iter().flat_map(|(_, missing)| missing) {
            ui.label(sentence(phrase));
        }
        ui.label(soft(ui, "A link names files, but does not carry them. Open them again, or:"));
        if ui.button("Go on with what is open").clicked() {
            notices.missing = None;
        }
    });
}

/// While the gallery shows a results file, its caption stands above the open model's search.
fn show_caption_of_results(ui: &mut Ui, workspace: &mut Workspace) {
    let source = workspace.list.source();
    let image = workspace.list.image.and_then(|image| workspace.opened.image_at(image));
    let (Source::Results(index), Some(image), None) = (source, image, &workspace.saved_trace)
    else {
        return;
    };
    let system = System { source: CaptionSource::Results(index), options: Default::default() };
    let caption = workspace.engine.ask(CaptionOf { image, system });
    let [file, model] = [source, Source::OpenModel].map(|it| it.name(&workspace.opened));
    let text = match caption {
        Ok(Some(caption)) => format!("{file}: {}", shortened(caption.trim(), 300)),
        Ok(None) => format!("{file} has no caption for this image"),
        Err(_) => format!("{file}: …"),
    };
    banner(ui, Palette::of(ui).accent, &[], |ui| {
        ui.horizontal_wrapped(|ui| {
            ui.label(RichText::new(bidi::for_label(ui, &text, strong(14.0))).font(strong(14.0)));
            ui.label(soft(ui, format!("The search below is that of {model}.")));
        });
    });
}

/// The sentence in the top bar that says what a view shows.
pub fn summary(view: View, workspace: &Workspace) -> String {
    let text = match view {
        View::Gallery if workspace.list.source() != Source::OpenModel => {
            return format!("The captions of {}.", workspace.list.source().name(&workspace.opened));
        }
        View::Gallery => {
            let settings = workspace.list.settings(&workspace.settings).describe(&workspace.opened);
            return format!("Captions at {settings}. Click one to watch it being written.");
        }
        View::Flows if workspace.saved_trace.is_some() => "A search from a file.",
        View::Flows if workspace.opened.has_partner() => {
            "Two sentences, one from each end. The likelier wins."
        }
        View::Flows => "One caption, written word by word.",
        View::Confidence if workspace.opened.pretrained().is_some() => {
            "What the rest of a sentence says about a word."
        }
        View::Confidence => "The words that the student doubts, and its teacher's opinion.",
        View::Endings => "Dangling words: their cause, and three fixes.",
        View::Compare => "Is B better than A, and where?",
        View::Train if !workspace.engine.capabilities.can_train => "",
        View::Train => "Models learn here while you explore.",
    };
    text.to_owned()
}
