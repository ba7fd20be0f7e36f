//! The client's end of a connection, as a state machine. A socket feeds it and empties it.

use std::collections::VecDeque;

use boustro_core::{Error, Result, files::Bytes};

use super::wire::{self, Hello, LAST, Refusal, ToClient, ToServer, URGENT, UploadPiece};
use crate::{Capabilities, Command, Event, Request};

const UPLOAD_PIECE_BYTES: usize = 256 << 10;

enum Outgoing {
    Request(Request),
    Upload { name: String, bytes: Bytes, sent: usize },
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Offline,
    /// Connected again, but the interface has yet to receive [`Event::Reconnected`]. What it asks
    /// until then is meant for the old session.
    Reconnected,
    Online,
    /// There will be no further attempt.
    Refused,
}

pub struct Client {
    hello: Hello,
    state: State,
    /// The outcome of the first attempt to connect.
    first_contact: Option<Result<Capabilities>>,
    outgoing: VecDeque<Outgoing>,
    /// Run commands and whole uploads that may not have arrived, each after its message's number. A
    /// dead connection takes messages for some seconds, so these are sent again on the next.
    unconfirmed: VecDeque<(u64, Outgoing)>,
    events: VecDeque<Event>,
    /// The frames so far of an ordinary message, and of an urgent one.
    frames: [Vec<u8>; 2],
    refusal: Option<Refusal>,
    /// On this connection: how many messages were sent, and how many the server has dealt with.
    sent: u64,
    handled: Option<u64>,
}

/// Queries, openings, corrections and extractions belong to one session. The interface repeats them
/// in the next.
fn outlasts_session(request: &Request) -> bool {
    match request {
        Request::Queries(..) => false,
        Request::Command(command) => {
            !matches!(**command, Command::Open(_) | Command::Correct(_) | Command::Extract(_))
        }
        Request::Run(_) | Request::AddFiles(_) | Request::RetryDownloads => true,
    }
}

impl Client {
    pub fn new(token: String) -> Self {
        let client = getrandom::u64().unwrap_or_default();
        Self {
            hello: Hello { protocol: wire::PROTOCOL.into(), token, client },
            state: State::Offline,
            first_contact: None,
            outgoing: VecDeque::new(),
            unconfirmed: VecDeque::new(),
            events: VecDeque::new(),
            frames: Default::default(),
            refusal: None,
            sent: 0,
            handled: None,
        }
    }

    pub fn first_contact(&self) -> Option<Result<Capabilities>> {
        self.first_contact.clone()
    }

    pub fn send(&mut self, request: Request) {
        if self.state == State::Online || outlasts_session(&request) {
            self.outgoing.push_back(Outgoing::Request(request));
        }
    }

    /// Queues an upload. To open the file, name it in an `Open` with `is_local` set.
    pub fn upload(&mut self, name: String, bytes: Bytes) {
        match wire::check_upload_length(bytes.len() as u64) {
            Ok(()) => self.outgoing.push_back(Outgoing::Upload { name, bytes, sent: 0 }),
            Err(error) => self.add_event(Event::Failed(error.in_file(name))),
        }
    }

    /// Queues an event that arose on this computer.
    pub fn add_event(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn receive(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        let is_reconnection = |event: &Event| matches!(event, Event::Reconnected);
        if self.state == State::Reconnected
            && is_reconnection(&event)
            && !self.events.iter().any(is_reconnection)
        {
            self.state = State::Online;
        }
        Some(event)
    }

    pub fn is_idle(&self) -> bool {
        self.state == State::Online && self.outgoing.is_empty() && self.handled == Some(self.sent)
    }

    /// The text to send first on each connection.
    pub fn hello(&self) -> String {
        serde_json::to_string(&self.hello).expect("it is plain data")
    }

    /// The next binary message for the socket.
    pub fn next_message(&mut self) -> Option<Vec<u8>> {
        while self.state == State::Online {
            let encoded = wire::encode(&self.next_outgoing()?).and_then(|bytes| {
                let cause = "the request is too large for the server";
                let fits = bytes.len() <= wire::MAX_REQUEST_BYTES;
                fits.then_some(bytes).ok_or_else(|| Error::new(cause, "Ask for less at once"))
            });
            match encoded {
                Ok(bytes) => {
                    self.sent += 1;
                    return Some(bytes);
                }
                Err(error) => self.add_event(Event::Failed(error)),
            }
        }
        None
    }

    fn next_outgoing(&mut self) -> Option<ToServer> {
        // Queries overtake an upload, which may take minutes. Commands wait, as they may name it.
        let is_query = |it: &Outgoing| matches!(it, Outgoing::Request(Request::Queries(..)));
        let is_uploading = matches!(self.outgoing.front()?, Outgoing::Upload { .. });
        let query = self.outgoing.iter().position(is_query).filter(|_| is_uploading);
        Some(match self.outgoing.remove(query.unwrap_or(0))? {
            Outgoing::Request(request @ Request::Run(_)) => {
                self.unconfirmed.push_back((self.sent + 1, Outgoing::Request(request.clone())));
                ToServer::Request(request)
            }
            Outgoing::Request(request) => ToServer::Request(request),
            Outgoing::Upload { name, bytes, sent } => {
                let end = bytes.len().min(sent + UPLOAD_PIECE_BYTES);
                let piece = UploadPiece {
                    name: name.clone(),
                    file_length: bytes.len() as u64,
                    offset: sent as u64,
                    bytes: bytes[sent..end].to_vec().into(),
                };
                if end < bytes.len() {
                    self.outgoing.push_front(Outgoing::Upload { name, bytes, sent: end });
                } else {
                    self.unconfirmed
                        .push_back((self.sent + 1, Outgoing::Upload { name, bytes, sent: end }));
                }
                ToServer::Upload(piece)
            }
        })
    }

    pub fn on_text(&mut self, text: &str) {
        self.refusal = serde_json::from_str(text).ok();
    }

    /// After an error the socket must be closed.
    pub fn on_frame(&mut self, frame: &[u8]) -> Result<()> {
        let Some((flags, part)) = frame.split_first() else { return Ok(()) };
        let frames = &mut self.frames[usize::from(flags & URGENT != 0)];
        frames.extend(part);
        if flags & LAST == 0 {
            return Ok(());
        }
        match wire::decode(&std::mem::take(frames)) {
            Ok(ToClient::Idle(handled)) => self.handled = Some(handled),
            Ok(ToClient::Received(count)) => self.unconfirmed.retain(|(number, _)| *number > count),
            Ok(ToClient::Event(Event::Capabilities(capabilities))) => self.on_welcome(capabilities),
            Ok(ToClient::Event(event)) => self.add_event(event),
            Err(error) => {
                self.refusal = Some(Refusal { error: error.clone(), is_final: true });
                return Err(error);
            }
        }
        Ok(())
    }

    fn on_welcome(&mut self, capabilities: Capabilities) {
        self.add_event(Event::Capabilities(capabilities.clone()));
        if self.first_contact.is_some() {
            self.state = State::Reconnected;
            self.add_event(Event::Reconnected);
        } else {
            self.state = State::Online;
            self.first_contact = Some(Ok(capabilities));
        }
    }

    /// Returns whether to connect again. The first attempt is never repeated.
    pub fn on_closed(&mut self, cause: Error) -> bool {
        let Refusal { error, mut is_final } =
            self.refusal.take().unwrap_or(Refusal { error: cause, is_final: false });
        if self.first_contact.is_none() {
            self.first_contact = Some(Err(error.clone()));
            is_final = true;
        }
        self.state = if is_final { State::Refused } else { State::Offline };
        self.add_event(Event::Disconnected { error, is_final });
        self.frames = Default::default();
        self.sent = 0;
        self.handled = None;
        for (_, outgoing) in self.unconfirmed.drain(..).rev() {
            self.outgoing.push_front(outgoing);
        }
        self.outgoing.retain_mut(|outgoing| match outgoing {
            Outgoing::Request(request) => outlasts_session(request),
            Outgoing::Upload { sent, .. } => {
                *sent = 0;
                // The desktop reads the files again when the interface repeats its `Open`.
                cfg!(target_arch = "wasm32")
            }
        });
        !is_final
    }
}

/// The error for a connection that could not be made, or has broken.
pub fn unreachable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("the server cannot be reached ({cause})"),
        "Check that it is running, and that ssh forwards its port",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{QueryKind, RunCommand};

    fn feed(client: &mut Client, message: ToClient) {
        client.on_frame(&[vec![LAST], wire::encode(&message).unwrap()].concat()).unwrap();
        while client.receive().is_some() {}
    }

    fn connect(client: &mut Client) {
        feed(client, ToClient::Event(Event::Capabilities(Capabilities::default())));
    }

    fn next(client: &mut Client) -> Option<ToServer> {
        Some(wire::decode(&client.next_message()?).unwrap())
    }

    #[test]
    fn a_run_command_is_sent_again_unless_it_is_known_to_have_arrived() {
        let mut client = Client::new(String::new());
        connect(&mut client);
        for run in ["arrived", "lost"] {
            client.send(Request::Run(RunCommand::Stop(run.into())));
            next(&mut client).unwrap();
        }
        feed(&mut client, ToClient::Received(1));
        assert!(client.on_closed(unreachable("cut")));
        connect(&mut client);
        let Some(ToServer::Request(Request::Run(again))) = next(&mut client) else { panic!() };
        assert!(again == RunCommand::Stop("lost".into()) && next(&mut client).is_none());
    }

    #[test]
    fn a_query_overtakes_an_upload() {
        let mut client = Client::new(String::new());
        connect(&mut client);
        client.upload("large".into(), Bytes::new(vec![0; 2 * UPLOAD_PIECE_BYTES]));
        assert!(matches!(next(&mut client), Some(ToServer::Upload(_))));
        client.send(Request::Queries(QueryKind::Decode, Vec::new()));
        assert!(matches!(next(&mut client), Some(ToServer::Request(_))));
        assert!(matches!(next(&mut client), Some(ToServer::Upload(_))));
    }
}
