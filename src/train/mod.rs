//! Training of every model. A run is a pure function of its recipe, seed and data.

#[cfg(test)]
mod device_tests;
mod events;
mod examples;
#[cfg(feature = "gui")]
mod follower;
mod learner;
mod material;
mod memory;
mod objective;
mod optimiser;
mod order;
mod recipe;
mod run_folder;
mod setup;
mod trainer;
mod validation;

pub use events::Event;
#[cfg(feature = "gui")]
pub use follower::{Follower, Growth};
pub use learner::Learner;
pub use material::Means;
pub use objective::{Calibration, CrossEntropy, SelfCritical};
pub use optimiser::Optimiser;
pub use order::Order;
pub use recipe::Recipe;
pub use run_folder::RunConfig;
#[cfg(feature = "gui")]
pub use run_folder::RunFolder;
pub use trainer::Trainer;
