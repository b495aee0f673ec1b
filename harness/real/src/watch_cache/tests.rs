use fleet_twin_model::api::{Hidden, Manifest};
use fleet_twin_yaml::Origin;
use serde_json::json;

use super::*;

/// Shows every object, and takes each new one for a write by Sveltos.
struct ShowAll;

impl Policy for ShowAll {
    const LATE_LIST_IS_NEW: bool = false;

    fn wants_kind(&self, kind: &str) -> bool {
        kind == "Goose"
    }

    fn show(&self, update: &ObjectUpdate<'_>, _: &Releases) -> Option<LiveObject> {
        let manifest = Manifest::generated(update.object.clone(), Origin::generated("a test"));
        Some(LiveObject::existing(manifest))
    }

    fn is_by_hand(&self, _: &ObjectUpdate<'_>, _: &LiveObject) -> bool {
        false
    }

    fn inferred_write(&self, update: &ObjectUpdate<'_>, _: &LiveObject) -> Option<ObjectAction> {
        update.is_new.then_some(ObjectAction::Update)
    }

    fn revision(&self, record: &Record) -> Revision {
        record.to_revision(Hidden::default())
    }
}

fn handle(cache: &mut WatchCache, event: WatchEvent) -> Vec<Change> {
    cache.handle(event, &ShowAll).ok().unwrap()
}

fn applied(kind: &Kind, object: Value) -> WatchEvent {
    WatchEvent::Object {
        kind: kind.clone(),
        object: Arc::new(object),
        presence: Presence::Present,
    }
}

fn goose(colour: &str) -> Value {
    let metadata = json!({"name": "g", "namespace": "pond"});
    json!({"apiVersion": "farm.test/v1", "kind": "Goose", "metadata": metadata, "colour": colour})
}

/// A cache in whose run the kind Goose has just been defined, and that kind.
fn with_geese() -> (WatchCache, Kind) {
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "geese.farm.test"},
        "spec": {
            "group": "farm.test",
            "scope": "Namespaced",
            "names": {"kind": "Goose", "plural": "geese"},
            "versions": [{"name": "v1", "served": true, "storage": true}, {"name": "v0", "served": true}],
        },
        "status": {"conditions": [{"type": "Established", "status": "True"}]},
    });
    let mut cache = WatchCache::default();
    cache.begin_run();
    handle(&mut cache, applied(&Kind::crd(), crd.clone()));
    handle(&mut cache, applied(&Kind::crd(), crd));
    let watches = cache.take_new_watches();
    let [Topic::Objects(kind)] = &watches[..] else {
        panic!("{watches:?}");
    };
    (cache, kind.clone())
}

#[test]
fn a_wanted_kind_is_watched_once_in_its_storage_version() {
    let (cache, kind) = with_geese();
    assert_eq!(kind.api_version, "farm.test/v1");
    assert!(!cache.is_current());
}

#[test]
fn only_a_change_after_the_first_list_is_a_write() {
    let (mut cache, kind) = with_geese();
    let listed = handle(&mut cache, applied(&kind, goose("grey")));
    assert!(matches!(listed[..], [Change::Resource { .. }]));
    handle(
        &mut cache,
        WatchEvent::Current(Topic::Objects(kind.clone())),
    );
    assert!(handle(&mut cache, applied(&kind, goose("grey"))).is_empty());
    let changed = handle(&mut cache, applied(&kind, goose("white")));
    assert!(matches!(
        changed[..],
        [Change::Resource { .. }, Change::Object { .. }]
    ));
}

#[test]
fn a_kind_that_is_not_served_yet_is_no_outage() {
    let (mut cache, kind) = with_geese();
    let topic = Topic::Objects(kind);
    let not_found = || {
        let message = "not found".into();
        WatchEvent::Interrupted(topic.clone(), Error::Refused { code: 404, message })
    };
    handle(&mut cache, not_found());
    assert!(cache.outage().is_none() && !cache.is_current());
    handle(&mut cache, WatchEvent::Current(topic.clone()));
    handle(&mut cache, not_found());
    assert!(cache.outage().is_some());
}

#[test]
fn the_objects_of_a_deleted_kind_are_gone() {
    let (mut cache, kind) = with_geese();
    handle(&mut cache, applied(&kind, goose("grey")));
    let changes = handle(&mut cache, WatchEvent::KindDeleted(kind));
    assert!(matches!(changes[0], Change::Resource { object: None, .. }));
    assert!(cache.is_current());
}
