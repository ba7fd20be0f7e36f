//! A browser's transport to the server that served its page.

use std::{cell::RefCell, rc::Rc};

use boustro_core::{Error, Result, files::Bytes};
use js_sys::{Date, Function, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{BinaryType, MessageEvent, WebSocket};

use super::{
    client::{Client, unreachable},
    wire::SILENCE,
};
use crate::{Capabilities, Command, Event, Export, ExportContent, Request, Session, Transport};

/// How often a lost socket is opened again, a silent one is noticed, and a long upload goes on.
const TICK_MILLISECONDS: i32 = 1000;
/// No more is handed to the browser while this much is still unsent.
const BUFFERED_BYTES: u32 = 16 << 20;

struct Connection {
    url: String,
    client: Client,
    socket: Option<WebSocket>,
    may_connect: bool,
    /// When the server was last heard from, in milliseconds.
    last_heard: f64,
    /// What a socket calls when it opens, has a message, and closes.
    handlers: Option<[Function; 3]>,
    wake: Box<dyn Fn()>,
}

pub struct Remote(Rc<RefCell<Connection>>);

impl Remote {
    /// Waits for the server's first answer.
    pub async fn connect(url: String, token: String) -> Result<(Self, Capabilities)> {
        let shared = Rc::new(RefCell::new(Connection {
            url,
            client: Client::new(token),
            socket: None,
            may_connect: true,
            last_heard: 0.0,
            handlers: None,
            wake: Box::new(|| {}),
        }));
        let handler = |handle: fn(&mut Connection, JsValue)| -> Function {
            let shared = shared.clone();
            let call = move |event| handle(&mut shared.borrow_mut(), event);
            Closure::<dyn Fn(JsValue)>::new(call).into_js_value().unchecked_into()
        };
        shared.borrow_mut().handlers = Some([
            handler(|connection, _| connection.on_open()),
            handler(|connection, event| connection.on_message(&event.unchecked_into())),
            handler(|connection, _| connection.close(unreachable("the connection was closed"))),
        ]);
        if let Some(window) = web_sys::window() {
            let tick = handler(|connection, _| connection.tick());
            _ = window
                .set_interval_with_callback_and_timeout_and_arguments_0(&tick, TICK_MILLISECONDS);
        }
        let remote = Self(shared);
        remote.0.borrow_mut().tick();
        loop {
            let first_contact = remote.0.borrow().client.first_contact();
            if let Some(outcome) = first_contact {
                return Ok((remote, outcome?));
            }
            let event = Promise::new(&mut |resolve, _| {
                remote.on_event(move || _ = resolve.call0(&JsValue::NULL));
            });
            _ = JsFuture::from(event).await;
        }
    }

    /// `wake` is called after each event from now on.
    pub fn on_event(&self, wake: impl Fn() + 'static) {
        self.0.borrow_mut().wake = Box::new(wake);
    }
}

impl Connection {
    fn tick(&mut self) {
        if self.socket.is_none() && self.may_connect {
            self.open();
        } else if self.socket.is_some()
            && Date::now() - self.last_heard > SILENCE.as_millis() as f64
        {
            self.close(unreachable("it does not answer"));
        }
        self.flush();
    }

    fn open(&mut self) {
        let (Ok(socket), Some([open, message, close])) =
            (WebSocket::new(&self.url), &self.handlers)
        else {
            return self.close(unreachable("the browser refuses the connection"));
        };
        socket.set_binary_type(BinaryType::Arraybuffer);
        socket.set_onopen(Some(open));
        socket.set_onmessage(Some(message));
        socket.set_onclose(Some(close));
        self.socket = Some(socket);
        self.last_heard = Date::now();
    }

    fn on_open(&self) {
        if let Some(socket) = &self.socket {
            _ = socket.send_with_str(&self.client.hello());
        }
    }

    fn on_message(&mut self, event: &MessageEvent) {
        self.last_heard = Date::now();
        if let Some(text) = event.data().as_string() {
            return self.client.on_text(&text);
        }
        let frame = Uint8Array::new(&event.data()).to_vec();
        match self.client.on_frame(&frame) {
            Ok(()) if frame.is_empty() => {}
            Ok(()) => (self.wake)(),
            Err(error) => self.close(error),
        }
    }

    fn close(&mut self, cause: Error) {
        if let Some(socket) = self.socket.take() {
            socket.set_onmessage(None);
            socket.set_onclose(None);
            _ = socket.close();
        }
        self.may_connect = self.client.on_closed(cause);
        (self.wake)();
    }

    fn flush(&mut self) {
        while let Some(socket) = &self.socket
            && socket.buffered_amount() < BUFFERED_BYTES
            && let Some(message) = self.client.next_message()
        {
            _ = socket.send_with_u8_array(&message);
        }
    }
}

impl Transport for Remote {
    fn send(&self, request: Request) {
        let connection = &mut *self.0.borrow_mut();
        let client = &mut connection.client;
        match request {
            Request::AddFiles(files) => {
                for (path, bytes) in files {
                    client.upload(path.display().to_string(), Bytes::new(bytes));
                }
            }
            Request::Command(command) => match *command {
                // A page keeps no settings.
                Command::SaveSettings(..) => {}
                // Only an SVG needs the server, which has the photos that it embeds.
                Command::Export(export @ Export { content: ExportContent::Svg(..), .. }) => {
                    client.send(Request::Command(Box::new(Command::Export(export))));
                }
                Command::Export(export) => {
                    client.add_event(Session::default().export(export));
                    (connection.wake)();
                }
                command => client.send(Request::Command(Box::new(command))),
            },
            request => client.send(request),
        }
        connection.flush();
    }

    fn receive(&self) -> Option<Event> {
        self.0.borrow_mut().client.receive()
    }

    fn is_idle(&self) -> bool {
        self.0.borrow().client.is_idle()
    }
}
