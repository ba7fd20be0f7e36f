//! Files that commit d3afb32 wrote still open and mean the same, and what is made from them is private.

use std::{fs, process::Command};

use boustro::Trace;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::{
    program::{Run, copy_folder, in_folder},
    testing::{assert_close, project},
    training::events,
};

/// A copy of the files.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        copy_folder(&project("tests/fixtures/d3afb32"), folder.path());
        for name in ["corrected", "sidecars"] {
            copy_folder(&folder.path().join("data"), &folder.path().join(name));
        }
        fs::create_dir(folder.path().join("bundle")).unwrap();
        fs::write(folder.path().join("bundle/boustro_bg.wasm"), "\0asm").unwrap();
        fs::write(folder.path().join("bundle/boustro.js"), "").unwrap();
        Self(folder)
    }

    fn run(&self, arguments: &str) -> Command {
        in_folder(self.0.path(), arguments)
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.path().join(name)).unwrap()).into_owned()
    }

    fn json(&self, name: &str) -> Value {
        self.text(name).parse().unwrap()
    }

    fn trained_on(&self, model: &str) -> Value {
        let command = format!("evaluate data --captions captions.csv --json --model {model}");
        self.run(&command).json()["trained_on"].clone()
    }
}

#[test]
fn its_checkpoint_pack_trace_and_settings_are_read_without_loss() {
    let files = Files::new();
    let now = files.run("caption data --model model.safetensors --details --max-length 4").json();
    let then = files.json("results.json");
    for image in 0..4 {
        for key in ["/image_id", "/caption", "/l2r/caption", "/r2l/caption"] {
            assert_eq!(now[image].pointer(key).unwrap(), then[image].pointer(key).unwrap());
        }
    }
    assert_eq!(["model.safetensors", "run"].map(|model| files.trained_on(model)), [3, 3]);

    let trace: Trace = serde_json::from_str(&files.text("trace.json")).unwrap();
    let written: Value = serde_json::to_string(&trace).unwrap().parse().unwrap();
    assert_eq!(written, files.json("trace.json"));
    let settings = boustro_engine::Settings::read(&files.0.path().join("settings.json")).unwrap();
    for key in ["recent", "window_size", "zoom"] {
        assert_eq!(json!(settings)[key], files.json("settings.json")[key]);
    }
}

#[test]
fn its_fine_tuning_run_continues_as_it_would_have() {
    let files = Files::new();
    files.run("train data --captions captions.csv --resume run --steps 5 --device cpu").succeeds();
    let losses = events(&files.0.path().join("run"), "step", "loss");
    let losses = Vec::from_iter(losses.iter().map(|loss| loss.as_f64().unwrap() as f32));
    // What that commit logs for the same two steps.
    assert_close(&losses[3..], &[1.0947207, 1.0549108], 1e-4);
    assert_eq!(files.trained_on("run"), 3);
}

#[test]
fn its_corrections_and_its_list_of_generated_texts_apply() {
    let files = Files::new();
    let open = |name: &str| {
        let data = vec![files.0.path().join(name)];
        boustro::Dataset::open(&boustro::DataPaths { data, ..Default::default() }).unwrap()
    };
    let corrected = open("corrected");
    let blue = &corrected.catalog().images[0];
    assert_eq!(
        (blue.texts(), blue.split),
        (vec![r#"a blue square, "plain""#], Some(boustro::Split::Val))
    );
    assert!(json!(corrected.corrected().labels()[&0]).to_string().to_lowercase().contains("right"));

    let folder = files.0.path().join("sidecars");
    for extension in ["jpg", "txt"] {
        let [old, new] = ["green", "lime"].map(|name| folder.join(name).with_extension(extension));
        fs::rename(old, new).unwrap();
    }
    assert!(open("sidecars").catalog().images.iter().all(|image| image.references.is_empty()));
}

#[test]
fn a_site_replaces_its_site_and_holds_no_name_of_a_training_photo_nor_a_local_path() {
    let files = Files::new();
    let root = files.0.path().to_str().unwrap();
    let private = files.0.path().file_name().unwrap().to_str().unwrap();
    let rows = ["red", "blue"].map(|name| format!("{root}/data/{name}.jpg,a square\n")).concat();
    fs::write(files.0.path().join("paths.csv"), format!("image,caption\n{rows}")).unwrap();
    assert!(files.text("site/models/own.safetensors").contains("green#"));

    files.run("web data --captions paths.csv --model run --bundle bundle --out site").succeeds();
    assert!(!files.text("site/models/own.safetensors").contains("green#"));
    assert_eq!(files.trained_on("site/models/own.safetensors"), 3);
    assert_eq!(files.json("site/data/own/catalog.json")["catalog"]["images"][0]["id"], "red.jpg");
    for name in ["site.json", "data/own/catalog.json", "data/own/regions/0.safetensors"] {
        assert!(!files.text(&format!("site/{name}")).contains(private), "{name}");
    }
}
