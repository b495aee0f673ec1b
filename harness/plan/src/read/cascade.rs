//! Finds edits that may delete Sveltos objects indirectly, through the CRD, the namespace or the
//! Argo CD Application that holds them.

use std::path::Path;
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, items, text};
use fleet_twin_model::event::{Unknown, UnknownKind};

use super::edit::Edit;
use crate::objects::is_for_sveltos;

/// The fields of an Argo CD Application that decide which manifests it applies.
const APPLICATION_CONTENT_FIELDS: [&str; 2] = ["spec.source", "spec.destination"];

pub(crate) fn unknowns(start: &[Arc<Manifest>], edits: &[Edit]) -> Vec<Unknown> {
    let is_deleted = |object: &Manifest| edits.iter().any(|edit| edit.deletes(object.key()));
    let mut unknowns = Vec::new();
    for edit in edits.iter().filter(|edit| may_cascade(edit)) {
        let Some(parent) = &edit.old else {
            continue;
        };
        let child = start.iter().find(|object| {
            is_for_sveltos(object.key()) && holds(parent, object) && !is_deleted(object)
        });
        if let Some(child) = child {
            let cause = format!(
                "{} may go with {}, which the change removes or redirects",
                child.key(),
                edit.key
            );
            let help = "plan the manifests that the management cluster holds before and after, without that edit";
            unknowns.push(Unknown::new(UnknownKind::Unsupported, cause, help));
        }
    }
    unknowns
}

fn may_cascade(edit: &Edit) -> bool {
    match &*edit.key.kind {
        "CustomResourceDefinition" | "Namespace" => edit.is_deletion(),
        "Application" => edit.is_deletion() || edit.changes_any_of(&APPLICATION_CONTENT_FIELDS),
        _ => false,
    }
}

/// Whether `object` is an instance of that CRD, lies in that namespace, or is in a folder that the
/// Argo CD Application applies.
fn holds(parent: &Manifest, object: &Manifest) -> bool {
    let key = object.key();
    let spec = &parent.body()["spec"];
    match &*parent.key().kind {
        "CustomResourceDefinition" => {
            key.group == text(&spec["group"]) && key.kind == text(&spec["names"]["kind"])
        }
        "Namespace" => key.namespace == parent.key().name,
        _ => {
            let sources = items(&spec["sources"]).chain([&spec["source"]]);
            let mut paths = sources.filter_map(|source| source["path"].as_str());
            let file = Path::new(object.origin().file());
            paths.any(|path| {
                path == "."
                    || file
                        .ancestors()
                        .any(|ancestor| ancestor.ends_with(path_clean::clean(path)))
            })
        }
    }
}
