//! Connects the command line's flags to the crates below it, which know nothing of them.

use boustro_core::{Named, advice::*};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

/// Parses a flag whose values are those of an enum.
pub fn one_of<T: Named + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let possible = |value: T| {
        let plain = PossibleValue::new(value.spelling());
        value.help().into_iter().fold(plain, PossibleValue::help)
    };
    PossibleValuesParser::new(T::all().map(possible))
        .map(|text| T::from_spelling(&text).expect("clap has checked the value"))
}

/// Each piece of advice, and how the command line words it.
const WORDING: &[(&str, &str)] = &[
    (USE_CPU, "use --device cpu"),
    (USE_WGPU, "Use --device wgpu"),
    (SMALL_BATCHES, "--set images=5"),
    (RESUME, "with --resume"),
    (MOVE_THE_REGIONS, "Choose another folder for --out"),
    (USE_SENTENCE_ENSEMBLE, "Use --ensemble sentence"),
    (ALLOW_BOTH_FLOWS, "Leave out --flow"),
    (USE_FULL_PRECISION, "Use --precision f32"),
    (SHARE_THE_FOLDER, "Choose another, or start the server with a --root that holds it"),
    (ALLOW_CHANGES, "Start it without --read-only to change anything"),
    (USE_FEWER_THREADS, "Lower --threads"),
    (NAME_FEATURES, "Name them with --features, or make them with `boustro extract`"),
    (NAME_PHOTOS, "Name the photos' folder with --images"),
    (CHOOSE_FEATURES, "Choose one set with --features"),
    (CHOOSE_CAPTIONS, "Choose one with --captions"),
    (OTHER_FEATURES, "features in another format are used, and not these (choose with --features)"),
    (OTHER_CAPTIONS, "other captions are used, and not these (choose with --captions)"),
    (
        UNKNOWN_SIZE,
        "the boxes are in pixels and no photo or size is known (use --images), so the boxes' extent stands in for these images",
    ),
    (NAME_SIDECARS, "name their folder with --captions and the photos' with --images"),
    (OPEN_PHOTOS, "name the photos with --images"),
    (COUNT_CHARACTERS, "Score with --by-characters, and train with --set by-characters=true"),
    (CHOOSE_CAPTION_COLUMN, "Choose the column with --caption-column"),
    (CHOOSE_RESULTS_COLUMN, "Choose the column with --results-column"),
    (NAME_CAPTION_COLUMN, "Name the column of captions with --caption-column"),
    (NAME_RESULTS_COLUMN, "Name the column of captions with --results-column"),
    (GIVE_CAPTIONS, "Give captions with --captions; val and test images are never trained on"),
    (KEEP_RARE_WORDS, "Add --set min-word-count=1"),
    (NAME_STARTING_MODEL, "Name one with --from"),
    (START_FROM_IT, "Start a new run with --from"),
    (START_FROM_BEST, "Restore it, or start a new run from the best weights with --from"),
    (RESTORE_OR_START, "Restore the data, or start a new run with --from"),
    (RESTORE_AND_RESUME, "Restore the data, then continue with --resume"),
    (LOWER_THE_RATE, "Resume from the last checkpoint with a lower rate, such as --set rate=1e-4"),
    (RESUME_OR_MOVE, "Continue it with --resume, or choose another --out"),
    (MOVE_OR_CHANGE, "Choose another --out, or continue or change that run with --resume"),
    (MOVE_THE_GRID, "Choose another --out"),
    (NAME_RUN_FOLDER, "Name the folder that was given to --out"),
    (NAME_RUNS_FOLDER, "Name the folder that was given to --out, or one above it"),
    (NAME_A_RUN, "Name a run that has logged it, with --run"),
];

/// An error or a warning, with the flags that its advice is about.
pub fn with_flags(message: impl ToString) -> String {
    WORDING.iter().fold(message.to_string(), |text, (plain, own)| text.replace(plain, own))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_piece_of_advice_names_only_flags_that_exist_and_only_here() {
        let program = crate::cli::CommandLine::command();
        let arguments = program.get_subcommands().flat_map(|command| command.get_arguments());
        let known = Vec::from_iter(arguments.filter_map(|argument| argument.get_long()));
        for (plain, own) in WORDING {
            assert!(!plain.contains("--") && own.contains("--"), "{plain}");
            assert_eq!(with_flags(format!("a cause. {plain}.")), format!("a cause. {own}."));
            for rest in own.split("--").skip(1) {
                let flag = rest.split([' ', ',', ';', ')']).next().unwrap();
                // Only `explore` and `figure` have `--run`.
                assert!(
                    known.contains(&flag) || (flag == "run" && !cfg!(feature = "gui")),
                    "{own}"
                );
            }
        }
    }
}
