//! The layout that the single-image views share: a filmstrip at the side, and a placeholder while
//! an answer is pending.

use boustro_engine::NoAnswer;
use egui::{Key, Rect, ScrollArea, Ui, UiBuilder, Vec2, vec2};

use crate::{
    scene::heat,
    state::{Browsing, Extraction, ScreenImage},
    widgets::{card, error_text, extraction, filmstrip::Filmstrip, placeholder, soft},
};

/// Between cards.
pub const GAP: f32 = 8.0;
const FILMSTRIP_WIDTH: f32 = 92.0;
/// Below this width a view stacks its cards, and below this height it scrolls.
const WIDE: Vec2 = vec2(980.0, 620.0);
/// Below this width, cards and rows of controls no longer stand side by side.
const PHONE_WIDTH: f32 = 620.0;
const LEAST_WIDTH: f32 = 320.0;

/// Whether the window has room for one.
pub fn has_filmstrip(ui: &Ui) -> bool {
    ui.ctx().content_rect().width() >= 1060.0 + FILMSTRIP_WIDTH + GAP
}

/// Lays out a view, beside the filmstrip if there is one and room for it.
pub fn show(
    ui: &mut Ui,
    browsing: &mut Browsing,
    filmstrip: Option<&mut Filmstrip>,
    has_keys: bool,
    view: impl FnOnce(&mut Ui, Rect, &mut Browsing),
) {
    let mut rest = ui.available_rect_before_wrap();
    if has_keys && filmstrip.is_some() {
        let moves =
            [(Key::ArrowUp, -1), (Key::PageUp, -1), (Key::ArrowDown, 1), (Key::PageDown, 1)];
        browsing.list.move_by_keys(ui, &moves);
    }
    if let Some(filmstrip) = filmstrip.filter(|_| has_filmstrip(ui) && !browsing.is_presenting) {
        let strip;
        (strip, rest) = cut_left(rest, FILMSTRIP_WIDTH);
        // All views share it, and its scroll position.
        let shared = UiBuilder::new().scope_id(egui::Id::unique("filmstrip"));
        filmstrip.show(&mut ui.new_child(shared.max_rect(strip)), browsing);
    }
    note_area(ui, rest);
    let ui = &mut ui.new_child(UiBuilder::new().id_salt("view").max_rect(rest));
    let scrolled = ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        let (_, rect) = ui.allocate_space(rest.size().max(vec2(LEAST_WIDTH, WIDE.y)));
        ui.data_mut(|data| data.insert_temp(egui::Id::unique("in a page"), ()));
        view(ui, rect, browsing);
        ui.data_mut(|data| data.remove::<()>(egui::Id::unique("in a page")));
        if let Some(distance) =
            ui.data_mut(|data| data.remove_temp(egui::Id::unique("passed swipe")))
        {
            ui.scroll_with_delta_animation(
                vec2(0.0, distance),
                egui::style::ScrollAnimation::none(),
            );
        }
    });
    ui.data_mut(|data| {
        data.insert_temp(egui::Id::unique("overflow"), scrolled.content_size - rest.size())
    });
}

/// Whether this is called from the view that [`show`] lays out, and not from a panel beside it.
pub fn is_being_drawn(ui: &Ui) -> bool {
    ui.data(|data| data.get_temp::<()>(egui::Id::unique("in a page"))).is_some()
}

pub fn note_area(ui: &Ui, view: Rect) {
    ui.data_mut(|data| data.insert_temp(egui::Id::unique("view area"), view.expand(GAP - 1.0)));
}

/// Where the view was drawn, with a margin but without the filmstrip.
pub fn area(ui: &Ui) -> Rect {
    ui.data(|data| data.get_temp(egui::Id::unique("view area"))).unwrap_or(ui.max_rect())
}

/// The part of the window that the view is seen through.
pub fn visible_rect(ui: &Ui) -> Rect {
    area(ui).shrink(GAP - 1.0)
}

/// Shows a scroll area inside a card.
pub fn scroll_in_card(ui: &mut Ui, area: ScrollArea, contents: impl FnOnce(&mut Ui)) {
    ui.spacing_mut().scroll.kinetic.rubber_band = false;
    let shown = area.show(ui, contents);
    pass_on_swipe(ui, &shown);
}

/// A scroll area takes every swipe that begins on it. Once it can scroll no further that way, this
/// passes the swipe on to the page.
pub fn pass_on_swipe(ui: &Ui, shown: &egui::scroll_area::ScrollAreaOutput<()>) {
    let (offset, distance) = (shown.state.clamped_offset().y, ui.input(|it| it.pointer.delta().y));
    let excess = shown.content_size.y - shown.inner_rect.height();
    let is_at_end = if distance > 0.0 { offset <= 0.0 } else { offset >= excess - 1.0 };
    // This is the id that egui gives to the background of a scroll area.
    if is_at_end && is_being_drawn(ui) && ui.ctx().is_being_dragged(shown.id.with("area")) {
        ui.data_mut(|data| data.insert_temp(egui::Id::unique("passed swipe"), distance));
    }
}

/// Fills the rest of a card with `contents`, which scroll if they are higher.
pub fn scroll_vertically(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    scroll_in_card(ui, ScrollArea::vertical().auto_shrink(false), contents);
}

/// Divides the rest of `ui` into `count` columns, or into rows on a phone.
pub fn side_by_side_or_stacked(ui: &mut Ui, count: usize, mut part: impl FnMut(&mut Ui, usize)) {
    let (_, mut rest) = ui.allocate_space(ui.available_size());
    let is_stacked = is_phone(ui.ctx().content_rect().width());
    let size = (rest.size() + Vec2::splat(GAP)) / count as f32 - Vec2::splat(GAP);
    for index in 0..count {
        let rect;
        (rect, rest) = if is_stacked { cut_top(rest, size.y) } else { cut_left(rest, size.x) };
        part(&mut ui.new_child(UiBuilder::new().id_salt(index).max_rect(rect)), index);
    }
}

/// How much of the view lies beyond the window.
#[cfg(not(target_arch = "wasm32"))]
pub fn overflow(context: &egui::Context) -> Vec2 {
    context
        .data(|data| data.get_temp(egui::Id::unique("overflow")))
        .unwrap_or(Vec2::ZERO)
        .max(Vec2::ZERO)
}

/// The left part of `rect`, and what remains after a gap.
pub fn cut_left(rect: Rect, width: f32) -> (Rect, Rect) {
    let edge = (rect.left() + width).round();
    (rect.with_max_x(edge), rect.with_min_x(edge + GAP))
}

pub fn cut_top(rect: Rect, height: f32) -> (Rect, Rect) {
    let edge = (rect.top() + height).round();
    (rect.with_max_y(edge), rect.with_min_y(edge + GAP))
}

pub fn is_narrow(width: f32) -> bool {
    width < WIDE.x
}

pub fn is_phone(width: f32) -> bool {
    width < PHONE_WIDTH
}

/// Cards of these heights below one another, as wide as `rect`. The page grows to hold them.
pub fn stack<const N: usize>(ui: &mut Ui, mut rect: Rect, heights: [f32; N]) -> [Rect; N] {
    heights.map(|height| {
        let card;
        (card, rect) = cut_top(rect, height);
        ui.expand_to_include_rect(card);
        card
    })
}

pub fn columns<const N: usize>(mut rect: Rect) -> [Rect; N] {
    let width = (rect.width() + GAP) / N as f32 - GAP;
    std::array::from_fn(|_| {
        let column;
        (column, rect) = cut_left(rect, width);
        column
    })
}

pub fn paint_photo(ui: &Ui, picture: Option<&ScreenImage>, frame: Rect) {
    if let Some(picture) = picture {
        picture.paint(ui, heat::fit(frame, picture.aspect()), 6.into());
    }
}

pub fn photo_card(ui: &mut Ui, name: &str, rect: Rect, picture: Option<&ScreenImage>) {
    card(ui, name, rect, |ui| paint_photo(ui, picture, ui.max_rect()));
}

/// The photo, beside the reason that there is nothing else to show.
pub fn waiting(ui: &mut Ui, rect: Rect, browsing: &mut Browsing, why: NoAnswer) {
    let [photo, message] = match is_phone(rect.width()) {
        true => stack(ui, rect, [240.0, 280.0]),
        false => columns(rect),
    };
    photo_card(ui, "photo", photo, browsing.photo());
    card(ui, "message", message, |ui| explain_waiting(ui, browsing, why));
}

pub fn explain_waiting(ui: &mut Ui, browsing: &mut Browsing, why: NoAnswer) {
    match why {
        NoAnswer::Failed(error) => {
            placeholder(ui, "This image cannot be captioned", |ui| error_text(ui, &error))
        }
        NoAnswer::NeedsFeatures { .. } => explain_missing_regions(ui, browsing.extraction),
        NoAnswer::Pending if browsing.loading.failure().is_some() => {
            placeholder(ui, "A download has failed", |ui| {
                ui.label(soft(ui, "This view goes on when you try again."));
            })
        }
        NoAnswer::Pending if !browsing.opened.can_caption() && !browsing.loading.is_opening() => {
            placeholder(ui, "No model can read these images", |ui| {
                ui.label(soft(
                    ui,
                    "Choose one in the Model menu, or drop a checkpoint on this window.",
                ));
            })
        }
        NoAnswer::Pending => {}
    }
}

pub fn explain_missing_regions(ui: &mut Ui, extraction: &mut Extraction) {
    placeholder(ui, extraction.waiting_for(), |ui| extraction::ask_again_button(ui, extraction));
}
