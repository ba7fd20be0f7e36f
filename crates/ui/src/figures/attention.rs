//! The `attention` and `evidence` figures: a heat map for each word of the caption, in rows.

use boustro_core::{Trace, decode::trace::Node};
use egui::{Align, Rect, pos2, vec2};

use super::canvas::{Canvas, Photo};
use crate::{
    scene::{heat, tree::short_label, words::word_at},
    theme,
    theme::{PRINT, regular, strong},
};

const LEAST_TILE_WIDTH: f32 = 60.0;
const GAP: f32 = 4.0;
const WORD_HEIGHT: f32 = 18.0;
const SCALE_STEPS: usize = 24;

/// The width of each of `count` heat maps on a page of this `width`, and how many make a row.
pub fn tiling(width: f32, count: usize) -> (f32, usize) {
    let most = (((width + GAP) / (LEAST_TILE_WIDTH + GAP)) as usize).max(1);
    let columns = count.div_ceil(count.div_ceil(most));
    ((width + GAP) / columns as f32 - GAP, columns)
}

/// There is at least one of `words`, and `maps` has the regions' weights for each. Returns the height.
pub fn draw(
    canvas: &mut Canvas<'_>,
    width: f32,
    trace: &Trace,
    words: &[Node],
    (maps, note): (&[Vec<f32>], &str),
    photo: Photo,
) -> f32 {
    let (tile, columns) = tiling(width, words.len());
    let size = vec2(tile, tile / photo.aspect);
    let pitch = size + vec2(GAP, WORD_HEIGHT + GAP);
    for (index, &node) in words.iter().enumerate() {
        let corner = pos2((index % columns) as f32 * pitch.x, (index / columns) as f32 * pitch.y);
        let rect = canvas.photo(Rect::from_min_size(corner, size), photo);
        for (level, parts) in heat::visible_parts(&heat::patches(&trace.regions, &maps[index])) {
            let parts = Vec::from_iter(parts.into_iter().map(|part| heat::within(rect, part)));
            canvas.tiles(&parts, theme::heat_tint(level));
        }
        let below = rect.center_bottom() + vec2(0.0, WORD_HEIGHT / 2.0);
        canvas.text(
            below,
            Align::Center,
            &short_label(word_at(trace, node).bare()),
            strong(11.5),
            PRINT.text,
        );
    }
    let middle = words.len().div_ceil(columns) as f32 * pitch.y + 6.0;
    canvas.text(pos2(0.0, middle), Align::Min, note, regular(10.0), PRINT.soft);

    let mut right = width
        - canvas.text(pos2(width, middle), Align::Max, "highest", regular(10.0), PRINT.soft)
        - 4.0;
    for step in (0..SCALE_STEPS).rev() {
        let cell = Rect::from_x_y_ranges(right - 2.0..=right, middle - 3.5..=middle + 3.5);
        canvas.tiles(&[cell], theme::heat(step as f32 / (SCALE_STEPS - 1) as f32));
        right -= 2.0;
    }
    canvas.text(pos2(right - 4.0, middle), Align::Max, "0", regular(10.0), PRINT.soft);
    middle + 7.0
}
