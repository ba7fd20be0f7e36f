//! Measures the real application on a real server, over a simulated network on loopback.

use std::{
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::{Arc, Barrier},
    thread,
    time::{Duration, Instant},
};

use boustro_core::{DataPaths, Result, devices::Devices, net::socket::ServerAddress};
use boustro_engine::{
    Host,
    remote::Remote,
    server::{
        Config, Server,
        relay::{Network, Relay},
    },
};
use boustro_ops::DeviceChoice;
use serde_json::{Value, json};

use super::{
    Engine,
    bench::{lambda_changes, milliseconds, percentiles, write_large_gallery},
    headless::Headless,
};
use crate::{Launch, View};

const NETWORK: Network = Network { round_trip: Duration::from_millis(50), bits_per_second: 20e6 };
const CLIENTS: usize = 20;
const MOVES_PER_CLIENT: u32 = 20;

pub fn measure_server(devices: &Devices, choice: DeviceChoice) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let serve = |data| Served::start(folder.path(), data, (devices.clone(), choice));

    let bundled = serve(None)?;
    let one_client = lambda_changes(&mut bundled.explorer()?)?;
    let many_clients = many_clients(&bundled)?;
    drop(bundled);

    write_large_gallery(folder.path())?;
    let large = serve(Some(DataPaths::at(folder.path())))?;
    let pages = (0..5).map(|_| first_page(&large)).collect::<Result<Vec<_>>>()?;
    Ok(json!({
        "round_trip_ms": milliseconds(NETWORK.round_trip),
        "megabits_per_second": NETWORK.bits_per_second / 1e6,
        "lambda_change_ms": percentiles(one_client),
        "lambda_20_clients_ms": percentiles(many_clients),
        "first_gallery_page_ms": percentiles(pages),
    }))
}

struct Served {
    address: ServerAddress,
    _server: Server,
    _relay: Relay,
}

impl Served {
    fn start(
        folder: &Path,
        data: Option<DataPaths>,
        device: (Devices, DeviceChoice),
    ) -> Result<Self> {
        let config = Config { data, device, ..Config::for_folder(folder)? };
        let token = config.token.clone();
        let server = Server::start(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, config)?;
        let relay = Relay::start(server.address, NETWORK)?;
        let address = ServerAddress::parse(&format!("{}#token={token}", relay.address))?;
        Ok(Self { address, _server: server, _relay: relay })
    }

    fn connect(&self) -> Result<Headless> {
        let remote = Remote::connect(self.address.clone(), Host::default())?;
        let launch = Launch::default().on_server(remote.capabilities());
        Ok(Headless::new(launch, Engine::Remote(remote.into()), None))
    }

    fn explorer(&self) -> Result<Headless> {
        let mut explorer = self.connect()?;
        explorer.settle()?;
        Ok(explorer)
    }
}

/// From the start of connecting until every visible card has its photo, references and caption.
fn first_page(served: &Served) -> Result<Duration> {
    let begun = Instant::now();
    let mut explorer = served.connect()?;
    explorer.app.view = View::Gallery;
    explorer.run_until(|app| app.is_settled() && !app.workspace.images.thumbnails.is_empty())?;
    Ok(begun.elapsed())
}

/// Each client opens its own image, and then moves λ once a second, at its own random moment.
fn many_clients(served: &Served) -> Result<Vec<Duration>> {
    let ready = Arc::new(Barrier::new(CLIENTS));
    let client = |number: usize| -> Result<Vec<Duration>> {
        let explorer = served.explorer().and_then(|mut explorer| {
            let images = explorer.app.workspace.opened.data().map_or(1, |data| data.image_count);
            explorer.app.workspace.list.image = Some(number % images);
            explorer.settle().map(|()| explorer)
        });
        ready.wait();
        let (mut explorer, begun) = (explorer?, Instant::now());
        let mut random = boustro_ops::random::generator(0, "clients", number as u64);
        let mut times = Vec::new();
        for second in 0..MOVES_PER_CLIENT {
            let due =
                Duration::from_secs_f64(f64::from(second) + rand::Rng::random::<f64>(&mut random));
            thread::sleep(due.saturating_sub(begun.elapsed()));
            times.push(super::bench::time_lambda(&mut explorer, 0.04 * second as f32 + 0.01)?);
        }
        Ok(times)
    };
    let times = thread::scope(|scope| {
        let threads: Vec<_> =
            (0..CLIENTS).map(|number| scope.spawn(move || client(number))).collect();
        let join =
            |thread: thread::ScopedJoinHandle<'_, _>| thread.join().expect("a client panicked");
        threads.into_iter().map(join).collect::<Result<Vec<_>>>()
    });
    Ok(times?.concat())
}
