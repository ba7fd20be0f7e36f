//! Hidden regions on the photo: their marks, and hiding a grid's cells by dragging over them.

use boustro_core::Trace;
use egui::{Align2, Rect, Sense, Stroke, StrokeKind, Ui};

use crate::{
    scene::heat,
    state::Editing,
    theme::{ON_PHOTO, UNDER_TEXT_ON_PHOTO},
    widgets::paint_tag,
};

/// Marks the `hidden` regions of the photo in `area`.
pub fn paint(ui: &Ui, area: Rect, trace: &Trace, hidden: &[usize]) {
    let (count, is_grid) = (trace.regions.len(), heat::grid_side(&trace.regions).is_some());
    // Where most of the overlapping boxes are hidden, the few that are kept are marked instead.
    let marks_kept = 2 * hidden.len() > count && !is_grid;
    let (name, shade) = if marks_kept { ("kept", 0.0) } else { ("hidden", 0.6) };
    let marked = (0..count).filter(|region| hidden.contains(region) != marks_kept);
    for part in marked.filter_map(|region| heat::area(&trace.regions[region])) {
        let (rect, painter) = (heat::within(area, part), ui.painter());
        if is_grid {
            painter.rect_filled(rect, 0.0, egui::Color32::from_gray(60));
            let stroke = Stroke::new(1.0, ON_PHOTO.gamma_multiply(0.3));
            painter.line_segment([rect.left_bottom(), rect.right_top()], stroke);
        } else {
            let fill = UNDER_TEXT_ON_PHOTO.gamma_multiply(shade);
            painter.rect(rect, 2.0, fill, Stroke::new(1.5, ON_PHOTO), StrokeKind::Inside);
            let (at, anchor) = (rect.center(), Align2::CENTER_CENTER);
            paint_tag(painter, at, anchor, name, ON_PHOTO, UNDER_TEXT_ON_PHOTO);
        }
    }
}

/// Lets the mouse drag a rectangle over a grid. That hides its cells, or shows them if they are all
/// hidden. A finger scrolls the page instead.
pub fn by_dragging(ui: &Ui, area: Rect, trace: &Trace, editing: &mut Editing) {
    if heat::grid_side(&trace.regions).is_none() || ui.input(|input| input.any_touches()) {
        return;
    }
    let response = ui.interact(area, ui.scope_id().with("cells"), Sense::DRAG);
    // egui forgets where the press was as soon as the button is released.
    if let Some(origin) = ui.input(|it| it.pointer.press_origin()).filter(|_| response.dragged()) {
        ui.data_mut(|data| data.insert_temp(response.id, origin));
    }
    let origin = ui.data(|data| data.get_temp(response.id));
    let Some((from, to)) = origin.zip(response.interact_pointer_pos()) else { return };
    let rect_of = |cell: usize| heat::area(&trace.regions[cell]).map(|it| heat::within(area, it));
    let is_covered = |&cell: &usize| {
        rect_of(cell).is_some_and(|rect| rect.intersects(Rect::from_two_pos(from, to)))
    };
    let cells = Vec::from_iter((0..trace.regions.len()).filter(is_covered));
    // A short drag is a click, which selects its cell.
    if cells.len() < 2 {
        return;
    }
    if response.drag_stopped() {
        let hidden = editing.current().hidden;
        let hides = !cells.iter().all(|cell| hidden.contains(cell));
        let is_hidden =
            |cell: &usize| if cells.contains(cell) { hides } else { hidden.contains(cell) };
        let hidden = Vec::from_iter((0..trace.regions.len()).filter(is_hidden));
        // The model needs at least one.
        if hidden.len() < trace.regions.len() {
            _ = editing.edit(|edits| edits.hidden = hidden);
        }
    } else if let Some(rect) = cells.into_iter().filter_map(rect_of).reduce(Rect::union) {
        let fill = UNDER_TEXT_ON_PHOTO.gamma_multiply(0.5);
        ui.painter().rect(rect, 0.0, fill, Stroke::new(2.0, ON_PHOTO), StrokeKind::Inside);
    }
}
