//! `fleet-twin show`. Doc comments on the arguments are the help text.

use clap::{Args, ValueEnum};
use fleet_twin_explain::inspect::{Filter, Table};
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::input::Input;
use crate::output;

#[derive(Args)]
pub struct Arguments {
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
}

#[derive(Clone, Copy, ValueEnum)]
enum TableName {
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

pub fn show(arguments: Arguments) -> Result<Verdict, Diagnostic> {
    let Arguments {
        table,
        namespace,
        cluster,
        profile,
        account_namespace,
        account_name,
        raw_diff,
        input,
    } = arguments;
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
    let (text, caveat) = input.settled_fleet()?.show(table, &filter)?;
    output::warn(caveat.as_slice());
    output::print(&text)?;
    Ok(Verdict::Passed)
}
