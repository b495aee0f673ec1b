use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, Manifest, ReleaseKey};
use fleet_twin_model::{Duration, Time};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use crate::{ApiError, ApiServer, Applied, Deletion, Namespaces, Pool, Record, Stored};

fn manifest(api_version: &str, kind: &str, path: &str, fields: Value) -> Arc<Manifest> {
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    let mut body = fields;
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"namespace": namespace, "name": name});
    Manifest::generated(body, Origin::generated("test"))
}

fn namespace(name: &str) -> Arc<Manifest> {
    manifest("v1", "Namespace", name, json!({}))
}

fn config_map(path: &str, data: Value) -> Arc<Manifest> {
    manifest("v1", "ConfigMap", path, json!({"data": data}))
}

fn managed(manifests: &[&Arc<Manifest>]) -> ApiServer {
    let mut server = ApiServer::<LiveObject>::new(Namespaces::MustBeCreated);
    for manifest in manifests {
        let write = server.prepare_apply(manifest).unwrap();
        server.commit(write, &mut Pool::default());
    }
    server
}

fn management(manifests: &[&Arc<Manifest>]) -> ApiServer<Stored<()>> {
    let mut server = ApiServer::<Stored<()>>::new(Namespaces::AllExist);
    for manifest in manifests {
        let write = server.prepare_apply(manifest).unwrap();
        server.commit(write, (), Time::ZERO);
    }
    server
}

fn keys<R: Record>(server: &ApiServer<R>) -> Vec<String> {
    server.objects().keys().map(|key| key.to_string()).collect()
}

/// Deletes the first of the objects in both kinds of cluster, and checks what is left.
#[track_caller]
fn assert_left_after_deleting_first(manifests: &[&Arc<Manifest>], expected: &[&str]) {
    let mut server = managed(manifests);
    let removed = server.delete(manifests[0].key());
    assert_eq!(removed[0].manifest.key(), manifests[0].key());
    assert_eq!(removed.len() + expected.len(), manifests.len());
    assert_eq!(keys(&server), expected);

    let mut server = management(manifests);
    server.delete(manifests[0].key(), Time::ZERO, |_| false);
    assert_eq!(keys(&server), expected);
}

#[test]
fn a_crd_takes_its_custom_resources_along() {
    let spec = json!({"spec": {"group": "example.test", "names": {"kind": "Widget"}}});
    let api_version = "apiextensions.k8s.io/v1";
    let crd = manifest(api_version, "CustomResourceDefinition", "widgets", spec);
    let own = manifest("example.test/v1", "Widget", "default/own", json!({}));
    let other = manifest("other.test/v1", "Widget", "default/other", json!({}));
    assert!(managed(&[&crd]).has_crd_for("example.test", "Widget"));
    assert_left_after_deleting_first(&[&crd, &own, &other], &["Widget default/other"]);
}

#[test]
fn a_namespace_takes_its_content_along() {
    let inside = config_map("apps/inside", json!({}));
    let outside = config_map("default/outside", json!({}));
    assert_left_after_deleting_first(
        &[&namespace("apps"), &inside, &outside],
        &["ConfigMap default/outside"],
    );
}

#[test]
fn a_built_in_namespace_keeps_its_content() {
    let inside = config_map("default/inside", json!({}));
    assert_left_after_deleting_first(
        &[&namespace("default"), &inside],
        &["ConfigMap default/inside"],
    );
}

#[test]
fn a_custom_resource_of_kind_namespace_is_no_namespace() {
    let custom = manifest("bus.test/v1", "Namespace", "default/apps", json!({}));
    let inside = config_map("apps/inside", json!({}));
    assert!(!managed(&[&custom]).has_namespace("apps"));
    assert_left_after_deleting_first(&[&custom, &inside], &["ConfigMap apps/inside"]);
}

#[test]
fn a_namespace_exists_from_its_creation_to_its_deletion() {
    let apps = namespace("apps");
    let mut server = managed(&[&apps]);
    assert_eq!(server.require_namespace("apps"), Ok(()));
    server.delete(apps.key());
    let error = server.require_namespace("apps").unwrap_err();
    assert_eq!(error.to_string(), "namespaces \"apps\" not found");
}

#[test]
fn a_namespace_that_is_assumed_to_exist_can_be_deleted() {
    let mut server = management(&[&config_map("apps/inside", json!({}))]);
    assert!(server.has_namespace("apps"));
    server.delete(namespace("apps").key(), Time::ZERO, |_| false);
    assert!(keys(&server).is_empty());
}

#[test]
fn a_finalizer_holds_an_object_through_updates_and_further_deletes() {
    let held = config_map("apps/held", json!({}));
    let mut server = management(&[&held]);
    let deleted_at = Time::ZERO + Duration::seconds(1);
    let later = deleted_at + Duration::seconds(1);
    let deletions = server.delete(namespace("apps").key(), deleted_at, |_| true);
    assert!(matches!(deletions[..], [Deletion::Terminating(_)]));

    server.delete(held.key(), later, |_| true);
    let edit = config_map("apps/held", json!({"new": "1"}));
    let stored = server.commit(server.prepare_replace(edit).unwrap(), (), later);
    assert_eq!(stored.created, Time::ZERO);
    assert_eq!(stored.deleted, Some(deleted_at));

    assert!(server.finalize(held.key()).is_some());
    assert!(keys(&server).is_empty());
}

#[test]
fn an_apply_of_the_same_content_is_a_noop_unless_it_changes_the_owner() {
    let object = config_map("default/settings", json!({}));
    let server = managed(&[&object]);
    assert!(server.prepare_apply(&object).unwrap().is_noop());

    let release = ReleaseKey::new("default", "web");
    let write = server.prepare_helm_apply(&object, &release, &[]).unwrap();
    assert_eq!(write.outcome(), Applied::Unchanged);
    assert!(!write.is_noop());
}

#[test]
fn an_apply_reverts_its_own_fields_and_leaves_those_of_others() {
    let settings = |data| config_map("default/settings", data);
    let mut server = managed(&[&settings(json!({"ours": "1", "dropped": "1", "kept": "1"}))]);
    let edit = settings(json!({"ours": "2", "dropped": "1", "kept": "2", "theirs": "2"}));
    server.commit(server.prepare_replace(edit).unwrap(), &mut Pool::default());

    let desired = settings(json!({"ours": "1", "kept": "1"}));
    let release = ReleaseKey::new("default", "web");
    let write = server
        .prepare_helm_apply(&desired, &release, &["/data/kept".into()])
        .unwrap();
    assert_eq!(
        write.object().manifest.body()["data"],
        json!({"ours": "1", "kept": "2", "theirs": "2"})
    );
    assert_eq!(write.outcome(), Applied::Updated);
    assert_eq!(write.object().generation, 3);
}

#[test]
fn a_number_in_a_config_map_is_refused() {
    let object = config_map("default/c", json!({"port": 80}));
    let error = managed(&[]).prepare_apply(&object).unwrap_err();
    assert_eq!(
        error.to_string(),
        "ConfigMap \"c\" is invalid: data.port: expected a string"
    );
    assert!(!error.is_recreatable());
}

#[test]
fn a_change_to_an_immutable_field_needs_the_object_recreated() {
    let class = |provisioner: &str| {
        let fields = json!({"provisioner": provisioner});
        manifest("storage.k8s.io/v1", "StorageClass", "fast", fields)
    };
    let server = managed(&[&class("old")]);
    let error = server.prepare_apply(&class("new")).unwrap_err();
    assert!(error.is_recreatable());
}

#[test]
fn a_missing_object_cannot_be_edited() {
    let result = managed(&[]).prepare_replace(namespace("apps"));
    assert!(matches!(result, Err(ApiError::NotFound(_))));
}

#[test]
#[should_panic(expected = "between the two steps of a write")]
fn an_update_cannot_bring_back_a_deleted_object() {
    let apps = namespace("apps");
    let mut server = managed(&[&apps]);
    let write = server.prepare_apply(&apps).unwrap();
    server.delete(apps.key());
    server.commit(write, &mut Pool::default());
}
