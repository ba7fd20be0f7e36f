//! The ways to run the explorer on a desktop: in a window, or without one.

mod bench;
mod headless;
mod renderer;
mod surface;
mod window;

pub use bench::measure_feel;
pub use headless::export;
pub use window::run;
