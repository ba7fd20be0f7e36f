//! The parts of the explanatory diagrams: a window, labelled boxes, and arrows.

use egui::{
    Align, Align2, Color32, Context, Painter, Pos2, Rect, Sense, Shape, Stroke, StrokeKind, Ui,
    Window, accesskit::Role, text::LayoutJob, vec2,
};

use super::describe;
use crate::theme::{Palette, regular, strong};

/// A window that stays over its view, so that the diagram follows what is done there. It opens in
/// `corner`.
pub fn window(
    context: &Context,
    title: &str,
    corner: Align2,
    is_open: &mut bool,
    contents: impl FnOnce(&mut Ui),
) {
    let screen = context.content_rect();
    let size = vec2(520.0, 420.0).min(screen.size() - vec2(36.0, 100.0));
    Window::new(title)
        .open(is_open)
        .collapsible(false)
        .fixed_size(size)
        .vscroll(true)
        .pivot(corner)
        .default_pos(corner.pos_in_rect(&screen.shrink(12.0).with_min_y(52.0)))
        .show(context, contents);
}

/// Places are shares of its width and height.
pub struct Diagram {
    painter: Painter,
    palette: &'static Palette,
    area: Rect,
}

impl Diagram {
    /// `description` is for screen readers.
    pub fn new(ui: &mut Ui, height: f32, description: &str) -> Self {
        let (area, response) =
            ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::hover());
        describe(&response, Role::Image, || description.to_owned());
        Self { painter: ui.painter().clone(), palette: Palette::of(ui), area }
    }

    /// A box around `centre`, with a heading over a text.
    pub fn block(
        &self,
        centre: [f32; 2],
        width: f32,
        colour: Color32,
        heading: &str,
        text: &str,
    ) -> Rect {
        let (palette, width) = (self.palette, width * self.area.width());
        let mut job = LayoutJob::simple(heading.to_owned(), strong(12.0), colour, width - 10.0);
        if !text.is_empty() {
            job.append(
                &format!("\n{text}"),
                0.0,
                egui::TextFormat::simple(regular(12.5), palette.text),
            );
        }
        (job.halign, job.wrap.max_rows) = (Align::Center, 4);
        let galley = self.painter.layout_job(job);
        let rect = Rect::from_center_size(
            self.area.lerp_inside(centre),
            vec2(width, galley.size().y + 10.0),
        );
        self.painter.rect(
            rect,
            7.0,
            palette.tint(colour, 0.13),
            Stroke::new(1.0, colour),
            StrokeKind::Inside,
        );
        self.painter.galley(rect.center_top() + vec2(0.0, 5.0), galley, palette.text);
        rect
    }

    /// One of no width is dashed: the path is there, but carries nothing.
    pub fn arrow(&self, from: Pos2, to: Pos2, width: f32, colour: Color32) {
        let along = (to - from).normalized() * (6.0 + width);
        let (neck, across) = (to - along, 0.6 * along.rot90());
        match width > 0.0 {
            true => _ = self.painter.line_segment([from, neck], Stroke::new(width, colour)),
            false => self.painter.extend(Shape::dashed_line(
                &[from, neck],
                Stroke::new(1.0, colour),
                3.0,
                3.0,
            )),
        }
        self.painter.add(Shape::convex_polygon(
            vec![to, neck + across, neck - across],
            colour,
            Stroke::NONE,
        ));
    }
}
