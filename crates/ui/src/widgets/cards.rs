//! The rounded panels that views are made of. A card can be found, scrolled to, and maximised, by
//! its name.

use egui::{Align, Context, Id, Layout, Rect, Sense, Stroke, Ui, UiBuilder, accesskit::Role, vec2};

use super::{describe, page};
use crate::theme::Palette;

pub const CARD_PADDING: f32 = 12.0;
pub const CARD_RADIUS: f32 = 10.0;

/// Draws a card over `rect`, and its contents inside it. While a card is maximised it covers the
/// view, and the others go on working unseen.
pub fn card<T>(ui: &mut Ui, name: &str, rect: Rect, contents: impl FnOnce(&mut Ui) -> T) -> T {
    let mut result = None;
    draw_card(ui, name, rect, Box::new(|ui| result = Some(contents(ui))));
    result.expect("a card always draws its contents")
}

fn draw_card(ui: &mut Ui, name: &str, mut rect: Rect, contents: Box<dyn FnOnce(&mut Ui) + '_>) {
    let can_be_maximised = page::is_being_drawn(ui);
    let maximised = maximised_card(ui.ctx()).filter(|_| can_be_maximised);
    let is_maximised = maximised.as_deref() == Some(name);
    let mut outside = UiBuilder::new().id_salt(name);
    if is_maximised {
        rect = page::visible_rect(ui);
        maximise_card(ui.ctx(), Some(name));
    } else if maximised.is_some() {
        outside = outside.invisible();
    }
    let ui = &mut ui.new_child(outside.max_rect(rect));
    ui.painter().rect_filled(rect, CARD_RADIUS, Palette::of(ui).card);
    ui.data_mut(|data| data.insert_temp(egui::Id::unique(("card", name)), rect));
    if ui.data_mut(|data| data.remove_temp::<bool>(egui::Id::unique(("scroll to", name)))).is_some()
    {
        ui.scroll_to_rect(rect, None);
    }
    let inside = UiBuilder::new().id_salt("inside").max_rect(rect.shrink(CARD_PADDING));
    let mut inside = ui.new_child(inside.layout(Layout::top_down(Align::Min)));
    inside.shrink_clip_rect(rect.shrink(2.0));
    contents(&mut inside);
    if is_maximised || (can_be_maximised && ui.rect_contains_pointer(rect)) {
        corner_button(ui, rect, name, is_maximised);
    }
}

fn corner_button(ui: &Ui, card: Rect, name: &str, is_maximised: bool) {
    let rect = Rect::from_two_pos(card.right_top(), card.right_top() + vec2(-18.0, 18.0));
    let response = ui.interact(rect, ui.scope_id().with("maximise"), Sense::click());
    let label = if is_maximised { "Show all cards" } else { "Maximise this card" };
    describe(&response, Role::Button, || label.to_owned());
    let palette = Palette::of(ui);
    let stroke = Stroke::new(1.5, if response.hovered() { palette.text } else { palette.faint });
    let (icon, side) = (rect.shrink(5.0), if is_maximised { -1.0 } else { 1.0 });
    let tip = icon.center() + side * vec2(4.0, -4.0);
    ui.painter().line(vec![icon.left_top(), tip, icon.right_bottom()], stroke);
    let is_pressed = !ui.ctx().egui_wants_keyboard_input()
        && ui.input_mut(|input| {
            input.modifiers.is_none() && input.consume_key(input.modifiers, egui::Key::Z)
        });
    if response.on_hover_text(format!("{label} (Z)")).clicked() || is_pressed {
        maximise_card(ui.ctx(), Some(name).filter(|_| !is_maximised));
        ui.ctx().request_repaint();
    }
}

/// A card stays maximised for as long as each frame draws it.
pub fn maximise_card(context: &Context, name: Option<&str>) {
    let state = (name.map(str::to_owned), context.cumulative_frame_nr());
    context.data_mut(|data| data.insert_temp(Id::unique("maximised card"), state));
}

pub fn maximised_card(context: &Context) -> Option<String> {
    let (name, frame): (Option<String>, u64) =
        context.data(|data| data.get_temp(Id::unique("maximised card")))?;
    name.filter(|_| frame + 1 >= context.cumulative_frame_nr())
}

/// Takes effect when the card of that name is next drawn.
pub fn scroll_to_card(context: &egui::Context, name: &str) {
    context.data_mut(|data| data.insert_temp(egui::Id::unique(("scroll to", name)), true));
}

/// Where the card of that name was last drawn.
pub fn card_rect(context: &egui::Context, name: &str) -> Option<Rect> {
    context.data(|data| data.get_temp(egui::Id::unique(("card", name))))
}
