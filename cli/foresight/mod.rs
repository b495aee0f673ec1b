//! `fleet-twin plan` and `fleet-twin explore`. Doc comments here are help text.

mod explore;
mod plan;

use clap::Subcommand;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

#[derive(Subcommand)]
pub enum Foresight {
    /// Say what a change to the manifests does to the fleet, with no scenario
    Plan(plan::Arguments),
    /// Play a scenario under many seeds, and group them by outcome
    Explore(explore::Arguments),
}

pub fn answer(command: Foresight) -> Result<Verdict, Diagnostic> {
    match command {
        Foresight::Plan(arguments) => plan::plan(arguments),
        Foresight::Explore(arguments) => explore::explore(&arguments),
    }
}
