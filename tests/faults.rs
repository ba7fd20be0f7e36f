//! Files that are easy to misread give the right numbers, and a partial result is never passed off.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    program::{Run, in_folder, list, number, program},
    testing::project,
};

/// The program with these arguments, in the folder of one kind of fault.
fn run(kind: &str, arguments: &str) -> Command {
    in_folder(&project("tests/fixtures/faults").join(kind), arguments)
}

/// A folder of NumPy files with these stems, of the width that the bundled models read.
fn features(stems: impl IntoIterator<Item = impl std::fmt::Display>) -> TempDir {
    let folder = TempDir::new().unwrap();
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 768)}\n";
    for (stem, image) in stems.into_iter().zip(1_u16..) {
        let values =
            (0..1536_u16).flat_map(|at| (f32::from(at) * f32::from(image)).sin().to_le_bytes());
        let start = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        let bytes: Vec<_> = start.into_iter().chain(values).collect();
        fs::write(folder.path().join(format!("{stem}.npy")), bytes).unwrap();
    }
    folder
}

fn with_features(kind: &str, arguments: &str, features: &TempDir) -> Command {
    let mut command = run(kind, arguments);
    command.arg("--features").arg(features.path());
    command
}

/// Scores on the papers' scale, to one decimal.
fn rounded<const N: usize>(report: &Value, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| (1000.0 * number(&report[key])).round() / 10.0)
}

fn result_ids(results: &Value) -> Value {
    list(results).iter().map(|result| result["image_id"].clone()).collect()
}

#[test]
fn every_spelling_of_the_same_captions_scores_the_same() {
    let cases = [
        ("caption-number-column", "results.json", "captions.csv"),
        ("file-name-joined-to-wrong-id", "results.json", "refs.json"),
        ("file-name-joined-to-wrong-id", "named_results.json", "named_refs.json"),
        ("file-name-joined-to-wrong-id", "numbered_results.json", "records.json"),
        ("flagged-references", "results.json", "val.json"),
        ("headerless-caption-lists", "results.json", "lang_tag.txt"),
        ("headerless-caption-lists", "results.json", "space.txt"),
        ("list-in-a-cell", "results.json", "json_list.csv"),
        ("list-in-a-cell", "results.json", "pandas_list.csv"),
        ("repeated-ids", "results.json", "refs.json"),
        ("results-forms", "nan.json", "refs.json"),
        ("results-forms", "lines.jsonl", "refs.json"),
        ("results-forms", "maplist.json", "refs.json"),
        ("results-forms", "list1.json", "refs.json"),
        ("results-forms", "table.csv", "refs.json"),
    ];
    for (kind, results, captions) in cases {
        let report = run(kind, &format!("score {results} --captions {captions} --json")).json();
        let scores = rounded(&report, ["Bleu_4", "ROUGE_L", "CIDEr"]);
        assert_eq!(scores, [48.1, 71.5, 228.7], "{kind}: {results}, {captions}");
    }
    for set in ["numbered", "flickr"] {
        let command = format!("score {set}/results.json --captions {set}/dataset.json --json");
        assert_eq!(
            rounded(&run("karpathy-imgid", &command).json(), ["Bleu_4", "CIDEr"]),
            [53.0, 231.1]
        );
    }
}

#[test]
fn the_right_column_of_any_container_is_scored() {
    let cases = [
        ("wrong-column-taken", "side_by_side.csv --results-column blip2_caption", "refs.csv"),
        (
            "wrong-column-taken",
            "answers.jsonl --results-column answer --against results.json",
            "refs.csv",
        ),
        ("wrong-column-taken", "results.json", "instructions.jsonl"),
        ("layouts-refused", "results.json", "pandas.json"),
        ("layouts-refused", "results.json", "image_object.jsonl"),
        ("layouts-refused", "results.json", "paragraphs.json"),
        ("layouts-refused", "generated.csv", "refs.csv"),
        ("layouts-refused", "responses.jsonl", "refs.csv"),
        ("workbooks-and-parquet", "results.json", "captions.xlsx"),
    ];
    let scores = |kind, results, captions| {
        let report = run(kind, &format!("score {results} --captions {captions} --json")).json();
        rounded(&report, ["Bleu_1", "ROUGE_L", "CIDEr"])
    };
    for (kind, results, captions) in cases {
        assert_eq!(scores(kind, results, captions), [81.1, 61.7, 282.2], "{results}, {captions}");
    }
    for (kind, captions) in [
        ("unnamed-columns-glued", "notes.csv"),
        ("workbooks-and-parquet", "metadata.parquet"),
        ("unnamed-columns-glued", "merged_header.csv"),
        ("wrong-column-taken", "side_by_side.csv --caption-column caption"),
    ] {
        assert_eq!(scores(kind, "results.json", captions), [48.7, 54.3, 270.4], "{captions}");
    }
    let refused =
        run("wrong-column-taken", "score side_by_side.csv --captions refs.csv").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("`caption` or `blip2_caption`"));
    assert_eq!(refused.status.code(), Some(1));
}

#[test]
fn a_score_that_the_captions_length_decides_says_so() {
    let folder = TempDir::new().unwrap();
    let long = folder.path().join("long.csv");
    let rows = (0..4).map(|photo| format!("p{photo}.jpg,{}\n", "a dog runs ".repeat(20)));
    fs::write(&long, format!("image,caption\n{}", String::from_iter(rows))).unwrap();
    let said = run("layouts-refused", "score --captions refs.csv").arg(&long).succeeds().1;
    assert!(said.contains("average 60 words and their references 8"), "{said}");
    assert_eq!(run("layouts-refused", "score generated.csv --captions refs.csv").succeeds().1, "");
}

#[test]
fn words_with_combining_marks_score_as_in_pycocoevalcap() {
    let cases = [
        ("bengali", [49.7, 51.8, 155.3]),
        ("tamil", [50.0, 50.0, 137.2]),
        ("thai", [63.6, 63.3, 207.2]),
    ];
    for (script, expected) in cases {
        let command = format!("score {script}_results.json --captions {script}.csv --json");
        let report = run("marks-split-words", &command).json();
        assert_eq!(rounded(&report, ["Bleu_1", "ROUGE_L", "CIDEr"]), expected, "{script}");
    }
}

#[test]
fn every_layout_holds_its_captions() {
    let cases = [
        ("headerless-caption-lists", "descriptions.txt", 36),
        ("headerless-caption-lists", "stem_tab.txt", 36),
        ("other-caption-layouts", "textcaps.json", 36),
        ("other-caption-layouts", "stem_map.json", 36),
        ("other-caption-layouts", "id_map_obj.json", 36),
        ("other-caption-layouts", "meta_cap.json", 12),
        ("other-caption-layouts", "null_caption.json", 35),
        ("other-caption-layouts", "aic.json", 36),
        ("repeated-ids", "per-split", 12),
    ];
    for (kind, file, captions) in cases {
        let report = run(kind, &format!("inspect {file} --json")).json();
        assert_eq!([&report["images"], &report["captions"]], [12, captions], "{file}");
        assert_eq!(report["warnings"] == json!([]), file != "null_caption.json", "{report}");
    }
}

#[test]
fn captions_without_spaces_are_noticed_and_can_be_split_into_characters() {
    let kind = "unspaced-script";
    for (results, expected) in [("nonsense", [1.8, 5.2]), ("good", [91.5, 550.6])] {
        let command = format!("score {results}.json --captions refs.json --json");
        assert!(run(kind, &command).succeeds().1.contains("not split into words"));
        let (report, warnings) = run(kind, &command).arg("--by-characters").succeeds();
        assert_eq!(rounded(&serde_json::from_str(&report).unwrap(), ["Bleu_1", "CIDEr"]), expected);
        assert_eq!(warnings, "");
    }
    let (features, runs) = (features(1..=12), TempDir::new().unwrap());
    let train = |name: &str, more: &str| {
        let command = format!("train refs.json --recipe fine-tune --steps 1{more} --out");
        let (mut command, out) = (run(kind, &command), runs.path().join(name));
        command.arg(&out).arg(features.path()).succeeds().1
    };
    assert!(train("whole", "").contains("not split into words"));
    let said = train("split", " --set by-characters=true --set max-words=3");
    assert!(!said.contains("not split") && said.contains("captions are cut at 3 words"), "{said}");
}

#[test]
fn results_carry_the_ids_of_the_captions_file() {
    let shots = features((0..3).map(|shot| format!("shot_test_000{shot}")));
    for list in ["test.json", "test_licenses.json"] {
        let results =
            with_features("image-list-only", &format!("caption --captions {list}"), &shots).json();
        assert_eq!(result_ids(&results), json!([500, 501, 502]));
    }
    let results =
        with_features("string-ids-rewritten", "caption refs.json", &features(1..=12)).json();
    assert_eq!([&result_ids(&results)[0], &result_ids(&results)[6]], ["00001", "7"]);
}

#[test]
fn training_says_what_it_uses_and_holds_out_the_rest() {
    let (kind, features) = ("splits-not-seen", features((0..12).map(|photo| format!("p{photo}"))));
    for data in ["tables", "lists"] {
        let out = TempDir::new().unwrap();
        let mut train =
            with_features(kind, &format!("train {data} --recipe fine-tune --steps 1"), &features);
        let said = train.arg("--out").arg(out.path()).succeeds().1;
        let summary = "Training on 8 images with 24 captions, of which 0 are cut at 20 words. \
                       Validating on 2 images with 6 captions.";
        assert!(said.contains(summary), "{said}");
        for (split, seen) in [("train", 8), ("test", 0)] {
            let mut evaluate =
                with_features(kind, &format!("evaluate {data} --json --split {split}"), &features);
            assert_eq!(evaluate.arg("--model").arg(out.path()).json()["trained_on"], seen);
        }
    }
}

#[test]
fn training_warns_of_long_captions_and_a_weak_model_writes_no_start_token() {
    let (features, out) = (features(1..=12), TempDir::new().unwrap());
    let command = "train refs.json --recipe fine-tune --steps 1";
    let mut train = with_features("long-captions-cut", command, &features);
    let said = train.arg("--out").arg(out.path().join("long")).succeeds().1;
    assert!(said.contains("12 of 12 captions are cut at 20 words; raise max-words"), "{said}");

    let (kind, weak) = ("start-tokens-in-captions", out.path().join("weak"));
    with_features(kind, "train refs.json --steps 2", &features).arg("--out").arg(&weak).succeeds();
    for search in ["--beam 1", "--beam 3", "--sample"] {
        let mut caption = with_features(kind, &format!("caption --details {search}"), &features);
        let results = caption.arg("--model").arg(&weak).succeeds().0;
        assert!(results.contains("caption") && !results.contains('<'), "{results}");
    }
}

#[test]
fn evaluate_names_its_models_and_counts_what_it_skips() {
    let features = features([9, 25, 30, 34, 36, 42, 49, 61, 64, 71, 72, 73]);
    fs::write(features.path().join("73.npy"), "damaged").unwrap();
    let command = "evaluate refs.json --json --model cbtrans --model cbtrans-sc";
    let report = with_features("trained-on-by-number", command, &features).json();
    assert_eq!([&report["images"], &report["skipped"], &report["trained_on"]], [11, 1, 0]);
    assert_eq!(
        (&report["models"], &report["ensemble"]),
        (&json!(["cbtrans", "cbtrans-sc"]), &json!("word"))
    );
}

#[test]
fn score_keeps_to_a_split_and_counts_the_rest_in_any_order() {
    let folder = TempDir::new().unwrap();
    let write = |name: &str, photos: &mut dyn Iterator<Item = usize>, caption: &str| {
        let rows: String = photos.map(|photo| format!("p{photo}.jpg,{caption}\n")).collect();
        fs::write(folder.path().join(name), format!("image,caption\n{rows}")).unwrap();
        folder.path().join(name)
    };
    let rival = write("rival.csv", &mut (0..8), "a bus on the grass");
    let score = |results: &Path| {
        let mut command = run("splits-not-seen", "score --captions lists --split train --json");
        command.arg(results).arg("--against").arg(&rival).succeeds()
    };
    let (exact, _) = score(&write("exact.csv", &mut (0..8), "a dog is running"));
    let (more, warning) = score(&write("more.csv", &mut (0..40).rev(), "a dog is running"));
    assert_eq!(more, exact.replace(r#""left_out":0"#, r#""left_out":32"#));
    assert!(
        warning.contains("28 for images that are not among the references, 4 for images outside")
    );
}

#[test]
fn features_that_vanish_half_way_fail_the_command() {
    let (features, out) = (features(0..2000), TempDir::new().unwrap());
    let (traces, results) = (out.path().join("traces"), out.path().join("results.json"));
    let mut caption = program("caption --threads 1 --trace");
    caption.arg(&traces).arg("--out").arg(&results);
    let child = caption.arg(features.path()).stderr(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while !traces.join("0.json").exists() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    features.close().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("there is no such file"));
    assert!(output.status.code() == Some(1) && !results.exists());
}
