//! The web worker's loop. It returns to the browser after each piece, so that newer requests can arrive.

use std::{cell::RefCell, path::PathBuf, rc::Rc, sync::Arc};

use js_sys::{Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

use super::{ToPage, ToWorker, decode, downloads::Downloads, encode, needs::LOOKAHEAD};
use crate::{
    Error,
    checkpoint::Checkpoint,
    data::Part,
    engine::{Answer, DataSource, Epoch, Open, Request, Worker},
    extract::Progress,
    files::{Bytes, is_file, received},
    formats,
    site::Site,
};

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
    let outlet = Arc::new(|epoch, answer| post(&ToPage::Answer(epoch, answer)));
    let shared = Rc::new(RefCell::new(Loop {
        worker: Worker::new(Arc::default(), Arc::default(), outlet),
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
    let mut wanted = Vec::new();
    state.worker.mailbox.retain(|epoch, request| {
        wanted.extend(state.missing(epoch, request, LOOKAHEAD));
        true
    });
    state
        .downloads
        .begin(&wanted)
        .into_iter()
        .for_each(|file| spawn_local(fetch(shared.clone(), file)));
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
    fn receive(&mut self, message: ToWorker) {
        self.messages += 1;
        match message {
            ToWorker::Files(files) => received::all()
                .extend(files.into_iter().map(|(path, bytes)| (path, Bytes::new(bytes)))),
            ToWorker::Request(_, Request::Retry) => self.downloads.retry(),
            ToWorker::Request(epoch, mut request) => {
                if let Request::Open(open) = &mut request {
                    self.complete(open);
                    self.take_over_failed(open);
                }
                self.worker.mailbox.put(epoch, request);
            }
        }
    }

    /// An earlier request that cannot be downloaded would hold this one up, so this one takes its place.
    fn take_over_failed(&self, open: &mut Open) {
        self.worker.mailbox.retain(|epoch, request| match request {
            Request::Open(earlier)
                if self
                    .missing(epoch, request, 1)
                    .iter()
                    .any(|file| self.downloads.has_failed(file)) =>
            {
                let has_model = open.unsorted.iter().any(|file| Checkpoint::is_at(file));
                open.data = open.data.take().or(earlier.data.clone());
                open.model = open.model.take().or(earlier.model.clone().filter(|_| !has_model));
                false
            }
            _ => true,
        });
    }

    /// A visitor gives files and not a folder, so parts that the open files lack are added to them.
    fn complete(&self, open: &mut Open) {
        let Some(DataSource::Paths(earlier)) =
            self.worker.loaded.data.as_ref().map(|data| &data.source)
        else {
            return;
        };
        let part = |file: &PathBuf| Part::of(formats::recognise(&received::get(file)?).ok()?);
        let new: Vec<_> = open.unsorted.iter().filter_map(part).collect();
        if !new.is_empty() && !earlier.data.iter().filter_map(part).any(|old| new.contains(&old)) {
            open.unsorted.extend(earlier.data.iter().cloned());
        }
    }

    fn missing(&self, epoch: Epoch, request: &Request, pieces: usize) -> Vec<PathBuf> {
        let mut files = if self.worker.is_stale(epoch, request) {
            Vec::new()
        } else {
            self.worker.needs(request, pieces)
        };
        files.retain(|file| !is_file(file));
        files
    }

    /// Returns whether there was a piece to do.
    fn work(&mut self) -> bool {
        let is_ready = |epoch, request: &mut Request| {
            // Thumbnails are shown in the order in which they arrive.
            if let Request::Thumbnails(images) = request {
                let has_arrived = |&image: &usize| {
                    self.missing(epoch, &Request::Thumbnails(vec![image]), 1).is_empty()
                };
                let first = images.iter().position(has_arrived).unwrap_or(0);
                images.rotate_left(first);
            }
            self.missing(epoch, request, 1).is_empty()
        };
        let Some((epoch, request)) = self.worker.mailbox.take_ready(is_ready) else { return false };
        // The browser's profiler shows each piece under its kind.
        let (name, clock) = (format!("{:?}", request.kind()), scope().performance());
        clock.iter().for_each(|clock| _ = clock.mark("piece"));
        let rest = self.worker.work(epoch, request);
        if let Some(clock) = clock {
            clock.clear_measures_with_measure_name(&name);
            _ = clock.measure_with_start_mark(&name, "piece");
            clock.clear_marks();
        }
        self.worker.mailbox.finish(rest.map(|rest| (epoch, rest)));
        true
    }

    fn report(&mut self) {
        let state = (self.downloads.progress(), self.downloads.failure());
        if state != self.reported {
            self.reported = state.clone();
            self.worker.answer(Answer::Fetching(state.0, state.1));
        }
    }
}
