//! `fleet-twin why` and `fleet-twin lint`.

use clap::Subcommand;
use fleet_twin_engine::Problem;
use fleet_twin_harness::Verdict;

#[derive(Subcommand)]
pub enum Advice {}

pub fn answer(command: Advice) -> Result<Verdict, Problem> {
    match command {}
}
