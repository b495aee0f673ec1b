//! The `fleet-twin` command: argument parsing and wiring.

mod advice;
mod args;
mod bench;
mod foresight;
mod help;
mod inspect;
mod library;
mod live;
mod output;
mod overwrite;
mod real;
mod run;
mod run_arguments;
mod settings;
mod tui;

use std::process::ExitCode;

use clap::FromArgMatches;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_timeline::judge::Verdict;

use crate::args::{Arguments, Command};

/// A run makes millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::from_arg_matches(&help::command().get_matches());
    let outcome = match arguments.unwrap_or_else(|error| error.exit()).command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Question(question) => inspect::answer(question),
        Command::Advice(command) => advice::answer(command),
        Command::Foresight(command) => foresight::answer(command),
        Command::Live(command) => live::answer(command),
        Command::Replay { trace, paused } => tui::replay(&trace, paused),
        Command::Bench(arguments) => bench::bench(&arguments),
        Command::List => library::list(),
        Command::Init { path } => library::init(&path),
        Command::Completions { shell } => help::completions(shell),
        Command::Schema => {
            output::print(&format!("{:#}\n", Scenario::schema())).map(|()| Verdict::Passed)
        }
    };
    let verdict = outcome.unwrap_or_else(|problem| {
        output::diagnose("error", &problem);
        Verdict::Error
    });
    ExitCode::from(match verdict {
        Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Error => 2,
        Verdict::Unknown => 3,
    })
}
