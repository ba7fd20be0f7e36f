//! Files in and out of a page: dropping and picking them, and offering exports as downloads.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
};

use egui::Context;
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Blob, HtmlAnchorElement, Url};

use crate::{
    Error, Result,
    engine::Open,
    ui::{app::App, export::Exporter, path_dialog::Subject, workspace::Workspace},
};

/// Keeps the visitor's files apart from the site's.
const FOLDER: &str = "your files";

/// Files that were given together, and whether they are models to compare with.
type Delivery = (Result<Vec<(PathBuf, Vec<u8>)>>, bool);

/// A browser reads files in the background; these have been read.
#[derive(Default)]
pub struct Files(Rc<RefCell<Vec<Delivery>>>);

impl Files {
    fn deliver(
        &self,
        context: &Context,
        are_rivals: bool,
        reading: impl Future<Output = Result<Vec<(PathBuf, Vec<u8>)>>> + 'static,
    ) {
        let (delivered, context) = (self.0.clone(), context.clone());
        spawn_local(async move {
            let files = reading.await;
            delivered.borrow_mut().push((files, are_rivals));
            context.request_repaint();
        });
    }

    pub fn take_dropped(&self, context: &Context) {
        let dropped = context.input_mut(|input| std::mem::take(&mut input.raw.dropped_files));
        if dropped.is_empty() {
            return;
        }
        self.deliver(context, false, async move {
            let mut files = Vec::new();
            for file in dropped {
                let unreadable = |_| {
                    Error::new("the browser cannot read it", "Drop files, not a folder")
                        .in_file(file.path())
                };
                files.push((
                    Path::new(FOLDER).join(file.path()),
                    file.bytes_async().await.map_err(unreadable)?,
                ));
            }
            Ok(files)
        });
    }

    /// The application asks for a path. A page picks files, or names its download itself.
    pub fn replace_dialog(&self, context: &Context, app: &mut App) {
        match app.dialog.take().map(|dialog| dialog.subject) {
            None => {}
            Some(Subject::Save(artefact)) => app.exporter = Some(Exporter::new(artefact.names().1.into(), artefact)),
            Some(subject) => self.deliver(context, subject == Subject::Rival, async {
                let dialog = rfd::AsyncFileDialog::new().set_title("Pick a checkpoint, region packs, captions, photos, results or a trace. They stay on this device.");
                let mut files = Vec::new();
                for file in dialog.pick_files().await.unwrap_or_default() {
                    files.push((Path::new(FOLDER).join(file.file_name()), file.read().await));
                }
                Ok(files)
            }),
        }
    }

    pub fn hand_over(&self, workspace: &mut Workspace) {
        for (files, are_rivals) in self.0.take() {
            let Some(files) = files
                .map_err(|error| workspace.notices.error(error))
                .ok()
                .filter(|files| !files.is_empty())
            else {
                continue;
            };
            let paths = files.iter().map(|(path, _)| path.clone()).collect();
            workspace.engine.give(files);
            workspace.open(if are_rivals {
                Open { rivals: paths, ..Open::default() }
            } else {
                Open { unsorted: paths, ..Open::default() }
            });
        }
    }
}

pub fn offer_download(name: &Path, bytes: &[u8]) {
    let offer = || -> Option<()> {
        let window = web_sys::window()?;
        let url = Url::create_object_url_with_blob(
            &Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes))).ok()?,
        )
        .ok()?;
        let anchor: HtmlAnchorElement =
            window.document()?.create_element("a").ok()?.unchecked_into();
        anchor.set_href(&url);
        anchor.set_download(&name.to_string_lossy());
        anchor.click();
        let release = Closure::once_into_js(move || _ = Url::revoke_object_url(&url));
        window
            .set_timeout_with_callback_and_timeout_and_arguments_0(release.unchecked_ref(), 60_000)
            .ok()
            .map(drop)
    };
    offer();
}
