//! One cluster of a run on a real Sveltos: its watch cache, and the policy for what the timeline gets of it.
//!
//! Nothing says in advance what Sveltos will deploy. So a kind is watched if the scenario mentions it or a
//! ClusterSummary lists it, and Sveltos's writes are inferred from the changes of the objects that it owns.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{
    ExportedSummary, Hidden, LiveObject, Manifest, OwnerMetadata, kinds, text,
};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, ObjectAction, Revision};
use fleet_twin_model::{Diagnostic, Digest};
use fleet_twin_run::live::Footprint;
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::own_writes::OwnWrites;
use crate::cluster::{Cluster, Kind, Presence, api_group};
use crate::helm_records::{self, Record, release_of};
use crate::sveltos::{is_cluster, remove_volatile_metadata};
use crate::watch_cache::{
    ObjectUpdate, Policy, Releases, Topic, UnreadableRecord, WatchCache, WatchEvent,
};

const ALWAYS_WATCHED: [&str; 7] = [
    "ConfigMap",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "Namespace",
    "Secret",
    "StatefulSet",
];
const WATCHED_ON_MANAGEMENT: [&str; 7] = [
    "Cluster",
    "ClusterConfiguration",
    "ClusterProfile",
    "ClusterReport",
    "ClusterSummary",
    "Profile",
    "SveltosCluster",
];
/// The timeline has pods and nodes in a form of their own. The rest never stand still, or can hold a Secret's data.
const NEVER_WATCHED: [&str; 7] = [
    "ConfigurationBundle",
    "Event",
    "EventReport",
    "HealthCheckReport",
    "Lease",
    "Node",
    "Pod",
];

pub(super) struct Observer {
    pub handle: ClusterRef,
    pub cluster: Cluster,
    pub cache: WatchCache,
    policy: LivePolicy,
}

struct LivePolicy {
    is_management: bool,
    footprint: Arc<Footprint>,
    /// The kinds that summaries say are deployed.
    deployed_kinds: BTreeSet<String>,
    own_writes: OwnWrites,
    /// The texts of Secrets, as they were known at the latest event.
    hidden: Hidden,
}

impl Observer {
    /// `served` is the result of the cluster's API discovery.
    pub fn new(
        handle: ClusterRef,
        cluster: Cluster,
        footprint: Arc<Footprint>,
        served: Vec<Kind>,
    ) -> Self {
        let policy = LivePolicy {
            is_management: handle.id == ClusterId::MANAGEMENT,
            footprint,
            deployed_kinds: BTreeSet::new(),
            own_writes: OwnWrites::default(),
            hidden: Hidden::default(),
        };
        let mut cache = WatchCache::default();
        if !policy.is_management {
            cache.watch(Topic::Releases);
            cache.watch(Topic::Workloads);
        }
        cache.set_served_kinds(served);
        cache.watch_wanted_kinds(&policy);
        Self {
            handle,
            cluster,
            cache,
            policy,
        }
    }

    /// Whether every watch is up to date, and has reported the run's own writes.
    pub fn is_current(&self) -> bool {
        self.cache.is_current() && self.policy.own_writes.are_all_seen()
    }

    pub fn handle_event(
        &mut self,
        event: WatchEvent,
        hidden: &Hidden,
    ) -> Result<Vec<Change>, Diagnostic> {
        self.policy.hidden = hidden.clone();
        if let WatchEvent::Object {
            object, presence, ..
        } = &event
        {
            self.policy.own_writes.observe(object, *presence);
        }
        self.cache
            .handle(event, &self.policy)
            .map_err(|UnreadableRecord(secret)| {
                let cluster = &self.handle.name;
                Diagnostic::new(format!("{cluster}: Helm's record {secret} cannot be read"))
            })
    }

    /// The run has written an object, which the API server has returned as `stored`.
    pub fn expect_write(&mut self, stored: &Value) {
        if self.policy.wants_kind(text(&stored["kind"])) && !helm_records::is_record(stored) {
            self.policy
                .own_writes
                .add_write(stored, self.cache.objects());
        }
    }

    /// The run has asked for the deletion of `stored`.
    pub fn expect_deletion(&mut self, stored: &Value) {
        self.policy
            .own_writes
            .add_deletion(stored, self.cache.objects());
    }

    pub fn watch_deployed_kinds(&mut self, summary: &Value) {
        let mut has_new_kind = false;
        // A summary lists them as `Kind.version.group`.
        for name in ExportedSummary::new(summary).deployed_kinds() {
            let kind = name.split('.').next().unwrap_or_default();
            has_new_kind |= self.policy.deployed_kinds.insert(kind.to_owned());
        }
        if has_new_kind {
            self.cache.watch_wanted_kinds(&self.policy);
        }
    }
}

impl LivePolicy {
    /// Whether the timeline needs an object even if Sveltos has not deployed it.
    fn needs(&self, update: &ObjectUpdate<'_>) -> bool {
        let key = update.key;
        if self.footprint.mentions(&key.name) || self.footprint.whole_kinds.contains(&key.kind) {
            return true;
        }
        if self.is_management {
            is_sveltos_object(update.object)
        } else {
            kinds::is_workload(&key.kind) || release_of(update.object).is_some()
        }
    }
}

impl Policy for LivePolicy {
    /// A watch starts late when a summary first lists its kind, which Sveltos has just deployed.
    const LATE_LIST_IS_NEW: bool = true;

    fn wants_kind(&self, kind: &str) -> bool {
        if NEVER_WATCHED.contains(&kind) {
            return false;
        }
        ALWAYS_WATCHED.contains(&kind)
            || (self.is_management && WATCHED_ON_MANAGEMENT.contains(&kind))
            || self.deployed_kinds.contains(kind)
            || self.footprint.mentions(kind)
    }

    fn show(&self, update: &ObjectUpdate<'_>, _: &Releases) -> Option<LiveObject> {
        let object = update.object;
        let owner = OwnerMetadata::take_from(&mut object["metadata"].clone());
        if owner.is_none() && update.shown_before().is_none() && !self.needs(update) {
            return None;
        }
        let mut body = object.clone();
        remove_volatile_metadata(&mut body);
        let origin = Origin::generated("the cluster");
        let manifest = Manifest::new(body, origin, self.hidden.clone()).ok()?;
        Some(LiveObject {
            owner: owner.map(Arc::new),
            release: release_of(object),
            generation: object["metadata"]["generation"].as_u64().unwrap_or(1) as u32,
            ..LiveObject::existing(manifest)
        })
    }

    fn is_by_hand(&self, update: &ObjectUpdate<'_>, _: &LiveObject) -> bool {
        self.own_writes.contains(update.object, update.presence)
    }

    fn inferred_write(
        &self,
        update: &ObjectUpdate<'_>,
        shown: &LiveObject,
    ) -> Option<ObjectAction> {
        if !update.is_new || shown.owner.is_none() {
            return None;
        }
        match (update.presence, update.before) {
            (Presence::Deleted, _) => Some(ObjectAction::Delete),
            (Presence::Present, None) => Some(ObjectAction::Create),
            (Presence::Present, Some(before)) => {
                let has_changed = content_digest(&before.stored) != content_digest(update.object);
                has_changed.then_some(ObjectAction::Update)
            }
        }
    }

    fn revision(&self, record: &Record) -> Revision {
        record.to_revision(self.hidden.clone())
    }
}

/// Whether an object of the management cluster is of one of Sveltos's kinds, or registers a cluster.
pub(super) fn is_sveltos_object(object: &Value) -> bool {
    is_cluster(object) || api_group(object).ends_with("projectsveltos.io")
}

/// A digest of what a manifest can say. The labels and annotations that Sveltos and controllers add are left out.
fn content_digest(object: &Value) -> Digest {
    let mut content = Vec::new();
    for (field, value) in object.as_object().into_iter().flatten() {
        if field != "metadata" && field != "status" {
            content.push((field, value));
        }
    }
    for map in ["labels", "annotations"] {
        for (key, value) in object["metadata"][map].as_object().into_iter().flatten() {
            if !key.starts_with("projectsveltos.io/") && !key.contains(".kubernetes.io/revision") {
                content.push((key, value));
            }
        }
    }
    Digest::of(&content)
}
