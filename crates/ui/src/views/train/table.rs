//! The table of all listed runs.

use boustro_core::formats::table::Table;
use egui::{RichText, ScrollArea, Ui};

use crate::{
    state::{Action, Runs, TableSubject},
    theme::{Palette, strong},
    widgets::{export_table_button, page, soft, title},
};

const HELP: &str = "Only the settings in which the runs differ are listed. The score is that of the best \
    checkpoint, with greedy captions. Means are over the finished runs that differ only in their seed.";

pub fn show(ui: &mut Ui, runs: &Runs, actions: &mut Vec<Action>) {
    let comparison = runs.comparison();
    ui.horizontal(|ui| {
        title(ui, "ALL RUNS", HELP);
        if !comparison.runs.is_empty() {
            export_table_button(ui, actions, "Export the table", TableSubject::Runs);
        }
    });
    if comparison.runs.is_empty() {
        ui.label(soft(ui, "None yet."));
        return;
    }
    page::scroll_in_card(ui, ScrollArea::both().auto_shrink(false), |ui| {
        for (index, table) in
            comparison.over_seeds().into_iter().chain([comparison.by_run()]).enumerate()
        {
            grid(ui, index, &table);
            ui.add_space(14.0);
        }
    });
}

fn grid(ui: &mut Ui, index: usize, table: &Table) {
    ui.spacing_mut().interact_size.y = 18.0;
    egui::Grid::new(("table", index)).striped(true).spacing([22.0, 4.0]).show(ui, |ui| {
        for name in &table.header {
            ui.label(RichText::new(name).font(strong(12.5)).color(Palette::of(ui).soft));
        }
        ui.end_row();
        for row in &table.rows {
            for cell in row {
                ui.label(cell.plain());
            }
            ui.end_row();
        }
    });
}
