//! Attention over a photo. Where boxes overlap, the highest weight shows.

use boustro_core::images::regions::Place;
use egui::{Rect, Vec2, pos2, vec2};

pub struct Patch {
    pub region: usize,
    /// As fractions of the photo.
    pub area: Rect,
    pub weight: f32,
    /// The weight over the highest one.
    pub level: f32,
}

pub fn area(place: &Place) -> Option<Rect> {
    let [left, top, right, bottom] = place.corners?.map(|fraction| fraction.clamp(0.0, 1.0));
    Some(Rect::from_two_pos(pos2(left, top), pos2(right, bottom)))
}

/// Such as "3. chair", for a list in which names repeat.
pub fn numbered_name(places: &[Place], region: usize) -> String {
    match grid_side(places) {
        Some(_) => name(places, region),
        None => format!("{}. {}", region + 1, name(places, region)),
    }
}

/// The weights to draw for a word's `evidence`: that of the regions which speak for it. `None` if
/// all of it is within the noise of the estimate.
pub fn of_evidence(evidence: Vec<f32>) -> Option<Vec<f32>> {
    const NOISE: f32 = 0.015;
    let is_clear = evidence.iter().any(|&effect| effect > NOISE);
    is_clear.then(|| evidence.into_iter().map(|effect| effect.max(0.0)).collect())
}

/// The boxes in painting order, weakest first, so that each covers the weaker ones.
pub fn patches(places: &[Place], weights: &[f32]) -> Vec<Patch> {
    let peak = weights.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let patches =
        places.iter().zip(weights).enumerate().filter_map(|(region, (place, &weight))| {
            Some(Patch { region, area: area(place)?, weight, level: weight / peak })
        });
    let mut patches: Vec<_> = patches.collect();
    patches.sort_by(|a, b| a.weight.total_cmp(&b.weight));
    patches
}

/// The photo in pieces that do not overlap. For each level that shows, the pieces that have it, as
/// fractions of the photo. What no box covers has level 0.
pub fn visible_parts(patches: &[Patch]) -> Vec<(f32, Vec<Rect>)> {
    let [xs, ys] = [0, 1].map(|axis| {
        let edges = patches.iter().flat_map(|patch| [patch.area.min[axis], patch.area.max[axis]]);
        let mut edges: Vec<_> = edges.chain([0.0, 1.0]).collect();
        edges.sort_by(f32::total_cmp);
        edges.dedup();
        edges
    });
    let levels = patches.iter().map(|patch| patch.level).chain([0.0]);
    let mut parts: Vec<_> = levels.map(|level| (level, Vec::new())).collect();
    for y in ys.windows(2) {
        let cells = xs.windows(2).map(|x| Rect::from_x_y_ranges(x[0]..=x[1], y[0]..=y[1]));
        let top = |cell: Rect| patches.iter().rposition(|patch| patch.area.contains(cell.center()));
        let cells = Vec::from_iter(cells.map(|cell| (top(cell).unwrap_or(patches.len()), cell)));
        for run in cells.chunk_by(|a, b| a.0 == b.0) {
            parts[run[0].0].1.push(run[0].1.union(run[run.len() - 1].1));
        }
    }
    parts.retain(|(_, pieces)| !pieces.is_empty());
    parts
}

/// The regions in the order in which they take the pointer, last on top: small objects over
/// large ones, and all objects over the unlabelled cells.
pub fn stacking(places: &[Place]) -> Vec<(usize, Rect)> {
    let boxes =
        places.iter().enumerate().filter_map(|(region, place)| Some((region, area(place)?)));
    let mut boxes: Vec<_> = boxes.collect();
    boxes.sort_by(|a, b| b.1.area().total_cmp(&a.1.area()));
    boxes.sort_by_key(|(region, _)| places[*region].label.is_some());
    boxes
}

/// The number of rows, if the regions are just the cells of a square grid, row by row.
pub fn grid_side(places: &[Place]) -> Option<usize> {
    let side = places.len().isqrt();
    let is_cell = |(index, place): (usize, &Place)| {
        let corner = pos2((index % side) as f32, (index / side) as f32);
        let cell = Rect::from_min_size(corner, Vec2::splat(1.0)) / side as f32;
        let is_near = |own: Rect| own.min.distance(cell.min) + own.max.distance(cell.max) < 1e-3;
        place.label.is_none() && area(place).is_some_and(is_near)
    };
    (side > 3 && side * side == places.len() && places.iter().enumerate().all(is_cell))
        .then_some(side)
}

/// What to call a region: its label, its place in a grid, or its number.
pub fn name(places: &[Place], region: usize) -> String {
    const CELLS: [[&str; 3]; 3] = [
        ["top left", "top", "top right"],
        ["left", "centre", "right"],
        ["bottom left", "bottom", "bottom right"],
    ];
    let is_cell = |area: &Rect| (area.size() - Vec2::splat(1.0 / 3.0)).length() < 1e-3;
    match (&places[region].label, area(&places[region]).filter(is_cell)) {
        (Some(label), _) => label.clone(),
        (None, Some(cell)) => {
            let third = |fraction: f32| ((fraction * 3.0) as usize).min(2);
            format!("{} cell", CELLS[third(cell.center().y)][third(cell.center().x)])
        }
        (None, None) => match grid_side(places) {
            Some(side) => format!("row {}, column {}", region / side + 1, region % side + 1),
            None => format!("region {}", region + 1),
        },
    }
}

/// `area`, given in fractions, within `frame`.
pub fn within(frame: Rect, area: Rect) -> Rect {
    Rect::from_min_max(frame.lerp_inside(area.min.to_vec2()), frame.lerp_inside(area.max.to_vec2()))
}

/// The largest rectangle of the given width over height, centred in `frame`.
pub fn fit(frame: Rect, aspect: f32) -> Rect {
    let height = frame.height().min(frame.width() / aspect);
    Rect::from_center_size(frame.center(), vec2(height * aspect, height))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strong_boxes_cover_weak_ones_and_small_objects_take_the_pointer() {
        let place = |side: f32, label: Option<&str>| Place {
            corners: Some([0.0, 0.0, side, side]),
            label: label.map(String::from),
            score: None,
        };
        let places = [
            place(0.2, Some("cup")),
            place(0.9, Some("table")),
            place(1.0 / 3.0, None),
            Place::default(),
        ];
        let painted: Vec<_> =
            patches(&places, &[0.2, 0.1, 0.4, 0.3]).iter().map(|p| (p.region, p.level)).collect();
        assert_eq!(painted, [(1, 0.25), (0, 0.5), (2, 1.0)]);
        let parts = visible_parts(&patches(&places, &[0.2, 0.1, 0.4, 0.3]));
        let areas =
            parts.iter().flat_map(|(level, pieces)| [*level, pieces.iter().map(Rect::area).sum()]);
        // The cell hides the cup, and a ninth of the photo from the table.
        boustro_ops::testing::assert_close(
            &Vec::from_iter(areas),
            &[0.25, 0.81 - 1.0 / 9.0, 1.0, 1.0 / 9.0, 0.0, 0.19],
            1e-6,
        );
        assert_eq!(
            stacking(&places).iter().map(|(region, _)| *region).collect::<Vec<_>>(),
            [2, 1, 0]
        );
        assert_eq!(
            [0, 2, 3].map(|region| name(&places, region)),
            ["cup", "top left cell", "region 4"]
        );
    }
}
