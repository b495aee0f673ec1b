//! Edits to what profiles stand on in the management cluster, and profiles that stand on something unseen.

use std::path::Path;
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, Profile, items, text};
use fleet_twin_model::event::{Unknown, UnknownKind};

use crate::objects::{is_cluster, is_for_sveltos, is_set};
use crate::read::edit::Edit;

/// The fields of an Argo CD Application that decide which manifests it applies.
const APPLICATION_CONTENT: [&str; 2] = ["spec.source", "spec.destination"];

pub(crate) fn unknowns(start: &[Arc<Manifest>], edits: &[Edit]) -> Vec<Unknown> {
    let stays = |object: &&Arc<Manifest>| {
        !edits
            .iter()
            .any(|edit| edit.key == *object.key() && edit.is_deletion())
    };
    let mut unknowns = Vec::new();
    for edit in edits {
        let Some(old) = edit.old.as_ref().filter(|_| holds_others(edit)) else {
            continue;
        };
        let mut held = start
            .iter()
            .filter(|object| is_for_sveltos(object.key()) && holds(old, object));
        if let Some(object) = held.find(stays) {
            let cause = format!(
                "{} may go with {}, which the change removes or redirects",
                object.key(),
                edit.key
            );
            let help = "plan the manifests that the management cluster holds before and after, without that edit";
            unknowns.push(Unknown::new(UnknownKind::Unsupported, cause, help));
        }
    }
    let objects = || {
        start
            .iter()
            .chain(edits.iter().filter_map(|edit| edit.new.as_ref()))
    };
    for profile in objects().filter_map(|object| object.profile()) {
        if edits
            .iter()
            .any(|edit| edit.key == profile.key || profile.may_read(&edit.key))
        {
            unknowns.extend(unseen_choice(profile, &objects().collect::<Vec<_>>()));
        }
    }
    unknowns
}

fn holds_others(edit: &Edit) -> bool {
    match &*edit.key.kind {
        "CustomResourceDefinition" | "Namespace" => edit.is_deletion(),
        "Application" => {
            edit.is_deletion()
                || edit
                    .fields
                    .iter()
                    .any(|field| field.is_under(&APPLICATION_CONTENT))
        }
        _ => false,
    }
}

/// Whether `object` is an instance of that CRD, lies in that namespace, or is in a folder that Argo CD applies.
fn holds(holder: &Manifest, object: &Manifest) -> bool {
    let (key, spec) = (object.key(), &holder.body()["spec"]);
    match &*holder.key().kind {
        "CustomResourceDefinition" => {
            key.group == text(&spec["group"]) && key.kind == text(&spec["names"]["kind"])
        }
        "Namespace" => key.namespace == holder.key().name,
        _ => {
            let mut paths = items(&spec["sources"])
                .chain([&spec["source"]])
                .filter_map(|it| it["path"].as_str());
            let file = Path::new(object.origin().file());
            paths.any(|path| {
                path == "."
                    || file
                        .ancestors()
                        .any(|above| above.ends_with(path_clean::clean(path)))
            })
        }
    }
}

/// Set if which clusters the profile is on depends on something that the input lacks.
fn unseen_choice(profile: &Profile, objects: &[&Arc<Manifest>]) -> Option<Unknown> {
    let key = &profile.key;
    for set in profile.written_sets() {
        if !objects
            .iter()
            .any(|object| is_set(object.key()) && object.key().name == *set)
        {
            return Some(Unknown::absent(format_args!(
                "the set {set}, by which {key} chooses its clusters,"
            )));
        }
    }
    let mut clusters = objects
        .iter()
        .filter(|object| is_cluster(object.key()))
        .peekable();
    let is_unplaced =
        key.kind == "Profile" && !profile.metadata_origin.key("namespace").is_written();
    if is_unplaced
        && clusters.peek().is_some()
        && clusters.all(|cluster| cluster.key().namespace != key.namespace)
    {
        let cause = format!(
            "Profile {} has no namespace, which another tool fills in",
            key.name
        );
        return Some(Unknown::new(
            UnknownKind::Placeholder,
            cause,
            "plan the manifests with their namespaces",
        ));
    }
    None
}
