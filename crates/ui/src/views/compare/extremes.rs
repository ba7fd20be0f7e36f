//! B's largest wins and losses, each with the words that changed.

use boustro_engine::queries::ComparedImage;
use egui::{Align2, Key, Rect, Sense, Ui, accesskit::Role, vec2};

use crate::{
    state::ImageCache,
    theme::{Palette, strong},
    widgets::{card, describe, gain, is_pressed, show_rows, soft, tabs, word_diff},
};

const ROW_HEIGHT: f32 = 50.0;

/// `pairs` run from the largest loss to the largest win, and `open` is the one that is shown large.
/// Ties are in neither list. Returns a pair that was chosen.
pub fn show(
    ui: &mut Ui,
    rect: Rect,
    images: &mut ImageCache,
    pairs: &[ComparedImage],
    open: usize,
    shows_losses: &mut bool,
    has_keys: bool,
) -> Option<usize> {
    card(ui, "extremes", rect, |ui| {
        let before = *shows_losses;
        ui.horizontal_wrapped(|ui| {
            tabs(ui, ["B's largest wins", "B's largest losses"], shows_losses);
            ui.label(soft(ui, "Red words are only A's, and green ones only B's.").size(12.0));
        });
        let is_loss = *shows_losses;
        let count = if is_loss {
            pairs.partition_point(|pair| pair.gain() < 0.0)
        } else {
            pairs.len() - pairs.partition_point(|pair| pair.gain() <= 0.0)
        };
        if count == 0 {
            ui.label(soft(
                ui,
                if is_loss { "B loses on no image." } else { "B wins on no image." },
            ));
        }
        // From a row of the list to its index in `pairs`, and also back.
        let index_of = |row: usize| if is_loss { row } else { pairs.len() - 1 - row };
        let pressed = |key| has_keys && is_pressed(ui, key);
        let row = index_of(open);
        let (is_down, is_up) = (pressed(Key::ArrowDown), pressed(Key::ArrowUp));
        let target = if is_loss != before || (row >= count && (is_down || is_up)) {
            Some(0)
        } else if is_down {
            Some(row + 1)
        } else if is_up {
            row.checked_sub(1)
        } else {
            None
        };
        let target = target.filter(|&row| row < count);
        let mut chosen = target.map(index_of);
        ui.spacing_mut().item_spacing.y = 2.0;
        show_rows(ui, "pairs", ROW_HEIGHT, count, target, |ui, row| {
            if show_pair(ui, images, &pairs[index_of(row)], index_of(row) == open) {
                chosen = Some(index_of(row));
            }
        });
        chosen
    })
}

fn show_pair(ui: &mut Ui, images: &mut ImageCache, pair: &ComparedImage, is_open: bool) -> bool {
    let palette = Palette::of(ui);
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::click());
    if is_open || response.hovered() || response.has_focus() {
        ui.painter().rect_filled(
            rect,
            6.0,
            if is_open { palette.tint(palette.accent, 0.2) } else { palette.raised },
        );
    }
    if let Some(picture) = images.thumbnail(pair.image) {
        picture.paint(ui, rect.with_max_x(rect.left() + 64.0).shrink(3.0), 4.into());
    }
    let colour = if pair.gain() < 0.0 { palette.danger } else { palette.added };
    ui.painter().text(
        rect.left_center() + vec2(106.0, 0.0),
        Align2::RIGHT_CENTER,
        gain(pair.gain(), 0),
        strong(13.0),
        colour,
    );
    let mut job = word_diff(palette, "", &pair.captions[0], pair.captions[1].as_str(), 13.0);
    job.wrap.max_width = rect.width() - 130.0;
    job.wrap.max_rows = 3;
    let galley = ui.painter().layout_job(job);
    ui.painter().galley(
        rect.left_center() + vec2(118.0, -galley.size().y / 2.0),
        galley,
        palette.text,
    );
    describe(&response, Role::Button, || {
        format!("Gain {}: from {} to {}", gain(pair.gain(), 0), pair.captions[0], pair.captions[1])
    });
    response.clicked()
}
