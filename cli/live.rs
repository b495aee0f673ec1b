//! `fleet-twin snapshot`, `watch` and `compare`.

use clap::Subcommand;
use fleet_twin_engine::Problem;
use fleet_twin_harness::Verdict;

#[derive(Subcommand)]
pub enum Live {}

pub fn answer(command: Live) -> Result<Verdict, Problem> {
    match command {}
}
