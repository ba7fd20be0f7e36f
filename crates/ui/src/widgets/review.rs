//! The row for reviewing images: rating, tagging, holding out and undoing, with the tally as filters.

use boustro_core::{Split, data::Rating};
use boustro_engine::Opened;
use egui::{Button, Color32, DragValue, Key, Modifiers, TextEdit, Ui};

use super::{banners::banner, grouped, named, soft};
use crate::{
    state::{Action, ImageFilter, ImageList, Ratings, Workspace, saving::DataKey, saving::Saving},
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

/// The keys that concern the open image, in the Gallery and Flows views.
pub fn take_keys(ui: &Ui, workspace: &mut Workspace) {
    // Ctrl or Cmd with these keys belongs to the browser or the system.
    let pressed =
        |modifiers, key| ui.input_mut(|it| !it.modifiers.command && it.consume_key(modifiers, key));
    for (key, tag) in TAG_KEYS.into_iter().zip(workspace.corrections.all_tags()) {
        if pressed(Modifiers::NONE, key) {
            workspace.toggle_tag(&tag);
        }
    }
    if pressed(Modifiers::NONE, Key::W) {
        workspace.action =
            workspace.correcting().check_may_correct().then_some(Action::WriteCaptions);
    } else if pressed(Modifiers::NONE, Key::H) {
        workspace.correcting().toggle_held_out();
    } else if pressed(Modifiers::SHIFT, Key::U) {
        workspace.correcting().redo();
    } else if pressed(Modifiers::NONE, Key::U) {
        workspace.correcting().undo();
    }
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
pub fn show_outside_change(ui: &mut Ui, workspace: &mut Workspace) {
    let Some(file) = workspace.opened.data().and_then(|data| data.stale_path.clone()) else {
        return;
    };
    let text = |ui: &mut Ui| {
        _ = ui.label(format!("{} has changed since the data was opened.", file.display()))
    };
    if banner(ui, Palette::of(ui).caution, &["Reload"], text).is_some() {
        workspace.reload_data();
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
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let Some(data) = workspace.opened.data().cloned() else { return };
        let may_change = !workspace.engine.is_read_only();
        ui.spacing_mut().item_spacing.x = 4.0;
        if may_change
            && ui
                .button("Write captions")
                .on_hover_text("Add to, or correct, the selected photo's references. Key: W")
                .clicked()
        {
            workspace.action = Some(Action::WriteCaptions);
        }
        ui.add_space(8.0);
        ui.label(soft(ui, "Show only"));
        let tags = workspace.ratings.shown_tags.clone();
        let rated = tags.keys().filter(|&&image| workspace.ratings.is_rated(image)).count();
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
        for (index, tag) in workspace.corrections.all_tags().into_iter().enumerate() {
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
            let is_chosen = workspace.list.filter.as_ref() == Some(&filter);
            if ui.selectable_label(is_chosen, name).on_hover_text(help).clicked() {
                workspace.list.filter = Some(filter).filter(|_| !is_chosen);
                ui.ctx().request_repaint();
            }
        }
        if workspace.ratings.is_partial {
            ui.label(soft(ui, "…")).on_hover_text("The rated photos are still being captioned");
        }
        if may_change {
            ui.add_space(8.0);
            self.menus(ui, workspace);
            note_if_not_stored(
                ui,
                &workspace.opened,
                &workspace.saving,
                ": export them from the File menu",
            );
        }
    }

    fn menus(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let stays_open = || {
            egui::containers::menu::MenuConfig::new()
                .close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside)
        };
        egui::containers::menu::MenuButton::new("Tag").config(stays_open()).ui(ui, |ui| {
            for (index, tag) in workspace.corrections.all_tags().into_iter().enumerate() {
                let is_set = workspace
                    .list
                    .image
                    .is_some_and(|image| workspace.ratings.tags_of(image).contains(&tag));
                let key = TAG_KEYS.get(index).map_or("", |key| key.name());
                if ui.add(Button::selectable(is_set, &tag).shortcut_text(key)).clicked() {
                    workspace.toggle_tag(&tag);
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
                workspace.toggle_tag(std::mem::take(&mut self.new_tag).trim());
                ui.close();
            }
        });
        let (button, _) =
            egui::containers::menu::MenuButton::new("Hold out").config(stays_open()).ui(ui, |ui| {
                if ui
                    .add(Button::new("The selected photo, or no longer").shortcut_text("H"))
                    .clicked()
                {
                    workspace.correcting().toggle_held_out();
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
                        workspace.correcting().hold_out_share(self.share / 100.0);
                        ui.close();
                    }
                });
            });
        button.on_hover_text("Held-out photos form the val split: a model is scored on them, and never trained on them.");
        if ui
            .add_enabled(workspace.corrections.can_undo(), Button::new("Undo"))
            .on_hover_text("The last caption, tag or hold-out. Key: U")
            .clicked()
        {
            workspace.correcting().undo();
        }
        if ui
            .add_enabled(workspace.corrections.can_redo(), Button::new("Redo"))
            .on_hover_text("Key: Shift+U")
            .clicked()
        {
            workspace.correcting().redo();
        }
    }
}
