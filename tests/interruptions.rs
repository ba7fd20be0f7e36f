//! How a training run ends before its time, and how it continues.

use std::{fs, path::Path, process::Stdio};

use tempfile::tempdir;

use crate::{
    program::{Run, copy_folder, read_json},
    testing::{assert_close, project},
    training::{events, kill, losses, resume, state, train, train_on_photos, wait_for_step},
};

#[cfg(unix)]
pub mod signals {
    use std::process::{Child, Command};

    use super::*;

    fn send(signal: &str, child: &Child) {
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).succeeds();
    }

    fn endless(run: &Path) -> Command {
        let mut command = train_on_photos(run, 100_000);
        command.words("--save-every 100000 --set validate-every=100000");
        command
    }

    /// `command`, started by a shell after it has run `setup`.
    pub fn after(setup: &str, command: &Command) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")]);
        shell.arg(command.get_program()).args(command.get_args());
        shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell
    }

    #[test]
    fn each_signal_saves_first() {
        use std::os::unix::process::CommandExt;

        for signal in ["INT", "TERM", "HUP"] {
            let run = tempdir().unwrap();
            let mut command = endless(run.path());
            // The tests themselves may be running under `nohup`.
            let listen_for_hangup = || {
                // SAFETY: restoring a default action has no preconditions.
                unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
                Ok(())
            };
            // SAFETY: `signal` may be called between `fork` and `exec`.
            unsafe { command.pre_exec(listen_for_hangup) };
            let child = command.stderr(Stdio::piped()).spawn().unwrap();
            wait_for_step(run.path(), 3);
            send(signal, &child);
            let message = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
            let last = events(run.path(), "step", "step").pop().unwrap();
            assert!(message.contains("step 1 of 100000: loss "), "{message}");
            assert!(message.contains(&format!("stopped and saved at step {last}")), "{message}");
            assert_eq!(events(run.path(), "saved", "step"), [last]);
        }
    }

    #[test]
    fn an_ignored_hangup_stays_ignored_and_a_closed_standard_error_is_no_panic() {
        let run = tempdir().unwrap();
        let mut child =
            after("trap '' HUP", &endless(run.path())).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stderr.take());
        wait_for_step(run.path(), 3);
        send("HUP", &child);
        wait_for_step(run.path(), events(run.path(), "step", "step").len() + 50);
        assert!(events(run.path(), "saved", "step").is_empty());
        send("TERM", &child);
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_eq!(events(run.path(), "saved", "step").len(), 1);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_memory_check_respects_an_address_space_limit_and_can_be_skipped() {
        let folder = tempdir().unwrap();
        // The estimate is for sentences of `max-words`, and the real ones are far shorter.
        let mut command = train_on_photos(&folder.path().join("run"), 1);
        command.words("--threads 1 --set max-words=190 --set images=19");
        command.words("--set decoder-layers=48");
        let limited = || after("ulimit -v 3000000", &command);
        limited().fails_with("under the address-space limit");
        limited().env("BOUSTRO_SKIP_MEMORY_CHECK", "1").succeeds();
    }
}

#[test]
fn one_command_line_starts_continues_and_ends_a_requeued_job() {
    let [whole, requeued] = [(); 2].map(|()| tempdir().unwrap());
    train_on_photos(whole.path(), 120).succeeds();
    let job = || {
        let mut command = train_on_photos(requeued.path(), 120);
        command.words("--resume-or-start --save-every 5");
        command
    };
    let child = job().start();
    wait_for_step(requeued.path(), 12);
    kill(child);
    job().succeeds();
    assert!(job().succeeds().1.contains("complete at step 120"));
    assert!(state(requeued.path()) == state(whole.path()));
    job().words("--seed 7").fails_with("another recipe, seed");
}

#[test]
fn a_run_that_has_lost_its_last_checkpoint_does_not_start_again() {
    let run = tempdir().unwrap();
    let [last, best, log] =
        ["last.safetensors", "best.safetensors", "events.jsonl"].map(|name| run.path().join(name));
    train_on_photos(run.path(), 4).succeeds();
    let (expected, lines) = (state(run.path()), fs::read_to_string(&log).unwrap());
    fs::remove_file(&last).unwrap();
    resume(run.path()).fails_with("checkpoint is missing");
    assert_eq!(fs::read_to_string(&log).unwrap(), lines);
    fs::remove_file(&log).unwrap();
    resume(run.path()).fails_with("checkpoint is missing");
    assert!(best.exists());

    // A kill just before the first save leaves this log.
    fs::write(&log, lines.split_inclusive('\n').take(4).collect::<String>()).unwrap();
    resume(run.path()).succeeds();
    assert!(state(run.path()) == expected);
}

#[test]
fn a_run_of_the_first_release_continues_as_it_would_have() {
    let run = tempdir().unwrap();
    copy_folder(&project("tests/fixtures/released/run"), run.path());
    resume(run.path()).words("--steps 5").succeeds();
    // What that release logs for the same two steps.
    assert_close(&losses(run.path())[3..], &[3.25073, 3.21315], 1e-4);
}

/// Copies the authors' twelve images, and gives each the split that `split_of` its position says.
/// Returns each image's feature file.
fn write_data(folder: &Path, split_of: fn(usize) -> &'static str) -> Vec<std::path::PathBuf> {
    let fixture = project("tests/fixtures/upstream/data");
    copy_folder(&fixture.join("cocobu_att"), &folder.join("cocobu_att"));
    let mut captions = read_json(&fixture.join("dataset_coco.json"));
    let mut files = Vec::new();
    for (position, image) in captions["images"].as_array_mut().unwrap().iter_mut().enumerate() {
        image["split"] = split_of(position).into();
        files.push(folder.join(format!("cocobu_att/{}.npz", image["cocoid"])));
    }
    fs::write(folder.join("dataset_coco.json"), captions.to_string()).unwrap();
    files
}

fn eight_and_four(position: usize) -> &'static str {
    if position < 8 { "train" } else { "val" }
}

#[test]
fn data_may_move_but_not_change() {
    let folder = tempdir().unwrap();
    let [old, new, run] = ["old", "new", "run"].map(|name| folder.path().join(name));
    write_data(&old, eight_and_four);
    train(&old, &run, 2).succeeds();
    fs::rename(&old, &new).unwrap();
    resume(&run).fails_with("boustro train DATA --resume");
    resume(&run).arg(&new).words("--steps 3").succeeds();
    resume(&run).words("--steps 4").succeeds();

    for (replaced, cause) in [(0, "features have changed"), (11, "val split has changed")] {
        let files = write_data(&new, eight_and_four);
        fs::copy(&files[1], &files[replaced]).unwrap();
        resume(&run).fails_with(cause);
    }
    write_data(&new, |position| if position == 11 { "test" } else { eight_and_four(position) });
    resume(&run).fails_with("val split has changed");
}

#[test]
fn a_run_goes_on_with_the_captions_that_it_began_with() {
    let folder = tempdir().unwrap();
    let [data, whole, run] = ["data", "whole", "run"].map(|name| folder.path().join(name));
    let files = write_data(&data, eight_and_four);
    let id = |image: usize| files[image].file_stem().unwrap().to_str().unwrap();
    let write = |name: &str, text: String| fs::write(data.join(name), text).unwrap();
    write("boustro-captions.csv", format!("image_id,caption\n{},a man\n", id(0)));
    train(&data, &whole, 4).succeeds();
    train(&data, &run, 2).succeeds();

    write("boustro-captions.csv", format!("image_id,caption\n{},a dog\n{},a cat\n", id(1), id(11)));
    write("boustro-labels.csv", format!("image_id,split\n{},val\n", id(2)));
    resume(&run).words("--steps 3").succeeds();
    resume(&run).words("--steps 4").succeeds();
    assert!(state(&run) == state(&whole));
}

#[test]
fn a_run_whose_data_vanishes_saves_and_then_continues_exactly() {
    let folder = tempdir().unwrap();
    let [data, whole] = ["data", "whole"].map(|name| folder.path().join(name));
    let files = write_data(&data, eight_and_four);
    train(&data, &whole, 300).succeeds();
    // A training image, then a val image.
    for position in [0, 11] {
        let run = folder.path().join(position.to_string());
        let child = train(&data, &run, 300).stderr(Stdio::piped()).spawn().unwrap();
        wait_for_step(&run, 3);
        fs::remove_file(&files[position]).unwrap();
        let message = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        let last = events(&run, "step", "step").pop().unwrap();
        assert!(message.contains(&format!("the run saved at step {last}")), "{message}");
        assert_eq!(events(&run, "saved", "step").pop(), Some(last));

        write_data(&data, eight_and_four);
        resume(&run).succeeds();
        assert_eq!(events(&run, "validation", "cider"), events(&whole, "validation", "cider"));
        for name in ["last.safetensors", "best.safetensors"] {
            assert!(fs::read(run.join(name)).unwrap() == fs::read(whole.join(name)).unwrap());
        }
    }
}
