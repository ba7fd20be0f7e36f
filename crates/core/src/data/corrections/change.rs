//! The record of one change. It names its image by id and says which value it was made from, so it
//! can wait, be sent again or be undone after other people have made theirs.

use serde::{Deserialize, Serialize};

use super::{Better, Rating};
use crate::ImageId;

/// Making one twice in a row is the same as making it once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Image(ImageId, Edit),
    /// Holds out captioned images at random, or lets some go, until this share of them is held out.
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
    /// `None` if it concerns many images.
    pub fn image(&self) -> Option<&ImageId> {
        match self {
            Self::Image(id, _) => Some(id),
            Self::HoldOutShare(_) => None,
        }
    }
}

impl Edit {
    /// `new` is as it was typed or pasted, and becomes one line.
    pub fn reference(old: &str, new: &str) -> Self {
        let new = Vec::from_iter(new.split_whitespace()).join(" ");
        Self::Reference { old: old.to_owned(), new, position: None }
    }
}
