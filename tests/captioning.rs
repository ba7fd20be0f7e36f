//! `caption`, `score`, `evaluate` and `explore --screenshot`, and the same through the library.

use std::fs;

use boustro::{Captioner, Dataset, DecodeOptions, Model};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{
    program::{Run, bundled_photos, entry, list, number, program, read_json},
    sandbox::Sandbox,
    testing::{project, shared},
};

#[test]
fn the_bundled_model_names_what_is_in_the_bundled_photos() {
    let results = program("caption --details --model cbtrans").json();
    assert_eq!(list(&results).len() + 3, fs::read_dir(bundled_photos()).unwrap().count());
    for (photo, word) in [
        ("giraffes.jpg", "giraffe"),
        ("kitten.jpg", "cat"),
        ("horses.jpg", "horse"),
        ("sheep.jpg", "sheep"),
    ] {
        assert!(entry(&results, photo)["caption"].as_str().unwrap().contains(word), "{photo}");
    }
    for result in list(&results) {
        let score = |flow: &str| number(&result[flow]["choice_score"]);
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
    let captions = |[first, second]: [&str; 2]| {
        let results = program(&format!("caption --model {first} --model {second}")).json();
        Vec::from_iter(list(&results).iter().map(|result| result["caption"].to_string()))
    };
    let together = captions(["cbtrans", "cblstm"]);
    assert!(together.iter().any(|caption| caption.contains("giraffe")), "{together:?}");
    assert_eq!(together, captions(["cblstm", "cbtrans"]));
}

#[test]
fn shards_partition_the_results_and_traces_match_them() {
    let traces = tempdir().unwrap();
    let sample = "caption --sample --seed 4";
    let whole = program(sample).arg("--trace").arg(traces.path()).json();
    let odd = program(sample).words("--shard 1/2").json();
    assert!(list(&whole).iter().skip(1).step_by(2).eq(list(&odd)));
    let trace: boustro::Trace =
        serde_json::from_slice(&fs::read(traces.path().join("cows.jpg.json")).unwrap()).unwrap();
    assert_eq!(entry(&whole, "cows.jpg")["caption"], trace.caption().text);
}

#[test]
fn evaluate_is_caption_then_score() {
    let (photos, folder) = (bundled_photos(), Sandbox::new());
    let file = folder.path("results.json");
    program("caption").arg(&photos).words("--flow r2l --out").arg(&file).succeeds();
    let score = || {
        let mut command = program("score --json --details --captions");
        command.arg(photos.join("captions.json")).arg(&file);
        command
    };
    let scored = score().json();
    let evaluated = program("evaluate").arg(&photos).words("--flow r2l --json").json();
    for key in ["Bleu_1", "Bleu_4", "ROUGE_L", "CIDEr"] {
        assert!((number(&scored[key]) - number(&evaluated[key])).abs() < 1e-9, "{key}");
    }

    // Alone, an image keeps the CIDEr that it has among the others.
    let kitten = entry(&scored["results"], "kitten.jpg");
    fs::write(&file, json!([kitten]).to_string()).unwrap();
    let alone = score().json()["CIDEr"].as_f64().unwrap();
    assert!(alone > 0.0 && (alone - number(&kitten["CIDEr"])).abs() < 1e-9);
    assert_eq!(score().words("--frequencies scored").json()["CIDEr"], 0.0);

    fs::write(&file, r#"[{"image_id": 5, "caption": "a dog"}]"#).unwrap();
    score().fails_with("no reference for 1 of its images, such as 5");
}

#[test]
fn mistakes_are_named() {
    let features = project("tests/fixtures/upstream/data");
    let message = program("caption").arg(&features).fails();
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
        program("caption").words(flags).fails_with(expected);
    }
}

#[test]
fn the_authors_checkpoint_gives_the_authors_results_file() {
    let Some(upstream) = shared("reference/upstream") else { return };
    let model = upstream.join("cbtrans/model-best.pth");
    let ours = program("caption --model").arg(model).arg(upstream.join("data")).json();
    let theirs = read_json(&upstream.join("results/cbtrans_beam2.json"));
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
    let run = |command: &str| program(command).arg(bundled_photos()).arg("--json").json();
    let sweep = run("sweep --lambdas 0,0.7");
    let mut single = run("evaluate --lambda 0.7");
    single["lambda"] = json!(0.7);
    assert_eq!(sweep[1], single);
    assert_ne!(sweep[0]["CIDEr"], single["CIDEr"]);
}

#[test]
fn a_system_gains_nothing_over_itself_and_much_over_nonsense() {
    let folder = Sandbox::new();
    let mut results = program("caption").json();
    folder.write("ours.json", results.to_string());
    for result in results.as_array_mut().unwrap() {
        result["caption"] = json!("xyzzy");
    }
    folder.write("nonsense.json", results.to_string());
    let against = |rival: &str| {
        let command = format!("score ours.json --json --against {rival} --captions");
        folder.run(&command).arg(bundled_photos()).json()
    };
    assert_eq!(against("ours.json")["CIDEr_gain"], json!({ "mean": 0.0, "low": 0.0, "high": 0.0 }));
    let report = against("nonsense.json");
    let [low, high, cider] =
        [&report["CIDEr_gain"]["low"], &report["CIDEr_gain"]["high"], &report["CIDEr"]].map(number);
    assert!(0.0 < low && low < cider && cider < high, "{report}");
}

#[test]
fn confidence_prints_each_word_with_its_mask() {
    let confidence = || program("confidence --image kitten.jpg --json");
    let (report, warnings) =
        confidence().args(["--text", "A cat near a wombat.", "--epsilon", "0.3"]).succeeds();
    let report: Value = serde_json::from_str(&report).unwrap();
    let words = Vec::from_iter(list(&report["words"]).iter().map(|word| &word["word"]));
    assert_eq!(words, ["a", "cat", "near", "a", "wombat"]);
    for word in list(&report["words"]) {
        let is_masked = number(&word["probability"]) <= 0.3;
        assert_eq!(
            (&word["masked"], word["teacher_probability"].is_f64()),
            (&json!(is_masked), is_masked)
        );
    }
    assert!(warnings.contains("does not know “wombat”"), "{warnings}");
    confidence().args(["--text", ""]).fails_with("no words");
    confidence().words("--model cbtrans").fails_with("no masked decoder");
}

#[test]
#[cfg(feature = "gui")]
fn screenshots_need_no_display_and_follow_the_flags() {
    let folder = Sandbox::new();
    let path = folder.path("shot.png");
    let explore = |flags: &str| {
        let mut command = folder.run("explore --size 1280x720 --screenshot shot.png");
        command.words(flags).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    };
    let errors = explore("").messages();
    if errors.contains("graphics driver") && std::env::var_os("CI").is_none() {
        return crate::testing::skip("there is no graphics device");
    }
    let finished = image::open(&path).expect(&errors).into_rgb8();
    assert_eq!(finished.dimensions(), (1280, 720));
    explore("--step 2").succeeds();
    assert!(image::open(&path).unwrap().into_rgb8() != finished);
    explore("--image 9").fails_with("has no image 9");
}

#[test]
#[cfg(feature = "gui")]
fn figures_come_as_svg_png_and_a_gif_with_a_frame_for_each_step() {
    let folder = Sandbox::new();
    let figure =
        |name: &str| folder.run(&format!("figure --image cows.jpg --size 1100x700 --out {name}"));
    figure("a.svg").words("--view confidence").succeeds();
    assert!(folder.text("a.svg").contains(">Mask and refill</text>"));
    figure("a.eps").fails_with(".svg, .png, .pdf or .gif");
    figure("a.gif").words("--view endings").fails_with("only the Flows view");

    let errors = figure("a.png").messages();
    if errors.contains("graphics driver") && std::env::var_os("CI").is_none() {
        return crate::testing::skip("there is no graphics device");
    }
    let png = image::open(folder.path("a.png")).expect(&errors);
    figure("a.gif").succeeds();
    // It is known as a figure, so it may be replaced.
    figure("a.gif").succeeds();
    let gif = gif::Decoder::new(fs::File::open(folder.path("a.gif")).unwrap()).unwrap();
    assert_eq!((u32::from(gif.width()), u32::from(gif.height())), (png.width(), png.height()));
    program("caption --trace").arg(folder.root()).succeeds();
    let trace = folder.json("cows.jpg.json");
    assert_eq!(gif.into_iter().count(), list(&trace["flows"][0]["steps"]).len() + 1);
}

#[test]
fn shells_get_completions() {
    assert!(program("completions bash").succeeds().0.contains("--length-penalty"));
}

#[test]
#[cfg(all(feature = "gui", target_os = "linux"))]
fn without_a_display_the_message_points_to_the_command_line() {
    let mut command = program("");
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
    command.fails_with("boustro caption");
}
