//! Turns a report into the events that a trigger's templates are rendered for.

use std::collections::BTreeSet;

use fleet_twin_model::api::{EventTrigger, Labels, ReportedObject};
use serde_json::{Value, json};

use super::labels::label;

/// One event, or all those of a report.
pub(super) struct TriggerEvent {
    /// The labels of the objects that are generated for the event.
    pub labels: Labels,
    /// The fields that templates see beside `.Cluster`.
    pub data: [(&'static str, Value); 3],
    pub is_cloud_event: bool,
}

pub(super) fn trigger_events(
    trigger: &EventTrigger,
    common_labels: Labels,
    resources: &[&ReportedObject],
    cloud_events: &[Value],
) -> Vec<TriggerEvent> {
    if resources.is_empty() && cloud_events.is_empty() {
        return Vec::new();
    }
    if !trigger.spec.one_for_event {
        return vec![TriggerEvent::for_all(
            common_labels,
            resources,
            cloud_events,
        )];
    }
    let mut events = Vec::new();
    for resource in last_of_each_name(resources) {
        events.push(TriggerEvent::for_resource(common_labels.clone(), resource));
    }
    for event in cloud_events {
        events.push(TriggerEvent::for_cloud_event(common_labels.clone(), event));
    }
    events
}

/// Sveltos tells resources apart by namespace and name, not by kind.
fn last_of_each_name<'a>(resources: &[&'a ReportedObject]) -> Vec<&'a ReportedObject> {
    let mut seen = BTreeSet::new();
    let mut distinct = Vec::new();
    for resource in resources.iter().rev() {
        if seen.insert((&resource.reference.namespace, &resource.reference.name)) {
            distinct.push(*resource);
        }
    }
    distinct.reverse();
    distinct
}

impl TriggerEvent {
    fn for_all(labels: Labels, resources: &[&ReportedObject], cloud_events: &[Value]) -> Self {
        let references = resources.iter().map(|resource| object_reference(resource));
        let contents = resources
            .iter()
            .filter_map(|resource| resource.content.clone());
        let data = [
            ("MatchingResources", references.collect()),
            ("Resources", contents.collect()),
            ("CloudEvents", cloud_events.into()),
        ];
        Self {
            labels,
            data,
            is_cloud_event: false,
        }
    }

    fn for_resource(mut labels: Labels, resource: &ReportedObject) -> Self {
        let reference = &resource.reference;
        for (name, value) in [
            ("resourcenamespace", &reference.namespace),
            ("resourcename", &reference.name),
        ] {
            if !value.is_empty() {
                labels.insert(label(name), value.clone());
            }
        }
        Self::single(labels, resource, None)
    }

    fn for_cloud_event(mut labels: Labels, event: &Value) -> Self {
        for (name, attribute) in [("cesource", "source"), ("cesubject", "subject")] {
            let value = event[attribute].as_str().unwrap_or_default();
            labels.insert(label(name), value.replace('/', "-").into());
        }
        Self::single(labels, &ReportedObject::named(&Value::Null), Some(event))
    }

    fn single(labels: Labels, resource: &ReportedObject, cloud_event: Option<&Value>) -> Self {
        let or_empty = |value: Option<&Value>| value.cloned().unwrap_or_else(|| json!({}));
        let data = [
            ("MatchingResource", object_reference(resource)),
            ("Resource", or_empty(resource.content.as_ref())),
            ("CloudEvent", or_empty(cloud_event)),
        ];
        Self {
            labels,
            data,
            is_cloud_event: cloud_event.is_some(),
        }
    }
}

/// Go's `corev1.ObjectReference`, as a template sees it.
fn object_reference(resource: &ReportedObject) -> Value {
    let reference = &resource.reference;
    json!({
        "APIVersion": reference.api_version,
        "Kind": reference.kind,
        "Namespace": reference.namespace,
        "Name": reference.name,
        "UID": "",
        "ResourceVersion": "",
        "FieldPath": "",
    })
}
