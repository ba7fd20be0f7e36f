//! A path that can be typed, or picked: in the system's file dialog, or from a server's folders.

use std::{
    path::PathBuf,
    pin::Pin,
    sync::Arc,
    task::{self, Poll, Wake, Waker},
};

use egui::{Context, Response, TextEdit, Ui};

use super::{folder_list, from_right, named, soft};
use crate::state::{Artefact, Connection};

#[derive(Clone, Copy)]
#[cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "a page has no dialog to save with"))]
pub enum Pick {
    File,
    Folder,
    NewFile(Artefact),
}

type Picking = Pin<Box<dyn Future<Output = Option<PathBuf>>>>;

#[derive(Default)]
pub struct PathField {
    pub text: String,
    picking: Option<Picking>,
    nothing_was_picked: bool,
    /// Whether it last named a file on a server.
    is_remote: bool,
    /// The frame in which the list of the server's folders was opened, while it is open.
    pub browsing_since: Option<u64>,
}

impl PathField {
    pub fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// As people paste it: perhaps in quotes, perhaps starting with `~`.
    pub fn path(&self) -> Option<PathBuf> {
        let path = PathBuf::from(
            Some(self.text.trim().trim_matches(['"', '\''])).filter(|text| !text.is_empty())?,
        );
        let in_home = path
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir().filter(|_| !self.is_remote))
            .map(|(rest, home)| home.join(rest));
        Some(in_home.unwrap_or(path))
    }

    /// Fills the width with a path on the engine's computer. Returns the text field's response.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        engine: &mut Connection,
        name: &str,
        pickers: &[Pick],
    ) -> Response {
        self.is_remote = engine.is_remote();
        if !self.is_remote {
            return self.show_local(ui, name, pickers);
        }
        let shown = ui.push_id(name, |ui| {
            ui.vertical(|ui| {
                let row = |ui: &mut Ui| {
                    if ui
                        .add(egui::Button::new("Browse").selected(self.browsing_since.is_some()))
                        .clicked()
                    {
                        self.browsing_since =
                            self.browsing_since.xor(Some(ui.ctx().cumulative_frame_nr()));
                    }
                    self.text_field(ui, name)
                };
                let edit = ui.horizontal(|ui| from_right(ui, row)).inner;
                if let Some(revision) = self.browsing_since
                    && folder_list::show(ui, engine, &mut self.text, revision)
                {
                    // Typing goes on at the end of the new path, and Enter takes it.
                    TextEdit::store_state(ui.ctx(), edit.id, Default::default());
                    edit.request_focus();
                }
                edit
            })
            .inner
        });
        shown.inner
    }

    fn text_field(&mut self, ui: &mut Ui, name: &str) -> Response {
        let edit = TextEdit::singleline(&mut self.text).desired_width(ui.available_width());
        named(ui.add(edit.margin(4)), name)
    }

    /// The same for a path on this computer, with a button for each of the `pickers`.
    pub fn show_local(&mut self, ui: &mut Ui, name: &str, pickers: &[Pick]) -> Response {
        self.poll_system_dialog(ui.ctx());
        let has_hint = self.nothing_was_picked;
        let row = |ui: &mut Ui| {
            for &kind in pickers.iter().rev() {
                let label = match kind {
                    Pick::File => "File…",
                    Pick::Folder => "Folder…",
                    Pick::NewFile(_) => "Choose…",
                };
                if ui.add_enabled(self.picking.is_none(), egui::Button::new(label)).clicked() {
                    self.picking = Some(pick(kind));
                    ui.ctx().request_repaint();
                }
            }
            self.text_field(ui, name)
        };
        let shown = ui.vertical(|ui| {
            let edit = ui.horizontal(|ui| from_right(ui, row)).inner;
            if has_hint {
                ui.label(soft(
                    ui,
                    "Nothing was picked. If no dialog appeared, type the path here.",
                ));
            }
            edit
        });
        shown.inner
    }

    /// The dialog is a future that the frames poll, so the window stays alive while it is open.
    fn poll_system_dialog(&mut self, context: &Context) {
        struct Repaint(Context);

        impl Wake for Repaint {
            fn wake(self: Arc<Self>) {
                self.0.request_repaint();
            }
        }

        let Some(picking) = &mut self.picking else { return };
        let waker = Waker::from(Arc::new(Repaint(context.clone())));
        if let Poll::Ready(path) = picking.as_mut().poll(&mut task::Context::from_waker(&waker)) {
            // Without a desktop portal, rfd answers as if the user had cancelled.
            self.nothing_was_picked = path.is_none();
            self.picking = None;
            if let Some(path) = path {
                self.text = path.display().to_string();
            }
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn pick(kind: Pick) -> Picking {
    Box::pin(async move {
        let dialog = rfd::AsyncFileDialog::new();
        let picked = match kind {
            Pick::File => dialog.pick_file().await,
            Pick::Folder => dialog.pick_folder().await,
            Pick::NewFile(artefact) => dialog.set_file_name(artefact.names().1).save_file().await,
        };
        picked.map(|file| file.path().to_owned())
    })
}

/// A browser gives out no paths.
#[cfg(target_arch = "wasm32")]
fn pick(_: Pick) -> Picking {
    Box::pin(std::future::ready(None))
}
