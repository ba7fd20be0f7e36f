//! Tests that drive the `boustro` program and the public library, as users do.

use boustro_ops::testing;

mod adapters;
mod bundled_models;
mod captioning;
mod experiments;
mod exporting;
mod faults;
mod figures;
mod files;
mod fine_tuning;
mod interruptions;
mod java;
#[cfg(target_os = "linux")]
mod mock_cuda;
mod outputs;
mod photos;
mod pretrained_photos;
mod program;
mod released;
mod released_d3afb32;
mod sandbox;
mod serve;
mod sidecars;
mod training;
mod training_stages;
mod trustworthy_scores;
mod words;
