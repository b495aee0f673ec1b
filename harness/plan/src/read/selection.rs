//! Finds the profiles whose choice of clusters depends on something that the input lacks.

use std::sync::Arc;

use fleet_twin_model::api::{Manifest, Profile};
use fleet_twin_model::event::{Unknown, UnknownKind};

use super::edit::{Edit, all_versions};
use crate::objects::{is_cluster, is_set};

/// The unknowns of those such profiles that the change reaches.
pub(crate) fn unknowns(start: &[Arc<Manifest>], edits: &[Edit]) -> Vec<Unknown> {
    let objects: Vec<&Arc<Manifest>> = all_versions(start, edits).collect();
    objects
        .iter()
        .filter_map(|object| object.profile())
        .filter(|profile| edits.iter().any(|edit| edit.reaches(profile)))
        .filter_map(|profile| {
            missing_set(profile, &objects).or_else(|| missing_namespace(profile, &objects))
        })
        .collect()
}

fn missing_set(profile: &Profile, objects: &[&Arc<Manifest>]) -> Option<Unknown> {
    let key = &profile.key;
    for set in profile.written_sets() {
        let exists = objects
            .iter()
            .any(|object| is_set(object.key()) && object.key().name == *set);
        if !exists {
            return Some(Unknown::absent(format_args!(
                "the set {set}, by which {key} chooses its clusters,"
            )));
        }
    }
    None
}

/// A Profile matches only clusters in its own namespace. If it names none, and the default one has no
/// cluster, then another tool must fill its namespace in.
fn missing_namespace(profile: &Profile, objects: &[&Arc<Manifest>]) -> Option<Unknown> {
    let key = &profile.key;
    if key.kind != "Profile" || profile.metadata_origin.key("namespace").is_written() {
        return None;
    }
    let mut clusters = objects
        .iter()
        .filter(|object| is_cluster(object.key()))
        .peekable();
    if clusters.peek().is_none() || clusters.any(|cluster| cluster.key().namespace == key.namespace)
    {
        return None;
    }
    let cause = format!(
        "Profile {} has no namespace, which another tool fills in",
        key.name
    );
    let help = "plan the manifests with their namespaces";
    Some(Unknown::new(UnknownKind::Placeholder, cause, help))
}
