//! `boustro train`, on the bundled photos with a tiny model.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::{Child, Command},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::tempdir;

use crate::{
    program::{Run, bundled_photos, number, program, read_json},
    testing::project,
};

pub fn train(data: &Path, run: &Path, steps: u64) -> Command {
    let mut command = program(&format!("train --steps {steps} --device cpu"));
    command.arg(data).arg("--out").arg(run);
    let settings = "width=32 model.feed-forward=64 encoder-layers=1 decoder-layers=2 images=4 epochs=60 \
        warmup-steps=5 rate=3e-3 min-word-count=2 guide-after=3 validate-every=50";
    command.args(settings.split(' ').flat_map(|setting| ["--set", setting]));
    command
}

pub fn train_on_photos(run: &Path, steps: u64) -> Command {
    train(&bundled_photos(), run, steps)
}

pub fn resume(run: &Path) -> Command {
    let mut command = program("train --device cpu --resume");
    command.arg(run);
    command
}

/// The bytes of every weight and of the optimiser's state.
pub fn state(run: &Path) -> BTreeMap<String, Vec<u8>> {
    let bytes = fs::read(run.join("last.safetensors")).unwrap();
    let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    file.iter().map(|(name, tensor)| (name.to_owned(), tensor.data().to_vec())).collect()
}

pub fn events(run: &Path, kind: &str, field: &str) -> Vec<Value> {
    let log = fs::read_to_string(run.join("events.jsonl")).unwrap_or_default();
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["event"] == kind).map(|event| event[field].clone()).collect()
}

pub fn losses(run: &Path) -> Vec<f32> {
    events(run, "step", "loss").iter().map(|loss| number(loss) as f32).collect()
}

pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

pub fn wait_for_step(run: &Path, step: usize) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while events(run, "step", "step").len() < step && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_run_learns_and_its_folder_is_a_model() {
    let run = tempdir().unwrap();
    train_on_photos(run.path(), 300).succeeds();
    let losses = events(run.path(), "step", "loss");
    assert!(number(&losses[299]) < 0.6 * number(&losses[0]), "{losses:?}");
    let (report, warnings) =
        program("evaluate --json --model").arg(run.path()).arg(bundled_photos()).succeeds();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(number(&report["CIDEr"]) > 0.5, "{report}");
    assert!(warnings.contains("was trained on 19 of these 19 images"), "{warnings}");
    train_on_photos(run.path(), 5).fails_with("already holds a run");
}

#[test]
fn stopping_or_killing_a_run_changes_no_bit_of_it() {
    let [whole, stopped, killed, reseeded] = [(); 4].map(|()| tempdir().unwrap());
    train_on_photos(whole.path(), 120).words("--threads 2").succeeds();

    train_on_photos(stopped.path(), 7).words("--threads 1").succeeds();
    resume(stopped.path()).words("--set steps=120").succeeds();

    let mut running = train_on_photos(killed.path(), 120);
    let child = running.words("--save-every 9").start();
    wait_for_step(killed.path(), 12);
    kill(child);
    resume(killed.path()).succeeds();

    for run in [stopped.path(), killed.path()] {
        assert!(state(run) == state(whole.path()));
        assert_eq!(events(run, "step", "loss"), events(whole.path(), "step", "loss"));
    }
    train_on_photos(reseeded.path(), 120).words("--seed 1").succeeds();
    assert!(state(reseeded.path()) != state(whole.path()));
}

#[test]
fn a_run_that_is_killed_again_and_again_in_its_saves_ends_the_same() {
    let [whole, killed] = [(); 2].map(|()| tempdir().unwrap());
    train_on_photos(whole.path(), 60).succeeds();
    train_on_photos(killed.path(), 1).words("--save-every 1 --set validate-every=1").succeeds();
    for round in 1..=8 {
        let child = resume(killed.path()).words("--steps 60").start();
        wait_for_step(killed.path(), 3 * round);
        std::thread::sleep(Duration::from_micros(400 * round as u64));
        kill(child);
    }
    resume(killed.path()).succeeds();
    assert!(state(killed.path()) == state(whole.path()));
    // Windows also has the lock file.
    let names = fs::read_dir(killed.path()).unwrap().map(|entry| entry.unwrap().file_name());
    let files =
        names.filter(|name| !name.to_string_lossy().starts_with("events.out.tfevents.")).count();
    assert_eq!(files, 5 + usize::from(cfg!(windows)), "a temporary file is left");
}

#[test]
fn two_processes_cannot_write_one_run() {
    let run = tempdir().unwrap();
    let child = train_on_photos(run.path(), 100_000).start();
    wait_for_step(run.path(), 1);
    let second = resume(run.path()).words("--steps 1").messages();
    kill(child);
    assert!(second.contains("another process is training here"));
}

#[test]
fn a_new_rate_is_applied_and_logged_but_a_new_shape_is_refused() {
    let run = tempdir().unwrap();
    train_on_photos(run.path(), 6).words("--set schedule=constant").succeeds();
    resume(run.path()).words("--steps 8 --set rate=0.5e-3").succeeds();
    assert_eq!(events(run.path(), "step", "rate")[5..], [3e-3, 0.5e-3, 0.5e-3]);
    assert_eq!(events(run.path(), "start", "changes")[1][1], "rate=0.5e-3");
    resume(run.path()).words("--set width=64").fails_with("cannot change");
}

#[test]
fn the_val_score_is_that_of_the_kept_checkpoint_and_only_train_images_are_learnt() {
    let (data, run) = (tempdir().unwrap(), tempdir().unwrap());
    let fixture = project("tests/fixtures/upstream/data");
    let mut captions = read_json(&fixture.join("dataset_coco.json"));
    let file = data.path().join("dataset_coco.json");
    let start = |run: &Path| {
        let mut command = train(&file, run, 60);
        command.arg("--features").arg(fixture.join("cocobu_att")).words("--set validate-every=10");
        command
    };
    fs::write(&file, captions.to_string()).unwrap();
    start(run.path()).fails_with("no training image");

    for (index, image) in captions["images"].as_array_mut().unwrap().iter_mut().enumerate() {
        image["split"] = ["train", "train", "val", "test"][index % 4].into();
    }
    fs::write(&file, captions.to_string()).unwrap();
    start(run.path()).succeeds();
    let ciders = events(run.path(), "validation", "cider");
    assert_eq!(ciders.len(), 6);
    // Three val images are too few to choose by.
    let best = number(&ciders[5]);
    let evaluate = |split: &str| {
        let mut command = program(&format!("evaluate --split {split} --beam 1 --json --model"));
        command.arg(run.path()).arg(&file).arg("--features").arg(fixture.join("cocobu_att")).json()
    };
    let on_val = evaluate("val");
    assert_eq!((number(&on_val["CIDEr"]), &on_val["trained_on"]), (best, &0.into()));
    assert_eq!(evaluate("train")["trained_on"], 6);

    captions["images"][0]["cocoid"] = 7.into();
    captions["images"][0]["filename"] = "7.jpg".into();
    fs::write(&file, captions.to_string()).unwrap();
    let unstarted = data.path().join("run");
    start(&unstarted).fails_with("features are missing for 1 of the training images, such as 7");
    assert!(!unstarted.exists());
}

#[test]
fn calibration_leaves_the_teacher_as_it_was_and_resumes_exactly() {
    let [whole, stopped] = [(); 2].map(|()| tempdir().unwrap());
    let futurecap = |run: &Path, steps| {
        train_on_photos(run, steps).words("--recipe futurecap --set epochs=8").succeeds()
    };
    futurecap(whole.path(), 40);
    futurecap(stopped.path(), 31);
    let early = state(stopped.path());
    resume(stopped.path()).words("--steps 40").succeeds();
    let late = state(stopped.path());
    assert!(late == state(whole.path()));
    assert!(late.contains_key("teacher.encoder.projection.weight"));
    for (name, bytes) in &late {
        assert_eq!(
            *bytes == early[name],
            name.starts_with("teacher.") || name.contains(".feature_"),
            "{name}"
        );
    }
}

#[test]
fn self_critical_training_raises_the_reward_of_both_families() {
    for recipe in ["cbtrans", "cblstm"] {
        let [start, run] = [(); 2].map(|()| tempdir().unwrap());
        train_on_photos(start.path(), 150).args(["--recipe", recipe]).succeeds();
        train_on_photos(run.path(), 100)
            .words("--recipe cbtrans-sc --from")
            .arg(start.path())
            .succeeds();
        let rewards: Vec<_> =
            events(run.path(), "step", "reward").iter().filter_map(Value::as_f64).collect();
        assert!(
            rewards[80..].iter().sum::<f64>() > 1.2 * rewards[..20].iter().sum::<f64>(),
            "{recipe}: {rewards:?}"
        );
    }
}

/// Two images of 36 regions, each 2048 wide, with a caption.
fn write_bottom_up_data(folder: &Path) {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let encode = |values: Vec<f32>| BASE64_STANDARD.encode(bytemuck::cast_slice(&values));
    let rows = [1, 2].map(|id| {
        let features = (0..36 * 2048).map(|index| ((index * id) as f32).sin().max(0.0)).collect();
        let boxes = encode([0.0, 0.0, 99.0, 99.0].repeat(36));
        format!("{id}\t640\t480\t36\t{boxes}\t{}\n", encode(features))
    });
    fs::write(folder.join("features.tsv"), rows.concat()).unwrap();
    fs::write(folder.join("captions.csv"), "image,caption\n1,a dog on a sofa\n2,two cats\n")
        .unwrap();
}

#[test]
fn every_published_recipe_trains_at_its_size_and_decodes() {
    let data = tempdir().unwrap();
    write_bottom_up_data(data.path());
    for family in ["cbtrans", "cblstm", "futurecap"] {
        let [first, second] = [(); 2].map(|()| tempdir().unwrap());
        let stage = |suffix: &str, run: &Path| {
            let mut command = program("train --steps 2 --set min-word-count=1 --recipe");
            command.arg(format!("{family}-paper{suffix}")).arg(data.path()).arg("--out").arg(run);
            command
        };
        stage("", first.path()).succeeds();
        let last = first.path().join("last.safetensors");
        stage("-sc", second.path()).arg("--from").arg(last).succeeds();
        let rewards = events(second.path(), "step", "reward");
        assert_eq!(rewards.iter().filter_map(Value::as_f64).count(), 2);
        let results =
            program("caption --details --model").arg(second.path()).arg(data.path()).json();
        assert!(number(&results[1]["l2r"]["choice_score"]) < 0.0);
    }
}
