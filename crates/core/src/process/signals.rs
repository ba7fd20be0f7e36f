//! Requests to stop: Ctrl-C, a scheduler's SIGTERM, and the SIGHUP of a terminal that closes.
//!
//! Once they are caught they only set a flag, which long work checks so that it can save first.
//! A second Ctrl-C ends the process at once. A second SIGTERM or SIGHUP does not, because
//! schedulers and shells often send several.

use std::{
    ops::ControlFlow,
    sync::OnceLock,
    time::{Duration, Instant},
};

use crate::{Error, Result, process::terminal::warn};

/// `timeout` signals a command and then its whole process group. That is one request, not two.
const SAME_REQUEST: Duration = Duration::from_secs(1);

static FIRST_REQUEST: OnceLock<Instant> = OnceLock::new();

/// Catches the signals from now on. Call it, or [`catch_and`], once in a process.
pub fn catch() {
    catch_and(|| {});
}

/// [`catch`], and calls `on_request` on another thread when a signal arrives.
pub fn catch_and(on_request: impl Fn() + Send + 'static) {
    let installed = install(move |is_ctrl_c| {
        if FIRST_REQUEST.get_or_init(Instant::now).elapsed() > SAME_REQUEST && is_ctrl_c {
            std::process::exit(130);
        }
        on_request();
    });
    if let Err(error) = installed {
        warn(format!("Ctrl-C will not save first ({error})"));
    }
}

pub fn is_stop_requested() -> bool {
    FIRST_REQUEST.get().is_some()
}

pub fn control_flow() -> ControlFlow<()> {
    if is_stop_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// An error once a stop is requested, for work that has nothing to save.
pub fn check() -> Result<()> {
    let stopped = || Error::new("the command was interrupted, and wrote nothing", "Run it again");
    control_flow().continue_value().ok_or_else(stopped)
}

#[cfg(unix)]
fn install(handle: impl Fn(bool) + Send + 'static) -> std::io::Result<()> {
    use libc::{SIGHUP, SIGINT, SIGTERM};

    // `nohup` ignores SIGHUP on behalf of its command, and a handler would undo that.
    let hangup = Some(SIGHUP).filter(|&signal| !is_ignored(signal));
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    let listen = move || signals.forever().for_each(|signal| handle(signal == SIGINT));
    std::thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
}

#[cfg(unix)]
#[expect(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn install(handle: impl Fn(bool) + Send + 'static) -> Result<(), ctrlc::Error> {
    ctrlc::set_handler(move || handle(true))
}
