//! The panel for writing the open image's references, below the Gallery and Flows views. It can be
//! used by keyboard alone.

use std::collections::VecDeque;

use boustro_engine::{
    NoAnswer,
    queries::{Complete, ModelText, Offer, Search},
};
use egui::{
    Align, Button, Context, Key, Label, Layout, Modifiers, Rect, ScrollArea, TextBuffer, TextEdit,
    TextFormat, Ui,
    text::{CCursor, CCursorRange},
};

use super::{
    bidi,
    caption_text::CaptionText,
    card,
    drafts::{Choices, Draft, Subject},
    from_right, is_pressed, named, page, shortcut, shortened, soft, title,
};
use crate::{
    state::{Browsing, Connection, Correcting, Review, SearchState},
    theme::{Palette, regular},
};

pub const HEIGHT: f32 = 188.0;
const KEYS: &str = "Enter: save, next photo    Shift+Enter: save, add another    ↑ ↓: another text    \
    PgUp PgDn: skip    Esc: close";
/// The ids of this many of the next photos are fetched, so that their captions can be kept even if
/// the server goes away.
const PHOTOS_AHEAD: usize = 16;

#[derive(Default)]
pub struct CaptionEditor {
    pub is_open: bool,
    wants_focus: bool,
    /// Whether to select the whole text or only put the cursor after it. A field drops its selection
    /// until it has the keyboard, so this waits for that.
    selects_all: Option<bool>,
    /// The photo that `draft` belongs to.
    subject: Option<Subject>,
    /// What the field holds. `None` until there is a text to start from, or the user types.
    draft: Option<Draft>,
    /// What else was typed and not saved, for this photo or another. The latest is last.
    set_aside: Vec<(Subject, Draft)>,
    /// The keys that wait, because the first takes an offer that has not arrived.
    commands: VecDeque<Command>,
}

#[derive(Clone, Copy)]
enum Command {
    Save {
        goes_on: bool,
    },
    Take(Offer),
    /// Moves through the texts to start from.
    Choose(isize),
    /// Moves through the photos.
    Skip(isize),
}

/// A key with modifiers comes before the plain one, which would match it too.
const COMMANDS: [(Modifiers, Key, Command); 9] = [
    (Modifiers::COMMAND, Key::Enter, Command::Take(Offer::Around)),
    (Modifiers::SHIFT, Key::Enter, Command::Save { goes_on: false }),
    (Modifiers::NONE, Key::Enter, Command::Save { goes_on: true }),
    (Modifiers::SHIFT, Key::Tab, Command::Take(Offer::Before)),
    (Modifiers::NONE, Key::Tab, Command::Take(Offer::After)),
    (Modifiers::NONE, Key::ArrowDown, Command::Choose(1)),
    (Modifiers::NONE, Key::ArrowUp, Command::Choose(-1)),
    (Modifiers::NONE, Key::PageDown, Command::Skip(1)),
    (Modifiers::NONE, Key::PageUp, Command::Skip(-1)),
];

impl CaptionEditor {
    /// Takes the keyboard at once, so that the next letter is no shortcut.
    pub fn open(&mut self, context: &Context) {
        self.is_open = true;
        // A text that was not typed starts afresh, so that typing replaces a model's again.
        self.draft.take_if(|draft| !draft.is_typed);
        self.selects_all = Some(false);
        select(context, "", false);
        context.memory_mut(|memory| memory.request_focus(field_id()));
        self.wants_focus = true;
    }

    /// How many typed texts are not saved.
    pub fn unsaved(&self) -> usize {
        self.set_aside.len() + usize::from(self.draft.as_ref().is_some_and(Draft::is_work))
    }

    fn set_draft_aside(&mut self) {
        let draft = self.draft.take().filter(Draft::is_work);
        self.set_aside.extend(self.subject.clone().zip(draft));
    }

    fn turn_to(&mut self, subject: Subject) {
        let before = self.subject.as_ref();
        let is_new = before.is_none_or(|before| !before.is_same(&subject));
        let has_new_id = subject.id.is_some() && before.is_some_and(|before| before.id.is_none());
        if is_new {
            self.set_draft_aside();
            self.commands.clear();
        }
        if (is_new || has_new_id)
            && !self.draft.as_ref().is_some_and(|draft| draft.is_typed)
            && let Some(at) = self.set_aside.iter().rposition(|(own, _)| own.is_same(&subject))
        {
            self.draft = Some(self.set_aside.remove(at).1);
            self.selects_all = Some(false);
        }
        if is_new || subject.id.is_some() {
            self.subject = Some(subject);
        }
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        rect: Rect,
        browsing: &mut Browsing,
        search: &mut SearchState,
        review: &mut Review,
    ) {
        let Some(subject) = Subject::open_in(browsing) else { return };
        let image = subject.image.index;
        self.turn_to(subject.clone());
        let (shown, position) =
            (browsing.list.shown.clone(), browsing.list.position().unwrap_or(0));
        for &next in shown.iter().flat_map(|it| it.iter()).skip(position).take(PHOTOS_AHEAD) {
            browsing.engine.describe_image(browsing.opened, next);
        }
        let aside = self.set_aside.iter().filter(|(own, _)| own.is_same(&subject)).map(|it| &it.1);
        let typed = aside.chain(self.draft.as_ref().filter(|draft| draft.is_work()));
        let choices = Choices::of(browsing, search, image, typed.cloned().collect());
        // Without a connection, the model offers nothing.
        let search = browsing.decoding(search).search().filter(|_| browsing.is_connected);
        let mut field = |ui: &mut Ui, editor: &mut Self, browsing: &mut Browsing| {
            editor.field(ui, browsing, review, search.as_ref(), &choices)
        };
        if page::is_phone(rect.width()) {
            return card(ui, "caption editor", rect, |ui| field(ui, self, browsing));
        }
        let (photo, rest) =
            page::cut_left(rect, if page::is_narrow(rect.width()) { 0.0 } else { 220.0 });
        let (left, right) = page::cut_left(rest, 0.58 * rest.width());
        if photo.width() > 0.0 {
            browsing.images.thumbnail(image);
            page::photo_card(ui, "edited photo", photo, browsing.photo());
        }
        card(ui, "caption editor", left, |ui| field(ui, self, browsing));
        card(ui, "starting texts", right, |ui| {
            self.list(ui, &mut browsing.correcting(review), &choices)
        });
    }

    /// A model's text is selected, so that typing replaces it.
    fn start_from(&mut self, ui: &Ui, chosen: &Draft) {
        self.set_draft_aside();
        let is_own = |own: &Subject| self.subject.as_ref().is_some_and(|it| it.is_same(own));
        self.set_aside.retain(|(own, draft)| !(is_own(own) && draft == chosen));
        self.draft = Some(chosen.clone());
        self.selects_all = Some(!chosen.is_typed && !chosen.start.is_reference);
        ui.ctx().request_repaint();
    }

    /// Where the draft is among the choices.
    fn position_in(&self, choices: &Choices) -> Option<usize> {
        let draft = self.draft.as_ref()?;
        choices.all.iter().position(|(_, choice)| match draft.is_work() {
            true => choice == draft,
            false => !choice.is_typed && choice.start == draft.start,
        })
    }

    fn field(
        &mut self,
        ui: &mut Ui,
        browsing: &mut Browsing,
        review: &mut Review,
        search: Option<&Search>,
        choices: &Choices,
    ) {
        // Someone has changed or deleted the reference that the field shows.
        let is_listed = self.position_in(choices).is_some();
        self.draft.take_if(|draft| !draft.is_typed && draft.start.is_reference && !is_listed);
        if self.draft.is_none() && choices.has_first {
            self.start_from(ui, &choices.all[0].1);
        }
        if ui.memory(|memory| memory.has_focus(field_id())) {
            let take_key = |it: &(_, _, _)| ui.input_mut(|input| input.consume_key(it.0, it.1));
            self.commands.extend(COMMANDS.into_iter().find(take_key).map(|(.., command)| command));
        }
        let image = browsing.list.image;
        self.run_command(ui, browsing, review, search, choices);
        // The search is that of the image which the command may have left.
        let search = search.filter(|_| browsing.list.image == image);
        self.is_open &= !is_pressed(ui, Key::Escape);

        ui.spacing_mut().item_spacing.y = 4.0;
        ui.spacing_mut().interact_size.y = 18.0;
        let mut draft = self.draft.clone().unwrap_or_default();
        self.heading(ui, browsing, &draft);
        if let Some(is_all) =
            self.selects_all.take_if(|_| ui.memory(|it| it.owns_ime_events(field_id())))
        {
            select(ui.ctx(), &draft.text, is_all);
        }
        let before = draft.clone();
        let mut lay_out = |ui: &Ui, text: &dyn TextBuffer, _| {
            let (palette, text) = (Palette::of(ui), text.as_str());
            let confidence = choices.confidence_of(&before, text);
            let plain = TextFormat::simple(regular(16.0), palette.text);
            ui.painter().layout_job(CaptionText::new(text, &confidence).after("", palette, plain))
        };
        let edit = TextEdit::singleline(&mut draft.text).id(field_id()).lock_focus(true);
        let edit = edit.layouter(&mut lay_out);
        let edit = edit.hint_text("Type a caption, or a few of its words").font(regular(16.0));
        let response =
            named(ui.add(edit.desired_width(ui.available_width()).margin(6)), "Caption to save");
        if std::mem::take(&mut self.wants_focus) && !response.has_focus() {
            response.request_focus();
            ui.ctx().request_repaint();
        }
        if response.changed() {
            self.selects_all = None;
            self.commands.clear();
            self.draft = Some(Draft { is_typed: true, ..draft.clone() });
            ui.ctx().request_repaint();
        }
        let typed = draft.text.trim();
        self.offers(ui, browsing.engine, search);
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

    fn heading(&mut self, ui: &mut Ui, browsing: &Browsing, draft: &Draft) {
        ui.horizontal(|ui| {
            let name = browsing.record().map_or(String::new(), |record| record.id.to_string());
            let text = match draft.start.is_reference {
                _ if ui.available_width() < 400.0 => shortened(&name, 18),
                true => format!("Correct a reference of {name}"),
                false => format!("Add a reference to {name}"),
            };
            title(ui, &text, "A model's text becomes a reference only when you save it.");
            from_right(ui, |ui| {
                self.is_open &= !ui.small_button("Close").clicked();
                if ui.small_button("Save and go on").clicked() {
                    self.commands.push_back(Command::Save { goes_on: true });
                    ui.ctx().request_repaint();
                }
            });
        });
    }

    fn offers(&mut self, ui: &mut Ui, engine: &mut Connection, search: Option<&Search>) {
        let keys = [
            (shortcut(ui.ctx(), "Enter"), Offer::Around),
            ("Tab".to_owned(), Offer::After),
            ("Shift+Tab".to_owned(), Offer::Before),
        ];
        for (key, offer) in keys {
            let Some(query) = self.query(search, offer) else { continue };
            let caption = engine.ask(query.clone()).unwrap_or_else(|_| {
                let text = format!("{} …", engine.words_so_far(query)?);
                Some(ModelText { text, ..ModelText::default() })
            });
            let Some(caption) = caption else { continue };
            let plain = TextFormat::simple(regular(13.5), Palette::of(ui).accent);
            let label =
                CaptionText::from(&caption).after(&format!("{key}: "), Palette::of(ui), plain);
            if ui.add(Button::new(label).frame(false).truncate()).clicked() {
                self.commands.push_back(Command::Take(offer));
                ui.ctx().request_repaint();
            }
        }
    }

    /// Without typed words or a search, there is nothing to ask.
    fn query(&self, search: Option<&Search>, offer: Offer) -> Option<Complete> {
        let typed = self.draft.as_ref().filter(|draft| draft.is_typed)?.text.trim().to_owned();
        Some(Complete { search: search?.clone(), typed, offer })
    }

    /// Runs the first of the commands, unless it has to wait.
    fn run_command(
        &mut self,
        ui: &Ui,
        browsing: &mut Browsing,
        review: &mut Review,
        search: Option<&Search>,
        choices: &Choices,
    ) {
        let query = match self.commands.front() {
            Some(&Command::Take(offer)) => self.query(search, offer),
            _ => None,
        };
        let completion = query.map_or(Ok(None), |query| browsing.engine.ask(query));
        let is_pending = matches!(completion, Err(NoAnswer::Pending));
        let Some(command) = self.commands.pop_front_if(|_| !is_pending) else { return };
        match command {
            Command::Save { goes_on } => self.save(browsing, review, goes_on),
            Command::Take(_) => {
                if let (Some(draft), Ok(Some(caption))) = (&mut self.draft, completion) {
                    draft.text.clone_from(&caption.text);
                    draft.taken = Some(caption);
                    self.selects_all = Some(false);
                }
            }
            Command::Choose(step) => {
                let count = choices.all.len();
                let at = self.position_in(choices).unwrap_or(count - 1) + count;
                self.start_from(ui, &choices.all[at.saturating_add_signed(step) % count].1);
            }
            Command::Skip(step) => browsing.list.move_by(step),
        }
        self.wants_focus = true;
        ui.ctx().request_repaint();
    }

    fn save(&mut self, browsing: &mut Browsing, review: &mut Review, goes_on: bool) {
        let Draft { text, start, .. } = self.draft.take().unwrap_or_default();
        let old = if start.is_reference { start.text.trim() } else { "" };
        if text.trim() != old {
            browsing.correcting(review).correct_reference(old, &text);
            if let Some(subject) = self.subject.as_ref().filter(|_| goes_on) {
                // The user has chosen this text over the photo's other drafts.
                self.set_aside.retain(|(own, _)| !own.is_same(subject));
            }
        }
        if goes_on {
            let image = browsing.list.image;
            browsing.list.move_by(1);
            // After the last photo there is nothing more to write.
            self.is_open = browsing.list.image != image;
        } else {
            self.draft = Some(Draft::default());
        }
    }

    fn list(&mut self, ui: &mut Ui, correcting: &mut Correcting, choices: &Choices) {
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.spacing_mut().interact_size.y = 18.0;
        title(ui, "Start from", "To delete a reference by keyboard, empty it and press Enter.");
        let chosen = self.position_in(choices);
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            for (index, (name, choice)) in choices.all.iter().enumerate() {
                ui.horizontal(|ui| {
                    if choice.start.is_reference
                        && !choice.is_typed
                        && named(ui.small_button("×"), &format!("Delete {name}"))
                            .on_hover_text("Delete this reference")
                            .clicked()
                    {
                        correcting.correct_reference(&choice.text, "");
                    }
                    let text =
                        bidi::reordered(ui.painter(), &choice.text, regular(13.0), f32::INFINITY);
                    let confidence = match text {
                        Some(_) => Vec::new(),
                        None => choices.confidence_of(choice, &choice.text),
                    };
                    let text = text.as_ref().unwrap_or(&choice.text).trim();
                    let opening = if text.is_empty() { name.clone() } else { format!("{name}: ") };
                    // The button gives this colour its own.
                    let plain = TextFormat::simple(regular(13.0), egui::Color32::PLACEHOLDER);
                    let label =
                        CaptionText::new(text, &confidence).after(&opening, Palette::of(ui), plain);
                    if ui.add(Button::selectable(chosen == Some(index), label).truncate()).clicked()
                    {
                        self.start_from(ui, choice);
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
fn select(context: &Context, text: &str, is_all: bool) {
    let end = CCursor::new(text.chars().count());
    let mut state = TextEdit::load_state(context, field_id()).unwrap_or_default();
    state
        .cursor
        .set_char_range(Some(CCursorRange::two(if is_all { CCursor::new(0) } else { end }, end)));
    state.clear_undoer();
    state.store(context, field_id());
}
