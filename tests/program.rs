//! Running the program.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

/// The program, with its cache and settings kept out of the user's home folder.
pub fn boustro() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_boustro"));
    command.env("BOUSTRO_CONFIG", concat!(env!("CARGO_TARGET_TMPDIR"), "/config"));
    command.env("BOUSTRO_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    command
}

/// The program in `folder`, with these words as its arguments.
pub fn in_folder(folder: &Path, arguments: &str) -> Command {
    let mut command = boustro();
    command.current_dir(folder).args(arguments.split_whitespace());
    command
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
    /// Standard output and standard error of a run that must succeed.
    fn succeeds(&mut self) -> (String, String);

    /// Standard error of a run that must fail with a message, not a panic.
    fn fails(&mut self) -> String;

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds().0).expect("the output is JSON")
    }
}

impl Run for Command {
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
}
