//! Enums whose values people choose by name: in a menu, in a link or on the command line.

use strum::{EnumMessage, IntoEnumIterator};

/// An enum gets this by deriving `strum::EnumIter` and `strum::EnumMessage`.
pub trait Named: IntoEnumIterator + EnumMessage + Copy {
    fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// Such as `low-cider`.
    fn spelling(self) -> &'static str {
        self.get_serializations()[0]
    }

    /// Takes any letter case.
    fn from_spelling(text: &str) -> Option<Self> {
        Self::all().find(|value| value.spelling().eq_ignore_ascii_case(text))
    }

    /// The value's doc comment, on one line and without its last full stop.
    fn help(self) -> Option<String> {
        Some(self.get_documentation()?.trim_end().trim_end_matches('.').replace('\n', " "))
    }
}

impl<T: IntoEnumIterator + EnumMessage + Copy> Named for T {}
