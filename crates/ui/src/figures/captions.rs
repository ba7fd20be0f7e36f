//! The `captions` figure: several photos, each with several systems' captions.

use egui::{Rect, pos2, vec2};

use super::canvas::{Canvas, Photo};
use crate::theme::{PRINT, regular, strong};

const GAP: f32 = 9.0;

pub struct Row {
    pub photo: Photo,
    /// Each system's name, and its caption.
    pub captions: Vec<(String, String)>,
}

pub fn photo_width(page_width: f32) -> f32 {
    (0.36 * page_width).min(170.0)
}

/// Returns the height.
pub fn draw(canvas: &mut Canvas<'_>, width: f32, rows: &[Row]) -> f32 {
    let (left, mut top) = (photo_width(width) + GAP, 0.0);
    for row in rows {
        let size = photo_width(width) * vec2(1.0, (1.0 / row.photo.aspect).min(1.0));
        let photo = canvas.photo(Rect::from_min_size(pos2(0.0, top), size), row.photo);
        for (name, caption) in &row.captions {
            top = canvas.paragraph(pos2(left, top), width - left, name, strong(10.0), PRINT.soft);
            top =
                canvas.paragraph(pos2(left, top), width - left, caption, regular(12.0), PRINT.text)
                    + 3.0;
        }
        top = top.max(photo.bottom()) + GAP;
    }
    top - GAP
}
