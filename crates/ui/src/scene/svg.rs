//! The shapes of one frame as SVG, in which text stays text and photos are embedded once.

use std::collections::BTreeMap;

use boustro_engine::SvgDocument;
use egui::{
    Color32, Mesh, Pos2, Rect, Shape, Stroke, StrokeKind, TextureId,
    epaint::{ClippedShape, ColorMode, PathStroke, RectShape},
};

use super::svg_text;

/// A photo's image in the catalog, and the longest side that it is needed at.
pub type PhotoKey = (usize, u32);

/// The part of a document that has been drawn so far.
#[derive(Default)]
pub struct Drawing {
    body: String,
    photos: BTreeMap<usize, u32>,
    clips: usize,
}

/// What the shapes were made from, where they do not say it themselves.
pub struct Originals<'a> {
    /// The photo that a texture is, if it is one.
    pub photo_of: &'a dyn Fn(TextureId) -> Option<PhotoKey>,
    /// The text that a line is, if its words were reordered for drawing.
    pub text_of: &'a dyn Fn(&str) -> Option<String>,
}

/// Draws what lies in `area`.
pub fn draw(area: Rect, shapes: &[ClippedShape], originals: &Originals<'_>) -> SvgDocument {
    let mut drawing = Drawing::default();
    for ClippedShape { clip_rect, shape, .. } in shapes {
        let bounds = shape.visual_bounding_rect();
        if !bounds.intersect(*clip_rect).intersect(area).is_positive() {
            continue;
        }
        if clip_rect.contains_rect(bounds) {
            drawing.shape(shape, originals);
        } else {
            drawing.clipped(&rectangle(*clip_rect, 0.0), |drawing| drawing.shape(shape, originals));
        }
    }
    drawing.into_document(area, None)
}

impl Drawing {
    fn into_document(self, area: Rect, printed_width: Option<f32>) -> SvgDocument {
        let view_box = [area.left(), area.top(), area.width(), area.height()];
        SvgDocument { view_box, printed_width, body: self.body, photos: self.photos }
    }

    /// The drawing over a white `page`, to be printed `points` wide.
    pub fn on_white(mut self, page: Rect, points: f32) -> SvgDocument {
        self.body.insert_str(
            0,
            &format!("<{} {}/>\n", rectangle(page, 0.0), paint("fill", Color32::WHITE)),
        );
        self.into_document(page, Some(points))
    }

    /// A shape that has neither photos nor reordered text.
    pub fn plain_shape(&mut self, shape: &Shape) {
        self.shape(shape, &Originals { photo_of: &|_| None, text_of: &|_| None });
    }

    /// Rectangles as one path without smoothed edges, which would show as seams between them.
    pub fn tiles(&mut self, rects: &[Rect], fill: Color32) {
        let outline = |Rect { min, max }: &Rect| {
            format!("M{0:.2},{1:.2}H{2:.2}V{3:.2}H{0:.2}Z", min.x, min.y, max.x, max.y)
        };
        let path: String = rects.iter().map(outline).collect();
        self.figure(format!(r#"path d="{path}" shape-rendering="crispEdges""#), fill, Stroke::NONE);
    }

    pub fn add(&mut self, element: String) {
        self.body += &element;
        self.body.push('\n');
    }

    fn clipped(&mut self, outline: &str, contents: impl FnOnce(&mut Self)) {
        self.clips += 1;
        self.add(format!(
            r#"<clipPath id="clip{0}"><{outline}/></clipPath><g clip-path="url(#clip{0})">"#,
            self.clips
        ));
        contents(self);
        self.add("</g>".to_owned());
    }

    fn figure(&mut self, outline: String, fill: Color32, stroke: Stroke) {
        let line = if stroke.is_empty() {
            String::new()
        } else {
            format!(r#" {} stroke-width="{}""#, paint("stroke", stroke.color), stroke.width)
        };
        if fill.a() > 0 || !stroke.is_empty() {
            self.add(format!("<{outline} {}{line}/>", paint("fill", fill)));
        }
    }

    fn shape(&mut self, shape: &Shape, originals: &Originals<'_>) {
        let photo_of = originals.photo_of;
        match shape {
            Shape::Vec(shapes) => shapes.iter().for_each(|shape| self.shape(shape, originals)),
            Shape::Rect(RectShape { rect, corner_radius, brush: Some(brush), .. }) => {
                self.photo(
                    photo_of(brush.fill_texture_id),
                    *rect,
                    brush.uv,
                    corner_radius.nw.into(),
                );
            }
            // A blurred rectangle is a shadow.
            Shape::Rect(RectShape {
                rect,
                corner_radius,
                fill,
                stroke,
                stroke_kind,
                blur_width: 0.0,
                ..
            }) => {
                let outwards = match stroke_kind {
                    StrokeKind::Inside => -0.5,
                    StrokeKind::Middle => 0.0,
                    StrokeKind::Outside => 0.5,
                };
                self.figure(
                    rectangle(rect.expand(outwards * stroke.width), corner_radius.nw.into()),
                    *fill,
                    *stroke,
                );
            }
            Shape::Circle(circle) => {
                let outline = format!(
                    r#"circle cx="{:.1}" cy="{:.1}" r="{}""#,
                    circle.center.x, circle.center.y, circle.radius
                );
                self.figure(outline, circle.fill, circle.stroke);
            }
            Shape::LineSegment { points, stroke } => {
                self.figure(path(points, "L", ""), Color32::TRANSPARENT, *stroke)
            }
            Shape::Path(line) if line.points.len() > 1 => self.figure(
                path(&line.points, "L", if line.closed { "Z" } else { "" }),
                line.fill,
                solid(&line.stroke),
            ),
            Shape::CubicBezier(curve) => {
                self.figure(path(&curve.points, "C", ""), curve.fill, solid(&curve.stroke))
            }
            Shape::Mesh(mesh) if mesh.texture_id == TextureId::default() => self.triangles(mesh),
            Shape::Mesh(mesh) => {
                let corners: Vec<_> = mesh.vertices.iter().map(|vertex| vertex.uv).collect();
                self.photo(
                    photo_of(mesh.texture_id),
                    mesh.calc_bounds(),
                    Rect::from_points(&corners),
                    0.0,
                );
            }
            Shape::Text(text) => {
                svg_text::of_shape(text, originals.text_of).into_iter().for_each(|it| self.add(it))
            }
            _ => {}
        }
    }

    /// Fills `rect` with the `part` of a photo.
    pub fn photo(&mut self, key: Option<PhotoKey>, rect: Rect, part: Rect, radius: f32) {
        let Some((image, side)) = key.filter(|_| part.is_positive()) else { return };
        self.photos.entry(image).and_modify(|known| *known = side.max(*known)).or_insert(side);
        let size = rect.size() / part.size();
        let corner = rect.min - part.min.to_vec2() * size;
        let element = format!(
            r##"<use xlink:href="#photo{image}" transform="matrix({} 0 0 {} {} {})"/>"##,
            size.x, size.y, corner.x, corner.y
        );
        self.clipped(&rectangle(rect, radius), |drawing| drawing.add(element));
    }

    /// Flat-shaded, each with a thin outline that closes the seams.
    fn triangles(&mut self, mesh: &Mesh) {
        for triangle in mesh.indices.as_chunks::<3>().0 {
            let corners = triangle.map(|index| mesh.vertices[index as usize]);
            self.figure(
                path(&corners.map(|vertex| vertex.pos), "L", "Z"),
                corners[0].color,
                Stroke::new(0.6, corners[0].color),
            );
        }
    }
}

pub(super) fn paint(property: &str, colour: Color32) -> String {
    match colour.to_srgba_unmultiplied() {
        [_, _, _, 0] => format!(r#"{property}="none""#),
        [red, green, blue, 255] => format!(r##"{property}="#{red:02x}{green:02x}{blue:02x}""##),
        [red, green, blue, alpha] => format!(
            r##"{property}="#{red:02x}{green:02x}{blue:02x}" {property}-opacity="{:.3}""##,
            f32::from(alpha) / 255.0
        ),
    }
}

fn solid(stroke: &PathStroke) -> Stroke {
    match stroke.color {
        ColorMode::Solid(colour) => Stroke::new(stroke.width, colour),
        ColorMode::UV(_) => Stroke::NONE,
    }
}

fn rectangle(rect: Rect, radius: f32) -> String {
    let size = rect.size().max(egui::Vec2::ZERO);
    format!(
        r#"rect x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" rx="{:.1}""#,
        rect.left(),
        rect.top(),
        size.x,
        size.y,
        radius.min(size.min_elem() / 2.0)
    )
}

fn path(points: &[Pos2], command: &str, end: &str) -> String {
    let points: Vec<_> =
        points.iter().map(|point| format!("{:.1},{:.1}", point.x, point.y)).collect();
    format!(r#"path d="M{} {command}{}{end}""#, points[0], points[1..].join(" "))
}
