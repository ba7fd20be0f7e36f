//! Grids of runs, their table, their TensorBoard logs, and failure analysis, on the command line.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    program::{Run, in_folder, list, number},
    sandbox::Sandbox,
    testing::project,
};

/// The bundled photos in `data`, with four of them held out.
pub fn with_val_split() -> Sandbox {
    let folder = Sandbox::new();
    folder.add_folder("assets/photos", "data");
    let rows = ["cows", "sheep", "hens", "wine"].map(|name| format!("{name}.jpg,val\n")).concat();
    folder.write("data/boustro-labels.csv", format!("file_name,split\n{rows}"));
    folder
}

#[test]
fn a_grid_is_finished_by_its_shards_and_listed_with_means_over_seeds() {
    let folder = with_val_split();
    let grid = "train data --recipe fine-tune --steps 2 --set keep-latest=true --set warmup-steps=1 \
        --device cpu --out grid --grid rate=1e-4,3e-3 --grid seed=1,2";
    folder.run(&format!("{grid} --grid epochs=1,many")).fails_with("epochs cannot be many");
    assert!(!folder.path("grid").exists());

    folder.run(&format!("{grid} --shard 1/2")).succeeds();
    let names =
        |runs: &Value| Vec::from_iter(runs.as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(
        names(&folder.run("runs grid --json").json()),
        ["rate=1e-4,seed=2", "rate=3e-3,seed=2"]
    );
    let (_, log) = folder.run(grid).succeeds();
    assert_eq!((log.matches("is complete").count(), log.matches("Trained for 2").count()), (2, 2));

    let runs = folder.run("runs grid --json").json();
    assert_eq!(
        (&runs[2]["settings"], &runs[2]["state"]),
        (&json!({"rate": "0.003", "seed": "1"}), &json!("Finished"))
    );
    let [a, b] = [2, 3].map(|at| number(&runs[at]["best_val_cider"]));
    let (mean, deviation) = ((a + b) / 2.0, (a - b).abs() / 2.0_f64.sqrt());
    assert!(a != b);
    folder.run("runs grid --out table.tex").succeeds();
    let row = format!(r"0.003 & 2 & {:.1} $\pm$ {:.1} \\", 100.0 * mean, 100.0 * deviation);
    assert!(folder.text("table.tex").contains(&row), "{row}");
    folder.run("runs data").fails_with("no run in this folder");
    folder.run("runs grid --out table.xls").fails_with(".csv, .md or .tex");
}

/// Prints the steps and values of a run's loss, as TensorBoard reads them.
const READ_WITH_TENSORBOARD: &str = "
import json, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
log = EventAccumulator(sys.argv[1]).Reload()
print(json.dumps([[point.step, point.value] for point in log.Scalars('train/loss')]))
";

#[test]
fn tensorboard_reads_each_step_once_after_a_run_has_gone_back_to_its_checkpoint() {
    let python = |script| {
        let mut command = Command::new("python3");
        command
            .args(["-c", script])
            .envs(std::env::var_os("BOUSTRO_TENSORBOARD").map(|it| ("PYTHONPATH", it)));
        command
    };
    if !python("import tensorboard").output().is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("BOUSTRO_TENSORBOARD").is_none(), "TensorBoard is not there");
        return crate::testing::skip("Python has no tensorboard");
    }
    let folder = Sandbox::new();
    let run = |arguments: &str| folder.run(arguments).words("--device cpu").succeeds();
    let file = |name: &str| folder.path("run").join(name);
    run("train --bundled --recipe fine-tune --out run --steps 2");
    let earlier = fs::read(file("last.safetensors")).unwrap();
    run("train --resume run --steps 5");
    // As if it had been killed before it saved again.
    fs::write(file("last.safetensors"), earlier).unwrap();
    run("train --resume run --steps 4 --set rate=1e-2");

    let log = fs::read_to_string(file("events.jsonl")).unwrap();
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let point =
        |step: &Value, loss: &Value| (step.as_u64().unwrap(), loss.as_f64().unwrap() as f32);
    let logged =
        events.filter(|it| it["event"] == "step").map(|it| point(&it["step"], &it["loss"]));
    let read = python(READ_WITH_TENSORBOARD).arg(file("")).json();
    let read = Vec::from_iter(read.as_array().unwrap().iter().map(|it| point(&it[0], &it[1])));
    assert_eq!((read.len(), &read), (4, &Vec::from_iter(logged)));
}

#[test]
fn a_models_failures_are_listed_from_the_worst_with_the_score_of_evaluate() {
    let run = |arguments: &str| in_folder(&project("assets"), arguments);
    let report = run("failures photos --json").json();
    let score = run("evaluate photos --json").json()["CIDEr"].as_f64().unwrap();
    assert!((number(&report["CIDEr"]) - score).abs() < 1e-9);
    let rows = list(&report["results"]);
    assert!(rows.len() == 19 && rows.is_sorted_by_key(|row| number(&row["CIDEr"])));

    let has_both =
        |row: &&Value| row["winner"] == "r2l" && row["disagreement"].as_f64() > Some(0.0);
    let filtered = run("failures photos --json --only r2l-wins,disagreement").json();
    let expected = Vec::from_iter(rows.iter().filter(has_both).cloned());
    assert!(!expected.is_empty() && expected.len() < 19);
    assert_eq!(filtered["results"], Value::from(expected));
}

#[test]
fn invented_objects_are_judged_by_annotations_where_there_are_any() {
    let folder = Sandbox::new();
    folder.add_folder("assets/photos", "data");
    let results = json!([
        {"image_id": "cows.jpg", "caption": "=Two cows, a giraffe and a kite."},
        {"image_id": "sheep.jpg", "caption": "a lamb"},
        {"image_id": "nobody.jpg", "caption": "a dog"},
    ]);
    folder.write("theirs.json", results.to_string());
    let summary = || {
        let report =
            folder.run("failures data --results theirs.json --sort invented --json").json();
        let invented = &report["results"][0]["invented_objects"];
        json!([invented, report["CHAIRs"], report["CHAIRi"], report["objects_judged_by"]])
    };
    assert_eq!(summary(), json!([["giraffe", "kite"], 0.5, 0.5, "references and detections"]));

    let classes =
        include_str!("../assets/objects.txt").lines().filter_map(|line| line.split_once(':'));
    let categories =
        Vec::from_iter((1..).zip(classes).map(|(id, (name, _))| json!({"id": id, "name": name})));
    let giraffe = &categories.iter().find(|it| it["name"] == "giraffe").unwrap()["id"];
    let instances = json!({
        "images": [{"id": 1, "file_name": "cows.jpg"}, {"id": 2, "file_name": "sheep.jpg"}],
        "annotations": [{"image_id": 1, "category_id": giraffe, "bbox": [0, 0, 1, 1]}],
        "categories": categories,
    });
    folder.write("data/instances.json", format!("\u{feff}{instances}"));
    assert_eq!(summary(), json!([["kite"], 0.5, 0.25, "instance annotations and references"]));

    let (_, warnings) = folder.run("failures data --results theirs.json --out list.csv").succeeds();
    assert!(warnings.contains("1 of the results are for images that data lacks"), "{warnings}");
    assert!(folder.text("list.csv").contains("\"'=Two cows, a giraffe"));
    folder
        .run("failures data --results theirs.json --out theirs.json")
        .fails_with("one of the inputs");
    folder.run("failures data --results theirs.json --sort confidence").fails_with("has no flows");
}
