//! The management cluster before the change, and the edits to it.
//!
//! The fleet is what is there. The old manifests are applied over it, and only what differs between the
//! old and the new manifests is an edit, so an object that neither side holds is left alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_engine::Problem;
use fleet_twin_engine::api::{Manifest, ObjectKey, is_summary};
use fleet_twin_yaml::Origin;
use serde_json::{Map, Value};

use super::edit::{Edit, Placed, fields};
use super::facts::is_cluster;
use crate::words::{count, some_of};

type Objects<'a> = BTreeMap<&'a Arc<ObjectKey>, &'a Arc<Manifest>>;

/// For each side, where an object that kustomize built was written, if that is known.
pub(super) type Written<'a> = &'a dyn Fn(&Manifest, Side) -> Option<Origin>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Old,
    New,
}

pub(super) struct States {
    /// In the order in which they were read.
    pub start: Vec<Arc<Manifest>>,
    pub edits: Vec<Edit>,
    pub notes: Vec<String>,
}

impl States {
    pub fn new(
        fleet: &[Arc<Manifest>],
        (before, after): (&[Arc<Manifest>], &[Arc<Manifest>]),
        written: Written<'_>,
    ) -> Result<Self, Problem> {
        let (live, mut old, new) = (by_key(fleet), by_key(before), by_key(after));
        let mut states = Self { start: Vec::new(), edits: Vec::new(), notes: Vec::new() };
        let mut start: BTreeMap<&Arc<ObjectKey>, Arc<Manifest>> = BTreeMap::new();
        for manifest in fleet.iter().chain(before) {
            let over = |live: Arc<Manifest>| laid_over(&live, manifest, new.get(manifest.key()).copied());
            let merged = start.remove(manifest.key()).map(over).transpose()?;
            start.insert(manifest.key(), merged.unwrap_or_else(|| manifest.clone()));
        }
        states.keep_exported_clusters(&mut old, &new);
        let keys = after
            .iter()
            .map(|object| object.key())
            .chain(old.keys().copied().filter(|key| !new.contains_key(key)));
        let mut already = Vec::new();
        for key in keys.filter(|key| !is_summary(key)) {
            let (was, is) = (old.get(key).copied(), new.get(key).copied());
            let fields = fields(key, placed(was, Side::Old, written), placed(is, Side::New, written));
            if fields.is_empty() {
                continue;
            }
            already.extend((was.is_none() && live.contains_key(key)).then(|| key.to_string()));
            let stored = start.get(key).cloned();
            let new = match (&stored, is) {
                (Some(stored), Some(is)) if is_cluster(key) && live.contains_key(key) => {
                    let patch = merge_patch(was.map_or(&Value::Null, |was| was.body()), is.body());
                    Some(stored.merge_patched(&patch, is.origin())?)
                }
                _ => is.cloned(),
            };
            states.edits.push(Edit { key: key.clone(), old: stored, new, fields });
        }
        if !already.is_empty() {
            states.notes.push(format!("the fleet already holds what the change adds: {}", some_of(&already)));
        }
        states.start = fleet.iter().chain(before).filter_map(|object| start.remove(object.key())).collect();
        Ok(states)
    }

    /// An export as the old state and a Git folder as the new one do not mean that every cluster goes.
    fn keep_exported_clusters(&mut self, old: &mut Objects<'_>, new: &Objects<'_>) {
        let all = old.len();
        if !new.keys().any(|key| is_cluster(key)) {
            old.retain(|key, object| !is_cluster(key) || object.body()["status"].is_null());
        }
        if old.len() < all {
            let kept = count(all - old.len(), "exported cluster");
            self.notes.push(format!(
                "the new state holds no cluster, so it is taken to keep the {kept} of the old one"
            ));
        }
    }
}

fn by_key(objects: &[Arc<Manifest>]) -> Objects<'_> {
    objects.iter().map(|object| (object.key(), object)).collect()
}

fn placed<'a>(object: Option<&'a Arc<Manifest>>, side: Side, written: Written<'_>) -> Option<Placed<'a>> {
    object
        .map(|object| Placed(object.body(), written(object, side).unwrap_or_else(|| object.origin().clone())))
}

/// A live cluster keeps its status and the labels that others gave it. An encrypted Secret that does not
/// change is what the fleet says it is.
fn laid_over(
    live: &Arc<Manifest>,
    old: &Arc<Manifest>,
    new: Option<&Arc<Manifest>>,
) -> Result<Arc<Manifest>, Problem> {
    let is_encrypted = || old.key().is_secret() && old.body()["data"].to_string().contains("\"ENC[");
    if is_cluster(old.key()) {
        live.merge_patched(old.body(), old.origin())
    } else if new.is_some_and(|new| new.digest() == old.digest()) && is_encrypted() {
        Ok(live.clone())
    } else {
        Ok(old.clone())
    }
}

/// The JSON merge patch that `kubectl apply` sends: all of `new`, and a null for what only `old` has.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(was), empty) = (old.as_object(), Map::new()) else { return new.clone() };
    let Some(is) = new.as_object().or(new.is_null().then_some(&empty)) else { return new.clone() };
    let keys = is.keys().chain(was.keys().filter(|key| !is.contains_key(*key)));
    keys.map(|key| (key.clone(), merge_patch(&old[key], &new[key]))).collect()
}
