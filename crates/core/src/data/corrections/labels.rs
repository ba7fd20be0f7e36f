//! An image's tags, the ratings of its captions, and the choices between them.
//!
//! The table of labels has the latest rating among the tags. The table of ratings says which caption
//! that one judged, and keeps the ratings of other captions.

use serde::{Deserialize, Serialize};

use super::Preferences;
use crate::{Error, Result};

/// Between the tags in a cell.
const TAG_SEPARATOR: char = ';';

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Rating {
    Right,
    Partly,
    Wrong,
}

impl Rating {
    pub const ALL: [Self; 3] = [Self::Right, Self::Partly, Self::Wrong];

    pub fn name(self) -> &'static str {
        ["right", "partly", "wrong"][self as usize]
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|rating| rating.name() == name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    pub tags: Vec<String>,
    /// The ratings, each with the caption that it judged, the latest last. If the files do not
    /// record the caption, it is blank, and the rating holds for any caption.
    pub ratings: Vec<(String, Rating)>,
    pub preferences: Preferences,
}

impl Labels {
    /// From an image's `tags` cells, and its rows in the table of ratings. The cells decide the
    /// latest rating, so that it can be changed or removed there.
    pub(super) fn read(cells: &[&str], mut ratings: Vec<(String, Rating)>) -> Self {
        let words = cells.iter().flat_map(|cell| cell.split(TAG_SEPARATOR)).map(str::trim);
        let (mut tags, mut latest) = (Vec::new(), None);
        for word in words.filter(|word| !word.is_empty()) {
            match Rating::parse(word) {
                Some(rating) => latest = Some(rating),
                None => tags.push(word.to_owned()),
            }
        }
        match (latest, ratings.last_mut()) {
            (None, _) => ratings.clear(),
            (Some(latest), Some((_, rating))) => *rating = latest,
            (Some(latest), None) => ratings.push((String::new(), latest)),
        }
        Self { tags, ratings, ..Self::default() }
    }

    pub(super) fn tags_cell(&self) -> String {
        let rating = self.ratings.last().map(|(_, rating)| rating.name());
        let words = rating.into_iter().chain(self.tags.iter().map(String::as_str));
        Vec::from_iter(words).join(&format!("{TAG_SEPARATOR} "))
    }

    pub fn rating_of(&self, caption: &str) -> Option<Rating> {
        let mut ratings = self.ratings.iter();
        ratings.rfind(|(judged, _)| judges(judged, caption)).map(|(_, rating)| *rating)
    }

    pub fn set_rating(&mut self, caption: &str, rating: Option<Rating>) {
        self.ratings.retain(|(judged, _)| !judges(judged, caption));
        self.ratings.extend(rating.map(|rating| (caption.trim().to_owned(), rating)));
    }

    pub fn check_tag(tag: &str) -> Result<()> {
        if tag.is_empty() || tag.chars().count() > 40 || tag.contains([TAG_SEPARATOR, '\n', '\r']) {
            return Err(Error::new(
                "a tag has 1 to 40 letters, and no semicolon",
                "Choose another",
            ));
        }
        Ok(())
    }

    /// Adds or removes a tag. Returns whether the tags changed.
    pub fn set_tag(&mut self, tag: &str, is_set: bool) -> bool {
        let was_set = self.tags.iter().any(|other| other == tag);
        self.tags.retain(|other| is_set || other != tag);
        self.tags.extend((is_set && !was_set).then(|| tag.to_owned()));
        was_set != is_set
    }
}

fn judges(judged: &str, caption: &str) -> bool {
    judged.is_empty() || judged == caption.trim()
}
