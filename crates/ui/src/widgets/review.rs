//! The row for reviewing images: rating, tagging, holding out and undoing, with the tally as filters.

use boustro_core::{Split, data::Rating};
use boustro_engine::Opened;
use egui::{
    Button, Color32, DragValue, Key, Modifiers, TextEdit, Ui,
    containers::menu::{MenuButton, MenuConfig},
};

use super::{banners::banner, explained_button, grouped, named, soft};
use crate::{
    state::{
        Action, Browsing, Correcting, ImageFilter, ImageList, Ratings, Review,
        saving::{DataKey, Saving},
    },
    theme::Palette,
};

const TAG_KEYS: [Key; 9] = [
    Key::Num1,
    Key::Num2,
    Key::Num3,
    Key::Num4,
    Key::Num5,
    Key::Num6,
    Key::Num7,
    Key::Num8,
    Key::Num9,
];
pub const UNFAMILIAR: &str = "unlike training photos";
pub const UNFAMILIAR_HELP: &str = "Its features are further from the model's training photos than those of 95% of \
    held-out photos, so the caption may be a wild guess.";

pub struct ReviewBar {
    new_tag: String,
    /// In percent.
    share: f32,
}

impl Default for ReviewBar {
    fn default() -> Self {
        Self { new_tag: String::new(), share: 20.0 }
    }
}

/// Ctrl or Cmd with the review's keys belongs to the browser or the system.
fn take_key(ui: &Ui, modifiers: Modifiers, key: Key) -> bool {
    ui.input_mut(|it| !it.modifiers.command && it.consume_key(modifiers, key))
}

/// The one of `tags` whose key has been pressed.
pub fn take_tag_key(ui: &Ui, tags: Vec<String>) -> Option<String> {
    let mut keys = TAG_KEYS.into_iter().zip(tags);
    keys.find(|(key, _)| take_key(ui, Modifiers::NONE, *key)).map(|(_, tag)| tag)
}

/// The other keys that concern the open image, in the Gallery and Flows views.
pub fn take_keys(ui: &Ui, correcting: &mut Correcting) -> Option<Action> {
    if take_key(ui, Modifiers::NONE, Key::W) {
        return correcting.check_may_correct().then_some(Action::WriteCaptions);
    } else if take_key(ui, Modifiers::NONE, Key::H) {
        correcting.toggle_held_out();
    } else if take_key(ui, Modifiers::SHIFT, Key::U) {
        correcting.redo();
    } else if take_key(ui, Modifiers::NONE, Key::U) {
        correcting.undo();
    }
    None
}

/// An image's rating and tags, and whether it is held out, each with its colour.
pub fn marks(
    palette: &Palette,
    ratings: &Ratings,
    list: &ImageList,
    image: usize,
    split: Option<Split>,
) -> Vec<(String, Color32)> {
    let colour = |tag: &str| match Rating::parse(tag) {
        Some(rating) => [palette.added, palette.caution, palette.danger][rating as usize],
        None => palette.accent,
    };
    let mut marks =
        Vec::from_iter(ratings.tags_of(image).iter().map(|tag| (tag.clone(), colour(tag))));
    if split == Some(Split::Val) && list.split.is_none() {
        marks.push(("held out".to_owned(), palette.text));
    }
    marks
}

/// The banner for a change that only reloading takes in, as of an annotation file.
pub fn show_outside_change(ui: &mut Ui, opened: &Opened, actions: &mut Vec<Action>) {
    let Some(file) = opened.data().and_then(|data| data.stale_path.as_ref()) else {
        return;
    };
    let text = |ui: &mut Ui| {
        _ = ui.label(format!("{} has changed since the data was opened.", file.display()))
    };
    if banner(ui, Palette::of(ui).caution, &["Reload"], text).is_some() {
        actions.push(Action::ReloadData);
    }
}

/// Says so if the open data has changes that are on no disk.
pub fn note_if_not_stored(ui: &mut Ui, opened: &Opened, saving: &Saving, remedy: &str) {
    if opened.data().is_some_and(|data| saving.has_kept(&DataKey::of(data))) {
        let place = match saving.is_kept_by_browser {
            true => "Kept in this browser only",
            false => "Not stored",
        };
        ui.label(egui::RichText::new(format!("{place}{remedy}")).color(Palette::of(ui).caution));
    }
}

impl ReviewBar {
    pub fn show(&mut self, ui: &mut Ui, browsing: &mut Browsing, review: &mut Review) {
        let Some(data) = browsing.opened.data() else { return };
        let may_change = !browsing.engine.is_read_only();
        ui.spacing_mut().item_spacing.x = 4.0;
        if may_change
            && explained_button(
                ui,
                "Write captions",
                "Add to, or correct, the selected photo's references. Key: W",
            )
        {
            browsing.actions.push(Action::WriteCaptions);
        }
        ui.add_space(8.0);
        ui.label(soft(ui, "Show only"));
        let tags = review.ratings.shown_tags.clone();
        let rated = tags.keys().filter(|&&image| review.ratings.is_rated(image)).count();
        let mut filters = vec![
            (
                ImageFilter::Uncaptioned,
                format!("no reference {}", grouped(data.uncaptioned)),
                "Photos that have no reference yet".to_owned(),
            ),
            (
                ImageFilter::Unrated,
                format!("unrated {}", grouped(data.image_count - rated)),
                "Photos whose caption has no rating yet".to_owned(),
            ),
        ];
        for (index, tag) in review.corrections.all_tags().into_iter().enumerate() {
            let count = tags.values().filter(|tags| tags.contains(&tag)).count();
            let help = match TAG_KEYS.get(index) {
                Some(key) => format!(
                    "Key {} gives the selected photo this tag, or takes it away",
                    key.name()
                ),
                None => "Type it under Tag to give it to the selected photo".to_owned(),
            };
            filters.push((
                ImageFilter::Tag(tag.clone()),
                format!("{tag} {}", grouped(count)),
                help,
            ));
        }
        for (filter, name, help) in filters {
            let is_chosen = browsing.list.filter.as_ref() == Some(&filter);
            if ui.selectable_label(is_chosen, name).on_hover_text(help).clicked() {
                browsing.list.filter = Some(filter).filter(|_| !is_chosen);
                ui.ctx().request_repaint();
            }
        }
        if review.ratings.is_partial {
            ui.label(soft(ui, "…")).on_hover_text("The rated photos are still being captioned");
        }
        if may_change {
            ui.add_space(8.0);
            self.menus(ui, browsing, review);
            note_if_not_stored(
                ui,
                browsing.opened,
                &review.saving,
                ": export them from the File menu",
            );
        }
    }

    fn menus(&mut self, ui: &mut Ui, browsing: &mut Browsing, review: &mut Review) {
        let stays_open =
            || MenuConfig::new().close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside);
        MenuButton::new("Tag").config(stays_open()).ui(ui, |ui| {
            for (index, tag) in review.corrections.all_tags().into_iter().enumerate() {
                let is_set = browsing
                    .list
                    .image
                    .is_some_and(|image| review.ratings.tags_of(image).contains(&tag));
                let key = TAG_KEYS.get(index).map_or("", |key| key.name());
                if ui.add(Button::selectable(is_set, &tag).shortcut_text(key)).clicked() {
                    browsing.actions.push(Action::ToggleTag(tag));
                }
            }
            let field = named(
                ui.add(
                    TextEdit::singleline(&mut self.new_tag)
                        .hint_text("a new tag")
                        .desired_width(130.0),
                ),
                "New tag",
            );
            if field.lost_focus() && ui.input_mut(|it| it.consume_key(Modifiers::NONE, Key::Enter))
            {
                let tag = std::mem::take(&mut self.new_tag);
                browsing.actions.push(Action::ToggleTag(tag.trim().to_owned()));
                ui.close();
            }
        });
        let (button, _) = MenuButton::new("Hold out").config(stays_open()).ui(ui, |ui| {
            if ui.add(Button::new("The selected photo, or no longer").shortcut_text("H")).clicked()
            {
                browsing.correcting(review).toggle_held_out();
                ui.close();
            }
            ui.horizontal(|ui| {
                named(
                    ui.add(
                        DragValue::new(&mut self.share)
                            .range(0.0..=90.0)
                            .max_decimals(0)
                            .suffix("%"),
                    ),
                    "Share to hold out",
                );
                if ui.button("of the captioned photos").clicked() {
                    browsing.correcting(review).hold_out_share(self.share / 100.0);
                    ui.close();
                }
            });
        });
        button.on_hover_text("Held-out photos form the val split: a model is scored on them, and never trained on them.");
        if ui
            .add_enabled(review.corrections.can_undo(), Button::new("Undo"))
            .on_hover_text("The last caption, tag or hold-out. Key: U")
            .clicked()
        {
            browsing.correcting(review).undo();
        }
        if ui
            .add_enabled(review.corrections.can_redo(), Button::new("Redo"))
            .on_hover_text("Key: Shift+U")
            .clicked()
        {
            browsing.correcting(review).redo();
        }
    }
}
