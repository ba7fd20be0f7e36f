//! The six views. Each keeps what only it needs, and is handed the parts of the [`Workspace`]
//! that it uses.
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
    state::{Browsing, Notices, Parts, SearchState, Source, View, Workspace},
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
        let is_reviewed =
            matches!(view, View::Gallery | View::Flows) && workspace.search.saved_trace.is_none();
        if is_reviewed && has_keys {
            if let Some(tag) = review::take_tag_key(ui, workspace.review.corrections.all_tags()) {
                workspace.toggle_tag(&tag);
            }
            let action = review::take_keys(ui, &mut workspace.correcting());
            workspace.actions.extend(action);
        }
        let Parts { browsing, search, review, runs, .. } = &mut workspace.parts();
        if is_reviewed && self.editor.is_open {
            let panel = egui::Panel::bottom("caption editor")
                .frame(egui::Frame::NONE)
                .show_separator_line(false)
                .resizable(false);
            panel.exact_size(caption_editor::HEIGHT + GAP).show(ui, |ui| {
                let (_, rect) = ui.allocate_space(ui.available_size());
                self.editor.show(ui, rect.with_min_y(rect.top() + GAP), browsing, search, review);
            });
        }
        if view == View::Flows && search.saved_trace.is_none() {
            show_caption_of_results(ui, browsing);
        }
        // Each view has its own scroll positions.
        let ui = &mut ui.new_child(UiBuilder::new().id_salt(view as usize));
        let filmstrip = &mut self.filmstrip;
        match view {
            View::Gallery => self.gallery.show(ui, browsing, &search.settings, review, has_keys),
            View::Flows => {
                self.flows.show(ui, browsing, search, &review.ratings, filmstrip, has_keys)
            }
            View::Confidence => self.confidence.show(ui, browsing, search, filmstrip, has_keys),
            View::Endings => self.endings.show(ui, browsing, filmstrip, has_keys),
            View::Compare => self.compare.show(ui, browsing, review, has_keys),
            View::Train => self.train.show(ui, browsing, runs, has_keys),
        }
    }

    /// The one model that a view shows. `None` where that is several, or a file.
    pub fn model_shown(
        &self,
        view: View,
        browsing: &Browsing,
        search: &SearchState,
    ) -> Option<Source> {
        let source = match view {
            View::Gallery => browsing.list.source(),
            View::Flows if search.saved_trace.is_some() => return None,
            View::Flows | View::Train => Source::OpenModel,
            View::Confidence if browsing.opened.pretrained().is_some() => Source::OpenModel,
            View::Confidence => Source::with_teacher(browsing.opened),
            View::Endings => self.endings.source,
            View::Compare => return None,
        };
        source.model(browsing.opened).map(|_| source)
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
fn show_caption_of_results(ui: &mut Ui, browsing: &mut Browsing) {
    let source = browsing.list.source();
    let image = browsing.list.image.and_then(|image| browsing.opened.image_at(image));
    let (Source::Results(index), Some(image)) = (source, image) else {
        return;
    };
    let system = System { source: CaptionSource::Results(index), options: Default::default() };
    let caption = browsing.engine.ask(CaptionOf { image, system });
    let [file, model] = [source, Source::OpenModel].map(|it| it.name(browsing.opened));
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
pub fn summary(view: View, browsing: &Browsing, search: &SearchState) -> String {
    let text = match view {
        View::Gallery if browsing.list.source() != Source::OpenModel => {
            return format!("The captions of {}.", browsing.list.source().name(browsing.opened));
        }
        View::Gallery => {
            let settings = browsing.list.settings(&search.settings).describe(browsing.opened);
            return format!("Captions at {settings}. Click one to watch it being written.");
        }
        View::Flows if search.saved_trace.is_some() => "A search from a file.",
        View::Flows if browsing.opened.has_partner() => {
            "Two sentences, one from each end. The likelier wins."
        }
        View::Flows => "One caption, written word by word.",
        View::Confidence if browsing.opened.pretrained().is_some() => {
            "What the rest of a sentence says about a word."
        }
        View::Confidence => "The words that the student doubts, and its teacher's opinion.",
        View::Endings => "Dangling words: their cause, and three fixes.",
        View::Compare => "Is B better than A, and where?",
        View::Train if !browsing.engine.capabilities.can_train => "",
        View::Train => "Models learn here while you explore.",
    };
    text.to_owned()
}
