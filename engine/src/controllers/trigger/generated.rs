//! The objects that triggers have generated: their labels, the index by those, and their removal.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::TRIGGER_LABEL;
use fleet_twin_model::api::{ClusterType, EventTrigger, Labels, Manifest, ObjectKey, items};
use fleet_twin_model::event::{Change, ClusterId, ObjectAction};
use serde::Deserialize;
use serde_json::Value;

use super::Binding;
use crate::controllers::State;
use crate::flapping::Link;
use crate::management::Writer;

/// The labels that tell apart the objects of one trigger and cluster.
const IDENTIFYING: [&str; 7] = [
    "resourcenamespace",
    "resourcename",
    "cesource",
    "cesubject",
    "refnamespace",
    "refname",
    "fromgenerator",
];

pub(super) fn label(name: &str) -> Name {
    format!("eventtrigger.lib.projectsveltos.io/{name}").into()
}

/// What an object was generated for.
pub(super) type Identity = [Option<Name>; IDENTIFYING.len()];

pub(super) fn identity(labels: &Labels) -> Identity {
    IDENTIFYING.map(|name| labels.get(&label(name)).cloned())
}

/// What a CloudEvent has made stays until another one says to delete it.
pub(super) fn outlives_events(labels: &Labels) -> bool {
    labels.contains_key(&label("cesource"))
}

/// Whether an object with the labels `own` was made for the event that `other` was, or for every event.
pub(super) fn is_for_event(own: &Labels, other: &Labels) -> bool {
    identity(own)
        .iter()
        .zip(identity(other))
        .take(4)
        .all(|(own, other)| own.is_none() || *own == other)
}

#[derive(Default)]
pub(super) struct Generated {
    by_owner: BTreeMap<(ClusterId, Name), BTreeMap<Arc<ObjectKey>, Arc<Labels>>>,
    owners: BTreeMap<Arc<ObjectKey>, (ClusterId, Name)>,
}

impl Generated {
    pub fn of(
        &self,
        cluster: ClusterId,
        trigger: &EventTrigger,
    ) -> BTreeMap<Arc<ObjectKey>, Arc<Labels>> {
        self.by_owner
            .get(&(cluster, trigger.key().name.clone()))
            .cloned()
            .unwrap_or_default()
    }
}

impl State<'_> {
    /// Keeps the index in step with an object of the management cluster, or with its absence.
    pub(in crate::controllers) fn index_generated(
        &mut self,
        key: &Arc<ObjectKey>,
        object: Option<&Manifest>,
    ) {
        let generated = &mut self.controllers.triggers.generated;
        let before = generated.owners.remove(key);
        if let Some(owner) = before
            .as_ref()
            .and_then(|owner| generated.by_owner.get_mut(owner))
        {
            owner.remove(key);
        }
        let labels = object.map_or(&Value::Null, |object| &object.body()["metadata"]["labels"]);
        let Some(trigger) = labels[TRIGGER_LABEL].as_str() else {
            return before
                .into_iter()
                .for_each(|(cluster, _)| self.controllers.attend(self.runtime, cluster));
        };
        let text = |name| labels[&*label(name)].as_str().unwrap_or_default();
        let cluster_type = if text("clustertype") == "Capi" {
            ClusterType::Capi
        } else {
            ClusterType::Sveltos
        };
        let owner = (
            self.management.cluster_id(
                self.runtime,
                &cluster_type.key(text("clusterNamespace"), text("clustername")),
            ),
            trigger.into(),
        );
        let generated = &mut self.controllers.triggers.generated;
        generated.owners.insert(key.clone(), owner.clone());
        generated.by_owner.entry(owner).or_default().insert(
            key.clone(),
            Arc::new(Labels::deserialize(labels).unwrap_or_default()),
        );
    }

    /// Deletes the unwanted profiles, and the content of each once it is gone: its teardown may need that.
    pub(super) fn sweep(&mut self, cluster: ClusterId, binding: &mut Binding) {
        if binding.unwanted.is_empty() {
            return;
        }
        let existing = self
            .controllers
            .triggers
            .generated
            .of(cluster, &binding.trigger);
        binding
            .unwanted
            .retain(|key| existing.contains_key(key) && self.management.contains(key));
        let (profiles, content): (Vec<_>, Vec<_>) = binding
            .unwanted
            .iter()
            .partition(|key| key.kind == "ClusterProfile");
        let is_needed = |key: &&Arc<ObjectKey>| {
            profiles
                .iter()
                .any(|profile| is_for_event(&existing[*key], &existing[*profile]))
        };
        let is_live = |key: &&Arc<ObjectKey>| {
            self.management
                .get(key)
                .is_some_and(|stored| stored.deleted.is_none())
        };
        let going: Vec<_> = profiles
            .iter()
            .copied()
            .filter(is_live)
            .chain(content.into_iter().filter(|key| !is_needed(key)))
            .cloned()
            .collect();
        for key in &going {
            self.management
                .delete(self.runtime, key, Writer::Controller);
            self.announce_generated(cluster, &binding.trigger, ObjectAction::Delete, key);
        }
    }

    /// Sveltos writes no owner reference to a trigger. Where an input has one, Kubernetes's garbage collector follows it.
    pub(in crate::controllers) fn collect_dependents(&mut self, trigger: &ObjectKey) {
        let is_dependent = |object: &Manifest| {
            let mut owners = items(&object.body()["metadata"]["ownerReferences"]).peekable();
            owners.peek().is_some()
                && owners.all(|it| it["kind"] == *trigger.kind && it["name"] == *trigger.name)
        };
        let dependents = self
            .management
            .iter()
            .filter(|stored| is_dependent(&stored.object.manifest));
        for key in dependents
            .map(|stored| stored.object.manifest.key().clone())
            .collect::<Vec<_>>()
        {
            self.management
                .delete(self.runtime, &key, Writer::Controller);
            self.runtime.record_action(
                ClusterId::MANAGEMENT,
                trigger,
                format!("takes {key} with it"),
            );
        }
    }

    pub(super) fn announce_generated(
        &mut self,
        cluster: ClusterId,
        trigger: &EventTrigger,
        action: ObjectAction,
        key: &Arc<ObjectKey>,
    ) {
        self.runtime.emit(
            cluster,
            Change::Generated {
                trigger: trigger.key().name.clone(),
                action,
                key: key.clone(),
            },
        );
        self.flapping.add_link(
            self.runtime,
            cluster,
            Link::Decision(format!("{} {action}s a {}", trigger.key(), key.kind).into()),
        );
    }
}
