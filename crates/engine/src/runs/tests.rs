//! The queue with real, tiny runs. Faults are put in through the hook that training waits in.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use boustro_core::{
    checkpoint::{Checkpoint, LAST},
    devices::Devices,
    train::{Event, RunRequest},
};
use parking_lot::Mutex;

use super::*;

struct Fixture {
    runs: Runs,
    events: Arc<Mutex<Vec<(PathBuf, RunEvent)>>>,
}

impl Fixture {
    fn new(wait: impl Fn() + Send + Sync + 'static) -> Self {
        let events = Arc::new(Mutex::new(Vec::new()));
        let own = events.clone();
        let report = Arc::new(move |run: &Path, item| own.lock().push((run.to_owned(), item)));
        Self { runs: Runs::start(report, Arc::new(wait), Devices::default, None), events }
    }

    fn start(&self, run: &Path, more: &str) {
        let changes = format!(
            "width=32 model.feed-forward=64 decoder-layers=1 images=4 min-word-count=2 epochs=100000 save-every=5 {more}"
        );
        let request = RunRequest {
            recipe: "cbtrans".into(),
            changes: changes.split_whitespace().map(String::from).collect(),
            ..RunRequest::default()
        };
        self.runs.handle(RunCommand::Start(run.to_owned(), request.config().unwrap().into()));
    }

    fn latest<T>(&self, run: &Path, pick: impl Fn(&RunEvent) -> Option<T>) -> Option<T> {
        let events = self.events.lock();
        events.iter().rev().filter(|(other, _)| other == run).find_map(|(_, event)| pick(event))
    }

    fn job(&self, run: &Path) -> Option<RunState> {
        self.latest(
            run,
            |event| if let RunEvent::State(job) = event { Some(job.clone()) } else { None },
        )
    }

    fn outcome(&self, run: &Path) -> Option<Error> {
        eventually(|| if let RunState::Ended(error) = self.job(run)? { Some(error) } else { None })
    }
}

#[track_caller]
fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn saved_step(run: &Path) -> Option<u64> {
    Some(Checkpoint::open(&run.join(LAST)).ok()?.card.history[0].steps)
}

fn folders<const N: usize>() -> (tempfile::TempDir, [PathBuf; N]) {
    let root = tempfile::tempdir().unwrap();
    let folders = std::array::from_fn(|index| root.path().join(index.to_string()));
    (root, folders)
}

#[test]
fn pausing_holds_up_the_queue_and_changes_no_bit_and_stopping_lets_the_next_begin() {
    let ((_root, [paused, next]), fixture) = (folders(), Fixture::new(|| {}));
    fixture.start(&paused, "");
    eventually(|| saved_step(&paused));
    fixture.runs.handle(RunCommand::Pause(paused.clone()));
    eventually(|| (fixture.job(&paused)? == RunState::Paused).then_some(()));
    let end = format!("steps={}", saved_step(&paused).unwrap() + 7);
    fixture.start(&next, &end);
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(fixture.job(&next), Some(RunState::Queued));

    fixture.runs.handle(RunCommand::Resume(paused.clone(), vec![end]));
    assert_eq!([fixture.outcome(&paused), fixture.outcome(&next)], [None, None]);
    let [resumed, whole] = [&paused, &next]
        .map(|run| Checkpoint::open(&run.join(LAST)).unwrap().fingerprint().unwrap());
    assert_eq!(resumed, whole);

    let (_root, [stopped, last]) = folders();
    fixture.start(&stopped, "");
    fixture.start(&last, "steps=2");
    eventually(|| saved_step(&stopped));
    fixture.runs.handle(RunCommand::Stop(stopped.clone()));
    assert_eq!(
        (fixture.outcome(&stopped), fixture.outcome(&last), saved_step(&last)),
        (None, None, Some(2))
    );
}

#[test]
fn closing_saves_the_running_job_and_keeps_the_waiting_one() {
    let ((_root, [running, waiting]), fixture) = (folders(), Fixture::new(|| {}));
    fixture.start(&running, "save-every=1000000 validate-every=1000000");
    fixture.start(&waiting, "steps=3");
    eventually(|| {
        fs::read_to_string(running.join("events.jsonl")).ok().filter(|log| log.contains("\"loss\""))
    });
    drop(fixture);
    assert!(saved_step(&running) > Some(0));

    let fixture = Fixture::new(|| {});
    fixture.runs.handle(RunCommand::Resume(waiting.clone(), Vec::new()));
    assert_eq!((fixture.outcome(&waiting), saved_step(&waiting)), (None, Some(3)));
}

#[test]
fn training_stands_still_while_it_has_to_wait() {
    let ((_root, [run]), is_held, calls) =
        (folders(), Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let (own_hold, own_calls) = (is_held.clone(), calls.clone());
    let fixture = Fixture::new(move || {
        own_calls.fetch_add(1, SeqCst);
        eventually(|| (!own_hold.load(SeqCst)).then_some(()));
    });
    fixture.start(&run, "");
    eventually(|| saved_step(&run));
    is_held.store(true, SeqCst);
    let steps =
        || fs::read_to_string(run.join("events.jsonl")).unwrap().matches("\"loss\"").count();
    let before = steps();
    std::thread::sleep(Duration::from_millis(500));
    let (after, calls) = (steps(), calls.load(SeqCst));
    is_held.store(false, SeqCst);
    assert!(
        after <= before + 1 && calls > 100 * before,
        "{before} to {after} steps, {calls} chances to wait"
    );
    eventually(|| (steps() > after + 1).then_some(()));
}

#[test]
fn a_panic_ends_its_job_only_and_keeps_the_checkpoint() {
    let (_root, [crashing, next]) = folders();
    let (file, has_crashed) = (crashing.join(LAST), AtomicBool::new(false));
    let fixture = Fixture::new(move || {
        assert!(!file.exists() || has_crashed.swap(true, SeqCst), "a planted bug")
    });
    fixture.start(&crashing, "");
    fixture.start(&next, "steps=2");
    assert!(fixture.outcome(&crashing).unwrap().cause().contains("training crashed"));
    assert_eq!((saved_step(&crashing), fixture.outcome(&next)), (Some(5), None));
    fixture.runs.handle(RunCommand::Resume(crashing.clone(), vec!["steps=6".into()]));
    assert_eq!((fixture.outcome(&crashing), saved_step(&crashing)), (None, Some(6)));
}

#[test]
fn divergence_keeps_the_last_good_checkpoint_and_is_logged() {
    let ((_root, [run]), fixture) = (folders(), Fixture::new(|| {}));
    // Weight decay then multiplies every matrix by −99 at each step.
    fixture.start(&run, "rate=10 warmup-steps=0 weight-decay=10 save-every=1");
    let error = fixture.outcome(&run).unwrap();
    assert!(
        error.cause().contains(&format!("diverged at step {}", saved_step(&run).unwrap() + 1)),
        "{error}"
    );
    let logged = |event: &RunEvent| {
        if let RunEvent::Log(update) = event { update.events.last().cloned() } else { None }
    };
    eventually(|| {
        fixture.latest(&run, logged).filter(
            |event| matches!(event, Event::Failed { error: logged, .. } if *logged == error),
        )
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_keeps_the_last_good_checkpoint() {
    let ((_root, [run]), fixture) = (folders(), Fixture::new(|| {}));
    fixture.start(&run, "steps=5");
    assert_eq!(fixture.outcome(&run), None);
    let best = run.join(boustro_core::checkpoint::BEST);
    fs::remove_file(&best).unwrap();
    std::os::unix::fs::symlink("/dev/full", &best).unwrap();
    fixture.runs.handle(RunCommand::Resume(run.clone(), vec!["steps=8".into()]));
    assert_eq!(fixture.outcome(&run).unwrap().cause(), "the disk is full");
    assert_eq!(saved_step(&run), Some(5));
}

#[test]
fn a_job_too_large_for_memory_is_refused_before_anything_is_made() {
    let ((_root, [run]), fixture) = (folders(), Fixture::new(|| {}));
    fixture.start(&run, "width=8192 model.feed-forward=32768 encoder-layers=96 decoder-layers=96");
    assert!(fixture.outcome(&run).unwrap().cause().contains("GB of memory"));
    assert!(!run.exists());
}

#[test]
fn a_run_that_something_else_trains_is_followed_and_cannot_be_taken_over() {
    let ((_root, [run]), [terminal, window]) = (folders(), [(); 2].map(|()| Fixture::new(|| {})));
    terminal.start(&run, "");
    eventually(|| saved_step(&run));
    window.runs.handle(RunCommand::Watch(run.clone()));
    let has_writer = || {
        window.latest(&run, |event| {
            if let RunEvent::Log(update) = event { Some(update.has_writer) } else { None }
        })
    };
    assert!(eventually(has_writer));
    window.runs.handle(RunCommand::Resume(run.clone(), Vec::new()));
    assert!(window.outcome(&run).unwrap().cause().contains("another process is training here"));
    drop(terminal);
    eventually(|| has_writer().filter(|has_writer| !has_writer));
}
