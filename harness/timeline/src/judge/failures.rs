//! Finds everything that is failed or stuck in a fleet, cluster by cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{ClusterId, StallKind, Unknown};
use fleet_twin_model::pod::{Network, WorkloadName};
use fleet_twin_model::wording::count;

use super::unknowns::Unknowns;
use crate::stage::Stage;
use crate::view::{ClusterView, Fleet, SummaryView};

/// One thing that is failed or stuck. A failure that concerns no single cluster belongs to the management cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Failure {
    pub cluster: ClusterId,
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    /// One feature of a profile's ClusterSummary, or without `feature` the whole of it.
    Summary {
        profile: Name,
        feature: Option<Feature>,
        cause: Cause,
    },
    /// A profile that holds clusters back.
    Rollout { profile: Name },
    /// A workload with pods that are missing or not ready, and the profile that deployed it.
    Workload {
        name: Arc<WorkloadName>,
        profile: Option<Name>,
    },
    /// A Sveltos object other than a profile, as `Kind namespace/name`.
    Object { name: Name, cause: Cause },
    /// Nodes that have lost their CNI.
    Network,
}

/// Why a summary or another Sveltos object makes no progress.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// The profile or its content is wrong, whatever the state of the cluster.
    Misconfigured,
    /// Another profile keeps a release or an object.
    Conflict,
    /// An operation or a health check fails.
    Failed,
    /// The object waits for another profile.
    Waiting,
    /// The object is still in progress, and shows no failure.
    Unfinished,
    /// The object is paused, in DryRun or waiting for approval, or its cluster is not ready. Sveltos is meant to do
    /// nothing then.
    Suspended,
}

/// Each failure with its description. Like failures on different clusters have the same description.
pub(super) type Failures = BTreeMap<Failure, String>;

impl Cause {
    fn of(kind: StallKind) -> Self {
        use StallKind::*;
        match kind {
            ReferenceMissing | TemplateError | InvalidValues | InvalidPatch | InvalidContent
            | InexactVersion | WriteRefused => Self::Misconfigured,
            ReleaseConflict | ObjectConflict => Self::Conflict,
            ScriptError | PreDeployCheckFailed | CheckFailed | HelmFailed | TooManyFailures
            | Failed | PodsNotReady | PodsUnschedulable | Flapping | Unrecognized => Self::Failed,
            PrerequisiteMissing | PrerequisitePending | DependentRemains | SuccessorPending
            | AwaitingClaims | RolloutHeld => Self::Waiting,
            Unfinished | Unknown => Self::Unfinished,
            Paused | ClusterNotReady | DryRun => Self::Suspended,
        }
    }
}

impl Subject {
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Summary { cause, .. } | Self::Object { cause, .. } => Some(*cause),
            Self::Rollout { .. } => Some(Cause::Waiting),
            Self::Workload { .. } | Self::Network => None,
        }
    }

    /// The profile whose summary or rollout it is.
    pub fn profile(&self) -> Option<&Name> {
        match self {
            Self::Summary { profile, .. } | Self::Rollout { profile } => Some(profile),
            Self::Workload { .. } | Self::Object { .. } | Self::Network => None,
        }
    }
}

impl Failure {
    /// The unknown that may be the cause of this failure.
    pub fn blocking_unknown<'a>(&self, fleet: &'a Fleet) -> Option<&'a Unknown> {
        let unknowns = Unknowns {
            fleet,
            cluster: fleet.cluster(self.cluster)?,
        };
        match &self.subject {
            Subject::Summary {
                profile, feature, ..
            } => unknowns.for_profile(profile, *feature),
            Subject::Rollout { profile } => unknowns.for_profile(profile, None),
            Subject::Workload { name, .. } => {
                let lacks_network = unknowns
                    .cluster
                    .nodes
                    .iter()
                    .any(|node| node.network != Network::Up);
                let of_pods =
                    unknowns.for_pods(&Some(name.namespace.clone()), &Some(name.workload.clone()));
                if lacks_network {
                    of_pods.or(unknowns.for_network())
                } else {
                    of_pods
                }
            }
            Subject::Object { .. } => unknowns.for_cluster(),
            Subject::Network => unknowns.for_network(),
        }
    }

    /// The name of this failure in reports and in the `stuck` list of a `settle`.
    pub fn name(&self, fleet: &Fleet) -> Name {
        match &self.subject {
            Subject::Summary { profile, .. } => {
                fleet.general_profile(profile, &fleet[self.cluster])
            }
            Subject::Rollout { profile } => profile.clone(),
            Subject::Workload { name, .. } => {
                format!("{} {}/{}", name.kind, name.namespace, name.workload).into()
            }
            Subject::Object { name, .. } => name.clone(),
            Subject::Network => "network".into(),
        }
    }
}

pub(super) fn find(fleet: &Fleet) -> Failures {
    let mut failures = Failures::new();
    let management = fleet.cluster(ClusterId::MANAGEMENT);
    for cluster in management.into_iter().chain(fleet.managed()) {
        let mut add = |subject, description| {
            failures.insert(
                Failure {
                    cluster: cluster.handle.id,
                    subject,
                },
                description,
            );
        };
        for summary in &cluster.summaries {
            find_in_summary(summary, cluster, fleet, &mut add);
        }
        for (name, stall) in &cluster.stalls {
            add(
                Subject::Object {
                    name: name.clone(),
                    cause: Cause::of(stall.kind),
                },
                format!("{name}: {stall}"),
            );
        }
        let down = cluster
            .nodes
            .iter()
            .filter(|node| node.network == Network::Down)
            .count();
        if down > 0 && !cluster.deleted {
            add(
                Subject::Network,
                format!("network: the CNI is gone from {}", count(down, "node")),
            );
        }
    }
    for stuck in fleet.stuck_workloads() {
        let subject = Subject::Workload {
            name: stuck.name.clone(),
            profile: stuck.profile,
        };
        failures.insert(
            Failure {
                cluster: stuck.cluster.handle.id,
                subject,
            },
            stuck.reason,
        );
    }
    for (name, profile) in &fleet.profiles {
        if profile.held > 0 {
            let subject = Subject::Rollout {
                profile: name.clone(),
            };
            let description = format!(
                "{name}: its rollout does not reach {}",
                count(profile.held, "cluster")
            );
            failures.insert(
                Failure {
                    cluster: ClusterId::MANAGEMENT,
                    subject,
                },
                description,
            );
        }
    }
    failures
}

fn find_in_summary(
    summary: &SummaryView,
    cluster: &ClusterView,
    fleet: &Fleet,
    add: &mut impl FnMut(Subject, String),
) {
    let profile = &summary.profile;
    let mut add = |feature, cause, reason: &str| {
        let description = format!(
            "{}: {}",
            fleet.general_profile(profile, cluster),
            cluster.generalize(reason)
        );
        add(
            Subject::Summary {
                profile: profile.clone(),
                feature,
                cause,
            },
            description,
        );
    };
    if let Some(stall) = &summary.waiting {
        add(None, Cause::of(stall.kind), &stall.message);
        return;
    }
    for feature in summary.shown_features() {
        let Some((status, message)) = summary.status(feature) else {
            continue;
        };
        let stage = summary.stage_of(feature);
        if stage == Stage::Done {
            continue;
        }
        match summary.stall_kind(feature) {
            Some(kind) => add(
                Some(feature),
                Cause::of(kind),
                &format!("{feature} {status}: {message}"),
            ),
            // In DryRun, features stay Provisioning.
            None if fleet
                .profile(profile)
                .is_some_and(|profile| profile.spec.is_dry_run()) => {}
            None => {
                let cause = if stage == Stage::Failed {
                    Cause::Failed
                } else {
                    Cause::Unfinished
                };
                add(Some(feature), cause, &format!("{feature} stays {status}"));
            }
        }
    }
}

/// Whether a stalled object is the cluster itself, whose connection is then Down.
pub(super) fn is_connection(name: &str) -> bool {
    name.starts_with("SveltosCluster ")
}
