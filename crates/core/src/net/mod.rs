//! Downloads: the extractor's networks, pretrained models and public data sets, through one resumable downloader. And
//! the socket to a `boustro serve`.

mod archive;
mod client;
pub mod collections;
mod download;
pub mod hub;
pub mod progress;
pub mod socket;
#[cfg(test)]
pub(crate) mod tests;

/// An environment variable that is set and not blank.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
