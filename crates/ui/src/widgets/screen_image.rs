//! Paints a photo, or the labelled boxes that stand in for a missing one.

use egui::{Align2, CornerRadius, Rect, Stroke, StrokeKind, Ui, epaint::RectShape, pos2, vec2};

use super::paint_clipped;
use crate::{
    scene::heat,
    state::ScreenImage,
    theme::{Palette, regular},
};

pub const WHOLE: Rect = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));

impl ScreenImage {
    /// Fits the whole photo into `rect`, on a plain ground.
    pub fn paint_whole(&self, ui: &Ui, rect: Rect, corners: CornerRadius) {
        if self.texture.is_none() {
            return self.paint(ui, rect, corners);
        }
        let photo = heat::fit(rect, self.aspect());
        // Only a photo that nearly fills the rectangle reaches its round corners.
        let is_at_corners = (rect.size() - photo.size()).max_elem() < 2.0 * f32::from(corners.nw);
        ui.painter().rect_filled(rect, corners, Palette::of(ui).raised);
        self.paint(ui, photo, if is_at_corners { corners } else { CornerRadius::ZERO });
    }

    /// Fills `rect`, cropping the photo to its middle.
    pub fn paint(&self, ui: &Ui, rect: Rect, corners: CornerRadius) {
        let palette = Palette::of(ui);
        if let Some(texture) = &self.texture {
            let crop = heat::fit(WHOLE, rect.aspect_ratio() / self.aspect());
            let shape = RectShape::filled(rect, corners, egui::Color32::WHITE);
            ui.painter().add(shape.with_texture(texture.id(), crop));
            return;
        }
        let painter = ui.painter().with_clip_rect(rect);
        painter.rect_filled(rect, corners, palette.raised);
        let has_labels = self.places.iter().any(|place| place.label.is_some());
        let mut taken: Vec<Rect> = Vec::new();
        let drawn = self.places.iter().filter(|place| place.label.is_some() || !has_labels);
        for (place, area) in drawn.filter_map(|place| Some((place, heat::area(place)?))) {
            let outline = heat::within(rect.shrink(3.0), area);
            let stroke = Stroke::new(1.0, palette.accent.gamma_multiply(0.7));
            painter.rect(
                outline,
                2.0,
                palette.accent.gamma_multiply(0.05),
                stroke,
                StrokeKind::Inside,
            );
            let Some(label) = place.label.as_ref().filter(|_| rect.width() > 150.0) else {
                continue;
            };
            let size = vec2(6.5 * label.len() as f32, 13.0);
            let corner = (outline.min + vec2(4.0, 2.0)).min(rect.max - size);
            let text = Rect::from_min_size(corner, size);
            if !taken.iter().any(|other| other.intersects(text)) {
                paint_clipped(
                    &painter,
                    text.with_max_x(text.right() + 20.0),
                    label,
                    regular(11.5),
                    palette.soft,
                    1,
                );
                taken.push(text);
            }
        }
        let has_boxes = self.places.iter().any(|place| place.corners.is_some());
        match (&self.error, has_boxes) {
            (Some(_), _) => painter.text(
                rect.center(),
                Align2::CENTER_CENTER,
                "unreadable",
                regular(12.0),
                palette.danger,
            ),
            (None, false) => painter.text(
                rect.center(),
                Align2::CENTER_CENTER,
                "no photo",
                regular(12.0),
                palette.faint,
            ),
            (None, true) => return,
        };
    }
}
