//! The engine in a browser: a handle on the page, and one worker behind it.
//!
//! Work stays synchronous. Before each piece, `needs` names the files that it reads, `downloads`
//! fetches them, and the request waits in the mailbox until they are there.

mod downloads;
mod needs;
mod worker;

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    path::PathBuf,
    rc::Rc,
};

use js_sys::Uint8Array;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;

use super::{Answer, Epoch, Request};
use crate::Error;

#[derive(Serialize, Deserialize)]
enum ToWorker {
    Request(Epoch, Request),
    /// Files that the visitor has dropped or picked.
    Files(Vec<(PathBuf, ByteBuf)>),
}

#[derive(Serialize, Deserialize)]
enum ToPage {
    Answer(Epoch, Answer),
    /// Nothing is left to do, after this many messages.
    Idle(u64),
}

fn encode(message: &impl Serialize) -> Uint8Array {
    rmp_serde::to_vec_named(message).expect("a message is plain data")[..].into()
}

fn decode<T: DeserializeOwned>(event: &MessageEvent) -> T {
    rmp_serde::from_slice(&Uint8Array::new(&event.data()).to_vec())
        .expect("both ends are one program")
}

/// The worker, which has started already.
#[derive(Clone, Default)]
pub struct Host(pub Option<web_sys::Worker>);

#[derive(Default)]
struct Inbox {
    answers: VecDeque<(Epoch, Answer)>,
    handled: u64,
}

pub struct Engine {
    host: Host,
    sent: Cell<u64>,
    inbox: Rc<RefCell<Inbox>>,
}

impl Engine {
    /// `wake` is called after each answer.
    pub fn start(host: Host, wake: impl Fn() + Clone + 'static) -> Self {
        let inbox = Rc::new(RefCell::new(Inbox::default()));
        let (own_inbox, own_wake) = (inbox.clone(), wake.clone());
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event| {
            match decode(&event) {
                ToPage::Answer(epoch, answer) => {
                    own_inbox.borrow_mut().answers.push_back((epoch, answer))
                }
                ToPage::Idle(handled) => own_inbox.borrow_mut().handled = handled,
            }
            own_wake();
        });
        let own_inbox = inbox.clone();
        let on_error = Closure::<dyn Fn()>::new(move || {
            let crash =
                Error::new("the engine has crashed, perhaps for lack of memory", "Reload the page");
            own_inbox.borrow_mut().answers.push_back((0, Answer::Failed(crash)));
            wake();
        });
        if let Some(worker) = &host.0 {
            worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
            worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
        }
        Self { host, sent: Cell::new(0), inbox }
    }

    fn post(&self, message: &ToWorker) {
        self.sent.update(|count| count + 1);
        self.host.0.iter().for_each(|worker| _ = worker.post_message(&encode(message)));
    }

    /// Requests about images are dropped if something else has been opened since `epoch`.
    pub fn send(&self, epoch: Epoch, request: Request) {
        self.post(&ToWorker::Request(epoch, request));
    }

    /// After this, requests can name these paths.
    pub fn give(&self, files: Vec<(PathBuf, Vec<u8>)>) {
        self.post(&ToWorker::Files(
            files.into_iter().map(|(path, bytes)| (path, bytes.into())).collect(),
        ));
    }

    pub fn receive(&self) -> Option<(Epoch, Answer)> {
        self.inbox.borrow_mut().answers.pop_front()
    }

    pub fn is_idle(&self) -> bool {
        self.inbox.borrow().handled == self.sent.get()
    }
}
