//! RoleRequests: a tenant's account, roles and bindings in each matching cluster, and its kubeconfig.
//!
//! Requests share accounts and roles, so the work is by cluster: all that its grants come to is held against
//! what was last written there.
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

use self::kubeconfig::kubeconfig_key;
use self::objects::Grant;
use self::writes::write;
use super::Wake;
use super::progress::{Progress, is_paused};
use crate::addon::AddonRequest;
use crate::controllers::{Controllers, State};
use crate::failure::Failure;
use crate::management::{StoredObject, Writer};
use crate::runtime::Runtime;

const RETRY: Duration = Duration::seconds(20);

type Key = Arc<ObjectKey>;

#[derive(Default)]
pub(super) struct Access {
    requests: BTreeMap<Key, Arc<RoleRequest>>,
    clusters: BTreeMap<ClusterId, Standing>,
    /// The clusters whose grants were read from each object.
    readers: BTreeMap<ObjectKey, BTreeSet<ClusterId>>,
}

/// What the requests have in one cluster.
#[derive(Default)]
struct Standing {
    grants: BTreeMap<Key, Grant>,
    /// The content of each object that was written, and a request that it was written for.
    written: BTreeMap<Key, (Digest, Key)>,
    kubeconfigs: BTreeSet<Tenant>,
    /// Why each request's last attempt failed.
    failures: BTreeMap<Key, Name>,
    doubts: BTreeSet<Unknown>,
    is_running: bool,
    is_stale: bool,
}

impl State<'_> {
    fn standing(&mut self, cluster: ClusterId) -> &mut Standing {
        self.controllers.access.clusters.entry(cluster).or_default()
    }

    pub(super) fn access_delivered(&mut self, key: &Key, stored: Option<&StoredObject>) {
        let access = &mut self.controllers.access;
        let is_request = match stored.map(|stored| &stored.resource) {
            Some(Resource::RoleRequest(request)) => {
                access.requests.insert(key.clone(), request.clone());
                true
            }
            _ => access.requests.remove(key).is_some(),
        };
        let readers = access.readers.remove(key).unwrap_or_default();
        let all = self
            .runtime
            .clusters
            .ids()
            .skip(1)
            .take_while(|_| is_request);
        all.chain(readers)
            .for_each(|cluster| self.cluster_changed_for_access(cluster));
    }

    pub(super) fn cluster_changed_for_access(&mut self, cluster: ClusterId) {
        let access = &self.controllers.access;
        if access.clusters.contains_key(&cluster)
            || access
                .requests
                .values()
                .any(|it| self.runtime.clusters[cluster].matches(&it.choice))
        {
            self.controllers.wake_at(
                self.runtime,
                Wake::Access(cluster),
                self.runtime.now() + Duration::millis(1),
            );
        }
    }

    /// A retry that failed as before is parked until the cluster is healed or edited.
    pub(super) fn observe_for_access(&mut self, cluster: ClusterId, change: &Change) {
        if matches!(
            change,
            Change::Fault { .. } | Change::Resource { by_hand: true, .. }
        ) && self
            .controllers
            .access
            .clusters
            .get(&cluster)
            .is_some_and(|it| !it.failures.is_empty() || it.is_running)
        {
            self.controllers.wake_at(
                self.runtime,
                Wake::Access(cluster),
                self.runtime.now() + RETRY,
            );
        }
    }

    /// The writes under way were dropped.
    pub(super) fn resume_access(&mut self) {
        let clusters = self.controllers.access.clusters.iter_mut();
        let dropped: Vec<_> = clusters
            .filter_map(|(id, it)| std::mem::take(&mut it.is_running).then_some(*id))
            .collect();
        dropped
            .into_iter()
            .for_each(|cluster| self.cluster_changed_for_access(cluster));
    }

    pub(super) fn reconcile_access(&mut self, cluster: ClusterId) {
        let slot = &self.runtime.clusters[cluster];
        let (is_gone, is_ready, is_paused) = (
            slot.cached.is_none() || slot.deleting,
            slot.is_ready(),
            slot.is_paused(),
        );
        let standing = self.standing(cluster);
        standing.is_stale = standing.is_running;
        if standing.is_running {
            return;
        }
        if is_gone {
            (standing.grants, standing.written) = Default::default();
            self.conclude_access(cluster, BTreeMap::new());
            self.controllers.access.clusters.remove(&cluster);
        } else if is_paused {
            self.abandon_deleted(cluster);
        } else if is_ready {
            let mut failures = self.update_grants(cluster);
            let writes = self.plan_writes(cluster, &mut failures);
            self.standing(cluster).is_running = true;
            self.spawn(async move |task| {
                write(&task, cluster, writes, &mut failures).await;
                task.with(|state| state.conclude_access(cluster, failures));
            });
        }
    }

    /// A request that is deleted while the cluster is paused leaves everything behind.
    fn abandon_deleted(&mut self, cluster: ClusterId) {
        let Access {
            requests, clusters, ..
        } = &mut self.controllers.access;
        let standing = clusters.entry(cluster).or_default();
        let deleted: Vec<_> = standing
            .grants
            .extract_if(.., |key, _| !requests.contains_key(key))
            .collect();
        standing
            .written
            .retain(|_, (_, request)| deleted.iter().all(|(key, _)| key != request));
        standing
            .failures
            .retain(|request, _| requests.contains_key(request));
        standing.kubeconfigs.retain(|tenant| {
            standing
                .grants
                .values()
                .any(|grant| grant.request.tenant == *tenant)
        });
        for (key, _) in deleted {
            self.set_stall(cluster, &key, None);
            self.runtime.note(format!(
                "{key} was deleted while a cluster was paused, so its tenant keeps the roles there"
            ));
        }
    }

    /// Reads the roles of the requests that match, and returns why some could not be read.
    fn update_grants(&mut self, cluster: ClusterId) -> BTreeMap<Key, Name> {
        let mut failures = BTreeMap::new();
        let mut before = std::mem::take(&mut self.standing(cluster).grants);
        for (key, request) in self.controllers.access.requests.clone() {
            let (held, matches) = (
                before.remove(&key),
                self.runtime.clusters[cluster].matches(&request.choice),
            );
            let grant = match (matches, is_paused(&request.manifest)) {
                (_, true) => held,
                (false, _) if request.follows_selector => None,
                (false, _) => held.inspect(|_| {
                    self.runtime.note(format!(
                        "a cluster that stops matching {key} keeps its roles until the request is deleted"
                    ));
                }),
                (true, _) => self.read_grant(cluster, &request).map(Some).unwrap_or_else(|failure| {
                    failures.insert(key.clone(), self.access_failure(cluster, failure));
                    held
                }),
            };
            self.standing(cluster)
                .grants
                .extend(grant.map(|grant| (key, grant)));
        }
        failures
    }

    fn access_failure(&mut self, cluster: ClusterId, failure: Failure) -> Name {
        if let Failure::Unknown(unknown) = &failure
            && self.standing(cluster).doubts.insert(unknown.clone())
        {
            self.runtime.emit(
                cluster,
                Change::Unknown {
                    scope: UnknownScope::Cluster,
                    unknown: unknown.clone(),
                },
            );
        }
        failure.message().into()
    }

    fn conclude_access(&mut self, cluster: ClusterId, failures: BTreeMap<Key, Name>) {
        let standing = self.standing(cluster);
        let before = std::mem::replace(&mut standing.failures, failures.clone());
        standing.is_running = false;
        let served = standing.grants.iter().filter(|(key, grant)| {
            !failures.contains_key(*key) || standing.kubeconfigs.contains(&grant.request.tenant)
        });
        let served: BTreeMap<_, _> = served
            .map(|(_, grant)| (grant.request.tenant.clone(), grant.request.clone()))
            .collect();
        let had = std::mem::replace(&mut standing.kubeconfigs, served.keys().cloned().collect());
        let wait = match standing.is_stale {
            true => Some(Duration::millis(1)),
            false => (!failures.is_empty() && failures != before).then_some(RETRY),
        };
        for tenant in had.iter().filter(|tenant| !served.contains_key(*tenant)) {
            self.management.delete(
                self.runtime,
                &Arc::new(kubeconfig_key(&self.runtime.clusters[cluster].key, tenant)),
                Writer::Controller,
            );
            self.addon_requests
                .push(AddonRequest::TenantKubeconfigChanged(cluster));
        }
        for (_, request) in served.iter().filter(|(tenant, _)| !had.contains(*tenant)) {
            self.issue_kubeconfig(cluster, request);
            self.addon_requests
                .push(AddonRequest::TenantKubeconfigChanged(cluster));
        }
        for key in before.keys().chain(failures.keys()) {
            self.set_failure(cluster, key, failures.get(key).cloned());
        }
        wait.into_iter().for_each(|wait| {
            self.controllers.wake_at(
                self.runtime,
                Wake::Access(cluster),
                self.runtime.now() + wait,
            )
        });
    }
}

impl Controllers {
    pub(super) fn role_request_status(&self, runtime: &Runtime, request: &RoleRequest) -> Value {
        let key = request.manifest.key();
        let matching = || {
            runtime
                .clusters
                .ids()
                .filter(|cluster| runtime.clusters[*cluster].matches(&request.choice))
        };
        let standing = |cluster: ClusterId| self.access.clusters.get(&cluster);
        let is_held =
            |cluster| standing(cluster).is_some_and(|standing| standing.grants.contains_key(key));
        let concerned = runtime.clusters.ids().filter(|cluster| {
            is_held(*cluster) || runtime.clusters[*cluster].matches(&request.choice)
        });
        let info = concerned.map(|cluster| {
            let progress = match standing(cluster).and_then(|standing| standing.failures.get(key)) {
                Some(failure) => Progress::Failed(failure.clone()),
                None if is_held(cluster) && standing(cluster).is_some_and(|it| !it.is_running) => {
                    Progress::Provisioned
                }
                None => Progress::Provisioning(None),
            };
            self.cluster_info(runtime, cluster, &progress)
        });
        without_empty(
            json!({"matchingClusters": runtime.clusters.object_references(matching()), "clusterInfo": info.collect::<Value>()}),
        )
    }
}
