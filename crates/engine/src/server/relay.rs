//! A TCP relay on loopback that imitates a network, for the benchmark and the tests. It delays
//! bytes, limits their rate, and can be cut.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// Each connection has a network of its own, with these properties in both directions.
#[derive(Clone, Copy)]
pub struct Network {
    pub round_trip: Duration,
    pub bits_per_second: f64,
}

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    /// New connections are closed at once while this is `None`.
    target: Option<SocketAddr>,
    streams: Vec<TcpStream>,
}

impl Relay {
    pub fn start(target: SocketAddr, network: Network) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let state = Arc::new(Mutex::new(State { target: Some(target), streams: Vec::new() }));
        let relay = Self { address: listener.local_addr()?, state: state.clone() };
        let join = move |near: TcpStream| -> io::Result<()> {
            let mut state = state.lock();
            let Some(target) = state.target else { return Ok(()) };
            let far = TcpStream::connect(target)?;
            // The handshake of TCP takes a round trip too.
            forward(near.try_clone()?, far.try_clone()?, network, network.round_trip)?;
            forward(far.try_clone()?, near.try_clone()?, network, Duration::ZERO)?;
            state.streams.extend([near, far]);
            Ok(())
        };
        thread::spawn(move || listener.incoming().for_each(|near| _ = near.and_then(&join)));
        Ok(relay)
    }

    /// Cuts all connections. New ones go to `target`, or nowhere.
    pub fn redirect(&self, target: Option<SocketAddr>) {
        let mut state = self.state.lock();
        state.target = target;
        state.streams.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.redirect(None);
    }
}

fn forward(
    mut from: TcpStream,
    mut to: TcpStream,
    network: Network,
    first_delay: Duration,
) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        let (mut buffer, mut free_at) = ([0; 8192], Instant::now() + first_delay);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let on_the_wire =
                Duration::from_secs_f64(8.0 * length as f64 / network.bits_per_second);
            free_at = free_at.max(Instant::now()) + on_the_wire;
            if sender.send((free_at + network.round_trip / 2, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        _ = to.shutdown(Shutdown::Both);
    });
    Ok(())
}
