//! The program on a mock of NVIDIA's driver, which can run out of memory and lose its device.
//! `scripts/test-mock-cuda` builds the mock and runs these tests.

use std::{fs, path::Path, process::Command};

use tempfile::{TempDir, tempdir};

use crate::{
    interruptions::signals::after,
    program::{Run, boustro},
    testing::skip,
    training::{events, state, train_on_photos},
};

/// A folder for the cache, the driver's log and any runs.
struct Machine(TempDir);

impl Machine {
    fn new() -> Option<Self> {
        let has_mock = std::env::var_os("BOUSTRO_MOCK_CUDA").is_some();
        if !has_mock {
            skip("scripts/test-mock-cuda runs this");
        }
        has_mock.then(|| Self(tempdir().unwrap()))
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// Starts a new log. A real GPU, and any job that the tests run in, are hidden.
    fn program(&self) -> Command {
        fs::write(self.path().join("log"), "").unwrap();
        let mut command = boustro();
        command.env("BOUSTRO_CACHE", self.path()).env("MOCK_CUDA_LOG", self.path().join("log"));
        command.env("WGPU_BACKEND", "metal");
        command.env_remove("SLURM_JOB_ID").env_remove("CUDA_VISIBLE_DEVICES");
        command
    }

    fn log(&self) -> String {
        fs::read_to_string(self.path().join("log")).unwrap()
    }

    /// Captions the first bundled photo.
    fn caption(&self, device: &str) -> Command {
        let mut command = self.program();
        command.args(["caption", "--shard", "0/100", "--device", device]);
        command
    }

    fn train(&self, run: &str, steps: u64, device: &str) -> Command {
        let on_cpu = train_on_photos(&self.path().join(run), steps);
        let mut command = self.program();
        command.args(on_cpu.get_args().map(|it| if it == "cpu" { device.as_ref() } else { it }));
        command.words("--resume-or-start --save-every 2");
        command
    }

    /// Has `auto` time a search, and then makes it remember the GPU, which is in truth the slower.
    fn remember_the_gpu(&self) {
        self.caption("auto").succeeds();
        let file = self.path().join("devices.json");
        let json = fs::read_to_string(&file).unwrap();
        assert!(json.contains(r#": "Cpu""#), "{json}");
        fs::write(file, json.replace(r#": "Cpu""#, r#": "Cuda""#)).unwrap();
    }
}

#[test]
fn a_run_outlives_a_lost_device_and_has_the_same_bits_in_either_order_of_threads() {
    let Some(machine) = Machine::new() else { return };
    machine.train("whole", 8, "cuda").env("MOCK_CUDA_REVERSE", "1").succeeds();

    machine
        .train("lost", 8, "cuda")
        .env("MOCK_CUDA_LOST_AFTER", "900")
        .fails_with("the GPU failed (unspecified launch failure)");
    let saved = events(&machine.path().join("lost"), "saved", "step");
    assert!((1..4).contains(&saved.len()), "{saved:?}");
    machine.train("lost", 8, "cuda").succeeds();
    assert!(state(&machine.path().join("lost")) == state(&machine.path().join("whole")));
}

#[test]
fn a_named_gpu_that_is_full_lost_or_hidden_is_an_error_and_writes_no_caption() {
    let Some(machine) = Machine::new() else { return };
    let out = machine.path().join("captions.json");
    for (variable, value, cause) in [
        ("MOCK_CUDA_MEMORY", "100", "self-test: the GPU's memory is too small"),
        ("MOCK_CUDA_MEMORY", "1000000", "the GPU's memory is too small"),
        ("MOCK_CUDA_LOST_AFTER", "0", "self-test: the GPU failed"),
        ("MOCK_CUDA_LOST_AFTER", "200", "the GPU failed"),
        ("CUDA_VISIBLE_DEVICES", "", "no CUDA device can be used"),
    ] {
        let message = machine.caption("cuda").arg("--out").arg(&out).env(variable, value).fails();
        assert!(message.contains(cause) && !out.exists(), "{variable}={value}: {message}");
    }
    machine
        .train("run", 2, "cuda")
        .env("MOCK_CUDA_MEMORY", "2000000")
        .fails_with("the GPU's memory is too small");
}

#[test]
fn auto_closes_the_slower_gpu_and_later_does_not_start_its_driver() {
    let Some(machine) = Machine::new() else { return };
    let (_, notes) = machine.train("first", 1, "auto").succeeds();
    assert!(notes.contains("Timing the CPU and CUDA (mock driver, no GPU)"), "{notes}");
    assert!(machine.log().ends_with("context opened\ncontext closed\n"), "{}", machine.log());
    machine.train("second", 1, "auto").succeeds();
    assert_eq!(machine.log(), "");
}

#[test]
fn auto_uses_a_remembered_gpu_only_if_it_is_granted_and_has_room() {
    let Some(machine) = Machine::new() else { return };
    let (expected, _) = machine.caption("cpu").succeeds();
    machine.remember_the_gpu();
    for (variables, opens_gpu, warns) in [
        (&[][..], true, false),
        (&[("MOCK_CUDA_MEMORY", "1000000")], true, true),
        (&[("CUDA_VISIBLE_DEVICES", "")], false, false),
        (&[("SLURM_JOB_ID", "7")], false, false),
        (&[("SLURM_JOB_ID", "8"), ("CUDA_VISIBLE_DEVICES", "0")], true, false),
    ] {
        let (captions, notes) = machine.caption("auto").envs(variables.iter().copied()).succeeds();
        assert!(captions == expected && !notes.contains("Timing"), "{variables:?}: {notes}");
        let seen = (machine.log().contains("context opened"), notes.contains("is not used"));
        assert_eq!(seen, (opens_gpu, warns), "{variables:?}: {notes}");
    }
}

#[test]
fn auto_checks_main_memory_for_the_device_that_trains() {
    let (Some(with_room), Some(full)) = (Machine::new(), Machine::new()) else { return };
    // The CPU's estimate is 1.1 GB, for sentences of `max-words`. The real ones are far shorter.
    let train = |machine: &Machine| {
        let mut command = machine.train("run", 1, "auto");
        command.words("--threads 1 --set max-words=190 --set images=19");
        command.words("--set decoder-layers=12");
        after("ulimit -v 900000", &command)
    };
    train(&with_room).succeeds();
    assert!(with_room.log().contains("context opened"));
    train(&full).env("MOCK_CUDA_MEMORY", "1000000").fails_with("the run needs about");
    assert!(!full.path().join("run").exists());
}
