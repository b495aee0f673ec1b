//! The contents of a plan. Their JSON form is a released format.

use fleet_twin_model::api::Labels;
use fleet_twin_model::event::{StallKind, UnknownKind};
use fleet_twin_model::{Diagnostic, Duration, Name, Seed, SveltosVersion};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::seconds;
use serde::{Serialize, Serializer};

use crate::findings::{Action, PodCounts, Target, WarningKind};
use crate::output::{markdown, text};
use crate::read::edit::ChangeType;
use crate::simulate::order::Order;

/// The ways to print a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Text for a terminal.
    Text {
        /// Whether to leave nothing out of long lists and diffs.
        verbose: bool,
    },
    /// JSON for programs.
    Json,
    /// Markdown for a pull-request comment, within GitHub's limit on its length.
    Markdown,
}

/// The predicted effects of a change, and the verdict on it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub(crate) passed: bool,
    pub(crate) verdict: Verdict,
    pub(crate) summary: String,
    /// The newest of `sveltos_versions`.
    pub(crate) sveltos: SveltosVersion,
    pub(crate) sveltos_versions: Vec<SveltosVersion>,
    pub(crate) seeds: Seeds,
    pub(crate) cluster_count: usize,
    /// How many clusters have no change, no stall and no unknown that withholds the verdict.
    pub(crate) unchanged_count: usize,
    pub(crate) made_up_clusters: Vec<MadeUpCluster>,
    pub(crate) changes: Vec<Change>,
    pub(crate) handovers: Vec<Handover>,
    pub(crate) stalls: Vec<Stall>,
    pub(crate) unknown: Vec<Unknown>,
    pub(crate) warnings: Vec<Warning>,
    /// Whether the seeds disagree on any change or stall.
    pub(crate) race: bool,
    pub(crate) groups: Vec<Group>,
    pub(crate) pods: Vec<Workload>,
    /// Whether there are pods that the twin does not know.
    #[serde(skip)]
    pub(crate) has_unknown_pods: bool,
    pub(crate) peak_degraded: usize,
    pub(crate) duration: RolloutDuration,
    pub(crate) downtime: Downtime,
    /// The edits and changed files that cause none of the findings.
    pub(crate) without_effect: Vec<String>,
    pub(crate) notes: Vec<String>,
    #[serde(skip)]
    pub(crate) unused_allowances: Vec<Diagnostic>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Seeds {
    pub tried: u32,
    pub on_whole_fleet: u32,
    /// How many clusters the remaining seeds were played on.
    pub sample_size: usize,
}

#[derive(Serialize)]
pub(crate) struct MadeUpCluster {
    pub name: String,
    pub labels: Labels,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub action: Action,
    #[serde(flatten, serialize_with = "serialize_target")]
    pub target: Target,
    /// The clusters on which any seed shows the change.
    pub clusters: Vec<Name>,
    pub ok: bool,
    pub destructive: bool,
    pub allowed: bool,
    /// Whether the change is undone by the end, on every cluster.
    pub transient: bool,
    #[serde(rename = "goneSeconds", serialize_with = "seconds")]
    pub gone_for: Duration,
    pub removes_cni: bool,
    pub race: Option<Race>,
    pub profiles: Vec<Name>,
    pub causes: Vec<Cause>,
    /// The variant with the most clusters comes first.
    pub variants: Vec<Variant>,
}

/// The clusters on which a change is the same in every detail.
#[derive(Serialize)]
pub(crate) struct Variant {
    pub clusters: Vec<Name>,
    pub from: Option<Name>,
    pub to: Option<Name>,
    pub transient: bool,
    pub diff: String,
}

/// How the seeds disagree on a change or a stall.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Race {
    /// How many seeds show it.
    pub seeds: u32,
    /// The first seed that shows it on the whole fleet.
    pub seed: Option<Seed>,
    /// The fewest and the most clusters that one of those seeds shows it on.
    pub clusters_per_seed: Option<(usize, usize)>,
    /// The orders of the edits that show it, unless all that were played do.
    pub only_orders: Vec<Order>,
    /// The versions of Sveltos that show it, unless all that were played do.
    pub only_sveltos: Vec<SveltosVersion>,
    /// Whether some seeds do not show it at all.
    #[serde(skip)]
    pub is_partial: bool,
}

#[derive(Serialize)]
pub(crate) struct Cause {
    pub file: String,
    pub line: u32,
    pub object: String,
    /// The path of the field, which is empty if the cause is the whole object.
    pub field: String,
    /// The file and line of a removed field are those of the old state.
    #[serde(rename = "how")]
    pub change_type: ChangeType,
    /// The commit that the file and line refer to, unless they are in the working tree.
    pub commit: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Handover {
    #[serde(flatten, serialize_with = "serialize_target")]
    pub target: Target,
    pub from: Option<Name>,
    pub to: Option<Name>,
    pub clusters: Vec<Name>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stall {
    pub profile: Name,
    pub kind: StallKind,
    pub reason: String,
    pub clusters: Vec<Name>,
    /// Whether the profile was not yet stalled there before the change.
    pub new: bool,
    /// Whether the stall fails the plan. An older one that no export confirms only withholds the
    /// verdict.
    pub fails_plan: bool,
    /// Whether the stall is a root cause, and not the result of another stall.
    pub root: bool,
    pub race: Option<Race>,
    pub causes: Vec<Cause>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Unknown {
    pub kind: UnknownKind,
    pub cause: Name,
    pub help: Name,
    pub clusters: Vec<Name>,
    pub withholds_verdict: bool,
}

#[derive(Serialize)]
pub(crate) struct Warning {
    pub kind: WarningKind,
    pub message: String,
    /// The list is empty if the warning is about no cluster in particular.
    pub clusters: Vec<Name>,
}

/// Clusters that get the same changes.
#[derive(Serialize)]
pub(crate) struct Group {
    pub clusters: Vec<Name>,
    /// Indexes into the list of changes.
    pub changes: Vec<usize>,
}

#[derive(Serialize)]
pub(crate) struct Workload {
    pub namespace: Name,
    pub workload: Name,
    pub kind: Name,
    #[serde(flatten)]
    pub pods: PodCounts,
}

#[derive(Serialize)]
pub(crate) struct RolloutDuration {
    #[serde(rename = "shortestSeconds", serialize_with = "seconds")]
    pub shortest: Duration,
    #[serde(rename = "longestSeconds", serialize_with = "seconds")]
    pub longest: Duration,
}

/// The longest CNI outage of any one node.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Downtime {
    #[serde(rename = "agentSeconds", serialize_with = "seconds")]
    pub agent: Duration,
    #[serde(rename = "networkSeconds", serialize_with = "seconds")]
    pub network: Duration,
    /// How many nodes never get their agent back. Their outage is longer than `agent` says.
    pub nodes_without_agent: usize,
    /// How many nodes never get their pod network back.
    pub nodes_without_network: usize,
}

fn serialize_target<S: Serializer>(target: &Target, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([
        ("kind", target.kind()),
        ("namespace", target.namespace()),
        ("name", target.name()),
    ])
}

impl Plan {
    /// The plan fails on a stall, or on a removal that is not allowed. Otherwise its verdict is
    /// unknown if the change reaches an unknown.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The values of `--allow` that accept nothing.
    pub fn unused_allowances(&self) -> &[Diagnostic] {
        &self.unused_allowances
    }

    /// The destructive changes, which are sorted first, and the others.
    pub(crate) fn split_changes(&self) -> (&[Change], &[Change]) {
        let destructive = self.changes.partition_point(|change| change.destructive);
        self.changes.split_at(destructive)
    }

    /// Prints the plan as one document.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text { verbose } => text::render(self, verbose),
            Format::Markdown => markdown::render(self),
            Format::Json => {
                serde_json::to_string_pretty(self).expect("plans have only text for keys") + "\n"
            }
        }
    }
}
