//! `fleet-twin why` and `fleet-twin lint`. Doc comments here are help text.

use std::path::PathBuf;

use clap::{Arg, Args, Subcommand, ValueEnum};
use fleet_twin_explain::why::{Question, why};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_lint::{Lint, Rule};
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::inspect::{Input, label};
use crate::settings::Settings;
use crate::{library, output};

#[derive(Subcommand)]
pub enum Advice {
    /// Explain a cluster: which profiles match, who owns each release, and what blocks it
    Why(WhyArguments),
    /// Find mistakes in Sveltos manifests
    Lint(LintArguments),
}

#[derive(Args)]
#[command(mut_arg("show_secrets", |option| option.hide(true)))]
pub struct WhyArguments {
    /// The cluster: NAME or NAMESPACE/NAME
    cluster: String,
    /// Make up a cluster of that name with these labels: KEY=VALUE,...
    #[arg(long, value_delimiter = ',', value_parser = label)]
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

#[derive(Args)]
#[command(mut_args(hide_idle))]
pub struct LintArguments {
    /// Files and folders of manifests, - for standard input, or scenarios
    #[arg(required_unless_present = "rules", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = LintFormat::Text)]
    format: LintFormat,
    /// Switch these rules off
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    ignore: Vec<Rule>,
    /// Exit with 1 on warnings too, and with 3 if anything could not be checked
    #[arg(long)]
    strict: bool,
    /// List the rules instead
    #[arg(long, conflicts_with = "paths")]
    rules: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum LintFormat {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

/// Hides the shared options that concern only a run.
fn hide_idle(option: Arg) -> Arg {
    let is_idle = [
        "seed",
        "workers",
        "kube_api_qps",
        "pull_charts",
        "cache_dir",
    ]
    .contains(&option.get_id().as_str());
    if is_idle { option.hide(true) } else { option }
}

pub fn answer(command: Advice) -> Result<Verdict, Diagnostic> {
    match command {
        Advice::Why(arguments) => explain(arguments),
        Advice::Lint(arguments) if arguments.rules => {
            output::print(&Rule::table()).map(|()| Verdict::Passed)
        }
        Advice::Lint(arguments) => check(&arguments),
    }
}

fn explain(arguments: WhyArguments) -> Result<Verdict, Diagnostic> {
    let WhyArguments {
        cluster,
        labels,
        profile,
        release,
        step,
        format,
        input,
    } = arguments;
    let scenario = input.scenario(&cluster, &labels)?;
    let answer = why(
        scenario,
        &Question {
            cluster,
            profile,
            release,
            step,
        },
    )?;
    let text = match format {
        WhyFormat::Text => answer.text(),
        WhyFormat::Json => format!("{:#}\n", serde_json::json!(answer)),
    };
    output::print(&text).map(|()| answer.verdict())
}

/// The manifests are for one management cluster. Each scenario is for another.
fn check(arguments: &LintArguments) -> Result<Verdict, Diagnostic> {
    let overrides = arguments.settings.overrides();
    let is_scenario = |path: &PathBuf| {
        fleet_twin_lint::Input::is_scenario(path) || (!path.exists() && library::is_built_in(path))
    };
    let (scenarios, manifests): (Vec<_>, Vec<_>) =
        arguments.paths.iter().cloned().partition(is_scenario);
    let mut inputs = Vec::new();
    for argument in scenarios {
        let (files, paths) = library::resolve(&argument)?;
        for path in paths {
            inputs.push(fleet_twin_lint::Input::scenario(Scenario::load(
                files.clone(),
                &path,
                &overrides,
            )?));
        }
    }
    if !manifests.is_empty() {
        inputs.push(fleet_twin_lint::Input::manifests(&manifests, &overrides)?);
    }
    let lint = Lint::new(&inputs, &arguments.ignore);
    let format = match arguments.format {
        LintFormat::Text => fleet_twin_lint::Format::Text,
        LintFormat::Json => fleet_twin_lint::Format::Json,
        LintFormat::Sarif => fleet_twin_lint::Format::Sarif,
    };
    output::print(&lint.render(format)).map(|()| lint.verdict(arguments.strict))
}
