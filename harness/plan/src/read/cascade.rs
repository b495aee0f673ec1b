//! Finds edits that may delete objects indirectly, through the CRD, the namespace or the
//! Argo CD Application that holds them.

use std::path::Path;
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, items, kinds, text};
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
        // A plan compares only what profiles deploy, so it would not show that any other custom resource is gone.
        let is_crd = parent.key().kind == "CustomResourceDefinition";
        let child = start.iter().find(|object| {
            (is_crd || is_for_sveltos(object.key())) && holds(parent, object) && !is_deleted(object)
        });
        let child = child.map(|child| child.key().to_string());
        if let Some(child) = child.or_else(|| records_of_sveltos(parent)) {
            let cause = format!(
                "{child} may go with {}, which the change removes or redirects",
                edit.key
            );
            let help = "plan the manifests that the management cluster holds before and after, without that edit";
            unknowns.push(Unknown::new(UnknownKind::Unsupported, cause, help));
        }
    }
    unknowns
}

/// Names the objects of a CRD that Sveltos itself writes. They exist whether or not the input has any.
fn records_of_sveltos(crd: &Manifest) -> Option<String> {
    let spec = &crd.body()["spec"];
    let kind = text(&spec["names"]["kind"]);
    let is_sveltos_group = matches!(text(&spec["group"]), kinds::CONFIG_GROUP | kinds::LIB_GROUP);
    let is_record =
        kind.ends_with("Summary") || kind.ends_with("Report") || kind == "ClusterConfiguration";
    (is_sveltos_group && is_record).then(|| format!("every {kind}"))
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
