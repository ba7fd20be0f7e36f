//! The what-if panel: forcing, pinning and banning words, and hiding regions.

use boustro_core::{
    Direction, Error, Trace,
    decode::{Edits, trace::Node},
    text::{EOS_WORD, JOINER, join_pieces, plain_words},
};
use egui::{Button, Key, Modifiers, RichText, TextEdit, Ui};

use super::{Selection, selection::Focus};
use crate::{
    scene::{heat, tree::label, words::word_at},
    state::{EditKey, Editing},
    theme::Palette,
    widgets::{
        explained_button, is_pressed, named, page, previewing_picker, sentence, shortcut,
        shortened, soft, title,
    },
};

/// How the end token is typed and shown.
const END: &str = "(end)";

/// More hidden regions than this are only counted.
const MOST_LISTED_REGIONS: usize = 6;

const HIDE_HELP: &str =
    "Takes its feature out of the image. Other regions that overlap it still see what is there.";

#[derive(Default)]
pub struct WhatIf {
    /// The text of each field that is being typed in, or whose words were refused.
    drafts: Vec<(Option<EditKey>, Field, String)>,
    /// Why the last edit was not made.
    refusal: Option<Error>,
    /// The image and the model that are shown.
    key: Option<EditKey>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Force,
    /// Of this flow.
    Pinned(usize),
    Banned,
}

/// What the user is doing with a field.
enum Typing {
    Nothing,
    /// The field has the focus, and this text.
    Ongoing(String),
    Done(String),
}

/// The pinned words of a flow, or else the banned words.
fn list(edits: &mut Edits, flow: Option<usize>) -> &mut Vec<String> {
    match flow {
        Some(flow) => &mut edits.pinned[flow],
        None => &mut edits.banned,
    }
}

/// The words of `text`, in the order in which a flow of `direction` writes them.
///
/// A flow writes the end token last. An `(end)` on the side where it starts, as in the R2L ending
/// "in the snow (end)", only says that the sentence ends there, and is dropped.
fn typed_words(text: &str, direction: Direction, keeps_spelling: bool) -> Vec<String> {
    let mut words = Vec::new();
    let text = if keeps_spelling { text.to_owned() } else { text.to_lowercase() };
    for (index, part) in text.split(END).enumerate() {
        if index > 0 {
            words.push(EOS_WORD.to_owned());
        }
        match keeps_spelling {
            true => words.extend(part.split_whitespace().map(str::to_owned)),
            false => words.extend(plain_words(part)),
        }
    }
    let mut words = direction.reorder(words);
    if words.len() > 1 && words[0] == EOS_WORD {
        words.remove(0);
    }
    words
}

pub fn shown_words<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let words = words.into_iter().map(|word| if word == EOS_WORD { END } else { word });
    Vec::from_iter(join_pieces(&Vec::from_iter(words)).into_iter().map(|(word, _)| word)).join(" ")
}

impl WhatIf {
    /// Makes an edit. If it is refused, what was typed stays in its field to be corrected.
    fn edit(&mut self, ui: &Ui, editing: &mut Editing, change: impl FnOnce(&mut Edits)) {
        self.turn_to(editing);
        self.refusal = editing.edit(change).err();
        ui.ctx().request_repaint();
    }

    fn turn_to(&mut self, editing: &Editing) {
        if self.key != editing.key {
            self.key = editing.key.clone();
            self.refusal = None;
        }
    }

    fn forget_typing(&mut self) {
        self.drafts.retain(|(key, ..)| *key != self.key);
        self.refusal = None;
    }

    /// Forces a candidate or a top word. If that is the start of a word, the model may finish it.
    pub fn force_piece(
        &mut self,
        ui: &Ui,
        editing: &mut Editing,
        trace: &Trace,
        node: Node,
        mut piece: String,
    ) {
        if editing.writes_pieces() && piece != EOS_WORD {
            piece.push(JOINER);
        }
        self.force(ui, editing, trace, node, vec![piece]);
    }

    /// Makes the flow of `node` write what led up to it, and then `words` in its place.
    fn force(
        &mut self,
        ui: &Ui,
        editing: &mut Editing,
        trace: &Trace,
        node: Node,
        words: Vec<String>,
    ) {
        let before = trace
            .lineage(node)
            .into_iter()
            .take(node.step)
            .map(|node| trace.candidate(node).word.clone());
        self.edit(ui, editing, |edits| edits.pinned[node.flow] = before.chain(words).collect());
    }

    pub fn take_keys(&mut self, ui: &Ui, editing: &mut Editing) {
        self.turn_to(editing);
        let pressed = |modifiers, key| ui.input_mut(|input| input.consume_key(modifiers, key));
        if pressed(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z)
            || pressed(Modifiers::COMMAND, Key::Y)
        {
            editing.redo();
            self.forget_typing();
        } else if pressed(Modifiers::COMMAND, Key::Z) {
            editing.undo();
            self.forget_typing();
        }
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        editing: &mut Editing,
        trace: &Trace,
        selection: &mut Selection,
    ) {
        self.turn_to(editing);
        ui.spacing_mut().item_spacing = egui::vec2(6.0, 3.0);
        ui.spacing_mut().interact_size.y = 20.0;
        ui.spacing_mut().button_padding.y = 2.0;
        ui.horizontal(|ui| {
            let undo = ui.add_enabled(editing.can_undo(), Button::new("Undo"));
            if undo.on_hover_text(shortcut(ui.ctx(), "Z")).clicked() {
                editing.undo();
                self.forget_typing();
            }
            let redo = ui.add_enabled(editing.can_redo(), Button::new("Redo"));
            if redo.on_hover_text(shortcut(ui.ctx(), "Y")).clicked() {
                editing.redo();
                self.forget_typing();
            }
            if ui.add_enabled(!editing.current().is_empty(), Button::new("Clear")).clicked() {
                self.edit(ui, editing, |edits| *edits = Edits::default());
                self.forget_typing();
            }
        });
        // In a scope of its own, so that the fields keep their ids when it comes and goes.
        ui.scope(|ui| {
            if let Some(error) = &self.refusal {
                let text = format!("{} {}", sentence(error.cause()), sentence(error.remedy()));
                ui.label(RichText::new(text).size(12.0).color(Palette::of(ui).danger));
            }
        });
        page::scroll_vertically(ui, |ui| {
            if let Some(node) = selection.chosen_word() {
                self.at_node(ui, editing, trace, node);
            }
            self.word_fields(ui, editing, trace);
            self.regions(ui, editing, trace, selection);
        });
    }

    fn at_node(&mut self, ui: &mut Ui, editing: &mut Editing, trace: &Trace, node: Node) {
        let (candidate, direction) = (trace.candidate(node), trace.flows[node.flow].direction);
        let heading =
            format!("{direction} step {}: “{}”", node.step + 1, shortened(&label(candidate), 16));
        title(ui, &heading, "Click any word of either tree to choose another place.");
        ui.horizontal(|ui| {
            if explained_button(
                ui,
                "Force",
                "The flow must write this word here, after the same words.",
            ) {
                self.force_piece(ui, editing, trace, node, candidate.word.clone());
            }
            // What is banned or replaced is the whole word, of which this may be a piece.
            let (word, is_piece) = (word_at(trace, node), editing.writes_pieces());
            let banned = if is_piece { word.bare() } else { &candidate.word }.to_owned();
            let can_ban = !candidate.is_end && !editing.current().banned.contains(&banned);
            if ui
                .add_enabled(can_ban, Button::new("Ban"))
                .on_hover_text(format!("No flow may write “{banned}”."))
                .clicked()
            {
                self.edit(ui, editing, |edits| edits.banned.push(banned));
            }
            if let Typing::Done(text) = self.field(ui, Field::Force, "Force another word", "") {
                let words = typed_words(&text, direction, is_piece);
                if !words.is_empty() {
                    self.force(
                        ui,
                        editing,
                        trace,
                        if is_piece { word.nodes[0] } else { node },
                        words,
                    );
                }
                self.keep_if_refused(Field::Force, text);
            }
        });
        ui.add_space(4.0);
    }

    fn word_fields(&mut self, ui: &mut Ui, editing: &mut Editing, trace: &Trace) {
        let palette = Palette::of(ui);
        let pins = trace.flows.iter().enumerate().map(|(flow, record)| {
            let direction = record.direction;
            let name =
                if direction == Direction::L2r { "L2R starts with" } else { "R2L ends with" };
            (Some(flow), direction, name, palette.flow(direction))
        });
        for (flow, direction, name, colour) in
            pins.chain([(None, Direction::L2r, "Banned", palette.soft)])
        {
            let current = shown_words(direction.reorder(&*list(&mut editing.current(), flow)));
            let field = flow.map_or(Field::Banned, Field::Pinned);
            let row = ui.horizontal(|ui| {
                let label = ui.label(RichText::new(name).size(12.0).color(colour));
                ui.add_space((86.0 - label.rect.width()).max(0.0));
                self.field(ui, field, &format!("Words: {name}"), &current)
            });
            let keeps_spelling = editing.writes_pieces();
            let set = |edits: &mut Edits, text| {
                *list(edits, flow) = typed_words(text, direction, keeps_spelling)
            };
            match &row.inner {
                Typing::Nothing => {}
                // The pieces of a forced hypothesis stay as they are until its text is changed.
                Typing::Ongoing(text) if *text == current => editing.edit_when_left(|_| {}),
                Typing::Ongoing(text) => editing.edit_when_left(|edits| set(edits, text)),
                Typing::Done(text) => {
                    self.edit(ui, editing, |edits| set(edits, text));
                    self.keep_if_refused(field, text.clone());
                }
            }
        }
    }

    fn keep_if_refused(&mut self, field: Field, text: String) {
        if self.refusal.is_some() {
            self.drafts.push((self.key.clone(), field, text));
        }
    }

    /// Shows its draft, or else `current`. The text is done on Enter, and a list also when it is left
    /// in any other way. Esc goes back to `current`.
    fn field(&mut self, ui: &mut Ui, field: Field, name: &str, current: &str) -> Typing {
        let is_own = |(key, other, _): &mut (_, _, _)| *key == self.key && *other == field;
        let draft = self.drafts.extract_if(.., is_own).next();
        let mut text = draft.map_or(current.to_owned(), |(.., text)| text);
        let hint = if field == Field::Force { "or force…" } else { "" };
        let edit = TextEdit::singleline(&mut text).hint_text(hint).char_limit(2000);
        let edit = edit.id_salt(name).desired_width(ui.available_width());
        let response = named(ui.add(edit), name)
            .on_hover_text("Type words and press Enter. (end) is where the flow stops.");
        let pressed = |key| is_pressed(ui, key);
        let (is_list, has_focus) =
            (field != Field::Force, ui.memory(|it| it.has_focus(response.id)));
        // A list that was left while it was off the screen, and has not been refused yet.
        let was_left = is_list && !has_focus && text != current && self.refusal.is_none();
        if response.lost_focus() && (pressed(Key::Escape) || text == current) {
            self.refusal = None;
            ui.ctx().request_repaint();
            return Typing::Ongoing(current.to_owned());
        } else if was_left || (response.lost_focus() && (pressed(Key::Enter) || is_list)) {
            return Typing::Done(text);
        } else if text != current {
            self.drafts.push((self.key.clone(), field, text.clone()));
        }
        if has_focus { Typing::Ongoing(text) } else { Typing::Nothing }
    }

    fn regions(
        &mut self,
        ui: &mut Ui,
        editing: &mut Editing,
        trace: &Trace,
        selection: &mut Selection,
    ) {
        let hidden = editing.current().hidden;
        let name = |region: usize| heat::numbered_name(&trace.regions, region);
        let can_hide = hidden.len() + 1 < trace.regions.len() && editing.can_hide_regions();
        let visible =
            (0..trace.regions.len()).filter(|region| can_hide && !hidden.contains(region));
        let choices = std::iter::once((None, "Hide a region".to_owned()))
            .chain(visible.map(|region| (Some(region), name(region))));
        let mut chosen = None;
        ui.add_space(4.0);
        ui.horizontal_wrapped(|ui| {
            let picker = previewing_picker(
                ui,
                "Region to hide",
                110.0,
                &mut chosen,
                choices,
                |region, entry| {
                    if let Some(region) = region {
                        selection.preview(entry, Focus::Region(*region));
                    }
                },
            );
            picker.on_hover_text(HIDE_HELP);
            if hidden.len() > MOST_LISTED_REGIONS {
                let button = ui.button(soft(ui, format!("{} hidden ×", hidden.len())).size(12.0));
                if button.on_hover_text("Show them again").clicked() {
                    self.edit(ui, editing, |edits| edits.hidden.clear());
                }
                return;
            }
            for &region in hidden.iter().filter(|&&region| region < trace.regions.len()) {
                let button = ui.button(soft(ui, format!("{} ×", name(region))).size(12.0));
                selection.preview(&button, Focus::Region(region));
                if button.on_hover_text("Show it again").clicked() {
                    self.edit(ui, editing, |edits| edits.hidden.retain(|&other| other != region));
                }
            }
        });
        if let Some(region) = chosen {
            self.edit(ui, editing, |edits| edits.hidden.push(region));
        }
    }
}
