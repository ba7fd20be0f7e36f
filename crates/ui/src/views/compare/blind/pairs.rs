//! The pairs of captions of a blind test: their random order, and which of them have been judged.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use boustro_core::{
    Error, ImageId, Split,
    data::{Better, Edit},
    text::plain_words,
};
use boustro_engine::{NoAnswer, Opened, Reply, System, queries::FindImages};
use rustc_hash::FxHashMap;

use crate::state::{Connection, caption_query, saving::DataKey, saving::Saving};

/// This many pairs are made ready after the one on screen.
const AHEAD: usize = 2;
/// This many judged photos are captioned again at a time, for the tally.
const JUDGED_AT_ONCE: usize = 8;

/// An image's captions by A and by B.
#[derive(Clone)]
pub struct Pair {
    pub id: ImageId,
    pub captions: [String; 2],
}

/// A number that looks random, and is the same at every start.
fn scrambled(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A caption without the capitals and punctuation by which some models could be told from others.
pub fn disguised(caption: &str) -> String {
    Vec::from_iter(plain_words(caption)).join(" ")
}

impl Pair {
    /// Whether B's caption is shown first.
    pub fn is_swapped(&self) -> bool {
        let [a, b] = &self.captions;
        scrambled((&self.id, b)) < scrambled((&self.id, a))
    }

    pub fn as_shown(&self) -> [String; 2] {
        let [a, b] = self.captions.clone();
        if self.is_swapped() { [b, a] } else { [a, b] }
    }

    /// The user's choice between A and B, even if it is not saved yet.
    pub fn choice(&self, opened: &Opened, saving: &Saving, image: usize) -> Option<Better> {
        let data = opened.data()?;
        let stored = data.labels.get(&image);
        let mut preferences = stored.map(|it| it.preferences.clone()).unwrap_or_default();
        for edit in saving.edits_under_way(Some(DataKey::of(data)), &self.id) {
            if let Edit::Preference { captions, new, .. } = edit {
                preferences.set(captions, *new);
            }
        }
        preferences.between(&self.captions)
    }
}

enum Found {
    Pair(Pair),
    SameWords,
    /// A system has no caption for the image.
    Missing,
}

#[derive(Default)]
pub struct Pairs {
    /// The data's images, and the systems, that `found` is of.
    subject: Option<(u64, [System; 2])>,
    /// The images of the split, and the same in random order.
    images: Arc<[usize]>,
    order: Arc<[usize]>,
    /// There may be more of these than a `Slot` keeps.
    found: FxHashMap<usize, Found>,
    /// Why a caption could not be written.
    pub failure: Option<Error>,
}

/// How far the test has come.
#[derive(Default)]
pub struct Progress {
    /// For A, for B, and for neither.
    pub counts: [usize; 3],
    pub same_words: usize,
    pub total: usize,
    /// The next images to judge whose captions are here.
    pub ready: Vec<usize>,
    /// The next whose captions are not, and why.
    pub awaited: Vec<(usize, NoAnswer)>,
    /// Whether some judged photos' captions are still to come, so that `counts` lacks them.
    pub is_partial: bool,
}

impl Pairs {
    pub fn get(&self, image: usize) -> Option<&Pair> {
        match self.found.get(&image)? {
            Found::Pair(pair) => Some(pair),
            Found::SameWords | Found::Missing => None,
        }
    }

    pub fn has_in_split(&self, image: usize) -> bool {
        self.images.contains(&image)
    }

    /// Asks for the captions that are needed next. `None` until the split's images are known.
    pub fn update(
        &mut self,
        engine: &mut Connection,
        opened: &Opened,
        saving: &Saving,
        systems: &[System; 2],
        split: Option<Split>,
    ) -> Option<Progress> {
        let (data, labels) = opened.data().map(|it| (it.id, it.labels.clone()))?;
        let subject = Some((data.images, systems.clone()));
        if self.subject != subject {
            *self = Self { subject, ..Self::default() };
        }
        let query = FindImages { data, split, words: Default::default(), only_uncaptioned: false };
        let images = engine.ask(query).ok()?;
        if !Arc::ptr_eq(&images, &self.images) {
            let mut order = images.to_vec();
            order.sort_by_cached_key(|&image| scrambled(image));
            (self.images, self.order) = (images, order.into());
        }

        let mut progress = Progress { total: self.order.len(), ..Progress::default() };
        let mut judged_before = Vec::new();
        for &image in self.order.clone().iter() {
            let is_wanted = progress.ready.len() + progress.awaited.len() <= AHEAD;
            if !self.found.contains_key(&image) {
                if labels.get(&image).is_some_and(|it| !it.preferences.0.is_empty()) {
                    judged_before.push(image);
                } else if is_wanted && let Err(why) = self.find(engine, opened, systems, image) {
                    progress.awaited.push((image, why));
                }
            }
            match self.found.get(&image) {
                Some(Found::Pair(pair)) => match pair.choice(opened, saving, image) {
                    Some(better) => progress.counts[better as usize] += 1,
                    None if is_wanted || progress.ready.is_empty() => progress.ready.push(image),
                    None => {}
                },
                Some(Found::SameWords) => progress.same_words += 1,
                Some(Found::Missing) => progress.total -= 1,
                None => {}
            }
        }
        // These come last, so that going on after a restart does not wait for the tally.
        progress.is_partial = !judged_before.is_empty();
        for image in judged_before.into_iter().take(JUDGED_AT_ONCE) {
            if let Err(why @ NoAnswer::NeedsFeatures { .. }) =
                self.find(engine, opened, systems, image)
            {
                progress.awaited.push((image, why));
            }
        }
        Some(progress)
    }

    fn find(
        &mut self,
        engine: &mut Connection,
        opened: &Opened,
        systems: &[System; 2],
        image: usize,
    ) -> Reply<()> {
        let record = engine.describe_image(opened, image).ok_or(NoAnswer::Pending);
        let [a, b] = systems.clone().map(|system| {
            let query = caption_query(opened, image, system).ok_or(NoAnswer::Pending)?;
            match engine.ask(query) {
                Err(NoAnswer::Failed(error)) => {
                    self.failure = Some(error);
                    Ok(None)
                }
                reply => reply,
            }
        });
        let found = match a?.zip(b?) {
            Some((a, b)) if disguised(&a) == disguised(&b) => Found::SameWords,
            Some(captions) => {
                Found::Pair(Pair { id: record?.id.clone(), captions: captions.into() })
            }
            None => Found::Missing,
        };
        self.found.insert(image, found);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_system_comes_first_as_often_whichever_side_it_is_on() {
        let pair = |id, texts: [&str; 2]| Pair {
            id: ImageId::Number(id),
            captions: texts.map(Into::into),
        };
        let swapped = (0..1000).filter(|&id| pair(id, ["a cow", "A dog."]).is_swapped()).count();
        assert!((450..=550).contains(&swapped), "{swapped}");
        assert_eq!(
            pair(7, ["a cow", "A dog."]).as_shown(),
            pair(7, ["A dog.", "a cow"]).as_shown()
        );
    }
}
