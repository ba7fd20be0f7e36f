//! The Train view's card that shows the open photo's caption at each saved checkpoint of a run.

use egui::{Key, Ui, vec2};

use crate::{
    state::{Browsing, Runs},
    theme::Palette,
    widgets::{
        caption_text::{CaptionText, DOUBT_HELP},
        from_right, grouped, page, sentence, soft, title, word_diff,
    },
};

pub fn show(ui: &mut Ui, browsing: &mut Browsing, runs: &Runs, has_keys: bool) {
    ui.horizontal(|ui| {
        title(ui, "CAPTIONS", "Each checkpoint of the selected run captions the open photo and the first few others. Only changes are listed, newest first.");
        from_right(ui, |ui| {
            for (arrow, help, distance) in [("↓", "The next photo", 1), ("↑", "The previous photo", -1)] {
                if ui.small_button(arrow).on_hover_text(help).clicked() {
                    browsing.list.move_by(distance);
                }
            }
        });
    });
    if has_keys {
        browsing.list.move_by_keys(ui, &[(Key::ArrowUp, -1), (Key::ArrowDown, 1)]);
    }

    let (_, frame) = ui.allocate_space(vec2(
        ui.available_width(),
        (0.4 * ui.available_height()).min(0.7 * ui.available_width()),
    ));
    page::paint_photo(ui, browsing.photo(), frame);

    let Some((run, record)) = runs.selected().zip(browsing.record()) else { return };
    if let Some(error) = &run.caption_error {
        ui.label(soft(ui, sentence(error.cause())));
    }
    let mut history: Vec<_> = run
        .captions
        .iter()
        .filter_map(|(&step, captions)| Some((step, captions.get(&record.id)?)))
        .collect();
    history.dedup_by_key(|(_, caption)| caption.text.as_str());
    page::scroll_vertically(ui, |ui| {
        for (index, &(step, caption)) in history.iter().enumerate().rev() {
            let moment = if step == 0 {
                "Start:".to_owned()
            } else {
                format!("Step {}:", grouped(step as usize))
            };
            let mut text = word_diff(
                Palette::of(ui),
                &moment,
                &history[index.saturating_sub(1)].1.text,
                caption,
                13.5,
            );
            text.wrap.max_width = ui.available_width();
            let label = ui.label(text);
            if !CaptionText::from(caption).doubted().is_empty() {
                label.on_hover_text(DOUBT_HELP);
            }
        }
    });
}
