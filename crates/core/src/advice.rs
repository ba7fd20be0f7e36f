//! The parts of messages that tell people to change an input or a setting.
//!
//! They are worded for the window and the library, which have no flags. The command line replaces
//! each with a wording that names the flag (see `src/cli/flags.rs`). It finds them by their text,
//! so none may contain another.

pub use boustro_ops::advice::*;

pub const MOVE_THE_REGIONS: &str = "Choose another folder for the regions";
pub const USE_SENTENCE_ENSEMBLE: &str = "Let each model write a whole sentence instead";
pub const ALLOW_BOTH_FLOWS: &str = "Allow both flows";
pub const USE_FULL_PRECISION: &str = "Keep all 32 bits";
pub const SHARE_THE_FOLDER: &str = "Choose another, or have the server share its folder";
pub const ALLOW_CHANGES: &str = "Have it started with changes allowed";
pub const USE_FEWER_THREADS: &str = "Use fewer threads";
pub const NAME_FEATURES: &str = "Open them with the data, or make them with `boustro extract`";
pub const NAME_PHOTOS: &str = "Open the photos' folder with the data";
pub const CHOOSE_FEATURES: &str = "Name one set as the features";
pub const CHOOSE_CAPTIONS: &str = "Name one as the captions";
pub const OTHER_FEATURES: &str =
    "features in another format are used, and not these (name them as the features to use them)";
pub const OTHER_CAPTIONS: &str =
    "other captions are used, and not these (name them as the captions to use them)";
pub const UNKNOWN_SIZE: &str = "the boxes are in pixels and no photo or size is known (open the photos too), so the boxes' extent stands in for these images";
pub const NAME_SIDECARS: &str = "name their folder as the captions and the other as the photos";
pub const OPEN_PHOTOS: &str = "open the photos with them";
pub const COUNT_CHARACTERS: &str = "Train with by-characters=true, which `boustro score` can match";
pub const CHOOSE_CAPTION_COLUMN: &str = "Choose the column that holds the captions";
pub const CHOOSE_RESULTS_COLUMN: &str = "Choose the column that holds the results";
pub const NAME_CAPTION_COLUMN: &str = "Give the column of references a name such as `caption`";
pub const NAME_RESULTS_COLUMN: &str = "Give the column of results a name such as `caption`";
pub const GIVE_CAPTIONS: &str = "Write or open captions; val and test images are never trained on";
pub const KEEP_RARE_WORDS: &str = "Set min-word-count to 1";
pub const NAME_STARTING_MODEL: &str = "Choose a starting model";
pub const START_FROM_IT: &str = "Start a new run from it";
pub const START_FROM_BEST: &str = "Restore it, or start a new run from the best checkpoint";
pub const RESTORE_OR_START: &str = "Restore the data, or start a new run from this one";
pub const RESTORE_AND_RESUME: &str = "Restore the data, then resume the run";
pub const LOWER_THE_RATE: &str =
    "Resume from the last checkpoint with a lower rate, such as rate=1e-4";
pub const RESUME_OR_MOVE: &str = "Resume that run, or choose another run folder";
pub const MOVE_OR_CHANGE: &str = "Choose another run folder, or resume that run with changes";
pub const MOVE_THE_GRID: &str = "Choose another folder for the grid";
pub const NAME_RUN_FOLDER: &str = "Name the folder that the run was written to";
pub const NAME_RUNS_FOLDER: &str = "Name a run's folder, or one above it";
pub const NAME_A_RUN: &str = "Open a run that has logged it";
