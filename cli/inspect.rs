//! `render`, `get`, `show` and `tree`: questions about a settled fleet. Doc comments here are help text.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use fleet_twin_explain::inspect::{Filter, Listing, Query, Settled, Table};
use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::Selector;
use fleet_twin_timeline::judge::Verdict;

use crate::settings::Settings;
use crate::{library, output};

#[derive(Subcommand)]
pub enum Question {
    /// Print what a cluster would receive, after templates and patches
    Render {
        /// The cluster: NAME or NAMESPACE/NAME
        #[arg(long)]
        cluster: String,
        /// Make up a cluster of that name with these labels: KEY=VALUE,...
        #[arg(long, value_delimiter = ',', value_parser = label)]
        labels: Vec<(String, String)>,
        #[command(flatten)]
        input: Input,
    },
    /// List objects of the settled fleet, in kubectl's columns
    Get {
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
    },
    /// Print one of sveltosctl's tables for the settled fleet
    Show {
        #[arg(value_enum)]
        table: TableName,
        /// Only clusters in this namespace
        #[arg(long)]
        namespace: Option<String>,
        /// Only this cluster
        #[arg(long)]
        cluster: Option<String>,
        /// Only this profile: NAME, ClusterProfile/NAME or Profile/NAME
        #[arg(long)]
        profile: Option<String>,
        /// With admin-rbac: only tenants whose ServiceAccount is in this namespace
        #[arg(long = "serviceAccountNamespace", value_name = "NAMESPACE")]
        account_namespace: Option<String>,
        /// With admin-rbac: only tenants whose ServiceAccount has this name
        #[arg(long = "serviceAccountName", value_name = "NAME")]
        account_name: Option<String>,
        /// With dryrun: print the diffs instead of the table
        #[arg(long)]
        raw_diff: bool,
        #[command(flatten)]
        input: Input,
    },
    /// Print what an object created, and what deleting it would do
    Tree {
        /// Such as ClusterProfile/base, or Profile/NAMESPACE/NAME
        #[arg(value_name = "KIND/NAME")]
        target: String,
        #[command(flatten)]
        input: Input,
    },
}

#[derive(Args)]
pub struct Input {
    /// A scenario file or built-in name, in place of -f
    #[arg(conflicts_with = "files")]
    scenario: Option<PathBuf>,
    /// A file or folder of manifests, or - for standard input; may be repeated
    #[arg(long = "filename", short = 'f', value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Leave Secret data unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
    Yaml,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TableName {
    /// What is deployed where, and by which profile
    Addons,
    /// Which clusters each profile, ConfigMap and Secret reaches
    Usage,
    /// What the DryRun profiles would change
    Dryrun,
    /// What HealthCheckReports say
    Resources,
    /// What RoleRequests grant to tenants
    AdminRbac,
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .ok_or("write it like env=prod")
}

impl Input {
    /// With `labels`, the cluster is made up.
    pub fn scenario(
        &self,
        cluster: &str,
        labels: &[(String, String)],
    ) -> Result<Scenario, Diagnostic> {
        let overrides = self.settings.overrides();
        let mut scenario = match (&self.scenario, &self.files[..]) {
            (None, []) => {
                return Err(Diagnostic::new("there is no input")
                    .help("give manifests with -f PATH, or name a scenario"));
            }
            (None, files) => Scenario::from_manifests(files, &overrides)?,
            (Some(argument), _) => library::load_one(argument, &overrides)?,
        };
        if !labels.is_empty() {
            scenario.add_cluster(cluster, labels)?;
        }
        scenario.check_fleet()?;
        output::warn(scenario.warnings());
        Ok(scenario)
    }

    fn settled(&self) -> Result<Settled, Diagnostic> {
        let settled = Settled::new(self.scenario("", &[])?, self.show_secrets.into())?;
        output::warn(&settled.caveats());
        Ok(settled)
    }
}

pub fn answer(question: Question) -> Result<Verdict, Diagnostic> {
    let text = match question {
        Question::Render {
            cluster,
            labels,
            input,
        } => {
            let scenario = input.scenario(&cluster, &labels)?;
            let (text, caveats, verdict) =
                Settled::new(scenario, input.show_secrets.into())?.render(&cluster)?;
            output::warn(&caveats);
            return output::print_with(&text, input.show_secrets.into()).map(|()| verdict);
        }
        Question::Get {
            kind,
            mut name,
            namespace,
            cluster,
            selector,
            format,
            mut input,
            all_namespaces: _,
        } => {
            // With one word after the kind and no -f, that word is the scenario.
            if input.files.is_empty() && input.scenario.is_none() {
                input.scenario = name.take().map(PathBuf::from);
            }
            let listing = match format {
                ListFormat::Text => Listing::Table,
                ListFormat::Json => Listing::Json,
                ListFormat::Yaml => Listing::Yaml,
            };
            let text = input.settled()?.get(
                &Query {
                    kind,
                    name,
                    namespace,
                    cluster,
                    selector,
                },
                listing,
            )?;
            output::warn(
                text.is_empty()
                    .then(|| Diagnostic::new("no such object was found"))
                    .as_slice(),
            );
            return output::print_with(&text, input.show_secrets.into()).map(|()| Verdict::Passed);
        }
        Question::Show {
            table,
            namespace,
            cluster,
            profile,
            account_namespace,
            account_name,
            raw_diff,
            input,
        } => {
            let table = match table {
                TableName::Addons => Table::Addons,
                TableName::Usage => Table::Usage,
                TableName::Dryrun => Table::DryRun { raw_diff },
                TableName::Resources => Table::Resources,
                TableName::AdminRbac => Table::AdminRbac,
            };
            let filter = Filter {
                namespace,
                cluster,
                profile,
                account_namespace,
                account_name,
            };
            let (text, caveat) = input.settled()?.show(table, &filter)?;
            output::warn(caveat.as_slice());
            text
        }
        Question::Tree { target, input } => input.settled()?.tree(&target)?,
    };
    output::print(&text).map(|()| Verdict::Passed)
}
