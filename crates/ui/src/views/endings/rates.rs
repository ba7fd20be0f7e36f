//! The table of bad-ending rates and CIDEr, by fix and flow.

use boustro_engine::queries::{EndingRate, Rate};
use egui::{Align2, Sense, Ui, accesskit::Role, pos2, vec2};

use super::{DIRECTIONS, versions::FIXES};
use crate::{
    theme::{Palette, regular, strong},
    widgets::{CIDER_HELP, describe, progress::SoFar, soft},
};

const HELP: &str = "Bad: the share of sentences that stop after a dangling word. R2L stops at the caption's first word. \
    An opening such as “is of a man”, which blocking brings about, counts too.";
const WHY_RAW_WINS: &str =
    "Trimming lowers CIDEr, which pays for “of a man” because references say “a photo of a man”.";
const NAME_WIDTH: f32 = 72.0;

/// `fixes` are in the order of [`FIXES`]. One that is still being computed is faint. A `caution` about
/// the figures is shown below them.
pub fn show(ui: &mut Ui, fixes: &[SoFar<EndingRate>], caution: Option<String>) {
    if fixes.iter().all(Option::is_none) {
        return;
    }
    let palette = Palette::of(ui);
    ui.spacing_mut().item_spacing.y = 0.0;
    let notes_height = if caution.is_some() { 64.0 } else { 32.0 };
    let size = vec2(ui.available_width(), ((ui.available_height() - notes_height) / 6.0).min(36.0));
    let cell = (size.x - NAME_WIDTH) / 6.0;
    let figure_size = (0.29 * cell).min(13.5);
    let mut row = |name: &str, cells: Vec<(String, egui::FontId, egui::Color32)>| {
        let (rect, response) = ui.allocate_exact_size(size, Sense::hover());
        let painter = ui.painter();
        if !name.is_empty() {
            painter.hline(rect.x_range(), rect.top(), (1.0, palette.line));
        }
        painter.text(rect.left_center(), Align2::LEFT_CENTER, name, strong(13.5), palette.text);
        let step = 6.0 * cell / cells.len() as f32;
        for (index, (text, font, colour)) in cells.iter().enumerate() {
            let at = pos2(rect.left() + NAME_WIDTH + (index as f32 + 0.5) * step, rect.center().y);
            painter.text(at, Align2::CENTER_CENTER, text, font.clone(), *colour);
        }
        describe(&response, Role::Label, || {
            format!(
                "{name}:{}",
                cells.iter().map(|(text, ..)| format!(" {text}")).collect::<String>()
            )
        });
        response.on_hover_text(HELP).on_hover_text(CIDER_HELP);
    };

    let flows = DIRECTIONS
        .iter()
        .map(|&direction| (direction.to_string(), strong(13.0), palette.flow(direction)));
    row("", flows.chain([("Caption".to_owned(), strong(13.0), palette.text)]).collect());
    row(
        "",
        ["bad", "CIDEr"]
            .repeat(3)
            .into_iter()
            .map(|name| (name.to_owned(), regular(11.5), palette.faint))
            .collect(),
    );
    for (index, (name, _)) in FIXES.iter().enumerate().take(fixes.len()) {
        let fix = fixes.get(index).and_then(Option::as_ref);
        let rates = fix.map_or([None; 3], |fix| fix.value.rates);
        let is_complete = fix.is_some_and(|fix| fix.is_complete());
        let unknown = || ("–".to_owned(), regular(figure_size), palette.faint);
        let cells = rates.iter().flat_map(|rate| {
            let Some(Rate { bad, cider }) = *rate else { return [unknown(), unknown()] };
            let (font, colour) = if bad > 0.01 {
                (strong(figure_size), palette.danger)
            } else {
                (regular(figure_size), palette.text)
            };
            let cider = cider.map_or_else(unknown, |cider| {
                (format!("{:.1}", 100.0 * cider), regular(figure_size), palette.soft)
            });
            [(format!("{:.1}%", 100.0 * bad), font, colour), cider]
        });
        let cells = cells.map(|(text, font, colour)| {
            (text, font, if is_complete { colour } else { palette.faint })
        });
        row(name, cells.collect());
    }
    if let Some(caution) = caution {
        ui.add_space(3.0);
        ui.label(egui::RichText::new(caution).size(11.5).color(palette.caution));
    }
    let cider =
        |fix: usize| fixes.get(fix)?.as_ref().filter(|it| it.is_complete())?.value.rates[2]?.cider;
    if cider(0).zip(cider(1)).is_some_and(|(raw, trimmed)| raw > trimmed) {
        ui.add_space(3.0);
        ui.label(soft(ui, WHY_RAW_WINS).size(11.5));
    }
}
