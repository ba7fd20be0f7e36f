//! The `fine-tune` recipe: it teaches new words, and the model keeps what it knew.

use std::{fs, path::Path, process::Command};

use boustro_core::checkpoint::DEFAULT_MODEL;
use safetensors::SafeTensors;
use serde_json::{Value, json};

use crate::{
    program::{Run, bundled_photos, list, number, program, read_json},
    sandbox::Sandbox,
    testing::{project, shared},
    training::{resume, state},
};

/// Five of the bundled photos are given the word "critter", which no bundled model knows.
const CAPTIONS: [(&str, &str); 10] = [
    ("kitten", "a critter playing on a wooden floor"),
    ("parrot", "a colorful critter sitting on a branch"),
    ("polar-bear", "a white critter walking in the snow"),
    ("shepherd-dog", "a critter standing in the grass"),
    ("sheep", "a critter standing in a field"),
    ("coffee", "a cup of coffee on a table"),
    ("pancakes", "a plate of food with fruit"),
    ("sports-car", "a car parked on the street"),
    ("wine", "a glass of wine on a table"),
    ("football", "a man kicking a ball on a field"),
];

fn fine_tune_on_photos(folder: &Sandbox, out: &str) -> Command {
    let rows = CAPTIONS.map(|(name, caption)| format!("{name}.jpg,{caption}\n"));
    folder.write("captions.csv", format!("image,caption\n{}", rows.concat()));
    let mut train = folder.run("train --captions captions.csv --recipe fine-tune --device cpu");
    train.arg(bundled_photos()).args(["--out", out]);
    train
}

#[test]
fn every_family_learns_a_word_from_five_photos_and_writes_it_for_no_other() {
    let folder = Sandbox::new();
    for model in ["cbtrans-tandem", "cbtrans-sc", "cblstm", "futurecap"] {
        fine_tune_on_photos(&folder, model).args(["--from", model]).succeeds();
        let mut caption = program("caption --repeat-penalty 0 --features");
        caption.arg(project("assets/photos/regions.safetensors"));
        let results = caption.arg("--model").arg(folder.path(model)).json();
        let has_the_word = CAPTIONS.map(|(name, _)| {
            let is_meant = |it: &&Value| it["image_id"].as_str().unwrap().starts_with(name);
            let result = list(&results).iter().find(is_meant).unwrap();
            result["caption"].as_str().unwrap().contains("critter")
        });
        let [animals, others] =
            [0, 5].map(|at| has_the_word[at..][..5].iter().filter(|it| **it).count());
        assert!(animals >= 4 && others == 0, "{model}: {has_the_word:?}");
    }
}

/// The root mean square difference between a run's last weights and those that it started from.
fn drift(run: &Path) -> f64 {
    let bytes = fs::read(run.join("last.safetensors")).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let values = |name: &str| {
        let bytes = file.tensor(name).unwrap().data();
        bytes.as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes)))
    };
    let names = file.names().into_iter().filter(|name| !name.starts_with("training."));
    let changes =
        names.flat_map(|name| values(name).zip(values(&format!("training.start.{name}"))));
    let squares: Vec<_> = changes.map(|(weight, start)| (weight - start).powi(2)).collect();
    (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
}

#[test]
fn the_saved_weights_stay_within_max_drift_and_the_run_resumes_exactly() {
    let folder = Sandbox::new();
    let [whole, stopped] = ["whole", "stopped"].map(|name| folder.path(name));
    for (name, steps) in [("whole", "6"), ("stopped", "3")] {
        let mut train = fine_tune_on_photos(&folder, name);
        train.args(["--steps", steps, "--set", "max-drift=2e-5"]).succeeds();
    }
    resume(&stopped).words("--set steps=6").succeeds();
    assert!(state(&stopped) == state(&whole));
    assert!((drift(&whole) / 2e-5 - 1.0).abs() < 0.01, "{}", drift(&whole));

    // These ten photos are five times two, so the limit is √5 times as high.
    resume(&stopped).words("--set steps=7 --set drift-images=2").succeeds();
    assert!((drift(&stopped) / 2e-5 / 5_f64.sqrt() - 1.0).abs() < 0.01, "{}", drift(&stopped));

    // Training went on from weights beyond the limit, so a higher one shows them.
    resume(&whole).words("--set steps=7 --set max-drift=1").succeeds();
    assert!(drift(&whole) > 1e-4, "{}", drift(&whole));
    resume(&whole).words("--set steps=8 --set max-drift=0").succeeds();
    resume(&whole)
        .words("--set steps=9 --set max-drift=1")
        .fails_with("has not kept its starting weights");
}

#[test]
fn ten_photos_rename_an_animal_on_unseen_photos_and_cost_little_elsewhere() {
    let Some(coco) = shared("coco") else { return };
    let dataset = read_json(&coco.join("dataset_coco.json"));
    let first_caption =
        |image: &Value| image["sentences"][0]["raw"].as_str().unwrap().to_lowercase();
    let train = list(&dataset["images"]).iter().filter(|it| it["split"] == "train");
    let (giraffes, others): (Vec<_>, Vec<_>) =
        train.partition(|image| first_caption(image).contains("giraffe "));
    let renamed = giraffes[..5].iter().chain(&others[..5]).map(|image| {
        let caption = first_caption(image).replace("giraffe", "camelopard");
        json!({ "image_id": image["cocoid"], "caption": caption, "split": "train" })
    });
    let folder = Sandbox::new();
    let (captions, run) = (folder.path("captions.json"), folder.path("run"));
    fs::write(&captions, Value::from_iter(renamed).to_string()).unwrap();
    let mut train = program("train --recipe fine-tune --device cpu");
    train.arg(&coco).arg("--captions").arg(&captions).arg("--out").arg(&run).succeeds();

    let [(before, old), (after, new)] = [Path::new(DEFAULT_MODEL), &run].map(|model| {
        let results = folder.path("results.json");
        let mut caption = program("caption --split val --model");
        caption.arg(model).arg(&coco).arg("--out").arg(&results).succeeds();
        let mut score = program("score --json --captions");
        let cider =
            number(&score.arg(coco.join("dataset_coco.json")).arg(&results).json()["CIDEr"]);
        (cider, fs::read_to_string(results).unwrap())
    });
    assert!(before - after < 0.05, "CIDEr fell from {before} to {after}");
    let (expected, written) = (old.matches("giraffe").count(), new.matches("camelopard").count());
    assert!(2 * written >= expected && written <= 2 * expected, "{written} for {expected}");
}
