//! Each word under a bar of its probability, with the line of ε across them.

use boustro_core::{
    Direction,
    confidence::{Masking, SentenceConfidence, Strategy, Word},
};
use egui::{
    Align2, Rect, ScrollArea, Sense, Shape, Stroke, StrokeKind, Ui, accesskit::Role, pos2, vec2,
};

use crate::{
    theme::{Palette, regular, strong},
    widgets::{describe, percent, sentence, soft},
};

const PLATE_HEIGHT: f32 = 26.0;
const NOTE_HEIGHT: f32 = 22.0;
/// Room for the name of the ε line.
const MARGIN: f32 = 52.0;

pub fn show(
    ui: &mut Ui,
    confidence: &SentenceConfidence,
    masking: &mut Masking,
    inspected: &mut Option<usize>,
) {
    let (palette, room) = (Palette::of(ui), ui.available_size() - vec2(0.0, NOTE_HEIGHT));
    let measure = |word: &Word| {
        (ui.painter().layout_no_wrap(word.text.clone(), strong(15.0), palette.text).size().x + 12.0)
            .max(40.0)
    };
    let least: Vec<_> = confidence.words.iter().map(measure).collect();
    let spare =
        ((room.x - MARGIN - least.iter().sum::<f32>()) / least.len() as f32).clamp(0.0, 100.0);

    crate::widgets::page::scroll_in_card(ui, ScrollArea::horizontal(), |ui| {
        let width = MARGIN + least.iter().map(|width| width + spare).sum::<f32>();
        let (_, rect) = ui.allocate_space(vec2(width, room.y));
        let track = (rect.bottom() - PLATE_HEIGHT - 4.0)..=(rect.top() + 16.0);
        let y_of = |probability: f32| egui::lerp(track.clone(), probability);
        let has_threshold = !matches!(masking.strategy, Strategy::Wrong | Strategy::OnlyOne);
        let threshold_y = has_threshold.then(|| y_of(masking.threshold));
        if let Some(y) = threshold_y {
            let line = [pos2(rect.left() + MARGIN, y), pos2(rect.right(), y)];
            ui.painter().extend(Shape::dashed_line(
                &line,
                Stroke::new(1.2, palette.faint),
                5.0,
                4.0,
            ));
            ui.painter().text(
                pos2(rect.left(), y),
                Align2::LEFT_CENTER,
                format!("ε {:.2}", masking.threshold),
                strong(12.0),
                palette.soft,
            );
        }
        let mut left = rect.left() + MARGIN;
        for (position, (word, width)) in confidence.words.iter().zip(&least).enumerate() {
            let column = Rect::from_x_y_ranges(left..=left + width + spare, rect.y_range());
            left = column.right();
            let response =
                ui.interact(column, ui.scope_id().with(("word", position)), Sense::click());
            let (is_masked, is_pointed_at) =
                (word.teacher.is_some(), response.hovered() || response.has_focus());
            paint(ui, column, word, is_pointed_at, &y_of, threshold_y);
            let state = if is_masked { ", masked" } else { "" };
            describe(&response, Role::Button, || {
                format!(
                    "Word {}: {}, {}{state}",
                    position + 1,
                    word.text,
                    percent(word.student.probability)
                )
            });
            if response.clicked() {
                masking.overrides.retain(|(other, _)| *other != position);
                masking.overrides.push((position, !is_masked));
            }
            if response.clicked() || (is_masked && is_pointed_at) {
                *inspected = Some(position);
            }
            response.on_hover_cursor(egui::CursorIcon::PointingHand);
        }
    });
    let note = match confidence.note_on_unknown_words() {
        Some(note) => egui::RichText::new(sentence(&note)).color(palette.caution),
        None => soft(
            ui,
            "Blue: the student's probability. Violet: the teacher's. Click a word to mask or unmask it.",
        ),
    };
    ui.add(egui::Label::new(note.size(12.0)).truncate());
}

fn paint(
    ui: &Ui,
    column: Rect,
    word: &Word,
    is_pointed_at: bool,
    y_of: &impl Fn(f32) -> f32,
    threshold_y: Option<f32>,
) {
    let (palette, painter) = (Palette::of(ui), ui.painter());
    let mut bars = vec![(word.student.probability, palette.flow(Direction::L2r))];
    bars.extend(word.teacher.iter().map(|(teacher, _)| (teacher.probability, palette.accent)));
    let slot = ((column.width() - 4.0) / bars.len() as f32).min(36.0);
    for (index, &(probability, colour)) in bars.iter().enumerate() {
        let x = column.center().x + slot * (index as f32 - (bars.len() - 1) as f32 / 2.0);
        let top = y_of(probability).min(y_of(0.0) - 2.0);
        painter.rect_filled(
            Rect::from_x_y_ranges(x - 0.42 * slot..=x + 0.42 * slot, top..=y_of(0.0)),
            3.0,
            colour,
        );
        let text =
            if slot < 30.0 { format!("{:.0}", 100.0 * probability) } else { percent(probability) };
        let galley = painter.layout_no_wrap(text, regular(11.5), palette.soft);
        let bottom = pos2(x, label_bottom(top, galley.size().y, threshold_y));
        let label = Align2::CENTER_BOTTOM.anchor_size(bottom, galley.size());
        painter.galley(label.min, galley, palette.soft);
    }
    let plate = column.with_min_y(column.bottom() - PLATE_HEIGHT).shrink2(vec2(2.0, 0.0));
    let fill =
        if word.teacher.is_some() { palette.tint(palette.accent, 0.35) } else { palette.raised };
    let stroke = if is_pointed_at { Stroke::new(1.5, palette.text) } else { Stroke::NONE };
    painter.rect(plate, 6.0, fill, stroke, StrokeKind::Inside);
    let ink = if word.is_known { palette.text } else { palette.caution };
    painter.text(plate.center(), Align2::CENTER_CENTER, &word.text, strong(15.0), ink);
}

/// A label stands on its bar, or on the ε line if that would cross it. The line's dashes would read
/// as minus signs there.
fn label_bottom(bar_top: f32, height: f32, threshold_y: Option<f32>) -> f32 {
    let crossing = threshold_y.filter(|y| (bar_top - 2.0 - height..bar_top).contains(y));
    crossing.unwrap_or(bar_top) - 1.0
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_threshold_line_crosses_no_label() {
        for y in (0..200).map(|step| 0.5 * step as f32) {
            let bottom = super::label_bottom(60.0, 14.0, Some(y));
            assert!(bottom < 60.0 && !(bottom - 14.0..=bottom).contains(&y), "{y}");
        }
    }
}
