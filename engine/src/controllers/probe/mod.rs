//! The SveltosCluster controller: it probes each cluster every minute, and keeps its status.
//!
//! A probe that would find what the last one found is not run. So a cluster is probed only if it has checks or
//! its connection was cut, and then only on the first tick after something happened in it; or if its token is due.
//!
//! Mirrors sveltoscluster-manager's `controllers/sveltoscluster_controller.go`.

mod checks;
mod kubeconfig;
mod renewal;
mod status;
mod version;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Cluster, ClusterType, Upcoming, Window};
use fleet_twin_model::event::{Change, ClusterId, FaultKind, Unknown, UnknownScope};
use fleet_twin_model::{Digest, Duration, Name, Time, World};
use serde_json::json;

use super::Wake;
use crate::controllers::{Controllers, State};
use crate::failure::Failure;
use crate::runtime::Runtime;

const PERIOD: Duration = Duration::seconds(60);

#[derive(Default)]
pub(super) struct Probes {
    clusters: BTreeMap<ClusterId, Probe>,
    /// Probes that recur for ever. They would keep a fleet from settling, so they run only as time passes anyway.
    recurring: BTreeSet<(Time, ClusterId)>,
    /// Whether an object of the management cluster has named the version label.
    is_label_named: bool,
    /// The version that each labelled cluster was last seen with.
    versions: BTreeMap<ClusterId, Name>,
    kubeconfigs: kubeconfig::Kubeconfigs,
}

#[derive(Default)]
struct Probe {
    /// Its ticks are counted from here.
    since: Time,
    /// Of the checks that it was last started for.
    checks: Option<Digest>,
    is_running: bool,
    /// Whether the next tick may find something new.
    is_stale: bool,
    window: Option<(Window, Upcoming)>,
    doubts: BTreeSet<Unknown>,
}

impl Probes {
    /// When the next recurring probe runs, if time gets that far for another reason.
    pub fn next_recurring(&self) -> Option<Time> {
        self.recurring.first().map(|(due, _)| *due)
    }

    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty()
    }
}

impl State<'_> {
    /// None for a cluster that has no probes: one of Cluster API, or one that is gone.
    fn probed(&self, cluster: ClusterId) -> Option<Arc<Cluster>> {
        let slot = &self.runtime.clusters[cluster];
        slot.cached
            .clone()
            .filter(|_| !slot.deleting && slot.cluster_type() == ClusterType::Sveltos)
    }

    fn probe_of(&mut self, cluster: ClusterId) -> &mut Probe {
        self.controllers.probes.clusters.entry(cluster).or_default()
    }

    pub(super) fn cluster_changed_for_probes(&mut self, cluster: ClusterId) {
        self.review_kubeconfig(cluster);
        let (probes, cached) = (
            &self.controllers.probes,
            &self.runtime.clusters[cluster].cached,
        );
        let is_known = probes.clusters.contains_key(&cluster);
        if !is_known
            && !self.is_version_label_read()
            && cached
                .as_ref()
                .is_none_or(|cached| cached.probing.is_none())
        {
            return;
        }
        let Some(cached) = self.probed(cluster) else {
            if self.controllers.probes.clusters.remove(&cluster).is_some() {
                self.set_stall(cluster, &self.runtime.clusters[cluster].key.clone(), None);
            }
            return;
        };
        if cached.probing.is_some() || is_known {
            let checks = cached
                .probing
                .as_ref()
                .filter(|probing| probing.has_checks())
                .map(|probing| probing.digest);
            let (now, probe) = (self.runtime.now(), self.probe_of(cluster));
            if std::mem::replace(&mut probe.checks, checks) != checks {
                (probe.since, probe.is_stale) = (now, true);
                self.controllers.wake_at(
                    self.runtime,
                    Wake::Probe(cluster),
                    now + Duration::millis(1),
                );
                // A partial input describes clusters that are there already, and have passed their readiness checks.
                if self.runtime.settings().world == World::Open
                    && !is_known
                    && cached.manifest.body()["status"].is_null()
                {
                    self.write_status(cluster, json!({"ready": true}));
                }
            }
            self.turn_window(cluster, &cached);
            self.schedule_renewal(cluster, &cached);
        }
        self.label_version(cluster, &cached);
    }

    pub(super) fn observe_for_probes(&mut self, cluster: ClusterId, change: &Change) {
        let matters = match change {
            Change::Fault { kind, .. } => *kind == FaultKind::Unreachable,
            Change::Resource { .. }
            | Change::Pod(_)
            | Change::Node { .. }
            | Change::Workload { .. } => self
                .controllers
                .probes
                .clusters
                .get(&cluster)
                .is_some_and(|probe| probe.checks.is_some()),
            _ => false,
        };
        if matters {
            self.probe_on_next_tick(cluster);
        }
    }

    fn next_probe_tick(&mut self, cluster: ClusterId, after: Time) -> Time {
        self.probe_of(cluster)
            .since
            .next_tick(PERIOD, after + Duration::millis(1))
    }

    fn probe_on_next_tick(&mut self, cluster: ClusterId) {
        self.probe_of(cluster).is_stale = true;
        let tick = self.next_probe_tick(cluster, self.runtime.now());
        self.controllers
            .wake_at(self.runtime, Wake::Probe(cluster), tick);
    }

    /// The probes under way were dropped.
    pub(super) fn resume_probes(&mut self) {
        let probes = self.controllers.probes.clusters.iter_mut();
        let dropped: Vec<_> = probes
            .filter_map(|(id, probe)| std::mem::take(&mut probe.is_running).then_some(*id))
            .collect();
        dropped
            .into_iter()
            .for_each(|cluster| self.probe_on_next_tick(cluster));
    }

    pub(super) fn probe(&mut self, cluster: ClusterId) {
        let Some(cached) = self.probed(cluster) else {
            return;
        };
        self.turn_window(cluster, &cached);
        self.review_kubeconfig(cluster);
        let (renews, probe) = (self.is_renewal_due(&cached), self.probe_of(cluster));
        if probe.is_running || !(probe.is_stale || renews) || cached.pull_mode {
            return;
        }
        (probe.is_running, probe.is_stale) = (true, false);
        self.spawn(async move |task| {
            let outcome = checks::run(&task, cluster, &cached).await;
            task.with(|state| state.conclude_probe(cluster, outcome));
        });
    }

    fn conclude_probe(&mut self, cluster: ClusterId, outcome: Result<(), Failure>) {
        let Some(cached) = self.probed(cluster) else {
            return;
        };
        let goes_on = match outcome {
            Ok(()) => self.record_success(cluster, &cached),
            Err(Failure::Unknown(unknown)) => {
                self.doubt_cluster(cluster, unknown);
                false
            }
            Err(failure) => self.record_failure(cluster, &cached, failure.message()),
        };
        let probe = self.probe_of(cluster);
        probe.is_running = false;
        if goes_on {
            self.probe_on_next_tick(cluster);
        } else if probe.is_stale {
            let tick = self.next_probe_tick(cluster, self.runtime.now());
            self.controllers.probes.recurring.insert((tick, cluster));
        }
    }

    fn doubt_cluster(&mut self, cluster: ClusterId, unknown: Unknown) {
        if self.probe_of(cluster).doubts.insert(unknown.clone()) {
            self.runtime.emit(
                cluster,
                Change::Unknown {
                    scope: UnknownScope::Cluster,
                    unknown,
                },
            );
        }
    }
}

impl Controllers {
    pub fn resume_recurring_probes(&mut self, runtime: &mut Runtime) {
        while self
            .probes
            .next_recurring()
            .is_some_and(|due| due <= runtime.now())
            && let Some((_, cluster)) = self.probes.recurring.pop_first()
        {
            self.wake_at(runtime, Wake::Probe(cluster), runtime.now());
        }
    }
}
