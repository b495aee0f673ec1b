//! The ClusterHealthCheck controller: liveness checks for each matching cluster, and who hears of them.
//!
//! Mirrors healthcheck-manager's `controllers/{liveness,clusterhealthcheck_deployer}.go`.

mod notify;

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{
    ClusterHealthCheck, Feature, Findings, HealthStatus, Hidden, Liveness, LivenessKind, ObjectKey,
    without_empty,
};
use fleet_twin_model::event::{
    Change, ClusterId, FeatureStatus, Stall, StallKind, Unknown, UnknownScope,
};
use fleet_twin_model::status_message::CANNOT_PROCEED;
use fleet_twin_model::{Digest, Duration, Name, Time, World};
use serde_json::{Value, json};

use super::Wake;
use super::progress::Progress;
use crate::controllers::{Controllers, State};
use crate::runtime::Runtime;

/// When the controller looks at a deployment of its own again, unless something wakes it sooner.
const RETRY: Duration = Duration::seconds(20);
/// How long such a deployment takes.
const DEPLOYMENT: Duration = Duration::seconds(1);
/// Sveltos ends lines so that Markdown breaks them.
const BREAK: &str = "  \n";

#[derive(Default)]
pub(super) struct Health {
    /// As the controller last saw them.
    pub checks: BTreeMap<Arc<ObjectKey>, Arc<ClusterHealthCheck>>,
    entries: BTreeMap<ClusterId, BTreeMap<Arc<ObjectKey>, Entry>>,
}

/// One ClusterHealthCheck on one cluster.
struct Entry {
    /// The spec that is being deployed, and since when.
    spec: Digest,
    since: Time,
    progress: Progress,
    /// None until the first evaluation.
    conditions: Option<Vec<Condition>>,
    evaluated: Time,
    /// For each notification that was tried, why it was not delivered.
    deliveries: BTreeMap<Name, Option<Name>>,
    doubted: bool,
}

#[derive(Clone, PartialEq, Eq)]
struct Condition {
    name: Name,
    kind: LivenessKind,
    /// None while it passes.
    failure: Option<String>,
}

impl Condition {
    fn type_name(&self) -> String {
        format!("{:?}:{}", self.kind, self.name)
    }
}

impl Health {
    pub fn covers(&self, cluster: ClusterId) -> bool {
        self.entries.contains_key(&cluster)
    }

    /// Whether some check's notifications use this Secret.
    pub fn reads(&self, key: &ObjectKey) -> bool {
        let mut recipients = self.checks.values().flat_map(|check| &check.recipients);
        key.is_secret() && recipients.any(|recipient| recipient.secret().as_ref() == Some(key))
    }
}

impl State<'_> {
    /// Gives the cluster an entry for each check that matches it, and returns the HealthChecks that those need.
    pub(super) fn match_health_checks(&mut self, cluster: ClusterId) -> Vec<ObjectKey> {
        let mut before = self
            .controllers
            .health
            .entries
            .remove(&cluster)
            .unwrap_or_default();
        let (mut entries, mut sources) = (BTreeMap::new(), Vec::new());
        for (key, check) in &self.controllers.health.checks {
            if self.runtime.clusters[cluster].matches(&check.choice) {
                let (now, progress, deliveries) = (
                    self.runtime.now(),
                    Progress::Provisioning(None),
                    BTreeMap::new(),
                );
                let fresh = Entry {
                    spec: check.digest,
                    since: now,
                    progress,
                    conditions: None,
                    evaluated: now,
                    deliveries,
                    doubted: false,
                };
                entries.insert(key.clone(), before.remove(key).unwrap_or(fresh));
                sources.extend(check.sources());
            }
        }
        before
            .keys()
            .for_each(|key| self.set_stall(cluster, key, None));
        if !entries.is_empty() {
            self.controllers.health.entries.insert(cluster, entries);
        }
        sources
    }

    pub(super) fn check_health(&mut self, cluster: ClusterId) {
        let Some(mut entries) = self.controllers.health.entries.remove(&cluster) else {
            return;
        };
        for (key, entry) in &mut entries {
            let check = self.controllers.health.checks[key].clone();
            if std::mem::replace(&mut entry.spec, check.digest) != check.digest {
                (entry.since, entry.progress) = (self.runtime.now(), Progress::Provisioning(None));
            }
            entry.progress = self.health_progress(cluster, &check, entry);
            let is_known = check.sources().all(|key| {
                self.controllers
                    .agents
                    .watch(cluster, &key)
                    .is_none_or(|it| !it.doubted)
            });
            if entry.progress == Progress::Provisioned && is_known {
                let conditions = check
                    .liveness
                    .iter()
                    .map(|liveness| self.condition(cluster, liveness))
                    .collect();
                self.notify(cluster, &check, entry, conditions);
            }
            let undelivered = entry.deliveries.iter().find_map(|(name, failure)| {
                Some(
                    format!(
                        "notification {name} is not delivered: {}",
                        failure.as_ref()?
                    )
                    .into(),
                )
            });
            let is_held = self
                .controllers
                .holds_back(self.runtime, cluster, &check.manifest);
            let kind = if is_held {
                StallKind::Paused
            } else {
                StallKind::Failed
            };
            let message = entry.progress.message().cloned().or(undelivered);
            let stall = message.map(|message| Stall::new(kind, message));
            self.set_stall(cluster, key, stall.filter(|_| !entry.doubted));
        }
        self.controllers.health.entries.insert(cluster, entries);
    }

    fn health_progress(
        &mut self,
        cluster: ClusterId,
        check: &ClusterHealthCheck,
        entry: &mut Entry,
    ) -> Progress {
        if self
            .controllers
            .holds_back(self.runtime, cluster, &check.manifest)
        {
            entry.since = self.runtime.now();
            return Progress::Provisioning(Some(CANNOT_PROCEED.into()));
        }
        let is_astray = |it: &&Liveness| {
            it.kind == LivenessKind::HealthCheck
                && it.liveness_source_ref.is_some()
                && it.source().is_none()
        };
        if let Some(liveness) = check.liveness.iter().find(is_astray) {
            let message = format!(
                "the livenessSourceRef of {} is not a HealthCheck of lib.projectsveltos.io",
                liveness.name
            );
            return Progress::Failed(message.into());
        }
        let mut has_all_reports = true;
        for source in check.sources() {
            let Some(watch) = self.controllers.agents.watch(cluster, &source) else {
                self.doubt_absence(cluster, entry, &source);
                return Progress::Failed(format!("{source} does not exist").into());
            };
            if let Some(failure) = watch.failure.as_ref().filter(|_| !watch.installed) {
                return Progress::Failed(failure.clone());
            }
            has_all_reports &= watch.collected.is_some();
        }
        let waited = self.runtime.now() - entry.since;
        if entry.progress == Progress::Provisioned || (has_all_reports && waited >= DEPLOYMENT) {
            return Progress::Provisioned;
        }
        if entry.progress.message().is_some() {
            entry.since = self.runtime.now();
        } else if waited >= RETRY {
            return Progress::Provisioned;
        }
        self.controllers
            .wake_at(self.runtime, Wake::Attend(cluster), entry.since + RETRY);
        Progress::Provisioning(None)
    }

    /// An object that a partial input lacks may well exist.
    fn doubt_absence(&mut self, cluster: ClusterId, entry: &mut Entry, key: &ObjectKey) {
        if self.runtime.settings().world == World::Open
            && !std::mem::replace(&mut entry.doubted, true)
        {
            let unknown = Unknown::absent(key);
            self.runtime.emit(
                cluster,
                Change::Unknown {
                    scope: UnknownScope::Health,
                    unknown,
                },
            );
        }
    }

    /// Without a report, a HealthCheck fails with an empty message.
    fn condition(&self, cluster: ClusterId, liveness: &Liveness) -> Condition {
        let failure = match liveness.kind {
            LivenessKind::Addons => (!self.addons_are_provisioned(cluster)).then(String::new),
            LivenessKind::HealthCheck => {
                let watch = liveness
                    .source()
                    .and_then(|source| self.controllers.agents.watch(cluster, &source));
                match watch.and_then(|watch| watch.collected.as_deref()) {
                    Some(outcome) => unhealthy(&outcome.findings, &outcome.hidden),
                    None => Some(String::new()),
                }
            }
        };
        Condition {
            name: liveness.name.clone(),
            kind: liveness.kind,
            failure,
        }
    }

    /// A feature that has no status yet does not count.
    fn addons_are_provisioned(&self, cluster: ClusterId) -> bool {
        let live = self
            .addon
            .summaries
            .on_cluster(cluster)
            .iter()
            .map(|id| &self.addon.summaries[*id])
            .filter(|it| it.deleted.is_none());
        let mut features = live
            .flat_map(|summary| Feature::ALL.map(|feature| summary.status.feature(feature)))
            .flatten();
        features.all(|feature| feature.status == FeatureStatus::Provisioned)
    }
}

/// None if every entry is healthy.
fn unhealthy(findings: &Findings, hidden: &Hidden) -> Option<String> {
    let Findings::Health(entries) = findings else {
        return None;
    };
    let mut text = String::new();
    for entry in entries
        .iter()
        .filter(|entry| entry.status != HealthStatus::Healthy)
    {
        let object = &entry.object.reference;
        text += &format!(
            "{}: {}/{} status is {}{BREAK}",
            object.kind, object.namespace, object.name, entry.status
        );
        if !entry.message.is_empty() {
            text += &format!("Message: {}{BREAK}", hidden.mask_text(&entry.message));
        }
    }
    (!text.is_empty()).then_some(text)
}

impl Controllers {
    pub(super) fn health_status(&self, runtime: &Runtime, key: &ObjectKey) -> Value {
        let entries = self.health.entries.iter();
        let entries: Vec<_> = entries
            .filter_map(|(cluster, entries)| Some((*cluster, entries.get(key)?)))
            .collect();
        let of_cluster = |(cluster, entry): &(ClusterId, &Entry)| {
            let condition = |condition: &Condition| {
                json!({
                    "name": condition.name,
                    "type": condition.type_name(),
                    "status": if condition.failure.is_none() { "True" } else { "False" },
                    "severity": condition.failure.as_ref().map(|_| "Warning"),
                    "message": condition.failure,
                    "lastTransitionTime": entry.evaluated.timestamp(),
                })
            };
            let summary = |(name, failure): (&Name, &Option<Name>)| {
                let status = if failure.is_none() {
                    "Delivered"
                } else {
                    "FailedToDeliver"
                };
                json!({"name": name, "status": status, "failureMessage": failure})
            };
            json!({
                "clusterInfo": self.cluster_info(runtime, *cluster, &entry.progress),
                "conditions": entry.conditions.iter().flatten().map(condition).collect::<Value>(),
                "notificationSummaries": entry.deliveries.iter().map(summary).collect::<Value>(),
            })
        };
        without_empty(json!({
            "matchingClusters": runtime.clusters.object_references(entries.iter().map(|(cluster, _)| *cluster)),
            "clusterCondition": entries.iter().map(of_cluster).collect::<Value>(),
        }))
    }
}
