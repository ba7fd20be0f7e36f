//! Files that commit d3afb32 wrote still open and mean the same, and what is made from them is private.

use std::fs;

use boustro::Trace;
use serde_json::{Value, json};

use crate::{
    program::{Run, open_data},
    sandbox::Sandbox,
    testing::assert_close,
    training::losses,
};

/// A copy of the files.
fn files() -> Sandbox {
    let files = Sandbox::copy_of("tests/fixtures/d3afb32");
    for name in ["corrected", "sidecars"] {
        files.add_folder("tests/fixtures/d3afb32/data", name);
    }
    files.add_web_bundle();
    files
}

fn trained_on(files: &Sandbox, model: &str) -> Value {
    let command = format!("evaluate data --captions captions.csv --json --model {model}");
    files.run(&command).json()["trained_on"].clone()
}

#[test]
fn its_checkpoint_pack_trace_and_settings_are_read_without_loss() {
    let files = files();
    let now = files.run("caption data --model model.safetensors --details --max-length 4").json();
    let then = files.json("results.json");
    for image in 0..4 {
        for key in ["/image_id", "/caption", "/l2r/caption", "/r2l/caption"] {
            assert_eq!(now[image].pointer(key).unwrap(), then[image].pointer(key).unwrap());
        }
    }
    assert_eq!(["model.safetensors", "run"].map(|model| trained_on(&files, model)), [3, 3]);

    let trace: Trace = serde_json::from_str(&files.text("trace.json")).unwrap();
    let written: Value = serde_json::to_string(&trace).unwrap().parse().unwrap();
    assert_eq!(written, files.json("trace.json"));
    let settings = boustro_engine::Settings::read(&files.path("settings.json")).unwrap();
    for key in ["recent", "window_size", "zoom"] {
        assert_eq!(json!(settings)[key], files.json("settings.json")[key]);
    }
}

#[test]
fn its_fine_tuning_run_continues_as_it_would_have() {
    let files = files();
    files.run("train data --captions captions.csv --resume run --steps 5 --device cpu").succeeds();
    // What that commit logs for the same two steps.
    assert_close(&losses(&files.path("run"))[3..], &[1.0947207, 1.0549108], 1e-4);
    assert_eq!(trained_on(&files, "run"), 3);
}

#[test]
fn its_corrections_and_its_list_of_generated_texts_apply() {
    let files = files();
    let open = |name: &str| open_data(&files.path(name));
    let corrected = open("corrected");
    let blue = &corrected.catalog().images[0];
    assert_eq!(
        (blue.texts(), blue.split),
        (vec![r#"a blue square, "plain""#], Some(boustro::Split::Val))
    );
    assert!(json!(corrected.corrected().labels()[&0]).to_string().to_lowercase().contains("right"));

    let folder = files.path("sidecars");
    for extension in ["jpg", "txt"] {
        let [old, new] = ["green", "lime"].map(|name| folder.join(name).with_extension(extension));
        fs::rename(old, new).unwrap();
    }
    assert!(open("sidecars").catalog().images.iter().all(|image| image.references.is_empty()));
}

#[test]
fn a_site_replaces_its_site_and_holds_no_name_of_a_training_photo_nor_a_local_path() {
    let files = files();
    let root = files.root().to_str().unwrap();
    let private = files.root().file_name().unwrap().to_str().unwrap();
    let rows = ["red", "blue"].map(|name| format!("{root}/data/{name}.jpg,a square\n")).concat();
    files.write("paths.csv", format!("image,caption\n{rows}"));
    let holds = |name: &str, part| String::from_utf8_lossy(&files.bytes(name)).contains(part);
    assert!(holds("site/models/own.safetensors", "green#"));

    files.run("web data --captions paths.csv --model run --bundle bundle --out site").succeeds();
    assert!(!holds("site/models/own.safetensors", "green#"));
    assert_eq!(trained_on(&files, "site/models/own.safetensors"), 3);
    assert_eq!(files.json("site/data/own/catalog.json")["catalog"]["images"][0]["id"], "red.jpg");
    for name in ["site.json", "data/own/catalog.json", "data/own/regions/0.safetensors"] {
        assert!(!holds(&format!("site/{name}"), private), "{name}");
    }
}
