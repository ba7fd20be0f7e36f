//! The panel for writing the open image's references, below the Gallery and Flows views. It can be
//! used by keyboard alone.

use boustro_core::data::Change;
use boustro_engine::queries::{Complete, Completion};
use egui::{
    Align, Button, Key, Label, Layout, Modifiers, Rect, RichText, ScrollArea, TextEdit, Ui,
    text::{CCursor, CCursorRange},
};
use rustc_hash::FxHashMap;

use super::{bidi, card, named, page, shortened, soft, title};
use crate::{
    state::Workspace,
    theme::{Palette, regular},
};

pub const HEIGHT: f32 = 168.0;
const KEYS: &str = "Enter: save, next photo    Shift+Enter: save, add another    ↑ ↓: another text    \
    PgUp PgDn: skip    Esc: close";

#[derive(Default)]
pub struct CaptionEditor {
    pub is_open: bool,
    wants_focus: bool,
    /// Whether to select the whole text or only put the cursor after it. A field drops its selection
    /// until it has the keyboard, so this waits for that.
    selects_all: Option<bool>,
    /// The data's images, and the one among them, that `draft` belongs to.
    subject: Option<(u64, usize)>,
    /// `None` until there is a text to start from, or the user types.
    draft: Option<Draft>,
    /// What was typed for other images and not saved.
    other_drafts: FxHashMap<(u64, usize), Draft>,
}

#[derive(Clone, Default)]
struct Draft {
    text: String,
    /// The text that it started from.
    start: Start,
    is_typed: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Start {
    text: String,
    /// Whether that is a reference, which saving then replaces.
    is_reference: bool,
}

impl CaptionEditor {
    pub fn open(&mut self) {
        self.is_open = true;
        self.wants_focus = true;
    }

    fn turn_to(&mut self, workspace: &mut Workspace, subject: (u64, usize)) {
        for (image, text) in workspace.corrections.unsaved.drain(..) {
            self.other_drafts
                .insert((subject.0, image), Draft { text, is_typed: true, ..Draft::default() });
        }
        if let Some(old) = self.subject.replace(subject).filter(|old| *old != subject) {
            self.other_drafts
                .extend(self.draft.take().filter(|it| it.is_typed).map(|it| (old, it)));
        }
        if self.draft.as_ref().is_none_or(|draft| !draft.is_typed)
            && let Some(draft) = self.other_drafts.remove(&subject)
        {
            self.draft = Some(draft);
        }
    }

    pub fn show(&mut self, ui: &mut Ui, rect: Rect, workspace: &mut Workspace) {
        let Some((data, image)) = workspace.data_id().zip(workspace.image) else { return };
        self.turn_to(workspace, (data.images, image));
        let starts = starts(workspace);
        if page::is_phone(rect.width()) {
            return card(ui, "caption editor", rect, |ui| {
                self.field(ui, workspace, image, &starts)
            });
        }
        let (photo, rest) =
            page::cut_left(rect, if page::is_narrow(rect.width()) { 0.0 } else { 220.0 });
        let (left, right) = page::cut_left(rest, 0.58 * rest.width());
        if photo.width() > 0.0 {
            workspace.thumbnail(image);
            card(ui, "edited photo", photo, |ui| page::paint_photo(ui, workspace, ui.max_rect()));
        }
        card(ui, "caption editor", left, |ui| self.field(ui, workspace, image, &starts));
        card(ui, "starting texts", right, |ui| self.list(ui, workspace, image, &starts));
    }

    /// A model's text is selected, so that typing replaces it.
    fn start_from(&mut self, ui: &Ui, start: &Start) {
        self.draft =
            Some(Draft { text: start.text.clone(), start: start.clone(), is_typed: false });
        self.selects_all = Some(!start.is_reference);
        ui.ctx().request_repaint();
    }

    fn field(
        &mut self,
        ui: &mut Ui,
        workspace: &mut Workspace,
        image: usize,
        starts: &[(String, Start)],
    ) {
        // The last start is the blank one. Before the others are known, it would be chosen wrongly.
        if self.draft.is_none() && starts.len() > 1 && workspace.record().is_some() {
            self.start_from(ui, &starts[0].1);
        }
        let completion = self.completion(workspace);
        if ui.memory(|memory| memory.has_focus(field_id())) {
            self.take_keys(ui, workspace, image, starts, &completion);
        }
        self.is_open &= !ui.input(|input| input.key_pressed(Key::Escape));

        ui.spacing_mut().item_spacing.y = 4.0;
        ui.spacing_mut().interact_size.y = 18.0;
        let mut draft = self.draft.clone().unwrap_or_default();
        ui.horizontal(|ui| {
            let name = workspace.record().map_or(String::new(), |record| record.id.to_string());
            let verb = if draft.start.is_reference {
                "Correct a reference of"
            } else {
                "Add a reference to"
            };
            title(
                ui,
                &if ui.available_width() < 400.0 {
                    shortened(&name, 18)
                } else {
                    format!("{verb} {name}")
                },
                "A model's text becomes a reference only when you save it.",
            );
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                self.is_open &= !ui.small_button("Close").clicked();
                if ui.small_button("Save and go on").clicked() {
                    self.save(ui, workspace, image, true);
                }
            });
        });
        if let Some(is_all) =
            self.selects_all.take_if(|_| ui.memory(|it| it.owns_ime_events(field_id())))
        {
            select(ui, &draft.text, is_all);
        }
        let edit = TextEdit::singleline(&mut draft.text).id(field_id()).lock_focus(true);
        let edit = edit.hint_text("Type a caption, or its opening or ending").font(regular(16.0));
        let response =
            named(ui.add(edit.desired_width(ui.available_width()).margin(6)), "Caption to save");
        if std::mem::take(&mut self.wants_focus) && !response.has_focus() {
            response.request_focus();
            ui.ctx().request_repaint();
        }
        if response.changed() {
            self.selects_all = None;
            self.draft = Some(Draft { is_typed: true, ..draft.clone() });
            ui.ctx().request_repaint();
        }
        let typed = draft.text.trim();
        let offers = [
            ("Tab", &completion.after, format!("{typed} {}", completion.after)),
            ("Shift+Tab", &completion.before, format!("{} {typed}", completion.before)),
        ];
        for (key, _, text) in offers.into_iter().filter(|(_, rest, _)| !rest.is_empty()) {
            let label = RichText::new(format!("{key}: {text}")).color(Palette::of(ui).accent);
            if ui.add(Button::new(label).frame(false).truncate()).clicked() {
                self.accept(ui, text);
            }
        }
        // The field itself cannot show such a text in its order.
        if let Some(text) =
            bidi::reordered(ui.painter(), typed, regular(14.0), ui.available_width())
        {
            ui.label(text);
        }
        ui.with_layout(Layout::bottom_up(Align::Min), |ui| {
            ui.add(Label::new(soft(ui, KEYS).size(11.5)))
        });
    }

    fn completion(&self, workspace: &mut Workspace) -> Completion {
        let typed = self
            .draft
            .as_ref()
            .filter(|draft| draft.is_typed)
            .map(|draft| draft.text.trim().to_owned());
        let query = workspace.search().zip(typed).map(|(search, typed)| Complete { search, typed });
        query.and_then(|query| workspace.engine.ask(query).ok()).unwrap_or_default()
    }

    fn accept(&mut self, ui: &Ui, text: String) {
        self.selects_all = Some(false);
        self.draft.get_or_insert_default().text = text;
        self.wants_focus = true;
        ui.ctx().request_repaint();
    }

    fn take_keys(
        &mut self,
        ui: &Ui,
        workspace: &mut Workspace,
        image: usize,
        starts: &[(String, Start)],
        completion: &Completion,
    ) {
        let pressed = |modifiers, key| ui.input_mut(|input| input.consume_key(modifiers, key));
        let draft = self.draft.clone().unwrap_or_default();
        let (typed, Completion { after, before }) = (draft.text.trim(), completion);
        let at =
            starts.iter().position(|(_, start)| *start == draft.start).unwrap_or(starts.len() - 1);
        // Text that was typed in this very frame is not yet in the draft, so Enter waits one frame.
        if ui.input(|input| input.events.iter().any(|event| matches!(event, egui::Event::Text(_))))
            && ui.input(|input| input.key_pressed(Key::Enter))
        {
            let enter = ui.input(|input| input.modifiers.shift);
            pressed(Modifiers::NONE, Key::Enter);
            ui.data_mut(|data| data.insert_temp(field_id(), enter));
            return ui.ctx().request_repaint();
        }
        let postponed = ui.data_mut(|data| data.remove_temp::<bool>(field_id()));
        if postponed == Some(true) || pressed(Modifiers::SHIFT, Key::Enter) {
            self.save(ui, workspace, image, false);
        } else if postponed.is_some() || pressed(Modifiers::NONE, Key::Enter) {
            self.save(ui, workspace, image, true);
        } else if pressed(Modifiers::SHIFT, Key::Tab) {
            self.accept(ui, format!("{before} {typed}").trim().to_owned());
        } else if pressed(Modifiers::NONE, Key::Tab) {
            self.accept(ui, format!("{typed} {after}").trim().to_owned());
        } else if pressed(Modifiers::NONE, Key::ArrowDown) {
            self.start_from(ui, &starts[(at + 1) % starts.len()].1);
        } else if pressed(Modifiers::NONE, Key::ArrowUp) {
            self.start_from(ui, &starts[(at + starts.len() - 1) % starts.len()].1);
        } else if pressed(Modifiers::NONE, Key::PageDown) {
            workspace.move_by(1);
        } else if pressed(Modifiers::NONE, Key::PageUp) {
            workspace.move_by(-1);
        }
    }

    fn save(&mut self, ui: &Ui, workspace: &mut Workspace, image: usize, goes_on: bool) {
        let Draft { text, start, .. } = self.draft.take().unwrap_or_default();
        let old = start.is_reference.then_some(start.text);
        if text.trim() != old.as_deref().unwrap_or_default().trim() {
            workspace.correct(vec![Change::Reference { image, old, new: text }]);
        }
        if goes_on {
            workspace.move_by(1);
            // After the last photo there is nothing more to write.
            self.is_open = workspace.image != Some(image);
        } else {
            self.draft = Some(Draft::default());
        }
        self.wants_focus = true;
        ui.ctx().request_repaint();
    }

    fn list(
        &mut self,
        ui: &mut Ui,
        workspace: &mut Workspace,
        image: usize,
        starts: &[(String, Start)],
    ) {
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.spacing_mut().interact_size.y = 18.0;
        title(ui, "Start from", "To delete a reference by keyboard, empty it and press Enter.");
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            for (name, start) in starts {
                ui.horizontal(|ui| {
                    if start.is_reference
                        && named(ui.small_button("×"), &format!("Delete {name}"))
                            .on_hover_text("Delete this reference")
                            .clicked()
                    {
                        workspace.correct(vec![Change::Reference {
                            image,
                            old: Some(start.text.clone()),
                            new: String::new(),
                        }]);
                        self.draft
                            .take_if(|draft| draft.start == *start)
                            .inspect(|_| self.draft = Some(Draft::default()));
                    }
                    let is_chosen = self.draft.as_ref().is_some_and(|draft| draft.start == *start);
                    let text =
                        bidi::reordered(ui.painter(), &start.text, regular(13.0), f32::INFINITY);
                    let text = [name.as_str(), text.as_ref().unwrap_or(&start.text).trim()];
                    let label = if start.text.is_empty() { name.clone() } else { text.join(": ") };
                    if ui
                        .add(
                            Button::selectable(is_chosen, RichText::new(label).size(13.0))
                                .truncate(),
                        )
                        .clicked()
                    {
                        self.start_from(ui, start);
                        self.wants_focus = true;
                    }
                });
            }
        });
    }
}

fn field_id() -> egui::Id {
    egui::Id::unique("caption field")
}

/// Selects all of the field's `text`, or else puts the cursor at its end.
fn select(ui: &Ui, text: &str, is_all: bool) {
    let end = CCursor::new(text.chars().count());
    let mut state = TextEdit::load_state(ui.ctx(), field_id()).unwrap_or_default();
    state
        .cursor
        .set_char_range(Some(CCursorRange::two(if is_all { CCursor::new(0) } else { end }, end)));
    state.clear_undoer();
    state.store(ui.ctx(), field_id());
}

/// The texts that a caption can start from, each with its name: the references, the model's caption
/// and other finalist under the current λ and what-if edits, and a blank.
fn starts(workspace: &mut Workspace) -> Vec<(String, Start)> {
    let mut starts = Vec::new();
    for (index, text) in workspace.record().iter().flat_map(|it| &it.references).enumerate() {
        starts.push((
            format!("Reference {}", index + 1),
            Start { text: text.clone(), is_reference: true },
        ));
    }
    if let Ok(decoded) = workspace.decoded() {
        let (caption, edits) = (&decoded.trace.caption, &decoded.trace.edits);
        let others =
            caption.finalists.iter().filter(|other| other.text() != caption.winner().text());
        for sentence in [caption.winner()].into_iter().chain(others) {
            let name = format!(
                "{}, {}",
                if edits.is_empty() { "Model" } else { "What if" },
                sentence.direction
            );
            starts.push((name, Start { text: sentence.text(), is_reference: false }));
        }
    }
    starts.push(("A blank line".to_owned(), Start::default()));
    starts
}
