//! The ways to sort and filter images by the symptoms of their captions.

use super::ExaminedImage;
use crate::{Direction, decode::least_confidence, evaluate::symptoms::Symptoms};

#[derive(Clone, PartialEq)]
pub struct Arrangement {
    /// `None` keeps the data's order.
    pub order: Option<Order>,
    pub is_reversed: bool,
    /// An image must pass all of them.
    pub filters: Vec<Filter>,
}

impl Default for Arrangement {
    fn default() -> Self {
        Self { order: Some(Order::Cider), is_reversed: false, filters: Vec::new() }
    }
}

impl Arrangement {
    pub fn is_active(&self) -> bool {
        self.order.is_some() || !self.filters.is_empty()
    }

    /// The rows that pass the filters, in order.
    pub fn apply<'a>(&self, mut rows: Vec<&'a ExaminedImage>) -> Vec<&'a ExaminedImage> {
        rows.retain(|row| self.filters.iter().all(|filter| filter.passes(row)));
        if let Some(order) = self.order {
            // Ties go to the lower score. Without references, they go to the lower confidence.
            let key = |row| [order, Order::Cider, Order::Confidence].map(|it| it.badness(row));
            rows.sort_by(|a, b| {
                let worst_first = key(b).partial_cmp(&key(a)).unwrap_or(std::cmp::Ordering::Equal);
                if self.is_reversed { worst_first.reverse() } else { worst_first }
            });
        }
        rows
    }
}

/// What to sort the images by. Every order puts the worst caption first.
#[derive(Debug, Clone, Copy, PartialEq, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    Cider,
    Invented,
    Repetition,
    BadEnding,
    Disagreement,
    Confidence,
    Doubt,
    Sensitivity,
    R2lWins,
}

impl Order {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cider => "Lowest CIDEr",
            Self::Invented => "Most invented objects",
            Self::Repetition => "Most repetitive",
            Self::BadEnding => "Bad endings first",
            Self::Disagreement => "Flows disagree most",
            Self::Confidence => "Least confident",
            Self::Doubt => "Least sure word",
            Self::Sensitivity => "Most sensitive to λ",
            Self::R2lWins => "R2L wins first",
        }
    }

    /// Whether it takes a model's search, which a results file does not have.
    pub fn needs_search(self) -> bool {
        !matches!(self, Self::Cider | Self::Invented | Self::Repetition | Self::BadEnding)
    }

    fn badness(self, row: &ExaminedImage) -> f64 {
        let of_search = |of: fn(&Symptoms) -> f32| row.search.as_ref().map_or(0.0, of).into();
        match self {
            Self::Cider => -row.cider.unwrap_or(f64::INFINITY),
            Self::Invented => row.invented().len() as f64,
            Self::Repetition => row.repetition.into(),
            Self::BadEnding => row.has_bad_ending.into(),
            Self::Disagreement => of_search(|it| it.disagreement),
            Self::Confidence => of_search(|it| -it.confidence),
            Self::Doubt => of_search(|it| -least_confidence(&it.caption, &it.word_confidences)),
            Self::Sensitivity => of_search(|it| it.sensitivity),
            Self::R2lWins => of_search(|it| (it.winner == Direction::R2l).into()),
        }
    }

    /// What an image's card says about this measure.
    pub fn label(self, row: &ExaminedImage) -> Option<String> {
        let name = match self {
            Self::Cider | Self::Invented | Self::R2lWins => return None,
            Self::BadEnding => return row.has_bad_ending.then(|| "bad ending".to_owned()),
            Self::Repetition => "repeats",
            Self::Disagreement => "flows differ",
            Self::Confidence => "confidence",
            Self::Doubt => "least sure word",
            Self::Sensitivity => "λ changes",
        };
        Some(format!("{name} {:.0}%", 100.0 * self.badness(row).abs()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Filter {
    LowCider,
    Invented,
    BadEnding,
    Repetition,
    Disagreement,
    L2rWins,
    R2lWins,
    LowConfidence,
    Sensitivity,
}

impl Filter {
    pub fn name(self) -> &'static str {
        match self {
            Self::LowCider => "CIDEr under 50",
            Self::Invented => "Invents an object",
            Self::BadEnding => "Ends badly",
            Self::Repetition => "Repeats itself",
            Self::Disagreement => "The flows disagree",
            Self::L2rWins => "L2R wins",
            Self::R2lWins => "R2L wins",
            Self::LowConfidence => "Confidence under 40%",
            Self::Sensitivity => "Changes with λ",
        }
    }

    pub fn needs_search(self) -> bool {
        !matches!(self, Self::LowCider | Self::Invented | Self::BadEnding | Self::Repetition)
    }

    fn passes(self, row: &ExaminedImage) -> bool {
        let of_search = |test: fn(&Symptoms) -> bool| row.search.as_ref().is_some_and(test);
        match self {
            Self::LowCider => row.cider.is_some_and(|cider| cider < 0.5),
            Self::Invented => !row.invented().is_empty(),
            Self::BadEnding => row.has_bad_ending,
            Self::Repetition => row.repetition > 0.0,
            Self::Disagreement => of_search(|it| it.disagreement > 0.0),
            Self::L2rWins => of_search(|it| it.winner == Direction::L2r),
            Self::R2lWins => of_search(|it| it.winner == Direction::R2l),
            Self::LowConfidence => of_search(|it| it.confidence < 0.4),
            Self::Sensitivity => of_search(|it| it.sensitivity > 0.0),
        }
    }
}
