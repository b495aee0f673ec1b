//! An object as an API server stores it, in the engine's terms, and back.

use std::sync::{Arc, LazyLock};

use fleet_twin_model::api::keys::LAST_APPLIED;
use fleet_twin_model::api::{
    Hidden, LiveObject, Manifest, ObjectKey, OwnerMetadata, Secrets, kinds,
};
use fleet_twin_yaml::{Document, Origin, Source};
use serde_json::{Map, Value};

use crate::cluster::{Kind, metadata};
use crate::records::{MANAGED_BY, release_of};

static ORIGIN: LazyLock<Origin> =
    LazyLock::new(|| Origin::generated("an object in a real cluster"));

/// What changes, or differs between clusters, without the content doing so.
const BOOKKEEPING: [&str; 5] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];
const BOOKKEEPING_ANNOTATIONS: [&str; 5] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    LAST_APPLIED,
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
];

pub(super) fn key_in(kind: &Kind, namespace: &str, name: &str) -> ObjectKey {
    ObjectKey::new(
        kind.group(),
        &kind.kind,
        if kind.namespaced { namespace } else { "" },
        name,
    )
}

pub(super) fn key_of(kind: &Kind, object: &Value) -> ObjectKey {
    key_in(
        kind,
        metadata(object, "namespace"),
        metadata(object, "name"),
    )
}

/// Sveltos's and Helm's marks become fields. A workload's status is left out: the timeline has its pods.
pub(super) fn read(object: &Value, hidden: Hidden) -> Option<LiveObject> {
    let (mut body, release) = (object.clone(), release_of(object));
    if kinds::is_workload(object["kind"].as_str()?) {
        body.as_object_mut()?.remove("status");
    }
    let stamp = OwnerMetadata::take_from(body.get_mut("metadata")?).map(Arc::new);
    let marks = body["metadata"].as_object_mut()?;
    marks.retain(|field, value| {
        let Some(entries) = value.as_object_mut() else {
            return !BOOKKEEPING.contains(&&**field);
        };
        entries.retain(|key, _| {
            !(BOOKKEEPING_ANNOTATIONS.contains(&&**key) || (release.is_some() && key == MANAGED_BY))
        });
        !entries.is_empty()
    });
    let generation = object["metadata"]["generation"].as_u64().unwrap_or(1) as u32;
    let manifest = Manifest::new(body, ORIGIN.clone(), hidden).ok()?;
    Some(LiveObject {
        stamp,
        release,
        generation,
        ..LiveObject::existing(manifest)
    })
}

/// What to apply so that the object is there with its stamp.
pub(super) fn stamped(manifest: &Arc<Manifest>, stamp: Option<&Arc<OwnerMetadata>>) -> Value {
    let mut body = LiveObject {
        stamp: stamp.cloned(),
        ..LiveObject::existing(manifest.clone())
    }
    .to_json(Secrets::Shown);
    if let Some(marks) = body["metadata"].as_object_mut() {
        marks.retain(|field, _| !BOOKKEEPING.contains(&&**field));
    }
    body
}

/// Whether two objects differ in more than their status.
pub(super) fn differ(a: &LiveObject, b: &LiveObject) -> bool {
    let changes = merge_patch(a.manifest.body(), b.manifest.body());
    changes
        .as_object()
        .is_some_and(|fields| fields.keys().any(|field| field != "status"))
}

/// The JSON merge patch that turns `from` into `to`, and touches nothing else.
pub(super) fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(from), Value::Object(to)) = (from, to) else {
        return to.clone();
    };
    let removed = from
        .iter()
        .filter(|(key, _)| !to.contains_key(*key))
        .map(|(key, old)| {
            // Stamps live in these, unseen.
            let is_shared = matches!(&**key, "labels" | "annotations");
            (
                key.clone(),
                if is_shared {
                    merge_patch(old, &Value::Object(Map::new()))
                } else {
                    Value::Null
                },
            )
        });
    let changed = to.iter().filter(|(key, new)| from.get(*key) != Some(new));
    let changed = changed.map(|(key, new)| {
        (
            key.clone(),
            merge_patch(from.get(key).unwrap_or(&Value::Null), new),
        )
    });
    Value::Object(removed.chain(changed).collect())
}

/// The objects that helm has rendered, with Lists expanded and the release's namespace filled in.
pub(super) fn rendered(text: &str, namespace: &str) -> Result<Vec<Document>, String> {
    let documents = fleet_twin_yaml::read(&Source::file("helm's output", text));
    let documents =
        documents.map_err(|error| format!("cannot read what helm has rendered: {error}"))?;
    let mut objects: Vec<Document> = documents.into_iter().flat_map(Manifest::split).collect();
    objects.retain(|object| object.value["metadata"].is_object());
    for Document { value, .. } in &mut objects {
        let group = value["apiVersion"]
            .as_str()
            .and_then(|text| text.split_once('/'))
            .map_or("", |(group, _)| group);
        let is_scoped =
            !kinds::is_cluster_scoped(group, value["kind"].as_str().unwrap_or_default(), false);
        if is_scoped && metadata(value, "namespace").is_empty() {
            value["metadata"]["namespace"] = namespace.into();
        }
    }
    Ok(objects)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_and_bookkeeping_are_not_content() {
        let annotations = json!({
            "projectsveltos.io/clustersummary": "sveltos-default-edge", "projectsveltos.io/hash": "sha256:0",
            "projectsveltos.io/owner-kind": "ClusterProfile", "projectsveltos.io/owner-name": "web",
            "deployment.kubernetes.io/revision": "2",
        });
        let labels = json!({"projectsveltos.io/reason": "Resources", "app": "web"});
        let marks = json!({"name": "web", "namespace": "a", "uid": "1", "generation": 3, "labels": labels, "annotations": annotations});
        let stored =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": marks, "status": {}});
        let object = read(&stored, Hidden::default()).unwrap();
        let bare = json!({"name": "web", "namespace": "a", "labels": {"app": "web"}});
        assert_eq!(
            object.manifest.body(),
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": bare})
        );
        assert_eq!(
            (
                object.generation,
                &**object.stamp.as_ref().unwrap().owner().unwrap()
            ),
            (3, "web")
        );
        let again = read(
            &stamped(&object.manifest, object.stamp.as_ref()),
            Hidden::default(),
        )
        .unwrap();
        assert_eq!(
            (again.stamp, again.manifest.digest()),
            (object.stamp, object.manifest.digest())
        );
    }

    #[test]
    fn removing_the_last_label_leaves_the_stamp() {
        let from =
            json!({"metadata": {"labels": {"a": "1"}}, "data": {"b": "1", "c": "1"}, "spec": {}});
        let to = json!({"metadata": {}, "data": {"b": "2", "c": "1"}});
        let patch = json!({"metadata": {"labels": {"a": null}}, "data": {"b": "2"}, "spec": null});
        assert_eq!(merge_patch(&from, &to), patch);
    }
}
