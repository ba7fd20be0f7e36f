//! The commands with a pretrained model, which reads photos through its own vision tower.

use std::{fs, path::Path, process::Command};

use boustro::{Captioner, DecodeOptions, Extractor, Model};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    program::{Run, copy_folder, in_folder},
    testing::project,
};

/// A folder with the model `tiny`, and two captioned photos in `photos`.
fn setup() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(&project("tests/fixtures/tiny-smolvlm"), &folder.path().join("tiny"));
    fs::create_dir(folder.path().join("photos")).unwrap();
    for name in ["cows", "horses"] {
        let photo = folder.path().join(format!("photos/{name}.jpg"));
        fs::copy(project(&format!("assets/photos/{name}.jpg")), &photo).unwrap();
        fs::write(photo.with_extension("txt"), format!("some {name}")).unwrap();
    }
    folder
}

/// Nothing is in its caches, and nothing can be downloaded.
fn run(folder: &TempDir, arguments: &str) -> Command {
    let mut command = in_folder(folder.path(), arguments);
    command.env("BOUSTRO_CACHE", folder.path().join("cache")).env_remove("BOUSTRO_EXTRACTOR");
    command.env("HF_HUB_CACHE", folder.path().join("hub")).env("HF_HUB_OFFLINE", "1");
    command
}

fn entries_in(folder: &Path) -> usize {
    walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.path().is_file()).count()
}

#[test]
fn a_photo_gets_one_caption_from_the_library_its_folder_the_cache_and_a_pack() {
    let folder = setup();
    let model = Model::open(folder.path().join("tiny")).unwrap();
    let photo = folder.path().join("photos/cows.jpg");
    let regions = Extractor::for_model(&model).unwrap().extract_file(photo).unwrap();
    let mut options = DecodeOptions::default();
    (options.beam, options.max_length) = (1, Some(8));
    let expected = Captioner::from(model).caption(&regions, &options).unwrap().text;

    let caption = |data: &str| {
        let flags = "--model tiny --beam 1 --max-length 8 --details";
        run(&folder, &format!("caption {data} {flags}")).json()
    };
    let first = caption("photos");
    assert_eq!(
        (&first[0]["image_id"], &first[0]["caption"]),
        (&json!("cows.jpg"), &json!(expected))
    );
    assert_ne!(first[0]["confidence"], first[1]["confidence"]);
    assert_eq!(entries_in(&folder.path().join("cache")), 2);
    assert_eq!(caption("photos"), first);

    run(&folder, "extract photos --model tiny --out packs").succeeds();
    assert_eq!(caption("packs"), first);
    assert!(run(&folder, "extract photos --out packs").fails().contains("must not be mixed"));
    // The default model passes over these packs, and turns to its own extractor.
    assert!(run(&folder, "caption photos --features packs").fails().contains("detr-resnet-50"));
}

#[test]
fn photos_are_used_where_the_stored_features_are_another_extractors() {
    let folder = setup();
    let flags = "--model tiny --max-length 3 --details";
    let bundled = run(&folder, &format!("caption {flags}")).json();
    let cows = bundled.as_array().unwrap().iter().find(|it| it["image_id"] == "cows.jpg");
    let alone = run(&folder, &format!("caption photos/cows.jpg {flags}")).json();
    assert_eq!(cows, Some(&alone[0]));

    let report = run(&folder, "evaluate photos --model tiny --max-length 3 --json").json();
    assert_eq!(report["features"], "features extracted from the photos");
    assert_eq!(run(&folder, "failures photos --model tiny --json").json()["images"], 2);

    let mut without_photos = run(&folder, "caption --model tiny");
    without_photos.arg(project("tests/fixtures/upstream/formats/cocobu_att.lmdb"));
    assert!(without_photos.fails().contains("has no photo"));
    let ensemble = "caption photos --model tiny --model cbtrans --ensemble sentence";
    assert!(run(&folder, ensemble).fails().contains("ensemble"));
}

#[test]
fn the_prompt_counts_and_a_cut_caption_is_marked() {
    let folder = setup();
    let caption = |flags: &str| {
        let command = format!("caption photos/cows.jpg --model tiny --max-length 2 {flags}");
        let (output, warnings) = run(&folder, &command).succeeds();
        assert!(warnings.contains("cut short") && warnings.contains("cows.jpg"), "{warnings}");
        serde_json::from_str::<Value>(&output).unwrap()[0].take()
    };
    assert_eq!(caption("")["cut"], true);
    assert_ne!(
        caption("--details")["confidence"],
        caption("--details --prompt What?")["confidence"]
    );
}

#[test]
fn naming_a_model_asks_for_its_download_and_a_mistyped_path_does_not() {
    let folder = setup();
    for command in ["get smolvlm-256m", "caption --model smolvlm-256m", "caption --model some/one"]
    {
        assert!(run(&folder, command).fails().contains("HF_HUB_OFFLINE"), "{command}");
    }
    for path in ["photos/model", "runs/first", "some/best.safetensors"] {
        let error = run(&folder, &format!("caption --model {path}")).fails();
        assert!(error.contains("no such file"), "{error}");
    }
}

#[test]
fn confidence_ranks_a_masked_words_candidates_by_the_rest_of_the_sentence() {
    let folder = setup();
    let mut command = run(&folder, "confidence photos/cows.jpg --model tiny --epsilon 1 --json");
    let words = command.args(["--text", "A red dog"]).json()["words"].take();
    assert_eq!((&words[0]["word"], &words[2]["masked"]), (&json!("A"), &json!(true)));
    let candidates = words[1]["candidates"].as_array().unwrap();
    assert!(candidates.len() > 1 && candidates.iter().any(|it| it["word"] == "red"));
    assert!(candidates.is_sorted_by_key(|it| -it["rest_logp"].as_f64().unwrap()));
}

#[test]
fn a_site_stores_the_models_traces_until_it_is_replaced() {
    let folder = setup();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("bundle")).unwrap();
    fs::write(at("bundle/boustro_bg.wasm"), "\0asm").unwrap();
    fs::write(at("bundle/boustro.js"), "").unwrap();
    run(&folder, "web --bundle bundle --out site --model tiny").succeeds();

    let read = |name: &str| serde_json::from_slice::<Value>(&fs::read(at(name)).unwrap()).unwrap();
    let (model, trace) = (read("site/models/own.json"), read("site/models/traces/1.json"));
    assert_eq!(read("site/site.json")["model"], "tiny");
    assert_eq!(model["captions"][1]["text"], trace["caption"]["text"]);
    assert_eq!(entries_in(&at("site/models/traces")), boustro::Dataset::bundled().unwrap().len());

    run(&folder, "web --bundle bundle --out site").succeeds();
    assert!(!at("site/models/traces").exists() && !at("site/models/own.json").exists());
}
