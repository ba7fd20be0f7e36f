//! The Gallery view: a grid of images with their captions. Only the visible rows are laid out.

mod card;
mod export;
mod failures;

use boustro_core::ImageId;
use boustro_engine::{NoAnswer, Opened, QueryKind};
use egui::{Key, TextEdit, Ui, vec2};

pub use self::export::{as_csv, as_results};
use crate::{
    state::{Action, Browsing, ImageList, Listing, Review, SearchSettings, Source, View},
    widgets::{
        counted, grouped, is_pressed, page, picker, placeholder, review::ReviewBar, show_rows,
        soft, split_buttons, transfers,
    },
};

/// A list up to this long is captioned whole, and not only where it is visible.
const CAPTIONED_AHEAD: usize = 64;
const LEAST_CARD_WIDTH: f32 = 236.0;

const GAP: f32 = 10.0;

#[derive(Default)]
pub struct Gallery {
    id_field: String,
    review: ReviewBar,
    /// The chosen image and the list's revision, when the open image was last scrolled into view.
    scrolled_to: Option<(Option<usize>, u64)>,
    /// Whether a phone shows all the controls, which leave little room for the images.
    shows_more: bool,
    /// Enter has been pressed, and the results of the search are still to come.
    awaits_results: bool,
    /// An id that has been entered, until the engine has found its image.
    sought_id: Option<ImageId>,
}

impl Gallery {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        settings: &SearchSettings,
        review: &mut Review,
        has_keys: bool,
    ) {
        if self.contents(ui, browsing, settings, review, has_keys) {
            browsing.actions.push(Action::Show(View::Flows));
        }
    }

    /// Returns whether an image was chosen for the Flows view.
    fn contents(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        settings: &SearchSettings,
        review: &mut Review,
        has_keys: bool,
    ) -> bool {
        let is_phone = page::is_phone(ui.available_width());
        let is_brief = is_phone && !self.shows_more;
        ui.horizontal_wrapped(|ui| {
            if is_phone {
                ui.toggle_value(&mut self.shows_more, "More");
            }
            if !is_brief {
                self.filters(ui, browsing.opened, browsing.list);
            }
            Self::failures_and_count(ui, &mut browsing.listing(settings, &review.ratings));
        });
        let mut is_chosen = self.go_to_sought_id(&mut browsing.listing(settings, &review.ratings));
        if !is_brief {
            ui.horizontal_wrapped(|ui| self.review.show(ui, browsing, review));
        }
        failures::show(ui, browsing, settings, &review.ratings, is_brief);
        ui.add_space(2.0);

        // Enter opens the selected image if it is among the results, and else the first of them.
        self.awaits_results |= has_keys && self.sought_id.is_none() && is_pressed(ui, Key::Enter);
        if browsing.list.is_current
            && std::mem::take(&mut self.awaits_results)
            && let Some(first) = browsing.list.first()
        {
            if browsing.list.position().is_none() {
                browsing.list.image = Some(first);
            }
            is_chosen = true;
        }
        let Some(shown) = browsing.list.shown.clone() else { return is_chosen };
        if shown.is_empty() {
            placeholder(ui, "No image matches", |ui| {
                if ui.button("Show all images").clicked() {
                    browsing.list.split = None;
                    browsing.list.filter = None;
                    browsing.list.search_text.clear();
                    if let Some(list) = &mut browsing.list.failures {
                        list.arrangement.filters.clear();
                    }
                }
                ui.label(soft(ui, "Or browse more:"));
                transfers::collection_buttons(ui, browsing.engine, browsing.actions);
            });
            return is_chosen;
        }

        let columns = (((ui.available_width() + GAP) / (LEAST_CARD_WIDTH + GAP)) as usize).max(1);
        let width = (ui.available_width() + GAP) / columns as f32 - GAP;
        let size = vec2(
            width,
            (0.7 * width).min(ui.available_height() - card::TEXT_HEIGHT).max(90.0).round()
                + card::TEXT_HEIGHT,
        );
        if has_keys {
            let moves = [
                (Key::ArrowLeft, -1),
                (Key::ArrowRight, 1),
                (Key::ArrowUp, -(columns as isize)),
                (Key::ArrowDown, columns as isize),
            ];
            browsing.list.move_by_keys(ui, &moves);
        }
        ui.spacing_mut().item_spacing = vec2(GAP, GAP);
        let choices = (browsing.list.chosen_image(), browsing.list.revision);
        let is_unchanged = self.scrolled_to.replace(choices) == Some(choices);
        let target = (!is_unchanged).then(|| browsing.list.position().unwrap_or(0) / columns);
        show_rows(ui, "gallery", size.y, shown.len().div_ceil(columns), target, |ui, row| {
            ui.horizontal(|ui| {
                for &image in shown[row * columns..].iter().take(columns) {
                    let (_, rect) = ui.allocate_space(size);
                    if card::show(ui, browsing, settings, &review.ratings, image, rect).clicked() {
                        browsing.list.image = Some(image);
                        is_chosen = true;
                    }
                }
            });
        });
        if shown.len() <= CAPTIONED_AHEAD {
            for &image in shown.iter() {
                _ = browsing.listing(settings, &review.ratings).caption(image);
            }
        }
        is_chosen
    }

    /// The split, the search, and the field for an id.
    fn filters(&mut self, ui: &mut Ui, opened: &Opened, list: &mut ImageList) {
        let Some(data) = &opened.data else { return };
        if !data.splits.is_empty() {
            split_buttons(ui, data, &mut list.split);
            ui.add_space(10.0);
        }
        let field = |ui: &mut Ui, name: &str, text: &mut String, hint: &str, width: f32| {
            if ui.available_size_before_wrap().x < width + 70.0 {
                ui.end_row();
            }
            let label = ui.label(soft(ui, name));
            ui.add(TextEdit::singleline(text).hint_text(hint).desired_width(width).margin(4))
                .labelled_by(label.id)
        };
        ui.spacing_mut().item_spacing.x = 6.0;
        let search = field(ui, "Search", &mut list.search_text, "words in a caption", 220.0)
            .on_hover_text(
                "Finds ids, references, and the captions that have been written so far.",
            );
        self.awaits_results |= search.lost_focus() && is_pressed(ui, Key::Enter);
        ui.add_space(10.0);
        let id_field = field(ui, "Go to id", &mut self.id_field, "id or file name", 130.0);
        ui.add_space(10.0);
        let is_entered = id_field.lost_focus() && is_pressed(ui, Key::Enter);
        if is_entered && !self.id_field.trim().is_empty() {
            self.sought_id = Some(ImageId::from_untyped(&self.id_field));
        }
    }

    fn failures_and_count(ui: &mut Ui, listing: &mut Listing) {
        let toggle = ui.add_enabled(
            listing.opened.can_caption() || listing.list.failures.is_some(),
            egui::Button::new("Find failures").selected(listing.list.failures.is_some()),
        );
        if toggle
            .on_hover_text("Caption the whole split, then sort and filter it by what went wrong.")
            .clicked()
        {
            if listing.list.failures.take().is_some() {
                listing.engine.cancel(QueryKind::Failures);
            } else {
                listing.find_failures(Source::OpenModel);
            }
        }
        failures::least_sure_button(ui, listing);
        if !listing.opened.results.is_empty() {
            let (opened, mut source) = (listing.opened, listing.list.source());
            let sources = (0..opened.results.len()).map(Source::Results).chain([Source::OpenModel]);
            let choices = sources.map(|it| (it, format!("Captions of {}", it.name(opened))));
            picker(ui, "Captions of", 200.0, &mut source, choices);
            if source != listing.list.source() {
                listing.find_failures(source);
            }
        }
        listing.update();
        let count = listing.list.shown.as_ref().map_or(0, |shown| shown.len());
        ui.add_space(10.0);
        let count =
            format!("{} of {}", grouped(count), counted(listing.opened.size_of(None), "image"));
        ui.add(egui::Label::new(soft(ui, count)).extend());
    }

    /// Returns whether an id that was entered has been found.
    fn go_to_sought_id(&mut self, listing: &mut Listing<'_>) -> bool {
        let Some(id) = self.sought_id.take() else { return false };
        match listing.engine.locate(listing.opened, id.clone()) {
            Ok(image) => {
                listing.list.go_to_image(image);
                true
            }
            Err(NoAnswer::Failed(error)) => {
                listing.notices.error(error);
                false
            }
            Err(NoAnswer::Pending | NoAnswer::NeedsFeatures { .. }) => {
                self.sought_id = Some(id);
                false
            }
        }
    }
}
