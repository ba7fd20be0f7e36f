//! The command line: one module for each command.

mod bench;
mod caption;
mod captioning;
mod confidence;
mod convert;
mod evaluate;
#[cfg(feature = "gui")]
mod explore;
mod extract;
mod failures;
mod flags;
mod get;
mod inspect;
mod java;
mod options;
mod output;
mod profile;
mod regions;
mod runs;
mod score;
mod serve;
mod sweep;
mod train;
#[cfg(feature = "gui")]
mod web;

use std::{io::Write, process::ExitCode};

use boustro_core::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// An explorer for image captioners that write from both ends at once.
#[derive(Parser)]
#[command(version)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "gui")]
    Explore(explore::Args),
    Caption(caption::Args),
    Score(score::Args),
    Evaluate(evaluate::Args),
    Failures(failures::Args),
    Sweep(sweep::Args),
    Confidence(confidence::Args),
    Extract(extract::Args),
    Train(train::Args),
    Runs(runs::Args),
    Inspect(inspect::Args),
    Convert(convert::Args),
    Get(get::Args),
    #[cfg(feature = "gui")]
    Figure(explore::FigureArgs),
    #[cfg(feature = "gui")]
    Web(web::Args),
    Serve(serve::Args),
    Bench(bench::Args),
    /// Print a shell's completions for this program.
    Completions {
        #[arg(value_enum)]
        shell: clap_complete::Shell,
    },
}

/// Runs the `boustro` program on this process's arguments.
pub fn run_command_line() -> ExitCode {
    match run_with_profiler(CommandLine::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::report(&error);
            ExitCode::FAILURE
        }
    }
}

/// Runs the command, and profiles it if `BOUSTRO_PROFILE` asks for that.
fn run_with_profiler(command: Option<Command>) -> Result<()> {
    let Some(profiler) = profile::Profiler::from_environment()? else {
        return run(command);
    };
    let outcome = run(command);
    let report = profiler.finish().map(|table| _ = writeln!(std::io::stderr(), "{table}"));
    outcome.and(report)
}

fn run(command: Option<Command>) -> Result<()> {
    #[cfg(feature = "gui")]
    let command = command.unwrap_or_else(|| Command::Explore(explore::Args::default()));
    #[cfg(not(feature = "gui"))]
    let command = command.ok_or_else(|| {
        boustro_core::Error::new("this build has no window", "`boustro --help` lists its commands")
    })?;
    match command {
        #[cfg(feature = "gui")]
        Command::Explore(args) => explore::run(args),
        Command::Caption(args) => caption::run(args),
        Command::Score(args) => score::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Sweep(args) => sweep::run(args),
        Command::Confidence(args) => confidence::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Train(args) => train::run(args),
        Command::Runs(args) => runs::run(args),
        Command::Failures(args) => failures::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Get(args) => get::run(args),
        #[cfg(feature = "gui")]
        Command::Figure(args) => explore::draw(args),
        #[cfg(feature = "gui")]
        Command::Web(args) => web::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "boustro", &mut script);
            output::emit(None, String::from_utf8_lossy(&script))
        }
    }
}
