//! The user's changes to references, tags and held-out images: sending them, and undoing them.

use std::path::PathBuf;

use boustro_core::{Error, Split, data::Change};
use boustro_engine::{Correction, Open, queries::FindChangedFile};

use super::Workspace;

/// The tags that rate a caption. An image has one of them at most.
pub const RATINGS: [&str; 3] = ["right", "partly", "wrong"];

#[derive(Default)]
pub struct Corrections {
    /// What undoes each change so far, and what redoes each that was undone.
    undo: Vec<Vec<Change>>,
    redo: Vec<Vec<Change>>,
    /// The requests that are under way, by their number.
    sent: Vec<(u64, Step)>,
    /// Captions that could not be stored, by image, for the editor to take back.
    pub unsaved: Vec<(usize, String)>,
    /// The user's own tags, in the order of their keys.
    pub own_tags: Vec<String>,
    /// Rises whenever the files should be looked at again.
    pub revision: u64,
}

#[derive(Clone, Copy)]
enum Step {
    Do,
    Undo,
    Redo,
}

impl Corrections {
    pub fn can_undo(&self) -> bool {
        !self.undo.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.redo.is_empty()
    }

    /// After reading the files again, an undo could overwrite what another program wrote.
    pub(super) fn forget_history(&mut self) {
        self.undo.clear();
        self.redo.clear();
        self.revision += 1;
    }

    /// Takes in the outcome of a request: what undoes it, or `None` if it failed.
    pub(super) fn finish(&mut self, request: &Open, undo: Option<Vec<Change>>) {
        let Some(Correction { changes, .. }) = &request.correction else { return };
        let step = self.sent.extract_if(.., |(number, _)| *number <= request.number).last();
        match (step.map_or(Step::Do, |(_, step)| step), undo) {
            (_, Some(undo)) if undo.is_empty() => {}
            (Step::Do, Some(undo)) => {
                self.undo.push(undo);
                self.redo.clear();
            }
            (Step::Undo, Some(redo)) => self.redo.push(redo),
            (Step::Redo, Some(undo)) => self.undo.push(undo),
            (Step::Undo, None) => self.undo.push(changes.clone()),
            (Step::Redo, None) => self.redo.push(changes.clone()),
            (Step::Do, None) => {
                self.revision += 1;
                if let [Change::Reference { image, new, .. }] = &changes[..] {
                    self.unsaved.push((*image, new.clone()));
                }
            }
        }
    }
}

impl Workspace {
    pub fn correct(&mut self, changes: Vec<Change>) {
        self.send_changes(changes, Step::Do);
    }

    fn send_changes(&mut self, changes: Vec<Change>, step: Step) {
        if self.engine.is_read_only() {
            return self
                .notices
                .error(Error::new("this server is read-only", "Use a copy of the data"));
        }
        let Some(data) = self.data_id() else { return };
        self.open(Open { correction: Some(Correction { data, changes }), ..Open::default() });
        let number = self.loading.unanswered.last().map_or(0, |request| request.number);
        self.corrections.sent.push((number, step));
    }

    pub fn undo_correction(&mut self) {
        if let Some(changes) = self.corrections.undo.pop() {
            self.show_changed_image(&changes);
            self.send_changes(changes, Step::Undo);
        }
    }

    pub fn redo_correction(&mut self) {
        if let Some(changes) = self.corrections.redo.pop() {
            self.show_changed_image(&changes);
            self.send_changes(changes, Step::Redo);
        }
    }

    /// Opens the image, if the changes concern only one.
    fn show_changed_image(&mut self, changes: &[Change]) {
        let mut images = changes.iter().map(Change::image);
        if let Some(first) = images.next().flatten()
            && images.all(|other| other == Some(first))
        {
            self.image = Some(first);
        }
    }

    pub fn tags_of(&self, image: usize) -> &[String] {
        self.data().and_then(|data| data.tags.get(&image)).map_or(&[], Vec::as_slice)
    }

    /// The ratings, and then the user's own tags. Their keys are 1 to 9, in this order.
    pub fn all_tags(&self) -> Vec<String> {
        RATINGS.into_iter().map(String::from).chain(self.corrections.own_tags.clone()).collect()
    }

    /// Lists the tags that the data came with.
    pub(super) fn note_tags(&mut self) {
        for tag in self.opened.data.iter().flat_map(|data| data.tags.values()).flatten() {
            if !RATINGS.contains(&&**tag) && !self.corrections.own_tags.contains(tag) {
                self.corrections.own_tags.push(tag.clone());
            }
        }
    }

    /// Gives the open image a tag, or takes it away. A rating replaces the earlier one.
    pub fn toggle_tag(&mut self, tag: &str) {
        let Some(image) = self.image else { return };
        let is_set = !self.tags_of(image).iter().any(|other| other == tag);
        let replaced = RATINGS.into_iter().filter(|other| *other != tag && RATINGS.contains(&tag));
        let changes = replaced.map(|other| (other, false)).chain([(tag, is_set)]);
        self.correct(
            changes.map(|(tag, is_set)| Change::Tag { image, tag: tag.into(), is_set }).collect(),
        );
    }

    pub fn toggle_held_out(&mut self) {
        if let Some((image, record)) = self.image.zip(self.record()) {
            self.correct(vec![Change::HoldOut {
                image,
                is_held_out: record.split != Some(Split::Val),
            }]);
        }
    }

    /// A file of captions that another program has changed, as of the last look.
    pub fn changed_file(&mut self) -> Option<PathBuf> {
        let data = self.data().filter(|data| data.stores_changes)?.id;
        // The answer does not depend on the user's own corrections, so they cause no new look.
        let data = boustro_engine::DataId { revision: 0, ..data };
        self.engine.ask(FindChangedFile { data, revision: self.corrections.revision }).ok()?
    }

    /// Reads the open data's files again. The place is kept if the images are the same.
    pub fn reload_data(&mut self) {
        let Some(data) = self.data() else { return };
        let earlier_data = Some((data.id, data.digest));
        self.open(Open { data: Some(data.source.clone()), earlier_data, ..Open::default() });
    }
}
