//! The texts that a model writes beside photos never pass for a person's references.

use std::{fs, path::Path, process::Stdio};

use tempfile::tempdir;

use crate::{
    program::{Run, copy_folder, in_folder},
    testing::project,
};

const CAPTION: &str = "caption a --model model.safetensors --sidecars --device cpu --threads 1";

fn with_photos(folder: &Path) {
    copy_folder(&project("tests/fixtures/d3afb32/data"), &folder.join("a"));
    let model = project("tests/fixtures/d3afb32/model.safetensors");
    fs::copy(model, folder.join("model.safetensors")).unwrap();
}

#[test]
fn texts_of_shards_that_ran_at_once_stay_a_models_when_they_are_moved_until_they_are_changed() {
    let folder = tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    with_photos(folder.path());
    let jobs = [0, 1, 2, 3].map(|shard| {
        let mut job = in_folder(folder.path(), &format!("{CAPTION} --shard {shard}/4"));
        job.stderr(Stdio::null()).spawn().unwrap()
    });
    assert!(jobs.map(|mut job| job.wait().unwrap().success()) == [true; 4]);
    assert_eq!(fs::read_to_string(at("a/boustro-generated.csv")).unwrap().lines().count(), 5);

    // They move without their table, and two of them swap their names.
    fs::create_dir(at("b")).unwrap();
    fs::copy(at("a/regions.safetensors"), at("b/regions.safetensors")).unwrap();
    for (old, new) in [("red", "green"), ("green", "red"), ("blue", "blue")] {
        for end in ["jpg", "txt"] {
            fs::rename(at(&format!("a/{old}.{end}")), at(&format!("b/{new}.{end}"))).unwrap();
        }
    }
    let evaluate = || in_folder(folder.path(), "evaluate b --model model.safetensors --json");
    assert!(evaluate().fails().contains("has a reference caption"));
    fs::write(at("b/blue.txt"), "a blue square").unwrap();
    assert_eq!(evaluate().json()["images"], 1);
}
