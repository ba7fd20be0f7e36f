//! Files in and out of a page: dropping and picking them, and offering exports as downloads.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
};

use boustro_core::{Error, Result};
use boustro_engine::Request;
use egui::Context;
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Blob, HtmlAnchorElement, Url};

use crate::{
    app::App,
    given_files::{GivenFiles, request_for},
    state::{Subject, Workspace},
};

/// The names and contents of files that were given together, and what they were asked for.
type Delivery = (Result<Vec<(PathBuf, Vec<u8>)>>, Subject);

#[derive(Default)]
pub struct Files {
    /// A browser reads files in the background; these have been read.
    delivered: Rc<RefCell<Vec<Delivery>>>,
    given: GivenFiles,
}

impl Files {
    fn deliver(
        &self,
        context: &Context,
        subject: Subject,
        reading: impl Future<Output = Result<Vec<(PathBuf, Vec<u8>)>>> + 'static,
    ) {
        let (delivered, context) = (self.delivered.clone(), context.clone());
        spawn_local(async move {
            let files = reading.await;
            delivered.borrow_mut().push((files, subject));
            context.request_repaint();
        });
    }

    pub fn take_dropped(&self, context: &Context) {
        let dropped = context.input_mut(|input| std::mem::take(&mut input.raw.dropped_files));
        if dropped.is_empty() {
            return;
        }
        self.deliver(context, Subject::Data, async move {
            let mut files = Vec::new();
            for file in dropped {
                let unreadable = |_| {
                    Error::new("the browser cannot read it", "Drop files, not a folder")
                        .in_file(file.path())
                };
                files.push((file.path().to_owned(), file.bytes_async().await.map_err(unreadable)?));
            }
            Ok(files)
        });
    }

    /// Replaces the path dialog with the browser's file picker, or with a download. Only a path on a
    /// server is typed or chosen as on the desktop.
    pub fn replace_dialog(&self, context: &Context, app: &mut App) {
        let is_remote = app.workspace.engine.is_remote();
        let is_local =
            |subject| !is_remote || matches!(subject, Subject::Save(_) | Subject::Upload);
        let destination =
            if is_remote { "They go to the server." } else { "They stay on this device." };
        match app.dialog.take_if(|dialog| is_local(dialog.subject)).map(|dialog| dialog.subject) {
            None => {}
            Some(Subject::Save(artefact)) => {
                app.export(artefact.names().1.into(), artefact)
            }
            Some(subject) => self.deliver(context, subject, async move {
                let dialog = rfd::AsyncFileDialog::new().set_title(format!(
                    "Pick a checkpoint, region packs, captions, photos, results or a trace. {destination}"
                ));
                let mut files = Vec::new();
                for file in dialog.pick_files().await.unwrap_or_default() {
                    files.push((file.file_name().into(), file.read().await));
                }
                Ok(files)
            }),
        }
    }

    /// Gives the engine the files that have been read, and opens them.
    pub fn hand_over(&mut self, workspace: &mut Workspace) {
        for (files, subject) in self.delivered.take() {
            let (names, contents): (Vec<_>, Vec<_>) = match files {
                Ok(files) if files.is_empty() => continue,
                Ok(files) => files.into_iter().map(|(name, bytes)| (name, bytes.into())).unzip(),
                Err(error) => {
                    workspace.notices.error(error);
                    continue;
                }
            };
            let paths = self.given.paths_for(&names);
            if !workspace.engine.is_read_only() {
                workspace
                    .engine
                    .send(Request::AddFiles(paths.iter().cloned().zip(contents).collect()));
            }
            workspace.open(request_for(subject, paths));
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
