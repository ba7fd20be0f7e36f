//! The gallery's images as a column of thumbnails.

use egui::{Sense, Stroke, StrokeKind, Ui, accesskit::Role, vec2};

use crate::{
    state::Browsing,
    theme::Palette,
    widgets::{describe, show_rows},
};

#[derive(Default)]
pub struct Filmstrip {
    scrolled_to: Option<usize>,
}

impl Filmstrip {
    pub fn show(&mut self, ui: &mut Ui, browsing: &mut Browsing) {
        let Browsing { list, images, engine, opened, .. } = browsing;
        let Some(shown) = list.shown.clone() else { return };
        let size = vec2(ui.available_width(), (0.72 * ui.available_width()).round());
        let position = list.position();
        let target =
            position.filter(|_| std::mem::replace(&mut self.scrolled_to, position) != position);
        show_rows(ui, "filmstrip", size.y, shown.len(), target, |ui, row| {
            let (image, (_, rect)) = (shown[row], ui.allocate_space(size));
            let response = ui.interact(rect, ui.scope_id().with(("frame", image)), Sense::click());
            let record = engine.describe_image(opened, image);
            let name = || record.as_ref().map_or("Image".into(), |it| format!("Image {}", it.id));
            describe(&response, Role::Button, name);
            let palette = Palette::of(ui);
            ui.painter().rect_filled(rect, 7.0, palette.card);
            if let Some(picture) = images.thumbnail(image) {
                picture.paint(ui, rect, 7.into());
            }
            if list.image == Some(image) || response.has_focus() {
                ui.painter().rect_stroke(
                    rect,
                    7.0,
                    Stroke::new(3.0, palette.accent),
                    StrokeKind::Inside,
                );
            } else if !response.hovered() {
                ui.painter().rect_filled(rect, 7.0, palette.background.gamma_multiply(0.3));
            }
            if response.on_hover_text(name()).clicked() {
                list.image = Some(image);
            }
        });
    }
}
