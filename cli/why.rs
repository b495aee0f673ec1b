//! `fleet-twin why`. Doc comments on the arguments are the help text.

use clap::{Args, ValueEnum};
use fleet_twin_explain::why::Question;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::input::{Input, parse_label};
use crate::output;

#[derive(Args)]
#[command(mut_arg("show_secrets", |option| option.hide(true)))]
pub struct Arguments {
    /// The cluster: NAME or NAMESPACE/NAME
    cluster: String,
    /// Make up a cluster of that name with these labels: KEY=VALUE,...
    #[arg(long, value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(String, String)>,
    /// Only what concerns this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Only what concerns this release: NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME", conflicts_with = "profile")]
    release: Option<String>,
    /// Look when this step of the scenario has ended, counting from 0
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = WhyFormat::Text)]
    format: WhyFormat,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum WhyFormat {
    Text,
    Json,
}

pub fn why(arguments: Arguments) -> Result<Verdict, Diagnostic> {
    let scenario = arguments
        .input
        .scenario_with_cluster(&arguments.cluster, &arguments.labels)?;
    let question = Question {
        cluster: arguments.cluster,
        profile: arguments.profile,
        release: arguments.release,
        step: arguments.step,
    };
    let answer = fleet_twin_explain::why::why(scenario, &question)?;
    let text = match arguments.format {
        WhyFormat::Text => answer.text(),
        WhyFormat::Json => format!("{:#}\n", serde_json::json!(answer)),
    };
    output::print(&text)?;
    Ok(answer.verdict())
}
