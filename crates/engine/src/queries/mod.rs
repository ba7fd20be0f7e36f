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

use boustro_core::{Captioner, DecodeOptions, Regions, Result, decode::Job};

pub use self::{
    browsing::*, catalog::*, checkpoint_captions::*, confidence::*, corrections::*, decoding::*,
    endings::*, folders::*, paths::*, statistics::*, systems::*, uploads::*, words::*,
};

/// Captions images as one batch, which may be empty.
fn caption_all(
    captioner: &Captioner,
    images: &[Regions],
    options: &DecodeOptions,
) -> Result<Vec<boustro_core::Caption>> {
    if images.is_empty() {
        return Ok(Vec::new());
    }
    let jobs: Vec<_> = (0..images.len()).map(|image| Job { image, ..Job::default() }).collect();
    let traces = captioner.decode(&captioner.encode(images)?, &jobs, options, false)?;
    Ok(traces.into_iter().map(|trace| trace.caption).collect())
}
