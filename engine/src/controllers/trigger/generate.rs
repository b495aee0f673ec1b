//! Reconciles one trigger on one cluster: writes the objects for its events, and deletes the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{EventTrigger, Manifest, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, ObjectAction, Unknown, UnknownKind};
use fleet_twin_model::{Duration, Name};

use super::events::{TriggerEvent, trigger_events};
use super::index::GeneratedIndex;
use super::instance::Instance;
use super::labels::{
    Identity, common_labels, identity, is_for_same_event, is_from_cloud_event, label,
};
use super::{Binding, Readers};
use crate::controllers::agent::{Agents, Evaluation};
use crate::controllers::names::label_error;
use crate::controllers::{ControllerTimer, Manager};
use crate::failure::Failure;
use crate::flapping::{FlapDetector, Link};
use crate::management::{ManagementCluster, Writer};
use crate::render::{RenderCache, Renderer};
use crate::server_fields::missing_field;

/// The most profiles that one trigger generates for one cluster.
const MAX_EVENTS: usize = 2000;
/// An empty report is believed at the third collection that sees it.
const EMPTY_REPORT_DELAY: Duration = Duration::seconds(20);

/// The names that generated objects have already, by kind and identity.
pub(super) type ExistingNames = BTreeMap<(Name, Identity), Name>;

/// Writes and deletes the generated objects of one source cluster.
pub(super) struct ProfileGenerator<'a, 'm> {
    pub manager: &'a mut Manager<'m>,
    pub management: &'a mut ManagementCluster,
    pub render_cache: &'a mut RenderCache,
    pub flapping: &'a mut FlapDetector,
    pub index: &'a mut GeneratedIndex,
    pub readers: &'a mut Readers,
    pub cluster: ClusterId,
}

impl ProfileGenerator<'_, '_> {
    /// Brings a stale binding up to date with its source's report, if there is one to go by.
    pub fn refresh(&mut self, agents: &Agents, binding: &mut Binding) {
        let existing = self.index.objects_of(self.cluster, &binding.trigger);
        if !binding.matches {
            binding.unwanted = existing.into_keys().collect();
            binding.is_stale = false;
            binding.failure = None;
            binding.empty_since = None;
            return;
        }
        // Without its EventSource a trigger does nothing, and what it has generated stays.
        let Some(source) = binding.source.clone() else {
            return;
        };
        let Some(deployed) = agents.deployed(self.cluster, &source) else {
            if self.manager.is_input_partial() {
                let failure = Failure::Unknown(Unknown::absent(&source));
                binding.record_failure(self.manager.runtime, self.cluster, failure);
            }
            return;
        };
        let Some(evaluation) = deployed.collected() else {
            return;
        };
        if evaluation.findings.objects().next().is_none() && binding.cloud_events.is_empty() {
            let now = self.manager.now();
            let believed_at = *binding.empty_since.get_or_insert(now) + EMPTY_REPORT_DELAY;
            let would_delete = existing.values().any(|labels| !is_from_cloud_event(labels));
            if would_delete && believed_at > now {
                self.manager
                    .schedule(ControllerTimer::ReconcileCluster(self.cluster), believed_at);
                return;
            }
        } else {
            binding.empty_since = None;
        }
        binding.is_stale = false;
        binding.failure = None;
        if let Err(failure) = self.generate(binding, &source, evaluation) {
            let failure = unsimulated_field(&failure, evaluation).unwrap_or(failure);
            binding.record_failure(self.manager.runtime, self.cluster, failure);
        }
    }

    /// A failure ends the round. The objects that were written before it stay, and nothing is removed.
    fn generate(
        &mut self,
        binding: &mut Binding,
        source: &ObjectKey,
        evaluation: &Evaluation,
    ) -> Result<(), Failure> {
        let trigger = binding.trigger.clone();
        let resources: Vec<_> = evaluation.findings.objects().collect();
        let labels = common_labels(
            &self.manager.runtime.clusters[self.cluster],
            &trigger,
            source,
        );
        let events = trigger_events(&trigger, labels, &resources, &binding.cloud_events);
        if events.len() > MAX_EVENTS {
            let cause =
                format!("it would generate more than {MAX_EVENTS} profiles for one cluster");
            return Err(Failure::unknown(
                UnknownKind::Limit,
                cause,
                "narrow its EventSource",
            ));
        }

        let existing = self.index.objects_of(self.cluster, &trigger);
        let names: ExistingNames = existing
            .iter()
            .map(|(key, labels)| ((key.kind.clone(), identity(labels)), key.name.clone()))
            .collect();
        let mut wanted = existing;
        wanted.retain(|key, labels| is_from_cloud_event(labels) && !binding.unwanted.contains(key));
        let mut is_postponed = false;
        for event in &events {
            let labels = Arc::new(event.labels.clone());
            let Some(objects) = self.instantiate(&trigger, event, &names, evaluation)? else {
                wanted.retain(|_, own| {
                    !(is_from_cloud_event(own) && is_for_same_event(own, &labels))
                });
                continue;
            };
            for object in objects {
                is_postponed |= !self.write(&trigger, &object)?;
                wanted.insert(object.key().clone(), labels.clone());
            }
        }

        let generated = self.index.objects_of(self.cluster, &trigger).into_keys();
        binding.unwanted = generated.filter(|key| !wanted.contains_key(key)).collect();
        binding.is_stale = is_postponed;
        if !is_postponed {
            binding.cloud_events.clear();
        }
        Ok(())
    }

    /// Renders the objects for an event. There are none for a CloudEvent that says to delete them.
    fn instantiate(
        &mut self,
        trigger: &EventTrigger,
        event: &TriggerEvent,
        names: &ExistingNames,
        evaluation: &Evaluation,
    ) -> Result<Option<Vec<Arc<Manifest>>>, Failure> {
        let runtime = &*self.manager.runtime;
        let renderer = Renderer::for_cluster(
            runtime,
            self.management.cache(),
            self.render_cache,
            self.cluster,
        );
        let mut instance = Instance::new(renderer, trigger, event, names, &evaluation.hidden);
        let objects = instance.objects(runtime.clusters.object_references([self.cluster]));
        for key in instance.into_reads() {
            let readers = self.readers.entry(key).or_default();
            readers.insert((self.cluster, trigger.key().clone()));
        }
        objects
    }

    /// Returns false if an earlier object of that name has yet to go.
    fn write(&mut self, trigger: &EventTrigger, object: &Arc<Manifest>) -> Result<bool, Failure> {
        let key = object.key();
        let mut labels = object.body()["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten();
        if let Some(error) = labels.find_map(|(name, value)| label_error(name, value.as_str()?)) {
            return Err(Failure::retriable(format!(
                "the generated {} is invalid: {error}",
                key.kind
            )));
        }
        let stored = self.management.get(key);
        if stored.is_some_and(|stored| stored.deleted.is_some()) {
            return Ok(false);
        }
        let owner = |object: &Manifest| {
            ["eventtriggername", "clusterNamespace", "clustername"]
                .map(|name| object.body()["metadata"]["labels"][&*label(name)].clone())
        };
        let has_other_owner =
            stored.is_some_and(|stored| owner(&stored.object.manifest) != owner(object));
        let write = self
            .management
            .prepare_apply(object)
            .map_err(Failure::retriable)?;
        if has_other_owner {
            self.manager.runtime.note(format!(
                "{} overwrites {key}, which is not its own for this cluster; put the cluster's name into the name format",
                trigger.key()
            ));
        }
        if let Some(action) = write.outcome().action() {
            self.management
                .commit(self.manager.runtime, write, Writer::Controller)
                .map_err(Failure::retriable)?;
            self.index
                .update(self.manager, self.management, key, Some(object));
            self.emit_generated(trigger, action, key);
        }
        Ok(true)
    }

    /// Deletes the unwanted profiles, and the content of each once it is gone: its teardown may need that.
    pub fn delete_unwanted(&mut self, binding: &mut Binding) {
        if binding.unwanted.is_empty() {
            return;
        }
        let existing = self.index.objects_of(self.cluster, &binding.trigger);
        binding
            .unwanted
            .retain(|key| existing.contains_key(key) && self.management.contains(key));
        let (mut profiles, mut content): (Vec<_>, Vec<_>) = binding
            .unwanted
            .iter()
            .partition(|key| key.kind == "ClusterProfile");
        content.retain(|key| {
            !profiles
                .iter()
                .any(|profile| is_for_same_event(&existing[*key], &existing[*profile]))
        });
        profiles.retain(|key| {
            self.management
                .get(key)
                .is_some_and(|stored| stored.deleted.is_none())
        });
        for key in profiles.into_iter().chain(content) {
            self.management
                .delete(self.manager.runtime, key, Writer::Controller);
            self.emit_generated(&binding.trigger, ObjectAction::Delete, key);
        }
    }

    fn emit_generated(
        &mut self,
        trigger: &EventTrigger,
        action: ObjectAction,
        key: &Arc<ObjectKey>,
    ) {
        let change = Change::Generated {
            trigger: trigger.key().name.clone(),
            action,
            key: key.clone(),
        };
        self.manager.runtime.emit(self.cluster, change);
        let decision = format!("{} {action}s a {}", trigger.key(), key.kind);
        self.flapping.add_link(
            self.manager.runtime,
            self.cluster,
            Link::Decision(decision.into()),
        );
    }
}

/// A template that fails for want of a field that is not simulated would not fail in a real cluster.
fn unsimulated_field(failure: &Failure, evaluation: &Evaluation) -> Option<Failure> {
    let mut contents = evaluation
        .findings
        .objects()
        .filter_map(|object| object.content.as_ref());
    let field = contents.find_map(|object| missing_field(failure.message(), object))?;
    Some(Failure::unknown(
        UnknownKind::ClusterState,
        format!("a template reads the field {field} of a resource, which is not simulated"),
        "give the resource that field with a `patch` step inside the clusters",
    ))
}
