//! Choosing what to open or where to save, by typing a path or through the system's file dialog.

use std::path::PathBuf;

use boustro_core::DataPaths;
use boustro_engine::{
    NoAnswer, Open,
    queries::{CheckOutput, OutputPath},
};
use egui::{Align, Context, Key, Layout, Ui};

use super::{
    caption_export,
    state::{Artefact, Browsing, CaptionChoices, Connection, Subject},
    widgets::{
        error_text, from_right, is_pressed, modal,
        path_field::{PathField, Pick},
        soft,
    },
};

pub struct PathDialog {
    pub subject: Subject,
    /// The first is the main one.
    fields: Vec<(&'static str, PathField)>,
    is_new: bool,
    /// The frame in which it opened. What was known about the disk before then is not trusted.
    revision: u64,
    /// Enter has been pressed, and the engine is still checking the path.
    awaits_check: bool,
}

pub enum Outcome {
    Undecided,
    Cancelled,
    Open(Box<Open>),
    Save(PathBuf, Artefact),
    Watch(PathBuf),
}

impl PathDialog {
    pub fn new(context: &Context, engine: &Connection, subject: Subject) -> Self {
        let names: &[_] = match subject {
            Subject::Data => &["Data path", "Features", "Captions", "Photos"],
            Subject::Model | Subject::AddedModel => &["Model path"],
            Subject::Trace => &["Trace"],
            Subject::Run => &["Run"],
            Subject::Upload => &["Local path"],
            Subject::Save(_) => &["Save as"],
            Subject::Results => &["Results"],
        };
        let text = match subject {
            Subject::Save(artefact) => engine
                .capabilities
                .working_folder
                .clone()
                .unwrap_or_default()
                .join(artefact.names().1)
                .display()
                .to_string(),
            _ => String::new(),
        };
        let mut fields: Vec<_> =
            names.iter().map(|&name| (name, PathField::new(text.clone()))).collect();
        fields[0].1.browsing_since = Some(context.cumulative_frame_nr());
        Self {
            subject,
            fields,
            is_new: true,
            revision: context.cumulative_frame_nr(),
            awaits_check: false,
        }
    }

    pub fn show(
        &mut self,
        context: &Context,
        browsing: &mut Browsing,
        choices: CaptionChoices,
    ) -> Outcome {
        let shown = modal(context, "open dialog", |ui| self.contents(ui, browsing, choices));
        if shown.should_close() { Outcome::Cancelled } else { shown.inner }
    }

    fn contents(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        choices: CaptionChoices,
    ) -> Outcome {
        ui.set_width(580.0_f32.min(ui.ctx().content_rect().width() - 60.0));
        let (heading, help) = match self.subject {
            Subject::Data => (
                "Open data",
                "A folder or file with photos, features or captions. Its parts are recognised by their content.",
            ),
            Subject::Results => (
                "Open results",
                "Captions from any system, as a JSON list of objects with an image_id and a caption.",
            ),
            Subject::Trace => {
                ("Open a trace", "A search that was saved here, or by `boustro caption --trace`.")
            }
            Subject::Run => (
                "Watch a run",
                "The folder that a run of `boustro train` writes, or wrote. A folder above it opens all its runs.",
            ),
            Subject::Upload => (
                "Upload",
                "A photo, a model, results or a folder on this computer. The server keeps it.",
            ),
            Subject::Save(Artefact::Captions(_)) => {
                ("Export", &*caption_export::summary(browsing, choices))
            }
            Subject::Save(artefact) => ("Export", &*format!("Save {}.", artefact.names().0)),
            Subject::Model | Subject::AddedModel => (
                "Open a model",
                "A Boustro checkpoint, a run folder, or the CBTrans authors' model-best.pth with its infos file beside it.",
            ),
        };
        ui.heading(heading);
        ui.label(soft(ui, help));
        ui.add_space(6.0);
        let mut is_entered = std::mem::take(&mut self.awaits_check);
        for index in 0..self.fields.len() {
            if index == 1 {
                ui.add_space(6.0);
                ui.label(soft(ui, "Parts that lie elsewhere:"));
            }
            is_entered |= ui.horizontal_top(|ui| self.field(ui, browsing.engine, index)).inner;
        }
        ui.add_space(8.0);
        let mut outcome = self.outcome();
        let mut verb = if matches!(self.subject, Subject::Save(_)) { "Save" } else { "Open" };
        if let Some(Outcome::Save(path, _)) = &outcome {
            match browsing.engine.ask(CheckOutput { path: path.clone(), revision: self.revision }) {
                Ok(OutputPath::Free) => {}
                Ok(OutputPath::Exists) => {
                    verb = "Replace the file";
                    // Enter never replaces a file.
                    is_entered = false;
                }
                Err(NoAnswer::Failed(error)) => {
                    ui.scope(|ui| error_text(ui, &error));
                    outcome = None;
                }
                Err(_) => {
                    self.awaits_check = is_entered;
                    outcome = None;
                }
            }
        }
        let buttons = |ui: &mut Ui| {
            (
                ui.add_enabled(outcome.is_some(), egui::Button::new(verb).selected(true)).clicked(),
                ui.button("Cancel").clicked(),
            )
        };
        let (agrees, cancels) = ui.horizontal(|ui| from_right(ui, buttons)).inner;
        match outcome {
            Some(outcome) if agrees || is_entered => outcome,
            _ if cancels => Outcome::Cancelled,
            _ => Outcome::Undecided,
        }
    }

    /// Returns whether Enter was pressed in it.
    fn field(&mut self, ui: &mut Ui, engine: &mut Connection, index: usize) -> bool {
        let (name, field) = &mut self.fields[index];
        let size = egui::vec2(80.0, ui.spacing().interact_size.y);
        ui.allocate_ui_with_layout(size, Layout::left_to_right(Align::Center), |ui| {
            ui.set_min_size(size);
            ui.label(format!("{name}:"));
        });
        let pickers: &[_] = match self.subject {
            Subject::Save(artefact) => &[Pick::NewFile(artefact)],
            Subject::Results | Subject::Trace => &[Pick::File],
            Subject::Run => &[Pick::Folder],
            _ => &[Pick::File, Pick::Folder],
        };
        let edit = match self.subject {
            Subject::Save(_) | Subject::Upload => field.show_local(ui, name, pickers),
            _ => field.show(ui, engine, name, pickers),
        };
        if std::mem::take(&mut self.is_new) {
            edit.request_focus();
        }
        edit.lost_focus() && is_pressed(ui, Key::Enter)
    }

    fn outcome(&self) -> Option<Outcome> {
        let path = |index: usize| self.fields[index].1.path();
        Some(Outcome::Open(Box::new(match self.subject {
            Subject::Save(artefact) => {
                let (path, artefact) = artefact.as_named(path(0)?);
                return Some(Outcome::Save(path, artefact));
            }
            Subject::Run => return path(0).map(Outcome::Watch),
            Subject::Upload => Open { unsorted: vec![path(0)?], is_local: true, ..Open::default() },
            Subject::AddedModel => Open { added_models: vec![path(0)?], ..Open::default() },
            Subject::Trace => Open { trace: Some(path(0)?), ..Open::default() },
            Subject::Results => Open { results: vec![path(0)?], ..Open::default() },
            Subject::Model => Open { model: Some(path(0)?), ..Open::default() },
            Subject::Data => {
                let data = path(0).into_iter().collect();
                let paths = DataPaths {
                    data,
                    features: path(1),
                    captions: path(2),
                    images: path(3),
                    caption_column: None,
                };
                let paths = Some(paths).filter(|paths| *paths != DataPaths::default())?;
                Open::of_data(paths)
            }
        })))
    }
}
