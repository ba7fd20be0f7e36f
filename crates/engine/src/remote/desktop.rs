//! The desktop's transport to a server. A thread keeps the socket connected. Exports and settings
//! are this computer's files, so a local engine writes them.

use std::{
    cell::{Cell, RefCell},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use boustro_core::{
    Error, InFile, Result,
    files::{Bytes, disk::Walk},
    net::socket::{self, ServerAddress},
};
use futures_util::{SinkExt, StreamExt};
use parking_lot::{Condvar, Mutex};
use tokio::{sync::Notify, time::timeout};
use tokio_tungstenite::tungstenite::Message;

use super::{
    client::{Client, unreachable},
    wire::{MAX_UPLOADS, SILENCE, check_upload_length},
};
use crate::{
    Capabilities, Command, Event, EventSink, Export, ExportContent, Host, Lanes, Open, QueryKind,
    Request, Transport,
};

const RETRY_DELAY: Duration = Duration::from_secs(1);

struct Shared {
    client: Mutex<Client>,
    has_first_contact: Condvar,
    has_outgoing: Notify,
    is_dropped: AtomicBool,
    wake: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

pub struct Remote {
    shared: Arc<Shared>,
    local: Lanes,
    capabilities: Capabilities,
    /// Uploads go into numbered folders. This is the first unused number.
    uploads: Cell<usize>,
    /// The paths of the SVG files that the server is completing.
    awaited_exports: RefCell<Vec<PathBuf>>,
}

impl Remote {
    /// Waits for the server's first answer.
    pub fn connect(address: ServerAddress, host: Host) -> Result<Self> {
        let shared = Arc::new(Shared {
            client: Mutex::new(Client::new(address.token.clone())),
            has_first_contact: Condvar::new(),
            has_outgoing: Notify::new(),
            is_dropped: AtomicBool::new(false),
            wake: OnceLock::new(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (own, shown) = (shared.clone(), address.url.to_string());
        std::thread::spawn(move || runtime.block_on(own.stay_connected(address)));
        let mut client = shared.client.lock();
        let capabilities = loop {
            match client.first_contact() {
                Some(outcome) => break outcome.in_file(shown)?,
                None => shared.has_first_contact.wait(&mut client),
            }
        };
        drop(client);
        let own = shared.clone();
        let sink: EventSink = Arc::new(move |event| own.update(|client| client.add_event(event)));
        Ok(Self {
            local: Lanes::start(host, &sink),
            shared,
            capabilities,
            uploads: Cell::new(0),
            awaited_exports: RefCell::default(),
        })
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// `wake` is called after each event from now on.
    pub fn on_event(&self, wake: impl Fn() + Send + Sync + 'static) {
        _ = self.shared.wake.set(Box::new(wake));
    }

    /// Uploads the files and folders of `request`, and renames them in it. Those that share a
    /// folder here share one there, as a checkpoint and its infos file must.
    fn upload(&self, request: &mut Open) -> Result<()> {
        let mut folders: Vec<PathBuf> = Vec::new();
        let mut uploads = Vec::new();
        for path in request.paths_mut() {
            let folder = path.parent().unwrap_or(Path::new("")).to_owned();
            let index = folders.iter().position(|known| *known == folder).unwrap_or(folders.len());
            let number = self.uploads.get() + index;
            let name = |file: &Path| {
                let parts = file.strip_prefix(&folder).unwrap_or(file).iter();
                parts.fold(number.to_string(), |name, part| name + "/" + &part.to_string_lossy())
            };
            uploads
                .extend(files_under(path)?.into_iter().map(|(file, bytes)| (name(&file), bytes)));
            *path = name(path).into();
            folders.push(folder);
        }
        self.uploads.update(|count| count + folders.len());
        uploads.into_iter().for_each(|(name, bytes)| self.shared.client.lock().upload(name, bytes));
        Ok(())
    }
}

/// The file at `path`, or those in the folder that are not hidden.
fn files_under(path: &Path) -> Result<Vec<(PathBuf, Bytes)>> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in Walk::new(path, is_visible)? {
        let entry = entry?;
        if entry.file_type().is_file() {
            let bytes = Bytes::open(entry.path())?;
            check_upload_length(bytes.len() as u64).in_file(entry.path())?;
            files.push((entry.into_path(), bytes));
        }
        if files.len() > MAX_UPLOADS {
            let cause = format!("at most {MAX_UPLOADS} files can be uploaded");
            return Err(Error::new(cause, "Copy the folder to the server instead").in_file(path));
        }
    }
    Ok(files)
}

impl Transport for Remote {
    fn send(&self, request: Request) {
        let request = match request {
            Request::Queries(QueryKind::CheckOutput, queries) => {
                return self.local.put_queries(QueryKind::CheckOutput, queries);
            }
            Request::Command(mut command) => {
                match &mut *command {
                    Command::Open(open) if open.is_local => {
                        if let Err(error) = self.upload(open) {
                            *open = Open {
                                number: open.number,
                                upload_error: Some(error.into()),
                                ..Open::default()
                            };
                        }
                    }
                    // The server has the photos that an SVG embeds.
                    Command::Export(Export { content: ExportContent::Svg(..), path }) => {
                        self.awaited_exports.borrow_mut().push(path.clone());
                    }
                    Command::Export(_) | Command::SaveSettings(..) => {
                        return self.local.put_command(*command);
                    }
                    Command::Open(_)
                    | Command::Correct(_)
                    | Command::Refresh
                    | Command::WriteSidecars { .. }
                    | Command::Extract(_)
                    | Command::Download(_)
                    | Command::Cancel(_) => {}
                }
                Request::Command(command)
            }
            other => other,
        };
        self.shared.client.lock().send(request);
        self.shared.has_outgoing.notify_one();
    }

    fn receive(&self) -> Option<Event> {
        loop {
            let event = self.shared.client.lock().receive()?;
            match event {
                // A server must not be able to choose which of this computer's files are written.
                Event::ExportedBytes(path, bytes) => {
                    let mut awaited = self.awaited_exports.borrow_mut();
                    if let Some(at) = awaited.iter().position(|it| *it == path) {
                        let content =
                            ExportContent::WholeSvg(String::from_utf8_lossy(&bytes).into());
                        let path = awaited.remove(at);
                        self.local.put_command(Command::Export(Export { path, content }));
                    }
                }
                Event::Capabilities(mut capabilities) => {
                    capabilities.working_folder = Some(std::env::current_dir().unwrap_or_default());
                    return Some(Event::Capabilities(capabilities));
                }
                Event::Reconnected => {
                    self.shared.has_outgoing.notify_one();
                    return Some(event);
                }
                event => return Some(event),
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.local.is_idle() && self.shared.client.lock().is_idle()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, Ordering::Relaxed);
        self.shared.has_outgoing.notify_one();
    }
}

impl Shared {
    /// Changes the client, and wakes whoever may be waiting for that.
    fn update<T>(&self, change: impl FnOnce(&mut Client) -> T) -> T {
        let outcome = change(&mut self.client.lock());
        self.has_first_contact.notify_all();
        if let Some(wake) = self.wake.get() {
            wake();
        }
        outcome
    }

    async fn stay_connected(&self, address: ServerAddress) {
        while !self.is_dropped.load(Ordering::Relaxed)
            && let Err(cause) = self.converse(&address).await
            && self.update(|client| client.on_closed(cause))
        {
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Runs one connection, until it fails or the transport is dropped.
    async fn converse(&self, address: &ServerAddress) -> Result<()> {
        let silent = |_| unreachable("it does not answer");
        let socket = timeout(SILENCE, socket::connect(address)).await.map_err(silent)?;
        let (mut sink, mut stream) = socket.map_err(unreachable)?.split();
        let hello = self.client.lock().hello();
        sink.send(Message::text(hello)).await.map_err(unreachable)?;
        let read = async {
            loop {
                match timeout(SILENCE, stream.next()).await.map_err(silent)? {
                    Some(Ok(Message::Binary(frame))) if frame.is_empty() => {}
                    Some(Ok(Message::Binary(frame))) => self.update(|it| it.on_frame(&frame))?,
                    Some(Ok(Message::Text(text))) => self.client.lock().on_text(&text),
                    Some(Ok(_)) => {}
                    Some(Err(_)) | None => return Err(unreachable("the connection was closed")),
                }
            }
        };
        let write = async {
            loop {
                let message = self.client.lock().next_message();
                match message {
                    Some(message) => {
                        // The reader then finds out why, and may still get a refusal.
                        if sink.send(Message::binary(message)).await.is_err() {
                            std::future::pending::<()>().await;
                        }
                    }
                    None if self.is_dropped.load(Ordering::Relaxed) => return Ok(()),
                    None => self.has_outgoing.notified().await,
                }
            }
        };
        tokio::select! {
            outcome = read => outcome,
            outcome = write => outcome,
        }
    }
}
