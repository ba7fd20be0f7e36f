//! Every query that the interface can ask. A new one also goes into the list in `query.rs`.

mod browsing;
mod catalog;
mod checkpoint_captions;
mod confidence;
mod corrections;
mod decoding;
mod endings;
mod folders;
mod paths;
mod statistics;
mod systems;
mod uploads;
mod words;

pub use self::{
    browsing::*, catalog::*, checkpoint_captions::*, confidence::*, corrections::*, decoding::*,
    endings::*, folders::*, paths::*, statistics::*, systems::*, uploads::*, words::*,
};
