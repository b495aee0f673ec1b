//! The management cluster before the change, and the edits to it.
//!
//! An object that was read from a live cluster is what is really there, so the plan starts from it. Every other
//! object starts as the old manifests have it. An object that neither state holds is left alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{MASK, Manifest, ObjectKey, Profile, is_summary};
use fleet_twin_model::wording::{count, some_of};
use fleet_twin_yaml::Origin;
use serde_json::{Map, Value};

use crate::findings::{Warning, WarningKind};
use crate::objects::is_cluster;
use crate::read::edit::{Edit, Field, How, Placed, fields};

type Objects = BTreeMap<Arc<ObjectKey>, Arc<Manifest>>;

/// For each side, where an object that kustomize built was written, if that is known.
pub(crate) type Written<'a> = &'a dyn Fn(&Manifest, Side) -> Option<Origin>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Old,
    New,
}

/// The objects of one side of the change.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub fleet: &'a [Arc<Manifest>],
    pub manifests: &'a [Arc<Manifest>],
}

#[derive(Default)]
pub(crate) struct States {
    /// In the order in which they were read.
    pub start: Vec<Arc<Manifest>>,
    pub edits: Vec<Edit>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl States {
    pub fn new(
        before: Inputs<'_>,
        after: Inputs<'_>,
        written: Written<'_>,
    ) -> Result<Self, Diagnostic> {
        let mut states = Self::default();
        let (mut old, new) = declared(before, after)?;
        let live = live_objects(before.fleet);
        let mut start = starting_point(before, &old, &new, &live)?;
        states.keep_exported_clusters(&mut old, &new);
        let mut unapplied = new.clone();
        let in_order = after
            .fleet
            .iter()
            .chain(after.manifests)
            .filter_map(|it| unapplied.remove_entry(it.key()));
        let keys: Vec<_> = in_order.map(|(key, _)| key).collect();
        let mut already = Vec::new();
        for key in keys
            .iter()
            .chain(old.keys().filter(|key| !new.contains_key(*key)))
        {
            let (was, is) = (old.get(key), new.get(key));
            let mut fields = fields(
                key,
                placed(was, Side::Old, written),
                placed(is, Side::New, written),
            );
            if is_summary(key) {
                continue;
            }
            if was.is_none() && start.contains_key(key) {
                already.push(key.to_string());
            }
            if let (Some(live), Some(was), Some(is)) = (live.get(key), was, is)
                && has_drifted(live, was)
                && has_drifted(live, is)
            {
                fields.extend(drifted_fields(live, was));
                let message = format!(
                    "{key} is not in the fleet what it is in the old manifests, and applying the new ones overwrites that"
                );
                states.warnings.push(Warning {
                    kind: WarningKind::LiveObjectOverwritten,
                    message,
                });
            }
            if fields.is_empty() {
                continue;
            }
            let stored = start.get(key).cloned();
            let new = match (&stored, is) {
                // A cluster keeps its status, and the labels that others gave it.
                (Some(stored), Some(is)) if is_cluster(key) => {
                    let patch = merge_patch(was.map_or(&Value::Null, |was| was.body()), is.body());
                    Some(stored.merge_patched(&patch, is.origin())?)
                }
                _ => is.cloned(),
            };
            states.edits.push(Edit {
                key: key.clone(),
                old: stored,
                new,
                fields,
            });
        }
        // Without a change, nothing is applied.
        if states.edits.iter().all(Edit::only_undoes_drift) {
            states.edits.clear();
            states
                .notes
                .extend(states.warnings.drain(..).map(|warning| warning.message));
        }
        if !already.is_empty() {
            states.notes.push(format!(
                "the fleet already holds what the change adds: {}",
                some_of(&already)
            ));
        }
        let read = before.fleet.iter().chain(before.manifests);
        states.start = read
            .filter_map(|object| start.remove(object.key()))
            .collect();
        Ok(states)
    }

    /// An export as the old state and a Git folder as the new one do not mean that every cluster goes.
    fn keep_exported_clusters(&mut self, old: &mut Objects, new: &Objects) {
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

fn by_key(objects: &[Arc<Manifest>]) -> Objects {
    objects
        .iter()
        .map(|object| (object.key().clone(), object.clone()))
        .collect()
}

/// What each side declares: its manifests, and those objects of its fleet that differ on the other side.
fn declared(before: Inputs<'_>, after: Inputs<'_>) -> Result<(Objects, Objects), Diagnostic> {
    let (old_fleet, new_fleet) = (by_key(before.fleet), by_key(after.fleet));
    let side = |ours: &Objects, theirs: &Objects, manifests: &[Arc<Manifest>]| {
        let mut objects = ours.clone();
        objects.retain(|key, object| {
            theirs
                .get(key)
                .is_none_or(|other| other.digest() != object.digest())
        });
        for manifest in manifests {
            let merged = match objects.get(manifest.key()) {
                Some(listed) if is_cluster(manifest.key()) => {
                    listed.merge_patched(manifest.body(), manifest.origin())?
                }
                _ => manifest.clone(),
            };
            objects.insert(manifest.key().clone(), merged);
        }
        Ok::<_, Diagnostic>(objects)
    };
    Ok((
        side(&old_fleet, &new_fleet, before.manifests)?,
        side(&new_fleet, &old_fleet, after.manifests)?,
    ))
}

/// The objects of the fleet that came from an API server, and whose content can be read.
fn live_objects(fleet: &[Arc<Manifest>]) -> Objects {
    let is_export = fleet.iter().any(|object| is_summary(object.key()));
    let mut live = by_key(fleet);
    live.retain(|_, object| {
        let metadata = &object.body()["metadata"];
        let was_stored =
            is_export || metadata["uid"].is_string() || metadata["creationTimestamp"].is_string();
        was_stored && !is_unreadable(object)
    });
    live
}

/// Whether the object's data is masked, redacted or encrypted.
fn is_unreadable(object: &Manifest) -> bool {
    let data = object.body()["data"]
        .as_object()
        .into_iter()
        .flat_map(Map::values);
    let mut texts = data.filter_map(Value::as_str);
    let is_hidden =
        |text: &str| text.starts_with("ENC[") || text.to_lowercase().contains("redacted");
    texts.any(|text| text == MASK || (object.key().is_secret() && is_hidden(text)))
}

fn starting_point(
    before: Inputs<'_>,
    old: &Objects,
    new: &Objects,
    live: &Objects,
) -> Result<Objects, Diagnostic> {
    let mut start = by_key(before.fleet);
    // A list of manifests that holds what the change adds does not show that it has been applied.
    start.retain(|key, _| {
        is_cluster(key) || live.contains_key(key) || old.contains_key(key) || !new.contains_key(key)
    });
    for manifest in before.manifests {
        let key = manifest.key();
        let object = match start.get(key) {
            Some(listed) if live.contains_key(key) => listed.clone(),
            Some(listed) if is_cluster(key) => {
                listed.merge_patched(manifest.body(), manifest.origin())?
            }
            // An encrypted Secret that does not change is what the fleet says it is.
            Some(listed)
                if is_unreadable(manifest)
                    && new
                        .get(key)
                        .is_some_and(|it| it.digest() == manifest.digest()) =>
            {
                listed.clone()
            }
            _ => manifest.clone(),
        };
        start.insert(key.clone(), object);
    }
    Ok(start)
}

/// Whether applying `declared` would change what Sveltos reads of `live`.
fn has_drifted(live: &Arc<Manifest>, declared: &Arc<Manifest>) -> bool {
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
        !is_unreadable(declared) && live.body()["data"] != declared.body()["data"]
    } else {
        false
    }
}

/// Where the live object differs from its manifest, without the defaults that an API server fills in.
fn drifted_fields(live: &Arc<Manifest>, declared: &Arc<Manifest>) -> Vec<Field> {
    let place = |object: &'_ Arc<Manifest>| object.origin().clone();
    let mut drifted = fields(
        live.key(),
        Some(Placed(live.body(), place(live))),
        Some(Placed(declared.body(), place(declared))),
    );
    drifted.retain(|field| match field.how {
        How::Removed => {
            field.is_under(&["data"]) || (field.is_under(&["spec"]) && field.path.ends_with(']'))
        }
        How::Added | How::Changed => field.is_under(&["spec", "data", "metadata.labels"]),
    });
    if drifted.is_empty() {
        drifted.push(Field::whole(How::Changed, place(live)));
    }
    for field in &mut drifted {
        field.is_drift = true;
    }
    drifted
}

fn placed<'a>(
    object: Option<&'a Arc<Manifest>>,
    side: Side,
    written: Written<'_>,
) -> Option<Placed<'a>> {
    object.map(|object| {
        Placed(
            object.body(),
            written(object, side).unwrap_or_else(|| object.origin().clone()),
        )
    })
}

/// The JSON merge patch that `kubectl apply` sends: all of `new`, and a null for what only `old` has.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(was), empty) = (old.as_object(), Map::new()) else {
        return new.clone();
    };
    let Some(is) = new.as_object().or(new.is_null().then_some(&empty)) else {
        return new.clone();
    };
    let keys = is
        .keys()
        .chain(was.keys().filter(|key| !is.contains_key(*key)));
    keys.map(|key| (key.clone(), merge_patch(&old[key], &new[key])))
        .collect()
}
