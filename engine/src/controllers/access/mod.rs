//! RoleRequests: a tenant's account, roles and bindings in each matching cluster, and its kubeconfig.
//!
//! Requests share accounts and roles, so the work is by cluster: the objects that all its grants need
//! are compared with those that were last written there.
//!
//! Mirrors access-manager's `controllers/rolerequest_deployer.go`.

mod kubeconfig;
mod objects;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, Resource, RoleRequest, Tenant, without_empty};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownScope};
use fleet_twin_model::{Digest, Duration, Name};
use serde_json::{Value, json};

use self::objects::Grant;
use super::progress::{Progress, is_paused};
use super::{ControllerTimer, Manager, Task};
use crate::addon::AddonRequest;
use crate::failure::Failure;
use crate::management::{InformerCache, ManagementCluster};
use crate::render::{RenderCache, Renderer};
use crate::runtime::Runtime;

const RETRY: Duration = Duration::seconds(20);

type Key = Arc<ObjectKey>;

/// The message of each request that has failed.
type Failures = BTreeMap<Key, Name>;

/// The RoleRequests, and what they have deployed to each cluster.
///
/// Invariant: at most one task writes to a cluster at a time, and the cluster's state is not removed
/// while it does.
#[derive(Default)]
pub(super) struct RoleRequests {
    /// The requests as of the last watch event.
    requests: BTreeMap<Key, Arc<RoleRequest>>,
    by_cluster: BTreeMap<ClusterId, ClusterAccess>,
    /// The clusters whose grants were read from each object.
    readers: BTreeMap<ObjectKey, BTreeSet<ClusterId>>,
}

/// The state of all requests in one cluster.
#[derive(Default)]
struct ClusterAccess {
    /// The grant of each request.
    grants: BTreeMap<Key, Grant>,
    written: BTreeMap<Key, WrittenObject>,
    /// The tenants that have a kubeconfig for the cluster.
    tenants: BTreeSet<Tenant>,
    failures: Failures,
    reported_unknowns: BTreeSet<Unknown>,
    is_writing: bool,
    /// Whether a reconcile came due while the task was writing.
    is_stale: bool,
}

struct WrittenObject {
    digest: Digest,
    /// One of the requests that the object was written for.
    request: Key,
}

impl RoleRequests {
    pub fn on_watch_event(
        &mut self,
        manager: &mut Manager<'_>,
        key: &Key,
        resource: Option<&Resource>,
    ) {
        let is_request = match resource {
            Some(Resource::RoleRequest(request)) => {
                self.requests.insert(key.clone(), request.clone());
                true
            }
            _ => self.requests.remove(key).is_some(),
        };
        if is_request {
            for cluster in manager.runtime.clusters.managed_ids() {
                self.enqueue(manager, cluster);
            }
        }
        for cluster in self.readers.remove(key).unwrap_or_default() {
            self.enqueue(manager, cluster);
        }
    }

    /// Has the cluster reconciled at once, if any request concerns it.
    pub fn enqueue(&self, manager: &mut Manager<'_>, cluster: ClusterId) {
        let entry = &manager.runtime.clusters[cluster];
        if self.by_cluster.contains_key(&cluster)
            || self
                .requests
                .values()
                .any(|request| entry.matches(&request.choice))
        {
            reconcile_after(manager, cluster, Duration::millis(1));
        }
    }

    /// A retry that failed as before is parked until the cluster is healed or edited.
    pub fn observe(&self, manager: &mut Manager<'_>, cluster: ClusterId, change: &Change) {
        if matches!(
            change,
            Change::Fault { .. } | Change::Resource { by_hand: true, .. }
        ) && let Some(access) = self.by_cluster.get(&cluster)
            && (access.is_writing || !access.failures.is_empty())
        {
            reconcile_after(manager, cluster, RETRY);
        }
    }

    /// Starts again the writes that were under way.
    pub fn restart(&mut self, manager: &mut Manager<'_>) {
        for (cluster, access) in &mut self.by_cluster {
            if access.is_writing {
                access.is_writing = false;
                reconcile_after(manager, *cluster, Duration::millis(1));
            }
        }
    }

    pub fn reconcile(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        render_cache: &mut RenderCache,
        addon_requests: &mut Vec<AddonRequest>,
        cluster: ClusterId,
    ) {
        let access = self.by_cluster.entry(cluster).or_default();
        access.is_stale = access.is_writing;
        if access.is_writing {
            return;
        }
        let entry = &manager.runtime.clusters[cluster];
        if entry.is_gone() {
            access.grants.clear();
            access.finish(
                manager,
                management,
                addon_requests,
                cluster,
                Failures::new(),
            );
            self.by_cluster.remove(&cluster);
        } else if entry.is_paused() {
            access.abandon_deleted(manager, &self.requests, cluster);
        } else if entry.is_ready() {
            access.is_writing = true;
            let mut failures =
                self.update_grants(manager.runtime, management.cache(), render_cache, cluster);
            let writes = self
                .writing_to(cluster)
                .plan_writes(manager.runtime, &mut failures);
            manager.spawn(async move |task: Task<Self>| {
                writes::run(&task, cluster, writes, &mut failures).await;
                task.with(|role_requests, manager, management, addon_requests| {
                    let access = role_requests.writing_to(cluster);
                    access.finish(manager, management, addon_requests, cluster, failures);
                });
            });
        }
    }

    /// The state of a cluster that is being written to.
    fn writing_to(&mut self, cluster: ClusterId) -> &mut ClusterAccess {
        let access = self
            .by_cluster
            .get_mut(&cluster)
            .expect("a cluster keeps its state while it is written to");
        assert!(access.is_writing, "only one task writes to a cluster");
        access
    }

    /// Reads the roles of the requests that match, and returns why some could not be read.
    fn update_grants(
        &mut self,
        runtime: &mut Runtime,
        cache: &InformerCache,
        render_cache: &mut RenderCache,
        cluster: ClusterId,
    ) -> Failures {
        let access = self.by_cluster.entry(cluster).or_default();
        access
            .grants
            .retain(|key, _| self.requests.contains_key(key));
        let mut failures = Failures::new();
        for (key, request) in &self.requests {
            if is_paused(&request.manifest) {
                continue;
            }
            if !runtime.clusters[cluster].matches(&request.choice) {
                if request.revokes_on_unmatch {
                    access.grants.remove(key);
                } else if access.grants.contains_key(key) {
                    runtime.note(format!(
                        "a cluster that stops matching {key} keeps its roles until the request is deleted"
                    ));
                }
                continue;
            }
            let mut renderer = Renderer::for_cluster(runtime, cache, render_cache, cluster);
            let grant = Grant::read(&mut renderer, request);
            for read in renderer.into_reads() {
                self.readers.entry(read).or_default().insert(cluster);
            }
            match grant {
                Ok(grant) => {
                    access.grants.insert(key.clone(), grant);
                }
                Err(failure) => {
                    access.report_if_unknown(runtime, cluster, &failure);
                    failures.insert(key.clone(), failure.message().into());
                }
            }
        }
        failures
    }

    pub fn status(&self, runtime: &Runtime, request: &RoleRequest) -> Value {
        let key = request.manifest.key();
        let mut matching = Vec::new();
        let mut cluster_info = Vec::new();
        for cluster in runtime.clusters.ids() {
            let entry = &runtime.clusters[cluster];
            let access = self.by_cluster.get(&cluster);
            let matches = entry.matches(&request.choice);
            if matches {
                matching.push(cluster);
            }
            if matches || access.is_some_and(|access| access.grants.contains_key(key)) {
                let progress =
                    access.map_or(Progress::Provisioning(None), |access| access.progress(key));
                cluster_info.push(progress.cluster_info(entry));
            }
        }
        without_empty(json!({
            "matchingClusters": runtime.clusters.object_references(matching),
            "clusterInfo": cluster_info,
        }))
    }
}

impl ClusterAccess {
    fn progress(&self, request: &Key) -> Progress {
        match self.failures.get(request) {
            Some(failure) => Progress::Failed(failure.clone()),
            None if self.grants.contains_key(request) && !self.is_writing => Progress::Provisioned,
            None => Progress::Provisioning(None),
        }
    }

    /// A request that is deleted while the cluster is paused leaves everything behind.
    fn abandon_deleted(
        &mut self,
        manager: &mut Manager<'_>,
        requests: &BTreeMap<Key, Arc<RoleRequest>>,
        cluster: ClusterId,
    ) {
        for (key, _) in self
            .grants
            .extract_if(.., |key, _| !requests.contains_key(key))
        {
            self.written.retain(|_, written| written.request != key);
            manager.set_stall(cluster, &key, None);
            manager.runtime.note(format!(
                "{key} was deleted while a cluster was paused, so its tenant keeps the roles there"
            ));
        }
        self.failures
            .retain(|request, _| requests.contains_key(request));
        self.tenants.retain(|tenant| {
            self.grants
                .values()
                .any(|grant| grant.request.tenant == *tenant)
        });
    }

    fn report_if_unknown(&mut self, runtime: &mut Runtime, cluster: ClusterId, failure: &Failure) {
        if let Failure::Unknown(unknown) = failure
            && self.reported_unknowns.insert(unknown.clone())
        {
            let change = Change::Unknown {
                scope: UnknownScope::Cluster,
                unknown: unknown.clone(),
            };
            runtime.emit(cluster, change);
        }
    }

    /// Ends a reconcile: updates the kubeconfigs and the stalls, and schedules a retry if one may help.
    fn finish(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        addon_requests: &mut Vec<AddonRequest>,
        cluster: ClusterId,
        failures: Failures,
    ) {
        self.is_writing = false;
        let previous = std::mem::replace(&mut self.failures, failures);
        self.sync_kubeconfigs(manager.runtime, management, addon_requests, cluster);
        for key in previous.keys().chain(self.failures.keys()) {
            manager.set_failure(cluster, key, self.failures.get(key).cloned());
        }
        if self.is_stale {
            reconcile_after(manager, cluster, Duration::millis(1));
        } else if !self.failures.is_empty() && self.failures != previous {
            reconcile_after(manager, cluster, RETRY);
        }
    }
}

fn reconcile_after(manager: &mut Manager<'_>, cluster: ClusterId, delay: Duration) {
    manager.schedule(
        ControllerTimer::ReconcileRoleRequests(cluster),
        manager.now() + delay,
    );
}
