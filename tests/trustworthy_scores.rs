//! A figure is refused, or comes with a warning, where it would mislead.

use std::{fs, path::Path};

use boustro::{Dataset, Regions};
use boustro_core::formats::pack;
use serde_json::json;

use crate::{
    experiments::with_val_split,
    program::{Run, bundled_photos, in_folder, open_data},
    sandbox::Sandbox,
    testing::project,
    training::events,
};

const TINY: &str = "--from model.safetensors --device cpu --steps 2 --set validate-every=1";

#[test]
fn a_malformed_table_of_corrections_is_named_as_the_reason_for_no_score() {
    let folder = Sandbox::new();
    folder.add_photo("cows", "photos/cows.jpg");
    folder.write("r.json", r#"[{"image_id": "cows.jpg", "caption": "a cow"}]"#);
    let score = |row: &str| {
        folder.write("photos/boustro-captions.csv", format!("file_name,caption\n{row}"));
        folder.run("score r.json --captions photos")
    };
    let errors = score("cows.jpg,a cow, grazing").fails();
    let error = errors.lines().last().unwrap();
    assert!(error.starts_with("error") && error.contains("more cells than the header"), "{errors}");
    let table = score("cows.jpg,a cow").output().unwrap().stdout;
    assert!(table.starts_with(b"1 image\n"));
}

#[test]
fn a_repeated_command_cannot_relabel_a_run() {
    let folder = Sandbox::copy_of("tests/fixtures/d3afb32");
    let train =
        |more: &str| folder.run(&format!("train data --captions captions.csv {TINY} {more}"));
    let config = || folder.text("grid/seed=0/config.toml");
    train("--recipe fine-tune --out grid --set rate=1e-6 --grid seed=0,1").succeeds();
    let before = config();
    train("--recipe fine-tune --out grid --set rate=1e-2 --grid seed=2,0,1")
        .fails_with("optimiser.rate is 1e-6, and not 0.01");
    assert!(!folder.path("grid/seed=2").exists());
    folder.run("train --resume grid/seed=0 --set rate=1e-2").succeeds();
    assert_eq!(config(), before);

    let restart = |recipe: &str, more: &str| {
        folder.write("own.toml", recipe);
        train(&format!("--recipe own.toml --out own --resume-or-start {more}"))
    };
    restart("[batch]\nimages = 2", "").succeeds();
    restart("[batch]\nimages = 3", "").fails_with("batch.images is 2, and not 3");
    restart("[batch]\nimages = 2\n[model]\nlambda = 0.7", "").fails_with("lambda");
    restart("[batch]\nimages = 2 # the same", "--set steps=3").succeeds();
    assert_eq!(events(&folder.path("own"), "step", "step"), [1, 2, 3]);
}

#[test]
fn runs_on_different_data_of_one_name_are_no_seeds_of_each_other() {
    let folder = Sandbox::copy_of("tests/fixtures/d3afb32");
    for (seed, word) in [(0, "square"), (1, "square"), (2, "a square")] {
        let rows = format!("red.jpg,train,{word}\nblue.jpg,val,blue\ngreen.jpg,val,green");
        folder.write(&format!("{seed}/c.csv"), format!("image,split,caption\n{rows}"));
        let command = format!("train data --captions {seed}/c.csv --recipe fine-tune {TINY}");
        let (_, said) =
            folder.run(&format!("{command} --seed {seed} --out runs/{seed}")).succeeds();
        assert!(said.contains("the starting model was trained on 2 of the 2 val images"), "{said}");
    }
    // So few val images choose no checkpoint, and so never the starting model.
    assert_eq!(events(&folder.path("runs/0"), "validation", "is_best"), [true; 3]);

    // An older log does not say what the data was.
    let log = "runs/2/events.jsonl";
    folder.write(log, folder.text(log).replace(r#""data":"#, r#""unknown":"#));
    let runs = folder.run("runs runs ./runs/0/../1 --json").json();
    let seeds = runs.as_array().unwrap().iter().map(|it| it["over_seeds"]["seeds"].clone());
    assert_eq!(Vec::from_iter(seeds), [2, 2, 1]);
}

/// Writes the bundled photos' features into a pack that names `extractor`.
fn write_pack(file: &Path, extractor: Option<&str>, change: fn(&mut Regions)) {
    let dataset = open_data(&bundled_photos());
    let mut writer = pack::Writer::new(std::io::Cursor::new(Vec::new()), false);
    for (index, image) in dataset.catalog().images.iter().enumerate() {
        let mut regions = dataset.regions(index).unwrap();
        change(&mut regions);
        writer.add(&image.id, &regions).unwrap();
    }
    writer.finish(&mut fs::File::create(file).unwrap(), extractor).unwrap();
}

#[test]
fn features_of_another_extractor_are_refused_if_it_is_named_and_noticed_if_not() {
    let folder = with_val_split();
    write_pack(&folder.path("named"), Some("clip"), |_| {});
    write_pack(&folder.path("same"), None, |_| {});
    write_pack(&folder.path("other"), None, |regions| regions.features.reverse());
    for command in ["caption", "evaluate", "failures", "train --recipe fine-tune --out run"] {
        folder
            .run(&format!("{command} data --features named"))
            .fails_with("the features come from clip");
    }
    let said =
        |features| folder.run(&format!("caption {features} --beam 1 --max-length 2")).succeeds().1;
    assert!(said("other").contains("19 of 19 sampled images have features unlike any"));
    assert!(!said("same").contains("unlike"));
}

#[test]
fn failures_says_that_the_model_was_trained_on_the_photos() {
    let command = "failures data --captions captions.csv --model run";
    let (_, said) = in_folder(&project("tests/fixtures/d3afb32"), command).succeeds();
    assert!(said.contains("the model was trained on 3 of these 4 images"), "{said}");
}

#[test]
fn a_results_file_is_judged_by_the_same_detections_as_a_model() {
    let folder = Sandbox::new();
    let run = |arguments: &str| {
        let mut command = folder.run(arguments);
        command.env("BOUSTRO_CACHE", folder.path("cache")).env("BOUSTRO_EXTRACTOR", "none");
        command
    };
    folder.add_photo("cows", "data/cows.jpg");
    folder.write("data/cows.txt", "a green field");
    let results = json!([{ "image_id": "cows.jpg", "caption": "some cows" }]);
    folder.write("results.json", results.to_string());
    let judge = || run("failures data --results results.json --json");
    assert!(judge().succeeds().1.contains("the detector's labels are left out"));
    assert_eq!(judge().json()["CHAIRs"], 1.0);

    // The cache stands in for the extractor.
    let bundled = Dataset::bundled().unwrap();
    let cows = bundled.catalog().find(&boustro::ImageId::parse("cows.jpg")).unwrap();
    let regions = bundled.regions(cows).unwrap();
    let (cache, photo) = (folder.path("cache"), folder.bytes("data/cows.jpg"));
    boustro_core::extract::cache::put_in(&cache, "detr-siglip-1", &photo, &regions).unwrap();
    let (of_file, of_model) = (judge().json(), run("failures data --json").json());
    assert_eq!(of_file["CHAIRs"], 0.0);
    assert_eq!(of_file["objects_judged_by"], of_model["objects_judged_by"]);
}
