//! The what-if edits of each image's search, with undo and redo.

use boustro_core::{Result, decode::Edits, model::ModelCard};
use boustro_engine::{ModelSource, Opened};
use rustc_hash::FxHashMap;

/// An image and a model, because an edit is made of one model's words. Both are named by their
/// content, so the key stays the same when they are opened again.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct EditKey {
    /// The hash of the data's image ids, and the kind of its features.
    data: (u64, String),
    image: usize,
    model: ModelSource,
}

#[derive(Default)]
pub struct EditHistories(FxHashMap<EditKey, History>);

#[derive(Default)]
struct History {
    /// Each state since the unedited one.
    done: Vec<Edits>,
    /// The states that were undone, the latest first.
    undone: Vec<Edits>,
    /// The state that a text field would give if it were left now.
    typed: Option<Edits>,
    /// Whether that field has been drawn in this frame.
    is_being_typed: bool,
}

impl History {
    fn push(&mut self, edits: Edits) {
        self.typed = None;
        if edits != self.done.last().cloned().unwrap_or_default() {
            self.done.push(edits);
            self.undone.clear();
        }
    }
}

impl EditHistories {
    pub(super) fn of<'a>(&'a mut self, opened: &'a Opened, image: Option<usize>) -> Editing<'a> {
        let key = || {
            let data = opened.data().map(|data| (data.digest, data.features.clone()))?;
            Some(EditKey { data, image: image?, model: opened.model.as_ref()?.source })
        };
        Editing { histories: self, key: key(), card: opened.card().map(AsRef::as_ref) }
    }

    /// Ends the frame. What was typed in a field that has left the screen takes effect.
    pub(super) fn apply_abandoned(&mut self) {
        for history in self.0.values_mut() {
            if !std::mem::take(&mut history.is_being_typed)
                && let Some(edits) = history.typed.take()
            {
                history.push(edits);
            }
        }
    }
}

/// The edits of one image under one model.
pub struct Editing<'a> {
    histories: &'a mut EditHistories,
    /// `None` while no image or no model is open.
    pub key: Option<EditKey>,
    card: Option<&'a ModelCard>,
}

impl Editing<'_> {
    pub fn can_hide_regions(&self) -> bool {
        self.card.is_some_and(|card| card.architecture.expansion().is_none())
    }

    /// Whether the model writes pieces of words, and so can spell any word as it is typed.
    pub fn writes_pieces(&self) -> bool {
        self.card.is_some_and(|card| card.pretrained.is_some())
    }

    fn history(&self) -> Option<&History> {
        self.histories.0.get(self.key.as_ref()?)
    }

    fn history_mut(&mut self) -> Option<&mut History> {
        Some(self.histories.0.entry(self.key.clone()?).or_default())
    }

    pub fn current(&self) -> Edits {
        self.history().and_then(|history| history.done.last().cloned()).unwrap_or_default()
    }

    fn changed_edits(&self, change: impl FnOnce(&mut Edits)) -> Result<Edits> {
        let mut edits = self.current();
        change(&mut edits);
        if let Some(card) = self.card {
            edits.check_words(card)?;
        }
        edits.check()?;
        Ok(edits)
    }

    /// An edit that cannot be followed is not made, and the error says why.
    pub fn edit(&mut self, change: impl FnOnce(&mut Edits)) -> Result<()> {
        let edits = self.changed_edits(change)?;
        if let Some(history) = self.history_mut() {
            history.push(edits);
        }
        Ok(())
    }

    /// Makes an edit in the first frame that does not call this. A text field calls it while it has
    /// the focus, because a change of view or image removes the field without a last frame.
    pub fn edit_when_left(&mut self, change: impl FnOnce(&mut Edits)) {
        let edits = self.changed_edits(change).ok();
        if let Some(history) = self.history_mut() {
            history.typed = edits;
            history.is_being_typed = true;
        }
    }

    pub fn can_undo(&self) -> bool {
        self.history().is_some_and(|history| !history.done.is_empty())
    }

    pub fn can_redo(&self) -> bool {
        self.history().is_some_and(|history| !history.undone.is_empty())
    }

    pub fn undo(&mut self) {
        if let Some(history) = self.history_mut() {
            history.undone.extend(history.done.pop());
        }
    }

    pub fn redo(&mut self) {
        if let Some(history) = self.history_mut() {
            history.done.extend(history.undone.pop());
        }
    }
}
