//! A cluster's objects, as changes of the timeline, and whether the run's own writes have been seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Hidden, LiveObject, Manifest, OwnerMetadata};
use fleet_twin_model::event::{Change, ObjectAction};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::cluster::{is_terminating, metadata};
use crate::records::release_of;
use crate::sveltos::tidy;

/// By uid.
#[derive(Default)]
pub(super) struct Objects {
    seen: BTreeMap<String, Seen>,
    /// The resourceVersion that each of the run's own writes made.
    written: BTreeSet<(String, u64)>,
    deleted: BTreeSet<String>,
}

#[derive(Clone, Copy)]
struct Seen {
    version: u64,
    content: Digest,
    is_leaving: bool,
    is_told: bool,
}

/// How an object is to be told.
pub(super) struct Telling<'a> {
    pub exists: bool,
    /// False for what was there before the run.
    pub is_news: bool,
    /// Whether the timeline needs it even if Sveltos has not stamped it.
    pub is_wanted: bool,
    pub hidden: &'a Hidden,
}

impl Objects {
    /// The run has written this object, as the server returned it.
    pub fn expect(&mut self, stored: &Value) {
        self.written
            .insert((metadata(stored, "uid").into(), version(stored)));
    }

    /// The run has asked for this object's deletion.
    pub fn expect_gone(&mut self, stored: &Value) {
        self.deleted.insert(metadata(stored, "uid").into());
    }

    pub fn has_seen_all_writes(&self) -> bool {
        self.written.iter().all(|(uid, version)| {
            self.seen
                .get(uid)
                .is_some_and(|seen| seen.version >= *version)
        }) && self
            .deleted
            .iter()
            .all(|uid| self.seen.get(uid).is_none_or(|seen| seen.is_leaving))
    }

    pub fn fold(&mut self, object: &Value, telling: &Telling<'_>) -> Vec<Change> {
        let (uid, stamp) = (metadata(object, "uid").to_owned(), stamp(object));
        let before = self.seen.get(&uid).copied();
        let is_told =
            telling.is_wanted || stamp.is_some() || before.is_some_and(|before| before.is_told);
        let is_leaving = is_terminating(object);
        let now = Seen {
            version: version(object),
            content: content(object),
            is_leaving,
            is_told,
        };
        let by_hand = if telling.exists {
            self.seen.insert(uid.clone(), now);
            self.written.contains(&(uid, now.version))
        } else {
            self.seen.remove(&uid);
            self.written.retain(|(written, _)| *written != uid);
            self.deleted.remove(&uid)
        };
        let Some(live) = is_told
            .then(|| live_object(object, stamp, telling.hidden))
            .flatten()
        else {
            return Vec::new();
        };
        let action = match before {
            _ if by_hand || live.stamp.is_none() || !telling.is_news => None,
            _ if !telling.exists => Some(ObjectAction::Delete),
            None => Some(ObjectAction::Create),
            Some(before) => (before.content != now.content).then_some(ObjectAction::Update),
        };
        let key = live.manifest.key().clone();
        let stored = Change::Resource {
            key: key.clone(),
            object: telling.exists.then_some(live),
            by_hand,
        };
        [stored]
            .into_iter()
            .chain(action.map(|action| Change::Object { action, key }))
            .collect()
    }
}

fn version(object: &Value) -> u64 {
    metadata(object, "resourceVersion").parse().unwrap_or(0)
}

/// Equal unless what a manifest can say has changed. Sveltos's marks and a controller's notes are no content.
fn content(object: &Value) -> Digest {
    let fields = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| !["metadata", "status"].contains(&field.as_str()));
    let marks = ["labels", "annotations"]
        .map(|field| object["metadata"][field].as_object())
        .into_iter()
        .flatten()
        .flatten();
    let marks = marks.filter(|(name, _)| {
        !name.starts_with("projectsveltos.io/") && !name.contains(".kubernetes.io/revision")
    });
    Digest::of(&fields.chain(marks).collect::<Vec<_>>())
}

fn live_object(
    object: &Value,
    stamp: Option<Arc<OwnerMetadata>>,
    hidden: &Hidden,
) -> Option<LiveObject> {
    let mut body = object.clone();
    tidy(&mut body);
    let manifest = Manifest::new(body, Origin::generated("the cluster"), hidden.clone()).ok()?;
    let generation = object["metadata"]["generation"].as_u64().unwrap_or(1) as u32;
    Some(LiveObject {
        stamp,
        release: release_of(object),
        generation,
        ..LiveObject::existing(manifest)
    })
}

/// Sveltos's mark on an object of policyRefs or kustomizationRefs.
fn stamp(object: &Value) -> Option<Arc<OwnerMetadata>> {
    OwnerMetadata::take_from(&mut object["metadata"].clone()).map(Arc::new)
}
