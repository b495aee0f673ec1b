//! The state that each invariant keeps, and the limits that it enforces. An event costs work on its own cluster only.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_input::scenario::{
    Check, Invariant, MaxDegraded, MaxDowntime, MaxPodChurn, Scenario,
};
use fleet_twin_model::event::{Change, ClusterId, Unknown};
use fleet_twin_model::pod::{Network, PodStatus, WorkloadName};
use fleet_twin_model::wording::count;
use fleet_twin_model::workload::is_selected;
use fleet_twin_model::{Duration, Time};

use super::deleted_workloads::DeletedWorkloads;
use super::unknowns::Unknowns;
use super::{EventClass, Finding, checks, names};
use crate::view::{ClusterView, Downtime, Fleet};

#[derive(Default)]
pub(super) struct InvariantState {
    /// The clusters that are updating, degraded or without network now, or past the first check of an `order`.
    pub counted: BTreeSet<ClusterId>,
    /// The highest number of clusters that were counted at once while the limit was exceeded.
    peak: usize,
    /// The clusters that were counted while the limit was exceeded.
    over_limit: BTreeSet<ClusterId>,
    deleted_workloads: DeletedWorkloads,
    stopped_pods: BTreeMap<ClusterId, u64>,
    /// Each node's downtime at the time when monitoring began.
    baselines: BTreeMap<ClusterId, Vec<Downtime>>,
}

impl InvariantState {
    pub fn begin(&mut self, invariant: &Invariant, cluster: &ClusterView, now: Time) {
        if matches!(invariant, Invariant::MaxDowntime(_)) && now > Time::ZERO {
            self.baselines.insert(
                cluster.handle.id,
                cluster
                    .nodes
                    .iter()
                    .map(|node| node.downtime(now))
                    .collect(),
            );
        }
    }

    /// Evaluates the invariant on the cluster after `change`, which is `None` on the first evaluation. Returns a
    /// violation or an unknown, and never `Finding::Holds`.
    pub fn judge(
        &mut self,
        invariant: &Invariant,
        scenario: &Scenario,
        fleet: &Fleet,
        cluster: &ClusterView,
        change: Option<&Change>,
    ) -> Option<Finding> {
        let id = cluster.handle.id;
        let is_relevant = |check: &Check| {
            change.is_none_or(|change| checks::may_change(check, change)) && !cluster.deleted
        };
        let evaluate_if_relevant =
            |check: &Check| is_relevant(check).then(|| checks::evaluate(check, fleet, cluster));
        let forbid = |check: &Check, actual| {
            negated(
                is_relevant(check).then(|| checks::evaluate_forbidden(check, fleet, cluster)),
                actual,
            )
        };
        let finding = match (invariant, change) {
            (Invariant::NoUninstall(spec), Some(Change::Release { release, .. })) => {
                let lost = cluster.releases[release].just_lost
                    && spec
                        .release
                        .as_ref()
                        .is_none_or(|name| checks::names_release(name, release));
                lost.then(|| Finding::Fails(format!("{release} was uninstalled")))
            }
            (
                Invariant::NoDelete(spec),
                Some(Change::Resource {
                    key, object: None, ..
                }),
            ) => names::is_target(&spec.kind, &spec.namespace, &spec.name, key)
                .then(|| Finding::Fails("it was deleted".into())),
            (
                Invariant::MaxUpdating(spec),
                None
                | Some(
                    Change::Summary { .. }
                    | Change::SummaryDeleting { .. }
                    | Change::SummaryDeleted { .. },
                ),
            ) => self.count(
                id,
                cluster
                    .summary(&spec.profile)
                    .is_some_and(|summary| summary.is_updating()),
                spec.max_clusters,
            ),
            (
                Invariant::MaxDegraded(spec),
                None | Some(Change::Pod(_) | Change::Node { .. } | Change::Workload { .. }),
            ) => {
                self.deleted_workloads
                    .observe(spec, scenario, cluster, change);
                self.count(
                    id,
                    is_degraded(spec, cluster) || self.deleted_workloads.any_in(id),
                    spec.max_clusters,
                )
            }
            (Invariant::MaxDowntime(spec), None | Some(Change::Network { .. })) => {
                self.downtime(spec, cluster, fleet.now)
            }
            (Invariant::MaxPodChurn(spec), Some(Change::Pod(pod)))
                if pod.status == PodStatus::Terminating =>
            {
                self.churn(spec, id, &pod.of)
            }
            (Invariant::Order(order), _) if !self.counted.contains(&id) => {
                match evaluate_if_relevant(&order.first.item) {
                    Some(Finding::Holds) => {
                        self.counted.insert(id);
                        None
                    }
                    Some(unknown @ Finding::Unknown(_)) => Some(unknown),
                    _ => forbid(&order.then.item, "the second held before the first"),
                }
            }
            (Invariant::Always(check), _) => evaluate_if_relevant(&check.item),
            (Invariant::Never(check), _) => forbid(&check.item, "it held"),
            _ => None,
        };
        finding.filter(|finding| *finding != Finding::Holds)
    }

    /// Updates whether the cluster counts toward a fleet-wide limit. The text of a violation is left empty, because
    /// [`worst_moment`](Self::worst_moment) writes it once the peak is known.
    fn count(&mut self, id: ClusterId, counts: bool, limit: usize) -> Option<Finding> {
        if !counts {
            self.counted.remove(&id);
            return None;
        }
        let is_new = self.counted.insert(id);
        if !is_new || self.counted.len() <= limit {
            return None;
        }
        if self.over_limit.is_empty() {
            self.over_limit.clone_from(&self.counted);
        }
        self.over_limit.insert(id);
        self.peak = self.peak.max(self.counted.len());
        Some(Finding::Fails(String::new()))
    }

    /// For a limit on the whole fleet, returns the same finding for every cluster that took part in exceeding it.
    pub fn worst_moment(
        &self,
        invariant: &Invariant,
    ) -> impl Iterator<Item = (ClusterId, Finding)> {
        let state = if matches!(invariant, Invariant::MaxUpdating(_)) {
            "updating"
        } else {
            "degraded"
        };
        self.over_limit.iter().map(move |id| {
            (
                *id,
                Finding::Fails(format!("{} {state} at once", count(self.peak, "cluster"))),
            )
        })
    }

    fn churn(
        &mut self,
        spec: &MaxPodChurn,
        id: ClusterId,
        workload: &WorkloadName,
    ) -> Option<Finding> {
        let stopped = self.stopped_pods.entry(id).or_default();
        *stopped += u64::from(is_selected(workload, &spec.namespace, &spec.workload));
        (*stopped > spec.pods)
            .then(|| Finding::Fails(format!("{} stopped", count(*stopped as usize, "pod"))))
    }

    fn downtime(
        &mut self,
        spec: &MaxDowntime,
        cluster: &ClusterView,
        now: Time,
    ) -> Option<Finding> {
        let id = cluster.handle.id;
        if cluster
            .nodes
            .iter()
            .any(|node| matches!(node.network, Network::Down | Network::AgentDown))
        {
            self.counted.insert(id);
        } else {
            self.counted.remove(&id);
        }
        let before = |index: usize| {
            self.baselines
                .get(&id)
                .and_then(|nodes| nodes.get(index))
                .copied()
                .unwrap_or_default()
        };
        let worst = |duration_of: fn(Downtime) -> Duration| {
            let durations = cluster.nodes.iter().enumerate().map(|(index, node)| {
                duration_of(node.downtime(now)).as_millis() - duration_of(before(index)).as_millis()
            });
            Duration::millis(durations.max().unwrap_or(0))
        };
        let measured = [
            ("network", spec.network, worst(|down| down.network)),
            ("agent", spec.agent, worst(|down| down.agent)),
        ];
        let (what, _, duration) = measured
            .into_iter()
            .find(|(_, limit, duration)| limit.is_some_and(|limit| *duration > limit))?;
        Some(Finding::Fails(format!("{what} down for {duration}")))
    }
}

fn negated(finding: Option<Finding>, actual: &str) -> Option<Finding> {
    match finding? {
        Finding::Holds => Some(Finding::Fails(actual.into())),
        Finding::Fails(_) => None,
        unknown => Some(unknown),
    }
}

fn is_degraded(spec: &MaxDegraded, cluster: &ClusterView) -> bool {
    let has_degraded_workload = cluster.workloads.iter().any(|(name, workload)| {
        is_selected(name, &spec.namespace, &spec.workload) && workload.is_degraded()
    });
    if has_degraded_workload {
        return true;
    }
    let counts_nodes = spec.namespace.is_none() && spec.workload.is_none();
    counts_nodes
        && cluster
            .nodes
            .iter()
            .any(|node| node.was_ready && !node.ready)
}

/// Whether [`InvariantState::judge`] has any use for a change of a pod.
pub(super) fn follows_pods(invariant: &Invariant) -> bool {
    use Invariant::{MaxDowntime, MaxUpdating, NoDelete, NoUninstall};
    !matches!(
        invariant,
        NoUninstall(_) | NoDelete(_) | MaxUpdating(_) | MaxDowntime(_)
    )
}

/// The most detailed class of events that a violation shows.
pub(super) fn evidence_class(invariant: &Invariant) -> EventClass {
    match invariant {
        Invariant::MaxDegraded(_) | Invariant::MaxDowntime(_) | Invariant::MaxPodChurn(_) => {
            EventClass::Churn
        }
        _ => invariant
            .checks()
            .iter()
            .map(|check| checks::evidence_class(&check.item))
            .max()
            .unwrap_or(EventClass::Decisions),
    }
}

/// The unknown that keeps the invariant from a verdict on the cluster. A violation stands, unless the unknown may have
/// caused it.
pub(super) fn blocking_unknown<'a>(
    invariant: &Invariant,
    fleet: &'a Fleet,
    cluster: &'a ClusterView,
    violated: bool,
) -> Option<&'a Unknown> {
    let unknowns = Unknowns { fleet, cluster };
    match invariant {
        Invariant::MaxUpdating(spec) => unknowns.for_profile(&spec.profile, None),
        _ if violated => None,
        Invariant::NoUninstall(spec) => spec.release.as_ref().map_or_else(
            || unknowns.for_any_profile(),
            |name| unknowns.for_release(name),
        ),
        Invariant::NoDelete(spec) => {
            let found = cluster.find_object(&spec.kind, spec.namespace.as_deref(), &spec.name);
            if found.is_none() && cluster.handle.id == ClusterId::MANAGEMENT {
                return None;
            }
            unknowns.for_object(&spec.kind, found)
        }
        Invariant::MaxDegraded(MaxDegraded {
            namespace,
            workload,
            ..
        })
        | Invariant::MaxPodChurn(MaxPodChurn {
            namespace,
            workload,
            ..
        }) => unknowns.for_pods(namespace, workload),
        Invariant::MaxDowntime(_) => unknowns.for_network(),
        Invariant::Order(_) | Invariant::Always(_) | Invariant::Never(_) => invariant
            .checks()
            .into_iter()
            .find_map(|check| checks::blocking_unknown(&check.item, unknowns)),
    }
}
