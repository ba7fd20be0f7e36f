//! Boustro's work, with no interface: the models, decoding, training, evaluation and extraction, and
//! the data and files that they read and write.

#![deny(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods))]

pub mod advice;
pub mod checkpoint;
pub mod confidence;
pub mod data;
pub mod decode;
pub mod devices;
pub mod evaluate;
pub mod extract;
#[allow(clippy::disallowed_methods, reason = "this is where paths are checked")]
pub mod files;
pub mod formats;
pub mod images;
pub mod metrics;
pub mod model;
#[cfg(not(target_arch = "wasm32"))]
#[allow(clippy::disallowed_methods, reason = "no client of a server chooses where downloads go")]
pub mod net;
pub mod outputs;
#[cfg(test)]
mod parity;
#[cfg(not(target_arch = "wasm32"))]
pub mod pretrained;
pub mod process;
pub mod text;
pub mod train;

pub use boustro_ops::{Activation, Error, InFile, Named, Result};
pub use data::{DataPaths, Dataset, Split};
pub use decode::{Caption, Captioner, DecodeOptions, Endings, LengthPenalty, Sentence, Trace};
pub use images::{image_id::ImageId, regions::Regions};
pub use model::{Flows, Model};
pub use text::Direction;
