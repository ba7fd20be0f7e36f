//! The web worker's loop. It returns to the browser after each piece, so that newer requests can arrive.

use std::{cell::RefCell, path::PathBuf, rc::Rc, sync::Arc};

use boustro_core::{
    Error,
    data::DataPart,
    extract::Progress,
    files::{Bytes, received},
    formats,
};
use js_sys::{Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

use super::{
    ToPage, decode,
    downloads::Downloads,
    encode,
    files::{listing_of, missing_for_command, missing_for_needs},
};
use crate::{Command, DataSource, Event, Open, Request, Worker, mailbox::Task, site::Site};

/// Of each kind of query, the files for this many batches are downloaded ahead of time.
const BATCHES_AHEAD: usize = 24;

struct Loop {
    worker: Worker,
    downloads: Downloads,
    /// `download` of `download.js`.
    download: Function,
    messages: u64,
    is_scheduled: bool,
    /// What the page was last told about the downloads.
    reported: (Option<Progress>, Option<Error>),
}

type Shared = Rc<RefCell<Loop>>;

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn post(message: &ToPage) {
    _ = scope().post_message(&encode(message));
}

/// Answers the page's messages from now on.
#[wasm_bindgen]
pub fn serve(site: &str, download: Function) -> Result<(), String> {
    let sink = Arc::new(|event| post(&ToPage::Event(event)));
    let shared = Rc::new(RefCell::new(Loop {
        worker: Worker::new(Arc::default(), Arc::default(), sink),
        downloads: Downloads::new(Site::read(site)?),
        download,
        messages: 0,
        is_scheduled: false,
        reported: (None, None),
    }));
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event| {
        shared.borrow_mut().receive(decode(&event));
        schedule(&shared);
    });
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    Ok(())
}

fn schedule(shared: &Shared) {
    if !std::mem::replace(&mut shared.borrow_mut().is_scheduled, true) {
        let shared = shared.clone();
        _ = scope().set_timeout_with_callback(
            Closure::once_into_js(move || turn(&shared)).unchecked_ref(),
        );
    }
}

fn turn(shared: &Shared) {
    let mut state = shared.borrow_mut();
    state.is_scheduled = false;
    let has_worked = state.work();
    let wanted = state.wanted_files();
    for file in state.downloads.begin(&wanted) {
        spawn_local(fetch(shared.clone(), file));
    }
    state.report();
    if !has_worked && state.reported.0.is_none() {
        post(&ToPage::Idle(state.messages));
    }
    drop(state);
    if has_worked {
        schedule(shared);
    }
}

async fn fetch(shared: Shared, file: PathBuf) {
    let (own, own_file) = (shared.clone(), file.clone());
    let on_progress = Closure::<dyn Fn(f64)>::new(move |bytes: f64| {
        own.borrow_mut().downloads.advance(&own_file, bytes as u64);
        own.borrow_mut().report();
    });
    let ((url, size), download) =
        (shared.borrow().downloads.address(&file), shared.borrow().download.clone());
    let outcome = async {
        let promise = download.call3(
            &JsValue::NULL,
            &url.into(),
            &size.map(|size| size as f64).into(),
            on_progress.as_ref(),
        )?;
        JsFuture::from(promise.unchecked_into::<Promise>()).await
    };
    let outcome = outcome.await.map(|bytes| Uint8Array::new(&bytes).to_vec());
    shared.borrow_mut().downloads.end(
        file,
        outcome.map_err(|error| error.unchecked_into::<js_sys::Error>().message().into()),
    );
    schedule(&shared);
}

impl Loop {
    fn receive(&mut self, request: Request) {
        self.messages += 1;
        match request {
            Request::Queries(kind, queries) => self.worker.mailbox.put_queries(kind, queries),
            Request::Command(mut command) => {
                if let Command::Open(open) = &mut *command {
                    self.add_open_parts(open);
                }
                self.worker.mailbox.put_command(*command);
            }
            Request::AddFiles(files) => received::all()
                .extend(files.into_iter().map(|(path, bytes)| (path, Bytes::new(bytes)))),
            Request::RetryDownloads => self.downloads.retry(),
            // The capabilities say that this engine does not train.
            Request::Run(_) => {}
        }
    }

    /// A visitor gives files and not a folder, so parts that the open files lack are added to them.
    fn add_open_parts(&self, open: &mut Open) {
        let source = self.worker.session.data.as_ref().map(|data| &data.source);
        let Some(DataSource::Paths(earlier)) = source else { return };
        let part = |file: &PathBuf| DataPart::of(formats::recognise(&received::get(file)?).ok()?);
        let new: Vec<_> = open.unsorted.iter().filter_map(part).collect();
        if !new.is_empty() && !earlier.data.iter().filter_map(part).any(|old| new.contains(&old)) {
            open.unsorted.extend(earlier.data.iter().cloned());
        }
    }

    /// The files to download, the most urgent first.
    fn wanted_files(&self) -> Vec<PathBuf> {
        let session = &self.worker.session;
        self.worker.mailbox.inspect(|commands, queries| {
            let mut files = Vec::new();
            for command in commands {
                files.extend(missing_for_command(session, command));
            }
            for (kind, queries) in queries {
                for query in queries.iter().take(BATCHES_AHEAD * kind.batch_size()) {
                    files.extend(missing_for_needs(session, query.will_need(&self.worker)));
                }
            }
            files
        })
    }

    /// Does the most urgent piece of work whose files are here. Returns whether there was one.
    fn work(&mut self) -> bool {
        let session = &self.worker.session;
        let task = self.worker.mailbox.take_ready(
            |command| {
                // An opening ends even if a download fails, or it would hold up all later ones.
                let is_open = matches!(command, Command::Open(_));
                let mut missing = missing_for_command(session, command).into_iter();
                missing.all(|file| is_open && self.downloads.failure_of(&file).is_some())
            },
            |query| missing_for_needs(session, query.needs(&self.worker)).is_empty(),
        );
        let Some(mut task) = task else { return false };

        let name = match &mut task {
            Task::Queries(kind, _) => format!("{kind:?}"),
            Task::Command(command) => {
                if let Command::Open(open) = &mut **command
                    && let Some(event) = self.take_undownloaded(open)
                {
                    self.worker.emit(event);
                }
                "Command".to_owned()
            }
        };

        // The browser's profiler shows each piece under the name of its query.
        let clock = scope().performance();
        if let Some(clock) = &clock {
            _ = clock.mark("piece");
        }
        self.worker.run(task);
        if let Some(clock) = &clock {
            clock.clear_measures_with_measure_name(&name);
            _ = clock.measure_with_start_mark(&name, "piece");
            clock.clear_marks();
        }

        true
    }

    /// Takes out of `open` what could not be downloaded, and returns the event that says so.
    fn take_undownloaded(&self, open: &mut Open) -> Option<Event> {
        let listing = open.data.as_ref().and_then(listing_of);
        let data_error = listing.and_then(|file| self.downloads.failure_of(&file));
        let model_error = open.model.as_ref().and_then(|file| self.downloads.failure_of(file));
        let rest = Open {
            data: open.data.take_if(|_| data_error.is_some()),
            model: open.model.take_if(|_| model_error.is_some()),
            ..Open::default()
        };
        Some(Event::OpenInterrupted(Box::new(rest), model_error.or(data_error)?))
    }

    fn report(&mut self) {
        let state = (self.downloads.progress(), self.downloads.failure());
        if state != self.reported {
            self.reported = state.clone();
            self.worker.emit(Event::Fetching { progress: state.0, failure: state.1 });
        }
    }
}
