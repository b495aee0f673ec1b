//! Converts an object as an API server stores it to the engine's terms, and back.

use std::sync::{Arc, LazyLock};

use fleet_twin_model::api::keys::LAST_APPLIED;
use fleet_twin_model::api::{Hidden, LiveObject, Manifest, OwnerMetadata, SecretVisibility, kinds};
use fleet_twin_yaml::{Document, Origin, Source};
use serde_json::{Map, Value};

use crate::cluster::{api_group, metadata};
use crate::helm_records::{MANAGED_BY, release_of};

static ORIGIN: LazyLock<Origin> =
    LazyLock::new(|| Origin::generated("an object in a real cluster"));

/// The metadata that changes, or differs between clusters, without the content doing so.
const BOOKKEEPING_FIELDS: [&str; 5] = [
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

/// The labels and annotations of Sveltos and Helm become fields. A workload's status is left out, since the timeline
/// has its pods.
pub(super) fn to_live_object(object: &Value, hidden: Hidden) -> Option<LiveObject> {
    let release = release_of(object);
    let mut body = object.clone();
    if kinds::is_workload(object["kind"].as_str()?) {
        body.as_object_mut()?.remove("status");
    }
    let owner = OwnerMetadata::take_from(body.get_mut("metadata")?).map(Arc::new);
    remove_bookkeeping(body["metadata"].as_object_mut()?, release.is_some());
    let manifest = Manifest::new(body, ORIGIN.clone(), hidden).ok()?;
    Some(LiveObject {
        owner,
        release,
        generation: object["metadata"]["generation"].as_u64().unwrap_or(1) as u32,
        ..LiveObject::existing(manifest)
    })
}

/// A map of labels or annotations that is left empty goes too.
fn remove_bookkeeping(metadata: &mut Map<String, Value>, is_of_release: bool) {
    let is_bookkeeping =
        |key: &str| BOOKKEEPING_ANNOTATIONS.contains(&key) || (is_of_release && key == MANAGED_BY);
    metadata.retain(|field, value| match value {
        Value::Object(entries) => {
            entries.retain(|key, _| !is_bookkeeping(key));
            !entries.is_empty()
        }
        _ => !BOOKKEEPING_FIELDS.contains(&field.as_str()),
    });
}

/// The body to apply, with the labels and annotations by which Sveltos marks the owner.
pub(super) fn with_owner_metadata(
    manifest: &Arc<Manifest>,
    owner: Option<&Arc<OwnerMetadata>>,
) -> Value {
    let object = LiveObject {
        owner: owner.cloned(),
        ..LiveObject::existing(manifest.clone())
    };
    let mut body = object.to_json(SecretVisibility::Shown);
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.retain(|field, _| !BOOKKEEPING_FIELDS.contains(&field.as_str()));
    }
    body
}

/// Whether two objects differ in more than their status.
pub(super) fn differ_in_content(a: &LiveObject, b: &LiveObject) -> bool {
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
    let mut patch = Map::new();
    for (key, old) in from {
        if to.contains_key(key) {
            continue;
        }
        let removal = match key.as_str() {
            // In the cluster these maps also hold the owner metadata, so only the known entries are removed.
            "labels" | "annotations" => merge_patch(old, &Value::Object(Map::new())),
            _ => Value::Null,
        };
        patch.insert(key.clone(), removal);
    }
    for (key, new) in to {
        let old = from.get(key);
        if old != Some(new) {
            patch.insert(key.clone(), merge_patch(old.unwrap_or(&Value::Null), new));
        }
    }
    Value::Object(patch)
}

/// The objects that helm has rendered, with Lists expanded and the release's namespace filled in.
pub(super) fn parse_rendered(text: &str, namespace: &str) -> Result<Vec<Document>, String> {
    let documents = fleet_twin_yaml::read(&Source::file("helm's output", text))
        .map_err(|error| format!("cannot read what helm has rendered: {error}"))?;
    let mut objects: Vec<Document> = documents.into_iter().flat_map(Manifest::split).collect();
    objects.retain(|object| object.value["metadata"].is_object());
    for Document { value, .. } in &mut objects {
        let kind = value["kind"].as_str().unwrap_or_default();
        let is_namespaced = !kinds::is_cluster_scoped(api_group(value), kind, false);
        if is_namespaced && metadata(value, "namespace").is_empty() {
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
    fn owner_metadata_and_bookkeeping_are_not_content() {
        let annotations = json!({
            "projectsveltos.io/clustersummary": "sveltos-default-edge", "projectsveltos.io/hash": "sha256:0",
            "projectsveltos.io/owner-kind": "ClusterProfile", "projectsveltos.io/owner-name": "web",
            "deployment.kubernetes.io/revision": "2",
        });
        let labels = json!({"projectsveltos.io/reason": "Resources", "app": "web"});
        let metadata = json!({"name": "web", "namespace": "a", "uid": "1", "generation": 3, "labels": labels, "annotations": annotations});
        let stored = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "status": {}});
        let object = to_live_object(&stored, Hidden::default()).unwrap();
        let bare = json!({"name": "web", "namespace": "a", "labels": {"app": "web"}});
        assert_eq!(
            object.manifest.body(),
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": bare})
        );
        assert_eq!(
            (
                object.generation,
                &**object.owner.as_ref().unwrap().owner().unwrap()
            ),
            (3, "web")
        );
        let again = to_live_object(
            &with_owner_metadata(&object.manifest, object.owner.as_ref()),
            Hidden::default(),
        )
        .unwrap();
        assert_eq!(
            (again.owner, again.manifest.digest()),
            (object.owner, object.manifest.digest())
        );
    }

    #[test]
    fn removing_the_last_label_leaves_the_owner_metadata() {
        let from =
            json!({"metadata": {"labels": {"a": "1"}}, "data": {"b": "1", "c": "1"}, "spec": {}});
        let to = json!({"metadata": {}, "data": {"b": "2", "c": "1"}});
        let patch = json!({"metadata": {"labels": {"a": null}}, "data": {"b": "2"}, "spec": null});
        assert_eq!(merge_patch(&from, &to), patch);
    }
}
