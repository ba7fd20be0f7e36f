//! Widgets that several views use. The small ones are here, and each larger one has a file.

pub mod banners;
pub mod bidi;
pub mod caption_editor;
pub mod caption_text;
mod cards;
pub mod chart;
pub mod diagram;
mod drafts;
pub mod extraction;
pub mod filmstrip;
mod folder_list;
pub mod heat_map;
pub mod model_choice;
pub mod page;
pub mod path_field;
mod pickers;
pub mod progress;
pub mod prompt_field;
pub mod review;
mod screen_image;
pub mod transfers;
pub mod unsaved;
mod wording;

use boustro_core::Error;
use egui::{
    Align, Align2, Color32, Context, FontId, Frame, Id, Key, Layout, Modal, ModalResponse, Painter,
    Pos2, Rect, Response, RichText, Sense, Stroke, StrokeKind, TextFormat, Ui, WidgetInfo,
    accesskit::Role, text::LayoutJob, vec2,
};

use self::caption_text::CaptionText;
pub use self::{cards::*, pickers::*, wording::*};
use super::theme::{Palette, regular, strong};
use crate::scene::{diff, diff::ChangeTag};

pub const CIDER_HELP: &str = "CIDEr-D: how many of the references' phrases a caption shares, with rare \
    ones counting for more. Good models average about 100 to 130; one image can reach several hundred.";

pub fn soft(ui: &Ui, text: impl Into<String>) -> RichText {
    RichText::new(text).color(Palette::of(ui).soft)
}

/// The title of a part of a card, with the explanation of what it shows.
pub fn title(ui: &mut Ui, text: &str, help: &str) {
    ui.label(RichText::new(text).font(strong(11.5)).color(Palette::of(ui).faint))
        .on_hover_text(help);
}

/// A button with a tooltip. Returns whether it was clicked.
pub fn explained_button(ui: &mut Ui, text: &str, help: &str) -> bool {
    ui.button(text).on_hover_text(help).clicked()
}

pub fn is_pressed(ui: &Ui, key: Key) -> bool {
    ui.input(|input| input.key_pressed(key))
}

/// Lays out the rest of a row from its right end.
pub fn from_right<T>(ui: &mut Ui, contents: impl FnOnce(&mut Ui) -> T) -> T {
    ui.with_layout(Layout::right_to_left(Align::Center), contents).inner
}

/// A dialog that blocks the rest of the window.
pub fn modal<T>(
    context: &Context,
    name: &str,
    contents: impl FnOnce(&mut Ui) -> T,
) -> ModalResponse<T> {
    let frame = Frame::window(&context.global_style()).inner_margin(18);
    Modal::new(Id::unique(name)).frame(frame).show(context, contents)
}

/// Tells screen readers, and tests, what a painted widget is.
pub fn describe(response: &Response, role: Role, label: impl Fn() -> String) {
    response.widget_info(|| WidgetInfo::labeled(role, true, label()));
}

/// Gives screen readers, and tests, the name of a field that has no label beside it.
pub fn named(response: Response, name: &str) -> Response {
    response.ctx.accesskit_node_builder(response.id, |node| node.set_label(name));
    response
}

/// Paints a short text on a rounded plate, and returns the plate.
pub fn paint_tag(
    painter: &Painter,
    at: Pos2,
    anchor: Align2,
    text: &str,
    ink: Color32,
    fill: Color32,
) -> Rect {
    let galley = painter.layout_no_wrap(text.to_owned(), strong(11.5), ink);
    let plate = anchor.anchor_size(at, galley.size() + vec2(12.0, 5.0));
    painter.rect_filled(plate, 5.0, fill);
    painter.galley(plate.center() - galley.size() / 2.0, galley, ink);
    plate
}

pub fn tag(ui: &mut Ui, text: &str, colour: Color32) -> Response {
    let galley = ui.painter().layout_no_wrap(text.to_owned(), strong(11.5), colour);
    let (rect, response) = ui.allocate_exact_size(galley.size() + vec2(12.0, 4.0), Sense::hover());
    ui.painter().rect_filled(rect, 5.0, Palette::of(ui).tint(colour, 0.18));
    ui.painter().galley(rect.min + vec2(6.0, 2.0), galley, colour);
    describe(&response, Role::Label, || text.to_owned());
    response
}

/// Paints text that is cut short with an ellipsis after `rows` lines. Returns its height.
pub fn paint_clipped(
    painter: &Painter,
    area: Rect,
    text: &str,
    font: FontId,
    colour: Color32,
    rows: usize,
) -> f32 {
    let one_line: String =
        text.chars().take(400).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let text = bidi::reordered(painter, &one_line, font.clone(), area.width()).unwrap_or(one_line);
    let mut job = LayoutJob::simple(text, font, colour, area.width());
    job.wrap.max_rows = rows;
    let galley = painter.layout_job(job);
    let height = galley.size().y;
    painter.galley(area.min, galley, colour);
    height
}

/// One row of a bar chart. `length` is a share of the track, and `value` is printed.
pub fn bar(
    ui: &mut Ui,
    name: &str,
    length: f32,
    value: f32,
    colour: Color32,
    is_marked: bool,
) -> Response {
    let palette = Palette::of(ui);
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 17.0), Sense::click());
    describe(&response, Role::Button, || format!("{name} {}", percent(value)));
    let (text, track) = rect.split_left_right_at_x(rect.left() + (0.4 * rect.width()).min(110.0));
    let track = track.with_max_x(track.right() - 42.0).shrink2(vec2(0.0, 4.5));
    let (font, ink) =
        if is_marked { (strong(13.0), palette.text) } else { (regular(13.0), palette.soft) };
    let painter = ui.painter();
    paint_clipped(painter, text.with_max_x(text.right() - 4.0), name, font, ink, 1);
    painter.rect_filled(track, 3.0, palette.raised);
    painter.rect_filled(
        track.with_max_x(track.left() + (length * track.width()).max(2.0)),
        3.0,
        colour,
    );
    painter.text(rect.right_center(), Align2::RIGHT_CENTER, percent(value), regular(12.0), ink);
    response
}

/// An error's three parts, one to a line.
pub fn error_text(ui: &mut Ui, error: &Error) {
    ui.spacing_mut().item_spacing.y = 2.0;
    if let Some(file) = error.file() {
        ui.label(RichText::new(file).font(strong(13.5)));
    }
    ui.label(sentence(error.cause()));
    ui.label(soft(ui, sentence(error.remedy())));
}

/// Fills the rest of a view with a centred message.
pub fn placeholder(ui: &mut Ui, heading: &str, contents: impl FnOnce(&mut Ui)) {
    ui.vertical_centered(|ui| {
        ui.set_max_width(ui.available_width().min(560.0));
        ui.add_space((0.25 * ui.available_height()).min(200.0));
        ui.heading(heading);
        ui.add_space(4.0);
        contents(ui);
    });
}

/// A scrolling list that lays out only its visible rows, and scrolls just enough to show `target`.
pub fn show_rows(
    ui: &mut Ui,
    name: &str,
    height: f32,
    count: usize,
    target: Option<usize>,
    mut row: impl FnMut(&mut Ui, usize),
) {
    let offset_id = ui.scope_id().with((name, "offset"));
    let mut area = egui::ScrollArea::vertical().id_salt(name).auto_shrink(false);
    if let Some(target) = target {
        let top = target as f32 * (height + ui.spacing().item_spacing.y);
        let offset: f32 = ui.data(|data| data.get_temp(offset_id)).unwrap_or(0.0);
        area =
            area.vertical_scroll_offset(offset.max(top + height - ui.available_height()).min(top));
    }
    let shown = area.show_rows(ui, height, count, |ui, rows| rows.for_each(|index| row(ui, index)));
    page::pass_on_swipe(ui, &shown);
    ui.data_mut(|data| data.insert_temp(offset_id, shown.state.clamped_offset().y));
}

pub const WORD_MARGIN: f32 = 3.0;

/// A word on a plate whose colour deepens with `level`.
pub fn word(
    ui: &mut Ui,
    text: &str,
    font: FontId,
    colour: Color32,
    level: f32,
    is_outlined: bool,
) -> Response {
    let palette = Palette::of(ui);
    let galley = ui.painter().layout_no_wrap(text.to_owned(), font, palette.text);
    let (rect, response) =
        ui.allocate_exact_size(galley.size() + vec2(2.0 * WORD_MARGIN, 4.0), Sense::click());
    let stroke = if is_outlined { Stroke::new(1.5, colour) } else { Stroke::NONE };
    ui.painter().rect(rect, 4.0, palette.tint(colour, 0.6 * level), stroke, StrokeKind::Inside);
    ui.painter().galley(rect.min + vec2(WORD_MARGIN, 2.0), galley, palette.text);
    response
}

/// `opening`, then both captions in one, with what went struck out and what came underlined.
/// A doubted word has its own, heavier line.
pub fn word_diff<'a>(
    palette: &Palette,
    opening: &str,
    before: &str,
    after: impl Into<CaptionText<'a>>,
    size: f32,
) -> LayoutJob {
    let plain = |colour| TextFormat::simple(regular(size), colour);
    let mut job = LayoutJob::single_section(opening.to_owned(), plain(palette.soft));
    let after = after.into();
    for (change, word) in diff::words(before, after.text) {
        let mut format = match change {
            ChangeTag::Equal => plain(palette.text),
            ChangeTag::Delete => TextFormat {
                strikethrough: Stroke::new(1.2, palette.danger),
                ..plain(palette.danger)
            },
            ChangeTag::Insert => {
                TextFormat { underline: Stroke::new(1.2, palette.added), ..plain(palette.added) }
            }
        };
        if caption_text::index_in(after.text, word).is_some_and(|at| after.is_doubted(at, word)) {
            format.underline = caption_text::doubt_stroke(palette);
        }
        job.append(if job.text.is_empty() { "" } else { " " }, 0.0, plain(palette.text));
        job.append(word, 0.0, format);
    }
    job
}

/// Two small tabs at the top of a card. Returns whether the second is open.
pub fn tabs(ui: &mut Ui, names: [&str; 2], is_second: &mut bool) -> bool {
    ui.scope(|ui| {
        ui.spacing_mut().interact_size.y = 18.0;
        ui.spacing_mut().button_padding = vec2(7.0, 1.0);
        ui.spacing_mut().item_spacing.x = 2.0;
        ui.horizontal(|ui| {
            for (name, value) in names.into_iter().zip([false, true]) {
                ui.selectable_value(is_second, value, RichText::new(name).font(strong(12.0)));
            }
        });
    });
    *is_second
}
