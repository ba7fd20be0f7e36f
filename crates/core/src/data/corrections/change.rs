//! One correction. It names its image by id and holds the value that it replaces, so it can be
//! queued, sent again or undone after other people have made their own changes.

use serde::{Deserialize, Serialize};

use super::{Better, Rating};
use crate::ImageId;

/// A correction to a data set. Applying it twice in a row is the same as applying it once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Image(ImageId, Edit),
    /// Moves random captioned images into or out of the val split, until it has this share of them.
    HoldOutShare(f32),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// Puts `new` in the place of the reference `old`. A blank `new` deletes. A blank `old` adds, at
    /// `position` or else at the end.
    Reference {
        old: String,
        new: String,
        position: Option<usize>,
    },
    Tag {
        tag: String,
        is_set: bool,
    },
    /// Changes the rating of one caption of the image.
    Rating {
        caption: String,
        old: Option<Rating>,
        new: Option<Rating>,
    },
    /// Changes the choice between two captions of the image.
    Preference {
        captions: [String; 2],
        old: Option<Better>,
        new: Option<Better>,
    },
    /// Moves the image to the val split, or back to where its data set has it.
    HoldOut(bool),
}

/// What to do if the value that a change was made from is no longer the stored one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OnConflict {
    Refuse,
    /// A caption is added beside the other person's, and a rating replaces theirs.
    Override,
}

impl Change {
    /// The image that is changed, or `None` if there are many.
    pub fn image(&self) -> Option<&ImageId> {
        match self {
            Self::Image(id, _) => Some(id),
            Self::HoldOutShare(_) => None,
        }
    }
}

impl Edit {
    /// Replaces the reference `old` with `new`, whose white space is collapsed to single spaces.
    pub fn reference(old: &str, new: &str) -> Self {
        let new = Vec::from_iter(new.split_whitespace()).join(" ");
        Self::Reference { old: old.to_owned(), new, position: None }
    }
}
