//! The EventTrigger controller: it generates profiles from the events in a cluster, and removes them again.
//!
//! A generated object has no owner reference. It is found again by its labels, so the profiles in
//! an export are adopted too.
//!
//! Mirrors event-manager's `controllers/{eventtrigger_deployer,eventreport_collection}.go`.

mod events;
mod generate;
mod index;
mod instance;
mod labels;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{
    Automation, EventTrigger, Manifest, ObjectKey, Resource, SourceKind, items, kinds,
    without_empty,
};
use fleet_twin_model::event::{Change, ClusterId, Stall, StallKind, Unknown, UnknownScope};
use fleet_twin_model::status_message::PAUSED_OR_NOT_READY;
use fleet_twin_model::{Name, Time};
use serde_json::{Value, json};

use self::generate::ProfileGenerator;
use self::index::GeneratedIndex;
use super::Manager;
use super::agent::{Agents, CollectedReport};
use super::progress::{Progress, is_paused_or_not_ready};
use crate::addon::SetController;
use crate::failure::Failure;
use crate::flapping::FlapDetector;
use crate::management::{InformerCache, ManagementCluster, StoredObject, Writer};
use crate::render::{RenderCache, Renderer};
use crate::runtime::{ClusterEntry, Runtime};

/// For each stored object, the clusters and triggers whose templates have read it.
type Readers = BTreeMap<ObjectKey, BTreeSet<(ClusterId, Arc<ObjectKey>)>>;

/// The EventTriggers, and the state of each on its source clusters.
///
/// Invariant: a binding lasts for as long as its trigger matches the cluster, and after that until
/// every object that it has generated is gone.
#[derive(Default)]
pub(super) struct Triggers {
    /// The triggers as of the last watch event.
    triggers: BTreeMap<Arc<ObjectKey>, Arc<EventTrigger>>,
    bindings: BTreeMap<ClusterId, BTreeMap<Arc<ObjectKey>, Binding>>,
    generated: GeneratedIndex,
    readers: Readers,
}

/// One trigger on one source cluster.
struct Binding {
    trigger: Arc<EventTrigger>,
    /// The EventSource, unless its name does not render.
    source: Option<ObjectKey>,
    /// Whether the trigger still exists and matches the cluster.
    matches: bool,
    /// Whether the profiles must be generated anew.
    is_stale: bool,
    /// The CloudEvents that have yet to be acted on.
    cloud_events: Vec<Value>,
    /// Since when the source's report has been empty.
    empty_since: Option<Time>,
    /// The generated objects that are to be deleted.
    unwanted: BTreeSet<Arc<ObjectKey>>,
    failure: Option<Name>,
    has_reported_unknown: bool,
}

impl Triggers {
    /// Returns whether a trigger was written or deleted, which concerns every cluster.
    pub fn on_watch_event(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        key: &Arc<ObjectKey>,
        stored: Option<&StoredObject>,
    ) -> bool {
        let manifest = stored.map(|stored| &*stored.object.manifest);
        self.generated.update(manager, management, key, manifest);
        self.invalidate_readers(manager, key);
        match stored.map(|stored| &stored.resource) {
            Some(Resource::Automation(Automation::Trigger(trigger))) => {
                self.triggers.insert(key.clone(), trigger.clone());
                true
            }
            Some(_) => false,
            None => {
                let was_trigger = self.triggers.remove(key).is_some();
                if was_trigger {
                    delete_dependents(manager.runtime, management, key);
                }
                was_trigger
            }
        }
    }

    fn invalidate_readers(&mut self, manager: &mut Manager<'_>, key: &ObjectKey) {
        for (cluster, trigger) in self.readers.remove(key).unwrap_or_default() {
            if let Some(bindings) = self.bindings.get_mut(&cluster)
                && let Some(binding) = bindings.get_mut(&trigger)
            {
                binding.is_stale = true;
                manager.enqueue_cluster(cluster);
            }
        }
    }

    pub fn on_report_collected(&mut self, cluster: ClusterId, report: &CollectedReport) {
        for binding in self.bindings_mut(cluster) {
            if binding.reads(&report.source) {
                binding.is_stale = true;
                binding.cloud_events.extend_from_slice(&report.cloud_events);
            }
        }
    }

    /// A change of a cluster's object makes no trigger render again, unless the trigger has failed.
    pub fn retry_failures(&mut self, cluster: ClusterId) {
        for binding in self.bindings_mut(cluster) {
            binding.is_stale |= binding.failure.is_some();
        }
    }

    /// Binds the triggers that match the cluster, and returns the EventSources that those need.
    pub fn match_cluster(
        &mut self,
        runtime: &mut Runtime,
        cache: &InformerCache,
        render_cache: &mut RenderCache,
        sets: &SetController,
        cluster: ClusterId,
    ) -> Vec<ObjectKey> {
        let entry = &runtime.clusters[cluster];
        let triggers = self.triggers.values();
        let matching: Vec<_> = triggers
            .filter(|trigger| selects_cluster(trigger, sets, entry))
            .collect();
        let mut bindings = self.bindings.remove(&cluster).unwrap_or_default();
        // A cluster that is not ready matches nothing, but nothing can be taken out of it either.
        if entry.is_ready() || entry.is_gone() {
            for (key, binding) in &mut bindings {
                let matches = matching.iter().any(|trigger| trigger.key() == key);
                binding.is_stale |= binding.matches != matches;
                binding.matches = matches;
            }
        }
        for trigger in matching {
            let binding = bindings
                .entry(trigger.key().clone())
                .or_insert_with(|| Binding::new(trigger.clone()));
            binding.is_stale |= !Arc::ptr_eq(&binding.trigger, trigger);
            binding.trigger = trigger.clone();

            let origin = || trigger.manifest.origin().key("spec").key("eventSourceName");
            let name = Renderer::for_cluster(runtime, cache, render_cache, cluster)
                .render_name(&trigger.spec.event_source_name, origin);
            let source = match name {
                Ok(name) => Some(SourceKind::Events.key(&name)),
                Err(failure) => {
                    binding.record_failure(runtime, cluster, failure);
                    None
                }
            };
            binding.is_stale |= source != binding.source;
            binding.source = source;
        }
        let sources = bindings
            .values()
            .filter(|binding| binding.matches)
            .filter_map(|binding| binding.source.clone())
            .collect();
        if !bindings.is_empty() {
            self.bindings.insert(cluster, bindings);
        }
        sources
    }

    pub fn reconcile(
        &mut self,
        manager: &mut Manager<'_>,
        management: &mut ManagementCluster,
        render_cache: &mut RenderCache,
        flapping: &mut FlapDetector,
        agents: &Agents,
        cluster: ClusterId,
    ) {
        let Some(bindings) = self.bindings.get_mut(&cluster) else {
            return;
        };
        for (key, binding) in bindings.iter_mut() {
            let is_held = is_paused_or_not_ready(
                &manager.runtime.clusters[cluster],
                &binding.trigger.manifest,
            );
            if !is_held {
                let mut generator = ProfileGenerator {
                    manager,
                    management,
                    render_cache,
                    flapping,
                    index: &mut self.generated,
                    readers: &mut self.readers,
                    cluster,
                };
                if binding.is_stale {
                    generator.refresh(agents, binding);
                }
                generator.delete_unwanted(binding);
            }
            let stall = match &binding.failure {
                Some(message) => Some(Stall::new(StallKind::Failed, message.clone())),
                None if is_held && binding.is_stale => {
                    Some(Stall::new(StallKind::Paused, PAUSED_OR_NOT_READY))
                }
                None => None,
            };
            manager.set_stall(cluster, key, stall);
        }
        bindings.retain(|_, binding| {
            binding.matches || binding.is_stale || !binding.unwanted.is_empty()
        });
        if bindings.is_empty() {
            self.bindings.remove(&cluster);
        }
    }

    /// Whether the source's events in this cluster may make a trigger deploy to other clusters.
    pub fn affects_other_clusters(&self, cluster: ClusterId, source: &ObjectKey) -> bool {
        self.bindings(cluster)
            .any(|binding| binding.reads(source) && binding.trigger.deploys_to_other_clusters())
    }

    /// The part of an EventReport's status that this controller writes.
    pub fn report_status(&self, cluster: ClusterId, source: &ObjectKey) -> Value {
        let failure = self
            .bindings(cluster)
            .filter(|binding| binding.reads(source))
            .find_map(|binding| binding.failure.as_ref());
        json!({"failureMessage": failure})
    }

    pub fn status(
        &self,
        runtime: &Runtime,
        sets: &SetController,
        agents: &Agents,
        trigger: &EventTrigger,
    ) -> Value {
        let mut matching = Vec::new();
        let mut cluster_info = Vec::new();
        for (cluster, bindings) in &self.bindings {
            let Some(binding) = bindings.get(trigger.key()) else {
                continue;
            };
            let entry = &runtime.clusters[*cluster];
            if selects_cluster(trigger, sets, entry) {
                matching.push(*cluster);
            }
            let progress = if is_paused_or_not_ready(entry, &trigger.manifest) {
                Progress::Provisioning(Some(PAUSED_OR_NOT_READY.into()))
            } else {
                binding.progress(agents, *cluster)
            };
            cluster_info.push(progress.cluster_info(entry));
        }
        without_empty(json!({
            "matchingClusters": runtime.clusters.object_references(matching),
            "clusterInfo": cluster_info,
        }))
    }

    fn bindings(&self, cluster: ClusterId) -> impl Iterator<Item = &Binding> {
        self.bindings
            .get(&cluster)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    fn bindings_mut(&mut self, cluster: ClusterId) -> impl Iterator<Item = &mut Binding> {
        self.bindings
            .get_mut(&cluster)
            .into_iter()
            .flat_map(BTreeMap::values_mut)
    }
}

impl Binding {
    fn new(trigger: Arc<EventTrigger>) -> Self {
        Self {
            trigger,
            source: None,
            matches: true,
            is_stale: true,
            cloud_events: Vec::new(),
            empty_since: None,
            unwanted: BTreeSet::new(),
            failure: None,
            has_reported_unknown: false,
        }
    }

    fn reads(&self, source: &ObjectKey) -> bool {
        self.source.as_ref() == Some(source)
    }

    fn progress(&self, agents: &Agents, cluster: ClusterId) -> Progress {
        if !self.matches {
            return Progress::Removing;
        }
        let deployed = self
            .source
            .as_ref()
            .and_then(|source| agents.deployed(cluster, source));
        match deployed {
            Some(deployed) if !deployed.is_installed() => match deployed.failure() {
                Some(failure) => Progress::Failed(failure.clone()),
                None => Progress::Provisioning(None),
            },
            _ => Progress::Provisioned,
        }
    }

    fn record_failure(&mut self, runtime: &mut Runtime, cluster: ClusterId, failure: Failure) {
        let Failure::Unknown(Unknown {
            kind, cause, help, ..
        }) = failure
        else {
            self.failure = Some(failure.message().into());
            return;
        };
        if !self.has_reported_unknown {
            self.has_reported_unknown = true;
            let scope = if self.trigger.deploys_to_other_clusters() {
                UnknownScope::Fleet
            } else {
                UnknownScope::Cluster
            };
            let unknown = Unknown::new(kind, format!("{}: {cause}", self.trigger.key()), help);
            runtime.emit(cluster, Change::Unknown { scope, unknown });
        }
    }
}

/// Whether the trigger takes its events from this cluster, by its selector or through a ClusterSet.
fn selects_cluster(trigger: &EventTrigger, sets: &SetController, cluster: &ClusterEntry) -> bool {
    let is_in_set = |name: &Name| {
        let set = ObjectKey::new(kinds::LIB_GROUP, "ClusterSet", "", name);
        sets.selects(&set, cluster.id())
    };
    cluster.matches(&trigger.choice)
        || (cluster.cached.is_some() && trigger.spec.cluster_set_refs.iter().any(is_in_set))
}

/// Sveltos writes no owner reference to a trigger. Where an input has one, Kubernetes's garbage collector follows it.
fn delete_dependents(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    trigger: &ObjectKey,
) {
    let has_no_other_owner = |object: &Manifest| {
        let mut owners = items(&object.body()["metadata"]["ownerReferences"]).peekable();
        owners.peek().is_some()
            && owners.all(|owner| owner["kind"] == *trigger.kind && owner["name"] == *trigger.name)
    };
    let dependents: Vec<_> = management
        .iter()
        .filter(|stored| has_no_other_owner(&stored.object.manifest))
        .map(|stored| stored.object.manifest.key().clone())
        .collect();
    for key in dependents {
        management.delete(runtime, &key, Writer::Controller);
        runtime.record_action(
            ClusterId::MANAGEMENT,
            trigger,
            format!("takes {key} with it"),
        );
    }
}
