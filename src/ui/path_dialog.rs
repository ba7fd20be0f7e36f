//! Choosing what to open or where to save, by typing a path or through the system's file dialog.

use std::path::PathBuf;

use egui::{Align, Context, Id, Key, Layout, Modal, Ui};

use super::{
    export::Artefact,
    path_field::{PathField, Pick},
    widgets::soft,
};
use crate::{
    DataPaths,
    engine::{DataSource, Open},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Data,
    Model,
    /// A model to compare with.
    Rival,
    Results,
    Trace,
    /// A run to watch.
    Run,
    Save(Artefact),
}

pub struct PathDialog {
    pub subject: Subject,
    /// The first is the main one.
    fields: Vec<(&'static str, PathField)>,
    is_new: bool,
}

pub enum Outcome {
    Undecided,
    Cancelled,
    Open(Box<Open>),
    Save(PathBuf, Artefact),
    Watch(PathBuf),
}

impl PathDialog {
    pub fn new(subject: Subject) -> Self {
        let names: &[_] = match subject {
            Subject::Data => &["Data path", "Features", "Captions", "Photos"],
            Subject::Model | Subject::Rival => &["Model path"],
            Subject::Trace => &["Trace"],
            Subject::Run => &["Run"],
            Subject::Save(_) => &["Save as"],
            Subject::Results => &["Results"],
        };
        let text = match subject {
            Subject::Save(artefact) => std::env::current_dir()
                .unwrap_or_default()
                .join(artefact.names().1)
                .display()
                .to_string(),
            _ => String::new(),
        };
        let fields = names.iter().map(|&name| (name, PathField::new(text.clone()))).collect();
        Self { subject, fields, is_new: true }
    }

    pub fn show(&mut self, context: &Context) -> Outcome {
        let modal = Modal::new(Id::unique("open dialog"))
            .frame(egui::Frame::window(&context.global_style()).inner_margin(18));
        let shown = modal.show(context, |ui| self.contents(ui));
        if shown.should_close() { Outcome::Cancelled } else { shown.inner }
    }

    fn contents(&mut self, ui: &mut Ui) -> Outcome {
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
            Subject::Run => {
                ("Watch a run", "The folder that `boustro train` writes, or wrote, as its --out.")
            }
            Subject::Save(artefact) => ("Export", &*format!("Save {}.", artefact.names().0)),
            Subject::Model | Subject::Rival => (
                "Open a model",
                "A Boustro checkpoint, a run folder, or the CBTrans authors' model-best.pth with its infos file beside it.",
            ),
        };
        ui.heading(heading);
        ui.label(soft(ui, help));
        ui.add_space(6.0);
        let mut is_entered = false;
        for index in 0..self.fields.len() {
            if index == 1 {
                ui.add_space(6.0);
                ui.label(soft(ui, "Parts that lie elsewhere:"));
            }
            is_entered |= ui.horizontal(|ui| self.field(ui, index)).inner;
        }
        ui.add_space(8.0);
        let outcome = self.outcome();
        // Enter never replaces a file.
        let (verb, is_entered) = match &outcome {
            Some(Outcome::Save(path, _)) if path.exists() => ("Replace the file", false),
            _ if matches!(self.subject, Subject::Save(_)) => ("Save", is_entered),
            _ => ("Open", is_entered),
        };
        let buttons = |ui: &mut Ui| {
            (
                ui.add_enabled(outcome.is_some(), egui::Button::new(verb).selected(true)).clicked(),
                ui.button("Cancel").clicked(),
            )
        };
        let (agrees, cancels) = ui
            .horizontal(|ui| ui.with_layout(Layout::right_to_left(Align::Center), buttons).inner)
            .inner;
        match outcome {
            Some(outcome) if agrees || is_entered => outcome,
            _ if cancels => Outcome::Cancelled,
            _ => Outcome::Undecided,
        }
    }

    /// Returns whether Enter was pressed in it.
    fn field(&mut self, ui: &mut Ui, index: usize) -> bool {
        let (name, field) = &mut self.fields[index];
        let label = ui.label(format!("{name}:"));
        ui.add_space(80.0 - label.rect.width());
        let pickers: &[_] = match self.subject {
            Subject::Save(artefact) => &[Pick::NewFile(artefact.names().1)],
            Subject::Results | Subject::Trace => &[Pick::File],
            Subject::Run => &[Pick::Folder],
            _ => &[Pick::File, Pick::Folder],
        };
        let edit = field.show(ui, name, pickers);
        if std::mem::take(&mut self.is_new) {
            edit.request_focus();
        }
        edit.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter))
    }

    fn outcome(&self) -> Option<Outcome> {
        let path = |index: usize| self.fields[index].1.path();
        Some(Outcome::Open(Box::new(match self.subject {
            Subject::Save(artefact) => {
                let (path, artefact) = artefact.as_named(path(0)?);
                return Some(Outcome::Save(path, artefact));
            }
            Subject::Run => return path(0).map(Outcome::Watch),
            Subject::Rival => Open { rivals: vec![path(0)?], ..Open::default() },
            Subject::Trace => Open { trace: Some(path(0)?), ..Open::default() },
            Subject::Results => Open { results: vec![path(0)?], ..Open::default() },
            Subject::Model => Open { model: Some(path(0)?), ..Open::default() },
            Subject::Data => {
                let data = path(0).into_iter().collect();
                let paths =
                    DataPaths { data, features: path(1), captions: path(2), images: path(3) };
                let paths = Some(paths).filter(|paths| *paths != DataPaths::default())?;
                Open { data: Some(DataSource::Paths(paths)), ..Open::default() }
            }
        })))
    }
}
