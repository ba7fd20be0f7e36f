//! The blind test: a photo, both systems' captions in random order, and the tally of the choices.

mod pairs;

use boustro_core::{
    Split,
    data::{Better, Edit},
    metrics::Interval,
};
use boustro_engine::{NoAnswer, Opened, System};
use egui::{Button, Key, Rect, RichText, Sense, Stroke, Ui, pos2, vec2};

use self::pairs::{Pairs, Progress, disguised};
use crate::{
    state::{Browsing, Correcting, Extraction, Review, saving::Saving},
    theme::{Palette, regular, strong},
    widgets::{bidi, card, counted, error_text, grouped, page, placeholder, review, soft},
};

const KEYS: [Key; 3] = [Key::Num1, Key::Num2, Key::Num3];
const INTERVAL_HELP: &str = "The Wilson interval of B's share of the photos on which you preferred a caption. \
    If it includes 50%, other photos might reverse the order.";

#[derive(Default)]
pub struct BlindTest {
    pairs: Pairs,
    /// The image on screen, which stays until it is judged.
    shown: Option<usize>,
    /// The images that were judged, the latest last.
    judged: Vec<usize>,
    /// A tally that is in sight tells whose caption was just chosen.
    shows_tally: bool,
    progress: Option<Progress>,
}

impl BlindTest {
    /// Draws the photo and the captions. `systems` are `None` until the models are known.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        [photo, choices]: [Rect; 2],
        browsing: &mut Browsing,
        review: &mut Review,
        (systems, split): (Option<&[System; 2]>, Option<Split>),
        has_keys: bool,
    ) {
        self.progress = systems.and_then(|systems| {
            self.pairs.update(browsing.engine, browsing.opened, &review.saving, systems, split)
        });
        let Some(progress) = &self.progress else { return };
        self.shown.take_if(|&mut image| {
            let is_open =
                |pair: &pairs::Pair| pair.choice(browsing.opened, &review.saving, image).is_none();
            !(self.pairs.has_in_split(image) && self.pairs.get(image).is_some_and(is_open))
        });
        self.shown = self.shown.or(progress.ready.first().copied());
        let awaited = progress.awaited.iter().map(|(image, _)| *image);
        let next = Vec::from_iter(progress.ready.iter().copied().chain(awaited));
        // A photo whose thumbnail is wanted is also extracted first.
        for &image in &next {
            browsing.images.thumbnail(image);
        }
        let open = self.shown.or(next.first().copied());
        browsing.list.image = open.or(browsing.list.image);
        if open.is_some() {
            page::photo_card(ui, "blind photo", photo, browsing.photo());
        }
        if progress.is_partial {
            // Captions that have arrived are counted in the next frame.
            ui.ctx().request_repaint_after_secs(0.2);
        }
        card(ui, "blind choice", choices, |ui| {
            match self.shown {
                Some(image) => self.ask(ui, &mut browsing.correcting(review), image, has_keys),
                None => self.explain_absence(ui, browsing.extraction),
            }
            self.undo_button(ui, &mut browsing.correcting(review), has_keys);
        });
    }

    fn ask(&mut self, ui: &mut Ui, correcting: &mut Correcting<'_>, image: usize, has_keys: bool) {
        let Some(pair) = self.pairs.get(image) else { return };
        ui.label(RichText::new("Which caption is better?").font(strong(16.0)));
        ui.label(
            soft(ui, "Their order is random. Capitals and punctuation are left out.").size(12.0),
        );
        let (captions, mut chosen) = (pair.as_shown(), None);
        let texts =
            [disguised(&captions[0]), disguised(&captions[1]), "Neither is better".to_owned()];
        let area = egui::ScrollArea::vertical().max_height(ui.available_height() - 32.0);
        page::scroll_in_card(ui, area, |ui| {
            ui.spacing_mut().button_padding = vec2(12.0, 8.0);
            for ((better, key), text) in Better::ALL.into_iter().zip(KEYS).zip(texts) {
                let (size, height) =
                    if better == Better::Neither { (14.0, 0.0) } else { (17.0, 72.0) };
                let text = RichText::new(bidi::for_label(ui, &text, regular(size))).size(size);
                let button = Button::new(text).shortcut_text(key.name()).wrap();
                let is_clicked =
                    ui.add(button.min_size(vec2(ui.available_width(), height))).clicked();
                if is_clicked || (has_keys && is_newly_pressed(ui, key)) {
                    chosen = Some(better);
                }
            }
        });
        if chosen.is_some() {
            let edit = Edit::Preference { captions, old: None, new: chosen };
            correcting.correct_image(pair.id.clone(), edit);
            self.judged.push(image);
            ui.ctx().request_repaint();
        }
    }

    fn explain_absence(&self, ui: &mut Ui, extraction: &Extraction) {
        let Some(progress) = &self.progress else { return };
        let heading = match progress.awaited.first() {
            Some((_, NoAnswer::NeedsFeatures { .. })) => extraction.waiting_for(),
            Some(_) => "Writing both captions…",
            None if progress.is_partial => "Counting your earlier choices…",
            None if progress.total == 0 => "No image has a caption from both",
            None if progress.total == progress.same_words => "A and B write the same captions",
            None => "All photos are judged",
        };
        placeholder(ui, heading, |ui| {
            if let Some(error) = &self.pairs.failure {
                error_text(ui, error);
            }
        });
    }

    fn undo_button(&mut self, ui: &mut Ui, correcting: &mut Correcting, has_keys: bool) {
        let choice = |&image: &usize| {
            self.pairs.get(image)?.choice(correcting.opened, correcting.saving, image)
        };
        let last = self.judged.iter().rposition(|image| choice(image).is_some());
        let button = ui.add_enabled(last.is_some(), Button::new("Undo the last choice"));
        let is_pressed = has_keys && is_newly_pressed(ui, Key::U);
        if let Some(at) = last.filter(|_| button.on_hover_text("Key: U").clicked() || is_pressed)
            && let Some(pair) = self.pairs.get(self.judged[at])
        {
            let old = choice(&self.judged[at]);
            let edit = Edit::Preference { captions: pair.captions.clone(), old, new: None };
            correcting.correct_image(pair.id.clone(), edit);
            self.shown = Some(self.judged.remove(at));
            ui.ctx().request_repaint();
        }
    }

    /// The counts as [`Self::show`] has found them.
    pub fn tally(&mut self, ui: &mut Ui, opened: &Opened, saving: &Saving) {
        let Some(progress) = &self.progress else { return };
        let Progress { counts: [a, b, neither], same_words, total, is_partial, .. } = *progress;
        let is_over = self.shown.is_none() && progress.awaited.is_empty() && !is_partial;
        let mut text =
            format!("Judged {} of {}.", grouped(a + b + neither), counted(total, "photo"));
        if same_words > 0 {
            text += &format!(" Passed over {} with the same words.", grouped(same_words));
        }
        if is_partial {
            text += " Earlier choices are still being counted.";
        }
        ui.label(soft(ui, text));
        review::note_if_not_stored(ui, opened, saving, ", because these photos have no folder");
        if !is_over {
            ui.checkbox(&mut self.shows_tally, "Show the tally").on_hover_text(
                "While it is in sight, you can tell whose caption you have just chosen.",
            );
        }
        if !(is_over || self.shows_tally) {
            return;
        }
        let text = format!("A is better on {a}, B on {b}, and neither on {neither}.");
        ui.label(RichText::new(text).font(strong(15.0)));
        let Some(share) = Interval::of_share(b, a + b) else { return };
        let [mean, low, high] = [share.mean, share.low, share.high].map(|it| 100.0 * it);
        let doubt = if (low..=high).contains(&50.0) { " That may be chance." } else { "" };
        let text =
            format!("B wins {mean:.0}%, with a 95% interval of {low:.0}% to {high:.0}%.{doubt}");
        ui.label(text).on_hover_text(INTERVAL_HELP);
        paint_interval(ui, share);
    }
}

/// A key that is held down makes one choice, and a key with Ctrl or Cmd belongs to the browser.
fn is_newly_pressed(ui: &Ui, wanted: Key) -> bool {
    let is_press = |event: &egui::Event| {
        matches!(event, egui::Event::Key { key, pressed: true, repeat: false, modifiers, .. }
            if *key == wanted && !modifiers.command)
    };
    ui.input(|input| input.events.iter().any(is_press))
}

/// On a track from all for A to all for B.
fn paint_interval(ui: &mut Ui, Interval { mean, low, high }: Interval) {
    let palette = Palette::of(ui);
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 16.0), Sense::hover());
    response.on_hover_text(INTERVAL_HELP);
    let (track, painter) = (rect.shrink2(vec2(20.0, 0.0)), ui.painter());
    let at = |share: f64| pos2(egui::lerp(track.x_range(), share as f32), track.center().y);
    painter.text(rect.left_center(), egui::Align2::LEFT_CENTER, "A", strong(12.0), palette.soft);
    painter.text(rect.right_center(), egui::Align2::RIGHT_CENTER, "B", strong(12.0), palette.soft);
    painter.line_segment([at(0.0), at(1.0)], Stroke::new(1.0, palette.line));
    painter.vline(track.center().x, track.y_range(), (1.0, palette.faint));
    painter.line_segment([at(low), at(high)], Stroke::new(3.0, palette.accent));
    painter.circle_filled(at(mean), 4.5, palette.accent);
}
