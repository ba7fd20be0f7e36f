//! Puts text with right-to-left scripts, such as Arabic and Hebrew, into the order in which it is drawn.
//!
//! egui shapes each word in its own direction, but lays the words out from left to right. So the
//! words of each line are reordered here, by Unicode's bidirectional algorithm.

use egui::{Color32, FontId, Painter};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

use crate::scene::{svg_text::is_right_to_left, words::wrapped};

/// It has no direction of its own, but is in the font of the word before it, and is shaped with that.
const ARABIC_COMMA: char = '\u{60c}';

/// The text with a line break wherever it wraps at `width`. `None` if it needs no reordering.
pub fn reordered(painter: &Painter, text: &str, font: FontId, width: f32) -> Option<String> {
    if text.is_ascii() || !text.contains(is_right_to_left) {
        return None;
    }
    let level = ParagraphBidiInfo::new(text, None).paragraph_level;
    let fits = |line: &str| {
        painter.layout_no_wrap(line.into(), font.clone(), Color32::WHITE).size().x < width - 2.0
    };
    let drawn = wrapped(text, fits).into_iter().map(|line| {
        let drawn = reorder_line(&line, level);
        painter.ctx().data_mut(|data| data.insert_temp(original_id(&drawn), line));
        drawn
    });
    Some(Vec::from_iter(drawn).join("\n"))
}

fn original_id(drawn: &str) -> egui::Id {
    egui::Id::unique(("before reordering", drawn.trim()))
}

/// The line that [`reordered`] made this one from, for exporting it as text.
pub fn original(context: &egui::Context, drawn: &str) -> Option<String> {
    context.data(|data| data.get_temp(original_id(drawn)))
}

/// [`reordered`] for a label that takes the available width, or else the text as it is.
pub fn for_label(ui: &egui::Ui, text: &str, font: FontId) -> String {
    reordered(ui.painter(), text, font, ui.available_width()).unwrap_or_else(|| text.to_owned())
}

fn reorder_line(line: &str, level: Level) -> String {
    let (levels, runs) = ParagraphBidiInfo::new(line, Some(level)).visual_runs(0..line.len());
    let mut pieces = Vec::new();
    for run in runs {
        if levels[run.start].is_ltr() {
            pieces.push(line[run].to_owned());
            continue;
        }
        // A word keeps the order of its letters, because shaping turns it around.
        let letters = Vec::from_iter(line[run].chars());
        let is_one_word = |a: &char, b: &char| {
            [a, b].iter().all(|it| {
                is_right_to_left(**it) || **it == ARABIC_COMMA || bidi_class(**it) == BidiClass::NSM
            })
        };
        let mirrored = |letter: &char| match letter {
            '(' => ')',
            ')' => '(',
            '[' => ']',
            ']' => '[',
            other => *other,
        };
        pieces.extend(
            letters.chunk_by(is_one_word).rev().map(|word| word.iter().map(mirrored).collect()),
        );
    }
    pieces.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_run_from_the_right_and_latin_ones_keep_their_own_order() {
        assert_eq!(reorder_line("כלב ליד New York בשלג.", Level::rtl()), ".בשלג New York ליד כלב");
        assert_eq!(
            reorder_line("a sign says שלום עולם here", Level::ltr()),
            "a sign says עולם שלום here"
        );
    }
}
