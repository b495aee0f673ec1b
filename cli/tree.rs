//! `fleet-twin tree`. Doc comments on the arguments are the help text.

use clap::Args;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::input::Input;
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// Such as ClusterProfile/base, or Profile/NAMESPACE/NAME
    #[arg(value_name = "KIND/NAME")]
    target: String,
    #[command(flatten)]
    input: Input,
}

pub fn tree(arguments: &Arguments) -> Result<Verdict, Diagnostic> {
    let text = arguments.input.settled_fleet()?.tree(&arguments.target)?;
    output::print(&text)?;
    Ok(Verdict::Passed)
}
