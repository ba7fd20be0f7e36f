//! `inspect` and `convert`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use boustro::Model;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    program::{Run, open_data, program, read_json},
    sandbox::Sandbox,
    testing::project,
};

fn upstream(name: &str) -> PathBuf {
    project("tests/fixtures/upstream").join(name)
}

fn inspect(path: impl AsRef<Path>) -> Command {
    let mut command = program("inspect");
    command.arg(path.as_ref());
    command
}

fn convert(path: impl AsRef<Path>, out: impl AsRef<Path>) -> Command {
    let mut command = program("convert");
    command.arg(path.as_ref()).arg("--out").arg(out.as_ref());
    command
}

fn pick(report: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| report[name].clone()).collect()
}

#[test]
fn inspect_says_what_each_path_is() {
    let cases = [
        ("data", json!(["dataset", 12, 60, 48, []])),
        ("data/dataset_coco.json", json!(["karpathy-captions", 12, 60, null, []])),
        ("formats/vinvl_features.tsv", json!(["feature-tsv", 12, null, 48, []])),
        ("formats/cocobu_att.lmdb", json!(["lmdb", 12, null, 48, []])),
        ("cbtrans_b/model-best.pth", json!(["torch-checkpoint", null, null, 48, []])),
        ("cbtrans_b", json!(["torch-checkpoint", null, null, 48, []])),
    ];
    for (name, expected) in cases {
        let report = inspect(upstream(name)).arg("--json").json();
        assert_eq!(pick(&report, &["kind", "images", "captions", "width", "warnings"]), expected);
    }
    let (text, _) = inspect(upstream("data")).succeeds();
    assert!(text.contains("a data set") && text.contains("dataset_coco.json"), "{text}");
}

#[test]
fn a_failed_download_or_an_archive_is_called_that() {
    let folder = Sandbox::new();
    let mut tar = vec![0; 10_240];
    tar[257..263].copy_from_slice(b"ustar\0");
    let page = b"<!DOCTYPE html><html><title>Quota exceeded</title>".to_vec();
    for (name, content, words) in [
        ("coco_detections.hdf5", &page, "web page"),
        ("model-best.pth", &page, "web page"),
        ("cocobu_att", &tar, "Unpack"),
    ] {
        let path = folder.path(name);
        fs::write(&path, content).unwrap();
        for error in [inspect(&path).fails(), convert(&path, folder.path("out")).fails()] {
            assert!(error.contains(name) && error.contains(words), "{error}");
        }
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn a_damaged_array_is_found_and_the_rest_is_converted() {
    let folder = Sandbox::new();
    let array = fs::read(upstream("data/cocobu_att/98704.npz")).unwrap();
    folder.write("1.npz", &array[..500]);
    folder.write("2.npz", &array);
    let report = inspect(folder.root()).arg("--json").json();
    assert!(report["warnings"][0].as_str().unwrap().contains("1.npz"));
    let (_, errors) = convert(folder.root(), folder.path("pack.safetensors")).succeeds();
    assert!(errors.contains("1.npz") && errors.contains("of 1 image to"), "{errors}");
}

#[test]
fn converted_features_are_the_same_features() {
    let folder = Sandbox::new();
    let regions = |path: PathBuf| {
        let dataset = open_data(&path);
        (0..dataset.len()).map(|index| dataset.regions(index).unwrap()).collect::<Vec<_>>()
    };
    for (name, out) in [("bottom_up.tsv", "packs"), ("cocobu_att.lmdb", "one.safetensors")] {
        let (source, out) = (upstream("formats").join(name), folder.path(out));
        convert(&source, &out).succeeds();
        assert_eq!(regions(out), regions(source));
    }
    let (one, half) = (folder.path("one.safetensors"), folder.path("half.safetensors"));
    convert(&one, &half).words("--precision f16").succeeds();
    assert!(fs::metadata(&half).unwrap().len() * 3 < fs::metadata(&one).unwrap().len() * 2);
    convert(&one, &one).fails_with("overwrite");
    convert(&one, folder.path("packs")).fails_with("new or empty folder");
    assert_eq!(fs::read_dir(folder.root()).unwrap().count(), 3);
}

#[test]
fn a_converted_checkpoint_stands_alone_at_each_precision() {
    let folder = Sandbox::new();
    let source = upstream("cbtrans_b/model-best.pth");
    let facts = ["parameters", "tokens", "architecture"];
    let expected = pick(&inspect(&source).arg("--json").json(), &facts);
    let sizes = ["f32", "f16", "int8"].map(|precision| {
        let out = folder.path(&format!("{precision}.safetensors"));
        convert(&source, &out).args(["--precision", precision]).succeeds();
        let report = inspect(&out).arg("--json").json();
        assert_eq!((&report["kind"], &pick(&report, &facts)), (&json!("checkpoint"), &expected));
        Model::open(&out).unwrap();
        fs::metadata(out).unwrap().len()
    });
    assert!(sizes[0] > sizes[1] && sizes[1] > sizes[2]);

    fs::rename(folder.path("f32.safetensors"), folder.path("best.safetensors")).unwrap();
    let run = inspect(folder.root()).arg("--json").json();
    assert_eq!(pick(&run, &["kind", "resumable"]), json!(["run", false]));
}

#[test]
fn a_large_file_is_indexed_once_and_again_when_it_changes() {
    let (folder, cache) = (Sandbox::new(), TempDir::new().unwrap());
    let path = folder.path("features.tsv.0");
    let rows = fs::read_to_string(upstream("formats/bottom_up.tsv")).unwrap();
    let columns = rows.lines().next().unwrap().split_once('\t').unwrap().1;
    let write = |images: usize| {
        let rows = (0..images).map(|id| format!("{id}\t{columns}\n"));
        fs::write(&path, String::from_iter(rows)).unwrap();
    };
    let images =
        || inspect(&path).arg("--json").env("BOUSTRO_CACHE", cache.path()).json()["images"].clone();
    write(2000);
    assert_eq!(images(), 2000);

    // Taking an image out of the index shows when it is the index that is read.
    let index = fs::read_dir(cache.path().join("indexes")).unwrap().next().unwrap().unwrap().path();
    let mut saved = read_json(&index);
    saved["index"]["entries"].as_array_mut().unwrap().pop();
    fs::write(&index, saved.to_string()).unwrap();
    assert_eq!(images(), 1999);
    File::options().write(true).open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(images(), 2000);
    fs::write(&index, "{").unwrap();
    assert_eq!(images(), 2000);
}
