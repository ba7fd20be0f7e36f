//! A profiler for the `tracing` spans of this crate, which `BOUSTRO_PROFILE=FILE` turns on.
//!
//! Every span is written to the file in Chrome's trace-event format, which Perfetto opens. When the
//! command ends, a table of the time in each kind of span is printed.

use std::{
    cell::RefCell,
    cmp::Reverse,
    fmt::{self, Write as _},
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use boustro_core::{Error, Result};
use tracing::{
    Event, Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

/// The calls and time of all spans that have one label, such as "forward linear".
#[derive(Default)]
struct SpanTotals {
    label: String,
    calls: u64,
    total: Duration,
    /// `total` without the time in the spans that they enclose on the same thread.
    own: Duration,
}

struct Recording {
    file: BufWriter<File>,
    /// The first failure to write, if there was one.
    written: io::Result<()>,
    /// A span's id is its index here plus 1.
    totals: Vec<SpanTotals>,
}

/// A span that a thread is in now.
struct OpenSpan {
    started: Instant,
    in_children: Duration,
}

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed);
    static OPEN_SPANS: RefCell<Vec<OpenSpan>> = const { RefCell::new(Vec::new()) };
}

pub struct Profiler {
    path: PathBuf,
    started: Instant,
    recording: Mutex<Recording>,
}

impl Profiler {
    /// Starts to record all threads, if `BOUSTRO_PROFILE` names a file.
    pub fn from_environment() -> Result<Option<Arc<Self>>> {
        let Some(path) = std::env::var_os("BOUSTRO_PROFILE").filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let profiler = Arc::new(Self::create(path.as_ref())?);
        tracing::subscriber::set_global_default(profiler.clone()).map_err(|_| {
            Error::new("this process already records its spans", "Unset BOUSTRO_PROFILE")
        })?;
        Ok(Some(profiler))
    }

    /// The file must be new, so that a profile can never replace a command's input.
    fn create(path: &Path) -> Result<Self> {
        let mut file =
            BufWriter::new(File::create_new(path).map_err(|error| failure(path, &error))?);
        let written = write!(
            file,
            r#"[{{"name":"process_name","ph":"M","pid":0,"args":{{"name":"boustro"}}}}"#
        );
        let recording = Mutex::new(Recording { file, written, totals: Vec::new() });
        Ok(Self { path: path.to_owned(), started: Instant::now(), recording })
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.recording.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Completes the file. Returns the table of times, with the largest own time first.
    pub fn finish(&self) -> Result<String> {
        let Recording { file, written, totals } = &mut *self.recording();
        // The error keeps threads that are still running from writing after the bracket.
        std::mem::replace(written, Err(io::ErrorKind::BrokenPipe.into()))
            .and_then(|()| writeln!(file, "]"))
            .and_then(|()| file.flush())
            .map_err(|error| failure(&self.path, &error))?;
        let mut rows: Vec<_> = totals.iter().collect();
        rows.sort_by_key(|row| Reverse(row.own));
        let mut table = format!("{:<30}{:>10}{:>12}{:>12}", "span", "calls", "own ms", "total ms");
        for SpanTotals { label, calls, total, own } in rows {
            let [own, total] = [own, total].map(|time| 1e3 * time.as_secs_f64());
            _ = write!(table, "\n{label:<30}{calls:>10}{own:>12.1}{total:>12.1}");
        }
        Ok(table)
    }
}

fn failure(path: &Path, error: &io::Error) -> Error {
    let cause = format!("the profile cannot be written ({error})");
    Error::new(cause, "Set BOUSTRO_PROFILE to a new file in a folder that exists").in_file(path)
}

impl Subscriber for Profiler {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.target().starts_with("boustro")
    }

    /// A span's label is its name and the values of its fields. Spans with one label share an id.
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut label = span.metadata().name().to_owned();
        span.record(&mut |_: &Field, value: &dyn fmt::Debug| _ = write!(label, " {value:?}"));
        label.retain(|character| character != '"');
        let totals = &mut self.recording().totals;
        let index = totals.iter().position(|row| row.label == label).unwrap_or_else(|| {
            totals.push(SpanTotals { label, ..SpanTotals::default() });
            totals.len() - 1
        });
        Id::from_u64(index as u64 + 1)
    }

    fn enter(&self, _: &Id) {
        let span = OpenSpan { started: Instant::now(), in_children: Duration::ZERO };
        OPEN_SPANS.with_borrow_mut(|open| open.push(span));
    }

    fn exit(&self, id: &Id) {
        let Some(span) = OPEN_SPANS.with_borrow_mut(Vec::pop) else { return };
        let duration = span.started.elapsed();
        OPEN_SPANS.with_borrow_mut(|open| {
            if let Some(parent) = open.last_mut() {
                parent.in_children += duration;
            }
        });
        let Recording { file, written, totals } = &mut *self.recording();
        let row = &mut totals[id.into_u64() as usize - 1];
        row.calls += 1;
        row.total += duration;
        row.own += duration.saturating_sub(span.in_children);
        if written.is_ok() {
            let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
            let event = serde_json::json!({
                "name": row.label,
                "ph": "X",
                "pid": 0,
                "tid": THREAD.with(|thread| *thread),
                "ts": microseconds(span.started - self.started),
                "dur": microseconds(duration),
            });
            *written = write!(file, ",\n{event}");
        }
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}

#[cfg(test)]
mod tests {
    use tracing::info_span;

    use super::*;

    #[test]
    fn nested_spans_are_written_and_own_time_leaves_out_the_children() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("profile.json");
        let profiler = Arc::new(Profiler::create(&path).unwrap());
        tracing::subscriber::with_default(profiler.clone(), || {
            let _outer = info_span!("step").entered();
            for _ in 0..2 {
                let _inner = info_span!("forward", op = "linear").entered();
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        assert_eq!(profiler.finish().unwrap().lines().count(), 3);

        let events: Vec<serde_json::Value> =
            serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let names: Vec<_> = events[1..].iter().map(|event| &event["name"]).collect();
        assert_eq!(names, ["forward linear", "forward linear", "step"]);
        assert!(events[3]["dur"].as_f64().unwrap() >= 4000.0);
        let [outer, inner] = &profiler.recording().totals[..] else { panic!("two labels") };
        assert_eq!((inner.calls, outer.own + inner.total), (2, outer.total));

        assert!(Profiler::create(&path).is_err(), "a file that exists is never replaced");
    }
}
