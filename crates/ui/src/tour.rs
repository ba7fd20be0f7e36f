//! A short guided tour, on the real views with the real models.

use std::path::PathBuf;

use boustro_core::{Direction, checkpoint::TANDEM, text::plain_words};
use boustro_engine::Open;
use egui::{Align2, Area, Context, Frame, Id, LayerId, Order, RichText, Stroke, StrokeKind, vec2};

use super::{
    View,
    state::Workspace,
    theme::{Palette, strong},
    widgets::{CARD_RADIUS, card_rect, page, scroll_to_card, soft},
};

const PINNED_ENDING: &str = "on the ice";

/// What the application does on arriving at a stop.
#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    Nothing,
    Play,
    /// Turns to the model whose flows follow each other.
    Couple,
    /// The same, with R2L's ending pinned.
    Pin,
    FindOffender,
}

pub struct Stop {
    pub view: View,
    pub cue: Cue,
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
        text: "One decoder writes two sentences: one from the left, in blue, and one from the right, in orange. At each step, each flow keeps its best hypotheses and prunes the rest.",
    },
    Stop {
        view: View::Flows,
        cue: Cue::Nothing,
        card: "captions",
        title: "The likelier sentence wins",
        text: "Each flow ends with one finalist, and the one with the higher mean log-probability becomes the caption. Hover over a word to see where the model looked.",
    },
    Stop {
        view: View::Flows,
        cue: Cue::Couple,
        card: "lambda",
        title: "λ is the future context",
        text: "Each flow reads what the other has written, which is its own future. λ weighs that reading: drag it to 0, and they write alone. This model, cbtrans-tandem, is our extension. Its flows learnt the same caption at λ = 1. The paper's learn different ones at λ = 0.1, and hardly react to each other.",
    },
    Stop {
        view: View::Flows,
        cue: Cue::Pin,
        card: "captions",
        title: "Pin an ending",
        text: "R2L has been made to end with “on the ice”. L2R reads that before it gets there, and follows where the photo allows it. Lower λ to see it let go, or try another ending under “What if?”.",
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
    at: usize,
    has_arrived: bool,
    /// The model that was open before the tour turned to its own.
    earlier_model: Option<PathBuf>,
    /// R2L's ending, to be pinned once that model is open.
    awaited_ending: Option<&'static str>,
}

impl Tour {
    pub fn new(keeps_data: bool) -> Self {
        Self { keeps_data, at: 0, has_arrived: false, earlier_model: None, awaited_ending: None }
    }

    /// Returns whether the tour goes on.
    pub fn move_by(&mut self, step: isize) -> bool {
        self.at = self.at.saturating_add_signed(step);
        self.has_arrived = false;
        self.at < STOPS.len()
    }

    /// Opens the model that a stop needs, or gives the earlier one back.
    pub fn choose_model(&mut self, cue: Cue, workspace: &mut Workspace) {
        self.awaited_ending = match cue {
            Cue::Couple => Some(""),
            Cue::Pin => Some(PINNED_ENDING),
            _ => None,
        };
        let model = match (self.awaited_ending, &self.earlier_model) {
            (None, _) => self.earlier_model.take(),
            (Some(_), Some(_)) => None,
            (Some(_), None) => {
                self.earlier_model =
                    workspace.opened.model.as_ref().map(|model| model.path.clone());
                Some(TANDEM.into())
            }
        };
        if model.is_some() {
            workspace.open(Open { model, ..Open::default() });
        }
    }

    pub fn pin_when_open(&mut self, context: &Context, workspace: &mut Workspace) {
        let is_open =
            workspace.opened.model.as_ref().is_some_and(|it| it.path.as_os_str() == TANDEM);
        if let Some(ending) = self.awaited_ending.take_if(|_| is_open) {
            // The page has shrunk while it waited for the model.
            scroll_to_card(context, STOPS[self.at].card);
            let words = Direction::R2l.reorder(plain_words(ending));
            workspace
                .edit(|edits| edits.pinned[1] = words)
                .unwrap_or_else(|it| workspace.notices.error(it));
        }
    }

    /// The current stop, once after each move.
    pub fn arrival(&mut self, context: &Context) -> Option<&'static Stop> {
        let stop = (!std::mem::replace(&mut self.has_arrived, true)).then(|| &STOPS[self.at])?;
        scroll_to_card(context, stop.card);
        Some(stop)
    }

    /// Returns whether the tour goes on.
    pub fn show(&mut self, context: &Context, view: View, palette: &Palette) -> bool {
        let (stop, window) = (&STOPS[self.at], context.content_rect());
        let target = card_rect(context, stop.card).filter(|_| view == stop.view);
        if let Some(rect) = target {
            let painter =
                context.layer_painter(LayerId::new(Order::Foreground, Id::unique("tour outline")));
            painter.rect_stroke(
                rect,
                CARD_RADIUS,
                Stroke::new(3.0, palette.accent),
                StrokeKind::Outside,
            );
        }
        let is_low = target.is_some_and(|rect| rect.bottom() > window.bottom() - 200.0);
        let margin = if page::is_phone(window.width()) { 8.0 } else { 24.0 };
        let (corner, offset) = if is_low {
            (Align2::RIGHT_TOP, vec2(-margin, 84.0))
        } else {
            (Align2::RIGHT_BOTTOM, vec2(-margin, -margin))
        };
        let frame = Frame::window(&context.global_style())
            .inner_margin(16)
            .fill(palette.tint(palette.accent, 0.14))
            .stroke(Stroke::new(1.5, palette.accent));

        let mut next = Some(self.at);
        Area::new(Id::unique("tour")).order(Order::Foreground).anchor(corner, offset).show(
            context,
            |ui| {
                frame.show(ui, |ui| {
                    ui.set_width(380.0_f32.min(window.width() - 2.0 * (margin + 18.0)));
                    ui.label(RichText::new(stop.title).font(strong(16.0)));
                    ui.label(stop.text);
if self.at == 0 && !self.keeps_data {
ui.label(soft(ui, "The tour has opened the bundled photos. Your data is in the File menu."));
}
                    ui.horizontal(|ui| {
                        let is_last = self.at + 1 == STOPS.len();
                        if ui.add_enabled(self.at > 0, egui::Button::new("Back")).clicked() {
                            next = Some(self.at - 1);
                        }
                        if !is_last && ui.add(egui::Button::new("Next").selected(true)).clicked() {
                            next = Some(self.at + 1);
                        }
                        if ui.button("End the tour").clicked() {
                            next = None;
                        }
                        ui.label(soft(ui, format!("{} of {}", self.at + 1, STOPS.len())));
                    });
                })
            },
        );
        if let Some(at) = next.filter(|&at| at != self.at) {
            self.at = at;
            self.has_arrived = false;
            context.request_repaint();
        }
        next.is_some()
    }
}
