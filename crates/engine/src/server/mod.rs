//! `boustro serve`: an engine for each client, behind HTTP and a WebSocket.
//!
//! `http` checks each request's `Host` and `Origin`, and serves the `page`. `connection` checks the
//! token, and moves messages between a socket and a `session`, whose events wait in an `outbox`.
//! All sessions share the engine's [`Resources`] and [`SharedRuns`], and the folder of `uploads`.

mod connection;
#[allow(clippy::disallowed_methods, reason = "it makes the files of tests")]
pub mod fixture;
mod http;
mod outbox;
mod page;
pub mod relay;
mod session;
mod sharing;
#[cfg(test)]
mod tests;
mod uploads;

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    thread::JoinHandle,
};

use boustro_core::{
    DataPaths, Error, Result, checkpoint::bundled_file, devices::Devices, files::roots::Roots,
};
use boustro_ops::DeviceChoice;
use tokio::sync::{Semaphore, oneshot};

pub use self::page::Page;
use self::uploads::Uploads;
use crate::{Capabilities, Host, PretrainedModel, Resources, ServerInfo, SharedRuns};

pub const MAX_CLIENTS: usize = 64;
/// How many sockets may be open without having sent their token yet.
const MAX_STRANGERS: usize = 64;

pub struct Config {
    /// The bundled photos if `None`.
    pub data: Option<DataPaths>,
    pub model: PathBuf,
    /// The files and folders that clients may use.
    pub roots: Vec<PathBuf>,
    /// Files that go with those among the roots, such as a photo's sidecar. They are not listed.
    pub companions: Vec<PathBuf>,
    pub runs_folder: PathBuf,
    pub is_read_only: bool,
    pub token: String,
    /// The names by which the server may be addressed, besides `localhost` and IP addresses.
    pub host_names: Vec<String>,
    /// The names of proxies, whose pages may connect whatever `Host` they pass on.
    pub proxy_names: Vec<String>,
    /// An error says why browsers cannot be served.
    pub page: Result<Page>,
    pub device: (Devices, DeviceChoice),
    /// The cache and the extractor.
    pub host: Host,
}

/// What all connections share.
struct State {
    config: Config,
    resources: Arc<Resources>,
    runs: SharedRuns,
    uploads: Uploads,
    clients: Arc<Semaphore>,
    strangers: Arc<Semaphore>,
}

/// When it is dropped, the clients are cut off and the running job saves.
pub struct Server {
    pub address: SocketAddr,
    /// Those of the served data.
    pub warnings: Vec<String>,
    state: Arc<State>,
    network: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// 128 random bits, in hexadecimal.
pub fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::new(format!("the system gives no random numbers ({error})"), "Set BOUSTRO_TOKEN")
    })?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Config {
    /// A server without a page, on the bundled model and the CPU, that shares `folder`.
    pub fn for_folder(folder: &std::path::Path) -> Result<Self> {
        Ok(Self {
            data: None,
            model: boustro_core::checkpoint::DEFAULT_MODEL.into(),
            roots: vec![folder.to_owned()],
            companions: Vec::new(),
            runs_folder: folder.join("runs"),
            is_read_only: false,
            token: new_token()?,
            host_names: Vec::new(),
            proxy_names: Vec::new(),
            page: Err(Error::new("it has no web bundle", "Start it with one")),
            device: (Devices::default(), DeviceChoice::Cpu),
            host: Host::default(),
        })
    }
}

impl Server {
    /// Opens the data and the model, and then serves on a thread of its own.
    pub fn start(listener: TcpListener, config: Config) -> Result<Self> {
        let uploads = Uploads::new(&config.runs_folder);
        let pretrained = config.pretrained_files()?;
        let shared = config.roots.iter().chain(&config.companions).chain(&pretrained);
        let roots = Roots::new(shared.chain([&uploads.folder().to_owned()]))?;
        let (mut resources, warnings) =
            Resources::open(roots, config.device.clone(), config.data.clone(), &config.model)?;
        resources.listed_roots.clone_from(&config.roots);
        resources.uploads_folder =
            Some(uploads.folder().to_owned()).filter(|_| !config.is_read_only);
        let runs = resources.roots.within(|| {
            let runs = SharedRuns::start(&resources, config.host.extractor.clone());
            runs.list_runs_in(&config.runs_folder);
            runs.list_runs_in(&config.model);
            runs
        });
        let state = Arc::new(State {
            config,
            resources: Arc::new(resources),
            runs,
            uploads,
            clients: Arc::new(Semaphore::new(MAX_CLIENTS)),
            strangers: Arc::new(Semaphore::new(MAX_STRANGERS)),
        });

        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let (stop, stopped) = oneshot::channel();
        let serving = http::serve(listener, state.clone());
        let thread = std::thread::spawn(move || {
            runtime.spawn(serving);
            _ = runtime.block_on(stopped);
        });
        Ok(Self { address, warnings, state, network: Some((stop, thread)) })
    }

    pub fn roots(&self) -> &Roots {
        &self.state.resources.roots
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Saving comes first, because a scheduler allows little time after its signal.
        self.state.resources.roots.within(|| self.state.runs.close());
        if let Some((stop, thread)) = self.network.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

impl State {
    fn capabilities(&self) -> Capabilities {
        let Config { model, runs_folder, is_read_only, .. } = &self.config;
        Capabilities {
            can_train: !is_read_only,
            can_extract: true,
            // No client can have a model downloaded.
            pretrained: PretrainedModel::all().filter(|it| it.is_downloaded).collect(),
            published_data: self.resources.data_name(),
            published_model: bundled_file(model).is_none().then(|| model.display().to_string()),
            server: Some(ServerInfo {
                model: model.clone(),
                runs_folder: runs_folder.clone(),
                is_read_only: *is_read_only,
            }),
            ..Capabilities::default()
        }
    }
}
