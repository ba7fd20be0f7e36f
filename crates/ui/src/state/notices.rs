//! Errors, warnings and the last saved file, which are shown until they are dismissed.

use boustro_core::Error;

use super::View;

const ERRORS_KEPT: usize = 2;

#[derive(Default)]
pub struct Notices {
    /// Newest first.
    pub errors: Vec<Error>,
    pub warnings: Vec<String>,
    /// What was saved, such as a path.
    pub saved: Option<String>,
    /// The view of a link that cannot be followed, and what it lacks. The view shows this instead of
    /// other figures.
    pub missing: Option<(View, Vec<String>)>,
}

impl Notices {
    pub fn error(&mut self, error: Error) {
        self.errors.retain(|other| *other != error);
        self.errors.insert(0, error);
        self.errors.truncate(ERRORS_KEPT);
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
