//! A short guided tour, on the real views with the open model. It leaves nothing of its own behind.

use std::path::PathBuf;

use egui::{
    Align2, Area, Context, Frame, Id, LayerId, Order, Rect, RichText, Stroke, StrokeKind, Ui, vec2,
};

use super::{
    View,
    state::{Action, Source},
    theme::{Palette, strong},
    views::Views,
    widgets::{CARD_RADIUS, card_rect, maximise_card, page, scroll_to_card, soft},
};

/// It gives a sentence for nearly any photo.
const EXAMPLE_PATTERN: &str = "a beautiful ... on a cold day";

/// What the application does on arriving at a stop.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    Nothing,
    Play,
    Fill,
    Evidence,
    FindOffender,
}

struct Stop {
    view: View,
    cue: Cue,
    /// The card to point at.
    card: &'static str,
    title: &'static str,
    text: &'static str,
}

const STOPS: [Stop; 8] = [
    Stop {
        view: View::Flows,
        cue: Cue::Play,
        card: "trees",
        title: "Two flows write at once",
        text: "One decoder writes two sentences: one from the left, in blue, and one from the right, in orange. At each step, each flow keeps its best hypotheses. The likelier sentence becomes the caption.",
    },
    Stop {
        view: View::Flows,
        cue: Cue::Nothing,
        card: "lambda",
        title: "λ is the future context",
        text: "Each flow reads what the other has written, which is its own future, and λ weighs that reading. Drag it. In cbtrans-tandem, our extension, the flows write alone at 0 and mostly agree at 1. The paper's models, in the Model menu, hardly react.",
    },
    Stop {
        view: View::Flows,
        cue: Cue::Fill,
        card: "captions",
        title: "Write around any words",
        text: "Type words that the caption must have, with ... for the rest. Each flow fills the pattern from its own end, and both judge the results. Click a word of the caption for others that fit both its sides.",
    },
    Stop {
        view: View::Flows,
        cue: Cue::Evidence,
        card: "photo",
        title: "What a word rests on",
        text: "Attention shows where the model looked. Evidence shows which regions cause a word: point at one to see. Click a region to hide it, or to keep only it. Words that the model doubts are underlined.",
    },
    Stop {
        view: View::Confidence,
        cue: Cue::Nothing,
        card: "sentence",
        title: "Unconfident words are masked",
        text: "FutureCap uses the future only in training. Its student, the autoregressive captioner or AIC, gives each word a probability from the words before, and those at or below ε are masked. Move ε, or click a word.",
    },
    Stop {
        view: View::Confidence,
        cue: Cue::Nothing,
        card: "Teacher (NAIC)",
        title: "A teacher fills the gaps",
        text: "The teacher, the non-autoregressive captioner or NAIC, sees both sides of each gap. Training lowers KL, the Kullback–Leibler divergence between its probabilities and the student's.",
    },
    Stop {
        view: View::Endings,
        cue: Cue::FindOffender,
        card: "Raw",
        title: "Bad endings",
        text: "After training on CIDEr, the right-to-left flow can stop on a dangling word, and so open with “of a…”. In this small model we induced the fault on purpose. It can be trimmed, blocked, or trained away.",
    },
    Stop {
        view: View::Endings,
        cue: Cue::Nothing,
        card: "rewards",
        title: "The reward is the cause",
        text: "The authors' reward hardly charges R2L for that word, because it looks for the end of the sentence in the wrong place. The corrected reward does. Broken captions even score higher, because references often say “a photo of a man”.",
    },
];

pub struct Tour {
    keeps_data: bool,
    /// The model to open again at the end, if it could not give the tour.
    pub earlier_model: Option<PathBuf>,
    at: usize,
    has_arrived: bool,
}

/// Offers the tour in the top right corner of `view`, over it, so that nothing is pushed out of sight.
/// Returns whether the offer still stands.
pub fn offer(ui: &Ui, view: Rect, actions: &mut Vec<Action>) -> bool {
    let area = Area::new(Id::unique("tour offer")).order(Order::Foreground);
    let area = area.pivot(Align2::RIGHT_TOP).fixed_pos(view.right_top() + vec2(-6.0, 6.0));
    let row = |ui: &mut Ui| {
        ui.label("New here?");
        let starts = ui.add(egui::Button::new("Start the tour").selected(true)).clicked();
        if starts {
            actions.push(Action::Tour);
        }
        !ui.button("Not now").clicked() && !starts
    };
    let frame = card_frame(ui.ctx(), Palette::of(ui)).inner_margin(8);
    area.show(ui.ctx(), |ui| frame.show(ui, |ui| ui.horizontal(row).inner).inner).inner
}

fn card_frame(context: &Context, palette: &Palette) -> Frame {
    Frame::window(&context.global_style())
        .fill(palette.tint(palette.accent, 0.14))
        .stroke(Stroke::new(1.5, palette.accent))
}

impl Tour {
    pub fn new(keeps_data: bool, earlier_model: Option<PathBuf>) -> Self {
        Self { keeps_data, earlier_model, at: 0, has_arrived: false }
    }

    pub fn move_by(&mut self, step: isize) {
        self.at = self.at.saturating_add_signed(step).min(STOPS.len());
        self.has_arrived = false;
    }

    pub fn end(&mut self) {
        self.at = STOPS.len();
    }

    /// Goes to the current stop, once after each move, and shows its card. Returns whether the tour
    /// goes on.
    pub fn show(
        &mut self,
        context: &Context,
        palette: &Palette,
        view: &mut View,
        views: &mut Views,
    ) -> bool {
        let stop = STOPS.get(self.at);
        views.flows.example = stop.filter(|it| it.cue == Cue::Fill).map(|_| EXAMPLE_PATTERN);
        let Some(stop) = stop else {
            context.request_repaint();
            return false;
        };
        if !std::mem::replace(&mut self.has_arrived, true) {
            *view = stop.view;
            maximise_card(context, None);
            scroll_to_card(context, stop.card);
            views.flows.cue(stop.cue == Cue::Play);
            views.flows.selection.shows_evidence = stop.cue == Cue::Evidence;
            if stop.cue == Cue::FindOffender {
                views.endings.turn_to(Source::with_bad_endings());
            }
            context.request_repaint();
        }

        let is_there = *view == stop.view;
        let target = card_rect(context, stop.card).filter(|_| is_there);
        if let Some(rect) = target {
            let layer = LayerId::new(Order::Foreground, Id::unique("tour outline"));
            let stroke = Stroke::new(3.0, palette.accent);
            context.layer_painter(layer).rect_stroke(
                rect,
                CARD_RADIUS,
                stroke,
                StrokeKind::Outside,
            );
        }
        let (id, window) = (Id::unique("tour"), context.content_rect());
        let margin = if page::is_phone(window.width()) { 8.0 } else { 24.0 };
        let size = context
            .memory(|memory| memory.area_rect(id))
            .map_or(vec2(410.0, 170.0), |it| it.size());
        // The corner in which it covers least of what it describes.
        let room = window.shrink(margin).with_min_y(window.top() + 84.0);
        let corners =
            [Align2::RIGHT_BOTTOM, Align2::LEFT_BOTTOM, Align2::RIGHT_TOP, Align2::LEFT_TOP];
        let covered = |place: &Rect| {
            let overlap = target.map(|it| it.intersect(*place)).filter(Rect::is_positive);
            overlap.map_or(0.0, |it| it.area())
        };
        let places = corners.map(|corner| corner.align_size_within_rect(size, room));
        let place =
            places.into_iter().min_by(|a, b| covered(a).total_cmp(&covered(b))).unwrap_or(room);

        let frame = card_frame(context, palette).inner_margin(16);
        let before = (self.at, self.has_arrived);
        let shown =
            Area::new(id).order(Order::Foreground).fixed_pos(place.min).show(context, |ui| {
                frame.show(ui, |ui| {
                    ui.set_width(380.0_f32.min(window.width() - 2.0 * (margin + 18.0)));
                    self.card(ui, stop, is_there);
                })
            });
        if before != (self.at, self.has_arrived) || shown.response.rect.size() != size {
            context.request_repaint();
        }
        true
    }

    fn card(&mut self, ui: &mut Ui, stop: &Stop, is_there: bool) {
        if is_there {
            ui.label(RichText::new(stop.title).font(strong(16.0)));
            ui.label(stop.text);
        } else {
            ui.label("The tour is waiting in another view.");
        }
        if self.at == 0 && !self.keeps_data {
            ui.label(soft(
                ui,
                "The tour has opened the bundled photos. Your data is in the File menu.",
            ));
        }
        ui.horizontal(|ui| {
            let (number, count) = (self.at + 1, STOPS.len());
            if ui.add_enabled(self.at > 0, egui::Button::new("Back")).clicked() {
                self.move_by(-1);
            }
            let (name, step) = if is_there { ("Next", 1) } else { ("Go on", 0) };
            if self.at + step < count && ui.add(egui::Button::new(name).selected(true)).clicked() {
                self.move_by(step as isize);
            }
            if ui.button("End the tour").clicked() {
                self.end();
            }
            ui.label(soft(ui, format!("{number} of {count}")));
        });
    }
}
