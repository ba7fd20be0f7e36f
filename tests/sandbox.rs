//! A temporary folder that a test fills with files and runs the program in.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    program::{copy_folder, in_folder, read_json},
    testing::project,
};

/// Its methods take names relative to the folder.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One that starts as a copy of a folder of the project.
    pub fn copy_of(folder: &str) -> Self {
        let sandbox = Self::new();
        copy_folder(&project(folder), sandbox.root());
        sandbox
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// The program in this folder, with these words as its arguments.
    pub fn run(&self, arguments: &str) -> Command {
        in_folder(self.root(), arguments)
    }

    /// Also creates the file's folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Copies a folder of the project to `name`.
    pub fn add_folder(&self, folder: &str, name: &str) {
        copy_folder(&project(folder), &self.path(name));
    }

    /// Copies the bundled `photo`, such as `cows`, to `name`.
    pub fn add_photo(&self, photo: &str, name: &str) {
        self.write(name, fs::read(project(&format!("assets/photos/{photo}.jpg"))).unwrap());
    }

    /// Copies bundled photos to `photos`, each with its caption in a text file beside it.
    pub fn add_captioned_photos(&self, captions: &[(&str, &str)]) {
        for (photo, caption) in captions {
            self.add_photo(photo, &format!("photos/{photo}.jpg"));
            self.write(&format!("photos/{photo}.txt"), caption);
        }
    }

    /// Writes a stand-in for the output of `web/build` to `bundle`.
    pub fn add_web_bundle(&self) {
        self.write("bundle/boustro_bg.wasm", "\0asm");
        self.write("bundle/boustro.js", "");
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        read_json(&self.path(name))
    }
}
