//! The list of runs, and what can be done with the selected one.

use boustro_core::{
    DataPaths,
    checkpoint::{BEST, LAST},
};
use boustro_engine::{DataSource, Open, RunCommand, RunState};
use egui::{Button, Label, ProgressBar, RichText, TextEdit, Ui};

use super::lines::lines;
use crate::{
    state::{Action, Browsing, Connection, Purpose, Run, Runs, Subject, View},
    theme::{Palette, strong},
    widgets::{
        error_text, explained_button, from_right, grouped, named, page, percent, sentence,
        shortened, soft, title,
    },
};

pub fn runs(ui: &mut Ui, engine: &Connection, runs: &mut Runs, actions: &mut Vec<Action>) {
    ui.horizontal(|ui| {
        title(
            ui,
            "RUNS",
            "Jobs run one at a time. Tick a run to lay its curves over the selected one's.",
        );
        from_right(ui, |ui| {
            if engine.capabilities.can_train && ui.small_button("Watch a run…").clicked() {
                actions.push(Action::Choose(Subject::Run));
            }
            let table = ui.add(Button::new("Table").small().selected(runs.shows_table));
            runs.shows_table ^= table
                .on_hover_text("All runs' settings and scores, in place of the curves")
                .clicked();
        });
    });
    let selected = runs.selected().map(|run| run.folder.clone());
    if runs.all.is_empty() {
        ui.label(soft(ui, "None yet. Start one, or watch one that is training in a terminal."));
    }
    let colours: Vec<_> = lines(Palette::of(ui), runs)
        .iter()
        .flat_map(|line| line.runs.iter().map(|run| (run.folder.clone(), line.colour)))
        .collect();
    let names: Vec<_> = runs.all.iter().map(|run| runs.distinct_name(run)).collect();
    page::scroll_vertically(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 2.0;
        for (run, name) in runs.all.iter_mut().zip(names).rev() {
            ui.horizontal(|ui| {
                named(ui.checkbox(&mut run.is_overlaid, ""), &format!("Overlay {name}"))
                    .on_hover_text("Overlay its curves");
                let is_selected = selected.as_ref() == Some(&run.folder);
                let name = RichText::new(shortened(&name, 28)).font(strong(13.0));
                let name = match colours.iter().find(|(folder, _)| *folder == run.folder) {
                    Some(&(_, colour)) if !is_selected => name.color(colour),
                    _ => name,
                };
                if ui
                    .selectable_label(is_selected, name)
                    .on_hover_text(run.folder.display().to_string())
                    .clicked()
                {
                    runs.chosen = Some(run.folder.clone());
                }
                let colour = if run.failure().is_some() {
                    Palette::of(ui).danger
                } else {
                    Palette::of(ui).soft
                };
                from_right(ui, |ui| {
                    ui.add_space(8.0);
                    ui.add(
                        Label::new(RichText::new(run.state()).size(12.5).color(colour)).truncate(),
                    )
                });
            });
        }
    });
}

/// `changes` are `KEY=VALUE` words for resuming, as typed.
pub fn selected(ui: &mut Ui, browsing: &mut Browsing, runs: &mut Runs, changes: &mut String) {
    let Some(run) = runs.selected() else {
        title(ui, "PROGRESS", "The selected run.");
        ui.label(soft(ui, "Start fine-tunes the open model on the open photos. You can go on exploring: training waits while the explorer works."));
        return;
    };
    let (mut command, mut open) = (None, None);
    page::scroll_vertically(ui, |ui| {
        if let Some(error) = run.failure() {
            ui.scope(|ui| {
                ui.visuals_mut().override_text_color = Some(Palette::of(ui).danger);
                error_text(ui, error);
            });
        }
        ui.add(Label::new(facts(run)).truncate()).on_hover_text("The speed is that of the last 30 steps. The time left leaves out validating and saving.");
        ui.add(
            ProgressBar::new(run.log.share_done()).desired_height(6.0).fill(Palette::of(ui).accent),
        );
        if browsing.engine.capabilities.can_train {
            command = ui.horizontal_wrapped(|ui| controls(ui, run, changes)).inner;
        }
        ui.horizontal_wrapped(|ui| open = checkpoints(ui, run));
        if let Some(RunState::Running { summary, .. }) = &run.job {
            ui.label(soft(ui, summary).size(12.0));
        }
        for warning in run.warnings() {
            ui.label(RichText::new(sentence(&warning)).size(12.0).color(Palette::of(ui).caution));
        }
    });
    if let Some(command) = command {
        runs.command(browsing.engine, command);
    }
    if let Some(mut open) = open {
        if open.model.is_none() {
            // The comparison is on the run's own data, which may not be the open one.
            let data =
                runs.selected().and_then(|run| run.config.as_ref()).map(|config| &config.data);
            let other =
                data.filter(|paths| browsing.opened.data().is_none_or(|open| !open.is_at(paths)));
            open.data = other.map(|paths| match *paths == DataPaths::default() {
                true => DataSource::Bundled,
                false => DataSource::Paths(paths.clone()),
            });
            browsing.actions.push(Action::Open(open.into(), Purpose::CompareOnVal));
        } else {
            browsing.actions.extend([Action::Show(View::Flows), Action::open(open)]);
        }
    }
}

fn facts(run: &Run) -> String {
    let mut facts = vec![match run.log.last_step {
        Some(last) => {
            format!("Step {} of {}", grouped(run.log.step() as usize), grouped(last as usize))
        }
        None => "Not begun".to_owned(),
    }];
    if let Some((speed, seconds)) = run.log.pace().filter(|_| run.is_training()) {
        let left = match seconds.round() as u64 {
            seconds @ ..90 => format!("{seconds} s"),
            seconds @ ..5400 => format!("{} min", (seconds + 30) / 60),
            seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        };
        facts.extend([format!("{left} left"), format!("{speed:.0} images/s")]);
    }
    if let Some(RunState::Running { device, .. }) = &run.job {
        facts.push(device.clone());
    }
    facts.extend(run.config.iter().map(|config| config.name.clone()));
    facts.join("  ·  ")
}

fn controls(ui: &mut Ui, run: &Run, changes: &mut String) -> Option<RunCommand> {
    let (folder, is_paused) = (|| run.folder.clone(), run.job == Some(RunState::Paused));
    let is_at_rest = !run.is_ours() && !run.has_writer;
    let can_resume = is_paused || (is_at_rest && run.is_on_disk);
    let typed: Vec<_> = changes.split_whitespace().map(String::from).collect();
    let (first, is_enabled, help) = match can_resume {
        true => (
            ("Resume", RunCommand::Resume(folder(), typed.clone())),
            !run.log.is_complete() || !typed.is_empty(),
            "Goes on from the last checkpoint",
        ),
        false => (
            ("Pause", RunCommand::Pause(folder())),
            matches!(run.job, Some(RunState::Running { .. })),
            "Saves, and holds up the queue",
        ),
    };
    let buttons = [
        (first, is_enabled, help),
        (
            ("Stop", RunCommand::Stop(folder())),
            run.is_ours() && run.job != Some(RunState::Saving),
            "Saves, and lets the next job begin",
        ),
        (
            ("Remove", RunCommand::Forget(folder())),
            !run.is_ours(),
            "Takes it off this list. Its files stay.",
        ),
    ];
    let mut command = None;
    for ((name, own_command), is_enabled, help) in buttons {
        if ui.add_enabled(is_enabled, Button::new(name)).on_hover_text(help).clicked() {
            command = Some(own_command);
        }
    }
    if can_resume {
        let field = TextEdit::singleline(changes)
            .hint_text("epochs=60 rate=1e-4")
            .desired_width(160.0)
            .margin(4);
        named(ui.add(field), "Changes on resuming").on_hover_text("Settings to change on resuming");
    }
    command.inspect(|_| changes.clear())
}

fn checkpoints(ui: &mut Ui, run: &Run) -> Option<Open> {
    let (last, mut open) = (run.file(LAST), None);
    let saved = run.log.saved?;
    let loads = [(format!("Load step {}", grouped(saved as usize)), last.clone())].into_iter();
    for (name, file) in
        loads.chain(run.log.best.map(|step| {
            (format!("Load the best, step {}", grouped(step as usize)), run.file(BEST))
        }))
    {
        if explained_button(ui, &name, "Opens it as the explorer's model") {
            open = Some(Open { model: Some(file), ..Open::default() });
        }
    }
    if let Some(start) = run.starting_model()
        && explained_button(
            ui,
            "Compare with the start",
            "Before and after, on the held-out photos. After is the best checkpoint, or the last if none were held out.",
        )
    {
        let trained = if run.log.best.is_some() { run.file(BEST) } else { last };
        open = Some(Open { added_models: vec![start.clone(), trained], ..Open::default() });
    }
    open
}

/// For the top bar, while another view is shown.
pub fn status(ui: &mut Ui, runs: &Runs, actions: &mut Vec<Action>) {
    let of_this_window = runs.all.iter().rev().filter(|run| run.job.is_some());
    let training = of_this_window
        .clone()
        .find(|run| run.is_training())
        .map(|run| soft(ui, format!("Training {}", percent(run.log.share_done()))));
    let failed = of_this_window
        .take(1)
        .find(|run| run.failure().is_some())
        .map(|_| RichText::new("Training failed").color(Palette::of(ui).danger));
    if training.or(failed).is_some_and(|text| ui.add(Button::new(text).frame(false)).clicked()) {
        actions.push(Action::Show(View::Train));
    }
}
