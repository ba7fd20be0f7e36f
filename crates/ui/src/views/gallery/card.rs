//! One image in the grid.

use boustro_core::{Direction, evaluate::failures::Order};
use boustro_engine::NoAnswer;
use egui::{
    Align2, CornerRadius, Rect, Response, Sense, Stroke, StrokeKind, Ui, accesskit::Role, vec2,
};

use crate::{
    state::{Browsing, Ratings, SearchSettings, Source},
    theme::{ON_PHOTO, Palette, UNDER_TEXT_ON_PHOTO, regular, strong},
    widgets::{
        CARD_RADIUS, CIDER_HELP, bidi,
        caption_text::{CaptionText, DOUBT_HELP},
        describe, error_text, paint_clipped, paint_tag, review, sentence, soft, title,
    },
};

pub const TEXT_HEIGHT: f32 = 132.0;
const CUT: &str = "cut short";

pub fn show(
    ui: &mut Ui,
    browsing: &mut Browsing,
    settings: &SearchSettings,
    ratings: &Ratings,
    image: usize,
    rect: Rect,
) -> Response {
    let palette = Palette::of(ui);
    let response = ui.interact(rect, ui.scope_id().with(("card", image)), Sense::click());
    let painter = &ui.painter().with_clip_rect(rect.expand(2.0));
    painter.rect_filled(rect, CARD_RADIUS, palette.card);
    let (photo, text) = rect.split_top_bottom_at_y(rect.bottom() - TEXT_HEIGHT);
    let mut photo_error = None;
    if let Some(picture) = browsing.images.thumbnail(image) {
        picture.paint_whole(ui, photo, CornerRadius { sw: 0, se: 0, ..CARD_RADIUS.into() });
        photo_error = picture.error.clone().filter(|_| response.hovered());
    }
    let record = browsing.engine.describe_image(browsing.opened, image);
    let id = record.as_ref().map_or(String::new(), |record| record.id.to_string());
    let references = record.as_ref().map_or(&[][..], |record| &record.references);
    let is_seen = browsing.engine.was_trained_on(browsing.opened, image)
        && browsing.list.source() == Source::OpenModel;
    if is_seen {
        paint_tag(
            painter,
            photo.right_top() + vec2(-6.0, 6.0),
            Align2::RIGHT_TOP,
            "trained on",
            ON_PHOTO,
            UNDER_TEXT_ON_PHOTO,
        );
    }

    let marks = review::marks(
        palette,
        ratings,
        browsing.list,
        image,
        record.as_ref().and_then(|it| it.split),
    );
    for (row, (mark, colour)) in marks.iter().take(5).enumerate() {
        let at = photo.left_top() + vec2(6.0, 6.0 + 22.0 * row as f32);
        paint_tag(painter, at, Align2::LEFT_TOP, mark, *colour, palette.card);
    }

    let order = browsing.list.failures.as_ref().and_then(|list| list.arrangement.order);
    let examined = browsing.list.examined(image);
    let invented = examined.map(|row| row.invented().join(", ")).filter(|words| !words.is_empty());
    let measure = order.zip(examined).and_then(|(order, row)| order.label(row));
    let symptoms =
        Vec::from_iter(measure.into_iter().chain(invented.map(|it| format!("invents: {it}"))));
    for (row, symptom) in symptoms.iter().enumerate() {
        let at = photo.left_bottom() + vec2(6.0, -6.0 - 22.0 * row as f32);
        paint_tag(painter, at, Align2::LEFT_BOTTOM, symptom, ON_PHOTO, UNDER_TEXT_ON_PHOTO);
    }
    let search = examined.and_then(|row| row.search.as_ref());
    let loser = search.filter(|_| order == Some(Order::Disagreement)).and_then(|search| {
        let direction =
            if search.winner == Direction::L2r { Direction::R2l } else { Direction::L2r };
        Some((direction, format!("{direction}: {}", search.loser.as_ref()?)))
    });

    let text = text.shrink2(vec2(11.0, 9.0));
    let line = |top: f32| text.with_min_y(text.top() + top);
    let caption = browsing.listing(settings, ratings).caption(image);
    let is_pretrained = browsing.opened.pretrained().is_some();
    let is_unfamiliar = !is_seen && caption.as_ref().is_ok_and(|caption| caption.is_unfamiliar);
    if is_unfamiliar {
        let at = photo.right_top() + vec2(-6.0, 6.0);
        paint_tag(
            painter,
            at,
            Align2::RIGHT_TOP,
            review::UNFAMILIAR,
            palette.caution,
            palette.card,
        );
    }
    let (mut id_area, mut references_top) = (line(2.0), 66.0_f32);
    let so_far =
        caption.is_err().then(|| browsing.listing(settings, ratings).words_so_far(image)).flatten();
    match &caption {
        Ok(scored) => {
            let winner = scored.winner.filter(|_| !is_pretrained).map(|winner| {
                let colour = palette.flow(winner);
                (winner.to_string(), colour, palette.tint(colour, 0.18))
            });
            let score = scored
                .cider
                .map(|it| (format!("CIDEr {:.0}", 100.0 * it), palette.text, palette.raised));
            let cut = scored.is_cut.then(|| (CUT.to_owned(), palette.caution, palette.raised));
            for (label, ink, fill) in winner.into_iter().chain(score).chain(cut) {
                let at = egui::pos2(id_area.right(), text.top());
                id_area.max.x =
                    paint_tag(painter, at, Align2::RIGHT_TOP, &label, ink, fill).left() - 5.0;
            }
            let caption = CaptionText::new(&scored.text, &scored.confidence);
            // A pretrained model's longer captions take the room of some references.
            let rows = if references.is_empty() {
                5
            } else if is_pretrained {
                4
            } else {
                2
            };
            let rows = if loser.is_some() { 2 } else { rows };
            let height = caption.paint(painter, palette, line(25.0), strong(14.0), rows);
            references_top = references_top.max(29.0 + height);
        }
        Err(_) if so_far.is_some() => {
            let (words, font) = (format!("{} …", so_far.unwrap_or_default()), strong(14.0));
            let height = paint_clipped(painter, line(25.0), &words, font, palette.soft, 4);
            references_top = references_top.max(29.0 + height);
        }
        Err(NoAnswer::NeedsFeatures { .. }) => {
            _ = paint_clipped(
                painter,
                line(25.0),
                browsing.extraction.waiting_for(),
                regular(13.0),
                palette.faint,
                2,
            )
        }
        Err(NoAnswer::Failed(error)) => {
            _ = paint_clipped(
                painter,
                line(25.0),
                &sentence(error.cause()),
                regular(13.0),
                palette.danger,
                2,
            )
        }
        Err(NoAnswer::Pending) => {}
    }
    paint_clipped(painter, id_area, &id, regular(12.0), palette.faint, 1);
    if let Some((direction, sentence)) = &loser {
        paint_clipped(painter, line(66.0), sentence, regular(13.0), palette.flow(*direction), 3);
    }
    let room =
        if loser.is_some() { 0 } else { ((text.height() + 1.0 - references_top) / 16.0) as usize };
    for (row, reference) in references.iter().take(room).enumerate() {
        paint_clipped(
            painter,
            line(references_top + 16.0 * row as f32),
            reference.trim(),
            regular(12.0),
            palette.soft,
            1,
        );
    }
    if browsing.list.image == Some(image) || response.hovered() || response.has_focus() {
        let colour =
            if browsing.list.image == Some(image) { palette.accent } else { palette.faint };
        painter.rect_stroke(rect, CARD_RADIUS, Stroke::new(2.0, colour), StrokeKind::Inside);
    }

    let scored = caption.clone().ok();
    describe(&response, Role::Button, || {
        let caption = scored.as_ref().map_or("", |scored| &scored.text);
        let notes = [
            ("trained on", is_seen),
            (review::UNFAMILIAR, is_unfamiliar),
            (CUT, scored.as_ref().is_some_and(|it| it.is_cut)),
        ]
        .into_iter();
        let notes = notes.filter(|(_, holds)| *holds).map(|(note, _)| note);
        let notes = notes.chain(marks.iter().map(|(mark, _)| mark.as_str()));
        let notes =
            notes.chain(symptoms.iter().chain(loser.iter().map(|it| &it.1)).map(String::as_str));
        notes.fold(format!("Image {id}: {caption}"), |text, note| format!("{text} ({note})"))
    });
    response.on_hover_cursor(egui::CursorIcon::PointingHand).on_hover_ui(|ui| {
        // A tooltip would keep the width that it had before the caption arrived.
        ui.set_width(340.0);
        if let Some(error) = &photo_error {
            error_text(ui, error);
        } else if let Err(NoAnswer::Failed(error)) = &caption {
            error_text(ui, error);
        }
        let heading = scored.as_ref().map(|it| CaptionText::new(&it.text, &it.confidence));
        heading.unwrap_or(id.as_str().into()).label(ui, strong(13.5));
        if !references.is_empty() {
            title(ui, "References", "");
            for reference in references.iter().take(10) {
                ui.label(bidi::for_label(ui, reference.trim(), regular(13.5)));
            }
            ui.label(soft(ui, CIDER_HELP).small());
        }
        if scored.iter().any(|it| !CaptionText::new(&it.text, &it.confidence).doubted().is_empty())
        {
            ui.label(soft(ui, DOUBT_HELP).small());
        }
        if is_unfamiliar {
            ui.label(soft(ui, review::UNFAMILIAR_HELP).small());
        }
        if is_seen {
            ui.label(
                soft(ui, "The model was trained on this image, so its score flatters it.").small(),
            );
        }
    })
}
