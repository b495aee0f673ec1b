//! The `fleet-twin` command: argument parsing and wiring.

mod args;
mod bench;
mod explore;
mod get;
mod help;
mod init;
mod input;
mod library;
mod lint;
mod list;
mod live;
mod output;
mod overwrite;
mod plan;
mod real;
mod render;
mod run;
mod run_arguments;
mod settings;
mod show;
mod tree;
mod tui;
mod why;

use std::process::ExitCode;

use clap::FromArgMatches;
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::args::{Arguments, Command};

/// A run makes millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let matches = help::command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let verdict = dispatch(arguments.command).unwrap_or_else(|problem| {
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

fn dispatch(command: Command) -> Result<Verdict, Diagnostic> {
    match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Replay { trace, paused } => tui::replay(&trace, paused),
        Command::List => list::list(),
        Command::Init { path } => init::init(&path),
        Command::Render(arguments) => render::render(&arguments),
        Command::Get(arguments) => get::get(arguments),
        Command::Show(arguments) => show::show(arguments),
        Command::Tree(arguments) => tree::tree(&arguments),
        Command::Why(arguments) => why::why(arguments),
        Command::Lint(arguments) => lint::lint(&arguments),
        Command::Plan(arguments) => plan::plan(arguments),
        Command::Explore(arguments) => explore::explore(&arguments),
        Command::Live(command) => live::run(command),
        Command::Bench(arguments) => bench::bench(&arguments),
        Command::Schema => {
            output::print(&format!("{:#}\n", Scenario::schema()))?;
            Ok(Verdict::Passed)
        }
        Command::Completions { shell } => help::completions(shell),
    }
}
