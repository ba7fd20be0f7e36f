//! The engine in a browser: a transport on the page, and one web worker behind it.
//!
//! The work itself stays synchronous. Before each piece, its query names what it reads (`files`),
//! the worker fetches that from the site (`downloads`), and the query waits in the mailbox until then.

mod downloads;
mod files;
mod worker;

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
};

use boustro_core::{Error, checkpoint::bundled_names};
use js_sys::Uint8Array;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;

use super::{Capabilities, Event, Request, Transport, remote::wire};
use crate::site::Site;

#[derive(Serialize, Deserialize)]
enum ToPage {
    Event(Event),
    /// Nothing is left to do, after this many requests.
    Idle(u64),
}

fn encode(message: &impl Serialize) -> Uint8Array {
    wire::encode(message).expect("a message is plain data")[..].into()
}

fn decode<T: DeserializeOwned>(event: &MessageEvent) -> T {
    wire::decode(&Uint8Array::new(&event.data()).to_vec()).expect("both ends are one program")
}

#[derive(Default)]
struct Inbox {
    events: VecDeque<Event>,
    /// How many requests the worker had received when it last fell idle.
    handled: u64,
}

pub struct WebWorker {
    worker: web_sys::Worker,
    sent: Cell<u64>,
    inbox: Rc<RefCell<Inbox>>,
}

impl WebWorker {
    /// `worker` is serving `site` already. `wake` is called after each event.
    pub fn connect(
        worker: web_sys::Worker,
        site: &Site,
        wake: impl Fn() + Clone + 'static,
    ) -> Self {
        let inbox = Rc::new(RefCell::new(Inbox::default()));
        let is_own_model = bundled_names().all(|name| name != site.model);
        inbox.borrow_mut().events.push_back(Event::Capabilities(Capabilities {
            published_data: site.data.clone(),
            published_model: is_own_model.then(|| site.model.clone()),
            ..Capabilities::default()
        }));

        let (own_inbox, own_wake) = (inbox.clone(), wake.clone());
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message| {
            match decode(&message) {
                ToPage::Event(event) => own_inbox.borrow_mut().events.push_back(event),
                ToPage::Idle(handled) => own_inbox.borrow_mut().handled = handled,
            }
            own_wake();
        });
        let own_inbox = inbox.clone();
        let on_error = Closure::<dyn Fn()>::new(move || {
            let crash =
                Error::new("the engine has crashed, perhaps for lack of memory", "Reload the page");
            own_inbox.borrow_mut().events.push_back(Event::Failed(crash));
            wake();
        });
        worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
        Self { worker, sent: Cell::new(0), inbox }
    }
}

impl Transport for WebWorker {
    fn send(&self, request: Request) {
        self.sent.update(|count| count + 1);
        _ = self.worker.post_message(&encode(&request));
    }

    fn receive(&self) -> Option<Event> {
        self.inbox.borrow_mut().events.pop_front()
    }

    fn is_idle(&self) -> bool {
        self.inbox.borrow().handled == self.sent.get()
    }
}
