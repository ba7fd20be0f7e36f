//! Attention or evidence painted over a photo.

use boustro_core::images::regions::Place;
use egui::{Align2, Mesh, Rect, Response, Sense, Stroke, StrokeKind, Ui, emath::GuiRounding, vec2};

use crate::{
    scene::heat,
    state::ScreenImage,
    theme,
    theme::{ON_PHOTO, Palette, UNDER_TEXT_ON_PHOTO},
    widgets::{bar, paint_tag, percent, screen_image::WHOLE, soft},
};

/// The strongest regions get an outline and a name, if they have this share of the top weight.
const NAMED_REGIONS: usize = 3;
const NAMED_LEVEL: f32 = 0.45;

pub const HEAT_HELP: &str = "The share of attention that each region had when the word was chosen. The \
    colours run from none to the highest share, and where boxes overlap the highest one shows.";

/// Lights up one region if there is a `spot`, else shades each by its weight.
pub fn paint(
    ui: &Ui,
    area: Rect,
    picture: Option<&ScreenImage>,
    places: &[Place],
    spot: Option<usize>,
    weights: Option<&[f32]>,
) {
    let painter = &ui.painter().with_clip_rect(area);
    let texture = picture.and_then(|picture| picture.texture.as_ref());
    // Each patch paints its piece of the photo afresh, so tints never add up.
    let paint = |part: Rect, tint: egui::Color32| {
        // A tint is snapped to pixels, so its piece of the photo must be too, or a bright seam shows.
        let rect = heat::within(area, part).round_to_pixels(ui.pixels_per_point());
        match texture {
            Some(texture) => painter.image(texture.id(), rect, part, ON_PHOTO),
            None => painter.rect_filled(rect, 0.0, Palette::of(ui).faint),
        };
        painter.rect_filled(rect, 0.0, tint);
        rect
    };

    // A grid's cells are too small for names.
    let is_grid = heat::grid_side(places).is_some();
    let mut names = Vec::new();
    match (spot, weights) {
        (Some(region), _) => {
            paint(WHOLE, theme::heat_tint(0.0));
            if let Some(part) = heat::area(&places[region]) {
                names.push((
                    paint(part, egui::Color32::TRANSPARENT),
                    heat::name(places, region),
                    ON_PHOTO,
                ));
            }
        }
        (_, Some(weights)) => {
            paint(WHOLE, theme::heat_tint(0.0));
            let patches = heat::patches(places, weights);
            for patch in &patches {
                paint(patch.area, theme::heat_tint(patch.level));
            }
            for patch in
                patches.iter().rev().take(NAMED_REGIONS).filter(|patch| patch.level >= NAMED_LEVEL)
            {
                let share = percent(patch.weight);
                let name = match is_grid {
                    true => share,
                    false => format!("{} {share}", heat::name(places, patch.region)),
                };
                names.push((heat::within(area, patch.area), name, theme::heat(patch.level)));
            }
        }
        (_, None) => _ = paint(WHOLE, egui::Color32::TRANSPARENT),
    }
    for (rect, _, colour) in names.iter().rev() {
        painter.rect_stroke(*rect, 2.0, Stroke::new(2.0, *colour), StrokeKind::Inside);
    }
    if texture.is_none() {
        let objects =
            places.iter().filter_map(|place| Some((heat::area(place)?, place.label.clone()?)));
        names.extend(objects.map(|(part, label)| (heat::within(area, part), label, ON_PHOTO)));
        let outline = Stroke::new(1.0, ON_PHOTO.gamma_multiply(0.35));
        for (rect, ..) in &names {
            painter.rect_stroke(*rect, 2.0, outline, StrokeKind::Inside);
        }
    }
    let mut plates: Vec<Rect> = Vec::new();
    if texture.is_none()
        && let Some(picture) = picture
    {
        let note = if picture.error.is_some() { "unreadable photo" } else { "no photo" };
        plates.push(paint_tag(
            painter,
            area.right_bottom() - vec2(4.0, 4.0),
            Align2::RIGHT_BOTTOM,
            note,
            ON_PHOTO,
            UNDER_TEXT_ON_PHOTO,
        ));
    }
    let outlined = Vec::from_iter(names.iter().map(|(rect, ..)| rect.shrink(1.0)));
    for (rect, name, _) in names {
        let size = vec2(6.8 * name.chars().count() as f32 + 12.0, 20.0);
        // On a grid, the plate would cover the very cell that it is about.
        let corners = match is_grid {
            true => [rect.left_top() - vec2(0.0, 21.0), rect.left_bottom() + vec2(0.0, 2.0)],
            false => [rect.left_top() + vec2(4.0, 4.0), rect.left_bottom() + vec2(4.0, -24.0)],
        };
        let candidates = corners
            .map(|corner| Rect::from_min_size(corner.min(area.max - size).max(area.min), size));
        let is_free = |plate: &&Rect| {
            let covers = |other: &Rect| other.intersects(**plate);
            !(plates.iter().any(covers) || (is_grid && outlined.iter().any(covers)))
        };
        if let Some(plate) = candidates.iter().find(is_free) {
            plates.push(paint_tag(
                painter,
                plate.min,
                Align2::LEFT_TOP,
                &name,
                ON_PHOTO,
                UNDER_TEXT_ON_PHOTO,
            ));
        }
    }
}

/// The heat map within `frame`, or bars where the regions have no boxes.
pub fn show(
    ui: &mut Ui,
    frame: Rect,
    picture: Option<&ScreenImage>,
    places: &[Place],
    weights: &[f32],
) {
    if places.iter().any(|place| place.corners.is_some()) {
        let area = heat::fit(frame, picture.map_or(4.0 / 3.0, ScreenImage::aspect));
        return paint(ui, area, picture, places, None, Some(weights));
    }
    let ui = &mut ui.new_child(egui::UiBuilder::new().id_salt("regions").max_rect(frame));
    ui.label(soft(ui, "These features have no boxes to draw on a photo.").size(12.0));
    bars(ui, places, weights, None, |_, _| {});
}

/// The same weights as a list, for regions that have no boxes.
pub fn bars(
    ui: &mut Ui,
    places: &[Place],
    weights: &[f32],
    spot: Option<usize>,
    mut respond: impl FnMut(usize, &Response),
) {
    let peak = weights.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    crate::widgets::page::scroll_vertically(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for (region, &weight) in weights.iter().enumerate() {
            let (name, level) = (heat::name(places, region), weight / peak);
            respond(
                region,
                &bar(ui, &name, level, weight, theme::heat(level), spot == Some(region)),
            );
        }
    });
}

/// The colour scale, for a right-to-left layout.
pub fn legend(ui: &mut Ui, weights: &[f32], help: &str) {
    ui.spacing_mut().item_spacing.x = 5.0;
    ui.label(soft(ui, percent(weights.iter().copied().fold(0.0, f32::max))).small())
        .on_hover_text(help);
    let (rect, response) = ui.allocate_exact_size(vec2(84.0, 9.0), Sense::hover());
    ui.painter().add(colour_scale(rect));
    response.on_hover_text(help);
    ui.label(soft(ui, "0").small());
}

fn colour_scale(rect: Rect) -> Mesh {
    const STOPS: u32 = 16;
    let mut mesh = Mesh::default();
    for stop in 0..=STOPS {
        let level = stop as f32 / STOPS as f32;
        mesh.colored_vertex(rect.lerp_inside(vec2(level, 0.0)), theme::heat(level));
        mesh.colored_vertex(rect.lerp_inside(vec2(level, 1.0)), theme::heat(level));
    }
    (0..2 * STOPS).for_each(|first| mesh.add_triangle(first, first + 1, first + 2));
    mesh
}
