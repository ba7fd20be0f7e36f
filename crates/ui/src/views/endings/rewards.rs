//! The card that shows how a dangling word changes the self-critical reward, with and without the
//! end token.

use boustro_core::evaluate::fixes::EndingRewards;
use egui::{Grid, RichText, Ui};

use crate::{
    theme::{Palette, strong},
    widgets::{gain, soft, tag, title},
};

pub const HEIGHT: f32 = 100.0;
const HELP: &str = "Each reward without the word, and with it. The reward is CIDEr with the end token as one more word, so phrases such as “a dog (end)” pay for \
    stopping well. Word frequencies come from this image's split.";
const REWARDS: [(&str, &str); 2] = [
    (
        "Authors' reward",
        "It reverses an R2L sentence whole, which puts its end token in front, where no reference has one. So R2L earns nothing by stopping well.",
    ),
    (
        "Corrected reward",
        "It scores an R2L sentence as it was written, against reversed references.",
    ),
];

pub fn show(ui: &mut Ui, ending_rewards: &[EndingRewards]) {
    let palette = Palette::of(ui);
    ui.spacing_mut().interact_size.y = 20.0;
    // Without room for three columns, what a flow wrote has a row of its own.
    let is_stacked = ui.available_width() < 480.0;
    let width = (ui.available_width() - 20.0) / if is_stacked { 2.0 } else { 3.0 };
    let heading = |ui: &mut Ui| title(ui, "What a dangling word costs", HELP);
    if is_stacked {
        heading(ui);
    }
    let grid = Grid::new("rewards").min_col_width(width).max_col_width(width + 12.0);
    grid.spacing([8.0, if is_stacked { 3.0 } else { 6.0 }]).show(ui, |ui| {
        if !is_stacked {
            heading(ui);
        }
        for (name, help) in REWARDS.iter().filter(|_| !ending_rewards.is_empty()) {
            title(ui, name, help);
        }
        ui.end_row();
        for EndingRewards { direction, dangling, is_written, rewards } in ending_rewards {
            ui.horizontal(|ui| {
                tag(ui, &direction.to_string(), palette.flow(*direction));
                let text = if *is_written {
                    RichText::new(format!("wrote “{dangling}”"))
                } else {
                    soft(ui, format!("if it added “{dangling}”"))
                };
                ui.add(egui::Label::new(text).truncate());
            });
            if is_stacked {
                ui.end_row();
            }
            for [without, with] in rewards {
                ui.horizontal(|ui| {
                    ui.label(soft(ui, format!("{:.1} → {:.1}", 100.0 * without, 100.0 * with)));
                    ui.label(RichText::new(gain(with - without, 1)).font(strong(13.5)));
                });
            }
            ui.end_row();
        }
    });
    if ending_rewards.is_empty() {
        ui.label(soft(
            ui,
            "A reward needs references, for this image and for others of its split.",
        ));
    }
}
