//! The one error type: what is wrong, in which file, and what to do about it.

use std::{fmt, io, ops::RangeInclusive, path::Path};

use serde::{Deserialize, Serialize};

/// A result whose failure is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that a person can act on. It prints as `file: cause. Remedy.`
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    file: Option<String>,
    cause: String,
    remedy: String,
}

impl Error {
    /// `cause` is a lower-case clause and `remedy` a capitalised one, both without a full stop.
    #[doc(hidden)]
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { file: None, cause: cause.into(), remedy: remedy.into() }
    }

    /// A file that was recognised but breaks its format's rules.
    #[doc(hidden)]
    pub fn damaged(cause: impl fmt::Display) -> Self {
        Self::new(
            format!("the file is damaged or incomplete ({cause})"),
            "Download, copy or export it again",
        )
    }

    /// Tensors that do not fit an operation.
    #[doc(hidden)]
    pub fn tensor_bug(cause: impl fmt::Display) -> Self {
        Self::new(format!("a tensor operation failed: {cause}"), "Please report this as a bug")
    }

    #[doc(hidden)]
    pub fn gpu_memory(detail: impl fmt::Display) -> Self {
        Self::new(
            format!("the GPU's memory is too small for this ({detail})"),
            format!(
                "Close other programs that use it, train on smaller batches ({}), or {}",
                crate::advice::SMALL_BATCHES,
                crate::advice::USE_CPU
            ),
        )
    }

    /// Fails unless the setting `name` lies in `range`. A NaN always fails.
    #[doc(hidden)]
    pub fn unless_within<T: PartialOrd + fmt::Display>(
        name: &str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<()> {
        if range.contains(&value) {
            return Ok(());
        }
        let remedy = format!("Use a value from {} to {}", range.start(), range.end());
        Err(Self::new(format!("{name} cannot be {value}"), remedy))
    }

    /// The file or folder at fault, if there is one.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }

    /// Names the file at fault, unless a more specific one is named already.
    #[doc(hidden)]
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.file.get_or_insert_with(|| path.as_ref().display().to_string());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_ref().map_or(String::new(), |file| format!("{file}: "));
        f.write_str(&escape_controls(&format!("{file}{}. {}.", self.cause, self.remedy)))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            Unsupported if cfg!(target_arch = "wasm32") => Self::new(
                "a web page can read only the files that it is given",
                "Drop all of them at once, or use the desktop program",
            ),
            NotFound => Self::new("there is no such file or folder", "Check the path"),
            PermissionDenied | ReadOnlyFilesystem => {
                Self::new("access is denied", "Check the permissions, or choose another place")
            }
            StorageFull | QuotaExceeded => {
                Self::new("the disk is full", "Free some space and try again")
            }
            IsADirectory => Self::new("this is a folder", "Name a file"),
            NotADirectory => Self::new("a part of this path is a file", "Check the path"),
            UnexpectedEof | InvalidData => Self::damaged(error),
            _ => Self::new(error.to_string(), "Check the path and the disk, and try again"),
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::tensor_bug(first_line(&error))
    }
}

/// A candle error without the backtrace that may follow it.
pub fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

/// Adds the file's name to the error of a `Result`.
pub trait InFile<T> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| error.into().in_file(path))
    }
}

/// Spells out control characters, so that an id or a file name cannot send commands to a terminal.
/// Line breaks and tabs stay. The spelling is JSON's, `\u001b`, so JSON text keeps its meaning.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
