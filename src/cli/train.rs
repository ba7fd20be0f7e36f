//! `boustro train`: starts or resumes a training run, and prints its progress.

use std::{
    cell::OnceCell,
    io::IsTerminal,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use boustro_core::{
    DataPaths, Error, Result,
    devices::Devices,
    formats::listing,
    outputs::check_folder,
    process::{
        signals,
        terminal::{note, quote_path},
    },
    text::counted,
    train::{Event, Hooks, RunRequest, Trainer},
};
use indicatif::{HumanDuration, ProgressBar};

use super::{
    extract::load_extractor,
    get::obtain_model,
    options::{ComputeOptions, DataOptions, Shard, keep_freed_memory},
    output::{progress_bar, warn},
};

/// The time between progress lines, where there is no terminal to draw a bar on.
const LINE_INTERVAL: Duration = Duration::from_secs(30);

/// Train a model, or continue a run.
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file, or a bundled recipe: fine-tune, or the name of a bundled model.
    #[arg(long, value_name = "NAME|FILE", default_value = "cbtrans")]
    recipe: PathBuf,
    /// The folder for the settings, the log and the checkpoints.
    #[arg(long, value_name = "RUN", required_unless_present = "resume")]
    out: Option<PathBuf>,
    /// Start from this model's weights, shape and vocabulary.
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// Continue this run from its last checkpoint. DATA says where its data is, if that has moved.
    #[arg(long, value_name = "RUN", conflicts_with_all = ["recipe", "out", "from", "bundled"])]
    resume: Option<PathBuf>,
    /// Continue the run in --out if it is there, and start it if not: for a job that is requeued.
    #[arg(long, conflicts_with = "resume")]
    resume_or_start: bool,
    /// Train on the bundled photos, in place of DATA.
    #[arg(long, conflicts_with_all = ["data", "features", "captions", "images"])]
    bundled: bool,
    /// A folder with the photo extractor's weights, instead of downloading them.
    #[arg(long, value_name = "DIR")]
    extractor: Option<PathBuf>,
    /// Stop after this many steps in all.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Seeds the initial weights, the batches and dropout.
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Steps between checkpoints.
    #[arg(long, value_name = "N")]
    save_every: Option<u64>,
    /// Change a setting of the recipe, such as rate=5e-4.
    #[arg(long = "set", value_name = "KEY=VALUE")]
    changes: Vec<String>,
    /// Make a folder of runs, one for each value. Repeat the flag for all combinations, and the
    /// command to finish what is left.
    #[arg(long, value_name = "KEY=V1,V2", conflicts_with = "resume")]
    grid: Vec<String>,
    /// Only every Nth run of the grid, starting at I, counted from 0.
    #[arg(long, value_name = "I/N", requires = "grid")]
    shard: Option<Shard>,
    #[command(flatten)]
    paths: DataOptions,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub fn run(args: Args) -> Result<()> {
    let devices = args.compute.apply()?;
    keep_freed_memory();
    if let Some(folder) = &args.resume {
        let (moved, changes) = (args.paths.paths(), args.changes());
        let resume = |hooks: Hooks<'_>| Trainer::resume_on(folder, moved, changes, hooks);
        return train(args.open(devices, resume)?, folder);
    }
    args.from.as_deref().map(obtain_model).transpose()?;
    let request = args.request()?;
    if !args.grid.is_empty() {
        return train_grid(&args, &request, devices);
    }
    let trainer = args.open(devices, |hooks| match args.resume_or_start {
        true => Trainer::resume_or_start(request.clone(), hooks),
        false => Trainer::start(request.config()?, &request.out, hooks),
    })?;
    train(trainer, &request.out)
}

/// Starts or continues each run of this shard in turn. One that fails does not stop the others.
fn train_grid(args: &Args, grid: &RunRequest, devices: &Devices) -> Result<()> {
    let runs = grid.runs()?;
    check_folder(&grid.out)?;
    runs.iter().try_for_each(|(request, _)| request.check_restart())?;
    let (count, mut failed) = (runs.len(), Vec::new());
    let is_ours = |(at, _): &(usize, _)| args.shard.is_none_or(|shard| shard.contains(*at));
    for (at, (request, _)) in runs.into_iter().enumerate().filter(is_ours) {
        let folder = request.out.clone();
        note!("Run {} of {count}: {}", at + 1, folder.display());
        let trainer = args.open(devices, |hooks| Trainer::resume_or_start(request, hooks));
        let outcome = trainer.and_then(|trainer| train(trainer, &folder));
        if signals::is_stop_requested() {
            let cause = format!("stopped and saved in run {} of {count}", at + 1);
            return Err(Error::new(cause, "Repeat the command to continue"));
        }
        if let Err(error) = outcome {
            super::output::report(&error);
            failed.push(folder.display().to_string());
        }
    }
    if let Some(cause) = listing("these runs failed", failed) {
        return Err(Error::new(cause, "Remove the causes above, and repeat the command"));
    }
    note!("Compare the runs with `boustro runs {}`", quote_path(&grid.out));
    Ok(())
}

fn train(mut trainer: Trainer, folder: &Path) -> Result<()> {
    if !trainer.device().is_cpu() {
        note!("Training on {}.", trainer.device().name());
    }
    note!("{}", trainer.summary());
    trainer.warnings().iter().for_each(warn);
    if trainer.step() >= trainer.last_step() {
        note!("The run is complete at step {}. To go on, add --steps.", trainer.step());
        return Ok(());
    }
    // Until here there was nothing to save, so a signal could simply end the process.
    signals::catch();

    let (mut progress, run) = (Progress::new(&trainer), quote_path(folder));
    while trainer.step() < trainer.last_step() {
        if signals::is_stop_requested() {
            trainer.save()?;
            progress.bar.abandon();
            let cause = format!("stopped and saved at step {}", trainer.step());
            let remedy = format!("Run `boustro train --resume {run}` to continue");
            return Err(Error::new(cause, remedy));
        }
        trainer.advance()?.iter().for_each(|event| progress.show(event));
    }
    progress.bar.finish_and_clear();
    if trainer.start_is_best() {
        warn(format!(
            "no checkpoint beat the starting model on the val split, so --model {run} has the starting weights; the trained ones are in its last.safetensors"
        ));
    }
    let steps = counted(trainer.step() as usize, "step");
    note!("Trained for {steps}. Use the model with --model {run}");
    Ok(())
}

/// Shows a run's events: as a bar on a terminal, and as plain lines in a log file.
struct Progress {
    bar: ProgressBar,
    last_step: u64,
    /// When and after which step this process began to train. It is set by the first step, whose
    /// own time leaves out what comes only once, such as imprinting new words.
    started: Option<(Instant, u64)>,
    /// When the next plain line is due. `None` on a terminal.
    next_line: Option<Instant>,
}

impl Progress {
    fn new(trainer: &Trainer) -> Self {
        let last_step = trainer.last_step();
        let bar = progress_bar(last_step as usize, "steps").with_position(trainer.step());
        let next_line = (!std::io::stderr().is_terminal()).then(Instant::now);
        Self { bar, last_step, started: None, next_line }
    }

    fn show(&mut self, event: &Event) {
        match *event {
            Event::Step { step, loss, reward, seconds, .. } => {
                let measure =
                    reward.map_or(format!("loss {loss:.3}"), |it| format!("reward {it:.3}"));
                self.bar.set_position(step);
                let (start, first_step) = *self.started.get_or_insert_with(|| {
                    self.bar.reset_eta();
                    (Instant::now() - Duration::from_secs_f32(seconds), step - 1)
                });
                if self.next_line.is_some_and(|due| due <= Instant::now()) {
                    let ratio = (self.last_step - step) as f64 / (step - first_step) as f64;
                    let left = Duration::try_from_secs_f64(start.elapsed().as_secs_f64() * ratio);
                    let left = HumanDuration(left.unwrap_or(Duration::from_secs(u32::MAX.into())));
                    note!("step {step} of {}: {measure}, about {left} left", self.last_step);
                    self.next_line = Some(Instant::now() + LINE_INTERVAL);
                }
                self.bar.set_message(measure);
            }
            Event::Validation { step, cider, bleu_4, is_best, .. } => {
                let (cider, bleu) = (100.0 * cider, 100.0 * bleu_4);
                let best = if is_best { " (best)" } else { "" };
                self.bar
                    .suspend(|| note!("step {step}: val CIDEr {cider:.1}, BLEU-4 {bleu:.1}{best}"));
            }
            Event::Start { .. } | Event::Saved { .. } | Event::Failed { .. } => {}
        }
    }
}

impl Args {
    fn changes(&self) -> Vec<String> {
        let flags = [("steps", self.steps), ("seed", self.seed), ("save-every", self.save_every)];
        let flags = flags.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?)));
        flags.chain(self.changes.clone()).collect()
    }

    fn request(&self) -> Result<RunRequest> {
        Ok(RunRequest {
            recipe: self.recipe.clone(),
            changes: self.changes(),
            grid: self.grid.clone(),
            from: self.from.clone(),
            data: if self.bundled { DataPaths::default() } else { self.paths.required()? },
            out: self.out.clone().expect("clap requires it without --resume"),
        })
    }

    /// Gives `prepare` the devices and the extractor, with a bar for the photos that it extracts.
    fn open(
        &self,
        devices: &Devices,
        prepare: impl FnOnce(Hooks<'_>) -> Result<Trainer>,
    ) -> Result<Trainer> {
        let bar = OnceCell::new();
        let trainer = prepare(Hooks {
            devices: devices.clone(),
            load_extractor: &|kind| load_extractor(kind, self.extractor.as_deref()),
            on_photo: &|done, total| {
                bar.get_or_init(|| progress_bar(total, "photos")).set_position(done as u64)
            },
            is_wanted: &|| !signals::is_stop_requested(),
        });
        if let Some(bar) = bar.get() {
            bar.finish_and_clear();
        }
        trainer
    }
}
