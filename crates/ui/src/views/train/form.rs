//! The form for a new run. What it starts and the command that it shows come from one [`RunRequest`].

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use boustro_core::{
    DataPaths, Error, Result,
    checkpoint::bundled_names,
    train::{Recipe, RunConfig, RunRequest},
};
use boustro_engine::{
    ModelInfo, NoAnswer, Opened, RunCommand,
    queries::{CheckRun, PlanRun, ReadRecipe, RecipeInfo},
};
use egui::{Button, CollapsingHeader, Label, RichText, ScrollArea, TextEdit, Ui};

use super::glossary::{FROM, MAIN, SETTINGS, Setting};
use crate::{
    state::{Connection, Runs},
    theme::{Palette, strong},
    widgets::{
        counted, error_text, from_right, grouped,
        model_choice::cost_of,
        named, page,
        path_field::{PathField, Pick},
        picker, sentence, soft, title,
    },
};

const FIELD_WIDTH: f32 = 132.0;
/// Of the list of new words and of the command, which scroll.
const NOTE_HEIGHT: f32 = 44.0;

#[derive(Clone, Copy, PartialEq, Default)]
enum Data {
    #[default]
    Open,
    Bundled,
    Other,
}

#[derive(Clone, PartialEq, Default)]
enum Start {
    /// The open model for a recipe that fine-tunes, and otherwise what the recipe says.
    #[default]
    Usual,
    Scratch,
    Model(PathBuf),
    Other,
}

/// Which recipe the form starts from.
#[derive(Clone, Copy, PartialEq)]
enum RecipeChoice {
    Bundled(&'static str),
    File,
}

impl Default for RecipeChoice {
    fn default() -> Self {
        Recipe::bundled_names().next().map_or(Self::File, Self::Bundled)
    }
}

#[derive(Default)]
pub struct Form {
    recipe: RecipeChoice,
    recipe_file: PathField,
    /// The recipe that the engine last read.
    read: Option<(PathBuf, Arc<RecipeInfo>)>,
    /// Rises when the disk may have changed: when the form or the window comes back into view.
    revision: u64,
    /// The last frame in which the form was shown in a window that had the focus.
    last_seen: u64,
    /// By key, as typed.
    edits: BTreeMap<&'static str, String>,
    /// `KEY=V1,V2` words, as typed.
    grid: String,
    data: Data,
    data_path: PathField,
    start: Start,
    /// The starting model that was picked in this frame. It may have to be downloaded.
    pub just_picked: Option<PathBuf>,
    start_path: PathField,
    out: PathField,
    /// Where it proposes to put new runs.
    pub runs_folder: PathBuf,
    /// What `out` was last filled in with. It follows the recipe until the user types another.
    proposal: String,
}

impl Form {
    fn recipe_source(&self) -> Option<PathBuf> {
        match self.recipe {
            RecipeChoice::Bundled(name) => Some(name.into()),
            RecipeChoice::File => self.recipe_file.path(),
        }
    }

    /// The recipe's own value for a setting.
    fn usual(&self, key: &str) -> Option<&String> {
        self.read.as_ref()?.1.settings.get(key)
    }

    /// A setting's value as it is typed, or else the recipe's.
    fn value(&self, key: &str) -> &str {
        self.edits.get(key).or(self.usual(key)).map_or("", String::as_str)
    }

    /// A section that the run would not read is left out, unless the user has changed it.
    fn shows_section(&self, section: &str) -> bool {
        let calibrates = self.value("model.family") == "futurecap"
            || self.value("calibration.share").parse() != Ok(0.0);
        let stage = self.value("run.stage");
        let is_read = match section {
            "self-critical" => {
                stage == section || (calibrates && self.value("calibration.anneal-to") == "reward")
            }
            "tandem" => stage == section,
            "calibration" => calibrates,
            _ => true,
        };
        is_read || self.edits.keys().any(|key| key.starts_with(section))
    }

    fn usual_start<'a>(&self, opened: &'a Opened) -> Option<&'a ModelInfo> {
        let is_fine_tuning = self.recipe == RecipeChoice::Bundled("fine-tune");
        opened.model.as_ref().filter(|_| is_fine_tuning)
    }

    fn start_source(&self, opened: &Opened) -> Option<PathBuf> {
        match &self.start {
            Start::Model(source) => Some(source.clone()),
            Start::Other => self.start_path.path(),
            Start::Usual => self.usual_start(opened).map(|model| model.path.clone()),
            Start::Scratch => None,
        }
    }

    /// What the run would do. Opening another folder could take long, so that is left to the run.
    /// Returns false if the run is known to fail.
    fn show_plan(
        &self,
        ui: &mut Ui,
        engine: &mut Connection,
        opened: &Opened,
        config: RunConfig,
    ) -> bool {
        if self.data == Data::Other {
            ui.label(soft(ui, "Open that data to see here what the run would do."));
            return true;
        }
        let data = opened.data_id().filter(|_| config.data != DataPaths::default());
        let plan = match engine.ask_or_earlier(PlanRun { config, data }, |a, b| a.data == b.data) {
            Ok(plan) => plan,
            Err(NoAnswer::Failed(error)) => {
                ui.label(RichText::new(sentence(error.cause())).color(Palette::of(ui).danger));
                return false;
            }
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => return true,
        };
        let (photos, steps) =
            (counted(plan.training_images, "photo"), counted(plan.steps as usize, "step"));
        let val = grouped(plan.val_images);
        ui.label(format!("Trains on {photos} for {steps}, and validates on {val}."));
        if plan.val_images == 0 {
            ui.label(
                soft(ui, "Hold some out in the gallery, to see whether the model gets better.")
                    .size(12.0),
            );
        }
        if !plan.new_words.is_empty() {
            let words = plan.new_words[..plan.new_words.len().min(300)].join(", ");
            let text = format!("New words to learn ({}): {words}", grouped(plan.new_words.len()));
            let area = ScrollArea::vertical().id_salt("new words");
            let area = area.max_height(NOTE_HEIGHT).min_scrolled_height(NOTE_HEIGHT);
            page::scroll_in_card(ui, area, |ui| _ = ui.label(soft(ui, text).size(12.0)));
        }
        true
    }

    fn request(&self, opened: &Opened) -> Result<RunRequest> {
        let named = |path: Option<PathBuf>, what: &str| {
            path.ok_or_else(|| Error::new(format!("no {what} is named"), "Type or pick its path"))
        };
        let data = match (self.data, opened.data()) {
            (Data::Other, _) => DataPaths {
                data: vec![named(self.data_path.path(), "data")?],
                ..DataPaths::default()
            },
            (Data::Open, Some(open)) => open.paths.clone(),
            _ => DataPaths::default(),
        };
        let edits = self.edits.iter().filter(|(key, text)| self.usual(key) != Some(text));
        let mut changes: Vec<_> =
            edits.map(|(key, text)| format!("{key}={}", text.trim())).collect();
        let from = self.start_source(opened);
        if self.start == Start::Other {
            named(from.clone(), "starting model")?;
        }
        if self.start == Start::Scratch {
            changes.push(format!("{FROM}="));
        }
        let out = named(self.out.path(), "run folder")?;
        let grid = self.grid.replace(", ", ",").split_whitespace().map(String::from).collect();
        Ok(RunRequest {
            recipe: named(self.recipe_source(), "recipe")?,
            changes,
            grid,
            from,
            data,
            out,
        })
    }

    /// Takes the recipe's settings and a free folder from the engine.
    fn read_recipe(&mut self, ui: &Ui, engine: &mut Connection, opened: &Opened, runs: &Runs) {
        let frame = ui.ctx().cumulative_frame_nr();
        if ui.input(|input| input.focused)
            && std::mem::replace(&mut self.last_seen, frame) + 1 < frame
        {
            self.revision += 1;
        }
        let recipe = self.recipe_source();
        if self.read.take_if(|(read, _)| Some(&*read) != recipe.as_ref()).is_some() {
            self.edits.clear();
        }
        let Some(recipe) = recipe else { return };
        let query = ReadRecipe {
            recipe: recipe.clone(),
            from: self.start_source(opened),
            runs_folder: self.runs_folder.clone(),
            queued: runs.queued(),
            revision: self.revision,
        };
        let Ok(info) = engine.ask(query) else { return };
        if self.out.text == self.proposal {
            self.proposal = info.free_folder.display().to_string();
            self.out.text.clone_from(&self.proposal);
        }
        self.read = Some((recipe, info));
    }

    pub fn show(&mut self, ui: &mut Ui, engine: &mut Connection, opened: &Opened, runs: &mut Runs) {
        self.read_recipe(ui, engine, opened, runs);
        let before = self.request(opened);
        title(
            ui,
            "NEW RUN",
            "A recipe sets everything. Change what you like; hover over a name for its meaning.",
        );
        egui::Panel::bottom("start")
            .frame(egui::Frame::NONE)
            .show(ui, |ui| self.footer(ui, engine, opened, runs));
        page::scroll_vertically(ui, |ui| {
            ui.set_width(ui.available_width() - 10.0);
            self.sources(ui, engine, opened);
            for setting in SETTINGS.iter().filter(|setting| MAIN.contains(&setting.key)) {
                self.setting(ui, setting);
            }
            let section = |setting: &Setting| setting.key.split('.').next().unwrap_or_default();
            for settings in SETTINGS.chunk_by(|a, b| section(a) == section(b)) {
                if !self.shows_section(section(&settings[0])) {
                    continue;
                }
                CollapsingHeader::new(soft(ui, section(&settings[0]))).show_unindented(ui, |ui| {
                    for setting in settings.iter().filter(|setting| !MAIN.contains(&setting.key)) {
                        self.setting(ui, setting);
                    }
                });
            }
        });
        // The footer was drawn before the fields.
        if self.request(opened) != before {
            ui.ctx().request_repaint();
        }
    }

    fn sources(&mut self, ui: &mut Ui, engine: &mut Connection, opened: &Opened) {
        let width = ui.available_width() - 84.0;
        let recipes = Recipe::bundled_names()
            .map(|name| (RecipeChoice::Bundled(name), name.to_owned()))
            .chain([(RecipeChoice::File, "A TOML file…".into())]);
        row(
            ui,
            "Recipe:",
            "fine-tune adapts a model to your photos. The others made the bundled or the published models.",
            |ui| picker(ui, "Recipe", width, &mut self.recipe, recipes),
        );
        if self.recipe == RecipeChoice::File {
            self.recipe_file.show(ui, engine, "Recipe file", &[Pick::File]);
        }

        let open = format!("Open: {}", opened.data().map_or("bundled photos", |data| &data.name));
        let choices = [
            (Data::Open, open),
            (Data::Bundled, "Bundled photos".into()),
            (Data::Other, "Another folder…".into()),
        ];
        row(
            ui,
            "Data:",
            "Its train split, or all of it if it has no splits. Photos without features are extracted first.",
            |ui| picker(ui, "Training data", width, &mut self.data, choices),
        );
        if self.data == Data::Other {
            self.data_path.show(ui, engine, "Data folder", &[Pick::Folder]);
        }

        let in_recipe = self.usual(FROM).filter(|name| !name.is_empty());
        let usual = match self.usual_start(opened) {
            Some(model) => format!("Open: {}", model.name),
            None => format!("The recipe's: {}", in_recipe.map_or("scratch", String::as_str)),
        };
        let pretrained = &engine.capabilities.pretrained;
        let own = opened.model.iter().filter(|model| {
            self.usual_start(opened).is_none()
                && bundled_names().all(|name| model.path.as_os_str() != name)
                && pretrained.iter().all(|it| model.path != *it.name)
        });
        let starts: Vec<_> =
            [(Start::Usual, usual), (Start::Scratch, "Scratch".into())]
                .into_iter()
                .chain(own.map(|model| {
                    (Start::Model(model.path.clone()), format!("Open: {}", model.name))
                }))
                .chain(bundled_names().map(|name| (Start::Model(name.into()), name.to_owned())))
                .chain(pretrained.iter().map(|model| {
                    let text = format!("{} ({})", model.name, cost_of(model));
                    (Start::Model(model.name.clone().into()), text)
                }))
                .chain([(Start::Other, "Another model…".into())])
                .collect();
        let before = self.start.clone();
        row(
            ui,
            "Start from:",
            "A starting model keeps its shape, whatever the recipe's model section says.",
            |ui| picker(ui, "Start from", width, &mut self.start, starts),
        );
        if self.start != before
            && let Start::Model(name) = &self.start
        {
            self.just_picked = Some(name.clone());
        }
        if self.start == Start::Other {
            self.start_path.show(ui, engine, "Starting model", &[Pick::File, Pick::Folder]);
        }
        row(
            ui,
            "Grid:",
            "Makes a folder of runs, one for each combination of these values.",
            |ui| {
                let field =
                    TextEdit::singleline(&mut self.grid).hint_text("rate=1e-4,4e-4 seed=0,1,2");
                named(ui.add(field.desired_width(width - 8.0).margin(4)), "Grid")
            },
        );
        ui.label("Into the folder:").on_hover_text(
            "For the settings, the log and the checkpoints. One that holds a run is refused.",
        );
        self.out.show(ui, engine, "Run folder", &[Pick::Folder]);
    }

    fn setting(&mut self, ui: &mut Ui, Setting { key, help, choices }: &Setting) {
        let Some(usual) = self.usual(key).cloned() else { return };
        let mut text = self.edits.get(key).unwrap_or(&usual).clone();
        let has_start = self.start != Start::Scratch
            && (self.start != Start::Usual
                || self.usual(FROM).is_some_and(|name| !name.is_empty()));
        let keeps_lambda = self.value("run.keep-lambda") == "true";
        let is_fixed = has_start
            && key.starts_with("model.")
            && (keeps_lambda || !["model.lambda", "model.activation"].contains(key));
        let name = RichText::new(key.split_once('.').map_or(*key, |(_, name)| name));
        let name = if text == usual {
            name
        } else {
            name.font(strong(13.5)).color(Palette::of(ui).accent)
        };
        let field = |ui: &mut Ui| match text.parse::<bool>() {
            _ if is_fixed => ui.label(soft(ui, "the starting model's")),
            Ok(mut is_on) if usual.parse::<bool>().is_ok() => {
                let response = named(ui.checkbox(&mut is_on, ""), key);
                text = is_on.to_string();
                response
            }
            _ if choices.is_empty() => named(
                ui.add(TextEdit::singleline(&mut text).desired_width(FIELD_WIDTH).margin(4)),
                key,
            ),
            _ => picker(
                ui,
                key,
                FIELD_WIDTH,
                &mut text,
                choices.iter().map(|&choice| (choice.to_owned(), choice)),
            ),
        };
        row(ui, name, help, field);
        if text == usual {
            self.edits.remove(key);
        } else {
            self.edits.insert(key, text);
        }
    }

    fn footer(&mut self, ui: &mut Ui, engine: &mut Connection, opened: &Opened, runs: &mut Runs) {
        let query = match self.request(opened) {
            Ok(request) => Ok(CheckRun {
                request,
                device: opened.device.choice,
                queued: runs.queued(),
                revision: self.revision,
            }),
            Err(error) => Err(NoAnswer::Failed(error)),
        };
        // While a check is on its way the last one stays on screen, but it starts nothing.
        let checked = query.clone().and_then(|query| engine.known(&query)).ok();
        let shown = query.and_then(|query| engine.ask_or_earlier(query, |_, _| true));
        ui.add_space(6.0);
        let mut can_start = checked.is_some();
        match &shown {
            Ok(run) => {
                if run.runs.len() > 1 {
                    ui.label(format!("{} runs, one after another. The first:", run.runs.len()));
                }
                can_start &= self.show_plan(ui, engine, opened, run.runs[0].1.clone());
                let text = soft(ui, &run.command_line).monospace().size(11.0);
                let area = ScrollArea::vertical().id_salt("command");
                let area = area.max_height(NOTE_HEIGHT).min_scrolled_height(NOTE_HEIGHT);
                page::scroll_in_card(ui, area, |ui| _ = ui.add(Label::new(text)));
            }
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => {}
            Err(NoAnswer::Failed(error)) => {
                _ = ui.scope(|ui| {
                    ui.visuals_mut().override_text_color = Some(Palette::of(ui).danger);
                    error_text(ui, error);
                })
            }
        }
        let verb =
            if runs.all.iter().any(|run| run.is_ours()) { "Add to the queue" } else { "Start" };
        ui.horizontal(|ui| {
            let starts = ui.add_enabled(can_start, Button::new(verb).selected(true)).clicked();
            let copies =
                ui.add_enabled(checked.is_some(), Button::new("Copy the command")).clicked();
            let Some(run) = checked else { return };
            if starts {
                let start =
                    |(folder, config): (_, RunConfig)| RunCommand::Start(folder, config.into());
                runs.list_together(engine, run.runs.iter().cloned().map(start).collect());
                self.proposal.clone_from(&self.out.text);
                self.revision += 1;
            } else if copies {
                ui.ctx().copy_text(run.command_line.clone());
            }
        });
    }
}

/// A name, and a field at the right edge.
fn row<T>(
    ui: &mut Ui,
    name: impl Into<egui::WidgetText>,
    help: &str,
    field: impl FnOnce(&mut Ui) -> T,
) {
    ui.horizontal(|ui| {
        let label = ui.label(name).on_hover_text(help);
        ui.add_space((76.0 - label.rect.width()).max(0.0));
        from_right(ui, field);
    });
}
