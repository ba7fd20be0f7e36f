//! One client's engine, and the rules for what that client may ask of it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use boustro_core::{Error, Result, advice};
use parking_lot::Mutex;

use super::{State, outbox::Outbox, uploads::Receiver};
use crate::{
    Command, Event, EventSink, Export, ExportContent, Host, Lanes, QueryKind, Request, RunCommand,
    RunEvent, RunState,
    remote::wire::{self, ToClient, ToServer, malformed},
};

const MAX_WAITING_COMMANDS: usize = 32;

pub struct Session {
    state: Arc<State>,
    /// Differs between all sessions of a server.
    number: u64,
    lanes: Lanes,
    uploads: Mutex<Receiver>,
    pub outbox: Arc<Outbox>,
    /// How many messages have been passed on.
    handled: AtomicU64,
}

fn read_only() -> Error {
    Error::new("this server is read-only", advice::ALLOW_CHANGES)
}

impl Session {
    /// `client` is the number in its hello.
    pub fn start(state: Arc<State>, client: u64) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let outbox = Arc::new(Outbox::default());
        let own = outbox.clone();
        let sink: EventSink = Arc::new(move |event| own.push(&ToClient::Event(event)));
        sink(Event::Capabilities(state.capabilities()));
        let host = Host { server: Some(state.resources.clone()), ..state.config.host.clone() };
        let lanes = Lanes::start(host, &sink);
        state.resources.roots.within(|| state.runs.subscribe(number, &lanes, sink));
        let uploads = Mutex::new(state.uploads.receiver(client));
        Self { state, number, lanes, uploads, outbox, handled: AtomicU64::new(0) }
    }

    pub fn handled(&self) -> u64 {
        self.handled.load(Ordering::Acquire)
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.is_idle() && self.state.runs.are_read_by(self.number)
    }

    fn emit(&self, event: Event) {
        self.outbox.push(&ToClient::Event(event));
    }

    /// Fails for a message that the explorer never sends, which ends the connection. What a user
    /// can cause is reported as an event.
    pub fn handle(&self, message: &[u8]) -> Result<()> {
        let message = wire::decode(message)?;
        let needs_receipt =
            matches!(message, ToServer::Upload(_) | ToServer::Request(Request::Run(_)));
        match message {
            ToServer::Request(Request::Queries(kind, queries)) => {
                if kind == QueryKind::CheckOutput || queries.iter().any(|it| it.kind() != kind) {
                    return Err(malformed("a server does not answer such queries"));
                }
                if queries.len() > kind.answers_kept() {
                    return Err(malformed("it has too many queries"));
                }
                self.lanes.put_queries(kind, queries);
            }
            ToServer::Request(Request::Command(command)) => self.handle_command(*command)?,
            ToServer::Request(Request::Run(command)) => self.handle_run(command),
            ToServer::Request(Request::AddFiles(_) | Request::RetryDownloads) => {
                return Err(malformed("it is meant for a static site"));
            }
            ToServer::Upload(piece) if self.state.config.is_read_only => {
                if piece.offset == 0 {
                    self.emit(Event::Failed(read_only()));
                }
            }
            ToServer::Upload(piece) => {
                let mut uploads = self.uploads.lock();
                if let Err(error) = uploads.receive(&self.state.uploads, &piece) {
                    self.emit(Event::Failed(error.in_file(format!("{:.200}", piece.name))));
                }
            }
        }
        if needs_receipt {
            self.outbox.push(&ToClient::Received(self.handled() + 1));
        }
        self.handled.fetch_add(1, Ordering::Release);
        self.outbox.changed.notify_one();
        Ok(())
    }

    fn handle_command(&self, mut command: Command) -> Result<()> {
        if self.lanes.waiting_commands() >= MAX_WAITING_COMMANDS {
            let cause =
                format!("more than {MAX_WAITING_COMMANDS} openings and exports are waiting");
            return Err(Error::new(cause, "Connect again"));
        }
        match &mut command {
            Command::Correct(_) | Command::WriteSidecars { .. }
                if self.state.config.is_read_only =>
            {
                return Err(read_only());
            }
            Command::Open(open) => {
                if std::mem::take(&mut open.is_local) {
                    let uploads = self.uploads.lock();
                    open.paths_mut().for_each(|path| *path = uploads.folder().join(&*path));
                }
            }
            Command::Extract(extract) => extract.may_download &= !self.state.config.is_read_only,
            Command::Export(Export { content: ExportContent::Svg(document, _), .. })
                if document.photos.len() <= 256 => {}
            Command::Correct(_) | Command::WriteSidecars { .. } | Command::Cancel(_) => {}
            Command::Refresh
            | Command::Export(_)
            | Command::SaveSettings(..)
            | Command::Download(_) => {
                return Err(malformed("a server does not take this command"));
            }
        }
        self.lanes.put_command(command);
        Ok(())
    }

    fn handle_run(&self, command: RunCommand) {
        let run = command.folder().to_owned();
        let report: fn(Error) -> Option<RunEvent> = match command {
            RunCommand::Start(..) => |error| Some(RunEvent::State(RunState::Ended(Some(error)))),
            RunCommand::Watch(_) => |error| Some(RunEvent::Config(Err(error))),
            _ => |_| None,
        };
        let outcome = match self.state.config.is_read_only {
            true => Err(read_only()),
            false => self.state.resources.roots.within(|| self.state.runs.handle(command)),
        };
        if let Err(error) = outcome {
            self.emit(report(error.clone()).map_or(Event::Failed(error), |it| Event::Run(run, it)));
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.state.runs.unsubscribe(self.number);
    }
}
