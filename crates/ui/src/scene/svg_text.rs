//! Text as SVG elements. It is written in logical order, and the viewer shapes it.

use egui::{
    Color32, FontFamily, Pos2, Rangef, TextFormat,
    epaint::{TextShape, text::Glyph},
};
use unicode_bidi::{BidiClass, Direction, bidi_class, get_base_direction};

use super::svg::paint;

/// A character or a word of a layout job's text, after the index of its section.
type Piece<'a> = (usize, &'a str);

/// One element for each run of one format in a row. `logical` gives the original of a line whose
/// words were reordered for drawing.
pub fn of_shape(shape: &TextShape, logical: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    let (galley, job) = (&shape.galley, &shape.galley.job);
    let has_right_to_left = job.text.contains(is_right_to_left);
    let mut pieces = job.sections.iter().enumerate().flat_map(|(index, section)| {
        let text = &job.text[section.byte_range.start.0..section.byte_range.end.0];
        // A row has a glyph for each character, except in right-to-left scripts. There, only the
        // words can be counted.
        let pieces = match has_right_to_left {
            true => Vec::from_iter(text.split_whitespace()),
            false => Vec::from_iter(text.split_inclusive(|_| true).filter(|it| *it != "\n")),
        };
        pieces.into_iter().map(move |piece| (index, piece))
    });
    let mut elements = Vec::new();
    for (number, row) in galley.rows.iter().enumerate() {
        let is_space = |glyph: &Glyph| glyph.chr.is_whitespace() && glyph.advance_width > 0.0;
        let groups = match has_right_to_left {
            true => Vec::from_iter(row.glyphs.split(is_space).filter(|it| it.iter().any(is_inked))),
            false => Vec::from_iter(row.glyphs.chunks(1)),
        };
        let mut drawn: Vec<(&[Glyph], Piece<'_>)> = groups.into_iter().zip(&mut pieces).collect();
        let is_cut = galley.elided && number + 1 == galley.rows.len();
        if let Some((_, (_, last))) = drawn.last_mut().filter(|_| is_cut) {
            *last = "…";
        }
        for run in drawn.chunk_by(|a, b| a.1.0 == b.1.0) {
            let inked = run.iter().flat_map(|(glyphs, _)| *glyphs).filter(|glyph| is_inked(glyph));
            let ends = inked.flat_map(|glyph| [glyph.pos.x, glyph.max_x()]);
            let (Some(left), Some(right)) = (ends.clone().reduce(f32::min), ends.reduce(f32::max))
            else {
                continue;
            };
            let (glyphs, (section, _)) = run[0];
            let mut format = job.sections[section].format.clone();
            let own = if format.color == Color32::PLACEHOLDER {
                shape.fallback_color
            } else {
                format.color
            };
            format.color =
                shape.override_text_color.unwrap_or(own).gamma_multiply(shape.opacity_factor);
            let texts = Vec::from_iter(run.iter().map(|(_, (_, text))| *text));
            let text = texts.join(if has_right_to_left { " " } else { "" });
            let text = logical(text.trim()).unwrap_or(text);
            let Pos2 { x, y } = shape.pos + row.pos.to_vec2();
            elements.push(element(
                Rangef::new(x + left, x + right),
                y + glyphs[0].pos.y,
                text.trim(),
                &format,
            ));
        }
    }
    elements
}

fn is_inked(glyph: &Glyph) -> bool {
    !glyph.chr.is_whitespace() && glyph.advance_width > 0.0
}

pub fn is_right_to_left(letter: char) -> bool {
    matches!(bidi_class(letter), BidiClass::R | BidiClass::AL)
}

/// A line of text over `span`, on `baseline`.
pub fn element(span: Rangef, baseline: f32, text: &str, format: &TextFormat) -> String {
    let place = if get_base_direction(text) == Direction::Rtl {
        // Viewers disagree on which end is the start of such a text, but not on its middle.
        format!(r#"x="{:.1}" text-anchor="middle" direction="rtl""#, span.center())
    } else if text.chars().any(|it| it.is_alphabetic() && it > '\u{52f}') {
        // Stretching would tear apart the letters of scripts after Cyrillic, which join or stack.
        format!(r#"x="{:.1}""#, span.min)
    } else {
        // Its length is fixed, so that it fits in any font.
        format!(r#"x="{:.1}" textLength="{:.1}""#, span.min, span.span())
    };
    let (ink, style) = (paint("fill", format.color), style(format));
    format!(r#"<text y="{baseline:.1}" {ink}{style} {place}>{}</text>"#, escaped(text))
}

fn style(format: &TextFormat) -> String {
    let options = [
        (matches!(format.font_id.family, FontFamily::Name(_)), r#" font-weight="600""#),
        (format.italics, r#" font-style="italic""#),
        (!format.underline.is_empty(), r#" text-decoration="underline""#),
        (
            format.underline.is_empty() && !format.strikethrough.is_empty(),
            r#" text-decoration="line-through""#,
        ),
    ];
    let chosen: String = options
        .into_iter()
        .filter_map(|(applies, attribute)| applies.then_some(attribute))
        .collect();
    format!(r#" font-size="{}"{chosen}"#, format.font_id.size)
}

/// XML cannot hold control characters at all.
fn escaped(text: &str) -> String {
    let allowed =
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    allowed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
