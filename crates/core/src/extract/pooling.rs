//! Chooses a photo's regions (detected objects and grid cells), and pools SigLIP's patch features
//! inside each.

use super::{WIDTH, detr::Detection, siglip::BASE_224};
use crate::images::regions::Place;

const MIN_SCORE: f32 = 0.7;
const MAX_OBJECTS: usize = 8;
/// Cells along each side of the grid.
const GRID: usize = 3;

/// The largest of the confident objects, largest first; then the grid's cells, row by row.
pub fn places(mut objects: Vec<Detection<'_>>) -> Vec<Place> {
    for object in &mut objects {
        object.corners = object.corners.map(|corner| corner.clamp(0.0, 1.0));
    }
    objects.retain(|object| object.score >= MIN_SCORE && area(object.corners) > 0.0);
    objects.sort_by(|a, b| area(b.corners).total_cmp(&area(a.corners)));
    let objects = objects.iter().take(MAX_OBJECTS).map(|object| Place {
        corners: Some(object.corners),
        label: Some(object.label.to_owned()),
        score: Some(object.score),
    });
    objects.chain(grid(GRID)).collect()
}

/// For each place, the mean of the `[196, 768]` patches, each weighted by the share of it inside
/// the box, and rescaled to length √768.
pub fn features(patches: &[f32], places: &[Place]) -> Vec<f32> {
    let mut features = vec![0.0; places.len() * WIDTH];
    let boxes = places.iter().filter_map(|place| place.corners);
    for (feature, [left, top, right, bottom]) in features.chunks_mut(WIDTH).zip(boxes) {
        for (index, patch) in patches.chunks(WIDTH).enumerate() {
            let [x1, y1, x2, y2] = cell(index, BASE_224.patches);
            let shared = area([x1.max(left), y1.max(top), x2.min(right), y2.min(bottom)]);
            if shared > 0.0 {
                feature.iter_mut().zip(patch).for_each(|(sum, value)| *sum += shared * value);
            }
        }
        let squares: f64 = feature.iter().map(|&value| f64::from(value).powi(2)).sum();
        let scale = (WIDTH as f64 / squares).sqrt() as f32;
        feature.iter_mut().for_each(|value| *value *= scale);
    }
    features
}

/// The cells of a `side` by `side` grid over the photo, row by row.
pub fn grid(side: usize) -> Vec<Place> {
    let place = |index| Place { corners: Some(cell(index, side)), ..Place::default() };
    (0..side * side).map(place).collect()
}

/// The corners of cell `index` of that grid.
fn cell(index: usize, side: usize) -> [f32; 4] {
    let (column, row) = (index % side, index / side);
    [column, row, column + 1, row + 1].map(|line| line as f32 / side as f32)
}

fn area([left, top, right, bottom]: [f32; 4]) -> f32 {
    (right - left).max(0.0) * (bottom - top).max(0.0)
}
