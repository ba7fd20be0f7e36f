//! The commands with a pretrained model, which reads photos through its own vision tower.

use std::{path::Path, process::Command};

use boustro::{Captioner, DecodeOptions, Extractor, Model};
use serde_json::{Value, json};

use crate::{
    program::{Run, entry, list, number},
    sandbox::Sandbox,
    testing::project,
};

/// A folder with the model `tiny`, and two captioned photos in `photos`.
fn setup() -> Sandbox {
    let folder = Sandbox::new();
    folder.add_folder("tests/fixtures/tiny-smolvlm", "tiny");
    folder.add_captioned_photos(&[("cows", "some cows"), ("horses", "some horses")]);
    folder
}

/// Nothing is in its caches, and nothing can be downloaded.
fn run(folder: &Sandbox, arguments: &str) -> Command {
    let mut command = folder.run(arguments);
    command.env("BOUSTRO_CACHE", folder.path("cache")).env_remove("BOUSTRO_EXTRACTOR");
    command.env("HF_HUB_CACHE", folder.path("hub")).env("HF_HUB_OFFLINE", "1");
    command
}

fn entries_in(folder: &Path) -> usize {
    walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.path().is_file()).count()
}

#[test]
fn a_photo_gets_one_caption_from_the_library_its_folder_the_cache_and_a_pack() {
    let folder = setup();
    let model = Model::open(folder.path("tiny")).unwrap();
    let photo = folder.path("photos/cows.jpg");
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
    assert_eq!(entries_in(&folder.path("cache")), 2);
    assert_eq!(caption("photos"), first);

    run(&folder, "extract photos --model tiny --out packs").succeeds();
    assert_eq!(caption("packs"), first);
    run(&folder, "extract photos --out packs").fails_with("must not be mixed");
    // The default model passes over these packs, and turns to its own extractor.
    run(&folder, "caption photos --features packs").fails_with("detr-resnet-50");
}

#[test]
fn photos_are_used_where_the_stored_features_are_another_extractors() {
    let folder = setup();
    let flags = "--model tiny --max-length 3 --details";
    let bundled = run(&folder, &format!("caption {flags}")).json();
    let alone = run(&folder, &format!("caption photos/cows.jpg {flags}")).json();
    assert_eq!(entry(&bundled, "cows.jpg"), &alone[0]);

    let report = run(&folder, "evaluate photos --model tiny --max-length 3 --json").json();
    assert_eq!(report["features"], "features extracted from the photos");
    assert_eq!(run(&folder, "failures photos --model tiny --json").json()["images"], 2);

    let mut without_photos = run(&folder, "caption --model tiny");
    without_photos.arg(project("tests/fixtures/upstream/formats/cocobu_att.lmdb"));
    without_photos.fails_with("has no photo");
    let ensemble = "caption photos --model tiny --model cbtrans --ensemble sentence";
    run(&folder, ensemble).fails_with("ensemble");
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
        run(&folder, command).fails_with("HF_HUB_OFFLINE");
    }
    for path in ["photos/model", "runs/first", "some/best.safetensors"] {
        run(&folder, &format!("caption --model {path}")).fails_with("no such file");
    }
}

#[test]
fn confidence_ranks_a_masked_words_candidates_by_the_rest_of_the_sentence() {
    let folder = setup();
    let mut command = run(&folder, "confidence photos/cows.jpg --model tiny --epsilon 1 --json");
    let words = command.args(["--text", "A red dog"]).json()["words"].take();
    assert_eq!((&words[0]["word"], &words[2]["masked"]), (&json!("A"), &json!(true)));
    let candidates = list(&words[1]["candidates"]);
    assert!(candidates.len() > 1 && candidates.iter().any(|it| it["word"] == "red"));
    assert!(candidates.is_sorted_by_key(|it| -number(&it["rest_logp"])));
}

#[test]
fn a_site_stores_the_models_traces_until_it_is_replaced() {
    let folder = setup();
    folder.add_web_bundle();
    run(&folder, "web --bundle bundle --out site --model tiny").succeeds();

    let (model, trace) =
        (folder.json("site/models/own.json"), folder.json("site/models/traces/1.json"));
    assert_eq!(folder.json("site/site.json")["model"], "tiny");
    assert_eq!(model["captions"][1]["text"], trace["caption"]["text"]);
    let traces = folder.path("site/models/traces");
    assert_eq!(entries_in(&traces), boustro::Dataset::bundled().unwrap().len());

    run(&folder, "web --bundle bundle --out site").succeeds();
    assert!(!traces.exists() && !folder.path("site/models/own.json").exists());
}
