//! Image captioners that use future context, and an explorer for them.
//!
//! ```
//! use boustro::{Captioner, Dataset, DecodeOptions, Model};
//!
//! let captioner = Captioner::from(Model::open("cbtrans")?);
//! let regions = Dataset::bundled()?.regions(0)?;
//! let mut options = DecodeOptions::default();
//! options.lambda = Some(0.4);
//! let caption = captioner.caption(&regions, &options)?;
//! for sentence in &caption.finalists {
//!     println!("{}: {}", sentence.direction, sentence.text());
//! }
//! assert_eq!(caption.text, caption.winner().text());
//! # Ok::<(), boustro::Error>(())
//! ```
//!
//! To caption a photo, extract its regions first. `boustro get smolvlm-256m` downloads this model.
//!
//! ```no_run
//! use boustro::{Captioner, DecodeOptions, Extractor, Model};
//!
//! let model = Model::open("smolvlm-256m")?;
//! let regions = Extractor::for_model(&model)?.extract_file("dog.jpg")?;
//! println!("{}", Captioner::from(model).caption(&regions, &DecodeOptions::default())?.text);
//! # Ok::<(), boustro::Error>(())
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(not(target_arch = "wasm32"))]
mod cli;

pub use boustro_core::{
    Activation, Caption, Captioner, DataPaths, Dataset, DecodeOptions, Direction, Endings, Error,
    Flows, ImageId, LengthPenalty, Model, Regions, Result, Sentence, Split, Trace,
    extract::Extractor,
};
// This links the entry points that a web page calls.
#[cfg(all(feature = "gui", target_arch = "wasm32"))]
use boustro_ui as _;
#[cfg(not(target_arch = "wasm32"))]
pub use cli::run_command_line;
