//! The user's changes to references, tags, ratings and held-out images: making a record of each for
//! `saving`, and undoing them.

use boustro_core::{
    Error, ImageId, Result, Split,
    data::{Change, Edit, Labels, Rating},
};
use boustro_engine::{DataInfo, Image, NoAnswer, Opened};

use super::{
    Connection, Notices, Ratings,
    ratings::Judged,
    saving::{DataKey, Saving, State},
};

/// The user's corrections and ratings, saved or not.
#[derive(Default)]
pub struct Review {
    pub corrections: Corrections,
    pub saving: Saving,
    pub ratings: Ratings,
}

impl Review {
    pub(super) fn correcting<'a>(
        &'a mut self,
        engine: &'a mut Connection,
        opened: &'a Opened,
        notices: &'a mut Notices,
        image: &'a mut Option<usize>,
        may_send: bool,
    ) -> Correcting<'a> {
        let Self { corrections, saving, ratings } = self;
        Correcting { corrections, saving, ratings, engine, opened, notices, image, may_send }
    }
}

#[derive(Default)]
pub struct Corrections {
    /// The data that `undo` and `redo` belong to.
    data: Option<DataKey>,
    /// What undoes each change so far, and what redoes each that was undone.
    undo: Vec<Vec<Change>>,
    redo: Vec<Vec<Change>>,
    /// How often Undo was pressed while a change was being saved.
    awaited_undos: usize,
    /// What the user has asked for, until the image's id or its caption has arrived.
    requests: Vec<(Image, DataKey, Request)>,
    /// The image to open once the engine has found it.
    sought: Option<ImageId>,
    /// The user's own tags, in the order of their keys.
    own_tags: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub enum Step {
    #[default]
    Do,
    Undo,
    Redo,
}

enum Request {
    Edit(Edit),
    ToggleTag(String),
    ToggleHeldOut,
    ToggleRating(Rating, Judged),
}

pub(super) fn read_only() -> Error {
    Error::new("this server is read-only", "Use a copy of the data")
}

impl Corrections {
    pub fn can_undo(&self) -> bool {
        !self.undo.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.redo.is_empty()
    }

    /// How many corrections have no record yet.
    pub fn unresolved(&self) -> usize {
        self.requests.len()
    }

    pub(super) fn seeks_image(&self) -> bool {
        self.sought.is_some()
    }

    /// The ratings, and then the user's own tags. Their keys are 1 to 9, in this order.
    pub fn all_tags(&self) -> Vec<String> {
        let ratings = Rating::ALL.map(|rating| rating.name().to_owned());
        ratings.into_iter().chain(self.own_tags.clone()).collect()
    }

    pub(super) fn note_tags(&mut self, data: &DataInfo) {
        for tag in data.labels.values().flat_map(|labels| &labels.tags) {
            if !self.own_tags.contains(tag) {
                self.own_tags.push(tag.clone());
            }
        }
    }

    /// Takes in what undoes a step that has been saved.
    fn note_done(&mut self, step: Step, undo: Vec<Change>) {
        match step {
            _ if undo.is_empty() => {}
            Step::Do => {
                self.undo.push(undo);
                self.redo.clear();
            }
            Step::Undo => self.redo.push(undo),
            Step::Redo => self.undo.push(undo),
        }
    }
}

/// The corrections, with what it takes to make them on the open image and have them saved.
pub struct Correcting<'a> {
    corrections: &'a mut Corrections,
    pub saving: &'a mut Saving,
    ratings: &'a mut Ratings,
    engine: &'a mut Connection,
    pub opened: &'a Opened,
    notices: &'a mut Notices,
    image: &'a mut Option<usize>,
    /// Whether the engine is connected, and is opening nothing.
    may_send: bool,
}

impl Correcting<'_> {
    fn data_key(&self) -> Option<DataKey> {
        self.opened.data().map(DataKey::of)
    }

    fn send(&mut self) {
        if let Some(data) = self.opened.data().filter(|_| self.may_send) {
            self.saving.send(self.engine, data);
        }
    }

    /// Whether a correction of the open data is on its way to the engine.
    pub fn is_saving(&self) -> bool {
        let key = self.data_key();
        self.corrections.unresolved() > 0
            || self.saving.records.iter().any(|record| {
                matches!(record.state, State::Waiting | State::Sent)
                    && Some(&record.data) == key.as_ref()
            })
    }

    /// Whether the engine takes corrections. If not, the user is told so.
    pub fn check_may_correct(&mut self) -> bool {
        if self.engine.is_read_only() {
            self.notices.error(read_only());
        }
        !self.engine.is_read_only()
    }

    fn submit(&mut self, changes: Vec<Change>, step: Step) {
        if let Some(data) = self.data_key() {
            if matches!(step, Step::Do) {
                // Undo would now take back this change, and not the one that it was pressed for.
                self.corrections.awaited_undos = 0;
            }
            self.saving.add(data, changes, step);
            self.send();
        }
    }

    fn request(&mut self, request: Request) {
        let image = self.image.and_then(|index| self.opened.image_at(index));
        if let Some((image, data)) = image.zip(self.data_key())
            && self.check_may_correct()
        {
            self.corrections.requests.push((image, data, request));
            self.resolve_requests();
        }
    }

    /// Puts `new` in the place of the open image's reference `old`. Either may be blank.
    pub fn correct_reference(&mut self, old: &str, new: &str) {
        self.request(Request::Edit(Edit::reference(old, new)));
    }

    pub(super) fn toggle_tag(&mut self, tag: &str) -> Result<()> {
        Labels::check_tag(tag)?;
        self.request(Request::ToggleTag(tag.to_owned()));
        Ok(())
    }

    pub(super) fn toggle_rating(&mut self, rating: Rating, judged: Judged) {
        self.request(Request::ToggleRating(rating, judged));
    }

    /// Makes an edit of any image whose id is known.
    pub fn correct_image(&mut self, id: ImageId, edit: Edit) {
        if self.check_may_correct() {
            self.submit(vec![Change::Image(id, edit)], Step::Do);
        }
    }

    pub fn toggle_held_out(&mut self) {
        self.request(Request::ToggleHeldOut);
    }

    pub fn hold_out_share(&mut self, share: f32) {
        self.submit(vec![Change::HoldOutShare(share)], Step::Do);
    }

    fn resolve_requests(&mut self) {
        for (image, data, request) in std::mem::take(&mut self.corrections.requests) {
            if self.opened.data_id().is_some_and(|open| open.images == image.data.images) {
                let mut earlier = self.corrections.requests.iter();
                if earlier.any(|(other, ..)| other.is_same(image))
                    || !self.resolve(image.index, &request)
                {
                    self.corrections.requests.push((image, data, request));
                }
                continue;
            }
            let cause = "the data changed before this photo's name was known";
            let error = Error::new(cause, "Make the correction again");
            match request {
                Request::Edit(edit) => {
                    let id = ImageId::Name(format!("photo number {}", image.index + 1));
                    let record = self.saving.add(data, vec![Change::Image(id, edit)], Step::Do);
                    record.state = State::Failed(error);
                }
                _ => self.notices.error(error),
            }
        }
    }

    /// Makes the record for a request. Returns `false` while something that it needs is missing.
    fn resolve(&mut self, image: usize, request: &Request) -> bool {
        let Some(record) = self.engine.describe_image(self.opened, image) else { return false };
        let mut labels =
            self.opened.data().and_then(|it| it.labels.get(&image)).cloned().unwrap_or_default();
        let mut is_held_out = record.split == Some(Split::Val);
        // A key that is pressed twice takes back what it did, even if that is not saved yet.
        for edit in self.saving.edits_under_way(self.data_key(), &record.id) {
            match edit {
                Edit::Tag { tag, is_set } => _ = labels.set_tag(tag, *is_set),
                Edit::Rating { caption, new, .. } => labels.set_rating(caption, *new),
                Edit::HoldOut(is_now) => is_held_out = *is_now,
                Edit::Reference { .. } | Edit::Preference { .. } => {}
            }
        }
        let edit = match request {
            Request::Edit(edit) => edit.clone(),
            Request::ToggleTag(tag) => {
                Edit::Tag { tag: tag.clone(), is_set: !labels.tags.contains(tag) }
            }
            Request::ToggleHeldOut => Edit::HoldOut(!is_held_out),
            Request::ToggleRating(rating, judged) => {
                let caption = match judged.text(self.engine) {
                    Ok(Some(caption)) => caption,
                    Ok(None) => return false,
                    Err(error) => {
                        self.notices.error(error);
                        return true;
                    }
                };
                let old = labels.rating_of(&caption);
                let new = Some(*rating).filter(|_| old != Some(*rating));
                self.ratings.note_own(image, &record.id, &caption, new);
                Edit::Rating { caption, old, new }
            }
        };
        self.submit(vec![Change::Image(record.id.clone(), edit)], Step::Do);
        true
    }

    pub fn undo(&mut self) {
        // Until the last change is saved, this would undo the one before it.
        if self.is_saving() {
            self.corrections.awaited_undos += 1;
        } else if let Some(changes) = self.corrections.undo.pop() {
            self.go_through(changes, Step::Undo);
        }
    }

    pub fn redo(&mut self) {
        if let Some(changes) = self.corrections.redo.pop() {
            self.go_through(changes, Step::Redo);
        }
    }

    /// Makes a step of the history, and opens its image if it concerns only one.
    fn go_through(&mut self, changes: Vec<Change>, step: Step) {
        if let [change] = &changes[..] {
            self.corrections.sought = change.image().cloned();
        }
        self.ratings.forget_own(&changes);
        self.submit(changes, step);
    }

    /// Call it when data has been read afresh, with the id of the image that was open before.
    pub(super) fn handle_read_data(&mut self, was_open: Option<ImageId>) {
        let Some(data) = self.opened.data() else { return };
        let (key, own) = (DataKey::of(data), &mut *self.corrections);
        let is_same_data = own.data.replace(key.clone()).as_ref() == Some(&key);
        own.sought = was_open.filter(|_| is_same_data && self.image.is_none());
        if !is_same_data || !key.is_on_disk {
            (own.undo, own.redo, own.awaited_undos) = Default::default();
        }
        self.saving.make_again(&key);
        own.note_tags(data);
    }

    pub(super) fn handle_corrected(&mut self, number: u64, outcome: Result<Vec<Change>>) {
        let Some(record) = self.saving.records.iter_mut().find(|it| it.number == number) else {
            return;
        };
        match outcome {
            Ok(undo) => {
                record.state = State::Kept;
                let (step, is_done) = (record.step, record.data.is_on_disk || undo.is_empty());
                self.corrections.note_done(step, undo);
                if is_done {
                    self.saving.discard(number);
                }
            }
            Err(error) => {
                self.ratings.forget_own(&record.changes);
                record.state = State::Failed(error);
            }
        }
    }

    /// Moves the corrections on, at the start of a frame.
    pub(super) fn update(&mut self) {
        self.resolve_requests();
        self.send();
        if self.corrections.awaited_undos > 0 && !self.is_saving() {
            self.corrections.awaited_undos -= 1;
            self.undo();
        }
        if let Some(id) = self.corrections.sought.take() {
            match self.engine.locate(self.opened, id.clone()) {
                Ok(image) => *self.image = Some(image.index),
                Err(NoAnswer::Failed(_)) => {}
                Err(_) => self.corrections.sought = Some(id),
            }
        }
    }
}
