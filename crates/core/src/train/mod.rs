//! Training for every model family: recipes, batches, losses, the optimiser, and run folders that
//! can be resumed. A run's result depends only on its recipe, seed and data.

#[cfg(test)]
mod adapter_tests;
mod comparison;
mod data;
mod device_choice;
#[cfg(test)]
mod device_tests;
mod drift;
mod events;
mod examples;
mod fingerprint;
mod grid;
mod imprint;
mod learner;
mod log;
mod log_reader;
mod memory;
mod objective;
mod optimiser;
mod plan;
mod recipe;
mod replay;
mod request;
mod restart;
mod resume;
mod run_folder;
mod setup;
mod tensorboard;
mod trainer;
mod validation;

pub use comparison::{RunComparison, RunSummary, runs_in};
pub use data::Hooks;
pub use device_choice::{timed_step, training_device};
pub use events::Event;
pub use fingerprint::saved_data_digest;
pub use learner::{Learner, Trained};
pub use log::{Log, Step};
pub use log_reader::{LogReader, LogUpdate};
pub use objective::{Calibration, CrossEntropy, SelfCritical};
pub use optimiser::Optimiser;
pub use plan::Plan;
pub use recipe::{BatchConfig, Recipe};
pub use request::RunRequest;
pub use run_folder::{RunConfig, RunFolder};
pub use trainer::Trainer;
