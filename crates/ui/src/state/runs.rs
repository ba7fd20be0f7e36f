//! The runs that the window knows of, as the engine has reported them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use boustro_core::{
    Error, ImageId,
    checkpoint::LAST,
    train::{Log, LogUpdate, RunComparison, RunConfig, RunSummary},
};
use boustro_engine::{
    NoAnswer, Opened, Request, RunCommand, RunEvent, RunState,
    queries::{CheckpointCaptions, ListRuns, ModelText},
};

use super::{Connection, ImageList};

/// Each checkpoint captions the open image and this many others.
const OTHER_IMAGES: usize = 23;

/// A folder of up to this many runs opens with all their curves. Its seeds share a line.
const OVERLAID_UNASKED: usize = 40;

#[derive(Default)]
pub struct Run {
    pub folder: PathBuf,
    pub config: Option<Box<RunConfig>>,
    /// Whether its folder has been seen. That of a new run appears once its data has been checked.
    pub is_on_disk: bool,
    /// `None` unless the engine has had it as a job.
    pub job: Option<RunState>,
    pub has_writer: bool,
    pub log: Log,
    unreadable: Option<Error>,
    /// By step.
    pub captions: BTreeMap<u64, BTreeMap<ImageId, ModelText>>,
    /// Why the last attempt gave none.
    pub caption_error: Option<Error>,
    pub is_overlaid: bool,
}

impl Run {
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or(self.folder.as_os_str()).to_string_lossy().into_owned()
    }

    /// One of its files. The separator is `/`, which suits a server of any system.
    pub fn file(&self, name: &str) -> PathBuf {
        let mut path = self.folder.clone().into_os_string();
        path.extend(["/".as_ref(), std::ffi::OsStr::new(name)]);
        path.into()
    }

    /// Whether the engine's queue has it.
    pub fn is_ours(&self) -> bool {
        !matches!(self.job, None | Some(RunState::Ended(_)))
    }

    pub fn is_training(&self) -> bool {
        matches!(self.job, Some(RunState::Running { .. })) || (!self.is_ours() && self.has_writer)
    }

    pub fn failure(&self) -> Option<&Error> {
        match &self.job {
            _ if self.is_ours() || self.is_training() => None,
            Some(RunState::Ended(Some(error))) => Some(error),
            _ => self.unreadable.as_ref().or(self.log.failure.as_ref()),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut all = match &self.job {
            Some(RunState::Running { warnings, .. }) => warnings.clone(),
            _ => Vec::new(),
        };
        if self.log.damaged_lines > 0 {
            all.push(format!(
                "the curves leave out {} of the lines in events.jsonl, which are damaged",
                self.log.damaged_lines
            ));
        }
        all
    }

    pub fn state(&self) -> String {
        match &self.job {
            Some(RunState::Queued) => "Queued",
            Some(RunState::Checking) => "Checking the data",
            Some(RunState::Extracting { done, total }) => {
                return format!("Extracting {done} of {total}");
            }
            Some(RunState::Running { .. }) => "Training",
            Some(RunState::Saving) => "Saving",
            Some(RunState::Paused) => "Paused",
            Some(RunState::Ended(Some(_))) if !self.has_writer => "Failed",
            None if self.has_writer => "Training elsewhere",
            _ if self.log.is_complete() => "Finished",
            _ if self.has_writer => "Training elsewhere",
            _ if self.failure().is_some() => "Failed",
            _ => "Stopped",
        }
        .to_owned()
    }

    pub fn starting_model(&self) -> Option<&PathBuf> {
        self.config.as_ref()?.from.as_ref()
    }

    /// The step and file of the newest checkpoint, or else of the starting model, if that has yet to
    /// caption `image`. Without an `image`: if it has captioned nothing.
    fn uncaptioned_checkpoint(&self, image: Option<&ImageId>) -> Option<(u64, PathBuf)> {
        let lacks = |known: Option<&BTreeMap<_, _>>| {
            known.is_none_or(|known| image.is_some_and(|image| !known.contains_key(image)))
        };
        let start = self
            .starting_model()
            .filter(|_| lacks(self.captions.get(&0)))
            .map(|model| (0, model.clone()));
        let newest = self
            .log
            .saved
            .filter(|&step| lacks(self.captions.range(step..).next_back().map(|(_, known)| known)));
        newest.map(|step| (step, self.file(LAST))).or(start)
    }
}

#[derive(Default)]
pub struct Runs {
    /// Oldest first.
    pub all: Vec<Run>,
    pub chosen: Option<PathBuf>,
    /// Whether the table of all runs takes the place of the curves.
    pub shows_table: bool,
    /// The folders whose runs are yet to be listed.
    sought: Vec<ListRuns>,
    sought_count: u64,
}

impl Runs {
    /// Sends a command about a run, and lists that run if it is new.
    pub fn command(&mut self, engine: &Connection, command: RunCommand) {
        self.prepare_for(&command);
        engine.send(Request::Run(command));
    }

    /// Lists a run, or all the runs in a folder. A run goes by its absolute path, which this
    /// computer cannot tell for a server's run.
    pub fn watch(&mut self, engine: &Connection, folder: &Path) {
        let absolute = std::path::absolute(folder).ok().filter(|_| !engine.is_remote());
        let folder = absolute.unwrap_or_else(|| folder.to_owned());
        self.sought_count += 1;
        self.sought.push(ListRuns { folder, revision: self.sought_count });
    }

    /// Asks a server's new session about the listed runs. It reports its jobs by itself, but one that
    /// has restarted may not know all the runs.
    pub(super) fn watch_again(&mut self, engine: &Connection) {
        for run in &mut self.all {
            run.job = None;
            if run.is_on_disk && engine.capabilities.can_train {
                engine.send(Request::Run(RunCommand::Watch(run.folder.clone())));
            }
        }
    }

    /// A run's name, with that of its folder where another run has the same.
    pub fn distinct_name(&self, run: &Run) -> String {
        let namesakes =
            self.all.iter().filter(|it| it.folder.file_name() == run.folder.file_name());
        match run.folder.parent().and_then(Path::file_name).filter(|_| namesakes.count() > 1) {
            Some(parent) => format!("{}/{}", parent.display(), run.name()),
            None => run.name(),
        }
    }

    pub fn comparison(&self) -> RunComparison {
        self.comparison_of(self.all.iter())
    }

    /// Leaves out the runs whose settings are not known.
    pub fn comparison_of<'a>(&self, runs: impl Iterator<Item = &'a Run>) -> RunComparison {
        let summary = |run: &Run| {
            Some(RunSummary::new(
                self.distinct_name(run),
                run.config.as_ref()?,
                &run.log,
                run.state(),
            ))
        };
        RunComparison::new(runs.filter_map(summary).collect())
    }

    fn find(&mut self, folder: &Path) -> Option<&mut Run> {
        self.all.iter_mut().find(|run| run.folder == folder)
    }

    /// The chosen run, or else the newest.
    pub fn selected(&self) -> Option<&Run> {
        self.all.iter().find(|run| Some(&run.folder) == self.chosen.as_ref()).or(self.all.last())
    }

    /// Those that the settings can keep: JSON cannot hold a path that is not Unicode.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.all
            .iter()
            .map(|run| run.folder.clone())
            .filter(|folder| folder.to_str().is_some())
            .collect()
    }

    /// The folders of the runs in this window's queue.
    pub fn queued(&self) -> Vec<PathBuf> {
        self.all.iter().filter(|run| run.is_ours()).map(|run| run.folder.clone()).collect()
    }

    /// Lists or unlists the run that a command is about, before the engine reports on it.
    fn prepare_for(&mut self, command: &RunCommand) {
        let (folder, config) = match command {
            RunCommand::Start(folder, config) => (folder, Some(config.clone())),
            RunCommand::Watch(folder) => (folder, None),
            RunCommand::Forget(folder) => return self.all.retain(|run| run.folder != *folder),
            _ => return,
        };
        if config.is_some() || self.find(folder).is_none() {
            self.all.retain(|run| run.folder != *folder);
            self.all.push(Run { folder: folder.clone(), config, ..Run::default() });
        }
        self.chosen = Some(folder.clone());
    }

    pub fn handle(&mut self, folder: &Path, event: RunEvent) {
        if matches!(event, RunEvent::Listed) && self.find(folder).is_none() {
            self.all.push(Run { folder: folder.to_owned(), ..Run::default() });
        }
        let Some(run) = self.find(folder) else { return };
        match event {
            RunEvent::Listed => {}
            RunEvent::Unlisted => self.all.retain(|run| run.folder != folder),
            // A job's own lock may still be in the last reading of its log.
            RunEvent::State(state) => {
                if matches!(run.job, Some(RunState::Running { .. } | RunState::Saving)) {
                    run.has_writer = false;
                }
                run.job = Some(state);
                // A client that has just come is shown the job in progress.
                if run.is_ours() {
                    self.chosen.get_or_insert_with(|| folder.to_owned());
                }
            }
            RunEvent::Config(config) => {
                run.is_on_disk = config.is_ok();
                run.unreadable = config.as_ref().err().cloned();
                run.config = config.ok();
            }
            RunEvent::Log(LogUpdate { is_from_start, events, damaged_lines, has_writer }) => {
                if is_from_start {
                    run.log = Log::default();
                }
                for event in events {
                    run.log.add(event);
                }
                run.log.damaged_lines += damaged_lines;
                run.has_writer = has_writer;
                if is_from_start {
                    run.captions.retain(|&step, _| Some(step) <= run.log.saved);
                }
            }
        }
    }

    pub(super) fn watch_sought(&mut self, engine: &mut Connection) {
        while let Some(query) = self.sought.first().cloned() {
            let folders = match engine.ask(query.clone()) {
                Ok(folders) => folders,
                // It is listed as a run, which then says what is wrong with it.
                Err(NoAnswer::Failed(_)) => vec![query.folder],
                Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => return,
            };
            self.sought.remove(0);
            self.shows_table |= folders.len() > 1;
            self.list_together(engine, folders.into_iter().map(RunCommand::Watch).collect());
        }
    }

    /// Sends a command about each of some runs that belong together, and overlays their curves.
    pub fn list_together(&mut self, engine: &Connection, commands: Vec<RunCommand>) {
        let is_overlaid = (2..=OVERLAID_UNASKED).contains(&commands.len());
        let first = commands.first().map(|command| command.folder().to_owned());
        for command in commands {
            let folder = command.folder().to_owned();
            self.command(engine, command);
            if let Some(run) = self.find(&folder) {
                run.is_overlaid |= is_overlaid;
            }
        }
        self.chosen = first;
    }

    /// Collects the captions of the selected run's newest checkpoint. Outside the Train view, that is
    /// done only while the run is in progress, and once for each checkpoint.
    pub(super) fn update_captions(
        &mut self,
        engine: &mut Connection,
        opened: &Opened,
        list: &ImageList,
        is_shown: bool,
    ) {
        let Some(query) = self.checkpoint_query(engine, opened, list, is_shown) else { return };
        let reply = engine.ask(query);
        let folder = self.selected().map(|run| run.folder.clone());
        let Some(run) = folder.and_then(|folder| self.find(&folder)) else {
            return;
        };
        match reply {
            Ok(answer) => {
                run.captions.entry(answer.step).or_default().extend(answer.captions);
                run.caption_error = None;
            }
            Err(NoAnswer::Failed(error)) => run.caption_error = Some(error),
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => {}
        }
    }

    fn checkpoint_query(
        &self,
        engine: &Connection,
        opened: &Opened,
        list: &ImageList,
        is_shown: bool,
    ) -> Option<CheckpointCaptions> {
        let run = self.selected().filter(|run| is_shown || run.job.is_some() || run.has_writer)?;
        let open = list.image?;
        let id = &engine.description(opened.image_at(open)?)?.id;
        let (step, model) = run.uncaptioned_checkpoint(Some(id).filter(|_| is_shown))?;
        let others = list.shown.as_ref()?.iter().copied().filter(|&image| image != open);
        let images = std::iter::once(open).chain(others.take(OTHER_IMAGES)).collect();
        Some(CheckpointCaptions { model, step, data: opened.data_id()?, images })
    }
}
