//! The ways to run the explorer on a desktop: in a window, or without one.

#[allow(clippy::disallowed_methods, reason = "it makes its own temporary data")]
mod bench;
mod bench_server;
mod figure;
mod headless;
mod renderer;
mod surface;
mod window;

pub use bench::measure_feel;
pub use bench_server::measure_server;
use boustro_engine::{Host, Threads, Transport, remote::Remote};
pub use figure::{FigureRequest, export};
pub use window::run;

/// Where the explorer's engine runs.
pub enum Engine {
    Local(Box<Host>),
    Remote(Box<Remote>),
}

impl Engine {
    /// `wake` is called after each event.
    fn start(self, wake: impl Fn() + Send + Sync + 'static) -> Box<dyn Transport> {
        match self {
            Self::Local(host) => Box::new(Threads::start(*host, wake)),
            Self::Remote(remote) => {
                remote.on_event(wake);
                remote
            }
        }
    }
}
