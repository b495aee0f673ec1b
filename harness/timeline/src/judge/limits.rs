//! What each invariant counts, and when that is too much. Each event costs work on its own cluster only.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_input::scenario::{
    Check, Invariant, MaxDegraded, MaxDowntime, MaxPodChurn, Scenario,
};
use fleet_twin_model::event::{Change, ClusterId, Unknown};
use fleet_twin_model::pod::{Network, PodStatus};
use fleet_twin_model::wording::count;
use fleet_twin_model::{Duration, Time};

use super::deleted_workloads::DeletedWorkloads;
use super::doubt::Doubts;
use super::{Finding, Sort, checks, names};
use crate::view::{ClusterView, Downtime, Fleet, is_selected};

#[derive(Default)]
pub(super) struct Tally {
    /// The clusters that are updating, degraded or without network now, or past the first check of an `order`.
    pub counted: BTreeSet<ClusterId>,
    /// The most that were counted at once over the limit, and those that were counted while it was exceeded.
    excess: (usize, BTreeSet<ClusterId>),
    deleted_workloads: DeletedWorkloads,
    stopped_pods: BTreeMap<ClusterId, u64>,
    /// Each node's downtime when the watch began.
    baselines: BTreeMap<ClusterId, Vec<Downtime>>,
}

impl Tally {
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

    /// What is found on the cluster after `change`, or at a first look.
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
        let look =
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
                    Change::Summary { .. } | Change::Leaving { .. } | Change::SummaryDeleted { .. },
                ),
            ) => self.count(
                id,
                cluster
                    .summary(&spec.profile)
                    .is_some_and(|summary| summary.is_updating()),
                spec.most,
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
                    spec.most,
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
                match look(&order.first.item) {
                    Some(Finding::Holds) => self.counted.insert(id).then_some(Finding::Holds),
                    Some(unknown @ Finding::Unknown(_)) => Some(unknown),
                    _ => forbid(&order.then.item, "the second held before the first"),
                }
            }
            (Invariant::Always(check), _) => look(&check.item),
            (Invariant::Never(check), _) => forbid(&check.item, "it held"),
            _ => None,
        };
        finding.filter(|finding| *finding != Finding::Holds)
    }

    fn count(&mut self, id: ClusterId, counts: bool, most: usize) -> Option<Finding> {
        if !counts {
            self.counted.remove(&id);
        }
        if !counts || !self.counted.insert(id) || self.counted.len() <= most {
            return None;
        }
        let (peak, involved) = &mut self.excess;
        if involved.is_empty() {
            involved.clone_from(&self.counted);
        }
        involved.insert(id);
        *peak = self.counted.len().max(*peak);
        Some(Finding::Fails(String::new()))
    }

    /// For a limit on the whole fleet: one finding for all the clusters that were part of exceeding it.
    pub fn worst_moment(
        &self,
        invariant: &Invariant,
    ) -> impl Iterator<Item = (ClusterId, Finding)> {
        let (peak, involved) = &self.excess;
        let state = if matches!(invariant, Invariant::MaxUpdating(_)) {
            "updating"
        } else {
            "degraded"
        };
        involved.iter().map(move |id| {
            (
                *id,
                Finding::Fails(format!("{} {state} at once", count(*peak, "cluster"))),
            )
        })
    }

    fn churn(
        &mut self,
        spec: &MaxPodChurn,
        id: ClusterId,
        workload: &fleet_twin_model::pod::WorkloadName,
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
        let worst = |of: fn(Downtime) -> Duration| {
            let spans = cluster.nodes.iter().enumerate().map(|(index, node)| {
                of(node.downtime(now)).as_millis() - of(before(index)).as_millis()
            });
            Duration::millis(spans.max().unwrap_or(0))
        };
        let measured = [
            ("network", spec.network, worst(|down| down.network)),
            ("agent", spec.agent, worst(|down| down.agent)),
        ];
        let (what, _, span) = measured
            .into_iter()
            .find(|(_, limit, span)| limit.is_some_and(|limit| *span > limit))?;
        Some(Finding::Fails(format!("{what} down for {span}")))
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
    let counts_nodes = spec.namespace.is_none() && spec.workload.is_none();
    cluster.workloads.iter().any(|(name, workload)| {
        is_selected(name, &spec.namespace, &spec.workload) && workload.is_degraded()
    }) || (counts_nodes
        && cluster
            .nodes
            .iter()
            .any(|node| node.was_ready && !node.ready))
}

/// Whether [`Tally::judge`] has any use for a change of a pod.
pub(super) fn follows_pods(invariant: &Invariant) -> bool {
    use Invariant::{MaxDowntime, MaxUpdating, NoDelete, NoUninstall};
    !matches!(
        invariant,
        NoUninstall(_) | NoDelete(_) | MaxUpdating(_) | MaxDowntime(_)
    )
}

/// The last sort of events that a violation shows.
pub(super) fn shows(invariant: &Invariant) -> Sort {
    match invariant {
        Invariant::MaxDegraded(_) | Invariant::MaxDowntime(_) | Invariant::MaxPodChurn(_) => {
            Sort::Churn
        }
        _ => invariant
            .checks()
            .iter()
            .map(|check| checks::shows(&check.item))
            .max()
            .unwrap_or(Sort::Decisions),
    }
}

/// What keeps the invariant from a verdict on the cluster. A violation stands, unless the unknown may have caused it.
pub(super) fn doubt<'a>(
    invariant: &Invariant,
    fleet: &'a Fleet,
    cluster: &'a ClusterView,
    violated: bool,
) -> Option<&'a Unknown> {
    let doubts = Doubts { fleet, cluster };
    match invariant {
        Invariant::MaxUpdating(spec) => doubts.profile(&spec.profile, None),
        _ if violated => None,
        Invariant::NoUninstall(spec) => spec
            .release
            .as_ref()
            .map_or_else(|| doubts.anything(), |name| doubts.release(name)),
        Invariant::NoDelete(spec) => {
            let found = cluster.find_object(&spec.kind, spec.namespace.as_deref(), &spec.name);
            doubts
                .object(&spec.kind, found)
                .filter(|_| found.is_some() || cluster.handle.id != ClusterId::MANAGEMENT)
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
        }) => doubts.pods(namespace, workload),
        Invariant::MaxDowntime(_) => doubts.network(),
        Invariant::Order(_) | Invariant::Always(_) | Invariant::Never(_) => invariant
            .checks()
            .into_iter()
            .find_map(|check| checks::doubt(&check.item, doubts)),
    }
}
