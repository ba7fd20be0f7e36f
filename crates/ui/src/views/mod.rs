//! The six views. Each keeps what only it needs, and shares the rest through the [`Workspace`].

pub mod compare;
pub mod confidence;
pub mod endings;
pub mod flows;
pub mod gallery;
pub mod train;

use egui::Ui;

use super::{
    state::{Source, View, Workspace},
    widgets::{
        caption_editor::{self, CaptionEditor},
        filmstrip::Filmstrip,
        page::GAP,
        review,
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
            View::Gallery => workspace.gallery_source(),
            View::Flows if workspace.saved_trace.is_some() => return None,
            View::Flows | View::Train => Source::OpenModel,
            View::Confidence => Source::with_teacher(&workspace.opened),
            View::Endings => self.endings.source,
            View::Compare => return None,
        };
        source.model(&workspace.opened).map(|_| source)
    }
}

/// The sentence in the top bar that says what a view shows.
pub fn summary(view: View, workspace: &Workspace) -> String {
    let text = match view {
        View::Gallery if workspace.gallery_source() != Source::OpenModel => {
            return format!(
                "The captions of {}.",
                workspace.gallery_source().name(&workspace.opened)
            );
        }
        View::Gallery => {
            let settings = workspace.describe(workspace.gallery_settings());
            return format!("Captions at {settings}. Click one to watch it being written.");
        }
        View::Flows if workspace.saved_trace.is_some() => "A search from a file.",
        View::Flows if workspace.has_partner() => {
            "Two sentences, one from each end. The likelier wins."
        }
        View::Flows => "One caption, written word by word.",
        View::Confidence => "The words that the student doubts, and its teacher's opinion.",
        View::Endings => "Dangling words: their cause, and three fixes.",
        View::Compare => "Is B better than A, and where?",
        View::Train if !workspace.engine.capabilities.can_train => "",
        View::Train => "Models learn here while you explore.",
    };
    text.to_owned()
}
