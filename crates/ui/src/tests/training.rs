//! Tests of the Train view.

use std::fs;

use boustro_core::train::{Recipe, RunConfig};
use boustro_ops::DeviceChoice;

use super::*;

fn in_folder(folder: &Path) -> Explorer {
    let launch = Launch {
        runs_folder: folder.join("my runs"),
        device: DeviceChoice::Cpu,
        ..launch_on(View::Train)
    };
    Explorer::with_settings(launch, &folder.join("settings.json"))
}

impl Explorer {
    #[track_caller]
    pub fn wait_for(&mut self, part: &str) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while self.labels(part).is_empty() {
            assert!(
                Instant::now() < deadline,
                "nothing came to say {part:?}: {:?}",
                self.labels("")
            );
            self.settle();
        }
    }

    fn open_model(&self) -> String {
        self.0.state().workspace.opened.model.as_ref().unwrap().name.clone()
    }
}

#[test]
fn the_first_job_learns_new_words_and_its_checkpoint_can_be_loaded_and_compared() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = in_folder(folder.path());
    explorer.replace_text("run.epochs", "18");
    explorer.replace_text("optimiser.rate", "4e-4");
    explorer.click("Start");
    explorer.wait_for("Finished");
    explorer.settle();

    let losses =
        explorer.0.state().workspace.runs.selected().unwrap().log.curve(|step| Some(step.loss));
    assert!(losses[losses.len() - 1][1] < 0.5 * losses[0][1], "{losses:?}");
    explorer.shows("Chart of Loss; L2R:");
    explorer.shows("The data has no val split");
    explorer.shows("Start: a polar bear");
    let (_, doubted) = explorer.go_to_doubted_caption();
    assert_eq!(explorer.underlined("Start: "), [doubted]);

    let known = explorer.0.state().workspace.opened.card().unwrap().vocabulary.clone();
    explorer.click("Load step 90");
    assert_eq!(
        (explorer.0.state().view, explorer.open_model()),
        (View::Flows, "fine-tune-1/last.safetensors".into())
    );
    let learnt = &explorer.0.state().workspace.opened.card().unwrap().vocabulary;
    assert!(known.token("hens") == known.unknown() && learnt.token("hens") != learnt.unknown());

    explorer.press(Key::R);
    explorer.click("Compare with the start");
    assert_eq!(explorer.0.state().view, View::Compare);
    explorer.shows("A was trained on 0, B on 19");
}

#[test]
fn the_form_refuses_bad_settings_and_its_command_describes_the_same_run() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = in_folder(folder.path());
    for (text, complaint) in [("fast", "rate cannot be fast"), ("-1", "ate cannot be -1")] {
        explorer.replace_text("optimiser.rate", text);
        explorer.shows(complaint);
        assert!(explorer.0.get_by_label("Start").accesskit_node().is_disabled());
    }
    explorer.replace_text("optimiser.rate", "2e-4");
    explorer.choose("Start from", "cblstm");
    explorer.replace_text("run.epochs", "1");
    let (words, run) = (
        shlex::split(&explorer.shows("boustro train --")).unwrap(),
        folder.path().join("my runs/fine-tune-1"),
    );
    let expected = format!(
        "boustro|train|--bundled|--recipe|fine-tune|--from|cblstm|--out|{}|--set|optimiser.rate=2e-4|--set|run.epochs=1|--device|cpu",
        run.display()
    );
    assert_eq!(words.join("|"), expected);

    explorer.click("Start");
    explorer.wait_for("Finished");
    let RunConfig { recipe: Recipe { run: settings, optimiser, .. }, from, .. } =
        RunConfig::read(&run).unwrap();
    assert_eq!((settings.epochs, optimiser.rate, from), (1, 2e-4, Some("cblstm".into())));
    explorer.replace_text("Run folder", run.to_str().unwrap());
    explorer.shows("already holds a run");
}

#[test]
fn closing_the_window_saves_and_the_next_one_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = in_folder(folder.path());
    explorer.replace_text("run.epochs", "10000");
    explorer.click("Start");
    explorer.wait_for("images/s");
    drop(explorer);

    let events = folder.path().join("my runs/fine-tune-1/events.jsonl");
    fs::write(&events, fs::read_to_string(&events).unwrap() + "\n{\"event\": 3}\n").unwrap();
    let mut explorer = in_folder(folder.path());
    explorer.shows("Stopped");
    explorer.shows("leave out 1 of the lines in events.jsonl");
    let log = &explorer.0.state().workspace.runs.selected().unwrap().log;
    let step = log.step();
    assert_eq!(log.saved, Some(step));
    explorer.replace_text("Changes on resuming", &format!("steps={}", step + 2));
    explorer.click("Resume");
    explorer.wait_for("Finished");
    explorer.shows(&format!("Step {0} of {0}", step + 2));
}

#[test]
fn a_job_with_bad_data_fails_before_it_makes_a_folder_and_the_window_lives_on() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(project("assets/photos/cows.jpg"), folder.path().join("cows.jpg")).unwrap();
    let mut explorer = in_folder(folder.path());
    explorer.choose("Training data", "Another folder…");
    explorer.replace_text("Data folder", folder.path().join("cows.jpg").to_str().unwrap());
    explorer.click("Start");
    explorer.wait_for("has no training image with a caption");
    assert!(!folder.path().join("my runs").exists());
    explorer.0.set_size(vec2(1000.0, 600.0));
    explorer.settle();
    let card = crate::widgets::card_rect(&explorer.0.ctx, "selected run").unwrap();
    assert!(card.contains_rect(explorer.0.get_by_label_contains("has no training image").rect()));
    explorer.press(Key::Escape);
    explorer.press(Key::F);
    assert!(explorer.decoded().trace.caption.text.contains("bear"));
}

#[test]
fn a_missing_device_is_explained_and_another_keeps_the_search() {
    let mut explorer = Explorer::on(View::Flows, "cows.jpg");
    explorer.0.state_mut().workspace.search.settings.lambda = Some(0.5);
    explorer.choose("Device", if cfg!(target_os = "macos") { "cuda" } else { "metal" });
    explorer.shows("as the device");
    let before = explorer.finalists();
    explorer.choose("Device", "cpu");
    assert_eq!((explorer.decoded().trace.lambda, explorer.finalists()), (0.5, before));
    let device = &explorer.workspace().opened.device;
    assert_eq!((device.choice, &*device.name), (DeviceChoice::Cpu, "CPU"));
}

#[test]
fn the_start_is_compared_with_the_best_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let mut explorer = in_folder(folder.path());
    explorer.replace_text("run.epochs", "1");
    explorer.click("Start");
    explorer.wait_for("Finished");
    // The bundled photos have no val split, so the run is given a best step by hand.
    let run = &mut explorer.workspace().runs.all[0];
    fs::copy(project("weights/cblstm.safetensors"), run.folder.join("best.safetensors")).unwrap();
    run.log.best = Some(1);
    explorer.settle();
    explorer.click("Compare with the start");
    assert_eq!(explorer.workspace().opened.added_models[1].name, "fine-tune-1/best.safetensors");
}

#[test]
fn data_without_captions_cannot_be_started_on() {
    let folder = tempfile::tempdir().unwrap();
    let pack = folder.path().join("regions.safetensors");
    fs::copy(project("assets/photos/regions.safetensors"), &pack).unwrap();
    let mut explorer = in_folder(folder.path());
    explorer.drop_files(&[&pack]);
    explorer.shows("has no training image with a caption");
    assert!(explorer.0.get_by_label("Start").accesskit_node().is_disabled());
}
