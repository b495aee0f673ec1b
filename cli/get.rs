//! `fleet-twin get`. Doc comments on the arguments are the help text.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fleet_twin_explain::inspect::{Listing, Query};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::Selector;
use fleet_twin_timeline::judge::Verdict;

use crate::input::Input;
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// Such as clustersummaries, sveltosclusters, releases or pods
    kind: String,
    /// Only the object of this name
    name: Option<String>,
    /// Only objects in this namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// Accepted for kubectl's sake: all namespaces are the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Look inside this managed cluster
    #[arg(long)]
    cluster: Option<String>,
    /// Only objects with these labels
    #[arg(long, short = 'l')]
    selector: Option<Selector>,
    /// How to print them
    #[arg(long, short = 'o', visible_alias = "output", value_enum, default_value_t = ListFormat::Text)]
    format: ListFormat,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum ListFormat {
    Text,
    Json,
    Yaml,
}

pub fn get(arguments: Arguments) -> Result<Verdict, Diagnostic> {
    let Arguments {
        kind,
        mut name,
        namespace,
        all_namespaces: _,
        cluster,
        selector,
        format,
        mut input,
    } = arguments;
    // With one word after the kind and no -f, that word is the scenario.
    if input.files.is_empty() && input.scenario.is_none() {
        input.scenario = name.take().map(PathBuf::from);
    }
    let listing = match format {
        ListFormat::Text => Listing::Table,
        ListFormat::Json => Listing::Json,
        ListFormat::Yaml => Listing::Yaml,
    };
    let query = Query {
        kind,
        name,
        namespace,
        cluster,
        selector,
    };
    let text = input.settled_fleet()?.get(&query, listing)?;
    if text.is_empty() {
        output::warn(&[Diagnostic::new("no such object was found")]);
    }
    output::print_with(&text, input.secrets())?;
    Ok(Verdict::Passed)
}
