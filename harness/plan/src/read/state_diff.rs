//! Works out the content of the management cluster before the change, and the edits to it.
//!
//! An object that was read from a live cluster is what is really there, so the plan starts from it.
//! Every other object starts as the old manifests have it. An object that neither state holds is left
//! alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{MASK, Manifest, ObjectKey, Profile, is_summary};
use fleet_twin_model::wording::{count, some_of};
use serde_json::{Map, Value};

use super::State;
use super::changed_files::KustomizeOrigins;
use super::edit::{ChangeType, Edit, FieldChange, Located, changed_fields};
use crate::findings::{Warning, WarningKind};
use crate::objects::is_cluster;

type Objects = BTreeMap<Arc<ObjectKey>, Arc<Manifest>>;

/// The objects of one state.
#[derive(Clone, Copy)]
pub(crate) struct StateObjects<'a> {
    pub fleet: &'a [Arc<Manifest>],
    pub manifests: &'a [Arc<Manifest>],
}

impl<'a> StateObjects<'a> {
    fn in_read_order(self) -> impl Iterator<Item = &'a Arc<Manifest>> {
        self.fleet.iter().chain(self.manifests)
    }
}

#[derive(Default)]
pub(crate) struct StateDiff {
    /// The objects of the management cluster before the change, in the order in which they were read.
    pub start: Vec<Arc<Manifest>>,
    pub edits: Vec<Edit>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl StateDiff {
    pub fn new(
        before: StateObjects<'_>,
        after: StateObjects<'_>,
        origins: &KustomizeOrigins,
    ) -> Result<Self, Diagnostic> {
        let mut diff = Self::default();
        let mut old = declared_objects(before, after.fleet)?;
        let new = declared_objects(after, before.fleet)?;
        let live = live_objects(before.fleet);
        let mut start = starting_point(before, &old, &new, &live)?;
        diff.keep_exported_clusters(&mut old, &new);

        let mut already_in_fleet = Vec::new();
        for key in keys_to_compare(after, &old, &new) {
            if is_summary(&key) {
                continue;
            }
            let old_object = old.get(&key);
            let new_object = new.get(&key);
            let stored = start.get(&key);
            if old_object.is_none() && stored.is_some() {
                already_in_fleet.push(key.to_string());
            }
            let mut fields = changed_fields(
                &key,
                old_object.map(|object| {
                    Located::new(object.body(), origins.origin_of(object, State::Old))
                }),
                new_object.map(|object| {
                    Located::new(object.body(), origins.origin_of(object, State::New))
                }),
            );
            if let Some(live_object) = live.get(&key)
                && let Some(old_object) = old_object
                && let Some(new_object) = new_object
                && has_drifted(live_object, old_object)
                && has_drifted(live_object, new_object)
            {
                fields.extend(drifted_fields(live_object, old_object));
                diff.warnings.push(overwrite_warning(&key));
            }
            if !fields.is_empty() {
                diff.edits.push(Edit {
                    old: stored.cloned(),
                    new: object_to_apply(stored, old_object, new_object)?,
                    key,
                    fields,
                });
            }
        }

        // If the manifests do not change, nothing is applied, and so no drift is undone.
        if diff.edits.iter().all(Edit::only_undoes_drift) {
            diff.edits.clear();
            diff.notes
                .extend(diff.warnings.drain(..).map(|warning| warning.message));
        }
        if !already_in_fleet.is_empty() {
            diff.notes.push(format!(
                "the fleet already holds what the change adds: {}",
                some_of(&already_in_fleet)
            ));
        }
        diff.start = before
            .in_read_order()
            .filter_map(|object| start.remove(object.key()))
            .collect();
        Ok(diff)
    }

    /// An export as the old state and a Git folder as the new one do not mean that every cluster is
    /// deleted.
    fn keep_exported_clusters(&mut self, old: &mut Objects, new: &Objects) {
        if new.keys().any(|key| is_cluster(key)) {
            return;
        }
        let total = old.len();
        old.retain(|key, object| !is_cluster(key) || object.body()["status"].is_null());
        if old.len() < total {
            let kept = count(total - old.len(), "exported cluster");
            self.notes.push(format!(
                "the new state holds no cluster, so it is taken to keep the {kept} of the old one"
            ));
        }
    }
}

fn by_key(objects: &[Arc<Manifest>]) -> Objects {
    objects
        .iter()
        .map(|object| (object.key().clone(), object.clone()))
        .collect()
}

/// The objects that a state declares: its manifests, and those objects of its fleet that differ in the
/// other state's fleet.
fn declared_objects(
    state: StateObjects<'_>,
    other_fleet: &[Arc<Manifest>],
) -> Result<Objects, Diagnostic> {
    let other_fleet = by_key(other_fleet);
    let mut objects = by_key(state.fleet);
    objects.retain(|key, object| {
        other_fleet
            .get(key)
            .is_none_or(|other| other.digest() != object.digest())
    });
    for manifest in state.manifests {
        let merged = match objects.get(manifest.key()) {
            Some(in_fleet) if is_cluster(manifest.key()) => {
                in_fleet.merge_patched(manifest.body(), manifest.origin())?
            }
            _ => manifest.clone(),
        };
        objects.insert(manifest.key().clone(), merged);
    }
    Ok(objects)
}

/// The keys of the new objects in the order in which they were read, and then those of deleted objects.
fn keys_to_compare(after: StateObjects<'_>, old: &Objects, new: &Objects) -> Vec<Arc<ObjectKey>> {
    let mut remaining = new.clone();
    let applied = after
        .in_read_order()
        .filter_map(|object| remaining.remove_entry(object.key()))
        .map(|(key, _)| key);
    let deleted = old.keys().filter(|key| !new.contains_key(*key)).cloned();
    applied.chain(deleted).collect()
}

/// The objects of the fleet that came from an API server, and whose content can be read.
fn live_objects(fleet: &[Arc<Manifest>]) -> Objects {
    let is_export = fleet.iter().any(|object| is_summary(object.key()));
    let mut live = by_key(fleet);
    live.retain(|_, object| {
        let metadata = &object.body()["metadata"];
        let was_stored =
            is_export || metadata["uid"].is_string() || metadata["creationTimestamp"].is_string();
        was_stored && !has_hidden_data(object)
    });
    live
}

/// Whether the object's data is masked, redacted or encrypted.
fn has_hidden_data(object: &Manifest) -> bool {
    let data = object.body()["data"]
        .as_object()
        .into_iter()
        .flat_map(Map::values);
    let mut texts = data.filter_map(Value::as_str);
    let is_hidden =
        |text: &str| text.starts_with("ENC[") || text.to_lowercase().contains("redacted");
    texts.any(|text| text == MASK || (object.key().is_secret() && is_hidden(text)))
}

/// The objects of the management cluster before the change.
fn starting_point(
    before: StateObjects<'_>,
    old: &Objects,
    new: &Objects,
    live: &Objects,
) -> Result<Objects, Diagnostic> {
    let mut start = by_key(before.fleet);
    // A fleet file may list an object that the change adds. Unless that copy came from an API server,
    // it does not show that the object has been applied.
    start.retain(|key, _| {
        is_cluster(key) || live.contains_key(key) || old.contains_key(key) || !new.contains_key(key)
    });
    for manifest in before.manifests {
        let key = manifest.key();
        let is_unchanged = || {
            new.get(key)
                .is_some_and(|object| object.digest() == manifest.digest())
        };
        let object = match start.get(key) {
            Some(in_fleet) if live.contains_key(key) => in_fleet.clone(),
            Some(in_fleet) if is_cluster(key) => {
                in_fleet.merge_patched(manifest.body(), manifest.origin())?
            }
            // An encrypted Secret that does not change has the content that the fleet gives it.
            Some(in_fleet) if has_hidden_data(manifest) && is_unchanged() => in_fleet.clone(),
            _ => manifest.clone(),
        };
        start.insert(key.clone(), object);
    }
    Ok(start)
}

/// The version of an object that the change applies. A cluster keeps its status, and the labels that
/// others gave it.
fn object_to_apply(
    stored: Option<&Arc<Manifest>>,
    old: Option<&Arc<Manifest>>,
    new: Option<&Arc<Manifest>>,
) -> Result<Option<Arc<Manifest>>, Diagnostic> {
    match (stored, new) {
        (Some(stored), Some(new)) if is_cluster(new.key()) => {
            let patch = merge_patch(old.map_or(&Value::Null, |old| old.body()), new.body());
            Ok(Some(stored.merge_patched(&patch, new.origin())?))
        }
        _ => Ok(new.cloned()),
    }
}

/// Whether applying `declared` would change a part of `live` that Sveltos reads.
fn has_drifted(live: &Manifest, declared: &Manifest) -> bool {
    let key = live.key();
    if Profile::is_profile(key) {
        live.profile()
            .zip(declared.profile())
            .is_some_and(|(live, declared)| live.digest != declared.digest)
    } else if is_cluster(key) {
        let labels = live.labels();
        declared
            .labels()
            .iter()
            .any(|(name, value)| labels.get(name) != Some(value))
    } else if key.is_secret() || key.kind == "ConfigMap" {
        !has_hidden_data(declared) && live.body()["data"] != declared.body()["data"]
    } else {
        false
    }
}

/// The fields in which the live object differs from its manifest, without the defaults that an API
/// server fills in.
fn drifted_fields(live: &Manifest, declared: &Manifest) -> Vec<FieldChange> {
    let mut drifted = changed_fields(
        live.key(),
        Some(Located::new(live.body(), live.origin().clone())),
        Some(Located::new(declared.body(), declared.origin().clone())),
    );
    drifted.retain(|field| match field.change_type {
        ChangeType::Removed => {
            field.is_under(&["data"]) || (field.is_under(&["spec"]) && field.path.ends_with(']'))
        }
        ChangeType::Added | ChangeType::Changed => {
            field.is_under(&["spec", "data", "metadata.labels"])
        }
    });
    if drifted.is_empty() {
        drifted.push(FieldChange::whole_object(
            ChangeType::Changed,
            live.origin().clone(),
        ));
    }
    for field in &mut drifted {
        field.is_drift = true;
    }
    drifted
}

fn overwrite_warning(key: &ObjectKey) -> Warning {
    let message = format!(
        "{key} is not in the fleet what it is in the old manifests, and applying the new ones overwrites that"
    );
    Warning {
        kind: WarningKind::LiveObjectOverwritten,
        message,
    }
}

/// The JSON merge patch that `kubectl apply` sends: all of `new`, and a null for each key that only
/// `old` has.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let Some(old_map) = old.as_object() else {
        return new.clone();
    };
    let new_map = match new {
        Value::Object(map) => map,
        Value::Null => &Map::new(),
        _ => return new.clone(),
    };
    let removed = old_map.keys().filter(|key| !new_map.contains_key(*key));
    new_map
        .keys()
        .chain(removed)
        .map(|key| (key.clone(), merge_patch(&old[key], &new[key])))
        .collect()
}
