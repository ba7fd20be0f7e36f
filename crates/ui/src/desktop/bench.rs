//! Measures the latency, frame times and memory of the real application, without a window.

use std::{
    fs,
    io::BufWriter,
    path::Path,
    time::{Duration, Instant},
};

use boustro_core::{
    DataPaths, Dataset, ImageId, Regions, Result, formats::pack::Writer, train::RunRequest,
};
use boustro_engine::{DataSource, NoAnswer, RunCommand};
use boustro_ops::DeviceChoice;
use egui::{Event, MouseWheelUnit, TouchPhase, pos2, vec2};
use serde_json::{Value, json};

use super::{Engine, headless::Headless};
use crate::{Launch, View};

/// As many as COCO's 2014 sets have.
const GALLERY_IMAGES: usize = 123_000;
const FRAME: Duration = Duration::from_micros(16_667);

pub fn measure_feel(device: DeviceChoice) -> Result<Value> {
    let started = Instant::now();
    let mut explorer =
        Headless::new(Launch { device, ..Launch::default() }, Engine::Local(Box::default()), None);
    explorer.run_until(|app| app.workspace.decoding().decoded().is_ok())?;
    let first_caption = started.elapsed();
    explorer.settle()?;
    let lambda = lambda_changes(&mut explorer)?;

    let mut idle_repaints = 0;
    for (view, ..) in View::ALL {
        explorer.app.view = view;
        explorer.settle()?;
        for _ in 0..60 {
            idle_repaints += usize::from(explorer.frame(FRAME.as_secs_f64(), Vec::new())?.1);
        }
    }
    let memory = peak_memory_mb();
    let while_training = lambda_changes_while_training(explorer)?;

    Ok(json!({
        "first_caption_ms": milliseconds(first_caption),
        "lambda_change_ms": percentiles(lambda),
        "lambda_change_while_training_ms": percentiles(while_training),
        "idle_repaints": idle_repaints,
        "peak_memory_mb": memory,
        "scroll_frame_ms": percentiles(scrolling()?),
    }))
}

/// From a move of the slider until the interface holds the new trace, over the bundled photos.
pub(super) fn lambda_changes(explorer: &mut Headless) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for image in 0..explorer.app.workspace.opened.data().map_or(0, |data| data.image_count) {
        explorer.app.workspace.list.image = Some(image);
        explorer.app.workspace.search.settings.lambda = None;
        explorer.settle()?;
        for lambda in [0.0, 0.05, 0.2, 0.3, 0.5, 1.0] {
            // Long enough for a training job to be back at full speed.
            std::thread::sleep(FRAME);
            times.push(time_lambda(explorer, lambda)?);
        }
    }
    Ok(times)
}

pub(super) fn time_lambda(explorer: &mut Headless, lambda: f32) -> Result<Duration> {
    let (workspace, begun) = (&mut explorer.app.workspace, Instant::now());
    workspace.search.settings.lambda = Some(lambda);
    loop {
        match workspace.decoding().decoded() {
            Ok(decoded) if decoded.trace.lambda == lambda => return Ok(begun.elapsed()),
            Err(NoAnswer::Failed(error)) => return Err(error),
            _ => {}
        }
        workspace.engine.send_queries();
        std::thread::sleep(Duration::from_micros(200));
        workspace.receive(&explorer.context);
    }
}

/// The same beside a job that trains the bundled recipe on the bundled photos, on all threads.
fn lambda_changes_while_training(mut explorer: Headless) -> Result<Vec<Duration>> {
    let run = tempfile::tempdir()?;
    let changes = ["epochs=100000", "validate-every=1000"].map(String::from).into();
    let request = RunRequest {
        recipe: "cbtrans".into(),
        changes,
        from: Some("cbtrans".into()),
        ..RunRequest::default()
    };
    explorer.app.view = View::Flows;
    explorer.app.workspace.runs.command(
        &explorer.app.workspace.engine,
        RunCommand::Start(run.path().to_owned(), request.config()?.into()),
    );
    explorer.run_until(|app| {
        app.workspace
            .runs
            .selected()
            .is_some_and(|run| run.log.step() > 0 || run.failure().is_some())
    })?;
    explorer
        .app
        .workspace
        .runs
        .selected()
        .and_then(|run| run.failure())
        .cloned()
        .map_or(Ok(()), Err)?;
    let times = lambda_changes(&mut explorer);
    // The job saves into the folder as the explorer closes.
    drop(explorer);
    times
}

/// Frames at 60 Hz while the gallery scrolls a row every three, with thumbnails and captions arriving.
fn scrolling() -> Result<Vec<Duration>> {
    let folder = tempfile::tempdir()?;
    write_large_gallery(folder.path())?;
    let data = Some(DataSource::Paths(DataPaths::at(folder.path())));
    let mut explorer =
        Headless::new(Launch { data, ..Launch::default() }, Engine::Local(Box::default()), None);
    explorer.settle()?;
    let scroll = |_| {
        let wheel = Event::MouseWheel {
            unit: MouseWheelUnit::Point,
            delta: vec2(0.0, -110.0),
            phase: TouchPhase::Move,
            source: egui::MouseWheelSource::Trackpad,
            modifiers: Default::default(),
        };
        let (time, _) = explorer
            .frame(FRAME.as_secs_f64(), vec![Event::PointerMoved(pos2(700.0, 500.0)), wheel])?;
        std::thread::sleep(FRAME.saturating_sub(time));
        Ok(time)
    };
    (0..300).map(scroll).collect()
}

/// The bundled images over and over, as links, each with its first region.
pub(super) fn write_large_gallery(folder: &Path) -> Result<()> {
    let bundled = Dataset::bundled()?;
    let (mut pack, mut annotations) = (Writer::new(tempfile::tempfile()?, false), Vec::new());
    let photo = |index: usize| folder.join(format!("{index:012}.jpg"));
    for index in 0..GALLERY_IMAGES {
        let original = index % bundled.len();
        if index == original {
            bundled.photo(index)?.save(photo(index)).map_err(std::io::Error::other)?;
        } else {
            fs::hard_link(photo(original), photo(index))?;
        }
        let Regions { features, width, places } = bundled.regions(original)?;
        pack.add(
            &ImageId::Number(index as u64),
            &Regions { features: features[..width].to_vec(), width, places: places[..1].to_vec() },
        )?;
        let texts = bundled.catalog().images[original].texts();
        annotations.extend(
            texts
                .into_iter()
                .map(|caption| json!({ "image_id": index, "caption": caption }).to_string()),
        );
    }
    fs::write(
        folder.join("captions.json"),
        format!(r#"{{"annotations": [{}]}}"#, annotations.join(",")),
    )?;
    pack.finish(
        &mut BufWriter::new(fs::File::create(folder.join("regions.safetensors"))?),
        bundled.extractor(),
    )
}

/// The most resident memory so far, where the system says.
fn peak_memory_mb() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .trim_end_matches("kB")
        .trim()
        .parse()
        .ok()?;
    Some(kibibytes * 1024 / 1_000_000)
}

pub(super) fn milliseconds(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e5).round() / 100.0
}

pub(super) fn percentiles(mut times: Vec<Duration>) -> Value {
    times.sort();
    json!({ "median": milliseconds(times[times.len() / 2]), "p95": milliseconds(times[times.len() * 95 / 100]) })
}
