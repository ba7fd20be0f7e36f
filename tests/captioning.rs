//! `caption`, `score`, `evaluate` and `explore --screenshot`, and the same through the library.

use std::fs;

use boustro::{Captioner, Dataset, DecodeOptions, Model};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{
    program::{Run, boustro},
    testing::{project, shared},
};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn entry<'a>(results: &'a Value, id: &str) -> &'a Value {
    list(results).iter().find(|result| result["image_id"] == id).unwrap()
}

#[test]
fn the_bundled_model_names_what_is_in_the_bundled_photos() {
    let results = boustro().args(["caption", "--details", "--model", "cbtrans"]).json();
    assert_eq!(list(&results).len() + 3, fs::read_dir(project("assets/photos")).unwrap().count());
    for (photo, word) in [
        ("giraffes.jpg", "giraffe"),
        ("kitten.jpg", "cat"),
        ("horses.jpg", "horse"),
        ("sheep.jpg", "sheep"),
    ] {
        assert!(entry(&results, photo)["caption"].as_str().unwrap().contains(word), "{photo}");
    }
    for result in list(&results) {
        let score = |flow: &str| result[flow]["choice_score"].as_f64().unwrap();
        let winner = if score("r2l") > score("l2r") { "r2l" } else { "l2r" };
        assert_eq!(
            (&result["chosen"], &result["caption"]),
            (&json!(winner), &result[winner]["caption"])
        );
    }

    let captioner = Captioner::from(Model::open("cbtrans").unwrap());
    let caption = captioner
        .caption(&Dataset::bundled().unwrap().regions(0).unwrap(), &DecodeOptions::default());
    assert_eq!(results[0]["caption"], caption.unwrap().text);
}

#[test]
fn a_model_with_added_words_votes_with_one_that_lacks_them() {
    // Only `cbtrans` has the words of the wider training set.
    let captions = |models: [&str; 2]| {
        let results =
            boustro().args(["caption", "--model", models[0], "--model", models[1]]).json();
        Vec::from_iter(list(&results).iter().map(|result| result["caption"].to_string()))
    };
    let together = captions(["cbtrans", "cblstm"]);
    assert!(together.iter().any(|caption| caption.contains("giraffe")), "{together:?}");
    assert_eq!(together, captions(["cblstm", "cbtrans"]));
}

#[test]
fn shards_partition_the_results_and_traces_match_them() {
    let traces = tempdir().unwrap();
    let sample = ["caption", "--sample", "--seed", "4"];
    let whole = boustro().args(sample).arg("--trace").arg(traces.path()).json();
    let odd = boustro().args(sample).args(["--shard", "1/2"]).json();
    assert!(list(&whole).iter().skip(1).step_by(2).eq(list(&odd)));
    let trace: boustro::Trace =
        serde_json::from_slice(&fs::read(traces.path().join("cows.jpg.json")).unwrap()).unwrap();
    assert_eq!(entry(&whole, "cows.jpg")["caption"], trace.caption().text);
}

#[test]
fn evaluate_is_caption_then_score() {
    let (photos, folder) = (project("assets/photos"), tempdir().unwrap());
    let file = folder.path().join("results.json");
    boustro().arg("caption").arg(&photos).args(["--flow", "r2l", "--out"]).arg(&file).succeeds();
    let score = || {
        let mut command = boustro();
        command
            .arg("score")
            .arg(&file)
            .arg("--captions")
            .arg(photos.join("captions.json"))
            .args(["--json", "--details"]);
        command
    };
    let scored = score().json();
    let evaluated = boustro().arg("evaluate").arg(&photos).args(["--flow", "r2l", "--json"]).json();
    for key in ["Bleu_1", "Bleu_4", "ROUGE_L", "CIDEr"] {
        assert!(
            (scored[key].as_f64().unwrap() - evaluated[key].as_f64().unwrap()).abs() < 1e-9,
            "{key}"
        );
    }

    // Alone, an image keeps the CIDEr that it has among the others.
    let kitten = entry(&scored["results"], "kitten.jpg");
    fs::write(&file, json!([kitten]).to_string()).unwrap();
    let alone = score().json()["CIDEr"].as_f64().unwrap();
    assert!(alone > 0.0 && (alone - kitten["CIDEr"].as_f64().unwrap()).abs() < 1e-9);
    assert_eq!(score().args(["--frequencies", "scored"]).json()["CIDEr"], 0.0);

    fs::write(&file, r#"[{"image_id": 5, "caption": "a dog"}]"#).unwrap();
    assert!(score().fails().contains("no reference for 1 of its images, such as 5"));
}

#[test]
fn mistakes_are_named() {
    let features = project("tests/fixtures/upstream/data");
    let message = boustro().arg("caption").arg(&features).fails();
    assert!(message.contains("48 wide") && message.contains("768 wide"), "{message}");
    let cases = [
        ("--model nothing", "name a bundled model: cbtrans"),
        ("--beam 0", "beam size cannot be 0"),
        ("--lambda NaN", "λ cannot be NaN"),
        ("--weights 1,2", "one weight for each --model"),
        ("--split val", "has no val images"),
        // Each of these is missing on the other system, whatever its GPU.
        (if cfg!(target_os = "macos") { "--device cuda" } else { "--device metal" }, "se --device"),
    ];
    for (flags, expected) in cases {
        let message = boustro().arg("caption").args(flags.split(' ')).fails();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_authors_checkpoint_gives_the_authors_results_file() {
    let Some(upstream) = shared("reference/upstream") else { return };
    let ours = boustro()
        .arg("caption")
        .arg(upstream.join("data"))
        .arg("--model")
        .arg(upstream.join("cbtrans/model-best.pth"))
        .json();
    let theirs: Value =
        serde_json::from_slice(&fs::read(upstream.join("results/cbtrans_beam2.json")).unwrap())
            .unwrap();
    let pairs = |results: &Value| -> std::collections::BTreeMap<_, _> {
        list(results)
            .iter()
            .map(|result| (result["image_id"].as_u64(), result["caption"].clone()))
            .collect()
    };
    assert_eq!(pairs(&ours), pairs(&theirs));
}

#[test]
fn a_sweep_is_an_evaluation_at_each_lambda() {
    let run =
        |flags: &[&str]| boustro().args(flags).arg(project("assets/photos")).arg("--json").json();
    let sweep = run(&["sweep", "--lambdas", "0,0.7"]);
    let mut single = run(&["evaluate", "--lambda", "0.7"]);
    single["lambda"] = json!(0.7);
    assert_eq!(sweep[1], single);
    assert_ne!(sweep[0]["CIDEr"], single["CIDEr"]);
}

#[test]
fn a_system_gains_nothing_over_itself_and_much_over_nonsense() {
    let folder = tempdir().unwrap();
    let [ours, nonsense] = ["ours.json", "nonsense.json"].map(|name| folder.path().join(name));
    let mut results = boustro().arg("caption").json();
    fs::write(&ours, results.to_string()).unwrap();
    results
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|result| result["caption"] = json!("xyzzy"));
    fs::write(&nonsense, results.to_string()).unwrap();
    let against = |rival| {
        let mut command = boustro();
        command
            .arg("score")
            .arg(&ours)
            .arg("--captions")
            .arg(project("assets/photos"))
            .arg("--json")
            .arg("--against")
            .arg(rival)
            .json()
    };
    assert_eq!(against(&ours)["CIDEr_gain"], json!({ "mean": 0.0, "low": 0.0, "high": 0.0 }));
    let report = against(&nonsense);
    let [low, high, cider] =
        [&report["CIDEr_gain"]["low"], &report["CIDEr_gain"]["high"], &report["CIDEr"]]
            .map(|value| value.as_f64().unwrap());
    assert!(0.0 < low && low < cider && cider < high, "{report}");
}

#[test]
fn confidence_prints_each_word_with_its_mask() {
    let confidence = |flags: &[&str]| {
        let mut command = boustro();
        command.args(["confidence", "--image", "kitten.jpg", "--json"]).args(flags);
        command
    };
    let (report, warnings) =
        confidence(&["--text", "A cat near a wombat.", "--epsilon", "0.3"]).succeeds();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(
        list(&report["words"])
            .iter()
            .map(|word| &word["word"])
            .eq(&["a", "cat", "near", "a", "wombat"])
    );
    for word in list(&report["words"]) {
        let is_masked = word["probability"].as_f64().unwrap() <= 0.3;
        assert_eq!(
            (&word["masked"], word["teacher_probability"].is_f64()),
            (&json!(is_masked), is_masked)
        );
    }
    assert!(warnings.contains("does not know “wombat”"), "{warnings}");
    assert!(confidence(&["--text", ""]).fails().contains("no words"));
    assert!(confidence(&["--model", "cbtrans"]).fails().contains("no masked decoder"));
}

#[test]
#[cfg(feature = "gui")]
fn screenshots_need_no_display_and_follow_the_flags() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("shot.png");
    let explore = |flags: &[&str]| {
        let mut command = boustro();
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command.args(["explore", "--size", "1280x720"]).args(flags).arg("--screenshot").arg(&path);
        command
    };
    let errors = String::from_utf8(explore(&[]).output().unwrap().stderr).unwrap();
    if errors.contains("graphics driver") && std::env::var_os("CI").is_none() {
        return crate::testing::skip("there is no graphics device");
    }
    let finished = image::open(&path).expect(&errors).into_rgb8();
    assert_eq!(finished.dimensions(), (1280, 720));
    explore(&["--step", "2"]).succeeds();
    assert!(image::open(&path).unwrap().into_rgb8() != finished);
    assert!(explore(&["--image", "9"]).fails().contains("has no image 9"));
}

#[test]
#[cfg(feature = "gui")]
fn figures_come_as_svg_png_and_a_gif_with_a_frame_for_each_step() {
    let folder = tempdir().unwrap();
    let figure = |name: &str| {
        let mut command = boustro();
        command
            .args(["figure", "--image", "cows.jpg", "--size", "1100x700", "--out"])
            .arg(folder.path().join(name));
        command
    };
    figure("a.svg").args(["--view", "confidence"]).succeeds();
    assert!(
        fs::read_to_string(folder.path().join("a.svg"))
            .unwrap()
            .contains(">Mask and refill</text>")
    );
    assert!(figure("a.eps").fails().contains(".svg, .png, .pdf or .gif"));
    assert!(figure("a.gif").args(["--view", "endings"]).fails().contains("only the Flows view"));

    let errors = String::from_utf8(figure("a.png").output().unwrap().stderr).unwrap();
    if errors.contains("graphics driver") && std::env::var_os("CI").is_none() {
        return crate::testing::skip("there is no graphics device");
    }
    let png = image::open(folder.path().join("a.png")).expect(&errors);
    figure("a.gif").succeeds();
    // It is known as a figure, so it may be replaced.
    figure("a.gif").succeeds();
    let gif = gif::Decoder::new(fs::File::open(folder.path().join("a.gif")).unwrap()).unwrap();
    assert_eq!((u32::from(gif.width()), u32::from(gif.height())), (png.width(), png.height()));
    boustro().args(["caption", "--trace"]).arg(folder.path()).succeeds();
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path().join("cows.jpg.json")).unwrap()).unwrap();
    assert_eq!(gif.into_iter().count(), list(&trace["flows"][0]["steps"]).len() + 1);
}

#[test]
fn shells_get_completions() {
    assert!(boustro().args(["completions", "bash"]).succeeds().0.contains("--length-penalty"));
}

#[test]
#[cfg(all(feature = "gui", target_os = "linux"))]
fn without_a_display_the_message_points_to_the_command_line() {
    let message = boustro()
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .env_remove("WAYLAND_SOCKET")
        .fails();
    assert!(message.contains("boustro caption"), "{message}");
}
