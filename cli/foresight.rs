//! `fleet-twin plan` and `fleet-twin explore`.

use clap::Subcommand;
use fleet_twin_engine::Problem;
use fleet_twin_harness::Verdict;

#[derive(Subcommand)]
pub enum Foresight {}

pub fn answer(command: Foresight) -> Result<Verdict, Problem> {
    match command {}
}
