//! Results go to standard output or a file; progress and warnings go to standard error.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
    path::Path,
};

use boustro_core::{
    Error, InFile, Result,
    files::write_atomically,
    process::terminal::{self, escape_controls, note},
};
use indicatif::{ProgressBar, ProgressStyle};

use super::flags::with_flags;

pub fn report(error: &Error) {
    note!("error: {}", with_flags(error));
}

pub fn warn(message: impl Display) {
    terminal::warn(with_flags(message));
}

/// Writes `text` and a line break to `path`, or else to standard output.
pub fn emit(path: Option<&Path>, text: impl Display) -> Result<()> {
    let text = escape_controls(&text.to_string());
    match path {
        Some(path) => write_atomically(path, |file| Ok(writeln!(file, "{text}")?)),
        None => match writeln!(std::io::stdout(), "{text}") {
            // A reader such as `head` has closed the pipe, which is no error.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.in_file("standard output"),
        },
    }
}

/// A bar that counts `unit`s. It is drawn only on a terminal.
pub fn progress_bar(total: usize, unit: &str) -> ProgressBar {
    let template = format!("{{bar:30}} {{pos}}/{{len}} {unit}, {{eta}} left  {{msg}}");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    ProgressBar::new(total as u64).with_style(style)
}

/// Widens a number for JSON by way of text, so that 0.1 does not become 0.10000000149.
pub fn short(number: f32) -> Option<f64> {
    number.to_string().parse().ok()
}
