//! `fleet-twin lint`. Doc comments on the arguments are the help text.

use std::path::PathBuf;

use clap::{Arg, Args, ValueEnum};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_lint::{Format, Input, Lint, Rule};
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::settings::Settings;
use crate::{library, output};

#[derive(Args)]
#[command(mut_args(hide_run_options))]
pub struct Arguments {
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
fn hide_run_options(option: Arg) -> Arg {
    let is_for_runs = [
        "seed",
        "workers",
        "kube_api_qps",
        "pull_charts",
        "cache_dir",
    ]
    .contains(&option.get_id().as_str());
    if is_for_runs {
        option.hide(true)
    } else {
        option
    }
}

pub fn lint(arguments: &Arguments) -> Result<Verdict, Diagnostic> {
    if arguments.rules {
        output::print(&Rule::table())?;
        return Ok(Verdict::Passed);
    }
    let inputs = load_inputs(arguments)?;
    let lint = Lint::new(&inputs, &arguments.ignore);
    let format = match arguments.format {
        LintFormat::Text => Format::Text,
        LintFormat::Json => Format::Json,
        LintFormat::Sarif => Format::Sarif,
    };
    output::print(&lint.render(format))?;
    Ok(lint.verdict(arguments.strict))
}

/// Each scenario describes a management cluster of its own. All other paths together describe one more.
fn load_inputs(arguments: &Arguments) -> Result<Vec<Input>, Diagnostic> {
    let overrides = arguments.settings.overrides();
    let is_scenario =
        |path: &PathBuf| Input::is_scenario(path) || (!path.exists() && library::is_built_in(path));
    let (scenarios, manifests): (Vec<_>, Vec<_>) =
        arguments.paths.iter().cloned().partition(is_scenario);
    let mut inputs = Vec::new();
    for argument in scenarios {
        let (files, paths) = library::resolve(&argument)?;
        for path in paths {
            let scenario = Scenario::load(files.clone(), &path, &overrides)?;
            inputs.push(Input::scenario(scenario));
        }
    }
    if !manifests.is_empty() {
        inputs.push(Input::manifests(&manifests, &overrides)?);
    }
    Ok(inputs)
}
