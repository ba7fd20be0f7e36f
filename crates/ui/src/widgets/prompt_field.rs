//! The field for a pretrained model's instruction.

use egui::{Key, TextEdit, Ui};

use super::{is_pressed, named};

pub const MOST_PROMPT_CHARACTERS: usize = 1000;
const HELP: &str = "What the model is asked about the photo. Press Enter to use it. An empty field goes back \
    to the model's usual prompt.";

/// Shows `prompt`, or else the `usual` one. What is typed takes effect when the field is left.
pub fn show(ui: &mut Ui, name: &str, prompt: &mut Option<String>, usual: &str, width: f32) {
    let id = egui::Id::unique(name);
    let draft: Option<String> = ui.data_mut(|data| data.remove_temp(id));
    let current = prompt.as_deref().unwrap_or(usual);
    let mut text = draft.unwrap_or_else(|| current.to_owned());
    let field = TextEdit::singleline(&mut text).id(id).hint_text(usual).margin(4);
    let field = field.char_limit(MOST_PROMPT_CHARACTERS).desired_width(width);
    named(ui.add(field), name).on_hover_text(HELP);
    if ui.memory(|memory| memory.has_focus(id)) {
        ui.data_mut(|data| data.insert_temp(id, text));
    } else if text != current && !is_pressed(ui, Key::Escape) {
        *prompt = Some(text.trim()).filter(|it| !it.is_empty() && *it != usual).map(str::to_owned);
        ui.ctx().request_repaint();
    }
}
