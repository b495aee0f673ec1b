//! The facts that are compared. Each belongs to one stage, and to one cluster or the whole fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Manifest, ObjectKey, ReleaseKey, Values};
use fleet_twin_model::event::{FeatureStatus, ReleaseStatus, Stall, StallKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_timeline::view::{ClusterView, SummaryView};

use super::content;

/// The kinds of failure that are told apart. The text that Helm, Go or an API server adds is not compared.
const FAILURE_CAUSES: [(StallKind, &str); 8] = [
    (StallKind::TooManyFailures, "too many failures"),
    (
        StallKind::ReleaseConflict,
        "another profile manages the release",
    ),
    (
        StallKind::ObjectConflict,
        "another profile manages an object",
    ),
    (StallKind::ReferenceMissing, "a reference does not exist"),
    (
        StallKind::PreDeployCheckFailed,
        "a check before deployment fails",
    ),
    (StallKind::CheckFailed, "a health check fails"),
    (StallKind::HelmFailed, "a chart fails"),
    (StallKind::InexactVersion, "a chart fails"),
];

pub(super) type Facts = BTreeMap<Subject, Fact>;

/// The thing that a fact is about. Differences are reported in the order of the variants: first the operations,
/// and then the state that they led to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Progress,
    Settling,
    Cluster,
    MaxUpdate(Name),
    Helm(ReleaseKey),
    Order(ReleaseKey, ReleaseKey),
    Writes(Arc<ObjectKey>),
    Summary(Name),
    Release(ReleaseKey),
    Values(ReleaseKey),
    Owner(Arc<ObjectKey>),
    Content(Arc<ObjectKey>),
    Pods(Arc<WorkloadName>),
    /// A check by its name, and by the number of earlier checks with that name.
    Check(String, usize),
}

pub(super) enum Fact {
    Text(String),
    /// Text that is compared only if both runs have it. A real cluster holds much that the scenario never
    /// mentions.
    OptionalText(String),
    Values(Arc<Values>),
    Content(Arc<Manifest>),
}

impl Subject {
    /// Whether the subject is a lasting state, as opposed to an operation within one stage.
    pub fn is_state(&self) -> bool {
        use Subject::{Helm, MaxUpdate, Order, Settling, Writes};
        !matches!(
            self,
            Settling | MaxUpdate(_) | Helm(_) | Order(..) | Writes(_)
        )
    }

    /// The text to report for a run that has no fact on this subject.
    fn text_if_absent(&self) -> &'static str {
        match self {
            Self::MaxUpdate(_) => "kept",
            Self::Helm(_) | Self::Writes(_) => "nothing",
            _ => "absent",
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Progress => f.write_str("the run"),
            Self::Settling => f.write_str("settling"),
            Self::Cluster => f.write_str("registration"),
            Self::MaxUpdate(profile) => write!(f, "maxUpdate of {profile}"),
            Self::Helm(release) => write!(f, "Helm operations of {release}"),
            Self::Order(a, b) => write!(f, "order of {a} and {b}"),
            Self::Writes(key) => write!(f, "writes to {key}"),
            Self::Summary(profile) => write!(f, "summary of {profile}"),
            Self::Release(release) => write!(f, "release {release}"),
            Self::Values(release) => write!(f, "values of {release}"),
            Self::Owner(key) => write!(f, "{key}"),
            Self::Content(key) => write!(f, "content of {key}"),
            Self::Pods(name) => write!(f, "pods of {}/{}", name.namespace, name.workload),
            Self::Check(name, _) => write!(f, "check \"{name}\""),
        }
    }
}

/// Each subject on which two sets of facts differ, with the text of each side. `cluster_names` is `None` for
/// facts about the whole fleet.
pub(super) fn differences(
    facts: [&Facts; 2],
    cluster_names: Option<[&Name; 2]>,
) -> Vec<(Subject, [String; 2])> {
    let subjects: BTreeSet<&Subject> = facts.iter().flat_map(|facts| facts.keys()).collect();
    let short_names = cluster_names
        .map(|cluster_names| cluster_names.map(|name| name.rsplit('/').next().unwrap_or_default()));
    let difference = |subject: &Subject| match facts.map(|facts| facts.get(subject)) {
        [Some(Fact::Values(a)), Some(Fact::Values(b))] => {
            content::values_difference([a.json(), b.json()], short_names)
        }
        [Some(Fact::Content(a)), Some(Fact::Content(b))] => {
            content::object_difference([a, b], short_names)
        }
        [
            Some(Fact::Text(a) | Fact::OptionalText(a)),
            Some(Fact::Text(b) | Fact::OptionalText(b)),
        ] => (a != b).then(|| [a.clone(), b.clone()]),
        [Some(Fact::Text(a)), None] => Some([a.clone(), subject.text_if_absent().into()]),
        [None, Some(Fact::Text(b))] => Some([subject.text_if_absent().into(), b.clone()]),
        _ => None,
    };
    subjects
        .into_iter()
        .filter_map(|subject| Some((subject.clone(), difference(subject)?)))
        .collect()
}

/// Adds the facts about a cluster's state.
pub(super) fn add_cluster_state(
    cluster: &ClusterView,
    dry_run_profiles: &BTreeSet<Name>,
    facts: &mut Facts,
) {
    if cluster.deleted {
        facts.insert(Subject::Cluster, Fact::Text("deleted".into()));
    }
    for summary in &cluster.summaries {
        // The statuses of a DryRun profile cycle for ever, so they are left out.
        let text = if dry_run_profiles.contains(&summary.profile) {
            "dry run".into()
        } else {
            describe_summary(summary)
        };
        facts.insert(Subject::Summary(summary.profile.clone()), Fact::Text(text));
    }
    add_releases(cluster, facts);
    add_objects(cluster, facts);
    add_workloads(cluster, facts);
}

fn add_releases(cluster: &ClusterView, facts: &mut Facts) {
    for (key, release) in &cluster.releases {
        let Some(newest) = release.installed() else {
            continue;
        };
        // A release that is retried is pending part of the time.
        let is_deployed = newest.status == ReleaseStatus::Deployed;
        let state = if is_deployed {
            "deployed"
        } else {
            "not deployed"
        };
        let text = match &release.owner {
            Some(owner) => format!("{} {state}, managed by {owner}", newest.version),
            None => format!("{} {state}", newest.version),
        };
        let fact = if release.owner.is_some() && is_deployed {
            Fact::Text(text)
        } else {
            Fact::OptionalText(text)
        };
        facts.insert(Subject::Release(key.clone()), fact);
        facts.insert(
            Subject::Values(key.clone()),
            Fact::Values(newest.values.clone()),
        );
    }
}

/// Adds the owner and the content of each object that Sveltos deployed.
fn add_objects(cluster: &ClusterView, facts: &mut Facts) {
    for (key, object) in cluster.objects.iter() {
        if key.kind == "Namespace" {
            continue;
        }
        let Some(owner_metadata) = &object.owner else {
            continue;
        };
        let text = match owner_metadata.owner() {
            Some(owner) => format!("managed by {owner}"),
            None => "left behind".into(),
        };
        facts.insert(Subject::Owner(key.clone()), Fact::Text(text));
        facts.insert(
            Subject::Content(key.clone()),
            Fact::Content(object.manifest.clone()),
        );
    }
}

fn add_workloads(cluster: &ClusterView, facts: &mut Facts) {
    for (name, workload) in &cluster.workloads {
        let Some(target) = workload.target else {
            continue;
        };
        let text = if workload.ready_pods() >= target.pods as usize {
            "all ready"
        } else {
            "not all ready"
        };
        facts.insert(Subject::Pods(name.clone()), Fact::OptionalText(text.into()));
    }
}

/// Describes the status of each feature. A retry is Provisioning or Removing with the last failure's message,
/// and counts as Failed.
fn describe_summary(summary: &SummaryView) -> String {
    let describe_feature = |feature: Feature| {
        let (status, message) = summary.status(feature)?;
        // A real Sveltos gives only words, so the twin's status is read in the same way.
        let kind = Stall::recognize(message).map(|stall| stall.kind);
        let cause = FAILURE_CAUSES
            .iter()
            .find(|(known, _)| Some(*known) == kind);
        let cause = cause
            .map(|(_, cause)| format!(" ({cause})"))
            .unwrap_or_default();
        Some(match status {
            FeatureStatus::Provisioning | FeatureStatus::Removing if !message.is_empty() => {
                format!("{feature} Failed{cause}")
            }
            FeatureStatus::Failed | FeatureStatus::FailedNonRetriable => {
                format!("{feature} {status}{cause}")
            }
            _ => format!("{feature} {status}"),
        })
    };
    let features: Vec<String> = Feature::ALL
        .into_iter()
        .filter_map(describe_feature)
        .collect();
    let status_text = if features.is_empty() {
        "no status".into()
    } else {
        features.join(", ")
    };
    if summary.is_deleting {
        format!("marked for deletion; {status_text}")
    } else {
        status_text
    }
}
