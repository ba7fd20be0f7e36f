//! Text for a terminal: messages on standard error, and commands that a person can paste.

use std::{fmt::Display, io::Write, path::Path};

pub use boustro_ops::escape_controls;

/// Prints a line to standard error, like `eprintln!`. Unlike it, this escapes control characters,
/// and does not panic if standard error is closed or full.
#[macro_export]
macro_rules! note {
    ($($format:tt)*) => {
        $crate::process::terminal::print_line(&format!($($format)*))
    };
}
pub use crate::note;

pub fn print_line(text: &str) {
    // One write, so that the lines of processes that share a log do not mix.
    _ = std::io::stderr().write_all((escape_controls(text) + "\n").as_bytes());
}

pub fn warn(message: impl Display) {
    note!("warning: {message}");
}

/// One argument, quoted for this platform's shell: PowerShell on Windows, and `sh` elsewhere.
pub fn quote(word: &str) -> String {
    if cfg!(windows) {
        return quote_for_windows(word);
    }
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

/// [`quote`] for a path. One that starts with `-` gets `./`, so that it is not read as a flag.
pub fn quote_path(path: &Path) -> String {
    match path.to_string_lossy() {
        name if name.starts_with('-') => quote(&Path::new(".").join(path).to_string_lossy()),
        name => quote(&name),
    }
}

/// Double quotes also suit `cmd`, so they are used wherever PowerShell expands nothing in them.
fn quote_for_windows(word: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || r"\/:._-+=".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else if word.contains(['$', '`', '"']) || word.ends_with('\\') {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        format!("\"{word}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_leaves_no_control_code_and_keeps_json_equal() {
        let id = "a\x1b[2J\u{9b}\x7f\r λ";
        assert_eq!(escape_controls(id), r"a\u001b[2J\u009b\u007f\u000d λ");
        let json = escape_controls(&serde_json::to_string(id).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), id);
    }

    #[test]
    fn windows_arguments_are_quoted_for_powershell() {
        let words = [r"C:\runs\a", r"C:\my runs", "betas=0.9,0.98", "Jo's $5", ""];
        let quoted = [r"C:\runs\a", r#""C:\my runs""#, r#""betas=0.9,0.98""#, "'Jo''s $5'", "\"\""];
        assert_eq!(words.map(quote_for_windows), quoted);
    }
}
