//! One round of a trigger on one cluster: an instance for each event or for all, written to the store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::{TENANT_NAME, TENANT_NAMESPACE};
use fleet_twin_model::api::{EventTrigger, Labels, Manifest, Matched, ObjectKey};
use fleet_twin_model::event::{ClusterId, UnknownKind};
use serde_json::{Value, json};

use super::Binding;
use super::generated::{Identity, identity, is_for_event, label, outlives_events};
use super::instance::{Instance, TriggerEvent};
use crate::controllers::State;
use crate::controllers::agent::Outcome;
use crate::controllers::names::label_refusal;
use crate::failure::Failure;
use crate::management::Writer;
use crate::render::Renderer;

/// The most profiles that one trigger generates for one cluster.
const MAX_EVENTS: usize = 2000;

/// The names that generated objects have already, by kind and by what they were made for.
pub(super) type Names = BTreeMap<(Name, Identity), Name>;

impl State<'_> {
    /// A failure ends the round. What was written before it stays, and nothing is removed.
    pub(super) fn generate(
        &mut self,
        cluster: ClusterId,
        binding: &mut Binding,
        source: &ObjectKey,
        outcome: &Outcome,
    ) -> Result<(), Failure> {
        let trigger = binding.trigger.clone();
        let existing = self.controllers.triggers.generated.of(cluster, &trigger);
        let names: Names = existing
            .iter()
            .map(|(key, labels)| ((key.kind.clone(), identity(labels)), key.name.clone()))
            .collect();
        let matched: Vec<_> = outcome.findings.objects().collect();
        let occasions = occasions(
            &trigger,
            self.common_labels(cluster, &trigger, source),
            &matched,
            &binding.cloud_events,
        );
        if occasions.len() > MAX_EVENTS {
            let cause =
                format!("it would generate more than {MAX_EVENTS} profiles for one cluster");
            return Err(Failure::unknown(
                UnknownKind::Limit,
                cause,
                "narrow its EventSource",
            ));
        }
        let is_kept = |key: &Arc<ObjectKey>, labels: &Labels| {
            outlives_events(labels) && !binding.unwanted.contains(key)
        };
        let kept = existing.iter().filter(|(key, labels)| is_kept(key, labels));
        let mut wanted: BTreeMap<_, _> = kept
            .map(|(key, labels)| (key.clone(), labels.clone()))
            .collect();
        let mut postponed = false;
        for occasion in &occasions {
            let labels = Arc::new(occasion.labels.clone());
            let Some(objects) = self.instantiate(cluster, &trigger, occasion, (&names, outcome))?
            else {
                wanted.retain(|_, own| !(outlives_events(own) && is_for_event(own, &labels)));
                continue;
            };
            for object in objects {
                postponed |= !self.write_generated(cluster, &trigger, &object)?;
                wanted.insert(object.key().clone(), labels.clone());
            }
        }
        let all = self.controllers.triggers.generated.of(cluster, &trigger);
        binding.unwanted = all
            .into_keys()
            .filter(|key| !wanted.contains_key(key))
            .collect();
        binding.stale = postponed;
        if !postponed {
            binding.cloud_events.clear();
        }
        Ok(())
    }

    fn instantiate(
        &mut self,
        cluster: ClusterId,
        trigger: &EventTrigger,
        occasion: &TriggerEvent,
        (names, outcome): (&Names, &Outcome),
    ) -> Result<Option<Vec<Arc<Manifest>>>, Failure> {
        let destination = self.runtime.clusters.object_references([cluster]);
        let mut instance = Instance::new(
            Renderer::for_cluster(
                self.runtime,
                self.management.cache(),
                self.render_cache,
                cluster,
            ),
            trigger,
            occasion,
            names,
            &outcome.hidden,
        );
        let objects = instance.objects(destination);
        for read in instance.into_reads() {
            self.controllers
                .triggers
                .readers
                .entry(read)
                .or_default()
                .insert((cluster, trigger.key().clone()));
        }
        objects
    }

    /// False if an earlier object of that name has yet to go.
    fn write_generated(
        &mut self,
        cluster: ClusterId,
        trigger: &EventTrigger,
        object: &Arc<Manifest>,
    ) -> Result<bool, Failure> {
        let mut labels = object.body()["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten();
        if let Some(refusal) = labels.find_map(|(key, value)| label_refusal(key, value.as_str()?)) {
            return Err(Failure::retriable(format!(
                "the generated {} is invalid: {refusal}",
                object.key().kind
            )));
        }
        let stored = self.management.get(object.key());
        if stored.is_some_and(|stored| stored.deleted.is_some()) {
            return Ok(false);
        }
        let owner = |object: &Manifest| {
            ["eventtriggername", "clusterNamespace", "clustername"]
                .map(|name| object.body()["metadata"]["labels"][&*label(name)].clone())
        };
        let is_taken = stored.is_some_and(|stored| owner(&stored.object.manifest) != owner(object));
        let write = self
            .management
            .prepare_apply(object)
            .map_err(Failure::retriable)?;
        if is_taken {
            self.runtime.note(format!(
                "{} overwrites {}, which is not its own for this cluster; put the cluster's name into the name format",
                trigger.key(),
                object.key()
            ));
        }
        if let Some(action) = write.outcome().action() {
            self.management
                .commit(self.runtime, write, Writer::Controller)
                .map_err(Failure::retriable)?;
            self.index_generated(object.key(), Some(object));
            self.announce_generated(cluster, trigger, action, object.key());
        }
        Ok(true)
    }

    fn common_labels(
        &self,
        cluster: ClusterId,
        trigger: &EventTrigger,
        source: &ObjectKey,
    ) -> Labels {
        let slot = &self.runtime.clusters[cluster];
        let own = [
            ("eventtriggername", trigger.key().name.clone()),
            ("clusterNamespace", slot.key.namespace.clone()),
            ("clustername", slot.key.name.clone()),
            ("clustertype", format!("{:?}", slot.cluster_type()).into()),
            ("eventreportname", source.name.clone()),
            ("eventsourcename", source.name.clone()),
        ];
        let tenant = [TENANT_NAME, TENANT_NAMESPACE];
        let inherited = |name: &str| {
            Some((
                name.into(),
                trigger.manifest.body()["metadata"]["labels"][name]
                    .as_str()?
                    .into(),
            ))
        };
        own.into_iter()
            .map(|(name, value)| (label(name), value))
            .chain(tenant.into_iter().filter_map(inherited))
            .collect()
    }
}

/// What the trigger's templates are rendered for. Resources are told apart by namespace and name, not by kind.
fn occasions(
    trigger: &EventTrigger,
    common: Labels,
    matched: &[&Matched],
    cloud_events: &[Value],
) -> Vec<TriggerEvent> {
    let reference = |object: &Matched| {
        let it = &object.reference;
        json!({"APIVersion": it.api_version, "Kind": it.kind, "Namespace": it.namespace, "Name": it.name, "UID": "", "ResourceVersion": "", "FieldPath": ""})
    };
    if !trigger.spec.one_for_event {
        let data = [
            (
                "MatchingResources",
                matched.iter().map(|object| reference(object)).collect(),
            ),
            (
                "Resources",
                matched
                    .iter()
                    .filter_map(|object| object.content.clone())
                    .collect(),
            ),
            ("CloudEvents", cloud_events.into()),
        ];
        let is_empty = matched.is_empty() && cloud_events.is_empty();
        return if is_empty {
            Vec::new()
        } else {
            vec![TriggerEvent {
                labels: common,
                data,
                is_cloud_event: false,
            }]
        };
    }
    let one = |own: Vec<(&str, Name)>, object: &Matched, event: Option<&Value>| TriggerEvent {
        labels: common
            .clone()
            .into_iter()
            .chain(own.into_iter().map(|(name, value)| (label(name), value)))
            .collect(),
        data: [
            ("MatchingResource", reference(object)),
            (
                "Resource",
                object.content.clone().unwrap_or_else(|| json!({})),
            ),
            ("CloudEvent", event.cloned().unwrap_or_else(|| json!({}))),
        ],
        is_cloud_event: event.is_some(),
    };
    let mut seen = BTreeSet::new();
    let mut last: Vec<_> = matched
        .iter()
        .rev()
        .filter(|it| seen.insert((&it.reference.namespace, &it.reference.name)))
        .collect();
    last.reverse();
    let of_resources = last.into_iter().map(|object| {
        let own = [
            ("resourcenamespace", &object.reference.namespace),
            ("resourcename", &object.reference.name),
        ];
        one(
            own.into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| (name, value.clone()))
                .collect(),
            object,
            None,
        )
    });
    let of_events = cloud_events.iter().map(|event| {
        let attribute = |name: &str| {
            event[name]
                .as_str()
                .unwrap_or_default()
                .replace('/', "-")
                .into()
        };
        let own = vec![
            ("cesource", attribute("source")),
            ("cesubject", attribute("subject")),
        ];
        one(own, &Matched::named(&Value::Null), Some(event))
    });
    of_resources.chain(of_events).collect()
}
