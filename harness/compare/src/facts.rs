//! What is compared: the facts of one stage, on one cluster or for the whole fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Manifest, ObjectKey, ReleaseKey, Values};
use fleet_twin_model::event::{FeatureStatus, ReleaseStatus, Stall, StallKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_timeline::view::{ClusterView, SummaryView};

use super::content;

/// The kinds of failure that are told apart. What Helm, Go or an API server adds is not compared.
const CAUSES: [(StallKind, &str); 8] = [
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

/// In the order in which differences are told: what happened, and then what came of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Progress,
    Settling,
    Cluster,
    Slots(Name),
    Helm(ReleaseKey),
    Order(ReleaseKey, ReleaseKey),
    Writes(Arc<ObjectKey>),
    Summary(Name),
    Release(ReleaseKey),
    Values(ReleaseKey),
    Owner(Arc<ObjectKey>),
    Content(Arc<ObjectKey>),
    Pods(Arc<WorkloadName>),
    /// With the number of earlier checks of that name.
    Check(String, usize),
}

pub(super) enum Fact {
    Words(String),
    /// Compared only if both runs have it. A real cluster holds much that no scenario tells of.
    IfBoth(String),
    Values(Arc<Values>),
    Content(Arc<Manifest>),
}

impl Subject {
    /// Whether it is how things stand, rather than what happened.
    pub fn is_state(&self) -> bool {
        use Subject::{Helm, Order, Settling, Slots, Writes};
        !matches!(self, Settling | Slots(_) | Helm(_) | Order(..) | Writes(_))
    }

    /// What to say of a run that has no such fact.
    fn lacking(&self) -> &'static str {
        match self {
            Self::Slots(_) => "kept",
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
            Self::Slots(profile) => write!(f, "maxUpdate of {profile}"),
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

/// Each subject on which two sets of facts differ, with what each says. `names` are those of their clusters.
pub(super) fn differing(
    facts: [&Facts; 2],
    names: Option<[&Name; 2]>,
) -> Vec<(Subject, [String; 2])> {
    let subjects: BTreeSet<&Subject> = facts.iter().flat_map(|facts| facts.keys()).collect();
    let renamed = names.map(|names| names.map(|name| name.rsplit('/').next().unwrap_or_default()));
    let difference = |subject: &Subject| match facts.map(|facts| facts.get(subject)) {
        [Some(Fact::Values(a)), Some(Fact::Values(b))] => {
            content::of_values([a.json(), b.json()], renamed)
        }
        [Some(Fact::Content(a)), Some(Fact::Content(b))] => content::of_objects([a, b], renamed),
        [
            Some(Fact::Words(a) | Fact::IfBoth(a)),
            Some(Fact::Words(b) | Fact::IfBoth(b)),
        ] => (a != b).then(|| [a.clone(), b.clone()]),
        [Some(Fact::Words(a)), None] => Some([a.clone(), subject.lacking().into()]),
        [None, Some(Fact::Words(b))] => Some([subject.lacking().into(), b.clone()]),
        _ => None,
    };
    subjects
        .into_iter()
        .filter_map(|subject| Some((subject.clone(), difference(subject)?)))
        .collect()
}

/// How a cluster stands. The statuses of the profiles in `dry_runs` cycle for ever, and are left out.
pub(super) fn state(cluster: &ClusterView, dry_runs: &BTreeSet<Name>, facts: &mut Facts) {
    if cluster.deleted {
        facts.insert(Subject::Cluster, Fact::Words("deleted".into()));
    }
    for summary in &cluster.summaries {
        let words = if dry_runs.contains(&summary.profile) {
            "dry run".into()
        } else {
            statuses(summary)
        };
        facts.insert(
            Subject::Summary(summary.profile.clone()),
            Fact::Words(words),
        );
    }
    for (key, release) in &cluster.releases {
        let Some(newest) = release.installed() else {
            continue;
        };
        let owner = release
            .owner
            .as_ref()
            .map(|owner| format!(", managed by {owner}"));
        // A release that is retried is pending part of the time.
        let is_deployed = newest.status == ReleaseStatus::Deployed;
        let state = if is_deployed {
            "deployed"
        } else {
            "not deployed"
        };
        let words = format!(
            "{} {state}{}",
            newest.version,
            owner.as_deref().unwrap_or_default()
        );
        let fact = if owner.is_some() && is_deployed {
            Fact::Words(words)
        } else {
            Fact::IfBoth(words)
        };
        facts.insert(Subject::Release(key.clone()), fact);
        facts.insert(
            Subject::Values(key.clone()),
            Fact::Values(newest.values.clone()),
        );
    }
    for (key, object) in cluster
        .objects
        .iter()
        .filter(|(key, _)| key.kind != "Namespace")
    {
        let Some(stamp) = &object.stamp else { continue };
        let words = stamp
            .owner()
            .map_or("left behind".into(), |owner| format!("managed by {owner}"));
        facts.insert(Subject::Owner(key.clone()), Fact::Words(words));
        facts.insert(
            Subject::Content(key.clone()),
            Fact::Content(object.manifest.clone()),
        );
    }
    for (name, workload) in &cluster.workloads {
        let Some(target) = workload.target else {
            continue;
        };
        let words = if workload.ready_pods() >= target.pods as usize {
            "all ready"
        } else {
            "not all ready"
        };
        facts.insert(Subject::Pods(name.clone()), Fact::IfBoth(words.into()));
    }
}

/// A retry shows as Provisioning or Removing, with the last failure's message.
fn statuses(summary: &SummaryView) -> String {
    let of_feature = |feature: Feature| {
        let (status, message) = summary.status(feature)?;
        // A real Sveltos gives only words, so the twin's status is read in the same way.
        let kind = Stall::recognize(message).map(|stall| stall.kind);
        let cause = CAUSES.iter().find(|(known, _)| Some(*known) == kind);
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
    let statuses: Vec<String> = Feature::ALL.into_iter().filter_map(of_feature).collect();
    let statuses = if statuses.is_empty() {
        "no status".into()
    } else {
        statuses.join(", ")
    };
    if summary.leaving {
        format!("marked for deletion; {statuses}")
    } else {
        statuses
    }
}
