//! `fleet-twin render`. Doc comments on the arguments are the help text.

use clap::Args;
use fleet_twin_explain::inspect::SettledFleet;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::input::{Input, parse_label};
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// The cluster: NAME or NAMESPACE/NAME
    #[arg(long)]
    cluster: String,
    /// Make up a cluster of that name with these labels: KEY=VALUE,...
    #[arg(long, value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(String, String)>,
    #[command(flatten)]
    input: Input,
}

pub fn render(arguments: &Arguments) -> Result<Verdict, Diagnostic> {
    let Arguments {
        cluster,
        labels,
        input,
    } = arguments;
    let scenario = input.scenario_with_cluster(cluster, labels)?;
    let (text, caveats, verdict) = SettledFleet::new(scenario, input.secrets())?.render(cluster)?;
    output::warn(&caveats);
    output::print_with(&text, input.secrets())?;
    Ok(verdict)
}
