//! The texts that a model writes beside photos never pass for a person's references.

use std::fs;

use crate::{program::Run, sandbox::Sandbox, testing::project};

const CAPTION: &str = "caption a --model model.safetensors --sidecars --device cpu --threads 1";

#[test]
fn texts_of_shards_that_ran_at_once_stay_a_models_when_they_are_moved_until_they_are_changed() {
    let folder = Sandbox::new();
    folder.add_folder("tests/fixtures/d3afb32/data", "a");
    fs::copy(project("tests/fixtures/d3afb32/model.safetensors"), folder.path("model.safetensors"))
        .unwrap();
    let jobs =
        [0, 1, 2, 3].map(|shard| folder.run(&format!("{CAPTION} --shard {shard}/4")).start());
    assert!(jobs.map(|mut job| job.wait().unwrap().success()) == [true; 4]);
    assert_eq!(folder.text("a/boustro-generated.csv").lines().count(), 5);

    // They move without their table, and two of them swap their names.
    folder.write("b/regions.safetensors", folder.bytes("a/regions.safetensors"));
    for (old, new) in [("red", "green"), ("green", "red"), ("blue", "blue")] {
        for end in ["jpg", "txt"] {
            let [from, to] = [format!("a/{old}.{end}"), format!("b/{new}.{end}")];
            fs::rename(folder.path(&from), folder.path(&to)).unwrap();
        }
    }
    let evaluate = || folder.run("evaluate b --model model.safetensors --json");
    evaluate().fails_with("has a reference caption");
    folder.write("b/blue.txt", "a blue square");
    assert_eq!(evaluate().json()["images"], 1);
}
