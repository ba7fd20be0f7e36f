//! The Flows view: one search, step by step, with its attention and the λ that couples its flows.

mod diagram;
mod fill;
mod hiding;
mod inspector;
mod lambda;
mod photo;
mod playback;
mod prompt;
mod saved_trace;
mod selection;
mod sentences;
mod sweep;
mod trees;
mod what_if;
mod word_scores;

use boustro_engine::{NoAnswer, queries::Decoded};
use egui::{Rect, Ui, vec2};

pub use self::selection::{Mark, Selection};
use crate::{
    scene::tree::row_count,
    state::{Browsing, Ratings, SearchState},
    widgets,
    widgets::{
        CARD_PADDING,
        caption_text::show_words_so_far,
        card,
        filmstrip::Filmstrip,
        page,
        page::{GAP, cut_left, cut_top},
        tabs,
    },
};

const LEAST_UPPER_HEIGHT: f32 = 280.0;
/// The same in a window that is small or zoomed in.
const LEAST_COMPACT_HEIGHT: f32 = 160.0;

#[derive(Default)]
pub struct FlowsView {
    pub selection: Selection,
    pub is_sweep_open: bool,
    /// The tour's pattern, which is shown while the user has none.
    pub example: Option<&'static str>,
    is_diagram_open: bool,
    what_if: what_if::WhatIf,
    shows_what_if: bool,
    /// Whether to play the search from its start, or to show it finished, once there is one.
    cued: Option<bool>,
    shows_word_scores: bool,
    typed_caption: String,
    /// The rows of all the trees that were last drawn.
    tree_rows: usize,
}

impl FlowsView {
    pub fn cue(&mut self, plays: bool) {
        self.cued = Some(plays);
        self.shows_word_scores = false;
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        search: &mut SearchState,
        ratings: &Ratings,
        filmstrip: &mut Filmstrip,
        has_keys: bool,
    ) {
        let filmstrip = Some(filmstrip).filter(|_| search.saved_trace.is_none());
        if has_keys {
            self.what_if.take_keys(ui, &mut browsing.editing(search));
        }
        let before = browsing.decoding(search).search();
        page::show(ui, browsing, filmstrip, has_keys, |ui, rect, browsing| {
            match browsing.decoding(search).decoded() {
                Ok(decoded) => {
                    self.cards(ui, rect, (browsing, search, ratings), &decoded, has_keys)
                }
                Err(why) if browsing.opened.pretrained().is_some() => {
                    self.waiting(ui, rect, browsing, search, why)
                }
                Err(why) => page::waiting(ui, rect, browsing, why),
            }
        });
        if browsing.decoding(search).search() != before {
            // Asks for the new search in this frame, and not in the next.
            _ = browsing.decoding(search).decoded();
            ui.ctx().request_repaint();
        }
        self.is_sweep_open &= browsing.opened.has_partner() && search.saved_trace.is_none();
        sweep::show(ui.ctx(), browsing, &search.settings, &mut self.is_sweep_open);
    }

    /// A pretrained model takes a while, so the cards stay where they are. The prompt and the edits
    /// can be changed meanwhile, since either may be why a search fails.
    fn waiting(
        &mut self,
        ui: &mut Ui,
        rect: Rect,
        browsing: &mut Browsing,
        search: &mut SearchState,
        why: NoAnswer,
    ) {
        let ([photo, captions, details, middle, lower], _) =
            lay_out(ui, rect, self.tree_rows.max(1));
        card(ui, "photo", photo, |ui| photo::show_alone(ui, browsing.photo()));
        card(ui, "captions", captions, |ui| {
            if matches!(why, NoAnswer::Failed(_))
                && browsing.editing(search).can_undo()
                && ui.button("Undo the last edit").clicked()
            {
                browsing.editing(search).undo();
            }
            match browsing.decoding(search).words_so_far() {
                Some(words) => {
                    ui.add_space(24.0);
                    show_words_so_far(
                        ui,
                        &words,
                        sentences::headline_font(ui.available_height(), &words),
                    );
                }
                None => page::explain_waiting(ui, browsing, why),
            }
        });
        card(ui, "inspector", details, |_| {});
        card(ui, "lambda", middle, |ui| prompt::show(ui, &mut browsing.decoding(search)));
        card(ui, "trees", lower, |_| {});
    }

    fn cards(
        &mut self,
        ui: &mut Ui,
        rect: Rect,
        (browsing, search, ratings): (&mut Browsing, &mut SearchState, &Ratings),
        decoded: &Decoded,
        has_keys: bool,
    ) {
        let (selection, trace) = (&mut self.selection, &decoded.trace);
        if !selection.begin_frame(ui, &mut browsing.decoding(search), trace) {
            let warning = "the link selects something that this search does not have";
            browsing.notices.warnings.push(warning.into());
        }
        if let Some(plays) = self.cued.take() {
            selection.go_to(trace, trace.step_count());
            if plays {
                selection.play_or_pause(ui, trace);
            }
        }

        self.tree_rows = trace.flows.len() * row_count(trace);
        let ([photo, captions, details, middle, lower], row_height) =
            lay_out(ui, rect, self.tree_rows);
        card(ui, "photo", photo, |ui| photo::show(ui, browsing, search, trace, selection));
        let is_live = search.saved_trace.is_none();
        card(ui, "captions", captions, |ui| {
            match is_live && tabs(ui, ["Caption", "Word by word"], &mut self.shows_word_scores) {
                true => {
                    word_scores::show(ui, &mut browsing.decoding(search), &mut self.typed_caption)
                }
                false => {
                    sentences::show(ui, browsing, search, ratings, decoded, selection, self.example)
                }
            }
        });
        card(ui, "inspector", details, |ui| {
            if is_live && tabs(ui, ["Step", "What if?"], &mut self.shows_what_if) {
                self.what_if.show(ui, &mut browsing.editing(search), trace, selection);
            } else if let Some((node, word)) =
                inspector::show(ui, trace, selection).filter(|_| is_live)
            {
                self.what_if.force_piece(ui, &mut browsing.editing(search), trace, node, word);
                self.shows_what_if = true;
            }
        });
        card(ui, "lambda", middle, |ui| match is_live {
            true if browsing.opened.pretrained().is_some() => {
                prompt::show(ui, &mut browsing.decoding(search))
            }
            true => lambda::show(
                ui,
                &mut browsing.decoding(search),
                decoded,
                [&mut self.is_sweep_open, &mut self.is_diagram_open],
                has_keys,
            ),
            false => saved_trace::show(ui, &mut search.saved_trace),
        });
        card(ui, "trees", lower, |ui| {
            let height = ui.available_height() - playback::height(ui.available_width());
            let rows = self.tree_rows as f32;
            // A maximised card has more room.
            let row_height =
                ((height - trees::PAIRS_HEIGHT) / rows).floor().clamp(row_height, 56.0);
            trees::show(ui, trace, selection, vec2(ui.available_width(), height), row_height);
            playback::show(
                ui,
                trace,
                selection,
                Some(&mut search.settings).filter(|_| is_live),
                has_keys,
            );
        });
        self.is_diagram_open &= trace.flows.len() > 1;
        widgets::diagram::window(
            ui.ctx(),
            "The two-flow layer",
            egui::Align2::LEFT_TOP,
            &mut self.is_diagram_open,
            |ui| diagram::show(ui, trace, selection),
        );
        let attention = Some(selection.attention());
        if is_live && std::mem::replace(&mut search.attention, attention) != attention {
            ui.ctx().request_repaint();
        }
    }
}

/// The cards for the photo, the captions, the inspector, λ and the trees; and the height of a tree's row.
fn lay_out(ui: &mut Ui, rect: Rect, tree_rows: usize) -> ([Rect; 5], f32) {
    let rows = tree_rows as f32;
    let fixed = 2.0 * CARD_PADDING
        + trees::PAIRS_HEIGHT
        + playback::height(rect.width() - 2.0 * CARD_PADDING);
    let visible = page::visible_rect(ui).height();
    if page::is_phone(rect.width()) {
        let heights = [
            0.66 * rect.width() + 50.0,
            310.0,
            lambda::height(rect.width()),
            fixed + 22.0 * rows + 10.0,
            320.0,
        ];
        let [photo, captions, lambda, trees, inspector] = page::stack(ui, rect, heights);
        return ([photo, captions, inspector, lambda, trees], 22.0);
    }
    if page::is_narrow(rect.width()) || visible < rect.height() {
        // The photo, the sentences and both trees share the window. The rest is below them.
        let trees = fixed + 18.0 * rows;
        let upper = (visible - GAP - trees).clamp(LEAST_COMPACT_HEIGHT, 340.0);
        let is_short = upper + trees + lambda::HEIGHT + 2.0 * GAP > visible;
        let trees = trees.min(visible - GAP - upper).max(fixed + 18.0 * rows.min(6.0));
        let middle = if is_short { [trees, lambda::HEIGHT] } else { [lambda::HEIGHT, trees] };
        let [upper, second, third, inspector] =
            page::stack(ui, rect, [upper, middle[0], middle[1], 300.0]);
        let (trees, lambda) = if is_short { (second, third) } else { (third, second) };
        let (photo, captions) = cut_left(upper, (1.4 * upper.height()).min(0.5 * upper.width()));
        return ([photo, captions, inspector, lambda, trees], 18.0);
    }
    // The trees take what their rows need, up to what the upper cards can spare.
    let spare = rect.height() - lambda::HEIGHT - 2.0 * GAP - fixed;
    let most = spare - LEAST_UPPER_HEIGHT;
    let row_height =
        (0.4 * spare / rows).clamp(22.0, 30.0).min(2.0 * most / rows).max(18.0).floor();
    let (upper, trees) = cut_top(rect, rect.height() - GAP - fixed - (rows * row_height).min(most));
    let (photo, beside) =
        cut_left(upper, (0.37 * upper.width()).min(1.3 * upper.height()).max(380.0));
    let (above, lambda) = cut_top(beside, beside.height() - GAP - lambda::HEIGHT);
    let (captions, inspector) =
        cut_left(above, above.width() - GAP - (0.22 * upper.width()).clamp(240.0, 380.0));
    ([photo, captions, inspector, lambda, trees], row_height)
}
