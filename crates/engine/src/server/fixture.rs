//! A server on loopback with its own temporary files, for the tests of this crate and the explorer's.
//!
//! The client's functions are `#[inline]` so that only the tests that call them compile them. They
//! instantiate a blocking WebSocket and the JSON serialiser of every event, which the program never uses.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use boustro_core::DataPaths;
use boustro_ops::testing::project;
use serde_json::json;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use super::{Config, Server};
use crate::{
    Command, DataSource, Open, Request,
    remote::wire::{self, LAST, PROTOCOL, ToClient, ToServer, URGENT},
};

/// A server that shares `root`, which has the bundled photos as its data. `secret` is beside that.
pub struct Fixture {
    pub server: Server,
    pub token: String,
    pub folder: Arc<TempDir>,
}

pub(super) fn copy_files(from: &str, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(project(from)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

impl Default for Fixture {
    fn default() -> Self {
        Self::with(|_| {})
    }
}

impl Fixture {
    pub fn with(change: impl FnOnce(&mut Config)) -> Self {
        let folder = TempDir::new().unwrap();
        copy_files("assets/photos", &folder.path().join("root/photos"));
        copy_files("tests/fixtures/released/run", &folder.path().join("secret"));
        Self::start(Arc::new(folder), change)
    }

    pub fn start(folder: Arc<TempDir>, change: impl FnOnce(&mut Config)) -> Self {
        let root = folder.path().join("root");
        let mut config = Config::for_folder(&root).unwrap();
        config.data = Some(DataPaths::at(root.join("photos")));
        change(&mut config);
        let token = config.token.clone();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        Self { server: Server::start(listener, config).unwrap(), token, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn stream(&self) -> TcpStream {
        let stream = TcpStream::connect(self.server.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }

    #[inline]
    pub(super) fn socket(&self) -> RawClient {
        let url = format!("ws://{}/some/prefix/socket", self.server.address);
        RawClient { socket: tungstenite::client(url, self.stream()).unwrap().0, sent: 0 }
    }

    #[inline]
    pub(super) fn hello(&self, protocol: &str, token: &str) -> RawClient {
        let mut client = self.socket();
        let hello = json!({ "protocol": protocol, "token": token, "client": 7 });
        client.socket.send(Message::text(hello.to_string())).unwrap();
        client
    }

    /// A client that has opened the served data.
    #[inline]
    pub fn client(&self) -> RawClient {
        let mut client = self.hello(PROTOCOL, &self.token);
        client.open(Open { data: Some(DataSource::Published), ..Open::default() });
        client
    }
}

/// A client that sends whatever it is told to.
pub struct RawClient {
    pub(super) socket: WebSocket<TcpStream>,
    pub(super) sent: u64,
}

impl RawClient {
    #[inline]
    pub(super) fn post(&mut self, bytes: Vec<u8>) {
        self.sent += 1;
        self.socket.send(Message::binary(bytes)).unwrap();
    }

    /// The events as JSON, until the server is idle. Or else its refusal, after `refused: `.
    #[inline]
    pub(super) fn read(&mut self) -> String {
        let (mut events, mut frames) = (String::new(), [Vec::new(), Vec::new()]);
        loop {
            match self.socket.read().unwrap() {
                Message::Text(refusal) => return format!("{events}refused: {refusal}"),
                Message::Binary(frame) if !frame.is_empty() => {
                    let message = &mut frames[usize::from(frame[0] & URGENT != 0)];
                    message.extend(&frame[1..]);
                    if frame[0] & LAST == 0 {
                        continue;
                    }
                    match wire::decode(&std::mem::take(message)).unwrap() {
                        ToClient::Idle(handled) if handled == self.sent => return events,
                        ToClient::Idle(_) | ToClient::Received(_) => {}
                        ToClient::Event(event) => events += &serde_json::to_string(&event).unwrap(),
                    }
                }
                _ => {}
            }
        }
    }

    /// `message` has the shape of a [`ToServer`].
    pub fn send(&mut self, message: &impl serde::Serialize) -> String {
        self.post(encode(message));
        self.read()
    }

    #[inline]
    pub(super) fn open(&mut self, open: Open) -> String {
        self.send(&ToServer::Request(Request::Command(Command::Open(open).into())))
    }
}

/// JSON has no `f32` and no `None`, so a message that is well formed is encoded from its real type.
pub(super) fn encode(message: &impl serde::Serialize) -> Vec<u8> {
    let typed = serde_json::to_value(message).and_then(serde_json::from_value::<ToServer>);
    typed.map_or_else(|_| wire::encode(message), |typed| wire::encode(&typed)).unwrap()
}
