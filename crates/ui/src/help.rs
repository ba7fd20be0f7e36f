//! The list of keyboard shortcuts.

use egui::{Context, Grid, RichText, ScrollArea};

use super::{
    state::Action,
    theme::strong,
    widgets::{modal, shortcut, soft},
};

/// `^` stands for the command key.
const SHORTCUTS: [(&str, &str); 22] = [
    ("G  F  C  E  M  R", "Gallery, Flows, Confidence, Endings, Compare, Train"),
    ("↑  ↓", "The previous or next image"),
    ("←  →", "The previous or next step, masked word or offender"),
    ("Enter", "Open the gallery's image in Flows"),
    ("W", "Write or correct the image's captions"),
    ("1  2  3  4…", "Rate its caption right, partly or wrong, or give it one of your tags"),
    ("1  2  3", "In the blind test: the first caption is better, the second, or neither"),
    ("H", "Hold it out of training, or no longer"),
    ("U  Shift+U", "Undo or redo a caption, a tag or a hold-out"),
    ("Space", "Play or pause the search"),
    ("Home  End", "The first or last step"),
    ("[  ]", "Lower or raise λ"),
    ("^Z  ^Y", "Undo or redo an edit of the search"),
    ("^O", "Open data"),
    ("^S", "Export the view as SVG"),
    ("^Plus  ^Minus  ^0", "Zoom in, out, or back"),
    ("P", "Presenter mode, or back"),
    ("PageUp  PageDown", "When presenting: the previous or next step, or stop of the tour"),
    ("Z", "Maximise the card under the pointer, or show all"),
    ("T", "The light or the dark theme"),
    ("Tab  Esc", "Move through the controls, or leave them"),
    ("F1  ?", "This list"),
];

/// Returns whether it stays open.
pub fn show(context: &Context, actions: &mut Vec<Action>) -> bool {
    let modal = modal(context, "help", |ui| {
        ui.set_max_width(context.content_rect().width() - 56.0);
        ui.heading("Keyboard shortcuts");
        let height = context.content_rect().height() - 150.0;
        ScrollArea::both().max_height(height).min_scrolled_height(height).show(ui, |ui| {
            Grid::new("shortcuts").spacing([24.0, 2.0]).show(ui, |ui| {
                for (keys, action) in SHORTCUTS {
                    let spell = |key: &str| {
                        key.strip_prefix('^').map_or(key.to_owned(), |key| shortcut(context, key))
                    };
                    let keys = keys.split("  ").map(spell).collect::<Vec<_>>().join("  ");
                    ui.label(RichText::new(keys).font(strong(13.5)));
                    ui.label(soft(ui, action));
                    ui.end_row();
                }
            });
        });
        ui.horizontal(|ui| {
            if ui.add(egui::Button::new("Take the tour").selected(true)).clicked() {
                actions.push(Action::Tour);
                ui.close();
            }
            if ui.button("Close").clicked() {
                ui.close();
            }
        });
    });
    !modal.should_close()
}
