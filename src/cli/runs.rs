//! `boustro runs`: a table of training runs.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use boustro_core::{
    Error, Result,
    checkpoint::EVENTS,
    formats::table::TableFormat,
    outputs::{Inputs, OutputKind},
    train::{Log, LogReader, RunComparison, RunConfig, RunSummary, runs_in, saved_data_digest},
};
use serde_json::{Value, json};

use super::output::{emit, warn};

/// List runs, with the settings that differ, their best val scores, and the mean over seeds.
#[derive(clap::Args)]
pub struct Args {
    /// Runs, or folders of runs.
    #[arg(value_name = "FOLDER", required = true)]
    folders: Vec<PathBuf>,
    /// Print JSON, on pycocoevalcap's scale: a list with one object for each run.
    #[arg(long)]
    json: bool,
    /// Write the table to a .csv, .md or .tex file.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(Args { folders, json, out }: Args) -> Result<()> {
    let format = out.as_deref().filter(|_| !json).map(TableFormat::of_path).transpose()?;
    out.iter().try_for_each(|out| Inputs::default().check_file(out, OutputKind::Runs))?;
    let (mut runs, mut summaries, mut faults) = (Vec::<PathBuf>::new(), Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    for folder in &folders {
        for run in runs_in(folder)? {
            if !seen.insert(run.canonicalize().unwrap_or_else(|_| run.clone())) {
                continue;
            }
            let inside =
                run.strip_prefix(folder).ok().filter(|_| folders.len() == 1 && run != *folder);
            match summary(&run, inside.unwrap_or(&run)) {
                Ok(summary) => {
                    summaries.push(summary);
                    runs.push(run);
                }
                Err(error) => faults.push(error),
            }
        }
    }
    if runs.is_empty() {
        return Err(faults.remove(0));
    }
    faults.iter().for_each(warn);
    let comparison = RunComparison::new(summaries);
    let text = match format {
        Some(format) => comparison.write(format).trim_end().to_owned(),
        None if json => {
            let objects = comparison.runs.iter().zip(&runs).map(|(summary, folder)| {
                let mut object = json!(summary);
                object["folder"] = folder.display().to_string().into();
                object
            });
            objects.collect::<Value>().to_string()
        }
        None => {
            let tables = [comparison.by_run()].into_iter().chain(comparison.over_seeds());
            Vec::from_iter(tables.map(|table| table.aligned())).join("\n\n")
        }
    };
    emit(out.as_deref(), text)
}

fn summary(run: &Path, name: &Path) -> Result<RunSummary> {
    let (config, mut log, mut state) = (RunConfig::read(run)?, Log::default(), "Stopped");
    if run.join(EVENTS).exists() {
        let update = LogReader::default().read(run)?;
        if update.damaged_lines > 0 {
            let cause =
                format!("{} of its lines are damaged, and are left out", update.damaged_lines);
            warn(Error::new(cause, "Restore it, if the scores matter").in_file(run.join(EVENTS)));
        }
        update.events.into_iter().for_each(|event| log.add(event));
        state = match &log {
            _ if log.is_complete() => "Finished",
            _ if update.has_writer => "Training",
            Log { failure: Some(_), .. } => "Failed",
            _ => "Stopped",
        };
    }
    log.data = log.data.take().or_else(|| saved_data_digest(run));
    Ok(RunSummary::new(name.display().to_string(), &config, &log, state.to_owned()))
}
