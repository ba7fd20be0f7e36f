//! Files that the first release wrote still open, and mean the same. `interruptions` resumes its run.

use std::{path::PathBuf, process::Command};

use boustro::Trace;
use serde_json::Value;

use crate::{
    program::{Run, in_folder, read_json},
    testing::{assert_close, project},
};

fn fixture(name: &str) -> PathBuf {
    project("tests/fixtures/released").join(name)
}

fn run(arguments: &str) -> Command {
    in_folder(&fixture(""), arguments)
}

#[test]
fn its_checkpoint_and_its_pack_give_the_same_captions() {
    let command = "caption regions.safetensors --model model.safetensors --max-length 3 --details";
    let (now, then) = (run(command).json(), read_json(&fixture("results.json")));
    for image in 0..2 {
        let (now, then) = (&now[image], &then[image]);
        assert_eq!([&now["image_id"], &now["caption"]], [&then["image_id"], &then["caption"]]);
        for flow in ["l2r", "r2l"] {
            let [now, then]: [Vec<f32>; 2] =
                [now, then].map(|it| serde_json::from_value(it[flow]["logps"].clone()).unwrap());
            assert_close(&now, &then, 1e-4);
        }
    }
}

#[test]
fn its_trace_is_read_without_loss() {
    let trace: Trace =
        serde_json::from_slice(&std::fs::read(fixture("trace.json")).unwrap()).unwrap();
    let written: Value = serde_json::from_str(&serde_json::to_string(&trace).unwrap()).unwrap();
    assert_eq!(written, read_json(&fixture("trace.json")));
}

#[cfg(feature = "gui")]
#[test]
fn its_trace_is_drawn() {
    let folder = crate::sandbox::Sandbox::new();
    run("figure trace.json --out").arg(folder.path("figure.svg")).succeeds();
    let svg = folder.text("figure.svg");
    assert!(svg.contains("trace.json") && svg.contains(">horses<"));
}

#[cfg(feature = "gui")]
#[test]
fn its_site_is_replaced_without_leaving_its_data_public() {
    let folder = crate::sandbox::Sandbox::new();
    let has = |name: &str| folder.path(name).exists();
    folder.add_folder("tests/fixtures/released/site", "site");
    folder.add_web_bundle();
    assert!(has("site/data/own/photos/0.jpg"));
    folder.run("web --bundle bundle --out site").succeeds();
    assert!(!has("site/data/own") && !has("site/models/own.safetensors"));
}
