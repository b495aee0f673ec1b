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

use fleet_twin_model::api::{Cluster, ClusterType, ObjectKey, Window, WindowTimes};
use fleet_twin_model::event::{Change, ClusterId, FaultKind, Unknown, UnknownScope};
use fleet_twin_model::job::JobError;
use fleet_twin_model::{Digest, Duration, Name, Time};
use serde_json::json;

use self::kubeconfig::Kubeconfigs;
use self::status::{record_failure, record_success, write_status};
pub(super) use self::version::add_implied_status;
use super::{ControllerTimer, Manager, Task};
use crate::failure::Failure;
use crate::management::ManagementCluster;
use crate::runtime::{ClusterEntry, Runtime};

const PROBE_INTERVAL: Duration = Duration::seconds(60);

/// The probes of the SveltosClusters that need any, and the state of all clusters' kubeconfigs.
///
/// Invariant: a probe that recurs for ever is never scheduled in the past, and has no timer until
/// its time has come for another reason. A timer would keep the fleet from settling.
#[derive(Default)]
pub(super) struct Probes {
    by_cluster: BTreeMap<ClusterId, Probe>,
    recurring: BTreeSet<(Time, ClusterId)>,
    /// Whether an object of the management cluster has named the version label.
    is_version_label_named: bool,
    /// The version that each labelled cluster was last seen with.
    versions: BTreeMap<ClusterId, Name>,
    kubeconfigs: Kubeconfigs,
    /// The outages, and ends of outages, that the other controllers have yet to hear of.
    connection_changes: Vec<(ClusterId, Change)>,
}

#[derive(Default)]
struct Probe {
    /// The time from which the probe's ticks are counted.
    since: Time,
    /// The digest of the cluster's readiness and liveness checks, if it has any.
    checks: Option<Digest>,
    is_running: bool,
    /// Whether the next tick may find something new.
    is_stale: bool,
    /// The cluster's `activeWindow`, and when it next opens and closes.
    window: Option<(Window, WindowTimes)>,
    reported_unknowns: BTreeSet<Unknown>,
}

impl Probes {
    pub fn is_empty(&self) -> bool {
        self.by_cluster.is_empty()
    }

    /// When the next recurring probe runs, if time gets that far for another reason.
    pub fn next_recurring(&self) -> Option<Time> {
        self.recurring.first().map(|(due, _)| *due)
    }

    /// Sets the timers of the recurring probes that are due.
    pub fn resume_recurring(&mut self, manager: &mut Manager<'_>) {
        let now = manager.now();
        while let Some(&(due, cluster)) = self.recurring.first()
            && due <= now
        {
            self.recurring.pop_first();
            manager.schedule(ControllerTimer::ProbeCluster(cluster), now);
        }
    }

    /// Why Sveltos cannot call the cluster at all, if its kubeconfig does not work.
    pub fn kubeconfig_error(&self, runtime: &Runtime, cluster: ClusterId) -> Option<JobError> {
        self.kubeconfigs.error(runtime, cluster)
    }

    pub fn take_connection_changes(&mut self) -> Vec<(ClusterId, Change)> {
        std::mem::take(&mut self.connection_changes)
    }

    pub fn on_secret_event(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        secret: &ObjectKey,
    ) {
        for cluster in self
            .kubeconfigs
            .on_secret_event(&manager.runtime.clusters, secret)
        {
            self.check_kubeconfig(manager, management, cluster);
        }
    }

    pub fn on_cluster_changed(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        id: ClusterId,
    ) {
        self.check_kubeconfig(manager, management, id);
        let entry = &manager.runtime.clusters[id];
        let has_options = entry
            .cached
            .as_ref()
            .is_some_and(|cluster| cluster.probing.is_some());
        let needs_probe = has_options || self.by_cluster.contains_key(&id);
        if !needs_probe && !self.is_version_label_read(manager.runtime) {
            return;
        }
        let Some(cluster) = sveltos_cluster(entry) else {
            if self.by_cluster.remove(&id).is_some() {
                let key = entry.key.clone();
                manager.set_stall(id, &key, None);
            }
            return;
        };
        if needs_probe {
            self.update_checks(manager, management, id, &cluster);
            self.apply_window(manager.runtime, management, id, &cluster);
            self.schedule_renewal(manager.runtime, management, id, &cluster);
        }
        self.write_version_label(manager.runtime, management, id, &cluster);
    }

    /// Probes the cluster at once if its checks have changed.
    fn update_checks(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        id: ClusterId,
        cluster: &Cluster,
    ) {
        let checks = cluster
            .probing
            .as_ref()
            .filter(|options| options.has_checks())
            .map(|options| options.digest);
        let is_new = !self.by_cluster.contains_key(&id);
        let probe = self.probe_mut(id);
        if probe.checks == checks {
            return;
        }
        probe.checks = checks;
        probe.since = manager.now();
        probe.is_stale = true;
        manager.schedule(
            ControllerTimer::ProbeCluster(id),
            probe.since + Duration::millis(1),
        );
        // A partial input describes clusters that are there already, and have passed their readiness checks.
        if manager.is_input_partial() && is_new && cluster.manifest.body()["status"].is_null() {
            write_status(manager.runtime, management, cluster, json!({"ready": true}));
        }
    }

    pub fn observe(&mut self, manager: &mut Manager<'_>, cluster: ClusterId, change: &Change) {
        let may_change_result = match change {
            Change::Fault { kind, .. } => *kind == FaultKind::Unreachable,
            Change::Resource { .. }
            | Change::Pod(_)
            | Change::Node { .. }
            | Change::Workload { .. } => self
                .by_cluster
                .get(&cluster)
                .is_some_and(|probe| probe.checks.is_some()),
            _ => false,
        };
        if may_change_result {
            self.probe_mut(cluster).run_on_next_tick(manager, cluster);
        }
    }

    /// Runs again the probes that were under way.
    pub fn restart(&mut self, manager: &mut Manager<'_>) {
        for (cluster, probe) in &mut self.by_cluster {
            if probe.is_running {
                probe.is_running = false;
                probe.run_on_next_tick(manager, *cluster);
            }
        }
    }

    pub fn start_probe(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        id: ClusterId,
    ) {
        assert!(
            self.connection_changes.is_empty(),
            "connection changes are passed on before a timer fires"
        );
        let Some(cluster) = sveltos_cluster(&manager.runtime.clusters[id]) else {
            return;
        };
        self.apply_window(manager.runtime, management, id, &cluster);
        self.check_kubeconfig(manager, management, id);
        let probe = self.probe_mut(id);
        let has_work = probe.is_stale || renewal::is_due(manager.runtime, management, &cluster);
        if probe.is_running || !has_work || cluster.pull_mode {
            return;
        }
        probe.is_running = true;
        probe.is_stale = false;
        manager.spawn(async move |task: Task<Self>| {
            let outcome = checks::run(&task, id, &cluster).await;
            task.with(|probes, manager, management| {
                probes.finish_probe(manager, management, id, outcome)
            });
        });
    }

    fn finish_probe(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        id: ClusterId,
        outcome: Result<(), Failure>,
    ) {
        let Some(cluster) = sveltos_cluster(&manager.runtime.clusters[id]) else {
            return;
        };
        let probe = self.probe_mut(id);
        let needs_another_probe = match outcome {
            Ok(()) => record_success(manager, management, id, &cluster),
            Err(Failure::Unknown(unknown)) => {
                probe.report_unknown(manager.runtime, id, unknown);
                false
            }
            Err(failure) => record_failure(manager, management, id, &cluster, failure.message()),
        };
        probe.is_running = false;
        if needs_another_probe {
            probe.run_on_next_tick(manager, id);
        } else if probe.is_stale {
            let tick = probe.tick_after(manager.now());
            self.schedule_recurring(manager.runtime, id, tick);
        }
    }

    /// To the controllers, a kubeconfig that stops working is an outage, which ends when it works again.
    fn check_kubeconfig(
        &mut self,
        manager: &mut Manager<'_>,
        management: &ManagementCluster,
        cluster: ClusterId,
    ) {
        if let Some(outage) = self.kubeconfigs.check(manager.runtime, management, cluster) {
            self.observe(manager, cluster, &outage);
            self.connection_changes.push((cluster, outage));
        }
    }

    fn schedule_recurring(&mut self, runtime: &Runtime, cluster: ClusterId, at: Time) {
        assert!(
            at >= runtime.now(),
            "a recurring probe is not scheduled in the past"
        );
        self.recurring.insert((at, cluster));
    }

    /// The cluster's probe, which is made if it has none.
    fn probe_mut(&mut self, cluster: ClusterId) -> &mut Probe {
        self.by_cluster.entry(cluster).or_default()
    }
}

impl Probe {
    fn tick_after(&self, time: Time) -> Time {
        self.since
            .next_tick(PROBE_INTERVAL, time + Duration::millis(1))
    }

    fn run_on_next_tick(&mut self, manager: &mut Manager<'_>, cluster: ClusterId) {
        self.is_stale = true;
        manager.schedule(
            ControllerTimer::ProbeCluster(cluster),
            self.tick_after(manager.now()),
        );
    }

    fn report_unknown(&mut self, runtime: &mut Runtime, cluster: ClusterId, unknown: Unknown) {
        if self.reported_unknowns.insert(unknown.clone()) {
            let scope = UnknownScope::Cluster;
            runtime.emit(cluster, Change::Unknown { scope, unknown });
        }
    }
}

/// The cluster's object, unless the cluster has no probes: it is one of Cluster API, or it is gone.
fn sveltos_cluster(entry: &ClusterEntry) -> Option<Arc<Cluster>> {
    if entry.deleting || entry.cluster_type() != ClusterType::Sveltos {
        return None;
    }
    entry.cached.clone()
}
