//! A person's choices between two captions of an image, from the blind test.
//!
//! Like a rating, a choice belongs to the captions and not to the models, so it holds for any two
//! systems that write those words.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Which of two captions is better.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Better {
    First,
    Second,
    Neither,
}

impl Better {
    pub const ALL: [Self; 3] = [Self::First, Self::Second, Self::Neither];

    pub fn name(self) -> &'static str {
        ["first", "second", "neither"][self as usize]
    }

    pub(super) fn parse(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
        let cause = || format!("“{name}” does not say which caption is better");
        known.ok_or_else(|| Error::new(cause(), "Write first, second or neither"))
    }

    /// The same choice, with the captions the other way round.
    fn swapped(self) -> Self {
        [Self::Second, Self::First, Self::Neither][self as usize]
    }
}

/// One image's choices, each with its captions in the order in which they were shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preferences(pub Vec<([String; 2], Better)>);

impl Preferences {
    /// The choice between these captions, in whichever order they were shown.
    pub fn between(&self, captions: &[String; 2]) -> Option<Better> {
        let [a, b] = captions.each_ref().map(|text| text.trim());
        self.0.iter().rev().find_map(|(own, better)| match own {
            _ if *own == [a, b] => Some(*better),
            _ if *own == [b, a] => Some(better.swapped()),
            _ => None,
        })
    }

    pub fn set(&mut self, captions: &[String; 2], better: Option<Better>) {
        let [a, b] = captions.each_ref().map(|text| text.trim());
        self.0.retain(|(own, _)| *own != [a, b] && *own != [b, a]);
        self.0.extend(better.map(|better| ([a, b].map(str::to_owned), better)));
    }
}
