//! A white page to draw a figure on.

use boustro_engine::SvgDocument;
use egui::{Align, Color32, Context, FontId, Pos2, Rangef, Rect, Shape, Stroke, TextFormat, pos2};

use crate::{
    scene::{
        heat,
        svg::{Drawing, PhotoKey},
        svg_text,
    },
    state::ScreenImage,
    theme::{PRINT, regular},
};

/// Figures are laid out at the sizes of the screen, and printed smaller: 12 units are 8 points.
pub const UNITS_PER_POINT: f32 = 1.5;
pub const MARGIN: f32 = 2.0;

pub struct Canvas<'a> {
    context: &'a Context,
    drawing: Drawing,
}

/// A photo that can be embedded, or only its proportions.
#[derive(Clone, Copy)]
pub struct Photo {
    pub key: Option<PhotoKey>,
    pub aspect: f32,
}

impl Photo {
    /// `width` is in units.
    pub fn new(image: Option<usize>, shown: Option<&ScreenImage>, width: f32) -> Self {
        let aspect = shown.map_or(4.0 / 3.0, ScreenImage::aspect);
        // About 400 pixels an inch.
        let side = (4.0 * width / aspect.min(1.0)).clamp(400.0, 1600.0) as u32;
        let has_pixels = shown.is_some_and(|shown| shown.texture.is_some());
        Self { key: image.filter(|_| has_pixels).map(|image| (image, side)), aspect }
    }
}

impl<'a> Canvas<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, drawing: Drawing::default() }
    }

    pub fn width_of(&self, text: &str, font: &FontId) -> f32 {
        let lay_out = |fonts: &mut egui::epaint::FontsView<'_>| {
            fonts.layout_no_wrap(text.to_owned(), font.clone(), Color32::BLACK).size().x
        };
        self.context.fonts_mut(lay_out)
    }

    pub fn add(&mut self, shape: impl Into<Shape>) {
        self.drawing.plain_shape(&shape.into());
    }

    pub fn fill(&mut self, rect: Rect, radius: f32, colour: Color32) {
        self.add(Shape::rect_filled(rect, radius, colour));
    }

    pub fn line(&mut self, points: &[Pos2], stroke: Stroke, is_dashed: bool) {
        match is_dashed {
            true => self.add(Shape::dashed_line(points, stroke, 4.0, 3.0)),
            false => self.add(Shape::line(points.to_vec(), stroke)),
        }
    }

    /// Rectangles of one colour, with no seams between them.
    pub fn tiles(&mut self, rects: &[Rect], colour: Color32) {
        self.drawing.tiles(rects, colour);
    }

    /// One line, whose middle is at the height of `at`. Returns its width.
    pub fn text(
        &mut self,
        at: Pos2,
        align: Align,
        text: &str,
        font: FontId,
        colour: Color32,
    ) -> f32 {
        let (width, baseline) = (self.width_of(text, &font), at.y + 0.36 * font.size);
        let left = at.x - align.to_factor() * width;
        let span = Rangef::new(left, left + width);
        self.drawing.add(svg_text::element(
            span,
            baseline,
            text,
            &TextFormat::simple(font, colour),
        ));
        width
    }

    /// Text that wraps at `width`, from its top left corner. Returns where it ends.
    pub fn paragraph(
        &mut self,
        corner: Pos2,
        width: f32,
        text: &str,
        font: FontId,
        colour: Color32,
    ) -> f32 {
        let lines = crate::scene::words::wrapped(text, |line| self.width_of(line, &font) <= width);
        let (height, mut top) = (1.25 * font.size, corner.y);
        for line in lines {
            self.text(pos2(corner.x, top + height / 2.0), Align::Min, &line, font.clone(), colour);
            top += height;
        }
        top
    }

    /// The photo as large as it fits in `frame`. Returns where it is.
    pub fn photo(&mut self, frame: Rect, photo: Photo) -> Rect {
        let rect = heat::fit(frame, photo.aspect);
        if photo.key.is_none() {
            self.fill(rect, 0.0, PRINT.line);
            self.text(rect.center(), Align::Center, "no photo", regular(10.0), PRINT.soft);
        }
        self.drawing.photo(photo.key, rect, Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)), 0.0);
        rect
    }

    /// The figure, which is `width` by `height` units, to be printed `points` wide.
    pub fn finish(self, width: f32, height: f32, points: f32) -> SvgDocument {
        let page = Rect::from_min_max(Pos2::ZERO, pos2(width, height.ceil())).expand(MARGIN);
        self.drawing.on_white(page, points)
    }
}
