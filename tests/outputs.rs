//! The rule for outputs, in every command that writes, and what reaches the terminal.

use std::{
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    program::{Run, program},
    sandbox::Sandbox,
};

/// A folder with the authors' `data` and `model`, the bundled `photos`, and `results.json`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add_folder("tests/fixtures/upstream/data", "data");
    sandbox.add_folder("tests/fixtures/upstream/cbtrans_b", "model");
    sandbox.add_folder("assets/photos", "photos");
    sandbox.run("caption data --model model --out results.json").succeeds();
    sandbox
}

/// Every file and folder under `folder`, with the files' bytes.
fn contents(folder: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
}

#[test]
fn no_command_writes_over_an_input_or_a_file_of_a_run() {
    let sandbox = sandbox();
    sandbox.run("train --bundled --recipe fine-tune --steps 1 --out run").succeeds();
    fs::hard_link(sandbox.path("results.json"), sandbox.path("linked.json")).unwrap();
    fs::remove_file(sandbox.path("photos/captions.json")).unwrap();
    sandbox.write("photos/cows.txt", "cows in a field");
    let before = contents(sandbox.root());
    let score = "score results.json --captions data/dataset_coco.json --out";
    for arguments in [
        "convert run --out run/last.safetensors",
        "convert run/last.safetensors --out run/best.safetensors",
        "convert cbtrans --out run/best.safetensors",
        "convert model --out model/model-best.pth",
        "convert model/model-best.pth --out model/infos_cbtrans_b-best.pkl",
        "convert photos --out photos/regions.safetensors",
        "caption --out run/events.jsonl",
        "caption --out new/../run/config.toml",
        "caption photos --out photos/cows.jpg",
        "caption photos --out photos/cows.txt",
        "caption data --model model --out data/dataset_coco.json",
        "caption data --model model --out data/cocobu_att/98704.npz",
        "evaluate data --model model --out ./data/../model/model-best.pth",
        "sweep data --model model --out new/../data/dataset_coco.json",
        &format!("{score} results.json"),
        &format!("{score} linked.json"),
        &format!("{score} data/dataset_coco.json"),
    ] {
        sandbox.run(arguments).fails_with("this would overwrite");
    }
    assert!(contents(sandbox.root()) == before);

    // An earlier output is no input, even inside the data's folder.
    for _ in 0..2 {
        sandbox.run("caption data --model model --out data/results.json").succeeds();
        sandbox.run("evaluate data --model model --json --out data/scores.json").succeeds();
        sandbox.run("convert run --precision f16 --out run/small.safetensors").succeeds();
    }
}

#[test]
fn an_output_replaces_only_a_file_of_its_own_kind() {
    let sandbox = sandbox();
    sandbox.add_folder("tests/fixtures/d3afb32", "old");
    let score = "score results.json --captions data/dataset_coco.json";
    let writers = [
        ("caption data --model model", "captions.csv"),
        ("caption data --model model --shard 20/21", "nothing.json"),
        ("failures data --model model", "failures.json"),
        ("evaluate data --model model", "evaluate.txt"),
        ("sweep data --model model --lambdas 0", "sweep.txt"),
        (score, "score.txt"),
        (&format!("{score} --json --details"), "score.json"),
        ("runs old/run", "runs.tex"),
        ("runs old/run --json", "runs.json"),
        ("convert model", "model.safetensors"),
        ("convert data", "pack.safetensors"),
    ];
    for (command, out) in writers {
        // An empty file, as `mktemp` makes, holds nothing to lose.
        sandbox.write(out, "");
        for _ in 0..2 {
            sandbox.run(&format!("{command} --out {out}")).succeeds();
        }
    }
    sandbox.write("traces/98704.json", r#"{"notes": "mine"}"#);
    let before = contents(sandbox.root());
    for arguments in [
        "caption photos/cows.jpg --features photos/regions.safetensors --out photos/coffee.jpg",
        "caption --out old/captions.csv",
        "caption --out score.json",
        "caption data --model model --trace traces",
        "runs old/run --out old/corrected/boustro-captions.csv",
        "runs old/run --out photos/boustro-labels.csv",
        "runs old/run --out captions.csv",
        "evaluate data --model model --json --out results.json",
        "failures --out photos/captions.json",
        "convert model --out pack.safetensors",
        "convert data --out model.safetensors",
    ] {
        let error = sandbox.run(arguments).fails();
        assert!(error.contains("no earlier output") || error.contains("of corrections"), "{error}");
    }
    assert!(contents(sandbox.root()) == before);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_work() {
    let sandbox = sandbox();
    for (arguments, cause) in [
        ("caption --trace traces --out data", "this is a folder"),
        ("caption --trace traces --out results.json/inner.json", "a part of this path is a file"),
        ("caption --trace results.json", "this is a file"),
        ("train --bundled --out results.json", "this is a file"),
        ("extract photos --out results.json", "this is a file"),
    ] {
        sandbox.run(arguments).fails_with(cause);
    }
    assert!(!sandbox.path("traces").exists());
}

#[test]
fn equal_checkpoints_are_equal_files() {
    let sandbox = sandbox();
    let convert = |_| {
        sandbox.run("convert model --out model.safetensors").succeeds();
        sandbox.bytes("model.safetensors")
    };
    let files: Vec<_> = (0..8).map(convert).collect();
    assert!(files.iter().all(|file| *file == files[0]));
}

#[test]
fn escape_codes_in_ids_stay_text() {
    let sandbox = sandbox();
    let results = r#"[{"image_id": "a\u001b[2J\u009b", "caption": "a cat"}]"#;
    sandbox.write("results.json", results);
    let error = sandbox.run("score results.json --captions data/dataset_coco.json").fails();
    assert!(error.contains(r"a\u001b[2J\u009b"), "{error}");
}

#[test]
fn too_many_threads_are_lowered() {
    let (_, warnings) = program("caption --threads 1000000").succeeds();
    assert!(warnings.contains("--threads 1000000 is too many"), "{warnings}");
}

#[cfg(unix)]
#[test]
fn outputs_follow_links_keep_permissions_and_go_straight_to_descriptors() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sandbox = sandbox();
    let results = sandbox.text("results.json");
    let caption = |out: &str| sandbox.run(&format!("caption data --model model --out {out}"));
    symlink("real.json", sandbox.path("link.json")).unwrap();
    caption("link.json").succeeds();
    fs::set_permissions(sandbox.path("real.json"), fs::Permissions::from_mode(0o600)).unwrap();
    caption("link.json").succeeds();
    assert!(sandbox.path("link.json").is_symlink());
    assert_eq!(sandbox.text("real.json"), results);
    assert_eq!(sandbox.path("real.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    symlink("data", sandbox.path("alias")).unwrap();
    caption("alias/dataset_coco.json").fails_with("overwrite");

    assert_eq!(caption("/dev/stdout").succeeds().0, results);
    let log = fs::File::options().append(true).open(sandbox.path("real.json")).unwrap();
    caption("/dev/stdout").stdout(log).succeeds();
    assert_eq!(sandbox.text("real.json"), results.repeat(2));

    sandbox.run("convert data --out pack.safetensors").succeeds();
    let piped = sandbox.run("convert data --out /dev/stdout").output().unwrap().stdout;
    assert!(piped == sandbox.bytes("pack.safetensors"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_standard_error_and_an_endless_input_are_no_crash() {
    let status = |arguments: &str| {
        let full = fs::File::create("/dev/full").unwrap();
        program(arguments).stderr(full).output().unwrap().status.code()
    };
    assert_eq!(status("caption --threads 1000000"), Some(0));
    assert_eq!(status("caption no-such-folder"), Some(1));
    program("inspect /dev/zero").fails_with("more than 2 GiB");
}

#[cfg(feature = "gui")]
#[test]
fn publishing_again_deletes_only_what_boustro_wrote() {
    let sandbox = sandbox();
    sandbox.add_web_bundle();
    let web = |more: &str| sandbox.run(&format!("web --bundle bundle --out site{more}"));
    web(" data --model model").succeeds();
    let own = ["site/CNAME", "site/models/notes.txt", "site/data/own/regions/mine.safetensors"];
    own.iter().for_each(|name| sandbox.write(name, "the user's"));
    sandbox.write("site/.boustro-Ab12Cd/data/own/photos/0.jpg", "left by Boustro 0.1");

    web(" data --model site/models/own.safetensors").fails_with("overwrite");
    web("").succeeds();
    assert!(own.iter().all(|name| sandbox.path(name).is_file()));
    assert_eq!(fs::read_dir(sandbox.path("site/data/own/regions")).unwrap().count(), 1);
    for gone in ["models/own.safetensors", "data/own/catalog.json", ".boustro-Ab12Cd"] {
        assert!(!sandbox.path("site").join(gone).exists(), "{gone}");
    }
}
