//! Errors, warnings and the last saved file, which are shown until they are dismissed.

use boustro_core::Error;

const ERRORS_KEPT: usize = 2;

#[derive(Default)]
pub struct Notices {
    /// Newest first.
    pub errors: Vec<Error>,
    pub warnings: Vec<String>,
    /// What was saved, such as a path.
    pub saved: Option<String>,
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
