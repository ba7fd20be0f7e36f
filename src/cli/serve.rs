//! `boustro serve`: the engine on this computer, for explorers on others.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    path::{self, PathBuf},
    sync::mpsc,
};

use boustro_core::{
    DataPaths, Error, InFile, Result,
    checkpoint::{DEFAULT_MODEL, is_model_name},
    files::{cache_folder, roots::Roots},
    net::socket::TOKEN_VARIABLE,
    process::{signals, terminal::note},
};
use boustro_engine::{
    Host,
    server::{Config, Page, Server, new_token},
    site::Bundle,
};

use super::{
    get::obtain_model,
    options::{ComputeOptions, DataOptions, usual_runs_folder},
    output::{emit, warn},
};

const USUAL_PORT: u16 = 8642;
const SHORTEST_TOKEN: usize = 16;

/// Run the explorer's engine here, for a browser or `explore --connect` elsewhere.
#[derive(clap::Args)]
pub struct Args {
    /// The model that clients open on: a bundled name, a pretrained model such as smolvlm-256m, a checkpoint, a run folder or the authors' .pth.
    #[arg(long, value_name = "MODEL", default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// A folder that clients may use. It may be repeated [default: the data, the model and the runs].
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// Where new runs go [default: runs in the first --root, or else in the user's data folder].
    #[arg(long, value_name = "DIR")]
    runs: Option<PathBuf>,
    /// The address to listen on. Any but loopback lets the network read the traffic.
    #[arg(long, value_name = "H", default_value = "127.0.0.1")]
    host: String,
    /// 0 takes any free one [default: 8642, or the next free one].
    #[arg(long, value_name = "P")]
    port: Option<u16>,
    /// Another name by which browsers reach the server, such as a proxy's. It may be repeated.
    #[arg(long = "allow-host", value_name = "NAME")]
    proxy_names: Vec<String>,
    /// Refuse training, uploads and any change of files.
    #[arg(long)]
    read_only: bool,
    /// The folder that web/build wrote [default: web-bundle beside the program, or in target].
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// A folder with the photo extractor's weights, instead of downloading them.
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    #[command(flatten)]
    paths: DataOptions,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub fn run(args: Args) -> Result<()> {
    let token = token()?;
    let listener = listen(&args.host, args.port)?;
    let page = Bundle::find(args.bundle.as_deref()).and_then(|bundle| Page::new(&bundle));
    if let (Err(error), Some(_)) = (&page, &args.bundle) {
        return Err(error.clone());
    }
    let missing_page = page.as_ref().err().cloned();

    // Absolute paths mean the same in a client's links and in a run's config.
    let mut data = args.paths.paths();
    obtain_model(&args.model)?;
    let (mut model, mut roots) = (args.model, args.roots);
    let own_model = Some(&mut model).filter(|model| !is_model_name(model));
    for path in data.iter_mut().flat_map(DataPaths::all_mut).chain(own_model).chain(&mut roots) {
        path.metadata().in_file(&*path)?;
        *path = path::absolute(&*path)?;
    }
    let runs_folder = args.runs.or_else(|| Some(roots.first()?.join("runs")));
    let runs_folder = path::absolute(runs_folder.unwrap_or_else(usual_runs_folder))?;

    let machine = sysinfo::System::host_name().unwrap_or_else(|_| "SERVER".into());
    let mut config = Config {
        data,
        model,
        roots,
        companions: Vec::new(),
        runs_folder,
        is_read_only: args.read_only,
        token: token.clone(),
        host_names: vec![args.host, machine.clone()],
        proxy_names: args.proxy_names,
        page,
        device: (args.compute.apply()?.clone(), args.compute.device),
        host: Host { cache: cache_folder().ok(), extractor: args.extractor, ..Host::default() },
    };
    if config.roots.is_empty() {
        config.share_only_what_is_named()?;
    }
    Roots::new(&config.roots)?.check(&config.runs_folder)?;
    let roots = config.roots.clone();
    let server = Server::start(listener, config)?;
    server.roots().confine_process();
    let (stop, stopped) = mpsc::channel();
    signals::catch_and(move || _ = stop.send(()));

    emit(None, announcement(server.address, &machine, &token))?;
    server.warnings.iter().for_each(warn);
    if !server.address.ip().is_loopback() {
        warn(
            "other computers can connect, and the traffic with its token is not encrypted; leave out --host and use ssh, or put a TLS proxy in front",
        );
    }
    if let Some(error) = missing_page {
        warn(format!(
            "only `boustro explore --connect` can connect, because {}. {}, or use a release archive",
            error.cause(),
            error.remedy()
        ));
    }
    let roots: Vec<_> = roots.iter().map(|root| root.display().to_string()).collect();
    note!("Whoever has the token can use: {}", roots.join(", "));

    _ = stopped.recv();
    note!("Saving and stopping.");
    drop(server);
    Ok(())
}

/// The one in the environment, which lets clients come back after a restart, or else a new one.
fn token() -> Result<String> {
    let Some(token) = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty()) else {
        return new_token();
    };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if token.len() < SHORTEST_TOKEN || !token.chars().all(is_plain) {
        let cause =
            format!("{TOKEN_VARIABLE} must have {SHORTEST_TOKEN} or more letters and digits");
        return Err(Error::new(cause, "Unset it, or make one with `openssl rand -hex 16`"));
    }
    Ok(token)
}

fn listen(host: &str, port: Option<u16>) -> Result<TcpListener> {
    let mut ports = port.map_or(USUAL_PORT..=USUAL_PORT + 99, |port| port..=port);
    let is_taken = |outcome: &io::Result<_>| {
        outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
    };
    let outcome =
        ports.by_ref().map(|port| TcpListener::bind((host, port))).find(|it| !is_taken(it));
    let cause = match outcome {
        Some(Ok(listener)) => return Ok(listener),
        Some(Err(error)) => format!("the server cannot listen on {host} ({error})"),
        None => format!("another program listens on port {} of {host}", ports.end()),
    };
    Err(Error::new(cause, "Choose another --port or --host"))
}

/// The address, and on a second line the command that forwards it to a laptop.
fn announcement(listening: SocketAddr, machine: &str, token: &str) -> String {
    let port = listening.port();
    let target = match listening.ip() {
        ip if ip.is_unspecified() => SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port),
        _ => listening,
    };
    // A cluster's nodes are reached through the node from which the job was submitted.
    let login = std::env::var("SLURM_SUBMIT_HOST").ok().filter(|login| login != machine);
    let jump = login.map_or(String::new(), |login| format!("-J {login} "));
    format!("http://{target}/#token={token}\nssh -N -L {port}:{target} {jump}{machine}")
}
