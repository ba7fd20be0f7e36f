//! The what-if edits of each image's search, with undo and redo.

use boustro_core::{Result, decode::Edits};
use boustro_engine::ModelSource;
use rustc_hash::FxHashMap;

use super::Workspace;

/// By image and model, because an edit is made of one model's words.
#[derive(Default)]
pub struct EditHistories(FxHashMap<(usize, ModelSource), History>);

#[derive(Default)]
struct History {
    /// Each state since the unedited one.
    done: Vec<Edits>,
    /// The states that were undone, the latest first.
    undone: Vec<Edits>,
}

impl Workspace {
    fn history_key(&self) -> Option<(usize, ModelSource)> {
        Some((self.image?, self.opened.model.as_ref()?.source))
    }

    fn history(&self) -> Option<&History> {
        self.edits.0.get(&self.history_key()?)
    }

    fn history_mut(&mut self) -> Option<&mut History> {
        Some(self.edits.0.entry(self.history_key()?).or_default())
    }

    pub fn edits(&self) -> Edits {
        self.history().and_then(|history| history.done.last().cloned()).unwrap_or_default()
    }

    /// An edit that cannot be followed is not made, and the error says why.
    pub fn edit(&mut self, change: impl FnOnce(&mut Edits)) -> Result<()> {
        let before = self.edits();
        let mut edits = before.clone();
        change(&mut edits);
        if let Some(card) = self.card() {
            edits.tokens(card)?;
        }
        edits.check()?;
        if edits != before
            && let Some(history) = self.history_mut()
        {
            history.done.push(edits);
            history.undone.clear();
        }
        Ok(())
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
