//! The ClusterHealthCheck controller: it evaluates liveness checks for each matching cluster, and sends notifications.
//!
//! Mirrors healthcheck-manager's `controllers/clusterhealthcheck_deployer.go`.

mod liveness;
mod notify;

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    Automation, ClusterHealthCheck, Liveness, LivenessKind, ObjectKey, Resource, without_empty,
};
use fleet_twin_model::event::{Change, ClusterId, Stall, StallKind, Unknown, UnknownScope};
use fleet_twin_model::status_message::PAUSED_OR_NOT_READY;
use fleet_twin_model::{Digest, Duration, Name, Time};
use serde_json::{Value, json};

use self::liveness::Condition;
use super::agent::Agents;
use super::progress::{Progress, is_paused_or_not_ready};
use super::{ControllerTimer, Manager};
use crate::addon::Summaries;
use crate::management::InformerCache;
use crate::runtime::Runtime;

/// When the controller looks at its deployment of the HealthChecks again, unless something wakes it sooner.
const RETRY: Duration = Duration::seconds(20);
/// How long that deployment takes.
const DEPLOYMENT_TIME: Duration = Duration::seconds(1);
/// Sveltos ends lines so that Markdown breaks them.
const LINE_BREAK: &str = "  \n";

/// The ClusterHealthChecks, and the state of each on the clusters that it matches.
///
/// Invariant: after [`match_cluster`](Self::match_cluster), the cluster has a state for exactly the
/// checks that match it. A cluster that none matches is not listed.
#[derive(Default)]
pub(super) struct HealthChecks {
    /// The checks as of the last watch event.
    checks: BTreeMap<Arc<ObjectKey>, Arc<ClusterHealthCheck>>,
    by_cluster: BTreeMap<ClusterId, BTreeMap<Arc<ObjectKey>, CheckState>>,
}

/// One ClusterHealthCheck on one cluster.
struct CheckState {
    cluster: ClusterId,
    /// The digest of the spec that is being deployed.
    spec: Digest,
    deploying_since: Time,
    progress: Progress,
    /// The results of the last evaluation, if there has been one.
    conditions: Option<Vec<Condition>>,
    evaluated_at: Time,
    /// For each notification that was tried, the reason if it was not delivered.
    deliveries: BTreeMap<Name, Option<Name>>,
    has_reported_unknown: bool,
}

impl HealthChecks {
    pub fn covers(&self, cluster: ClusterId) -> bool {
        self.by_cluster.contains_key(&cluster)
    }

    /// Returns whether the object is a check or a Secret that one reads, which concerns every cluster.
    pub fn on_watch_event(&mut self, key: &Arc<ObjectKey>, resource: Option<&Resource>) -> bool {
        match resource {
            Some(Resource::Automation(Automation::Health(check))) => {
                self.checks.insert(key.clone(), check.clone());
                true
            }
            Some(_) => self.reads_secret(key),
            None => self.checks.remove(key).is_some() || self.reads_secret(key),
        }
    }

    fn reads_secret(&self, key: &ObjectKey) -> bool {
        let mut recipients = self.checks.values().flat_map(|check| &check.recipients);
        key.is_secret() && recipients.any(|recipient| recipient.secret().as_ref() == Some(key))
    }

    /// Finds the checks that match the cluster, and returns the HealthChecks that those need.
    pub fn match_cluster(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
    ) -> Vec<ObjectKey> {
        let mut previous = self.by_cluster.remove(&cluster).unwrap_or_default();
        let mut states = BTreeMap::new();
        let mut sources = Vec::new();
        for (key, check) in &self.checks {
            if manager.runtime.clusters[cluster].matches(&check.choice) {
                let state = previous
                    .remove(key)
                    .unwrap_or_else(|| CheckState::new(cluster, check, manager.now()));
                states.insert(key.clone(), state);
                sources.extend(check.sources());
            }
        }
        for key in previous.keys() {
            manager.set_stall(cluster, key, None);
        }
        if !states.is_empty() {
            self.by_cluster.insert(cluster, states);
        }
        sources
    }

    pub fn reconcile(
        &mut self,
        manager: &mut Manager<'_>,
        cache: &InformerCache,
        summaries: &Summaries,
        agents: &Agents,
        cluster: ClusterId,
    ) {
        let Some(states) = self.by_cluster.get_mut(&cluster) else {
            return;
        };
        for (key, state) in states {
            let check = self
                .checks
                .get(key)
                .expect("a cluster is matched just before it is reconciled");
            if state.spec != check.digest {
                state.spec = check.digest;
                state.deploying_since = manager.now();
                state.progress = Progress::Provisioning(None);
            }
            state.progress = state.next_progress(manager, agents, check);
            let has_unknown_source = check.sources().any(|source| {
                agents
                    .deployed(cluster, &source)
                    .is_some_and(|deployed| deployed.has_reported_unknown())
            });
            if state.progress == Progress::Provisioned && !has_unknown_source {
                let evaluate = |liveness| Condition::evaluate(summaries, agents, cluster, liveness);
                let conditions = check.liveness.iter().map(evaluate).collect();
                state.notify(manager, cache, check, conditions);
            }
            let stall = state.stall(manager.runtime, check);
            manager.set_stall(cluster, key, stall);
        }
    }

    pub fn status(&self, runtime: &Runtime, key: &ObjectKey) -> Value {
        let states = self
            .by_cluster
            .values()
            .filter_map(|states| states.get(key));
        let clusters = states.clone().map(|state| state.cluster);
        without_empty(json!({
            "matchingClusters": runtime.clusters.object_references(clusters),
            "clusterCondition": states.map(|state| state.status(runtime)).collect::<Value>(),
        }))
    }
}

impl CheckState {
    fn new(cluster: ClusterId, check: &ClusterHealthCheck, now: Time) -> Self {
        Self {
            cluster,
            spec: check.digest,
            deploying_since: now,
            progress: Progress::Provisioning(None),
            conditions: None,
            evaluated_at: now,
            deliveries: BTreeMap::new(),
            has_reported_unknown: false,
        }
    }

    fn next_progress(
        &mut self,
        manager: &mut Manager<'_>,
        agents: &Agents,
        check: &ClusterHealthCheck,
    ) -> Progress {
        let now = manager.now();
        if is_paused_or_not_ready(&manager.runtime.clusters[self.cluster], &check.manifest) {
            self.deploying_since = now;
            return Progress::Provisioning(Some(PAUSED_OR_NOT_READY.into()));
        }
        let has_invalid_ref = |liveness: &&Liveness| {
            liveness.kind == LivenessKind::HealthCheck
                && liveness.liveness_source_ref.is_some()
                && liveness.source().is_none()
        };
        if let Some(liveness) = check.liveness.iter().find(has_invalid_ref) {
            let message = format!(
                "the livenessSourceRef of {} is not a HealthCheck of lib.projectsveltos.io",
                liveness.name
            );
            return Progress::Failed(message.into());
        }
        let mut has_all_reports = true;
        for source in check.sources() {
            let Some(deployed) = agents.deployed(self.cluster, &source) else {
                self.report_absent(manager, &source);
                return Progress::Failed(format!("{source} does not exist").into());
            };
            if !deployed.is_installed()
                && let Some(failure) = deployed.failure()
            {
                return Progress::Failed(failure.clone());
            }
            has_all_reports &= deployed.collected().is_some();
        }
        let waited = now - self.deploying_since;
        if self.progress == Progress::Provisioned || (has_all_reports && waited >= DEPLOYMENT_TIME)
        {
            return Progress::Provisioned;
        }
        if self.progress.message().is_some() {
            self.deploying_since = now;
        } else if waited >= RETRY {
            return Progress::Provisioned;
        }
        manager.schedule(
            ControllerTimer::ReconcileCluster(self.cluster),
            self.deploying_since + RETRY,
        );
        Progress::Provisioning(None)
    }

    /// An object that a partial input lacks may well exist, so its absence is an unknown.
    fn report_absent(&mut self, manager: &mut Manager<'_>, key: &ObjectKey) {
        if manager.is_input_partial() && !self.has_reported_unknown {
            self.has_reported_unknown = true;
            let change = Change::Unknown {
                scope: UnknownScope::Health,
                unknown: Unknown::absent(key),
            };
            manager.runtime.emit(self.cluster, change);
        }
    }

    fn stall(&self, runtime: &Runtime, check: &ClusterHealthCheck) -> Option<Stall> {
        if self.has_reported_unknown {
            return None;
        }
        let undelivered = self.deliveries.iter().find_map(|(name, failure)| {
            let failure = failure.as_ref()?;
            Some(format!("notification {name} is not delivered: {failure}").into())
        });
        let message = self.progress.message().cloned().or(undelivered)?;
        let kind = if is_paused_or_not_ready(&runtime.clusters[self.cluster], &check.manifest) {
            StallKind::Paused
        } else {
            StallKind::Failed
        };
        Some(Stall::new(kind, message))
    }

    /// The cluster's entry in `status.clusterCondition`.
    fn status(&self, runtime: &Runtime) -> Value {
        let conditions = self
            .conditions
            .iter()
            .flatten()
            .map(|condition| condition.status(self.evaluated_at));
        let notifications = self.deliveries.iter().map(|(name, failure)| {
            let status = match failure {
                None => "Delivered",
                Some(_) => "FailedToDeliver",
            };
            json!({"name": name, "status": status, "failureMessage": failure})
        });
        json!({
            "clusterInfo": self.progress.cluster_info(&runtime.clusters[self.cluster]),
            "conditions": conditions.collect::<Value>(),
            "notificationSummaries": notifications.collect::<Value>(),
        })
    }
}
