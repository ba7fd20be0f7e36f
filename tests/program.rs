//! Running the program, and reading what it writes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use boustro::{DataPaths, Dataset};
use serde_json::Value;

use crate::testing::project;

/// The program, with its cache and settings kept out of the user's home folder.
pub fn boustro() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_boustro"));
    command.env("BOUSTRO_CONFIG", concat!(env!("CARGO_TARGET_TMPDIR"), "/config"));
    command.env("BOUSTRO_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    command
}

/// The program, with these words as its arguments.
pub fn program(arguments: &str) -> Command {
    let mut command = boustro();
    command.words(arguments);
    command
}

/// The program in `folder`, with these words as its arguments.
pub fn in_folder(folder: &Path, arguments: &str) -> Command {
    let mut command = program(arguments);
    command.current_dir(folder);
    command
}

pub fn bundled_photos() -> PathBuf {
    project("assets/photos")
}

pub fn open_data(path: &Path) -> Dataset {
    Dataset::open(&DataPaths::at(path)).unwrap()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The entry of `results` for the image with this id.
#[track_caller]
pub fn entry<'a>(results: &'a Value, id: &str) -> &'a Value {
    list(results).iter().find(|result| result["image_id"] == id).unwrap()
}

pub fn copy_folder(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(from).unwrap());
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(copy).unwrap(),
            false => fs::write(copy, fs::read(entry.path()).unwrap()).unwrap(),
        }
    }
}

pub trait Run {
    /// Adds these words as arguments.
    fn words(&mut self, arguments: &str) -> &mut Self;

    /// Starts it without waiting, and discards its standard error.
    fn start(&mut self) -> Child;

    /// Standard error, whether the run succeeds or not.
    fn messages(&mut self) -> String;

    /// Standard output and standard error of a run that must succeed.
    fn succeeds(&mut self) -> (String, String);

    /// Standard error of a run that must fail with a message, not a panic.
    fn fails(&mut self) -> String;

    /// It must fail with a message that contains `cause`.
    fn fails_with(&mut self, cause: &str);

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds().0).expect("the output is JSON")
    }
}

impl Run for Command {
    fn words(&mut self, arguments: &str) -> &mut Self {
        self.args(arguments.split_whitespace())
    }

    fn start(&mut self) -> Child {
        self.stderr(Stdio::null()).spawn().unwrap()
    }

    fn messages(&mut self) -> String {
        String::from_utf8(self.output().unwrap().stderr).unwrap()
    }

    #[track_caller]
    fn succeeds(&mut self) -> (String, String) {
        let output = self.output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{self:?} failed: {errors}");
        (String::from_utf8(output.stdout).unwrap(), errors)
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let output = self.output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{self:?}: {}", output.status);
        assert!(errors.contains("error: "), "{errors}");
        errors
    }

    #[track_caller]
    fn fails_with(&mut self, cause: &str) {
        let errors = self.fails();
        assert!(errors.contains(cause), "{self:?} does not say {cause:?}: {errors}");
    }
}
