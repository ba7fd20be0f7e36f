//! Layout without drawing: where the parts of a trace go, as plain geometry.

pub mod diff;
pub mod heat;
pub mod strip;
pub mod svg;
pub mod svg_text;
pub mod tree;
pub mod words;
