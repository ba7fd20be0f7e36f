//! The two orders in which a sentence can be written.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The order in which a flow writes its words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// First word first.
    L2r,
    /// Last word first.
    R2l,
}

impl Direction {
    /// Turns reading order into this flow's generation order, or back.
    #[doc(hidden)]
    pub fn reorder<T>(self, words: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut words: Vec<T> = words.into_iter().collect();
        if self == Self::R2l {
            words.reverse();
        }
        words
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::L2r => "L2R",
            Self::R2l => "R2L",
        })
    }
}
