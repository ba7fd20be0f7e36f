//! The Train view: a form for new runs, the queue, and each run's curves and captions.

mod captions;
mod curves;
mod form;
mod glossary;
mod lines;
mod list;
mod table;

use egui::Ui;

pub use self::list::status;
use crate::{
    state::{Action, Browsing, Runs},
    widgets::{
        card, page,
        page::{cut_left, cut_top},
        placeholder, soft,
    },
};

const LEAST_FORM_HEIGHT: f32 = 400.0;

#[derive(Default)]
pub struct TrainView {
    pub form: form::Form,
    /// For resuming, as typed.
    changes: String,
}

impl TrainView {
    pub fn show(&mut self, ui: &mut Ui, browsing: &mut Browsing, runs: &mut Runs, has_keys: bool) {
        let can_train = browsing.engine.capabilities.can_train;
        if !can_train && !browsing.engine.is_remote() {
            return desktop_only(ui);
        }
        page::show(ui, browsing, None, has_keys, |ui, rect, browsing| {
            // The form ends with its Start button, which must be in sight.
            let form_height = page::visible_rect(ui).height().max(LEAST_FORM_HEIGHT);
            let [form, queue, selected, curves, captions] = if page::is_narrow(rect.width()) {
                page::stack(
                    ui,
                    rect,
                    [form_height.min(620.0), 150.0, 190.0, curves::height(rect.width()), 380.0],
                )
            } else {
                let (form, rest) = cut_left(rect, 330.0);
                let (top, bottom) = cut_top(rest, 176.0);
                let ((queue, selected), (curves, captions)) =
                    (cut_left(top, 0.38 * top.width()), cut_left(bottom, 0.68 * bottom.width()));
                let form = form.with_max_y(form.bottom().min(form.top() + form_height));
                [form, queue, selected, curves, captions]
            };
            card(ui, "form", form, |ui| match can_train {
                true => self.form.show(ui, browsing.engine, browsing.opened, runs),
                false => placeholder(ui, "This server is read-only", |ui| {
                    ui.label(soft(
                        ui,
                        "You can follow its runs and load their checkpoints, but not train.",
                    ));
                }),
            });
            browsing.actions.extend(self.form.just_picked.take().map(Action::OfferModel));
            card(ui, "runs", queue, |ui| list::runs(ui, browsing.engine, runs, browsing.actions));
            card(ui, "selected run", selected, |ui| {
                list::selected(ui, browsing, runs, &mut self.changes)
            });
            if runs.shows_table {
                return card(ui, "table", curves.union(captions), |ui| {
                    table::show(ui, runs, browsing.actions)
                });
            }
            curves::show(ui, curves, runs);
            card(ui, "checkpoints", captions, |ui| captions::show(ui, browsing, runs, has_keys));
        });
    }
}

fn desktop_only(ui: &mut Ui) {
    placeholder(ui, "Training and extraction are for the desktop", |ui| {
        ui.label(soft(
            ui,
            "With Boustro installed, this fine-tunes a model on a folder of photos and captions:",
        ));
        ui.code("boustro train FOLDER --recipe fine-tune --out run");
        ui.label(soft(ui, "And this turns photos into region packs:"));
        ui.code("boustro extract FOLDER --out regions");
        ui.label(soft(
            ui,
            "Drop run/best.safetensors, the packs and the photos on this page to explore them.",
        ));
    });
}
